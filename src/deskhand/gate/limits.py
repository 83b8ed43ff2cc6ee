"""What holds one client to less than the settings allow. Nothing here can widen them."""

import os
from dataclasses import dataclass, field
from typing import Any, Protocol

from deskhand.base.errors import Outcome
from deskhand.base.paths import outermost, within
from deskhand.base.settings import Profile, Settings
from deskhand.workspace.policy import Narrowed, real_workspaces

_WIDTH = list(Profile)


def narrowest(*profiles: Profile) -> Profile:
    return min(profiles, key=_WIDTH.index)


@dataclass(frozen=True)
class Checkout:
    """A copy of a repository, which stands in for it."""

    source: str
    path: str
    objects: str | None = None
    """The repository's history, which commands in a copy of the whole of it may read."""

    def inward(self, path: str) -> str:
        return self.path + path[len(self.source) :] if within(path, self.source) else path

    def outward(self, path: str) -> str:
        return self.source + path[len(self.path) :] if within(path, self.path) else path


class Delegate(Protocol):
    """A delegated agent while it runs. It has one session, and sees no jobs and no tabs but its own."""

    id: str
    tabs: set[str]
    """Those that it was given, and those that it opened."""

    async def intend(self, tool: str, arguments: object) -> int:
        """Record, durably, that a side effect is about to begin."""

    async def record_outcome(self, intent: int, outcome: Outcome) -> None: ...


@dataclass(frozen=True)
class Limits:
    profile: Profile = Profile.TRUSTED
    """The widest profile that the client gets."""
    tools: frozenset[str] | None = None
    paths: tuple[str, ...] | None = None
    """Real folders that take the place of the workspaces, as far as the settings still allow them."""
    checkout: Checkout | None = None
    delegate: Delegate | None = field(default=None, compare=False)
    over_rest: bool = False
    shows_apps: bool = False
    options: tuple[tuple[str, Any], ...] = ()
    """What the person gave the client's relay for the packs to read, by name."""
    packs: frozenset[str] | None = None

    def narrow(self, settings: Settings) -> Settings:
        profile = narrowest(self.profile, settings.profile)
        if (self.tools, self.paths, self.packs) == (None, None, None) and not (
            self.over_rest or self.shows_apps or self.options
        ):
            return settings if profile is settings.profile else settings.model_copy(update={"profile": profile})
        values: dict[str, Any] = dict(settings) | {
            "profile": profile,
            "only_tools": self.tools,
            "only_packs": self.packs,
        }
        values |= {"over_rest": self.over_rest, "shows_apps": self.shows_apps, "options": self.options}
        if self.paths is not None:
            paths, checkout = self.allowed_paths(settings), self.checkout
            values |= {
                "profile": narrowest(profile, Profile.STANDARD),  # To `trusted`, folders are no limit.
                "workspaces": list(map(checkout.inward, paths)) if checkout else paths,
                "hidden": [*settings.hidden, *_anchored(settings, paths)],
                "exact_workspaces": True,
                "lent": (checkout.objects,) if checkout and checkout.objects and checkout.source in paths else (),
            }
        return Narrowed.model_construct(**values)

    def allowed_paths(self, settings: Settings) -> list[str]:
        if settings.profile is Profile.TRUSTED:
            return list(self.paths or ())
        roots = real_workspaces(settings)[0]
        return [path for path in self.paths or () if any(within(path, root) for root in roots)]

    def allows_tab(self, handle: str) -> bool:
        return self.delegate is None or handle in self.delegate.tabs

    def keep_tab(self, handle: str) -> None:
        if self.delegate:
            self.delegate.tabs.add(handle)


def _anchored(settings: Settings, paths: list[str]) -> list[str]:
    """A glob such as `config/keys` is matched from the workspace on. It must still hold in a workspace `config`."""
    spanning = [
        glob.removeprefix("./")
        for glob in settings.hidden
        if not glob.startswith(("/", "~")) and "/" in glob.removeprefix("**/").strip("/")
    ]
    if not spanning:
        return []
    from wcmatch.glob import escape

    roots = [root for root in outermost(real_workspaces(settings)[0]) if any(within(path, root) for path in paths)]
    return [os.path.join(escape(root), "**", glob) for root in roots if root not in paths for glob in spanning]
