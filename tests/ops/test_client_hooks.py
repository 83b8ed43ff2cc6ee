import json
import os
import subprocess
import sys
import time

import pytest

from deskhand import daemon_connect, hook_relay
from deskhand.base.database import Database
from deskhand.base.errors import ToolError
from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.gate.checks import CheckContext
from deskhand.gate.tokens import Tokens
from deskhand.ops import client_hooks, client_presence, jsonc
from deskhand.ops.client_files import ClientFile
from deskhand.ops.clients import Clients
from deskhand.packs.hooks import checks
from support.disk import put

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "~/bin/lint"}]}


@pytest.fixture
def state(home):
    (state := State()).create()
    return state


@pytest.fixture
def clients(state, monkeypatch):
    monkeypatch.setattr(client_presence, "is_installed", lambda _: True)
    yield Clients(state, Tokens(database := Database(state.database)))
    database.close()


@pytest.mark.parametrize("name", client_hooks.CLIENTS)
def test_hooks_are_added_once_repaired_and_removed(state, clients, name):
    assert clients.connect(name, hooks=True, dry_run=True).changed and not client_hooks.path_of(name).exists()
    assert clients.connect(name, hooks=True).changed and not clients.connect(name, hooks=True).changed
    written = (path := client_hooks.path_of(name)).read_text()
    assert '"allow"' not in written
    path.write_text(written.replace("/deskhand/hook_relay", "/moved/deskhand/hook_relay"))
    assert client_hooks.status(state, name) == "broken"
    clients.connect(name)
    assert path.read_text() == written
    clients.disconnect(name)
    assert client_hooks.status(state, name) == "absent"


def test_the_persons_own_hooks_and_comments_stay(clients):
    own = {"hooks": {"PreToolUse": [THEIRS], "SessionStart": [THEIRS]}, "model": "m"}
    path = put(client_hooks.path_of("claude-code"), "// Mine\n" + json.dumps(own, indent=2), 0o644)
    clients.connect("claude-code", hooks=True)
    assert jsonc.loads(path.read_text())["hooks"]["PreToolUse"][0] == THEIRS
    clients.disconnect("claude-code")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("// Mine\n" + json.dumps(own, indent=2), 0o644)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "listed",
    [
        '[\n      // Why I lint\n      {"hooks": [{"command": "lint"}]} // Always\n    ]',
        '[\n      {"hooks": [{"command": "a" /* Why */}]},\n      // {"hooks": [{"command": "off"}]},\n    ]',
    ],
)
def test_comments_and_layout_among_the_persons_hooks_stay(clients, listed, end):
    text = f'{{\n  "hooks": {{\n    "BeforeTool": {listed}\n  }}\n}}\n'.replace("\n", end)
    path = put(client_hooks.path_of("gemini"), text)
    client_hooks.install(State(), "gemini")
    assert len(jsonc.loads(path.read_text())["hooks"]["BeforeTool"]) == 2
    client_hooks.remove("gemini")
    assert path.read_bytes().decode() == text


def test_removing_a_server_with_a_quoted_name_keeps_the_next_ones_comment(home):
    rest = '\n# Why\n[mcp_servers.other]\ncommand = "b"\n'
    path = put(home / "config.toml", 'model = "m"\n\n[mcp_servers."my.files"]\ncommand = "a"\n' + rest)
    ClientFile(path, "mcp_servers", "my.files").save(None)
    assert path.read_text() == 'model = "m"\n' + rest


@pytest.mark.parametrize("text", ['{"hooks": ', '{"hooks": {"Stop": "mine"}}', '{"hooks": ["mine"]}'])
def test_a_file_that_is_not_understood_is_left_alone(clients, text):
    path = put(client_hooks.path_of("claude-code"), text)
    with pytest.raises(ToolError, match="left alone"):
        clients.connect("claude-code", hooks=True)
    assert path.read_text() == text


def test_a_broken_installation_does_not_block_the_client(home, state, monkeypatch):
    monkeypatch.setattr(hook_relay, "__file__", str(home / "gone.py"))  # Python then exits with 2.
    assert subprocess.run(["sh", "-c", client_hooks.command(state, "claude-code")], check=False).returncode == 1


def test_a_hook_imports_only_the_socket_module_beyond_what_python_starts_with(state):
    def imported(command):
        words = ["sh", "-c", command.replace(" -IS ", " -IS -X importtime ")]
        said = subprocess.run(words, input="{}", capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in said.splitlines() if line.startswith("import time")}

    assert imported(client_hooks.command(state, "codex")) - imported(f"{sys.executable} -IS -c ''") == {"_socket"}


def test_an_installed_copys_hooks_lead_to_whichever_version_is_current(home, state, monkeypatch):
    monkeypatch.setattr(daemon_connect, "installation_root", lambda: str(home / "app"))
    wanted = f"{home}/app/current/venv/bin/python -IS {home}/app/current/source/src/deskhand/hook_relay.py hook codex"
    assert wanted in client_hooks.command(state, "codex")


def test_a_client_with_no_hooks_is_pointed_to_run(clients):
    with pytest.raises(ToolError, match="deskhand run"):
        clients.connect("zed", hooks=True)


def test_doctor_says_when_hooks_are_not_firing(home, state, clients):
    def code():
        return checks.hooks(CheckContext(state, Settings()))[0].code

    clients.connect("claude-code", hooks=True)
    assert code() == "hooks_never_fired"
    client_hooks.note_event(state, "claude-code")
    assert code() == ""
    os.utime(put(home / ".claude/projects/work/chat.jsonl"), (later := time.time() + 3600, later))
    assert code() == "hooks_silent"
    path = client_hooks.path_of("claude-code")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"disableAllHooks": True}))
    assert code() == "hooks_disabled"
