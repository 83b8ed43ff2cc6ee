import contextlib
import json
import os
import pty
import select
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from deskhand import daemon_connect
from support import other_server
from support.dashboard import dashboard, open_page
from support.disk import Sleeper, put, snapshot, until
from support.installed import http
from support.releases import ROOT, Copy

pytestmark = pytest.mark.needs("minisign")
slow = pytest.mark.slow
# It starts, with a migration that the old version would refuse and a loss of data, and then its /health is wrong.
UNHEALTHY = """
from deskhand.base.database import Database
from deskhand.server import agent_port
agent_port.__version__ = "unwell"

def serve(state, *given, serve=serve, **named):
    def spoil_and_report():
        with contextlib.closing(Database(state.database)) as database:
            database.run("DELETE FROM tokens")
            database.run("UPDATE versions SET version = 99")
        given[-1]()

    return serve(state, *given[:-1], spoil_and_report, **named)
"""


@pytest.fixture
def copy(home):
    with contextlib.closing(Copy(home)) as copy:
        yield copy


def with_data(copy):
    """Gives a test that the data is still there, in a daemon of some version."""
    file, token = put(copy.work / "a.txt", "old"), copy.run("token", "new", "mine").strip()
    change = json.loads(copy.run("call", "write_file", '{"path": "a.txt", "content": "new"}'))["transaction_id"]

    def intact():
        report = copy.json("status")
        assert report["supervisor"]["running"]
        assert "-old" in copy.run("diff", change) and file.read_text() == "new"
        assert copy.agent(DESKHAND_TOKEN=token).ok("get_system_info")["deskhand"] == report["version"]
        return report["version"]

    return intact


@slow
def test_a_good_update_lands_with_the_data_intact_and_clients_follow_it(copy):
    intact = with_data(copy.install())
    copy.run("connect", "cursor", "--force")
    agent = copy.agent()
    assert "newest release" in copy.run("update")
    copy.publisher.release("1.1.0")
    assert copy.json("update", "--check")["available"] == "1.1.0"
    steps = [step["step"] for step in copy.json("update")["steps"]]
    assert steps == ["check", "download", "build", "stop", "back_up", "switch", "start", "health", "prune"]
    assert (intact(), copy.versions) == ("1.1.0", ["1.0.0", "1.1.0"])
    assert len(list(copy.state.glob("backups/*/deskhand.db"))) == 1
    assert not [path for path in copy.state.rglob("*") if path.is_file() and path.stat().st_mode & 0o077]
    entry = json.loads((copy.home / ".cursor/mcp.json").read_text())["mcpServers"]["deskhand"]
    assert entry["command"] == str(copy.root / "current/deskhand")
    # The old version's relay starts the new version's daemon.
    copy.run("stop")
    (copy.state / "stopped").unlink()
    assert agent.ok("get_system_info")["deskhand"] == "1.1.0"


def test_the_installer_installs_nothing_that_does_not_verify_and_overwrites_nothing(copy):
    (publisher := copy.publisher).publish("1.0.0", {})
    source, archive = ("--source", publisher.folder), publisher.folder / "deskhand-1.0.0.tar.gz"
    assert "No release key is pinned" in copy.script(*source, script=ROOT / "install.sh", expect=2)
    assert "not a folder" in copy.script(*source, "--workspace", copy.home / "absent", expect=2)
    assert "--public-url" in copy.script(*source, "--public-mode=custom", expect=2)
    for port in ("80a", "-1", "65536", "9" * 30):
        assert "--port is a number" in copy.script(*source, "--port", port, expect=2)
    for key in (copy.home / "absent.pub", publisher.key[:-1], publisher.secret):
        said = copy.script(*source, "--key", key, expect=2)
        assert "neither a minisign public key" in said and publisher.secret.read_text().split()[-1] not in said
    assert "not a flag" in copy.script("--sauce", expect=2)
    put(archive, archive.read_bytes() + b"\0")
    assert "not the archive that was signed" in copy.script(*source, expect=1)
    put(publisher.folder / "release.json", (publisher.folder / "release.json").read_text() + " ")
    assert "not signed with that key" in copy.script(*source, expect=1)
    (publisher.folder / "release.json.minisig").unlink()
    assert "release.json.minisig could not be read" in copy.script(*source, expect=1)
    assert not (copy.home / ".local").exists()
    other = put(copy.home / ".local/bin/deskhand", "another's")
    assert "not overwritten" in copy.script(*source, expect=2) and other.read_text() == "another's"
    other.unlink()


@slow
def test_a_tampered_unsigned_older_or_keyless_update_changes_nothing(copy):
    copy.publisher.publish("0.9.0", {})
    older, folder = shutil.copytree(copy.publisher.folder, copy.home / "older"), copy.publisher.folder
    pid = copy.install().json("status")["server"]["pid"]
    copy.publisher.release("1.1.0")
    assert "older than the installed 1.0.0" in copy.run("update", "--source", older, expect=1)
    edited = copy.root / "current/source/src/deskhand/relay.py"
    for path, change, cause in (
        (folder / "deskhand-1.1.0.tar.gz", lambda data: data[:-1], "SHA-256 differs"),
        (folder / "release.json", lambda data: data + b" ", "not signed with the pinned key"),
        (folder / "release.json.minisig", None, "is not signed"),
        (copy.root / "release.pub", None, "No release key is pinned"),
        (copy.state / "settings.toml", lambda data: data + b"prufile = 1", "prufile"),
        (edited, lambda data: data + b"# mine", "relay.py"),
    ):
        held = path.read_bytes()
        path.write_bytes(change(held)) if change else path.unlink()
        assert cause in copy.run("update", expect=1)
        if path is edited:
            assert "--force" in copy.json("update", "--check", expect=2)["blocked"]
        path.write_bytes(held)
    assert (copy.json("status")["server"]["pid"], copy.versions) == (pid, ["1.0.0"])


@slow
def test_a_release_that_is_not_healthy_is_taken_back_with_what_it_did_to_the_data(copy):
    intact = with_data(copy.install())
    for version, daemon, result, cause in (
        ("1.1.0", "import absent_module", "failed", "absent_module"),
        ("1.2.0", "def main(flags): os._exit(1)", "rolled_back", "ended while starting"),
        ("1.3.0", UNHEALTHY, "rolled_back", "failed its health check"),
    ):
        copy.publisher.release(version, daemon=daemon)
        report = copy.json("update", expect=1)
        assert report["result"] == result and cause in report["message"]
        assert (intact(), copy.versions) == ("1.0.0", ["1.0.0"])
    assert list(copy.state.glob("backups/*/abandoned-deskhand.db"))
    put(copy.home / "kill-at", "roll_back,both")
    assert copy.json("update", expect=1)["result"] == "interrupted"
    assert copy.json("update", expect=1)["result"] == "rolled_back"
    assert intact() == "1.0.0"


@slow
@pytest.mark.parametrize(
    ("moments", "version"),
    [
        (["check", "download", "build", "before stop", "stop", "back_up", "switch"], "1.0.0"),
        (["before start", "start", "health", "prune"], None),
    ],
    ids=["before the switch", "after it"],
)
def test_an_updater_killed_at_each_step_ends_on_a_working_version(copy, moments, version):
    intact = with_data(copy.configure(update={"backups_kept": 2, "logs_kept": 3}).install())
    for number, moment in enumerate(moments, 1):
        if number == 1 or not version:  # One that was never switched to is still on offer.
            copy.publisher.release(f"1.{number}.0")
        put(copy.home / "kill-at", f"{moment},both")
        assert copy.json("update", expect=1)["result"] == "interrupted", moment
        assert "had been interrupted" in copy.run("start")
        assert intact() == (version or f"1.{number}.0"), moment
    assert copy.versions == ([version] if version else ["1.3.0", "1.4.0"])
    assert len(list(copy.state.glob("logs/update-*"))) == 3 and len(list(copy.state.glob("backups/*"))) <= 2


@slow
def test_a_killed_updater_recovers_unasked_and_neither_it_nor_a_second_one_undoes_a_stop(copy):
    intact = with_data(copy.install())
    copy.publisher.release("1.1.0")
    put(copy.home / "kill-at", "switch")
    assert (copy.json("update", expect=1)["result"], intact()) == ("failed", "1.0.0")
    pause = put(copy.home / "wait-at-download")
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
        stack.callback(pause.unlink)
        first = pool.submit(copy.json, "update")
        until(lambda: copy.last_update["steps"] == ["check", "download"], 60)
        assert copy.last_update["id"] in copy.run("update", expect=1)
        copy.run("stop")
    assert first.result()["result"] == "updated"
    assert copy.json("status", expect=1)["state"] == "stopped" and daemon_connect.was_stopped(str(copy.state))
    copy.run("start")
    assert intact() == "1.1.0"


@slow
@pytest.mark.needs("chromium")
def test_a_trusted_agent_and_the_dashboard_update_the_daemon_that_they_run_in(copy, browser):
    agent = copy.install().agent()
    copy.publisher.release("1.1.0")
    assert agent.refused("deskhand_update")["code"] == "profile_denied"
    copy.configure(profile="trusted", approvals="critical")
    assert agent.ok("mac_mcp_update") == {"version": "1.0.0", "available": "1.1.0", "started": False}
    copy.run("approve", agent.refused("deskhand_update", check_only=False)["approval_id"])
    assert agent.ok("deskhand_update", check_only=False)["started"]
    until(lambda: copy.last_update["result"] != "running", 120)
    assert agent.ok("deskhand_update")["last_update"]["result"] == "updated"
    copy.publisher.release("1.2.0")
    with dashboard(browser, copy) as page:
        open_page(page, "Health")
        page.get_by_role("button", name="Check for an update").click()
        page.get_by_role("button", name="Update now").click()
        page.get_by_role("dialog").get_by_role("button", name="Update").click()
        expect(page.get_by_text("Updated from 1.1.0 to 1.2.0.")).to_be_visible(timeout=120_000)


@slow
def test_pip_holds_to_the_lock_a_lost_python_is_repaired_and_uninstalling_keeps_the_data(copy):
    lock = copy.publisher.lending_wheel()
    copy.install("--no-start", lock=lock)
    assert "already installed" in copy.script("--source", copy.publisher.folder, expect=2)
    copy.publisher.release("1.1.0", lock=lock[:-9] + "0" * 8)
    assert "DO NOT MATCH THE HASHES" in copy.run("update", expect=1)
    (python := copy.root / "current/venv/bin/python").unlink()
    python.symlink_to(copy.home / "gone")
    repair = copy.run("status", expect=2).splitlines()[-1]
    subprocess.run(repair, shell=True, env=copy.environment, check=True, capture_output=True)
    copy.run("start")
    copy.run("connect", "cursor", "--force")
    assert copy.json("doctor")["versions"]["deskhand"] == "1.0.0"
    assert "Done: Disconnect Cursor" in copy.script("--uninstall")
    assert not daemon_connect.is_running(str(copy.state)) and (copy.state / "deskhand.db").exists()
    assert [path for path in snapshot(copy.home / ".local") if "deskhand" in path] == []


# It takes the tokens' table to a migration that the version before does not know.
MIGRATING = """
from deskhand.gate import tokens
tokens.MIGRATIONS = (*tokens.MIGRATIONS, "CREATE TABLE later (value TEXT)")
"""


@slow
def test_an_update_names_the_jobs_that_it_ends_and_a_rollback_keeps_what_came_after_it(copy):
    agent = copy.configure(profile="trusted", shell={"enabled": True}).install().agent()
    assert "No version older than 1.0.0" in copy.run("update", "--rollback", expect=1)
    agent.ok("start_background_job", command=str(sleeper := Sleeper()))
    assert str(sleeper) not in copy.run("update") and until(sleeper.processes)
    copy.publisher.release("1.1.0")
    [named] = copy.json("update", "--check")["ends"]
    assert str(sleeper) in named and agent.ok("deskhand_update")["ends"] == [named]
    said = copy.run("update")
    assert f"which ends {named}." in said and f"It ended {named}." in said and not sleeper.processes()
    intact = with_data(copy)
    (copy.root / "release.pub").unlink()
    assert copy.json("update", "--rollback")["message"] == "Went back from 1.1.0 to 1.0.0."
    assert intact() == "1.0.0"
    assert "No version older than 1.0.0" in copy.run("update", "--rollback", expect=1)


@slow
def test_a_rollback_puts_an_old_database_back_only_when_told_to_and_revives_no_token(copy):
    intact = with_data(copy.configure(update={"backups_kept": 1}).install())
    revoked = copy.run("token", "new", "lost").strip()
    copy.publisher.release("1.1.0", daemon=MIGRATING)
    copy.run("update")
    # The commands of that release would refuse the migration, which only its daemon has.
    assert copy.control("DELETE", "tokens/lost").status_code == 200
    assert "--restore-data" in copy.run("update", "--rollback", expect=1) and intact() == "1.1.0"
    assert "Add --yes" in copy.run("update", "--rollback", "--restore-data", expect=1)
    put(copy.home / "kill-at", "switch")
    assert copy.json("update", "--rollback", "--restore-data", "--yes", expect=1)["result"] == "failed"
    assert intact() == "1.1.0"
    assert "Went back from 1.1.0 to 1.0.0" in copy.run("update", "--rollback", "--restore-data", "--yes")
    assert intact() == "1.0.0" and [one["name"] for one in copy.json("token", "list")] == ["mine"]
    address = f"http://127.0.0.1:{copy.json('status')['server']['port']}/api/v2/tasks_list"
    assert http("POST", address, headers={"Authorization": f"Bearer {revoked}"}).status_code == 401


@slow
def test_a_rollback_that_the_database_rules_out_ends_no_job(copy):
    copy.configure(profile="trusted", shell={"enabled": True}).install()
    copy.publisher.release("1.1.0", daemon=MIGRATING)
    copy.run("update")
    copy.agent().ok("start_background_job", command=str(sleeper := Sleeper()))
    until(sleeper.processes)
    assert "--restore-data" in copy.run("update", "--rollback", expect=1) and sleeper.processes()


@slow
def test_a_rollback_leaves_no_client_without_its_servers_or_with_hooks_that_fail(copy):
    entry = {"command": sys.executable, "args": [other_server.__file__]}
    file = put(copy.home / ".cursor/mcp.json", json.dumps({"mcpServers": {"early": entry, "late": entry}}))
    copy.install().run("gateway", "import", "cursor", "early", "--no-sandbox")
    copy.publisher.release("1.1.0")
    copy.run("update")
    copy.run("gateway", "import", "cursor", "late", "--no-sandbox")
    copy.run("connect", "cursor", "--hooks")
    # The version before still has the module, but not where a hook looks for it.
    relay = copy.root / "previous/source/src/deskhand/hook_relay.py"
    relay.with_suffix("").mkdir()
    relay.rename(relay.with_suffix("") / "__init__.py")
    said = copy.run("update", "--rollback", "--restore-data", "--yes")
    servers = json.loads(file.read_text())["mcpServers"]
    assert (sorted(servers), servers.get("late")) == (["deskhand", "late"], entry)
    assert [server["name"] for server in copy.json("gateway", "list")] == ["early"]
    assert "deskhand" not in file.with_name("hooks.json").read_text() and "taken out of Cursor" in said


@slow
def test_uninstall_removes_the_program_that_it_runs_from(copy):
    copy.configure(shell={"enabled": True}).install().run("call", "run_command", '{"command": "true"}')
    assert "Deskhand is removed." in copy.run("uninstall", "--purge", "--yes")
    assert [path for path in snapshot(copy.home) if "deskhand" in path and "publisher" not in path] == []


@slow
def test_on_a_terminal_the_installer_asks_for_the_workspace_and_the_public_mode(copy):
    copy.publisher.release("1.0.0")
    (folder := copy.home / "My notes").mkdir()
    ours, theirs = pty.openpty()
    attach = "import os, sys; os.login_tty(0); os.execvp('sh', ['sh', *sys.argv[1:]])"
    command = [sys.executable, "-c", attach, copy.publisher.folder / "install.sh", "--source", copy.publisher.folder]
    with subprocess.Popen([*command, "--no-start"], stdin=theirs, env=copy.environment) as script:
        os.write(ours, b"nowhere\n~/My\\ notes \nother\ncustom\nhttps://localhost:1\n")
        shown = b""
        while script.poll() is None or select.select([ours], [], [], 0)[0]:
            shown += os.read(ours, 4096) if select.select([ours], [], [], 0.1)[0] else b""
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert script.returncode == 0 and b"That is not a folder" in shown, shown
    assert str(folder) in copy.run("config", "get", "workspaces")
    assert "https://localhost:1/mcp" in copy.run("config", "get", "public.url")
