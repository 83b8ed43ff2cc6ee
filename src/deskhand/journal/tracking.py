"""What recording and comparing have in common: an open transaction into which a run's changes go."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from deskhand.base.paths import within
from deskhand.journal.records import Recorded, Transaction


@dataclass(eq=False)
class Tracking:
    transaction: Transaction
    uncovered: dict[str, str] = field(default_factory=dict)
    """Folders in which its changes are not found, and why."""
    skipped: set[str] = field(default_factory=set)
    """Paths in the other folders whose content is not kept."""
    missed: set[str] = field(default_factory=set)
    """What else it may have changed unseen, in words."""
    named: bool = False
    """Its id has been given out, so it is kept even if it holds nothing."""
    changed_at: float = 0
    """When more of its changes were last found, by the monotonic clock."""
    overdue: bool = False
    """Its command has ended, and there was no space to say so."""
    final_steps: Sequence[Recorded] | None = None
    """Set on closing where they had to be read anyway."""

    def covers(self, path: str) -> bool:
        return any(within(path, root) for root in self.transaction.roots)


class ChangeTracker(Protocol):
    """One way to learn what a run changed. Each has its own `open`. All of it blocks."""

    def update(self, tracking: Any) -> None:
        """Bring one transaction up to this moment."""

    def to_background(self, tracking: Any) -> None: ...

    def close(self, tracking: Any, *, long_lived: bool = False) -> None:
        """With the disk full it stays open, and is closed by `close_overdue` once there is space."""

    def catch_up(self) -> None:
        """Bring every open transaction up to this moment."""

    def close_overdue(self) -> None: ...

    @property
    def has_overdue(self) -> bool: ...
