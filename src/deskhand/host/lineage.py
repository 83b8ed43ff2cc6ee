"""Knowing every process that a command started, also those that left its session or lost their parent."""

from typing import Protocol


class Lineage(Protocol):
    def adopt(self, *, expendable: bool = True) -> dict[str, str]:
        """Make this process answer for all that it goes on to start. Gives variables to put in their environment."""

    def started(self, pid: int) -> None:
        """The command has this pid, and leads a session."""

    def members(self, of: int | None = None) -> list[int]:
        """The living descendants of this process, or of a sandbox's init."""

    def remains(self, has_children: bool) -> bool:
        """Whether any descendant lives, given whether this process still has children of its own."""
