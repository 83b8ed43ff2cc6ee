import base64
import codecs
import contextlib
import json
import os
import plistlib
import tomllib
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.errors import NotFound, Refused
from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.gate.tokens import Tokens
from deskhand.host import programs
from deskhand.ops import client_apps, client_hooks, client_presence, jsonc
from deskhand.ops.client_files import ClientFile, Unreadable
from deskhand.ops.clients import Clients
from deskhand.ops.snippets import for_app
from deskhand.workspace.policy import PathPolicy
from support.disk import put, snapshot

NAMES = [app.name for app in client_apps.apps()]
JSONC = '// mine\n{\n\t"url": "a//b", /* why */\n\t"context_servers": {\n\t\t"other": {}, // kept\n\t},\n}\n'
TOML = 'model = "m" # kept\n\n[mcp_servers.other]\ncommand = "x"\n\n# About the profile\n[profiles.a]\nmodel = "n"\n'


@pytest.fixture
def tokens(home):
    (state := State()).create()
    with contextlib.closing(Database(state.database)) as database:
        yield Tokens(database)


@pytest.fixture
def clients(tokens, home, monkeypatch):
    """With no client installed, whatever this computer has."""
    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.setattr(programs, "_USUAL", ())
    monkeypatch.setattr(client_presence, "APPLICATIONS", ("~/Applications",))
    return Clients(State(), tokens)


def install(name, prints="1.0.0"):
    return put(Path.home() / "bin" / client_apps.named(name).programs[0], f"#!/bin/sh\necho '{prints}'\n", 0o755)


def status_of(clients, name):
    return next(status for status in clients.statuses() if status.name == name)


def state_of(clients, name):
    return status_of(clients, name).state


def entry_of(name):
    app = client_apps.named(name)
    return ClientFile(app.files[0], app.section).entry


@pytest.mark.parametrize("name", NAMES)
def test_each_client_gets_an_absolute_command_and_its_own_token(clients, tokens, name):
    assert state_of(clients, name) == "absent"
    install(name)
    done = clients.connect(name, label="Work")
    entry = entry_of(name)
    variables = entry.get("env") or entry["environment"]
    assert os.path.isabs(entry["command"][0] if name == "opencode" else entry["command"])
    token = variables["DESKHAND_TOKEN"]
    assert tokens.identify(token).name == name
    assert token not in repr(done) and variables["DESKHAND_LABEL"] == "Work"
    assert state_of(clients, name) == "valid" and not clients.connect(name).changed
    clients.disconnect(name)
    assert state_of(clients, name) == "absent" and tokens.identify(token) is None


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()], ids=["plain", "windows"]
)
@pytest.mark.parametrize(
    ("name", "text"), [("zed", JSONC), ("codex", TOML), ("codex", 'mcp_servers.other.command = "x"\n# last\n')]
)
def test_connecting_and_disconnecting_leaves_every_other_byte(clients, name, text, save):
    file = put(client_apps.named(name).files[0], save(text))
    clients.connect(name)
    assert state_of(clients, name) == "valid"
    clients.disconnect(name)
    assert file.read_bytes() == save(text)


def test_a_comment_below_the_entry_outlives_it(clients):
    clients.connect("codex", force=True)
    file = client_apps.named("codex").files[0]
    file.write_text(file.read_text() + "\n# About the profile\n[profiles.a]\n")
    clients.disconnect("codex")
    assert file.read_text() == "\n# About the profile\n[profiles.a]\n"


@pytest.mark.parametrize("content", [b'{"mcpServers": {', b"[]", b'{"mcpServers": 5}', "{}".encode("utf-16")])
def test_a_file_that_cannot_be_read_is_named_and_left_alone(clients, content):
    file = put(client_apps.named("cursor").files[0], content)
    with pytest.raises(Unreadable, match=r"mcp\.json"):
        clients.connect("cursor")
    assert file.read_bytes() == content and state_of(clients, "cursor") == "unreadable"


@pytest.mark.parametrize("arguments", [["mcp"], 5])
def test_a_moved_path_is_repaired_and_the_persons_additions_stay(clients, home, arguments):
    entry = {"command": "/gone/deskhand", "args": arguments, "env": {"MINE": "1"}, "timeout": 9}
    real = put(home / "dotfiles/mcp.json", json.dumps({"mcpServers": {"deskhand": entry}}), 0o644)
    (link := client_apps.named("cursor").files[0]).parent.mkdir()
    link.symlink_to(real)
    assert state_of(clients, "cursor") == "path_moved"
    clients.connect("cursor")
    assert state_of(clients, "cursor") == "valid" and link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert (entry_of("cursor")["env"]["MINE"], entry_of("cursor")["timeout"]) == ("1", 9)


def test_a_dry_run_writes_nothing_and_makes_no_token(clients, tokens, home):
    assert clients.connect("cursor", dry_run=True).entry["env"]["DESKHAND_TOKEN"] == "<token>"
    assert tokens.clients() == [] and not any(path.startswith(".cursor") for path in snapshot(home))


@pytest.mark.parametrize("name", NAMES)
def test_a_snippet_parses_and_holds_no_token(clients, name):
    clients.connect(name, force=True)
    text, app = for_app(State(), name, None, name='a "b"', variable="KEY"), client_apps.named(name)
    assert list((tomllib if app.files[0].suffix == ".toml" else jsonc).loads(text)[app.section]) == ['a "b"']
    assert "dh_" not in text


def test_the_cc_switch_link_holds_the_entry(clients):
    config = json.loads(base64.b64decode(parse_qs(urlsplit(clients.cc_switch_link()).query)["config"][0]))
    assert config["mcpServers"]["deskhand"]["args"] == ["mcp"]


@pytest.mark.parametrize("name", NAMES)
def test_a_client_that_is_not_installed_is_not_called_connected(clients, tokens, home, name):
    with pytest.raises(NotFound, match="--force"):
        clients.connect(name)
    assert tokens.clients() == [] and not client_apps.named(name).files[0].exists()
    assert not clients.connect(name, force=True, hooks=name in client_hooks.CLIENTS or None).installed
    assert [one.name for one in clients.statuses() if one.installed] == []
    assert not clients.connect(name).installed
    install(name)
    assert clients.connect(name).installed


def test_a_clients_own_files_show_that_it_is_installed(clients, home):
    put(home / ".cursor/argv.json", "{}")
    put(home / ".claude.json", "{}")
    put(home / ".gemini/antigravity/state")
    assert [one.name for one in clients.statuses() if one.installed] == ["claude-code", "cursor"]


def test_versions_come_from_programs_and_apps_but_never_from_a_workspace(clients, home, monkeypatch):
    printed = {"codex": "codex-cli 0.177.3", "claude-code": "2.1.358 (Claude Code)", "vscode": "1.131.0\n3a0b1c\nx64"}
    for name, text in (printed | {"zed": "No such option", "claude-desktop": "9.9"}).items():
        install(name, text)
    assert client_presence.versions([]) == {"codex": "0.177.3", "claude-code": "2.1.358", "vscode": "1.131.0"}
    monkeypatch.setattr(host, "MACOS", True)
    put(home / "Applications/Claude.app/Contents/Info.plist", plistlib.dumps({"CFBundleShortVersionString": "1.1.9"}))
    assert client_presence.versions([str(home / "bin")]) == {"claude-desktop": "1.1.9"}


@pytest.mark.parametrize(
    ("name", "variable", "file"),
    [("grok", "GROK_HOME", "config.toml"), ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json")],
)
def test_a_moved_folder_is_followed_and_kept_from_agents(clients, home, monkeypatch, name, variable, file):
    monkeypatch.setenv(variable, str(moved := home / "work/moved"))
    assert clients.connect(name, force=True).path == str(moved / file)
    with pytest.raises(Refused):
        PathPolicy(Settings(workspaces=[str(home / "work")]), State().folder).readable(str(moved / file))


def test_a_file_that_its_group_could_read_is_made_private(clients):
    file = put(client_apps.named("cursor").files[0], "{}", 0o640)
    clients.connect("cursor")
    assert file.stat().st_mode & 0o777 == 0o600


def test_each_of_devins_agents_gets_the_entry(clients, home):
    old, new = put(home / ".codeium/windsurf/mcp_config.json", "{}"), home / ".config/devin/mcp_config.json"
    clients.connect("windsurf", flags=lambda _: ["--allow-send"])
    before = json.loads(old.read_text())
    assert not new.exists()
    put(new, "{}")
    assert str(new) in status_of(clients, "windsurf").detail
    assert clients.connect("devin").path == str(new) and status_of(clients, "windsurf").detail is None
    assert json.loads(new.read_text()) == json.loads(old.read_text()) == before
    clients.disconnect("Devin Desktop")
    assert "deskhand" not in old.read_text() + new.read_text()


def test_an_entry_that_claude_desktop_erased_is_noticed(clients):
    file = put(client_apps.named("claude-desktop").files[0], remembered := '{"preferences": {}}')
    assert "quit it, run `deskhand connect claude-desktop` again" in clients.connect("claude-desktop").next_step
    file.write_text(remembered)
    assert "gone" in status_of(clients, "claude-desktop").detail
    clients.disconnect("claude-desktop")
    assert status_of(clients, "claude-desktop").detail is None


@pytest.mark.slow
def test_the_test_starts_the_entry_and_says_what_stands_in_its_way(installed):
    def said(expect):
        return installed.run("connect", "cursor", "--test", expect=expect)

    def edit(**changes):
        file.write_text(json.dumps({"mcpServers": {"deskhand": entry | changes}}))

    file = put(installed.home / ".cursor/mcp.json", "{}")
    assert "no entry" in said(1)
    installed.run("connect", "cursor")
    entry = json.loads(file.read_text())["mcpServers"]["deskhand"]
    assert "answered a call. Cursor itself was not run" in said(0)
    assert installed.control("GET", "clients").json()["visits"] == {}
    installed.run("pause")
    assert "paused" in said(1)
    installed.run("resume")
    edit(args=["mcp", "--no-such-flag"])
    assert "--no-such-flag" in said(1)
    edit(disabled=True)
    assert "switched off" in said(1)
    edit(command="/usr/bin/touch", args=[str(installed.home / "ran")])
    assert "another copy" in said(1) and not (installed.home / "ran").exists()


@pytest.mark.parametrize(("mode", "warned"), [("cloudflare", True), ("ngrok", False)])
def test_a_hosted_clients_snippet_names_cloudflares_switches(installed, mode, warned):
    installed.configure(public={"mode": mode, "url": "https://desk.example"})
    assert ("AI Crawl Control" in installed.run("connect-config", "--client", "claude.ai")) == warned
