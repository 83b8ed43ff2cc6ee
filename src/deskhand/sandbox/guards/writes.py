"""Judging a recorded command's writes to guarded paths, as it makes them.

It may make a new guarded file or folder, as a clone does, and may delete one, as it must to remove a project. In those
that the person has, only git may write, and anyone among the hooks. Whatever it leaves is judged by content afterwards,
so none of this rests on git being git.
"""

import errno
import os
from collections.abc import Callable

from deskhand.base.paths import within
from deskhand.host.interception import O_PATH, Target, alias
from deskhand.journal.write_log import LogWriter
from deskhand.sandbox.guards import git_config
from deskhand.sandbox.guards.names import GuardedNames, holds_hooks, is_git_config


def refusal() -> OSError:
    return OSError(errno.EROFS, os.strerror(errno.EROFS))


class Guards:
    """One command's standing under the guarded names. A "top" is the file or folder that has such a name."""

    def __init__(self, names: GuardedNames, log: LogWriter, program: Callable[[], str]) -> None:
        """`program` gives the path of the one that is making the stopped call."""
        self.names, self._log, self._program = names, log, program
        self._own: dict[tuple[int, int], int] = {}
        """A handle on each top that it made, so that the inode's number cannot pass to a file of the person's."""
        self._has_moved_in = False
        """From then on, a file among the person's may be one that the command brought there."""
        self._persons: set[str] = set()
        """Tops that stay the person's, though the command has replaced or deleted them."""

    def _is_persons(self, top: str) -> bool:
        if top in self._persons:
            return True
        try:
            status = os.lstat(top)
        except (FileNotFoundError, NotADirectoryError):
            repository, is_inside, _ = top.partition("/.git/")
            return bool(is_inside) and self._is_persons(repository + "/.git")
        return (status.st_dev, status.st_ino) not in self._own

    def _persons_top(self, path: str) -> str | None:
        top = None if self.names.is_plain(path) else self.names.top(path)
        return top if top and self._is_persons(top) else None

    def _may_write(self, path: str, top: str) -> bool:
        if is_git_config(top) or top.endswith("/.git/commondir") or (top.endswith("/.git") and os.path.isdir(top)):
            return False
        if holds_hooks(top) and path != top and not path.endswith(".sample"):
            return True
        if holds_hooks(top) and not os.path.lexists(top):
            return True
        return self._is_git()

    def _is_git(self) -> bool:
        return os.path.basename(self._program()).partition("-")[0] == "git"

    def require_writable(self, path: str) -> bool:
        """Gives whether the path is a guarded one."""
        if self.names.is_plain(path):
            return False
        if self.names.is_fixed(path):
            raise refusal()
        if (top := self.names.top(path)) is None:
            return False
        if self._is_persons(top):
            if not self._may_write(path, top):
                raise refusal()
            self._persons.add(top)
        return True

    def require_replaceable(self, path: str) -> bool:
        """For either end of a move, and a new link: these can change what the paths below mean."""
        if self.names.is_plain(path):
            return False
        if self.names.holds_fixed(path):
            raise refusal()
        return self.require_writable(path)

    def judge_move(self, source: Target, target: Target, *, is_own_file: bool) -> bool:
        """Gives whether the destination is guarded."""
        if not is_own_file and (self._persons_top(source.path) or self._persons_top(target.path)):
            if not self._is_git():
                raise refusal()
            self._has_moved_in = True
        self.require_replaceable(source.path)
        if not self.is_persons_config(target.path):
            return self.require_replaceable(target.path)
        self._persons.add(target.path)
        return True

    def is_persons_config(self, path: str) -> bool:
        return is_git_config(path) and self._persons_top(path) == path and not self.names.is_fixed(path)

    def sift_config(self, source: Target, target: Target) -> None:
        """Git saves a config by a move. An editor runs git as soon as that changes, so nothing may be live at all."""
        old = b""
        if target.status:
            with open(alias(target.handle), "rb") as file:
                old = file.read(git_config.SIZE_LIMIT)
        with open(alias(source.handle), "r+b") as file:
            new = file.read(git_config.SIZE_LIMIT + 1)
            kept, withheld = git_config.sift(new, old, os.path.dirname(target.path), self.names.in_workspace)
            if kept != new:
                file.seek(0)
                file.write(kept)
                file.truncate()
                self._log.add(("withheld", target.path, withheld))

    def require_removable(self, path: str) -> None:
        if self.names.is_plain(path):
            return
        if self.names.is_fixed(path):
            raise refusal()
        if self._persons_top(path) == path:
            self._persons.add(path)

    def removed(self, path: str, *, is_folder: bool) -> None:
        if self._persons and (is_folder or path.endswith("/.git")):  # With their project gone, a new one may come.
            self._persons = {top for top in self._persons if not within(top, path) or top == path}
            self._persons -= {path} if path.endswith("/.git") else set()

    def writing(self, path: str, what: object) -> None:
        """Log a write to a guarded path. `what` is its step's position, or else the node that is there."""
        self._log.add(("guarded", path, what))
        self.replacing(path, None)

    def replacing(self, path: str, position: int | None) -> None:
        """Log that the step at this position has saved what someone else left at a path."""
        if self._persons_top(path):
            self._log.add(("original", path, None if self._has_moved_in else position))

    def made(self, path: str) -> None:
        if self.names.top(path) == path and path not in self._persons:
            for key in [key for key, handle in self._own.items() if not os.fstat(handle).st_nlink]:
                os.close(self._own.pop(key))
            status = os.fstat(handle := os.open(path, O_PATH | os.O_NOFOLLOW))
            if self._own.setdefault((status.st_dev, status.st_ino), handle) != handle:
                os.close(handle)
