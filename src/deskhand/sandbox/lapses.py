"""Noticing that a rule which is a mount no longer holds. The mount goes when its file is replaced from outside."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable

from deskhand.host.sandbox import Confinement
from deskhand.sandbox.pool import Mounts
from deskhand.sandbox.survey import Findings
from deskhand.workspace.policy import PathPolicy


def _mount_points(table: bytes) -> set[str]:
    escaped = (line.split(b" ")[4] for line in table.splitlines())
    return {os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in escaped}


class Lapses:
    def __init__(
        self,
        rules: Confinement,
        policy: PathPolicy,
        findings: Findings,
        survey: Callable[[], Findings],
        *,
        hides_by_name: bool,
    ) -> None:
        writable = tuple(folder + "/" for folder in rules.writable)
        self._mounted = {path for path in rules.masked if not (hides_by_name and policy.workspace_of(path))}
        self._mounted |= {path for path in rules.readable if path.startswith(writable)}
        self._known = findings.concealed
        self._survey = survey if policy.hides_in_workspaces and not hides_by_name else None

    def first(self, boxes: Iterable[Mounts]) -> str | None:
        """A path that a command in one of these can now reach, and must not. This blocks."""
        for box in boxes:
            with contextlib.suppress(OSError):
                if (table := box.read_mounts()) and table != box.first_mounts:
                    gone = self._mounted & _mount_points(box.first_mounts) - _mount_points(table)
                    if found := next(filter(os.path.lexists, gone), None):
                        return found
        return next(iter(self._survey().concealed - self._known), None) if self._survey else None
