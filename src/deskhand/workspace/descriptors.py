"""Reaching a resolved path one folder at a time, never through a link.

A path is checked after its links are resolved. If a part of it has become a link since, these functions fail.
That closes the race between checking a path and using it (TOCTOU).
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Generator, Iterator
from typing import BinaryIO

from deskhand.base.errors import Invalid

_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
# Where the system has them, these pass through a folder that may be entered but not listed.
_THROUGH = _FOLDER | getattr(os, "O_PATH", getattr(os, "O_SEARCH", os.O_RDONLY))

Entries = list[os.DirEntry[str]]
Unreadable = Callable[[str], None] | None


@contextlib.contextmanager
def parent_of(path: str) -> Iterator[tuple[int, str]]:
    """The folder that holds `path`, and its name there."""
    *folders, name = path[1:].split("/")
    folder = os.open("/", _THROUGH)
    try:
        for part in folders:
            above, folder = folder, os.open(part, _THROUGH, dir_fd=folder)
            os.close(above)
        yield folder, name or "."
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(folder)


def status(path: str) -> os.stat_result | None:
    """What is at `path`, or None if nothing is."""
    try:
        with parent_of(path) as (folder, name):
            return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise


def open_file(path: str) -> BinaryIO:
    """Open a regular file to read. A pipe or a device is refused unopened, since opening one can block or act."""
    with parent_of(path) as (folder, name):
        _require_file(path, os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_file(path, os.fstat(descriptor).st_mode)
    except Invalid:
        os.close(descriptor)
        raise
    return open(descriptor, "rb")


@contextlib.contextmanager
def reading(path: str, status: os.stat_result) -> Iterator[int]:
    """Open a file, even one that its owner has made unreadable."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except PermissionError:
        os.chmod(path, stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        finally:
            os.chmod(path, stat.S_IMODE(status.st_mode))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _require_file(path: str, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise Invalid("not_a_file", f"{path} is a folder. Use list_directory.")
    if stat.S_ISLNK(mode):
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    if not stat.S_ISREG(mode):
        raise Invalid("not_a_file", f"{path} is a pipe, socket or device, not a file.")


def read_link(path: str) -> str:
    with parent_of(path) as (folder, name):
        return os.readlink(name, dir_fd=folder)


def chmod(path: str, mode: int) -> None:
    with parent_of(path) as (folder, name):
        os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)


def names_in(path: str) -> list[str]:
    with contextlib.closing(walk(path)) as folders:
        return [entry.name for entry in next(folders)[1]]


def walk(top: str, unreadable: Unreadable = None) -> Generator[tuple[str, Entries], None, None]:
    """Each folder from `top` down, with its entries. To keep out of a folder, take it from the list."""
    with contextlib.closing(descend(top, unreadable)) as folders:
        for path, descriptor, inner in folders:
            yield path, (entries := list(os.scandir(descriptor)))
            inner += [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]


def descend(top: str, unreadable: Unreadable = None) -> Generator[tuple[str, int, list[str]], None, None]:
    """Each folder's path and descriptor, and a list in which to put the names of the folders to go into next.

    A folder below the top that cannot be opened is passed to `unreadable`, or else is an error.
    """
    with parent_of(top) as (above, name):
        stack: list[tuple[str, int, list[str]]] = [(top, os.open(name, _FOLDER, dir_fd=above), [])]
    try:
        yield stack[0]
        while stack:
            path, folder, pending = stack[-1]
            if not pending:
                os.close(stack.pop()[1])
                continue
            child = f"{path.rstrip('/')}/{(name := pending.pop())}"
            try:
                stack.append((child, os.open(name, _FOLDER, dir_fd=folder), []))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                if unreadable is None:
                    error.filename = child
                    raise
                unreadable(child)
            else:
                yield stack[-1]
    finally:
        for _, folder, _ in stack:
            os.close(folder)
