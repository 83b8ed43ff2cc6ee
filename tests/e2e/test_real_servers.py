"""Servers that others wrote, through the gateway."""

import contextlib
import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from support.disk import put, snapshot, until
from support.installed import NPM_BIN, http
from support.site import free_port

FILES, EVERYTHING = NPM_BIN / "mcp-server-filesystem", NPM_BIN / "mcp-server-everything"
pytestmark = pytest.mark.needs(
    "sandbox", "npm:@modelcontextprotocol/server-filesystem", "npm:@modelcontextprotocol/server-everything"
)


@contextlib.contextmanager
def serving(installed, port, *command):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=installed.environment, stdout=subprocess.DEVNULL) as server:
        try:
            until(listens, 60)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def test_the_filesystem_servers_writes_are_undone(installed):
    work, before = installed.work, (put(installed.work / "notes.md", "Leave on Friday.\n"), snapshot(installed.work))[1]
    agent = installed.agent()
    installed.run("gateway", "add", "fs", "--", FILES, work)
    assert agent.ok("fs__read_text_file", path=str(work / "notes.md")) == {"text": "Leave on Friday.\n"}
    written = agent.ok("fs__write_file", path=str(work / "notes.md"), content="Stay.")
    assert (written["changes"], written["undoable"]) == ({"changed": ["notes.md"]}, True)
    agent.ok("fs__create_directory", path=str(work / "old"))
    agent.ok("fs__move_file", source=str(work / "notes.md"), destination=str(work / "old/notes.md"))
    assert agent.refused("fs__read_text_file", path=str(work / "notes.md"))["code"] == "tool_failed"
    installed.run("undo", "--since", "1h")
    assert snapshot(work) == before


def test_images_and_progress_pass_through(installed):
    installed.run("gateway", "add", "all", "--", EVERYTHING)
    agent = installed.agent()
    picture = agent.begin("all__get-tiny-image").result(60)["content"][1]
    assert (picture["mimeType"], picture["data"][:5]) == ("image/png", "iVBOR")
    slow = {"name": "all__trigger-long-running-operation", "arguments": {"duration": 0.3, "steps": 3}}
    assert not agent.ask("tools/call", **slow, _meta={"progressToken": "p"}).result(60)["isError"]
    told = [one["params"] for one in agent.notifications if one.get("method") == "notifications/progress"]
    assert [(one["progress"], one["total"]) for one in told[:2]] == [(1, 3), (2, 3)]
    assert agent.refused("all__get-sum", a="one")["code"] == "tool_failed"


def test_a_server_on_http_takes_a_header_or_a_login_that_is_renewed(installed):
    def logging_in(*words):
        command = [installed.command, "gateway", *words]
        with subprocess.Popen(command, env=installed.environment, stderr=subprocess.PIPE, text=True) as process:
            said = process.stderr.readline()
            assert said.startswith("Log in at: "), said + process.stderr.read()
            assert http("GET", said.split()[-1], follow_redirects=True).status_code == httpx2.codes.OK
            assert process.wait(60) == 0, process.stderr.read()

    program, port = Path(__file__).parents[1] / "support/oauth_server.py", free_port()
    with serving(installed, port, sys.executable, program, str(port)) as url:
        adding = ("gateway", "add", "keyed", "--url", url, "--header", "Authorization")
        assert "refused those headers" in installed.run(*adding, stdin="Bearer wrong\n", expect=2)
        assert "Each asks first" in installed.run(*adding, stdin="Bearer a-fixed-key-123\n")
        logging_in("add", "far", "--url", url)
        agent = installed.agent()
        assert agent.refused("far__forget")["code"] == "approval_required"
        installed.run("gateway", "allow", "far")
        assert agent.ok("far__forget")["text"] == agent.ok("far__forget")["text"] == "forgotten"
        installed.run("restart")
        assert installed.agent().ok("far__forget", login=True)
        assert installed.agent().refused("far__forget")["code"] == "login_required"
        logging_in("login", "far")
        assert installed.agent().ok("far__forget")
    assert installed.agent().refused("far__forget")["code"] == "server_failed"


def test_a_clients_servers_are_taken_over_and_given_back(installed):
    files = {"command": str(FILES), "args": ["${HOME}/work"], "env": {"SOME_KEY": "open-sesame-123"}}
    servers = {"files": files, "broken": {"command": "no-such-program"}, "old": {"type": "sse", "url": "http://x"}}
    cursor = put(installed.home / ".cursor/mcp.json", json.dumps({"mcpServers": servers}, indent=2))
    toml = f'# Mine\nmodel = "m"\n\n[mcp_servers.files]\ncommand = "{FILES}"\nargs = ["{installed.work}"]\n'
    codex = put(
        installed.home / ".codex/config.toml", toml + '\n[mcp_servers.files.env]\nSOME_KEY = "open-sesame-123"\n'
    )
    assert list(installed.json("gateway", "import", "cursor", expect=1)["left"]) == ["broken", "old"]
    installed.run("gateway", "import", "codex")
    assert list(json.loads(cursor.read_text())["mcpServers"]) == ["broken", "old", "deskhand"]
    assert "open-sesame" not in cursor.read_text() + codex.read_text()
    assert [server["name"] for server in installed.json("gateway", "list")] == ["my-files"]
    assert installed.agent().ok("my-files__list_allowed_directories")["text"].endswith("/work")
    for client in ("cursor", "codex"):
        installed.run("gateway", "import", client, "--undo")
        installed.run("disconnect", client)
    assert json.loads(cursor.read_text())["mcpServers"] == servers
    assert codex.read_text().startswith(toml) and "open-sesame" in codex.read_text()
    assert installed.json("gateway", "list") == []


def test_a_server_that_would_lose_a_folder_stays_with_its_client_until_it_is_given_that(installed):
    notes = put(installed.home / "notes/a.md", "mine").parent
    servers = {"both": {"command": str(FILES), "args": [str(installed.work), str(notes)]}}
    cursor = put(installed.home / ".cursor/mcp.json", text := json.dumps({"mcpServers": servers}))
    assert f"--write {notes}" in installed.json("gateway", "import", "cursor", expect=1)["left"]["both"]
    assert cursor.read_text() == text
    installed.run("gateway", "import", "cursor", "--read", str(notes))
    assert installed.agent().ok("both__read_text_file", path=str(notes / "a.md"))["text"] == "mine"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_entry_is_given_back_with_its_comments(installed, newline):
    texts = {
        ".cursor/mcp.json": f'{{\n  "mcpServers": {{\n    "all": {{\n      // Mine\n      "command": "{EVERYTHING}",\n'
        '      "args": [/* none */],\n    }\n  }\n}\n',
        ".codex/config.toml": f"model = \"m\"\n\n[mcp_servers.all] # Mine\n# Why\ncommand = '{EVERYTHING}'  # How\n",
    }
    for name, text in texts.items():
        file, client = put(installed.home / name, data := text.replace("\n", newline).encode()), Path(name).parts[0][1:]
        installed.run("gateway", "import", client)
        assert b"Mine" not in file.read_bytes()
        installed.run("gateway", "import", client, "--undo")
        installed.run("disconnect", client)
        assert file.read_bytes() == data
