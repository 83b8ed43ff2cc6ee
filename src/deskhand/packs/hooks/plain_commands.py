"""What a command's own words say that it changes."""

import fnmatch
import os
import re
import shlex
from collections.abc import Callable, Iterator

from deskhand.base.paths import within
from deskhand.journal.projects import Scope
from deskhand.journal.steps import Put, Step, is_folder

LOOK_ONLY = frozenset(
    {"ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd", "cd", "echo", "printf", "sleep", "true", "test", "diff"}
    | {"stat", "file", "which", "date", "du", "nl", "cut", "tr", "jq", "ps"}
)
CHANGE_WHAT_THEY_NAME = frozenset(
    {"rm", "rmdir", "mv", "cp", "mkdir", "touch", "ln", "chmod", "tee", "sed", "truncate"}
)


def _simple_commands(command: str) -> list[list[str]] | None:
    """The words of each, if a command is plain enough to tell. A redirection to a file counts as a `tee`."""
    if re.search(r"[$`{(]|<<", re.sub(r"'[^']*'", "", command)):
        return None
    text = re.sub(r"\d?>\s*(/dev/null|&\d)", "", command).replace("\n", " ; ")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    found: list[list[str]] = [[]]
    try:
        for word in lexer:
            if ">" in word and not word.strip("&>|"):
                found.insert(-1, ["tee", next(lexer, "")])
            elif word and not word.strip(";&|"):
                found.append([])
            else:
                found[-1].append(word)
    except ValueError:
        return None
    return list(filter(None, found))


def _effects(words: list[str], cwd: str, is_new: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Each path that one simple command writes, with what it does there: "removes", "fills" or "sets"."""
    program, operands = words[0], [word for word in words[1:] if word and word[0] != "-" and "\0" not in word]
    paths = [_absolute(cwd, word) for word in operands]
    if program in ("cp", "mv", "ln") and len(paths) > 1:
        *sources, target = paths
        if any(re.match(r"-[a-zA-Z]*t|--target", word) for word in words):
            target, *sources = paths
        inside = [f"{target}/{os.path.basename(source)}" for source in sources]
        merges = any(re.search(r"/\.$|^\.$|^-[a-zA-Z]*T", word) for word in words[1:-1])
        went_inside = os.path.isdir(target) and not (merges or is_new(target))
        yield from (("fills", path) for path in (inside if went_inside else [target]))
        yield from (("removes", path) for path in sources if program == "mv")
    elif program == "sed":
        in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
        yield from (("sets", path) for path in paths if in_place)
    elif program in CHANGE_WHAT_THEY_NAME - {"cp"}:
        effect = "removes" if program in ("rm", "rmdir") else "fills" if program == "chmod" else "sets"
        yield from ((effect, path) for path in paths)


def _absolute(cwd: str, word: str) -> str:
    path = os.path.normpath(os.path.join(cwd, os.path.expanduser(word)))
    folder, name = os.path.split(path)
    return os.path.realpath(path) if word.endswith("/") else os.path.join(os.path.realpath(folder), name)


def _is(path: str, pattern: str) -> bool:
    return path == pattern or (path.count("/") == pattern.count("/") and fnmatch.fnmatchcase(path, pattern))


def _scope(paths: list[str]) -> Scope:
    return Scope(paths, [path for path in paths if re.search(r"[*?\[]", path)])


class PlainWrites:
    """Make it once the command has run: where a copy went shows only then."""

    def __init__(self, command: str, cwd: str, project: str, is_new: Callable[[str], bool]) -> None:
        parts, effects = _simple_commands(command), list[tuple[str, str]]()
        for words in parts or ():
            if words[0] == "cd" and "\0" not in words[-1]:
                cwd = os.path.realpath(_absolute(cwd, words[-1]))
            effects += _effects(words, cwd, is_new)
        self.are_all = parts is not None and all(words[0] in LOOK_ONLY | CHANGE_WHAT_THEY_NAME for words in parts)
        """It runs no program that might write elsewhere."""
        self.are_all &= not any(effect == "fills" and within(project, path) for effect, path in effects)
        removed, filled, self._set = (
            [path for effect, path in effects if effect == name and (self.are_all or not within(project, path))]
            for name in ("removes", "fills", "sets")
        )
        self._removed, self._filled = _scope(removed), _scope(filled)

    def explain(self, step: Step) -> bool:
        folder = isinstance(step, Put) and is_folder(step.before or step.after)
        is_set = any(_is(step.path, path) or (folder and within(path, step.path)) for path in self._set)
        is_removed = step.verb == "deleted" and self._removed.holds(step.path)
        return is_set or is_removed or self._filled.holds(step.path, is_folder=folder)
