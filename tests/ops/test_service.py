import os
import plistlib
import subprocess
import sys

import psutil
import pytest

from deskhand import daemon_connect
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.host.linux.systemd import Systemd
from deskhand.host.macos import launchd
from deskhand.ops import health, service
from support.disk import put, until

AWKWARD = "100% $HOME café; (x)"


def manager(home, name, body=":"):
    """A stand-in that notes what it is asked. Gives a way to find it, and to read the notes."""
    notes = home / f"{name}.asked"
    program = put(home / "programs" / name, f'#!/bin/sh\necho "$*" >>{notes}\n{body}\n', 0o700)
    return (lambda _: str(program)), lambda: notes.read_text().splitlines()


@pytest.mark.linux
@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize(("active", "target"), [(0, "graphical-session.target"), (3, "default.target")])
def test_systemd_reads_the_unit_as_it_was_meant(home, active, target):
    unit = Systemd(manager(home, "systemctl", f"exit {active}")[0])
    program, value = put(home / AWKWARD / "deskhand", "#!/bin/sh\n", 0o700), f'{AWKWARD} "a\\b"'
    put(unit.path, unit.definition([str(program), "service", "run"], {"DESKHAND_HOME": value}, home / "log"))

    def verify(**variables):
        environment = os.environ | {"XDG_RUNTIME_DIR": str(home)} | variables
        command = ["systemd-analyze", "--user", "--man=no", "verify", unit.path]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    done = verify()
    assert (done.returncode, [line for line in done.stderr.splitlines() if "deskhand" in line]) == (0, [])
    assert f"Environment: DESKHAND_HOME={value}\n" in verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert f"WantedBy={target}\n" in unit.path.read_text()
    program.unlink()
    assert verify().returncode != 0


def test_the_launch_agent_keeps_its_words_and_is_loaded_once_the_old_one_has_gone(home):
    busy = f'[ "$1" = bootout ] && exit 3; [ -e {home}/again ] || {{ touch {home}/again; exit 5; }}'
    find, asked = manager(home, "launchctl", busy)
    agent, command = launchd.Launchd(find), [f"/{AWKWARD} <&>/deskhand", "service", "run"]
    read = plistlib.loads(agent.definition(command, {"PATH": "/bin"}, home / "log"))
    assert (read["ProgramArguments"], read["RunAtLoad"], read["KeepAlive"]) == (
        command,
        True,
        {"SuccessfulExit": False},
    )
    assert agent.path == home / f"Library/LaunchAgents/{read['Label']}.plist"
    agent.enable()
    domain = f"gui/{os.getuid()}"
    assert asked() == [f"bootout {domain}/{read['Label']}", *[f"bootstrap {domain} {agent.path}"] * 2]


@pytest.fixture
def managed(home, monkeypatch):
    def stand_in(body=":"):
        monkeypatch.setenv("PATH", f"{home}/programs:{os.environ['PATH']}")
        return manager(home, "launchctl" if sys.platform == "darwin" else "systemctl", body)[1]

    (state := State(home / ".deskhand")).create()
    return state, stand_in


def test_installing_carries_no_secret_and_removing_leaves_nothing(managed, home, monkeypatch):
    state, stand_in = managed
    asked = stand_in()
    monkeypatch.setenv("MCP_API_KEY", "key-0123456789")
    made = service.install(state)
    assert made["installed"] and made["variables_left_out"] == ["MCP_API_KEY"]
    with open(made["path"]) as file:
        assert "key-0123456789" not in (text := file.read()) and str(state.folder) in text
    (other := State(home / "other")).create()
    with pytest.raises(ToolError, match="not made for this state folder"):
        service.install(other)
    service.wake(state)
    assert "start" in asked()[-1]
    assert [service.remove(one) for one in (other, state, state)] == [False, True, False]
    assert not os.path.exists(made["path"])


def test_a_manager_that_refuses_leaves_no_file_and_the_stop_in_place(managed):
    state, stand_in = managed
    stand_in("echo 'Failed to connect to bus' >&2; exit 1")
    state.set_flag(daemon_connect.STOPPED, True)
    with pytest.raises(ToolError, match="Failed to connect to bus"):
        service.install(state)
    assert not os.path.exists(service.status(state)["path"]) and state.flag(daemon_connect.STOPPED)


@pytest.mark.slow
def test_the_services_process_fails_only_when_it_should_be_run_again(installed):
    state = State(installed.state)

    def run():
        process = subprocess.Popen([installed.command, "service", "run"], env=installed.environment)
        until(lambda: health.answer(state), 60)
        return process

    with run() as process:
        installed.run("restart")
        daemon = psutil.Process(state.read("daemon")["pid"])
        assert process.poll() is None
        daemon.suspend()  # Or it could replace its watchdog between the two kills.
        for lost in (*daemon.children(), daemon):
            lost.kill()
        assert process.wait(60) == 1
    with run() as process:
        process.terminate()
        assert process.wait(60) == 0 and not health.answer(state) and not state.flag(daemon_connect.STOPPED)
    with run() as process:
        installed.run("stop")
        assert process.wait(60) == 0
    installed.run("service", "run")
    assert not daemon_connect.is_running(str(state.folder))
