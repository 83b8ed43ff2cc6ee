"""Which paths an agent may read and change. Every tool that takes a path asks here, and so does the sandbox."""

import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from deskhand.base.errors import Invalid, NotFound, Refused, Retry, SuggestedSetting
from deskhand.base.paths import within
from deskhand.base.settings import Profile, Section, Settings
from deskhand.base.text import printable
from deskhand.workspace import globs, names, protected
from deskhand.workspace.descriptors import status
from deskhand.workspace.hidden import Hidden
from deskhand.workspace.protected import folded

PATH_LIMIT = 4096
# Delegated agents' checkouts and their providers' files. Not in the state folder, which those must not reach.
DELEGATED = ".local/share/deskhand-agents"


class Narrowed(Settings):
    """The settings as they stand for one client."""

    model_config = ConfigDict(extra="allow")  # The packs' sections.
    options: tuple[tuple[str, Any], ...] = ()
    """What the person gave the client's relay for the packs to read, by name."""
    only_tools: frozenset[str] | None = None
    only_packs: frozenset[str] | None = None
    exact_workspaces: bool = False
    """They were real paths when they were given, so one that has since become a link is gone."""
    lent: tuple[str, ...] = ()
    """Folders outside the workspaces that sandboxed commands may read."""
    over_rest: bool = False
    shows_apps: bool = False
    """The client's host can show an MCP App."""

    def has_pack(self, name: str) -> bool:
        return self.only_packs is None or name in self.only_packs


def over_rest(settings: Settings) -> bool:
    return isinstance(settings, Narrowed) and settings.over_rest


class _Places:
    """A deny list of paths and all that lies under them, by the name given and by where it really leads."""

    def __init__(self, homes: Iterable[str], listed: Iterable[str]) -> None:
        named = {os.path.join(home, entry) for home in homes for entry in listed}
        self.existing = sorted({os.path.realpath(path) for path in named if os.path.lexists(path)})
        self.prefixes = tuple({folded(path) + "/" for path in (*named, *self.existing)})

    def holds(self, key: str) -> bool:
        return (key + "/").startswith(self.prefixes)

    def lies_under(self, key: str) -> bool:
        return any(place.startswith(key.rstrip("/") + "/") for place in self.prefixes)


class PathPolicy:
    """The rules under one state of the settings. Paths that it returns are absolute, with their links resolved."""

    def __init__(self, settings: Settings, state_folder: Path) -> None:
        self.confined = settings.profile is not Profile.TRUSTED
        self.home = os.path.realpath(os.path.expanduser("~"))
        self.state_folder = os.path.realpath(state_folder)
        self.workspaces, self.missing = real_workspaces(settings)
        self.lent = settings.lent if isinstance(settings, Narrowed) else ()
        self.shell = settings.shell
        self.opened_to_commands = tuple(os.path.normpath(os.path.expanduser(path)) for path in settings.shell.readable)
        self.delegated = os.path.realpath(os.path.join(self.home, DELEGATED))
        self._first_is_missing = bool(settings.workspaces) and settings.workspaces[0] in self.missing
        self._state = _Places(["/"], [self.state_folder])
        private = [folder for _, value in settings if isinstance(value, Section) for folder in value.private_folders()]
        secrets = [*protected.SECRETS, *protected.moved_secrets()]
        secrets += [os.path.normpath(os.path.expanduser(folder)) for folder in private]
        if not any(within(folder, self.delegated) for folder in self.workspaces):
            secrets.append(self.delegated)
        self.secrets = _Places([self.home], secrets if self.confined else ())
        anchored = [glob for glob in settings.hidden if glob.startswith(("/", "~"))]
        self.anchored_globs = sorted({form for glob in anchored for form in _anchored_forms(glob)})
        self.floating_globs = [glob.removeprefix("./").rstrip("/") for glob in settings.hidden if glob not in anchored]
        patterns = _subtrees(self.anchored_globs), _subtrees([f"/**/{glob}" for glob in self.floating_globs])
        self.hidden = Hidden(self.workspaces, (*self._state.prefixes, *self.secrets.prefixes), *patterns)

    @cached_property
    def run_later(self) -> _Places:
        if not self.confined:
            return _Places([], [])
        installation = (sys.prefix, sys.base_prefix, str(Path(__file__).resolve().parents[1]))
        # A system-wide Python's prefix is all of /usr, which is the system's to guard.
        own = [path for path in installation if path not in ("/usr", "/usr/local")]
        return _Places([self.home], [*protected.RUN_LATER, *protected.RUN_LATER_NAMES, *own])

    @property
    def base(self) -> str:
        """Where relative paths start. It never moves on to the second workspace: that would be the wrong file."""
        if self._first_is_missing:
            raise NotFound(
                "workspace_missing",
                f"The workspace {self.missing[0]} is missing, so a relative path leads nowhere. Give a full path"
                + (f" in {', '.join(self.workspaces)}." if self.workspaces else ", or ask the person to restore it."),
            )
        if self.workspaces:
            return self.workspaces[0]
        if self.confined:
            raise Refused(
                "no_workspace", "No folder is open. Ask the person to run `deskhand config add workspaces DIR`."
            )
        return self.home

    def workspace_of(self, path: str) -> str | None:
        """The outermost workspace that holds a path."""
        return min((folder for folder in self.workspaces if within(path, folder)), key=len, default=None)

    def shown(self, path: str) -> str:
        """The shortest form of a path that leads back to it."""
        if self.workspaces and not self._first_is_missing and within(path, base := self.workspaces[0]):
            relative = path[len(base) :].lstrip("/") or "."
            return printable("./" + relative if relative.startswith("~") else relative)
        return printable(path)

    def conceals(self, path: str) -> bool:
        return self.hidden.holds(path)

    @cached_property
    def hides_in_workspaces(self) -> bool:
        """Whether a hidden file can be in a workspace, where the person may make or replace it at any time."""
        return bool(self.floating_globs or self.anchored_globs) or any(
            self.secrets.lies_under(folded(folder)) for folder in self.workspaces
        )

    def guards(self, path: str) -> bool:
        """Whether a path may be read but not changed, because it is run later outside the sandbox."""
        return self.confined and (self.run_later.holds(folded(path)) or protected.runs_later(self._inside(path)))

    def readable(self, text: str, *, follow: bool = True) -> str:
        """Resolve the path of something that exists."""
        path = self._resolve(text, follow=follow, alike=True)[-1]
        self.require_existing(path)
        return path

    def named(self, text: str) -> str:
        """Resolve a path that need not exist now, and is not about to be changed. It names a link itself."""
        return self._resolve(text, follow=False, alike=True)[-1]

    def writable(self, text: str, *, follow: bool = True, alike: bool = True) -> str:
        """Resolve a path to change. Without `follow` it names a link itself; without `alike` its name is as given."""
        for path in (forms := self._resolve(text, follow=follow, alike=alike)):
            self.require_unguarded(path)
            # What a ref leads to counts as the person's unless a command is seen to move it.
            if self.confined and protected.repository_of_ref(folded(self._inside(path))):
                raise Refused("protected_path", f"{self.shown(path)} holds git's refs. Change them with git.")
        return forms[-1]

    def require_existing(self, path: str) -> None:
        if status(path) is None:
            guesses = self._in_other_workspaces(path) or names.nearest(path)
            close = [self.shown(other) for other in guesses if self._allows(other)]
            hint = f" Did you mean {' or '.join(map(ascii if len(close) > 1 else repr, close))}?" if close else ""
            raise NotFound("not_found", f"{self.shown(path)} does not exist.{hint}", candidates=close or None)

    def require_visible(self, path: str) -> None:
        if self.conceals(path):
            raise Refused(
                "protected_path",
                f"{self.shown(path)} is protected: it holds secrets, or the person hid it.",
                retry=Retry.NEVER_RETRY,
            )

    def can_be_proposed(self, text: str) -> str | None:
        """The path, if it is a project's guarded file, which an agent may change with the person's yes."""
        if not (self.confined and protected.may_run_later("/" + text)):
            return None
        entry, path = self._resolve(text, follow=True, alike=True)
        is_projects = entry == path and ".git/" not in path + "/" and not self.run_later.holds(folded(path))
        return path if is_projects and self.guards(path) else None

    def require_unguarded(self, path: str) -> None:
        if self.guards(path):
            raise Refused(
                "protected_path",
                f"{self.shown(path)} is run outside the sandbox later, so only the person changes it. "
                "Show them the change.",
                retry=Retry.NEVER_RETRY,
            )

    def require_removable(self, path: str) -> None:
        """Refuse to move or delete a folder that the limits themselves hang on."""
        key = folded(path)
        roots = (*self.workspaces, self.home) if self.confined else (self.home,)
        if self._state.lies_under(key) or any(within(root, path) for root in roots):
            what = "a workspace, the home folder or Deskhand's own state"
        elif any(within(folded(place), key) for place in self.run_later.existing):
            what = "something that is run outside the sandbox later"
        else:
            return
        raise Refused("protected_path", f"{self.shown(path)} is or holds {what}.", retry=Retry.NEVER_RETRY)

    def require_inside(self, path: str) -> None:
        self.require_visible(path)
        if self.confined and self.workspace_of(path) is None:
            folder = path
            while not os.path.isdir(folder):
                folder = os.path.dirname(folder)
            if folder in ("/tmp", "/private/tmp") and self.shell.enabled:
                raise Refused(
                    "outside_workspace", "Only commands reach the session's /tmp. Use run_command, or a workspace."
                )
            # One click should never hand over the whole home folder or the whole disk.
            modest = not within(self.home, folder) and printable(folder) == folder
            raise Refused(
                "outside_workspace",
                f"{printable(path)} is outside the workspaces ({', '.join(self.workspaces) or 'there are none'})."
                + ("" if modest else " The person can add a folder with `deskhand config add workspaces DIR`."),
                suggestion=SuggestedSetting("folder", "workspaces", folder, f"Use the folder {folder}")
                if modest
                else None,
            )

    def _in_other_workspaces(self, path: str) -> list[str]:
        """A relative path starts from the first workspace, and may have been meant to start from, or with, another."""
        if not (self.workspaces and within(path, self.workspaces[0])):
            return []
        relative = os.path.relpath(path, self.workspaces[0])
        starts = [(folder, start) for folder in self.workspaces[1:] for start in (folder, os.path.dirname(folder))]
        guesses = ((folder, os.path.join(start, relative)) for folder, start in starts)
        return [guess for folder, guess in guesses if within(os.path.realpath(guess), folder) and os.path.exists(guess)]

    def _allows(self, path: str) -> bool:
        return not self.conceals(path) and (not self.confined or self.workspace_of(path) is not None)

    def _inside(self, path: str) -> str:
        workspace = self.workspace_of(path)
        return path if workspace in (None, "/") else path[len(workspace or "") :]

    def _as_listed(self, path: str) -> str:
        return names.as_listed(path, self.workspaces)

    def _resolve(self, text: str, *, follow: bool, alike: bool) -> tuple[str, str]:
        """The path with its last name as it is, and where that leads. A protected name stays so when it is a link."""
        if not text or "\0" in text or len(text) > PATH_LIMIT:
            raise Invalid("invalid_path", f"A path must have 1 to {PATH_LIMIT} characters, none of them NUL.")
        given = self.home + text[1:] if text == "~" or text.startswith("~/") else text
        given = (given if given.startswith("/") else os.path.join(self.base, given)).rstrip("/") or "/"
        folder, name = os.path.split(names.as_spelled_on_disk(given) if alike else given)
        entry = os.path.normpath(os.path.join(os.path.realpath(names.as_spelled_on_disk(folder)), name))
        folder, name = os.path.split(entry)
        entry = self._as_listed(entry) if alike else os.path.join(self._as_listed(folder), name)
        path = self._as_listed(os.path.realpath(entry)) if follow and os.path.islink(entry) else entry
        if given != path:
            self.require_visible(os.path.normpath(given))
            self.require_visible(entry)
        self.require_inside(path)
        return entry, path


def real_workspaces(settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The real folders, and the settings' entries that lead to none."""
    real = {entry: os.path.realpath(os.path.expanduser(entry)) for entry in settings.workspaces}
    exact = isinstance(settings, Narrowed) and settings.exact_workspaces

    def redirected(entry: str) -> bool:
        if exact:
            return real[entry] != entry
        # An agent can replace a folder inside one workspace with a link, and must not gain what it points to.
        path = Path(os.path.expanduser(entry))
        links = [os.path.realpath(part.parent) for part in (path, *path.parents) if part.is_symlink()]
        return any(within(link, other) and not within(real[entry], other) for link in links for other in real.values())

    missing = tuple(entry for entry in real if not os.path.isdir(real[entry]) or redirected(entry))
    return tuple(dict.fromkeys(real[entry] for entry in real if entry not in missing)), missing


def _anchored_forms(glob: str) -> tuple[str, str]:
    expanded = os.path.expanduser(glob).rstrip("/")
    return expanded, os.path.realpath(expanded)


def _subtrees(patterns: list[str]) -> str:
    """A regular expression for what the patterns name and all below it."""
    keys = [folded(pattern).removesuffix("/**") for pattern in patterns]
    return globs.translated([form for key in keys for form in (key, key + "/**")]) if keys else ""
