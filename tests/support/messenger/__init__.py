"""The three networks as tests see them: a real Synapse, and stand-ins for MAX's two protocols.

Each is a world with the same methods. In it the person is `me`, and `first` and `second` are other members.
"""

import io

from PIL import Image

from deskhand.gate.tokens import Caller, Client
from deskhand.packs.messenger.access import limits_with
from deskhand.packs.messenger.logins import Logins
from deskhand.packs.messenger.switches import SWITCHES
from support.desk import Agent

NAMES = {"me": "Account Owner", "first": "First Member", "second": "Second Member"}
ACCOUNT_TOOLS = ["contacts", "polls", "groups", "profile"]
EVERYTHING = ["send", "edit", "forward", "pin", "reaction", "poll", "read", "delete", "groups", "contacts", "profile"]


def log_in(desk, world, profile="default", *who):
    Logins(desk.services.state).save(profile, world.network, desk.submit(world.admission(*who)).result(60))


def flagged(desk, *flags, profile="default", conversation=""):
    """An agent whose relay has these flags, or all that allow something."""
    limits = limits_with(profile, flags or SWITCHES)
    return Agent(desk, Caller(Client("tester", limits=limits), (conversation,)))


def texts(listing):
    return [message["text"] for message in listing["items"]]


def picture(size=(8, 6)):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), "PNG")
    return file.getvalue()
