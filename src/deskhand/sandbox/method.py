"""Choosing between recording a run's writes and comparing its workspaces."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from deskhand import host
from deskhand.base.settings import Undo
from deskhand.journal.projects import words_of
from deskhand.sandbox.spec import RunSpec

SCRIPT_BYTES, SCRIPTS_READ, REMEMBERED = 64 * 1024, 8, 1000
# What these run is written in a file that the command does not name.
RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
RECIPES |= dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",))
# In a script, any word may be prose. Only these are taken for a program there.
PRIVILEGED_NAMES = ("sudo", "doas", "pkexec", "run0", "crontab", "podman", "snap", "fusermount", "fusermount3")
_PROGRAM = re.compile(
    r"(?:^|[;&|(`\n\"']|\b(?:then|do|else|exec|env|time|xargs|nohup)\s)\s*(?:\w+=\S*\s+)*([\w./~+-]+)"
)
_PRIVILEGED = re.compile(rb"(?<![\w./-])(?:/[\w/]+/)?(?:%s)[ \t]" % "|".join(PRIVILEGED_NAMES).encode())


class Method(NamedTuple):
    records: bool
    why: str


class Methods:
    def __init__(self, limits: Callable[[], Undo]) -> None:
        self._limits, self.interception = limits, host.new_interception()
        self._needed_privileges: dict[tuple[str, ...], None] = {}

    def usual(self, *, confined: bool) -> Method:
        if self._limits().method == "compare":
            return Method(False, "undo.method is set to compare")
        if self.interception is None:
            return Method(False, "macOS does not let one program record another's writes")
        if obstacle := self.interception.obstacle(confined=confined):
            return Method(False, obstacle)
        return Method(True, "this system lets Deskhand see each write that a command makes")

    def for_run(self, spec: RunSpec) -> Method:
        """This may block."""
        usual = self.usual(confined=spec.confined)
        if usual.records and self.would_block_privileges(spec) and self._raises_privileges(spec):
            return Method(False, "it raises its privileges, which recording would prevent")
        return usual

    def would_block_privileges(self, spec: RunSpec) -> bool:
        return not spec.confined and self.interception is not None and self.interception.blocks_privileges()

    def needed_privileges(self, spec: RunSpec) -> None:
        """Note a run that turned out to, so that it is compared when it is repeated."""
        self._needed_privileges[spec.cwd, *spec.commands] = None
        if len(self._needed_privileges) > REMEMBERED:
            del self._needed_privileges[next(iter(self._needed_privileges))]

    def _raises_privileges(self, spec: RunSpec) -> bool:
        assert self.interception
        if spec.raises_privileges or (spec.cwd, *spec.commands) in self._needed_privileges:
            return True
        words = [word for command in spec.commands for word in words_of(command) if re.fullmatch(r"[\w./~+-]+", word)]
        for word in {word for command in spec.commands for word in _PROGRAM.findall(command)} | {
            w for w in words if w in PRIVILEGED_NAMES
        }:
            program = _place(spec, word) if "/" in word else shutil.which(word, path=spec.path or None)
            if program and os.path.isfile(program) and self.interception.raises_privileges(program):
                return True
        return any(_PRIVILEGED.search(script) for script in _scripts(spec, words))


def _place(spec: RunSpec, word: str) -> str:
    return os.path.join(spec.cwd, os.path.expanduser(word))


def _scripts(spec: RunSpec, words: list[str]) -> Iterator[bytes]:
    recipes = [name for word in words for name in RECIPES.get(word, ())]
    paths = [path for name in (*recipes, *words) if os.path.isfile(path := _place(spec, name))]
    for path in paths[:SCRIPTS_READ]:
        try:
            with open(path, "rb") as file:
                text = file.read(SCRIPT_BYTES)
        except OSError:
            continue
        if text.startswith(b"#!") or path.endswith((".sh", *recipes)):
            yield text
