import pytest

from deskhand.packs.schedules import arrivals, scheduler
from support.schedules import Person


@pytest.fixture
def person(desk, monkeypatch):
    monkeypatch.setattr(scheduler, "FILE_SECONDS", 0.02)
    monkeypatch.setattr(arrivals, "QUIET_SECONDS", 0.1)
    return Person(desk.configure(shell={"enabled": True}))
