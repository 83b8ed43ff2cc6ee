import time

import psutil

from support.disk import Sleeper, put, until


def session_of(desk, agent):
    agent.ok("list_directory")
    return desk.control("GET", "sessions")[0]["session_id"]


def life(desk, session_id):
    return next(s for s in desk.control("GET", "sessions?ended=true") if s["session_id"] == session_id)[
        "lifecycle_state"
    ]


def test_a_message_preempts_the_next_call_of_that_session_alone(desk):
    chat = desk.agent(conversation="a private name")
    session_id = session_of(desk, chat)
    assert "private" not in session_id
    desk.control("POST", f"sessions/{session_id}/steer", text="Leave the tests alone")
    assert life(desk, session_id) == "queued" and "steering" not in desk.ok("list_directory")
    refusal = chat.refused("write_file", path="a.txt", content="")
    assert (refusal["code"], refusal["steering"]) == ("steering_preempted", "Leave the tests alone")
    assert life(desk, session_id) == "delivered" and not (desk.work / "a.txt").exists()
    assert chat.ok("write_file", path="a.txt", content="")["ok"] and life(desk, session_id) == "acknowledged"


def test_a_message_arrives_in_the_running_call(desk):
    session_id = session_of(desk.configure(profile="trusted", shell={"enabled": True}), desk)
    call = desk.begin("run_command", command="touch begun; until [ -e go ]; do sleep 0.02; done")
    until((desk.work / "begun").exists)
    desk.control("POST", f"sessions/{session_id}/steer", text="Stop after this")
    put(desk.work / "go")
    assert call.result(30).data["steering"] == "Stop after this"
    assert "steering" not in desk.ok("list_directory")


def test_sending_is_safe_to_repeat(desk):
    path, generation = f"sessions/{session_of(desk, desk)}/steer", desk.control("GET", "status")["generation_id"]
    message = {"text": "Once", "client_instruction_id": "1", "generation_id": generation}
    assert desk.control("POST", path, **message) == desk.control("POST", path, **message)
    assert desk.control("POST", path, expect=409, **message | {"text": "Other"})["code"] == "idempotency_conflict"
    assert desk.refused("list_directory")["steering"] == "Once"
    desk.restart()
    assert desk.control("POST", path, expect=409, **message)["code"] == "stale_generation"


def test_an_idle_session_expires_and_shows_the_message_that_never_arrived(desk, monkeypatch):
    session_id = session_of(desk, desk)
    desk.control("POST", f"sessions/{session_id}/steer", text="Too late")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    (ended,) = desk.control("GET", "sessions?ended=true")
    assert (ended["lifecycle_state"], ended["group"]) == ("expired", "attention")
    assert desk.control("POST", f"sessions/{session_id}/steer", expect=404, text="Hello")["code"] == "session_not_found"


def test_pause_cancels_calls_freezes_jobs_and_outlasts_a_restart(desk):
    desk.configure(profile="trusted", shell={"enabled": True})
    desk.ok("start_background_job", command=str(job := Sleeper()))
    call = desk.begin("run_command", command=str(command := Sleeper()))
    until(lambda: job.processes() and command.processes())
    desk.control("POST", "pause")
    assert (call.exception(30).code, command.processes()) == ("paused", [])
    until(lambda: job.processes()[0].status() == psutil.STATUS_STOPPED)
    desk.restart()
    assert desk.refused("list_directory")["code"] == "paused"
    desk.control("POST", "resume")
    assert desk.ok("list_directory")["entries"] == []


def test_a_running_call_is_announced_once_its_tool_and_subject_are_known(desk, monkeypatch):
    services, announced = desk.services, []

    def note(topic):
        if topic == "sessions":
            announced.extend((call.name, call.subject) for one in services.sessions.live() for call in one.running)

    monkeypatch.setattr(services.events, "publish", note)
    desk.ok("write_file", path="a.txt", content="a")
    assert ("write_file", "a.txt") in announced
