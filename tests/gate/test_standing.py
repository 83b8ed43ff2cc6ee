"""What the person is shown as waiting or running goes when its cause does."""

import pytest

from support.disk import Sleeper, until


@pytest.fixture
def shell(desk):
    return desk.configure(profile="trusted", shell={"enabled": True})


def test_a_cancelled_calls_approval_goes_with_it(shell):
    with shell.configure(approvals="critical").services.inbox.attending():
        call = shell.begin("run_command", command="ls")
        until(
            lambda: (
                [one["waiting"] for session in shell.control("GET", "sessions") for one in session["running"]] == [True]
            )
        )
        assert shell.control("GET", "sessions")[0]["activity_state"] == "idle" and shell.waiting()
        call.cancel()
        until(lambda: shell.control("GET", "approvals") == [])


def test_a_request_goes_once_its_setting_is_on(desk):
    desk.refused("run_command", command="ls")
    assert "shell.enabled" in desk.waiting()["reason"]
    assert desk.configure(shell={"enabled": True}).control("GET", "approvals") == []


@pytest.mark.needs("sandbox")
def test_a_request_to_let_a_file_in_goes_once_its_command_is_undone(desk):
    ran = desk.configure(shell={"enabled": True}).ok("run_command", command="echo 'echo hi' > .envrc; touch other")
    assert ".envrc" in desk.waiting()["summary"]
    desk.control("POST", "undo", transaction_id=ran["transaction_id"], skip_conflicts=True)
    assert desk.control("GET", "approvals") == []


def test_a_session_with_a_job_is_working_and_does_not_expire(shell):
    job = shell.ok("start_background_job", command=str(Sleeper()))
    [session] = shell.services.sessions.live()
    session.seen_at = session.changed_at = 0
    assert [one["activity_state"] for one in shell.control("GET", "sessions")] == ["working"]
    shell.control("POST", f"jobs/{job['job_id']}/stop")
    until(lambda: [one["activity_state"] for one in shell.control("GET", "sessions")] == ["idle"])


@pytest.mark.parametrize("discarded", [False, True])
def test_a_message_outlasts_restarts_and_arrives_once_unless_it_is_discarded(desk, discarded):
    desk.ok("list_directory")
    session = desk.control("GET", "sessions")[0]["session_id"]
    desk.control("POST", f"sessions/{session}/steer", text="Stop")
    for _ in range(2):
        desk.restart()
    [ended] = desk.control("GET", "sessions?ended=true")
    assert (ended["group"], ended["instructions"][0]["delivered"]) == ("attention", False)
    if discarded:
        desk.control("DELETE", f"sessions/{session}/messages")
    else:
        assert desk.refused("write_file", path="a", content="")["steering"] == "Stop"
    desk.restart()
    assert "steering" not in desk.ok("list_directory")


def test_a_count_cannot_be_set_below_zero_but_a_rate_can_and_an_old_file_still_opens(desk):
    assert "below 0" in desk.control("PUT", "settings/messenger.sends_per_hour", value=-5, expect=400)["message"]
    desk.control("PUT", "settings/voice.rate", value=-10)
    desk.configure(messenger={"sends_per_hour": -5}, workspaces=[str(desk.work), f"{desk.work}/"]).ok("list_directory")
    desk.control("POST", "settings/workspaces/entries", entry=str(desk.home))
