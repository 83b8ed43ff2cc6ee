"""A stand-in, for this process alone, for a disk that ignores case as a Mac's does, or keeps no modes, as FAT does."""

import functools
import os

BY_NAME = ("stat", "lstat", "open", "access", "chmod", "chown", "unlink", "rmdir", "mkdir", "listdir", "readlink")


def ignore_case(monkeypatch, root):
    listdir, rename = os.listdir, os.rename

    def found(path, folder):
        """As the folders list it. A name beside a descriptor may be anywhere."""
        if isinstance(path, int) or not (folder is not None or str(path).startswith(f"{root}/")):
            return path
        above, name = os.path.split(path)
        try:
            listed = listdir(folder if folder is not None else (above := found(above, None)))
        except OSError:
            listed = [] if folder is None else names_through(folder)
        return os.path.join(above, next((other for other in listed if other.lower() == name.lower()), name))

    def names_through(folder, open_=os.open):
        """A descriptor that only leads through a folder cannot list it."""
        try:
            return listdir(opened := open_(".", os.O_RDONLY, dir_fd=folder))
        finally:
            os.close(opened)

    def loosely(real, path, *more, **options):
        return real(found(path, options.get("dir_fd")), *more, **options)

    def rename_loosely(source, destination, *, src_dir_fd=None, dst_dir_fd=None):
        """What is replaced takes the new spelling."""
        there = found(destination, dst_dir_fd)
        rename(found(source, src_dir_fd), there, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)
        named = os.path.join(os.path.dirname(there), os.path.basename(destination))
        rename(there, named, src_dir_fd=dst_dir_fd, dst_dir_fd=dst_dir_fd)

    for name in BY_NAME:
        monkeypatch.setattr(os, name, functools.partial(loosely, getattr(os, name)))
    monkeypatch.setattr(os, "rename", rename_loosely)


def keep_no_details(monkeypatch):
    """What the journal writes has one mode, and a date to the nearest two seconds."""
    chmod, utime = os.chmod, os.utime
    monkeypatch.setattr(
        os, "chmod", lambda path, mode, **more: chmod(path, 0o755 if "dir_fd" in more else mode, **more)
    )
    monkeypatch.setattr(os, "utime", lambda path, ns: utime(path, ns=tuple(time - time % (2 * 10**9) for time in ns)))
