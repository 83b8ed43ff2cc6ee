"""What the real clients send, and what their model is shown. The model is a stand-in on loopback."""

import json
import subprocess

import pytest

from support.disk import put
from support.installed import NPM_BIN
from support.model import Use, point_programs_at, serve_models

pytestmark = pytest.mark.slow


def run(installed, variables, program, *arguments):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
    environment = installed.environment | variables
    done = subprocess.run([NPM_BIN / program, *arguments], cwd=installed.work, env=environment, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def last_request(site):
    return json.loads([seen.body for seen in site.seen if seen.method == "POST"][-1])


@pytest.mark.needs("npm:@google/gemini-cli")
def test_gemini_calls_tools_with_the_argument_that_it_adds(installed, site):
    file, variables = (
        put(installed.work / "notes.md", "Leave on Friday.\n"),
        point_programs_at(installed.home, site.url),
    )
    edit = {"path": "notes.md", "old_string": "Friday", "new_string": "Monday", "wait_for_previous": True}
    read = {"tool_name": "read_file", "arguments": {"path": "notes.md"}, "wait_for_previous": False}
    serve_models(site, lambda _, results: [Use("edit_file", edit), Use("tool_invoke", read), "Done."][results])
    installed.run("connect", "gemini")
    installed.start()
    said = run(installed, variables, "gemini", "--approval-mode", "yolo", "-p", "Go.")
    assert file.read_text() == "Leave on Monday.\n", said
    asked = last_request(site)
    offered = {one["name"]: one for one in asked["tools"][0]["functionDeclarations"]}
    assert "wait_for_previous" in offered["mcp_deskhand_edit_file"]["parametersJsonSchema"]["properties"]
    assert json.dumps(asked["contents"][-1]).count("Leave on Monday.") == 1
    assert [change["client"] for change in installed.json("history")] == ["gemini"]
    assert installed.control("GET", "clients").json()["visits"]["gemini"]["name"] == "gemini-cli-mcp-client"


@pytest.mark.needs("npm:@google/gemini-cli")
def test_connect_warns_that_gemini_starts_no_server_in_a_folder_that_is_not_trusted(installed, site):
    variables = point_programs_at(installed.home, site.url)
    settings = json.loads((file := installed.home / ".gemini/settings.json").read_text())
    del settings["security"]["folderTrust"]
    file.write_text(json.dumps(settings))
    assert "not trusted" in installed.run("connect", "gemini")
    assert "Disabled" in run(installed, variables, "gemini", "mcp", "list")


@pytest.mark.needs("npm:@openai/codex")
@pytest.mark.parametrize("from_javascript", [True, False])
def test_codex_shows_its_model_a_full_reply_once_and_uncut(installed, site, from_javascript):
    rows = (json.dumps({"id": str(number), "to": "Oslo", "by": "rail"}) for number in range(3000))
    put(installed.work / "notes.md", "\n".join(["Leave on Friday.", *rows]))
    script = Use("exec", {"code": 'text(await tools.mcp__deskhand__read_file({path: "notes.md"}))'}, True)
    call = script if from_javascript else Use("read_file", {"path": "notes.md"})
    serve_models(site, lambda _, results: "Done." if results else call)
    variables, flags = point_programs_at(installed.home, site.url), ["--enable", "code_mode"] * from_javascript
    config = installed.home / ".codex/config.toml"
    config.write_text("tool_output_token_limit = 10000\n" + config.read_text())  # As its own models have.
    installed.run("connect", "codex")
    installed.start()
    said = run(installed, variables, "codex", "exec", *flags, "--skip-git-repo-check", "Go.")
    shown = last_request(site)["input"][-1]["output"][-1]["text"]
    assert shown.count("Leave on Friday.") == 1 and "tokens truncated" not in shown and len(shown) > 20_000, said
    assert installed.control("GET", "clients").json()["visits"]["codex"]["name"] == "codex-mcp-client"
