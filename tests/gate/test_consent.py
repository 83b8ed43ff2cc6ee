"""A yes for the rest of a session, what a question shows, and what ends a yes."""

import pytest

from deskhand.gate.tokens import Caller
from support.desk import Agent
from support.disk import Sleeper, until

pytestmark = pytest.mark.needs("sandbox")
KEY = "ghp_" + "a1" * 18


@pytest.fixture
def shell(desk):
    return desk.configure(shell={"enabled": True})


def for_session(desk, asked, expect=200):
    return desk.control("POST", f"approvals/{asked['approval_id']}/approve", expect, for_session=True)


def asks(agent, **arguments):
    return agent.refused("run_command", **arguments)["code"] == "approval_required"


def test_a_yes_for_the_session_covers_that_kind_there_until_it_is_withdrawn(shell):
    for_session(shell, shell.refused("run_command", command="true", network=True))
    job = shell.ok("start_background_job", command=str(Sleeper()), network=True)
    assert asks(shell.agent(conversation="other"), command="true", network=True)
    assert asks(shell, command="true", unconfined=True) and asks(shell, command=f"echo {KEY}", network=True)
    (session,) = [one for one in shell.control("GET", "sessions") if one["allowed"]]
    shell.control("POST", f"sessions/{session['session_id']}/withdraw", kind=session["allowed"][0]["kind"])
    assert "withdrew" in shell.ok("wait_jobs", job_ids=[job["job_id"]])["jobs"][0]["note"]
    assert asks(shell, command="true", network=True)


@pytest.mark.parametrize("arguments", [{"command": "true", "unconfined": True}, {"command": KEY, "network": True}])
def test_leaving_the_sandbox_and_sending_a_secret_are_allowed_only_once(shell, arguments):
    assert for_session(shell, shell.refused("run_command", **arguments), 400)["code"] == "invalid_answer"


def test_a_yes_for_the_network_covers_neither_a_later_mark_nor_stricter_approvals(shell):
    for_session(shell, shell.refused("run_command", command="true", network=True))
    session_id = shell.control("GET", "sessions")[0]["session_id"]
    assert asks(shell.configure(approvals="critical"), command="true", network=True)
    shell.configure(approvals="off").submit(shell.services.taints.add(session_id, "a page")).result()
    assert asks(shell, command="true", network=True)


@pytest.mark.parametrize(
    "command",
    [
        "echo -----BEGIN PRIVATE KEY-----\nrm precious\necho done",
        "echo -----BEGIN PRIVATE KEY-----\n/usr/local/bin/destroyer\necho done",
        "rm -rf --token /home/me/photos2024",
        "echo a://b:c;reboot;@d",
        "echo cm0gLXJmIHByZWNpb3VzICMgdG9rZW49YWJjZGVmZzEyMw== | base64 -d | sh",
    ],
)
def test_a_question_shows_all_of_its_command_and_which_chat_asks(shell, command):
    shell.configure(approvals="critical").ok("list_directory", path=".")
    assert asks(shell, command=f"{command} # {KEY}")
    asked = shell.waiting()
    assert asked["summary"].endswith(f"\n{command} # [secret]")
    assert asked["session"] in asked["chat"] and "list_directory" in asked["chat"]


@pytest.mark.parametrize("change", ["token", "workspace", "shell", "profile"])
def test_taking_access_away_ends_waiting_approvals_and_running_jobs(shell, change):
    tokens, other = shell.services.tokens, shell.home / "other"
    other.mkdir()
    agent = Agent(shell, Caller(tokens.identify(tokens.issue("laptop"))))
    agent.ok("start_background_job", command=str(sleeper := Sleeper()))
    until(sleeper.processes)
    with shell.services.inbox.attending():
        waiting = agent.begin("run_command", command="touch ran", unconfined=True)
        shell.waiting()
        if change == "token":
            tokens.revoke("laptop")
        else:
            settings = {
                "workspace": {"workspaces": [str(other)]},
                "shell": {"shell": {}},
                "profile": {"profile": "read_only"},
            }
            shell.configure(**settings[change])
        assert waiting.exception(30).code in ("unauthorized", "settings_changed", "shell_disabled", "profile_denied")
    until(lambda: not sleeper.processes())
    assert shell.control("GET", "approvals") == [] and not (shell.work / "ran").exists()
