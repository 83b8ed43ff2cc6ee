import contextlib
import fcntl
import json
import shutil
import signal
import socket
import subprocess
import time

import psutil
import pytest

from deskhand import daemon_connect
from deskhand.base.state import State
from deskhand.ops import health, lifecycle, supervision
from support.disk import Sleeper, put, until
from support.public import is_alive


def serving(installed, but=None):
    """The daemon's process, once one other than `but` answers."""
    state = State(installed.state)
    until(lambda: state.read("daemon").get("pid") != (but and but.pid) and health.answer(state), 90)
    return psutil.Process(state.read("daemon")["pid"])


def last_recovery(installed, result):
    def reached():
        last = State(installed.state).read(supervision.LAST)
        return last.get("result") == result and last

    return until(reached, 90)


def processes(installed):
    found = psutil.process_iter(["environ"])
    return [one.pid for one in found if (one.info["environ"] or {}).get("DESKHAND_HOME") == str(installed.state)]


@pytest.mark.slow
def test_a_crashed_daemon_comes_back_with_its_environment_and_the_cause_is_shown(installed):
    installed.environment["DESKHAND_PROFILE"] = "read_only"
    port = installed.start()["port"]
    del installed.environment["DESKHAND_PROFILE"]
    (first := serving(installed)).send_signal(signal.SIGSEGV)
    assert last_recovery(installed, "recovered")["cause"] == "crashed"
    report = installed.json("status")
    assert (report["server"]["port"], report["profile"], report["supervisor"]["running"]) == (port, "read_only", True)
    assert report["server"]["pid"] != first.pid and "It crashed" in installed.run("status")
    assert "Segmentation fault" in installed.run("logs", "crash")
    installed.run("stop")
    until(lambda: not processes(installed))


@pytest.mark.slow
def test_a_hung_daemon_is_replaced(installed):
    installed.configure(supervisor={"check_seconds": 0.5}).start()
    installed.configure(supervisor={})
    (hung := serving(installed)).suspend()
    assert last_recovery(installed, "recovered")["cause"] == "hung"
    assert not is_alive(hung.pid) and serving(installed).pid != hung.pid


@pytest.mark.slow
def test_a_stop_is_not_undone_even_in_the_middle_of_a_recovery_and_a_restart_is_no_failure(installed):
    installed.start()
    report = installed.json("restart")
    assert (report["last_restart"]["result"], report["supervisor"]["last_recovery"]) == ("succeeded", None)
    with daemon_connect.turn_to_start(str(installed.state)):  # Holds the recovery up until the stop is recorded.
        serving(installed).terminate()
        assert last_recovery(installed, "pending")["cause"] == "signalled"
        State(installed.state).set_flag(daemon_connect.STOPPED, True)
    last_recovery(installed, "cancelled")
    until(lambda: not processes(installed))
    assert installed.json("status", expect=1)["state"] == "stopped"


@pytest.mark.slow
def test_the_third_failed_recovery_in_a_quarter_of_an_hour_backs_off_until_the_first_is_that_old(installed):
    installed.start()
    state, first = State(installed.state), serving(installed)
    state.write(supervision.ATTEMPTS, {"at": [time.time() - age for age in (5000, 600, 300, 10)]})
    first.kill()
    last = last_recovery(installed, "backing_off")
    assert last["next_at"] == state.read(supervision.ATTEMPTS)["at"][1] + 900
    report = installed.json("status", expect=1)
    assert report["supervisor"]["backing_off"] and "deskhand logs crash" in report["remediation"]
    assert installed.json("start")["supervisor"]["recent_recoveries"] == 0
    last_recovery(installed, "recovered")


@pytest.mark.slow
def test_starts_that_fail_are_counted_and_the_supervisor_tries_again_when_its_wait_is_over(installed):
    installed.start()
    state, first = State(installed.state), serving(installed)
    with socket.create_server(("127.0.0.1", 0)) as other:
        installed.configure(port=other.getsockname()[1])
        first.kill()
        assert "is taken by" in last_recovery(installed, "backing_off")["error"]
        assert len(state.read(supervision.ATTEMPTS)["at"]) == 3
    installed.configure(port=0).start()
    last_recovery(installed, "recovered")
    second = serving(installed)
    state.write(supervision.ATTEMPTS, {"at": [time.time() - 897] * 3})
    second.kill()
    serving(installed, but=second)


@pytest.mark.slow
def test_a_killed_watchman_is_replaced_and_nothing_outlives_the_state_folder(installed):
    installed.start()
    daemon = serving(installed)
    [watchdog] = daemon.children()
    watchdog.kill()
    until(lambda: [child for child in daemon.children() if child != watchdog], 60)
    shutil.rmtree(installed.state)
    until(lambda: not processes(installed), 90)
    assert not installed.state.exists()


@pytest.mark.slow
def test_a_restart_that_is_killed_with_the_daemon_does_not_leave_it_down(installed):
    agent = installed.configure(profile="trusted", shell={"enabled": True}).agent()
    first = serving(installed)
    agent.ok("start_background_job", command=f"{installed.command} restart")
    assert last_recovery(installed, "recovered")["cause"] == "restart"
    serving(installed, but=first)


@pytest.mark.slow
def test_a_restart_that_is_not_waited_for_is_still_checked_and_goes_through(installed):
    installed.start()
    first = serving(installed)
    assert installed.json("restart", "--no-wait") == {"ok": True, "state": "restarting"}
    serving(installed, but=first)
    until(lambda: installed.json("status")["last_restart"]["result"] == "succeeded")
    installed.configure(public={"mode": "cloudflare", "url": "https://localhost:1"})
    assert "Not restarted" in installed.run("restart", "--no-wait", expect=1)


def test_a_process_that_is_not_the_daemon_is_never_signalled(installed):
    with subprocess.Popen(str(Sleeper()).split()) as other, contextlib.ExitStack() as stack:
        stack.callback(other.kill)
        put(installed.state / "daemon.json", json.dumps({"pid": other.pid}))
        assert installed.json("status", expect=1)["server"] == {"running": False, "identity": "none", "health": False}
        installed.run("stop")
        fcntl.flock(stack.enter_context((installed.state / "daemon.lock").open("w")), fcntl.LOCK_EX)
        report = installed.json("status", expect=1)
        assert report["state"] == "ownership_unverified" and "lsof" in report["remediation"]
        assert "leaves it alone" in installed.run("stop", expect=1)
        assert other.poll() is None


def test_unsupervised_a_daemon_that_does_not_answer_or_has_lost_its_lock_is_told_apart(installed, monkeypatch):
    installed.environment["MAC_MCP_SUPERVISOR"] = "0"
    assert not installed.json("start")["supervisor"]["running"]
    (daemon := serving(installed)).suspend()
    monkeypatch.setattr(health, "HEALTH_SECONDS", 0.2)
    report = health.status(state := State(installed.state))
    assert (report["state"], report["exit_code"], report["server"]["pid"]) == ("unresponsive", 1, daemon.pid)
    (installed.state / "daemon.lock").unlink()
    report = health.status(state)
    assert (report["state"], report["stray_processes"]) == ("ownership_unverified", [daemon.pid])
    assert lifecycle.stop(state) and not is_alive(daemon.pid)


@pytest.mark.slow
def test_a_restart_leaves_a_working_daemon_alone_if_its_code_or_programs_would_fail(installed):
    pid = installed.start()["pid"]
    put(installed.home / "broken/uvloop.py", "raise ImportError('half upgraded')")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(installed.environment, "PYTHONPATH", str(installed.home / "broken"))
        assert "half upgraded" in installed.run("restart", expect=1)
    installed.configure(public={"mode": "cloudflare", "url": "https://localhost:1"})
    assert "Not restarted" in installed.run("restart", "--wait", expect=1)
    report = installed.json("status", "--local-only")
    assert (report["server"]["pid"], report["last_restart"]["result"]) == (pid, "refused")


@pytest.mark.parametrize("failures", [1, 2])
def test_a_restart_tries_once_more_and_records_how_it_went(installed, monkeypatch, failures):
    state, tries = State(installed.state), []

    def spawn(*given):
        tries.append(given)
        if len(tries) <= failures:
            raise daemon_connect.StartFailed("It fell over.")

    monkeypatch.setattr(daemon_connect, "spawn", spawn)
    monkeypatch.setattr(lifecycle, "RETRY_SECONDS", 0)
    monkeypatch.setattr(lifecycle, "require_restartable", lambda _: None)
    degraded = {"ok": False, "server": {"health": True}, "remediation": "No route."}
    monkeypatch.setattr(lifecycle, "status_once_open", lambda _: degraded)
    with pytest.raises(daemon_connect.StartFailed) if failures == 2 else contextlib.nullcontext():
        lifecycle.restart(state)
    record = state.read("restart")
    assert (len(tries), record["result"]) == (2, "failed" if failures == 2 else "degraded")
    assert ("`deskhand start`" if failures == 2 else "No route.") in record["message"]
