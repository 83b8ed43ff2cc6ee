"""What undo and the sandbox ask of git. Each gives None where there is no git, or it cannot answer."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from deskhand.processes import git

SECONDS = 60

Entries = dict[bytes, list[bytes]]
"""An index: under each path, the mode, object and stage of each of its entries."""


class Git:
    def __init__(self, find: Callable[[str], str | None]) -> None:
        self._find = find

    def run(self, folder: str, *words: str, index: str | None = None, given: bytes = b"") -> bytes | None:
        if (program := self._find("git")) is None:
            return None
        variables = {"GIT_DIR": folder, "GIT_GRAFT_FILE": os.devnull} | ({"GIT_INDEX_FILE": index} if index else {})
        try:
            done = git.run(
                program, "-c", "core.splitIndex=false", *words, variables=variables, given=given, seconds=SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if done.returncode else done.stdout

    @property
    def is_installed(self) -> bool:
        return self._find("git") is not None

    def is_whole(self, folder: str, objects: list[bytes]) -> bool:
        """Whether the repository has these and all that they lead to."""
        words = ("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
        return self.run(folder, *words, given=b"".join(name + b"\n" for name in objects)) is not None

    def distance(self, folder: str, now: bytes, wanted: bytes) -> tuple[int, int] | None:
        """How many commits only the first has, and how many only the second."""
        counts = self.run(folder, "rev-list", "--left-right", "--count", "--stdin", given=b"%s...%s\n" % (now, wanted))
        return (int(counts.split()[0]), int(counts.split()[1])) if counts else None

    def entries(self, folder: str, index: bytes | None) -> Entries | None:
        if index is None:
            return {}
        with tempfile.TemporaryDirectory() as scratch:
            (copy := Path(scratch, "index")).write_bytes(index)
            listed = self.run(folder, "--work-tree=/", "ls-files", "--stage", "-z", index=str(copy))
        if listed is None:
            return None
        found: Entries = {}
        for line in listed.split(b"\0")[:-1]:
            entry, _, path = line.partition(b"\t")
            found.setdefault(path, []).append(entry)
        return found

    def with_entries(
        self, folder: str, index: bytes, now: Entries, wanted: Mapping[bytes, list[bytes]]
    ) -> bytes | None:
        """The index with these paths' entries replaced."""
        lines = []
        for path, entries in wanted.items():
            lines += [b"0 %s\t%s\0" % (b"0" * len(now[path][0].split()[1]), path)] if path in now else []
            lines += [b"%s\t%s\0" % (entry, path) for entry in entries]
        return self.updated(folder, index, "--index-info", given=b"".join(lines))

    def updated(self, folder: str, index: bytes, *options: str, given: bytes) -> bytes | None:
        """The index after `update-index`. Its work tree is empty, so that no filter is run on any file."""
        with tempfile.TemporaryDirectory() as scratch:
            (copy := Path(scratch, "index")).write_bytes(index)
            words = (f"--work-tree={scratch}", "update-index", "-z", *options)
            done = self.run(folder, *words, index=os.fspath(copy), given=given)
            return None if done is None else copy.read_bytes()
