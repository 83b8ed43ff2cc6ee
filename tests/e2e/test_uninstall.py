import json
import sys

import pytest

from deskhand import daemon_connect
from support import other_server
from support.disk import Sleeper, put, snapshot, until

pytestmark = pytest.mark.slow
OWN = {
    ".bashrc": "alias l=ls\n",
    ".zshrc": "setopt autocd\n",
    ".cursor/mcp.json": '{\n  "mcpServers": {\n    "mine": {"command": "mine"}\n  }\n}\n',
    ".claude/settings.json": '{\n  "model": "opus"\n}\n',
    ".claude.json": "{}",
}


def mentions(home):
    files = (path for path in home.rglob("*") if path.is_file() and not path.is_relative_to(home / ".deskhand"))
    own = (path for path in files if "backup" not in path.name and path.suffix != ".bak")
    return sorted(str(path.relative_to(home)) for path in own if b"deskhand" in path.read_bytes())


def test_all_that_points_at_deskhand_goes_and_the_data_and_the_persons_own_lines_stay(installed):
    for name, text in OWN.items():
        put(installed.home / name, text)
    installed.configure(profile="trusted", shell={"enabled": True})
    installed.run("connect", "cursor")
    installed.run("connect", "claude-code", "--hooks")
    installed.run("tray", "--at-login")
    for shell in ("bash", "zsh", "fish"):
        installed.run("completion", shell, "--install")
    installed.agent().ok("start_background_job", command=str(sleeper := Sleeper()))
    pointing = mentions(installed.home)
    planned = installed.json("uninstall", "--dry-run")
    assert str(sleeper) in planned["ends"][0] and mentions(installed.home) == pointing and until(sleeper.processes)
    done = installed.json("uninstall")
    assert (done["done"], done["data"]) == (planned["steps"], str(installed.state))
    assert len(pointing) == 9 and mentions(installed.home) == [] and not sleeper.processes()
    assert not daemon_connect.is_running(str(installed.state)) and installed.json("token", "list") == []
    for name in (".bashrc", ".zshrc", ".cursor/mcp.json"):
        assert (installed.home / name).read_text() == OWN[name]
    assert json.loads((installed.home / ".claude/settings.json").read_text())["model"] == "opus"
    assert installed.json("uninstall")["done"] == ["Stop Deskhand"]


def test_a_client_gets_its_imported_servers_back_before_any_data_goes(installed):
    entry = {"command": sys.executable, "args": [other_server.__file__]}
    file = put(installed.home / ".cursor/mcp.json", json.dumps({"mcpServers": {"notes": entry}}))
    installed.run("gateway", "import", "cursor", "--no-sandbox")
    imported = json.loads(file.read_text())
    put(file, json.dumps({"mcpServers": imported["mcpServers"] | {"notes": {"command": "another"}}}))
    said = installed.run("uninstall", "--purge", "--yes", expect=1)
    assert "has a new server notes" in said and (installed.state / "deskhand.db").exists()
    put(file, "{}")
    installed.run("uninstall", "--purge", "--yes")
    assert json.loads(file.read_text()) == {"mcpServers": {"notes": entry}} and not installed.state.exists()


def test_data_goes_only_when_agreed_and_never_with_the_persons_files(installed):
    put(installed.state / "work/mine.txt", "mine")
    assert "Add --yes" in installed.run("uninstall", "--purge", expect=2)
    installed.configure(workspaces=[str(installed.state / "work")])
    before = snapshot(installed.home)
    assert "so it is not deleted" in installed.run("uninstall", "--purge", "--yes", expect=2)
    assert snapshot(installed.home) == before


def test_a_damaged_database_is_no_obstacle_and_another_state_folders_entry_stays(installed):
    for name in (".cursor/mcp.json", ".gemini/settings.json"):
        put(installed.home / name, "{}")
    installed.run("connect", "cursor")
    installed.environment["DESKHAND_HOME"] = str(installed.home / "other")
    installed.run("connect", "gemini", "--hooks")
    del installed.environment["DESKHAND_HOME"]
    for path in installed.state.glob("deskhand.db*"):
        path.write_bytes(b"damaged" * 1000)
    kept = (installed.home / ".gemini/settings.json").read_text()
    assert installed.json("uninstall")["done"] == ["Stop Deskhand", "Disconnect Cursor"]
    assert (installed.home / ".gemini/settings.json").read_text() == kept
