import shutil

import pytest

from deskhand.packs.agents.running.faults import TRANSIENT, Fault
from deskhand.packs.agents.scheduling import scheduler
from support.agents import call, do, say, sh, turns
from support.disk import put, until

pytestmark = [pytest.mark.needs("sandbox", "git"), pytest.mark.slow]
APPEND = call("write_file", path="log", content="x", mode="append")


def refusal(desk, action, agent):
    return desk.refused("agent_action", action=action, agent_id=agent)["code"]


@pytest.mark.parametrize(
    ("words", "transient"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", True),
        ("429 Rate limit exceeded for api_key: 1234", True),
        ("Rate limit reached for m: Limit 500, Used 401. Add a payment method under Billing to raise it.", True),
        ("rate_limit_error: You have reached your usage limit", False),
        ("529 overloaded_error", True),
        ("stream disconnected before completion", True),
        ("429 You exceeded your current quota", False),
        ("401 authentication_failed", False),
        ("403 Forbidden", False),
        ("400 invalid_request: the connection field is unknown", False),
        ("something new", False),
    ],
)
def test_only_transient_faults_are_worth_retrying(words, transient):
    assert (Fault.reported(words).code in TRANSIENT) is transient


def test_a_transient_fault_is_retried_and_a_lasting_one_is_not(boss):
    mended = boss.run(turns([["fail", "503"]], [["fail", "429"]], [say("ok")]), retries=2)
    assert (mended["result"], mended["retries_used"], mended["resume_generation"]) == ("ok", 2, 0)
    lasting = boss.run(turns([["fail", "401"]], [say("ok")]), retries=2)
    assert (lasting["error"]["code"], lasting["retries_used"]) == ("provider_logged_out", 0)
    assert "log in" in lasting["error"]["message"]
    boss.act("retry", lasting["agent_id"])
    assert boss.wait(lasting["agent_id"])["result"] == "ok"


def test_a_rate_limit_holds_the_whole_provider_back_even_across_a_restart(desk, boss, monkeypatch):
    monkeypatch.setattr(scheduler, "COOL_DOWN_SECONDS", 200)
    limited = boss.spawn(do(["fail", "429"]), retries=1, access_mode="read_only")
    until(lambda: boss.get(limited)["retries_used"], 60)
    desk.restart()
    held = boss.spawn(do(), access_mode="read_only")
    assert boss.run(do(), provider="second", access_mode="read_only")["status"] == "completed"
    assert boss.get(held)["queue"] == {"position": 2, "reason": "provider_cool_down"}


def test_after_a_side_effect_it_is_resumed_and_never_replayed(desk, boss):
    agent = boss.run(turns([APPEND, ["fail", "odd"]], [["echo"]]))
    assert agent["checkpoint"] == {"retry_safe": False, "resumable": True, "side_effects": {"write_file": 1}}
    assert refusal(desk, "retry", agent["agent_id"]) == "retry_replay_unsafe"
    boss.act("resume", agent["agent_id"])
    assert "must not be repeated: write_file (1)" in boss.wait(agent["agent_id"])["result"]
    by_itself = boss.run(turns([APPEND, ["fail", "503"]], [say("ok")]), retries=1)
    assert (by_itself["result"], by_itself["resume_generation"]) == ("ok", 1) and (
        desk.work / "log"
    ).read_text() == "xx"


def test_a_call_that_was_refused_is_no_side_effect(boss):
    agent = boss.run(do(call("edit_file", path="missing", old_string="a", new_string="b"), ["fail", "odd"]))
    assert agent["checkpoint"]["retry_safe"]


def test_a_change_that_was_never_reported_still_rules_out_a_replay(desk, boss, repo):
    agent = boss.run(do(["unreported", "touch new"], ["fail", "odd"]))
    assert refusal(desk, "retry", agent["agent_id"]) == "retry_replay_unsafe"


@pytest.mark.parametrize("step", [sh("touch begun; sleep 300"), call("run_command", command="touch begun; sleep 300")])
def test_cut_short_in_a_side_effect_it_goes_on_only_once_the_person_has_looked(desk, boss, step):
    agent = boss.spawn(turns([step], [say("ok")]), retries=1)
    until(lambda: (desk.work / "begun").exists() and desk.service.store.effects(agent).unknown, 60)
    desk.restart()
    assert boss.get(agent)["status"] == "outcome_unknown"
    assert [refusal(desk, action, agent) for action in ("retry", "resume")] == [
        "retry_replay_unsafe",
        "outcome_unknown",
    ]
    desk.control("POST", f"agents/{agent}/resume", checked=True)
    assert boss.wait(agent)["result"] == "ok"


def test_a_conversation_that_is_gone_is_not_guessed_at(desk, boss):
    steps = turns([APPEND, ["fail", "odd"]], [APPEND])
    assert refusal(desk, "resume", boss.run(steps, provider="forgetful")["agent_id"]) == "outcome_unknown"
    agent = boss.run(steps)["agent_id"]
    shutil.rmtree(f"{desk.service.checkouts.folder(desk.service.agents[agent])}/home")
    boss.act("resume", agent)
    assert boss.wait(agent)["status"] == "outcome_unknown" and (desk.work / "log").read_text() == "xx"


def test_the_queue_outlasts_a_restart_in_its_order_but_for_a_damaged_record(desk, boss):
    desk.agents(limit=1)
    first = boss.spawn(do(["hang"]))
    queued = [boss.spawn(do(sh(f"printf {name} >> order"))) for name in "abc"]
    boss.until_logged(first, "hanging")
    desk.services.database.run("UPDATE agent_records SET body = replace(body, 'printf b', 'printf x')")
    desk.restart()
    assert [boss.wait(agent)["status"] for agent in queued] == ["completed", "outcome_unknown", "completed"]
    assert (desk.work / "order").read_text() == "ac" and boss.get(first)["status"] == "interrupted"
    assert desk.control("POST", f"agents/{queued[1]}/resume", 409, checked=True)["code"]


@pytest.mark.linux
def test_a_rule_that_lapses_interrupts_the_agent(desk, boss):
    secret = put(desk.work / ".env", "one")
    desk.configure(hidden=[".env"])
    boss.until_logged(agent := boss.spawn(do(["hang"])), "hanging")
    put(desk.work / "draft", "two").replace(secret)
    assert boss.wait(agent)["error"]["code"] == "rule_lapsed"
