import json

import pytest

from support.agents import answers, call, do, say

pytestmark = pytest.mark.needs("sandbox")
TEXTS = {
    "trigger_context": "When changing database migrations",
    "mistake_pattern": "Editing a released one",
    "preferred_action": "Append zebra instead",
}
LESSON = {"role": "coder", **TEXTS}


def record(agent, **changes):
    return agent.ok("lesson_record", **LESSON | changes)["lesson_id"]


def judge(agent, lesson, outcome):
    return agent.ok("lesson_feedback", lesson_id=lesson, outcome=outcome)


def marked(desk):
    stranger = desk.agent(conversation="marked")
    session = desk.services.sessions.id_of("tester", ("marked",))
    desk.submit(desk.services.taints.add(session, "example.com")).result(30)
    return stranger


def test_only_approved_and_relevant_lessons_of_the_role_are_injected(desk, boss):
    def taught(task="Add a migration to the database.", role="coder"):
        return "zebra" in boss.run(f"{task}\n{do(['echo'])}", role=role)["result"]

    done = boss.run(do(say(f"Done.\nLESSON: {json.dumps(TEXTS)}")), role="coder")
    (lesson,) = desk.ok("lesson_search", query="migration")["lessons"]
    assert (done["result"], lesson["state"], lesson["evidence_refs"]) == ("Done.", "candidate", [done["agent_id"]])
    assert not taught()
    judge(desk, lesson["lesson_id"], "approve")
    assert taught() and not taught("Change the colour of the logo.") and not taught(role="reviewer")
    desk.submit(desk.services.taints.add(desk.services.sessions.id_of("tester"), "example.com")).result(30)
    assert not taught()


def test_a_marked_session_neither_writes_nor_judges_trusted_lessons(desk):
    trusted, stranger = record(desk), marked(desk)
    quarantined = record(stranger)
    assert quarantined != trusted == record(desk, trigger_context="when  changing DATABASE migrations.")
    for outcome in ("approve", "failure", "disable"):
        assert stranger.refused("lesson_feedback", lesson_id=trusted, outcome=outcome)["code"] == "untrusted_session"
    assert stranger.refused("lesson_delete", all_lessons=True, confirm=True)["code"] == "untrusted_session"
    assert stranger.refused("lesson_consolidate", apply=True)["code"] == "untrusted_session"
    for agent in (stranger, desk):
        assert agent.refused("lesson_feedback", lesson_id=quarantined, outcome="approve")["code"] == "untrusted_lesson"
    assert judge(stranger, quarantined, "enable")["state"] == "candidate"
    assert desk.control("POST", f"lessons/{quarantined}/approve")["trusted"]
    assert desk.ok("lesson_consolidate", apply=True)["merged"] == [[quarantined, trusted]]
    assert [each["state"] for each in desk.ok("lesson_export")["lessons"]] == ["approved"]


def test_reading_a_quarantined_lesson_marks_the_reader(desk):
    record(marked(desk))
    desk.ok("lesson_search")
    assert desk.refused("memory_add", content="Anything.")["code"] == "approval_required"


def test_a_delegated_agent_cannot_approve_its_own_lesson(boss):
    steps = do(call("lesson_record", **LESSON), call("lesson_feedback", lesson_id="$lesson_id", outcome="approve"))
    assert answers(boss.run(steps))[1]["code"] == "scope_denied"


def test_failures_switch_a_lesson_off_and_contradictions_are_only_reported(desk):
    one, other = record(desk), record(desk, preferred_action="Edit it anyway")
    assert desk.ok("lesson_consolidate", apply=True)["contradictions"] == [[one, other]]
    judge(desk, one, "approve")
    assert [judge(desk, one, "failure")["state"] for _ in range(2)] == ["approved", "disabled"]
    assert judge(desk, one, "enable")["state"] == "approved"


def test_deleted_and_expired_lessons_leave_no_text_behind(desk):
    def on_disk(word):
        return any(word in path.read_bytes() for path in desk.state.glob("deskhand.db*") if "shm" not in path.name)

    record(desk, idempotency_key="first-lesson")
    old = record(desk, role="reviewer", preferred_action="Append okapi instead")
    assert desk.ok("lesson_delete", role="coder") == {"matched": 1, "deleted": 0}
    desk.ok("lesson_delete", role="coder", confirm=True)
    desk.services.database.run("UPDATE lessons SET touched_at = 1 WHERE id = ?", old)
    assert desk.ok("lesson_export")["lessons"] == []
    desk.service.lessons.expire()
    assert not on_disk(b"zebra") and not on_disk(b"okapi")


def test_lessons_that_differ_in_a_sign_or_a_flag_are_both_kept(desk):
    about = {"role": "coder", "trigger_context": "Tidying branches", "mistake_pattern": "Losing work"}
    for action in ("Use ==", "Use !=", "Use git branch -d", "Use git branch -D", "use ==."):
        desk.ok("lesson_record", preferred_action=action, **about)
    assert len(desk.ok("lesson_search")["lessons"]) == 4
