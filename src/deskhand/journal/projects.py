"""Which changes a command is likely to have made, where its writes cannot be seen: those in its project, and those at
the paths that it names. The rest may as well be the person's.
"""

import contextlib
import fnmatch
import os
import re
import shlex
from collections.abc import Iterable, Sequence

from deskhand.base.paths import within

_WORD = re.compile(r"""[^\s'"`;|&<>()=,]+""")
WORD_LIMIT = 2000


def project_of(cwd: str, roots: Iterable[str]) -> str:
    """Its repository, else its folder. A repository above the workspace, such as one of dot-files, does not count."""
    folder, top = cwd, min((root for root in roots if within(cwd, root)), key=len, default=cwd)
    while within(folder, top):
        if os.path.lexists(f"{folder}/.git"):
            return folder
        if folder == "/":
            break
        folder = os.path.dirname(folder)
    return cwd


def words_of(command: str) -> list[str]:
    """As the shell splits it, and also the pieces of those words: a path may stand in a quoted script or an option."""
    words: list[str] = []
    with contextlib.suppress(ValueError):
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words += lexer
    return list(dict.fromkeys([*words, *_WORD.findall(command)]))[:WORD_LIMIT]


class Scope:
    def __init__(self, folders: Sequence[str], patterns: Sequence[str] = ()) -> None:
        self.parts = [list(folders), list(patterns)]
        self._folders = tuple(folder.rstrip("/") + "/" for folder in folders)
        self._patterns = [pattern.split("/") for pattern in patterns]

    @classmethod
    def of(cls, commands: Sequence[str], cwd: str, roots: Sequence[str]) -> "Scope":
        project, named = project_of(cwd, roots), set()
        for command in commands:
            moves = re.findall(r"\b(?:cd|pushd)\s+([^\s;&|)]+)", command)[:8]
            bases = [cwd, *(_absolute(cwd, move.strip("'\"")) for move in moves)]
            named |= {_absolute(base, word) for base in bases for word in words_of(command) if "\0" not in word}
        # `ls ..` and `grep -r x ~` name the folders above, and say nothing about who changed what is in them.
        named = {path for path in named if not within(project, path) and any(within(path, root) for root in roots)}
        patterns = [path for path in named if re.search(r"[*?\[]", path)]
        return cls([project, *named], patterns)

    def holds(self, path: str, *, is_folder: bool = False) -> bool:
        if (path + "/").startswith(self._folders):
            return True
        if is_folder and any(folder.startswith(path + "/") for folder in self._folders):
            return True  # As `mkdir -p` makes it, on the way to what is named.
        names = path.split("/")
        return any(len(names) >= len(one) and all(map(fnmatch.fnmatchcase, names, one)) for one in self._patterns)


def _absolute(base: str, word: str) -> str:
    word = re.sub(r"^\$\{?HOME\}?(?=/)", "~", word)
    expanded = os.path.expanduser(word) if word.startswith("~/") else word
    folder, name = os.path.split(os.path.normpath(os.path.join(base, expanded)))
    return os.path.join(os.path.realpath(folder), name) if "/" in word else os.path.join(folder, name)
