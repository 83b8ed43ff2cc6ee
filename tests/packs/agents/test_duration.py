import types

from deskhand.packs.agents import records
from deskhand.packs.agents.records import Agent, Status


def test_the_time_between_turns_is_not_counted(monkeypatch):
    clock = types.SimpleNamespace(now=0, time=lambda: clock.now)
    monkeypatch.setattr(records, "time", clock)
    agent = Agent.model_construct(status=Status.RUNNING, started_at=100)
    for clock.now, status in (
        (110, "completed"),
        (900, "waiting"),
        (950, "queued"),
        (1000, "running"),
        (1005, "completed"),
    ):
        agent.become(Status(status))
    clock.now = 5000
    assert agent.seconds_worked == 15
