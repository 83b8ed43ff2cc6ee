"""The memories in the server's instructions."""

import pytest

from deskhand.gate.limits import Limits
from deskhand.packs.memory.briefing import BUDGET_BYTES, briefing


def told(desk, **limits):
    return briefing(desk.services, Limits(**limits).narrow(desk.services.settings.current()))


def test_the_most_important_come_first_within_the_budget(desk):
    assert told(desk) == ""
    desk.ok("memory_add", content="Never deploy\non Fridays.", importance="critical")
    desk.ok("memory_add", content="Likes tea.")
    for number in range(8):
        last = desk.ok("memory_add", content=f"Rule {number}. " + "Слово " * 100, importance="high")
    intro, *lines = told(desk).splitlines()
    assert "10 memories" in intro and "memory_search" in intro and "tea" not in told(desk)
    assert lines[0] == "- Never deploy on Fridays." and lines[1].endswith(f"(memory_get {last['memory_id']})")
    assert len("\n".join(lines).encode()) <= BUDGET_BYTES


def test_they_go_only_to_a_client_that_could_search_and_can_be_switched_off(desk):
    desk.ok("memory_add", content="The door code is kept in the safe.", importance="high")
    assert told(desk, tools=frozenset({"read_file"})) == ""
    assert "door" not in told(desk.configure(memory={"in_instructions": False}))


@pytest.mark.slow
def test_a_handshake_has_them_and_no_copy_outlives_a_deletion(installed):
    saved = installed.agent().ok("memory_add", content="Answer in Portuguese.", importance="critical")
    agent = installed.agent()
    assert "- Answer in Portuguese." in agent.greeting["instructions"]
    agent.ok("memory_delete", memory_id=saved["memory_id"], confirm=True)
    assert not any(b"Portuguese" in path.read_bytes() for path in (installed.state / "answers").iterdir())
