"""Telling a tool's changes from those that the person made between its two events.

The first event comes before the client asks for permission, so minutes can pass, and the tool may never run.
"""

import os
import re
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from deskhand.base.paths import within
from deskhand.journal.projects import Scope, project_of
from deskhand.journal.records import DIFF_LIMIT
from deskhand.journal.steps import Kind, Node, Put, Step, is_folder
from deskhand.journal.store import Store
from deskhand.packs.hooks.events import Event
from deskhand.workspace import descriptors
from deskhand.workspace.protected import REBUILDABLE

# For longer than this the person does not just watch.
BRIEF_SECONDS = 10
# Between a tool's end and its event, other hooks may run.
LAG_SECONDS = 2
LOOK_ONLY = frozenset(
    {"ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd", "cd", "echo", "printf", "sleep", "true", "test", "diff"}
    | {"stat", "file", "which", "date", "du", "nl", "cut", "tr", "jq", "ps"}
)
CHANGE_WHAT_THEY_NAME = frozenset(
    {"rm", "rmdir", "mv", "cp", "mkdir", "touch", "ln", "chmod", "tee", "sed", "truncate"}
)


def edits(event: Event, steps: list[Put], store: Store, *, ran: bool, seconds: float) -> Iterator[tuple[Put, bool]]:
    """The steps of an edit tool's, each with whether that is certain. `ran` is the client's word that it did."""

    def text(node: Node | None) -> str | None:
        if node is None:
            return ""
        data = store.read(node.digest) if node.digest and node.size <= 16 * DIFF_LIMIT else None
        return None if data is None else data.decode(errors="surrogateescape")

    files = [step for step in steps if not is_folder(step.before or step.after)]
    texts = [(text(step.before), text(step.after)) for step in files]
    found: list[tuple[Put, bool]] = []
    if event.patch:
        is_whole = _is_patched(event.patch, files, texts)
        is_reformatted = ran and seconds < BRIEF_SECONDS and event.client == "opencode"
        found = [(step, is_whole or is_reformatted) for step in files if is_whole or ran]
    for step, (old, new) in () if event.patch else zip(files, texts, strict=True):
        wanted = None if old is None else _wanted(event, old)
        if wanted is not None and new is not None and step.after and wanted.split() == new.split():
            found.append((step, True))
        elif ran and wanted is not None and step.after and step.after.kind is Kind.FILE and event.client != "opencode":
            # The rest is someone else's, and an undo treats it as any later edit.
            data = wanted.encode(errors="surrogateescape")
            step.after = step.after._replace(digest=store.keep_bytes(data), size=len(data), mtime_ns=0)
            found.append((step, True))
        elif ran:
            found.append((step, seconds < BRIEF_SECONDS or (event.tool == "Delete" and step.after is None)))
    for folder in (step for step in steps if step not in files):
        if inside := [sure for step, sure in found if within(step.path, folder.path)]:
            yield folder, any(inside)
    yield from found


def _wanted(event: Event, old: str) -> str | None:
    """What the tool makes of a text, where its arguments say."""
    if isinstance(content := event.given.get("content", event.given.get("contents")), str):
        return content
    listed = event.given.get("edits")
    for edit in listed if isinstance(listed, list) else [event.given]:
        if not isinstance(edit, dict):
            return None
        before, after = (edit.get(f"{name}_string", edit.get(f"{name}String")) for name in ("old", "new"))
        if not (isinstance(before, str) and isinstance(after, str)) or (old and not before):
            return None
        if "\r\n" in old and "\r" not in before + after:  # A client keeps the file's line ends.
            before, after = before.replace("\n", "\r\n"), after.replace("\n", "\r\n")
        if before not in old:
            return None
        everywhere = any(map(edit.get, ("replace_all", "replaceAll", "allow_multiple", "expected_replacements")))
        if old.count(before) > 1 and not everywhere:
            return None
        old = old.replace(before, after)
    return old


def _is_patched(patch: str, files: list[Put], texts: list[tuple[str | None, str | None]]) -> bool:
    """Whether each line that came or went is one that the patch adds or removes."""
    balance: Counter[str] = Counter()
    for step, (old, new) in zip(files, texts, strict=True):
        if step.after is None and re.search(rf"\*\*\* Delete File: .*{re.escape(os.path.basename(step.path))}", patch):
            continue
        if old is None or new is None:
            return False
        balance.update(map(str.strip, new.splitlines()))
        balance.subtract(map(str.strip, old.splitlines()))
    marked = {(line[0], line[1:].strip()) for line in patch.splitlines() if line[:1] in ("+", "-")}
    return all(("+" if count > 0 else "-", line) in marked for line, count in balance.items() if count and line)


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


def _writes(words: list[str]) -> bool:
    if words[0] == "sed":
        return any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
    return words[0] in CHANGE_WHAT_THEY_NAME


def _named(commands: list[str], cwd: str, roots: Sequence[str]) -> Scope:
    folders, patterns = Scope.of(commands, cwd, roots).parts
    return Scope(folders[1:], patterns)  # The first is the whole project.


def doubts(event: Event, roots: Sequence[str], *, ran: bool, seconds: float, was_asked: bool) -> Callable[[Step], bool]:
    """Which of the changes that were found around a command may be the person's."""
    parts, project = _simple_commands(event.command), project_of(event.cwd, roots)
    writing = [words for words in parts or () if _writes(words) or words[0] == "cd"]
    written, named = (_named([text], event.cwd, roots) for text in ("; ".join(map(shlex.join, writing)), event.command))
    targets = [event.resolved(word) for words in writing if words[0] != "cd" for word in words[1:] if "\0" not in word]
    is_plain = parts is not None and all(words[0] in LOOK_ONLY | CHANGE_WHAT_THEY_NAME for words in parts)
    is_plain &= not any(within(project, target) for target in targets)
    is_timed = ran and event.seconds is not None
    began = time.time() - (event.seconds or 0) - LAG_SECONDS if is_timed else 0
    is_brief = ((event.seconds or 0) if is_timed else seconds) < BRIEF_SECONDS

    def is_doubted(step: Step) -> bool:
        if (was_asked and not ran) or (is_plain and not targets):
            return True
        folder = isinstance(step, Put) and is_folder(step.before or step.after)
        if began and not folder and _changed_at(step.path) < began:
            return True
        if step.verb == "changed" and not is_brief and (was_asked or not ran):
            return True  # Both may have edited it.
        if targets and written.holds(step.path, is_folder=folder):
            return False
        if is_plain:
            return True
        if is_brief:
            return not (ran or named.holds(step.path, is_folder=folder))
        return REBUILDABLE.isdisjoint(step.path.split("/"))

    return is_doubted


def _changed_at(path: str) -> float:
    """For what has gone, when the folder that held it last changed."""
    while (status := descriptors.status(path)) is None:
        path = os.path.dirname(path)
    return status.st_ctime
