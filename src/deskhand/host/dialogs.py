"""Asking and telling the person through the desktop's own dialogs. Cancelling a call closes its dialog."""

from collections.abc import Callable, Sequence
from typing import Protocol


class Dialogs(Protocol):
    def available(self) -> bool: ...

    async def choose(self, title: str, text: str, choices: Sequence[str]) -> str | None:
        """One of the choices, or None. Nothing is chosen in advance, so a stray Return answers nothing."""

    async def enter(self, title: str, text: str) -> str | None:
        """A typed answer, or None."""

    async def notify(self, title: str, text: str, sound: str, clicked: Callable[[], None] | None = None) -> bool:
        """Whether the desktop took the notification. Not every desktop tells of a click."""

    async def close(self) -> None: ...
