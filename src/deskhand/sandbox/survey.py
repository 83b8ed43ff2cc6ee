"""Finding what in the workspaces needs a rule of its own: hidden paths, repositories, and what is run later."""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from deskhand.base.paths import outermost
from deskhand.workspace import descriptors, protected
from deskhand.workspace.index import FileIndex, View
from deskhand.workspace.policy import PathPolicy

IDLE_SECONDS = 600
_WATCHED_NAMES = protected.RUN_LATER_NAMES | protected.GIT_RUN_LATER | {".git"}
# Making or removing one of these can make a folder rebuildable, or end that.
_WITNESSES = ("pyvenv.cfg", "CACHEDIR.TAG", "Cargo.toml", "pom.xml")


def _is_watched(name: str) -> bool:
    return (lowered := name.lower()) in _WATCHED_NAMES or (
        ("env" in lowered or "vars" in lowered) and protected.is_env_file(name)
    )


@dataclass
class Findings:
    guarded: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """What is run later outside the sandbox, with its inode and, for a link, its target."""
    repositories: set[str] = field(default_factory=set)
    concealed: set[str] = field(default_factory=set)
    env_files: set[str] = field(default_factory=set)


class _Survey:
    """One workspace under one set of rules. After the first look, it looks only where something has changed."""

    def __init__(self, root: str, policy: PathPolicy, view: View) -> None:
        self._root, self._policy, self._view = root, policy, view
        self.lock, self.used_at, self.findings = threading.Lock(), time.monotonic(), Findings()
        self._has_globs = bool(policy.floating_globs or policy.anchored_globs)
        self._concealed = {policy.state_folder, policy.delegated, *policy.secrets.existing}
        self._holders = {policy.home, *map(os.path.dirname, self._concealed)}
        self._entered: dict[str, bool] = {}
        """Each folder that is looked into. False where that is only because `hidden` may match there."""

    def update(self, checkpoint: Callable[[], None]) -> None:
        hints = self._view.changes()
        try:
            if hints is None or any(path.endswith(_WITNESSES) for path in hints):
                self.findings, self._entered = Findings(), {self._root: True}
                self._descend(self._root, checkpoint)
                return
            if hints := [path for path in hints if os.path.dirname(path) in self._entered]:
                self._forget(set(hints))
            for path in hints:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                    self._look_again(path, checkpoint)
        except BaseException:
            self._view.distrust()
            raise

    def _look_again(self, path: str, checkpoint: Callable[[], None]) -> None:
        try:
            is_dir = stat.S_ISDIR(os.lstat(path).st_mode)
            if self._note(*os.path.split(path), is_dir=is_dir):
                self._descend(path, checkpoint)
        except PermissionError:
            self.findings.concealed.add(path)

    def _forget(self, tops: set[str]) -> None:
        def stays(path: str) -> bool:
            return path not in tops and not path.startswith(folders)

        found = self.findings
        folders = tuple(top + "/" for top in tops if top in self._entered)
        found.guarded = {path: about for path, about in found.guarded.items() if stays(path)}
        found.repositories, found.concealed, found.env_files = (
            set(filter(stays, paths)) for paths in (found.repositories, found.concealed, found.env_files)
        )
        if folders:
            self._entered = {path: guarding for path, guarding in self._entered.items() if stays(path)}

    def _descend(self, top: str, checkpoint: Callable[[], None]) -> None:
        # What cannot be looked into is masked: a command could make it readable, and find anything there.
        for folder, descriptor, inner in descriptors.descend(top, self.findings.concealed.add):
            checkpoint()
            folders, others = self._view.listing(folder, descriptor)
            looks_at_all = self._has_globs or folder in self._holders
            for name in others if looks_at_all else (name for name in others if _is_watched(name)):
                self._note(folder, name, is_dir=False)
            inner.extend(name for name in folders if self._note(folder, name, is_dir=True))

    def _note(self, folder: str, name: str, *, is_dir: bool) -> bool:
        """Gives whether to look inside."""
        path, policy, guarding = f"{folder.rstrip('/')}/{name}", self._policy, self._entered[folder]
        if path in self._concealed or (self._has_globs and policy.conceals(path)):
            self.findings.concealed.add(path)
            return False
        if not is_dir and protected.is_env_file(name):
            self.findings.env_files.add(path)
        if not guarding or (is_dir and protected.is_rebuildable(folder, name)):
            guarding = False
        elif is_dir and name == ".git":
            self.findings.repositories.add(path)
        elif (folder == policy.home or name.lower() in _WATCHED_NAMES) and policy.guards(path):
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(path)
                self.findings.guarded[path] = status.st_ino, os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            guarding = False
        elif name == "objects" and folder.endswith(".git"):
            return False
        if enters := is_dir and (guarding or self._has_globs):
            self._entered[path] = guarding
        return enters


class Surveyor:
    def __init__(self, index: FileIndex) -> None:
        self._index, self._lock = index, threading.Lock()
        self._surveys: dict[tuple[object, ...], _Survey] = {}

    def survey(
        self, policy: PathPolicy, roots: Iterable[str], checkpoint: Callable[[], None] = lambda: None
    ) -> Findings:
        """This blocks."""
        found = Findings()
        rules = (policy.workspaces, policy.home, *policy.floating_globs, "", *policy.anchored_globs, "")
        rules += (*policy.secrets.existing, "", *sorted(policy.run_later.prefixes))
        for root in filter(os.path.isdir, outermost(roots)):
            with self._lock:
                if (survey := self._surveys.get((root, *rules))) is None:
                    survey = self._surveys[root, *rules] = _Survey(root, policy, self._index.view(root))
                survey.used_at = time.monotonic()
            with survey.lock:
                survey.update(checkpoint)
                found.guarded |= survey.findings.guarded
                found.repositories |= survey.findings.repositories
                found.concealed |= survey.findings.concealed
                found.env_files |= survey.findings.env_files
            self.release_idle()
        return found

    def release_idle(self) -> None:
        with self._lock:
            self._surveys = {
                key: one for key, one in self._surveys.items() if time.monotonic() - one.used_at < IDLE_SECONDS
            }
