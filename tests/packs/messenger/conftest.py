import contextlib
import os

import pytest

from deskhand.packs.messenger.networks import max_bot
from support.messenger import ACCOUNT_TOOLS, EVERYTHING, flagged, log_in
from support.messenger.max_account import AccountWorld
from support.messenger.max_bot import BotWorld
from support.messenger.synapse import MatrixWorld, synapse


@pytest.fixture(scope="module")
def synapse_port():
    with synapse() as port:
        yield port


@pytest.fixture
def world(request, home, monkeypatch):
    """A MAX account, unless the test is parametrised with another network."""
    network = getattr(request, "param", "max")
    monkeypatch.setattr(max_bot, "POLL_SECONDS", 0)
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # No test needs the system's authorities, which are slow to load.
    if network == "matrix":
        world = MatrixWorld(request.getfixturevalue("synapse_port"))
    else:
        world = AccountWorld() if network == "max" else BotWorld()
    with contextlib.closing(world):
        yield world


@pytest.fixture
def agent(world, desk):
    """Logged in, with every flag and every permission. Under `trusted`, having read does not make a send ask."""
    log_in(desk.configure(profile="trusted", messenger={"allow": EVERYTHING, "account_tools": ACCOUNT_TOOLS}), world)
    return flagged(desk)
