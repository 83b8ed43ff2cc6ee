"""What a call asks to run, and what the person is asked about it."""

from dataclasses import dataclass

from deskhand.base.errors import Refused, Retry
from deskhand.base.text import printable
from deskhand.gate import policy
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent, NeedsConsent
from deskhand.sandbox.spec import RunSpec


@dataclass(frozen=True)
class CommandRequest:
    """Where and how commands run, with names resolved."""

    commands: tuple[str, ...]
    cwd: str
    roots: tuple[str, ...]
    sandboxed: bool
    network: bool
    unconfined: bool
    """Whether it asked to leave the sandbox. Under `trusted` there is none to leave."""
    joins: tuple[str, ...] = ()
    all_or_refuse: bool = False
    extras: str = ""
    """Its environment, input and ports, for the person to read."""
    carried: tuple[str, ...] = ()

    def spec(self, call: Call, path: str = "", *, background: bool = False) -> RunSpec:
        author = call.author(" | ".join(self.commands))
        return RunSpec(
            author,
            call.path_policy,
            self.cwd,
            self.sandboxed,
            self.roots,
            path,
            self.commands,
            background=background,
            joins=self.joins,
        )

    def require_consent(self, call: Call, obstacle: str | None, skipped: list[str]) -> None:
        """For what undo turns out not to cover once the workspaces have been looked at."""
        self.require_reversible([*filter(None, [obstacle]), *skipped])
        intent = self.intent(obstacle)
        if obstacle and intent not in call.cleared and not call.intent.effect & Effect.IRREVERSIBLE:
            unasked = call.settings.model_copy(update={"approvals": "off"})
            if policy.reasons_to_ask(intent, unasked):
                raise NeedsConsent(intent)

    def require_reversible(self, gaps: list[str]) -> None:
        if self.all_or_refuse and (gaps := gaps + ["remote effects"] * (self.network or self.unconfined)):
            message = f"Not run, because undo would not cover everything: {'; '.join(gaps)}."
            raise Refused("not_fully_reversible", message, retry=Retry.FIX_ARGUMENTS)

    def intent(self, obstacle: str | None) -> Intent:
        effect = Effect.SHELL | Effect.COMMAND
        effect |= Effect.NETWORK if self.network or self.unconfined else Effect.READ
        effect |= Effect.UNCONFINED if self.unconfined else Effect.READ
        effect |= Effect.IRREVERSIBLE if obstacle else Effect.READ
        place = ("in the sandbox" + ", with the network" * self.network) if self.sandboxed else "unconfined"
        summary = f"Run in {printable(self.cwd)}, {place}:\n" + "\n".join(self.commands) + self.extras
        # Under `trusted` nothing declares the network, so an address in the command stands for it.
        leaves = effect & Effect.NETWORK or (not self.sandboxed and any("://" in command for command in self.commands))
        return Intent(
            effect, summary, (*self.commands, *self.carried) if leaves else (), why_irreversible=obstacle or ""
        )
