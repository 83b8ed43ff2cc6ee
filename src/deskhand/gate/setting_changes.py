"""Making each changed setting a security event, however it was changed, and even while Deskhand was not running."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.base.settings_file import BrokenSettings, SettingsFile
from deskhand.base.state import State
from deskhand.base.text import compact
from deskhand.gate.activity import Activity

RECORD = "settings-seen"


class SettingChanges:
    def __init__(self, file: SettingsFile, state: State, activity: Activity) -> None:
        self._file, self._state, self._activity, self._lock = file, state, activity, threading.Lock()
        self._seen: dict[str, Any] | None = None
        with contextlib.suppress(ToolError):  # A damaged record is begun anew.
            self._seen = state.read(RECORD).get("values")

    def note(self, client: str = "", session: str = "") -> None:
        """Record what differs since the last look, as this client's doing if that is known. This blocks."""
        with self._lock:
            try:
                settings = self._file.current()
            except BrokenSettings:
                return
            # Without the defaults, so that a setting which a new version brings is no change.
            now = dict(_dotted(settings.model_dump(mode="json", exclude_defaults=True)))
            before, self._seen = self._seen, now
            if now == before:
                return
            before = now if before is None else before
            for key in sorted(now.keys() | before.keys()):
                if now.get(key) != before.get(key):
                    detail = f"{key} = {compact(settings.value(key))}"
                    self._activity.security("setting_changed", client, session, detail)
            with contextlib.suppress(OSError):  # On a full disk, the next start records these changes again.
                self._state.write(RECORD, {"values": now})


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
