"""What a call does, in the terms that the policy judges."""

from dataclasses import dataclass
from enum import Flag, auto


class Effect(Flag):
    READ = 0
    CHANGE_FILES = auto()
    SHELL = auto()
    """Any use of commands and jobs, even to look at one."""
    CONTROL_JOB = auto()
    COMMAND = auto()
    UNCONFINED = auto()
    """Asks to run outside the sandbox."""
    NETWORK = auto()
    """Leaves the machine."""
    SEND = auto()
    """May change something at the other end."""
    MESSAGE = auto()
    """Acts in the person's name in a messenger."""
    ANY_HOST = auto()
    """Goes to a host that only `*` allows."""
    IRREVERSIBLE = auto()
    KILL = auto()
    OTHERS_PROCESS = auto()
    ASK_PERSON = auto()
    CHANGE_OWN_DATA = auto()
    """Changes what Deskhand keeps for the person, which is not in their files."""
    REMEMBER = auto()
    """Writes something that later sessions will read and trust."""
    RAW_SCRIPT = auto()
    """Runs the agent's own script inside another program."""
    DESKTOP_INPUT = auto()
    """Acts in the person's apps or on their desktop, beyond the sandbox and the journal."""
    SPAWN = auto()
    """Sets another agent to work."""


# Once begun, these may have happened even if the call is cut short.
UNSTOPPABLE = Effect.COMMAND | Effect.SEND | Effect.KILL | Effect.DESKTOP_INPUT
CHANGES = UNSTOPPABLE | Effect.CHANGE_FILES | Effect.CHANGE_OWN_DATA | Effect.CONTROL_JOB | Effect.SPAWN


@dataclass(frozen=True)
class Intent:
    """One call with its names resolved. A grant is for the arguments together with this."""

    effect: Effect
    summary: str
    """What the person reads before approving: real paths, and the whole command or text."""
    outbound: tuple[str, ...] = ()
    """Text that would leave the machine, to be checked for secrets."""
    destination: str = "the network"
    why_irreversible: str = ""
    must_ask: str = ""
    """Why this call asks in every profile, as a sentence for the person."""
    outside_tool: str = ""
    """Its name, for another server's tool that can reach outside and that the person has not allowed."""
    private_hosts: tuple[str, ...] = ()
    """Those that it will need and that no setting allows, each with its port. A yes to the call is a yes to them."""


class NeedsConsent(Exception):
    """Raised by a tool that has done nothing yet and finds that it would do more than it declared.

    The gate puts the wider intent to the policy and, if that lets it through, runs the tool again.
    """

    def __init__(self, intent: Intent) -> None:
        super().__init__(intent.summary)
        self.intent = intent
