"""Comparing paths as text. Nothing here looks at the disk."""

from collections.abc import Iterable, Iterator


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. Both are normalised and absolute."""
    return path == folder or path.startswith(folder if folder == "/" else folder + "/")


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not (kept and within(path, kept[-1])):
            kept.append(path)
    return kept
