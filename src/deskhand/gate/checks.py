"""A pack's part in `deskhand doctor`: checks that only look, and what they find."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.host import programs

if TYPE_CHECKING:
    from deskhand.gate.services import Services


class Verdict(StrEnum):
    OK = "ok"
    OFF = "off"
    """Not set up, or not knowable just now. That is no fault."""
    WARN = "warn"
    FAIL = "fail"
    """Something that the person has switched on cannot work."""


@dataclass(frozen=True)
class Button:
    """A fix in the dashboard. It posts to a control route, or opens a page or a log."""

    label: str
    post: tuple[str, ...] | None = None
    page: str | None = None
    log: str | None = None


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    detail: str
    fix: str = ""
    """The exact command, in backticks, or the place to click."""
    code: str = ""
    """A fixed word for the cause. With the verdict, it is all of a finding that a support bundle holds."""
    title: str = ""
    """In place of the check's, where one check finds several things."""
    button: Button | None = None


@dataclass(frozen=True)
class CheckContext:
    """What a check may look at. Checks run inside the daemon, or in the command while there is none."""

    state: State
    settings: Settings
    services: "Services | None" = None

    def find_program(self, name: str) -> str | None:
        from deskhand.workspace.policy import PathPolicy

        return programs.find(name, PathPolicy(self.settings, self.state.folder).workspaces)


@dataclass(frozen=True)
class Check:
    """A function of a `CheckContext` that gives a finding or a list of them. One that is not async runs in a thread."""

    title: str
    run: Callable[[CheckContext], Any]
