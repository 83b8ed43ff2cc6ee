"""The freedesktop programs for opening things, the clipboard, sound, the backlight and the file index."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from deskhand.base.errors import NotFound, Unavailable
from deskhand.base.state import replace_file
from deskhand.host.desktop import App
from deskhand.host.linux.display import require_display
from deskhand.host.linux.entries import Entries, data_folders, entry_for
from deskhand.host.machine import Volume
from deskhand.host.programs import Finder
from deskhand.host.running import answer_of, ending_of, start_detached

SECRET_HINT = "x-kde-passwordManagerHint"
TEXT_TYPES = ("UTF8_STRING", "text/plain;charset=utf-8", "text/plain", "STRING")
SINK = "@DEFAULT_SINK@"
INDEX_LIMIT = 5000


class FreeDesktop:
    def __init__(self, find: Finder, environment: Mapping[str, str]) -> None:
        self._find, self._environment, self._entries = find, environment, Entries()

    def _program(self, name: str, package: str) -> str:
        if found := self._find(name):
            return found
        raise Unavailable("program_missing", f"This needs {name}. The person can install the package {package}.")

    def _on_display(self, name: str, package: str) -> str:
        require_display()
        return self._program(name, package)

    async def installed(self) -> list[App]:
        return [entry.app for entry in (await asyncio.to_thread(self._entries.all)).values()]

    async def launch(self, app: App) -> None:
        await self._start(app)

    async def show(self, viewer: App, path: str) -> None:
        await self._start(viewer, path)

    async def _start(self, app: App, *paths: str) -> None:
        program, *arguments = self._entries.all()[str(app.ref)].with_files(*paths)
        await start_detached([self._on_display(program, f"of {app.name}"), *arguments], self._environment)

    async def open_url(self, url: str) -> None:
        await start_detached([self._on_display("xdg-open", "xdg-utils"), url], self._environment)

    async def viewer(self, media_type: str) -> App:
        query = [self._program("xdg-mime", "xdg-utils"), "query", "default", media_type]
        name = (await ending_of(query, "The viewer could not be looked up")).output.strip()
        if entry := (await asyncio.to_thread(self._entries.all)).get(name):
            return entry.app
        raise NotFound("no_viewer", f"No app is set to open {media_type}. The person can install a viewer.")

    async def clipboard(self) -> str | None:
        if os.environ.get("WAYLAND_DISPLAY"):
            paste = self._on_display("wl-paste", "wl-clipboard")
            listing, reading = [paste, "--list-types"], [paste, "--no-newline", "--type"]
        else:
            reading = [self._on_display("xclip", "xclip"), "-selection", "clipboard", "-out", "-target"]
            listing = [*reading, "TARGETS"]
        # The app that copied answers this itself, and so never does while it is frozen.
        offered = await ending_of(listing, "The clipboard could not be read")
        types = [] if offered.code else offered.output.split("\n")
        if SECRET_HINT in types:
            return None
        kind = next((kind for kind in TEXT_TYPES if kind in types), None)
        return await answer_of([*reading, kind], "The clipboard could not be read") if kind else ""

    async def set_clipboard(self, text: str) -> None:
        if os.environ.get("WAYLAND_DISPLAY"):
            command = [self._on_display("wl-copy", "wl-clipboard"), "--type", "text/plain;charset=utf-8"]
        else:
            command = [self._on_display("xclip", "xclip"), "-selection", "clipboard", "-in"]
        # It stays, to hand the text out, until something else is copied.
        await start_detached(command, self._environment, text.encode())

    async def _pactl(self, *arguments: str) -> str:
        command = [self._program("pactl", "pulseaudio-utils"), *arguments]
        return await answer_of(command, "The sound server did not answer. PulseAudio or PipeWire must be running")

    async def volume(self) -> Volume:
        levels = re.findall(r"(\d+)%", await self._pactl("get-sink-volume", SINK))
        return Volume(max(map(int, levels), default=0), "yes" in await self._pactl("get-sink-mute", SINK))

    async def set_volume(self, level: int) -> None:
        await self._pactl("set-sink-volume", SINK, f"{level}%")

    async def _brightnessctl(self, *arguments: str) -> str:
        command = [self._program("brightnessctl", "brightnessctl"), "--class=backlight", "--machine-readable"]
        return await answer_of([*command, *arguments], "No backlight could be reached. Use the monitor's own buttons")

    async def brightness(self) -> int:
        return int((await self._brightnessctl("info")).split(",")[3].rstrip("%"))

    async def set_brightness(self, level: int) -> None:
        # At nothing, some panels switch off, and the person could not see to put that right.
        await self._brightnessctl("--min-value=1", "set", f"{level}%")

    async def search(self, query: str, folders: Sequence[str]) -> list[str] | None:
        # The index is a day old, and a workspace is quick to walk.
        if folders or not (plocate := self._find("plocate")):
            return None
        flags = ("--ignore-case", "--basename", "--existing", "--null", f"--limit={INDEX_LIMIT}")
        found = await ending_of([plocate, *flags, "--", *query.split()], "The index did not answer")
        return None if found.code else found.output.split("\0")[:-1]

    def links_handler(self, scheme: str) -> Path:
        return data_folders()[0] / f"{scheme}-links.desktop"

    async def register_links(self, scheme: str, command: Sequence[str]) -> Path:
        xdg_mime, kind = self._program("xdg-mime", "xdg-utils"), f"x-scheme-handler/{scheme}"
        (path := self.links_handler(scheme)).parent.mkdir(parents=True, exist_ok=True)
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").mkdir(exist_ok=True)  # xdg-mime will not.
        entry = entry_for("Deskhand links", command, "NoDisplay=true", f"MimeType={kind};", takes=" %u")
        replace_file(path, entry, 0o644)
        await answer_of([xdg_mime, "default", path.name, kind], "The handler could not be made the default")
        return path
