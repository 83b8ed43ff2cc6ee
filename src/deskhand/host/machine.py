"""The desktop's own services: opening things, the clipboard, sound, the backlight and the file index."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from deskhand.host.desktop import App


@dataclass(frozen=True)
class Volume:
    level: int
    muted: bool


class Machine(Protocol):
    """Whatever opens is asked to stay in the background, and outlives Deskhand. Levels are from 0 to 100."""

    async def installed(self) -> list[App]: ...

    async def launch(self, app: App) -> None: ...

    async def open_url(self, url: str) -> None: ...

    async def viewer(self, media_type: str) -> App:
        """The app that shows PDFs or images of a type."""

    async def show(self, viewer: App, path: str) -> None: ...

    async def clipboard(self) -> str | None:
        """Its text, or None if a password manager marked it as secret."""

    async def set_clipboard(self, text: str) -> None: ...

    async def volume(self) -> Volume: ...

    async def set_volume(self, level: int) -> None: ...

    async def brightness(self) -> int: ...

    async def set_brightness(self, level: int) -> None: ...

    async def search(self, query: str, folders: Sequence[str]) -> list[str] | None:
        """Paths from the system's index, anywhere if no folder is named. None where looking on disk is better."""

    def links_handler(self, scheme: str) -> Path:
        """The file or app that `register_links` makes."""

    async def register_links(self, scheme: str, command: Sequence[str]) -> Path:
        """Have the command run, with the link as one more argument, whenever such a link is opened."""
