"""An edit of a project's guarded file. It is not made, but shown to the person, whose yes makes it."""

from collections.abc import Callable
from typing import NoReturn

from deskhand.base.errors import Refused
from deskhand.gate.call import Call
from deskhand.gate.refusals import Proposal
from deskhand.sandbox.guards.checkouts import read
from deskhand.sandbox.guards.quarantine import SHOWN_LIMIT, Withheld


def propose(call: Call, path: str, change: Callable[[bytes], bytes]) -> NoReturn:
    old, shown = read(path), call.path_policy.shown(path)
    if len(new := change(old or b"")) > SHOWN_LIMIT // 2:
        raise Refused("protected_path", f"{shown} is run outside the sandbox later, and this is too long to ask about.")
    message = f"{shown} is run outside the sandbox later, so this edit waits for the person's yes. Do not repeat it."
    raise Proposal(message, call.author(), Withheld.of_write(path, old, new))
