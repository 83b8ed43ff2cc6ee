import json

import pytest

from deskhand.gate.checks import CheckContext
from deskhand.packs.agents import checks
from deskhand.packs.agents.settings import AgentSettings
from support.agents import answers, call, do, say, sh, turns
from support.disk import Sleeper, put, until

pytestmark = pytest.mark.needs("sandbox", "git")


def test_spawning_asks_with_the_whole_prompt_and_read_only_refuses(desk):
    asked = desk.refused("spawn_agent", prompt="Tidy the notes.")
    summary = desk.waiting()["summary"]
    assert asked["code"] == "approval_required" and "Tidy the notes." in summary and f"change {desk.work}" in summary
    assert desk.ok("list_agents")["agents"] == []
    assert desk.configure(profile="read_only").refused("spawn_agent", prompt="Go.")["code"] == "profile_denied"


def test_a_secret_in_a_prompt_asks_even_under_trusted(desk):
    desk.configure(profile="trusted")
    asked = desk.refused("spawn_agent", prompt=f"Use {desk.services.state.control_token}.")
    assert asked["code"] == "approval_required" and "control token" in asked["message"]


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        ({"provider": "nobody"}, "unknown_provider", "codex, claude, opencode"),
        ({"provider": "stranger"}, "provider_logged_out", "log in"),
        ({"provider": "gone"}, "provider_missing", "agents.acp"),
        ({"provider": "planted"}, "provider_missing", "in a workspace"),
        ({"model": "lrge"}, "unknown_model", "Did you mean large?"),
        ({"reasoning": "deep"}, "unknown_reasoning", "low, high"),
        ({"model": "--yolo"}, "invalid_arguments", "model"),
        ({"prompt": " \n"}, "invalid_arguments", "prompt"),
    ],
)
def test_a_provider_that_cannot_work_fails_at_once_and_says_what_to_do(desk, arguments, code, advice):
    planted = put(desk.work / "agent", "#!/bin/sh\ntouch ran", 0o755)
    desk.agents(
        acp=[*desk.services.settings.current().of(AgentSettings).acp, "gone=no-such-program", f"planted={planted}"]
    )
    refusal = desk.refused("spawn_agent", **{"prompt": "Go."} | arguments)
    assert refusal["code"] == code and advice in refusal["message"]
    assert desk.control("GET", "approvals") == []


def test_the_default_is_checked_before_it_is_saved_and_then_used(desk, boss):
    before = (desk.state / "settings.toml").read_text()
    assert desk.control("PUT", "agents/default", 400, provider="second", model="huge")["code"] == "unknown_model"
    assert desk.control("PUT", "agents/default", 503, provider="stranger")["code"] == "provider_logged_out"
    assert (desk.state / "settings.toml").read_text() == before
    desk.control("PUT", "agents/default", provider="second", model="large", reasoning="high")
    assert answers(boss.run(do(["options"]))) == [["large", "high"]]
    assert answers(boss.run(do(["options"]), provider="scripted")) == [["small", "low"]]
    catalog = desk.ok("agent_catalog", provider="second", model_filter="LAR")
    assert catalog["default"] == {"provider": "second", "model": "large", "reasoning": "high"}
    assert catalog["providers"][0]["models"] == [{"id": "large", "name": "Large", "reasoning": ["low", "high"]}]


def test_doctor_fails_a_default_that_cannot_work(desk):
    def verdict():
        scene = CheckContext(desk.services.state, desk.services.settings.current(), desk.services)
        return desk.submit(checks.default_agent(scene)).result(60).verdict

    assert verdict() == "ok"
    desk.agents(provider="stranger")
    assert verdict() == "fail"


def test_messages_go_on_in_the_same_conversation_and_tokens_are_counted_once(desk, boss):
    agent = boss.spawn(turns([["until", "go"], say("one")], [["echo"]]))
    boss.act("message", agent, message="And then?")
    put(desk.work / "go")
    assert boss.wait(agent)["result"] == "And then?"
    boss.act("message", agent, message="Once more.")
    done = boss.wait(agent)
    assert (done["result"], done["resume_generation"], done["tool_calls"]) == ("Once more.", 2, 0)
    assert done["usage"] == {"input": 300, "cached": 0, "output": 30}
    desk.restart()
    summary = desk.control("GET", "agents/summary")
    assert [day["total"] for day in summary["days"]] == [0] * 6 + [330] and summary["agents"][0]["tokens"] == 330


def test_every_prompt_of_the_provider_is_answered_at_once(desk, boss):
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]

    def wish(kind, path="a.txt"):
        asked = {"toolCallId": kind, "kind": kind, "title": kind, "locations": [{"path": path}]}
        return ["ask", "session/request_permission", {"toolCall": asked, "options": options}]

    steps = do(wish("edit"), wish("edit", "../a.txt"), wish("fetch"), wish("read"), ["ask", "elicitation/create", {}])
    *given, form = answers(boss.run(steps))
    assert [each["result"]["outcome"]["optionId"][:5] for each in given] == ["allow", "rejec", "rejec", "allow"]
    assert form["error"]["code"] == -32601
    reader = boss.run(do(wish("edit")), access_mode="read_only")
    assert answers(reader)[0]["result"]["outcome"]["optionId"] == "reject_once"
    assert "asked for edit, which was refused" in boss.log(reader["agent_id"])


def test_the_two_timeouts_end_an_agent_and_a_wait_that_runs_out_does_not(desk, boss):
    busy = boss.spawn(do(["until", "never"]), timeout_s=0.5, access_mode="read_only")
    silent = boss.spawn(do(["hang"]), idle_timeout_s=0.5, access_mode="read_only")
    going = boss.spawn(do(["until", "go"]), access_mode="read_only")
    waited = desk.ok("wait_agents", agent_ids=[busy, silent])
    assert [agent["status"] for agent in waited["agents"]] == ["timeout", "stalled"]
    assert (waited["success"], waited["timed_out"], waited["condition_met"]) == (False, False, True)
    assert desk.ok("wait_agents", agent_ids=[going], timeout_s=0)["timed_out"]
    put(desk.work / "go")
    assert boss.wait(going)["status"] == "completed"


def test_cancel_ends_its_processes_its_jobs_and_its_descendants(desk, boss):
    desk.configure(profile="trusted")
    own, job, below = Sleeper(), Sleeper(), Sleeper()
    steps = [call("start_background_job", command=str(job)), call("spawn_agent", prompt=do(sh(str(below))))]
    agent = boss.spawn(do(*steps, sh(f"trap '' TERM; nohup {own} & wait")), access_mode="full")
    until(lambda: own.processes() and job.processes() and below.processes(), 60)
    assert boss.act("cancel", agent, signal="KILL")["status"] == "cancelled"
    assert not (own.processes() or job.processes() or below.processes())
    assert [each["status"] for each in desk.ok("list_agents")["agents"]] == ["cancelled"] * 2


def test_a_program_that_dies_is_reported_in_its_own_words(boss):
    failed = boss.run(do(["die", "the moon is full"]))
    assert failed["status"] == "failed" and "exit code 1" in failed["error"]["message"]
    assert "the moon is full" in failed["error"]["message"] and failed["checkpoint"]["retry_safe"]


def test_a_long_result_is_bounded_and_can_be_read_to_its_end(desk, boss):
    text = "".join(f"é{number} " for number in range(12_000)).strip()
    agent = boss.spawn(f"DO {json.dumps([[say(text)]], ensure_ascii=False)}")
    (waited,) = desk.ok("wait_agents", agent_ids=[agent])["agents"]
    assert waited["truncated"] and text.startswith(waited["result"])
    read, offset = "", 0
    while offset is not None:
        part = boss.get(agent, result_offset=offset)
        read, offset = read + part["result"], part.get("result_next_offset")
    assert read == text


def test_a_log_is_masked_and_a_notification_holds_only_a_label(desk, boss):
    desk.agents(notify=True)
    token = desk.services.state.control_token
    put(desk.work / "key", token)
    done = boss.run(do(sh("cat key")), title="Fix /etc/passwd at https://example.com now")
    assert token not in boss.log(done["agent_id"]) and "→ execute shell" in boss.log(done["agent_id"])
    boss.team([{"prompt": do(say("a"))}, {"prompt": do(say("b"))}], title="Survey")
    until(lambda: len(desk.control("GET", "notices")) > 1)
    assert [notice["text"] for notice in desk.control("GET", "notices")] == ["Survey", "Fix at now"]


def test_a_pause_starts_nothing_and_narrower_settings_end_an_agent(desk, boss):
    desk.agents(limit=1)
    first, second = (boss.spawn(do(["hang"]), title=name) for name in "ab")
    boss.until_logged(first, "hanging")
    desk.control("POST", "pause")
    desk.control("POST", f"agents/{first}/cancel")
    assert desk.control("GET", f"agents/{second}")["queue"] == {"position": 1, "reason": "paused"}
    desk.control("POST", "resume")
    boss.until_logged(second, "hanging")
    desk.configure(profile="read_only")
    assert boss.wait(second)["error"]["code"] == "settings_changed"
