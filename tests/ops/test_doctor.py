import asyncio
import contextlib
import errno
import json
import os
import re
import shutil
import stat
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import expect

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.errors import Invalid
from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.cli import diagnosis
from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.gate.pack import Pack
from deskhand.host import sleep
from deskhand.host.macos import grants
from deskhand.ops import backups, doctor
from deskhand.packs.files import checks as file_checks
from deskhand.packs.system import checks as system_checks
from deskhand.packs.system import data_checks
from support.dashboard import dashboard, open_page
from support.disk import put, snapshot, until
from support.public import TunnelProgram
from support.site import free_port

# The server is in this process, and the disk is whatever the machine has.
ELSEWHERE = ("system.server", "system.disk")


def troubles(report):
    rows = (row for row in report["checks"] if row["verdict"] in ("warn", "fail") and row["id"] not in ELSEWHERE)
    return {row["code"]: row for row in rows}


def command_in(fix):
    return re.findall(r"`([^`]+)`", fix)[0]


def test_what_is_not_set_up_is_no_failure(desk):
    for profile in ("read_only", "standard", "trusted"):
        assert troubles(desk.configure(profile=profile).control("GET", "health")) == {}


def test_the_system_is_named_off_the_event_loop(desk, monkeypatch):
    def named():
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        return "Some system"

    monkeypatch.setattr(doctor.platform, "platform", named)
    assert desk.control("GET", "health")["versions"]["system"] == "Some system"


def test_a_folder_of_programs_that_lies_in_a_workspace_is_named(desk, monkeypatch):
    def said():
        return [row["detail"] for row in desk.control("GET", "health")["checks"] if row.get("code") == "in_workspace"]

    assert said() == []
    (folder := desk.work / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    assert said() == [f"Deskhand itself runs none from {folder}: agents could change them there."]


def test_with_no_daemon_it_still_checks_and_creates_nothing(installed):
    shutil.rmtree(installed.state)
    installed.environment["DESKHAND_PORT"] = "0"
    report = installed.json("doctor", expect=1)
    assert (report["health"], report["local_ok"], report["checked_in"]) == ("failed", False, "command")
    assert (report["checks"][0]["code"], troubles(report)) == ("stopped", {})
    assert list(snapshot(installed.home)) == ["work"]


def test_a_bundle_replaces_only_a_bundle_and_a_new_folder_is_made_for_it(home):
    bundle = doctor.bundle({"checks": []}, CheckContext(State(home), Settings()))
    saved = diagnosis._save(bundle, f"{home}/new/")
    assert saved.parent == home / "new" and diagnosis._save(bundle, str(saved)) == saved
    with pytest.raises(Invalid, match="left as it is"):
        diagnosis._save(bundle, str(mine := put(home / "notes.json", '{"mine": 1}')))
    assert mine.read_text() == '{"mine": 1}'


@pytest.mark.slow
def test_a_start_on_a_damaged_database_names_it(installed):
    put(installed.state / "deskhand.db", "no database" * 100, 0o600)
    assert "deskhand.db cannot be used: file is not a database" in installed.run("start", expect=1)


@pytest.mark.slow
def test_each_fix_mends_its_failure_and_the_bundle_names_nothing_of_the_persons(installed):
    private = installed.home / "Acme's merger"
    installed.configure(workspaces=[str(installed.work), str(private)], web={"allow": ["acme.example"]}).start()
    installed.run("connect", "cursor", "--force")
    installed.run("token", "revoke", "cursor")
    (installed.state / "control-token").chmod(0o644)
    report = installed.json("doctor", "--support-bundle", path := installed.home / "out/bundle.json", expect=1)
    assert set(troubles(report)) == {"token_invalid", "exposed", "workspace_missing"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and set(troubles(json.loads(path.read_text()))) == set(
        troubles(report)
    )
    assert not re.search(rf"acme|cursor|standard|{installed.home.name}", path.read_text(), re.IGNORECASE)
    environment = installed.environment | {"PATH": f"{os.path.dirname(installed.command)}:{os.environ['PATH']}"}
    for row in troubles(report).values():
        subprocess.run(command_in(row["fix"]), shell=True, env=environment, check=True, capture_output=True)
    assert troubles(installed.json("doctor")) == {}


@pytest.mark.slow
def test_a_public_address_that_fails_is_judged_apart_and_its_cause_is_named(installed):
    TunnelProgram(installed, "ngrok").path.with_suffix(".fail").touch()
    TunnelProgram(installed, "cloudflared")
    installed.start()
    for mode, code in (("cloudflare", "tunnel_token_missing"), ("custom", "no_route"), ("ngrok", "tunnel_stopped")):
        installed.configure(public={"mode": mode, "url": f"https://localhost:{free_port()}"})
        until(lambda code=code: code in troubles(installed.control("GET", "health").json()))
    report = installed.json("doctor", expect=1)
    assert (report["health"], report["local_ok"], report["public_endpoint"]["ok"]) == ("degraded", True, False)
    assert installed.json("doctor", "--local-only")["health"] == "healthy"


@pytest.mark.linux
def test_what_is_switched_on_and_cannot_work_fails(desk, home, monkeypatch):
    put(home / "programs/bwrap", "#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1", 0o700)
    monkeypatch.setenv("PATH", f"{home}/programs:{os.environ['PATH']}")
    put(desk.state / "skills/odd/SKILL.md", "no front matter")
    desk.configure(shell={"enabled": True}, desktop={"apps": ["mousepad"]}, memory={"folder": str(put(home / "file"))})
    found = troubles(desk.configure(browser={"allow": ["*"], "program": "/absent"}).control("GET", "health"))
    assert set(found) == {"sandbox_forbidden", "no_display", "browser_program", "memory_folder", "skill_unusable"}
    assert "create a namespace" in found["sandbox_forbidden"]["detail"] and all(row["fix"] for row in found.values())
    put(desk.state / "settings.toml", "prufile = 1", 0o600)
    assert "prufile" in troubles(desk.control("GET", "health"))["invalid_settings"]["detail"]


@pytest.mark.linux
@pytest.mark.needs("dbus-daemon")
def test_the_accessibility_bus_is_looked_for_without_being_started(home, monkeypatch):
    from deskhand.host.linux.grants import obstacle

    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address := f"unix:path={home}/bus")
    assert asyncio.run(obstacle()) == "no_session_bus"
    offer = f"[D-BUS Service]\nName=org.a11y.Bus\nExec=/usr/bin/touch {home}/started\n"
    for expected in ("no_accessibility_bus", None):
        rules = '<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy>'
        put(
            config := home / "bus.conf",
            f"<busconfig><listen>{address}</listen><servicedir>{home}</servicedir>{rules}</busconfig>",
        )
        with subprocess.Popen(
            ["dbus-daemon", f"--config-file={config}", "--print-address"], stdout=subprocess.PIPE
        ) as bus:
            bus.stdout.readline()
            found = asyncio.run(obstacle())
            bus.terminate()
        assert found == expected
        put(home / "org.a11y.Bus.service", offer)
    assert not (home / "started").exists()


def test_a_damaged_database_is_found_and_its_fix_brings_back_the_backup(home):
    (state := State(home / "the state")).create()
    with contextlib.closing(Database(state.database)) as database:
        database.migrate("test", ["CREATE TABLE t (a); INSERT INTO t VALUES (zeroblob(50000))"])
    backups.make(state, "1", "1.0.0")
    scene, sound = CheckContext(state, Settings()), state.database.read_bytes()
    for damaged in (sound[:8192] + b"\xff" * (len(sound) - 8192), b"not a database" * 100):
        state.database.write_bytes(damaged)
        found = data_checks.database(scene)
        assert found.code == "database_damaged"
        subprocess.run(["sh", "-c", "deskhand() { :; }; " + command_in(found.fix)], check=True)
        before = snapshot(state.folder)
        assert (data_checks.database(scene).verdict, snapshot(state.folder)) == (Verdict.OK, before)


@pytest.mark.parametrize(("free", "verdict"), [(10**6, "fail"), (5 * 10**8, "warn"), (10**10, "ok")])
def test_the_disk_is_judged_by_what_is_free(home, monkeypatch, free, verdict):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert data_checks.disk(CheckContext(State(home / "a/b"), Settings())).verdict == verdict


def test_a_check_that_breaks_or_hangs_neither_passes_nor_hides_the_rest(home, monkeypatch):
    pack = Pack("odd", "")

    @pack.check("Breaks")
    def breaks(scene):
        raise KeyError("x")

    @pack.check("Hangs")
    async def hangs(scene):
        await asyncio.Event().wait()

    @pack.check("Works")
    async def works(scene):
        return Finding(Verdict.OK, "")

    monkeypatch.setattr(doctor, "CHECK_SECONDS", 1)
    report = asyncio.run(doctor.examine(CheckContext(State(home), Settings()), [pack], {}))
    assert [row["verdict"] for row in report["checks"]] == ["warn", "warn", "ok"]


class CoreServices:
    """Answers as macOS is documented to, and fails the test if it is allowed to prompt."""

    def __init__(self, answers):
        self.targets = {}

        def create(kind, name, length, descriptor):
            assert (kind.value.to_bytes(4, "big"), length.value) == (b"bund", len(name))
            self.targets[id(descriptor._obj)] = name.decode()
            return 0

        def determine(descriptor, event_class, event, ask):
            assert not ask.value
            return answers.get(self.targets[id(descriptor._obj)], -600)

        self.AECreateDesc, self.AEDeterminePermissionToAutomateTarget = create, determine
        self.AEDisposeDesc = lambda descriptor: self.targets.pop(id(descriptor._obj))


def responsible_is(program, monkeypatch):
    system = SimpleNamespace(responsibility_get_pid_responsible_for_pid=lambda pid: os.getppid())
    monkeypatch.setattr(grants, "_system", lambda: system)
    monkeypatch.setattr(psutil.Process, "exe", lambda process: program if process.pid == os.getppid() else "")


@pytest.mark.parametrize(
    ("program", "named"),
    [
        (
            "/Applications/Code.app/Contents/Frameworks/Helper.app/Contents/MacOS/Helper",
            "Code (/Applications/Code.app)",
        ),
        ("/opt/Resources/Python.app/Contents/MacOS/Python", "Python (/opt/Resources/Python.app)"),
        ("/opt/my.apps/bin/python3.13", "python3.13 (/opt/my.apps/bin/python3.13)"),
    ],
)
def test_the_advice_names_whom_macos_holds_responsible_and_not_who_started_it(monkeypatch, program, named):
    monkeypatch.setenv("__CFBundleIdentifier", "com.anthropic.claudefordesktop")
    responsible_is(program, monkeypatch)
    assert grants.holder() == named


def test_the_doctors_button_asks_macos_before_it_opens_the_pane(desk, mac, monkeypatch):
    async def show(pane):
        mac.asked.append(f"the pane for {pane}")

    monkeypatch.setattr(grants, "Frameworks", lambda: mac)
    monkeypatch.setattr(grants, "show", show)
    monkeypatch.setattr(host, "MACOS", True)
    for pane in ("Accessibility", "ScreenCapture"):
        desk.control("POST", f"health/panes/{pane}")
    assert mac.asked == ["Accessibility", "the pane for Accessibility", "ScreenCapture", "the pane for ScreenCapture"]


def test_folders_that_macos_guards_are_named_with_their_remedy(desk, monkeypatch):
    def guarded(path):
        raise PermissionError(errno.EPERM, "Operation not permitted", path)

    context = CheckContext(desk.services.state, desk.services.settings.current(), desk.services)
    with monkeypatch.context() as patch:
        patch.setattr(host, "MACOS", True)
        assert system_checks.own_folder(context) == [] and not file_checks.workspaces(context)[0].code
        patch.setattr(sys, "prefix", str(desk.home / "Downloads/deskhand/.venv"))
        assert "~/Downloads" in system_checks.own_folder(context)[0].detail
        patch.setattr(os, "scandir", guarded)
        assert "Files & Folders" in file_checks.workspaces(context)[0].fix


def test_a_macs_grants_are_read_without_a_prompt_and_fail_only_where_they_are_needed(desk, monkeypatch):
    library = CoreServices(
        {"com.apple.Notes": -1743, "com.apple.mail": -1743, "com.apple.iCal": -1744, "com.apple.finder": 0}
    )
    ax = SimpleNamespace(AXIsProcessTrusted=bool, AXUIElementCreateSystemWide=object)
    ax.AXUIElementCopyAttributeValue = lambda *_: (-25211, None)
    mac = grants.Grants(
        SimpleNamespace(ax=ax, quartz=SimpleNamespace(CGPreflightScreenCaptureAccess=lambda: True)), library
    )
    settings = desk.configure(desktop={"apps": ["Notes"]}).services.settings.current()
    monkeypatch.setattr(grants, "Grants", lambda: mac)
    monkeypatch.setattr(host, "MACOS", True)
    responsible_is("/System/Applications/Utilities/Terminal.app/Contents/MacOS/Terminal", monkeypatch)
    packs = [pack for pack in desk.services.catalog.packs if pack.name in ("desktop", "apps")]

    def examined(services):
        report = asyncio.run(doctor.examine(CheckContext(desk.services.state, settings, services), packs, {}))
        return {row["title"].removeprefix("Automation: "): row for row in report["checks"]}

    rows = examined(desk.services)
    wanted = {"Accessibility": "fail", "Screen Recording": "ok", "Notes": "fail", "Mail": "off", "Finder": "ok"}
    assert {title: rows[title]["verdict"] for title in wanted} == wanted
    assert (rows["Calendar"]["code"], rows["Reminders"]["code"], library.targets) == ("not_asked", "unknown", {})
    assert "/Terminal.app) in System Settings > Privacy & Security > Automation" in rows["Notes"]["fix"]
    assert {row["verdict"] for row in examined(None).values()} == {"off"}


def test_sleep_on_mains_power_is_found_in_each_systems_settings(home, monkeypatch):
    def sleep_rule(macos, says=""):
        monkeypatch.setattr(host, "MACOS", macos)
        program = put(home / "program", f"#!/bin/sh\n{says}", 0o700)
        found = asyncio.run(sleep.sleep_rule(lambda _: str(program), home))
        return found and found.when

    pmset = "printf 'Battery Power:\\n sleep 1\\nAC Power:\\n displaysleep 10\\n sleep {}\\n disksleep 9\\n'"
    assert [sleep_rule(True, pmset.format(minutes)) for minutes in (30, 0)] == ["after 30 idle minutes", None]
    gnome = """case $3 in *type) echo "'{}'";; *) echo 1200;; esac"""
    assert [sleep_rule(False, gnome.format(kind)) for kind in ("suspend", "nothing")] == ["after 20 idle minutes", None]
    put(home / "etc/systemd/logind.conf", "[Login]\n#IdleAction=ignore\nIdleAction=suspend\n")
    assert sleep_rule(False) == "when idle (IdleAction=suspend)"
    put(home / "etc/systemd/logind.conf.d/a.conf", "[Login]\nIdleAction=lock\n")
    assert sleep_rule(False) is None


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_dashboard_mends_a_failure_saves_the_bundle_and_restarts(browser, installed):
    (installed.state / "settings.toml").chmod(0o644)
    with dashboard(browser, installed) as page:
        open_page(page, "Health")
        page.get_by_role("button", name="Make private").click()
        expect(page.get_by_text("Only you can read")).to_be_visible(timeout=30_000)
        page.get_by_role("button", name="Support bundle").click()
        with page.expect_download() as saved:
            page.get_by_role("dialog").get_by_role("button", name="Save").click()
        assert json.loads(saved.value.path().read_text())["checks"]
        page.get_by_role("button", name="Restart").click()
        page.get_by_role("dialog").get_by_role("button", name="Restart").click()
        until(lambda: State(installed.state).read("restart").get("result") == "succeeded", 90)
