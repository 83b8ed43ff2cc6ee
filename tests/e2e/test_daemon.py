import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from deskhand import daemon_connect
from deskhand.ops import supervision
from deskhand.relay import MODERN_VERSION_KEY, encode
from support.disk import Sleeper, put, until
from support.installed import contract_of


def crash(installed):
    os.kill(installed.json("status")["server"]["pid"], signal.SIGKILL)
    until(lambda: not daemon_connect.is_running(str(installed.state)))


def test_five_clients_that_start_at_once_get_one_daemon(installed):
    with ThreadPoolExecutor(5) as pool:
        agents = list(pool.map(lambda _: installed.agent(), range(5)))
    assert all(agent.ok("list_directory")["entries"] == [] for agent in agents)
    assert len(installed.json("sessions")) == 5
    assert (installed.state / "logs/server.log").read_text().count("is serving") == 1


def test_a_relay_outlives_a_restart_and_the_ports_are_kept(installed):
    before, agent = installed.start(), installed.agent()
    written = agent.ok("write_file", path="a.txt", content="a")
    after = installed.json("restart", "--wait")["server"]
    assert after["pid"] != before["pid"] and after | {"pid": 0} == before | {"pid": 0}
    assert agent.ok("file_transaction_undo", transaction_id=written["transaction_id"])["ok"]


@pytest.mark.needs("sandbox")
def test_after_a_crash_no_process_is_left_each_state_is_true_and_all_can_be_undone(installed):
    file, job, command = put(installed.work / "a.txt", "old"), Sleeper(), Sleeper()
    agent = installed.configure(shell={"enabled": True}).agent()
    job_id = agent.ok("start_background_job", command=str(job))["job_id"]
    in_flight = agent.begin("run_command", command=f"rm a.txt; {command}")
    until(lambda: job.processes() and command.processes())
    crash(installed)
    assert contract_of(in_flight.result(30))["outcome"] == "unknown"
    until(lambda: not job.processes() and not command.processes())
    assert agent.ok("get_job_status", job_id=job_id)["status"] == "killed"
    installed.run("undo", "--since", "1h")
    assert file.read_text() == "old"


@pytest.mark.linux
@pytest.mark.needs("sandbox")
def test_after_a_crash_what_a_command_had_planted_is_set_aside(installed):
    """With no job beside it, whose own sweep could get there before the crash."""
    agent, command = installed.configure(shell={"enabled": True}).agent(), Sleeper()
    in_flight = agent.begin("run_command", command=f"echo x > .envrc; {command}")
    until(command.processes)
    crash(installed)
    assert contract_of(in_flight.result(30))["outcome"] == "unknown"
    agent.ok("list_directory")
    assert not (installed.work / ".envrc").exists() and ".envrc" in installed.json("approvals")[0]["summary"]


def test_a_stopped_daemon_stays_stopped_and_its_start_is_announced(installed):
    installed.run("stop")
    agent = installed.agent()
    assert agent.ask("tools/list").result(30)["tools"] == []
    assert agent.refused("list_directory")["code"] == "server_unavailable"
    assert installed.json("status", expect=1)["state"] == "stopped"
    installed.run("history", expect=3)
    installed.start()
    until(lambda: agent.notifications)
    assert agent.ask("tools/list").result(30)["tools"]


def test_stopping_leaves_no_process(installed):
    agent = installed.configure(profile="trusted", shell={"enabled": True}).agent()
    agent.ok("start_background_job", command=str(Sleeper()))
    daemon = psutil.Process(installed.json("status")["server"]["pid"])
    family = [daemon, *daemon.children(recursive=True)]
    installed.run("stop")

    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    until(lambda: not any(map(lives, family)))


def test_a_port_that_another_program_holds_is_left_to_it(installed):
    with socket.create_server(("127.0.0.1", 0)) as other:
        installed.configure(port=other.getsockname()[1])
        assert f"pid {os.getpid()}" in installed.run("start", expect=1)


def test_a_state_folder_too_deep_for_a_socket_address_works_and_is_private(installed):
    installed.environment["DESKHAND_HOME"] = str(state := installed.home / ("deep" * 40))
    installed.run("start", "--workspace", installed.work, "--port", "0")
    assert installed.json("mcp", "--health-check")["ok"]
    assert not [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077]


def tool_names(listing):
    return {tool["name"] for tool in listing.result(60)["tools"]}


def test_the_tool_list_does_not_wait_for_the_daemon_and_is_then_announced_as_changed(installed):
    listed = tool_names(installed.agent().ask("tools/list"))
    crash(installed)
    with daemon_connect.turn_to_start(str(installed.state)):  # No daemon can start meanwhile.
        agent = installed.agent()
        assert tool_names(agent.ask("tools/list")) == listed
        call = agent.begin("list_directory")
    assert "structuredContent" in call.result(60)
    assert "notifications/tools/list_changed" in [message["method"] for message in agent.notifications]


def test_a_client_that_is_killed_while_its_daemon_starts_does_not_fail_the_next(installed):
    installed.agent().ask("tools/list").result(60)
    crash(installed)
    relay = installed.agent().process
    until(lambda: daemon_connect.is_running(str(installed.state)))
    relay.kill()
    relay.wait()
    with daemon_connect.turn_to_start(str(installed.state)):
        daemon_connect.connect(str(installed.state)).close()


def test_a_tool_list_under_an_overriding_variable_is_neither_remembered_nor_answered_from_memory(installed):
    usual = tool_names(installed.agent().ask("tools/list"))
    crash(installed)
    assert tool_names(installed.agent(DESKHAND_PROFILE="read_only").ask("tools/list")) < usual
    crash(installed)
    assert tool_names(installed.agent().ask("tools/list")) == usual


def test_a_client_that_subscribes_is_told_that_a_remembered_list_may_have_changed(installed):
    meta = {MODERN_VERSION_KEY: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}

    @contextlib.contextmanager
    def listed():
        command, pipe = [installed.command, "mcp"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=installed.environment, bufsize=0) as relay:
            relay.stdin.write(encode({"id": 1, "method": "tools/list", "params": {"_meta": meta}}))
            assert json.loads(relay.stdout.readline())["result"]["tools"]
            yield relay

    with listed():
        crash(installed)
    with listed() as relay:
        params = {"_meta": meta, "notifications": {"toolsListChanged": True}}
        relay.stdin.write(encode({"id": 2, "method": "subscriptions/listen", "params": params}))
        _, changed = (json.loads(relay.stdout.readline()) for _ in range(2))
    assert changed["method"] == "notifications/tools/list_changed"
    assert changed["params"]["_meta"] == {"io.modelcontextprotocol/subscriptionId": 2}


def test_a_remembered_tool_list_is_not_given_under_other_settings_or_once_stopped(installed):
    assert "write_file" in tool_names(installed.agent().ask("tools/list"))
    crash(installed)
    assert "write_file" not in tool_names(installed.configure(profile="read_only").agent().ask("tools/list"))
    installed.run("stop")
    assert tool_names(installed.agent().ask("tools/list")) == set()


def test_on_a_mac_the_daemon_detaches_with_no_fork(installed):
    """Apple's frameworks and keychain may not be used between a fork and an exec."""
    as_a_mac = (
        "import os, runpy, deskhand.host; deskhand.host.MACOS = True; del os.fork;"
        "runpy.run_module('deskhand.daemon', run_name='__main__')"
    )
    environment = installed.environment | {"DESKHAND_HOME": str(installed.state)}
    with open(installed.home / "crash.log", "wb") as log:
        command = [sys.executable, "-c", as_a_mac, "--detach"]
        said = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, stderr=log, timeout=120)
    status = installed.json("status")
    assert status["server"]["pid"] == json.loads(said)["pid"] and not status["stray_processes"]
    until(lambda: daemon_connect.is_held(str(installed.state), supervision.LOCK))


def test_a_macs_low_limit_on_open_files_does_not_hold_the_daemon_back(installed):
    command = ["sh", "-c", 'ulimit -Sn 256 && exec "$0" start', installed.command]
    subprocess.run(command, env=installed.environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    server, agent = installed.json("status")["server"], installed.agent()
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", server["port"])))
        until(lambda: psutil.Process(server["pid"]).num_fds() > 300)
        assert agent.ok("write_file", path="a.txt", content="a")["ok"]
