"""Stopping each write that a process tree makes, so that an observer can see it first. Only Linux can."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

O_PATH = getattr(os, "O_PATH", os.O_RDONLY)
Act = Callable[[], Any]
"""Carries the stopped call out. It raises the OSError that the program is to get."""


class Target:
    """What a stopped call names. The descriptors are closed when the call has been answered."""

    __slots__ = ("folder", "handle", "name", "path", "status")

    def __init__(self, path: str, folder: int = -1, name: str = "") -> None:
        self.path, self.folder, self.name = path, folder, name
        """The folder and the name are missing where the call gave a descriptor. The path may then be out of date."""
        self.handle = -1
        """Refers to what is there, without having opened it."""
        self.status: os.stat_result | None = None

    @property
    def entry(self) -> str:
        """A path to its name that is short, however deep the folder lies."""
        return f"/proc/self/fd/{self.folder}/{self.name}"


def alias(handle: int) -> str:
    """A path that leads to exactly what a handle refers to."""
    return f"/proc/self/fd/{handle}"


class Again(Exception):
    """The observer let other writers in while it worked, so the call must be looked at afresh."""


class Observer(Protocol):
    """Each method that is given an `act` calls it, or refuses by raising OSError."""

    def covers(self, path: str) -> bool: ...

    def covers_another_name(self, status: os.stat_result) -> bool:
        """For a file with several names that is reached by one that is not covered."""

    def require_visible(self, target: Target) -> None:
        """Asked of all that a call names, reads included, where the restrictions were made with `reads`."""

    def create(self, target: Target, act: Act, *, is_folder: bool = False) -> None: ...

    def link(self, source: Target, target: Target, act: Act) -> None: ...

    def remove(self, target: Target, act: Act) -> None: ...

    def rename(self, source: Target, target: Target, act: Act) -> None: ...

    def exchange(self, one: Target, other: Target, act: Act) -> None: ...

    def open(self, target: Target, act: Callable[[], int]) -> int:
        """A regular file is opened for writing, and perhaps made or emptied. Gives what `act` gave."""

    def open_unnamed(self, descriptor: int) -> None:
        """A file with no name was made, and may be given one later."""

    def truncate(self, target: Target, act: Act) -> None: ...

    def set_metadata(self, target: Target, act: Act) -> None: ...

    def set_times(self, target: Target, act: Act) -> None: ...

    def closed(self, key: int) -> None:
        """A writer closed the file that `watch_close` gave this key for."""

    def missed(self, what: str) -> None:
        """A call was let through unseen."""

    def idle(self) -> None:
        """No call is waiting."""

    def begin_call(self) -> None: ...

    def end_call(self, *, again: bool) -> None: ...


class Interceptor(Protocol):
    def attach(self, observer: Observer) -> None: ...

    def serve(self, descriptors: Sequence[int], seconds: float) -> list[int]:
        """Answer stopped calls until one of these descriptors is readable, or for so long. Gives the readable ones."""

    def close(self) -> bool:
        """Gives whether this process is as it was before. Some of what it may hold is quicker to drop by exiting."""

    def program(self) -> str:
        """The path of the program whose call is being answered. Empty if it keeps that private."""

    def accept_waiting(self) -> None:
        """Call during slow work. A signal can cut short a stopped call that has not been accepted yet."""

    def watch_close(self, handle: int) -> int | None:
        """Have the observer told, once, when a writer closes this file. None where the system will not tell."""

    def unwatch(self, key: int) -> None: ...


class Interception(Protocol):
    def obstacle(self, *, confined: bool) -> str | None:
        """Why writes cannot be intercepted on this computer."""

    def blocks_privileges(self) -> bool:
        """Whether it would take from a program that is not confined the power to raise its privileges, as with sudo."""

    def raises_privileges(self, program: str) -> bool: ...

    def restrictions(self, direct: Sequence[str] | None, *, reads: bool = False) -> dict[str, Any]:
        """What `start` needs, as JSON. With `direct`, a write elsewhere fails unless the interceptor makes it."""

    def start(self, restrictions: dict[str, Any], spawn: Callable[[], int], /) -> tuple[int, int]:
        """Gives what `spawn` gave, and the descriptor on which the calls of what it started arrive."""

    def interceptor(
        self, descriptors: Sequence[int], restrictions: dict[str, Any], /, *, confined: bool
    ) -> Interceptor:
        """`descriptors` are that one, and any more that a sandbox's init has sent."""
