"""What a caller asks of a run, and what it is told afterwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.host.sandbox import Confinement
from deskhand.journal.records import Author
from deskhand.journal.steps import Step
from deskhand.workspace.policy import PathPolicy


@dataclass(frozen=True)
class RunSpec:
    """One or more programs that share their rules and are one change in the history."""

    author: Author
    policy: PathPolicy
    cwd: str
    confined: bool
    tracked: tuple[str, ...]
    """The folders whose changes go into the journal."""
    path: str = ""
    """Its PATH. The sandbox lets it read the toolchains there."""
    commands: tuple[str, ...] = ()
    """Its shell commands. With none, it is a program that may work anywhere in the tracked folders."""
    raises_privileges: bool = False
    """It may use something like sudo, as far as its commands do not show that."""
    nests: bool = False
    """It starts a sandbox of its own inside this one."""
    background: bool = False
    continuous: bool = False
    """It is split into changes as it goes, and one that holds nothing is not kept. It must be in the background."""
    joins: tuple[str, ...] = ()
    """Transactions with which this one is undone."""
    writable: tuple[str, ...] | None = None
    """The folders that the sandbox lets it change. By default, those in which undo covers it."""
    adapt: Callable[[Confinement], Confinement] = lambda rules: rules
    """For a program that needs more of the computer than a command does. It may block."""

    def obstacle(self, uncovered: Mapping[str, str]) -> str | None:
        """Why what it does where it runs cannot be undone, given the tracked folders that undo does not cover."""
        holding = [root for root in self.tracked if within(self.cwd, root)]
        if not holding:
            return "it runs outside the workspaces"
        if all(root in uncovered for root in holding):
            return f"{printable(root := max(holding, key=len))} is not watched: {uncovered[root]}"
        return None


@dataclass
class Report:
    """What a run has done to files so far."""

    obstacle: str | None = None
    """Why it cannot be undone."""
    transaction_id: str | None = None
    """None if there is nothing in the history."""
    running: bool = False
    steps: list[Step] = field(default_factory=list)
    uncertain: list[str] = field(default_factory=list)
    """Paths that changed meanwhile, perhaps by the person's hand. They are not among the steps."""
    overlaps: list[str] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    """Tracked folders that undo does not cover."""
    skipped: list[str] = field(default_factory=list)
    """Paths in the others whose content is not kept."""
    missed: list[str] = field(default_factory=list)
    """What else it may have changed unseen, in words."""
    held_back: str | None = None
    """Some of its writes failed because the history was full. This says what the person made of that."""
    restored: list[str] = field(default_factory=list)
    """Guarded paths that it deleted, and that were put back."""
    quarantined: list[str] = field(default_factory=list)
    quarantine_failed: bool = False
