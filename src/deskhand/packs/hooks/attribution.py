"""Telling a tool's changes from those that the person made between its two events.

The first event comes before the client asks for permission, so minutes can pass, and the tool may never run.
"""

import functools
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator

from deskhand.base.paths import within
from deskhand.journal.projects import Scope, project_of
from deskhand.journal.records import DIFF_LIMIT, Records, Transaction
from deskhand.journal.steps import Kind, Node, Put, Step, is_folder
from deskhand.journal.store import Store
from deskhand.packs.hooks.events import Event
from deskhand.packs.hooks.plain_commands import PlainWrites
from deskhand.workspace import descriptors
from deskhand.workspace.protected import REBUILDABLE

# For longer than this the person does not just watch.
BRIEF_SECONDS = 10
# Between a tool's end and its event, other hooks may run.
LAG_SECONDS = 2
# After a question the person has just been at the keyboard, so less is allowed for.
ASKED_LAG_SECONDS = 0.5
# How long a command is taken to have run, where the client asked about it and does not say.
UNTIMED_SECONDS = 1.5
# For how long after saving a file the person counts as working on it.
WORKING_SECONDS = 600
# What Vim, nano, Kate, Emacs, LibreOffice and Office keep beside a file that they have open.
EDITOR_MARKS = (".%s.swp", ".%s.swo", ".%s.kate-swp", ".#%s", "#%s#", ".~lock.%s#", "~$%s")
_EDITOR_MARK = re.compile("|".join(re.escape(mark).replace("%s", ".+") for mark in EDITOR_MARKS))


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


def _saved_by_person(records: Records, since: float) -> Callable[[Step], bool]:
    """Whether a step changes what was saved lately, and after a time, by nobody that the journal knows."""

    @functools.cache
    def made_by_agents() -> set[tuple[str, str | None]]:
        recent = "transaction_id IN (SELECT id FROM transactions WHERE at >= ?)"
        steps = (one.step for one in records.select(f"WHERE {recent} AND NOT elsewhere AND NOT in_cache", since))
        return {(step.path, step.after.digest) for step in steps if isinstance(step, Put) and step.after}

    def is_saved(step: Step) -> bool:
        if not (isinstance(step, Put) and step.before and step.after):
            return False
        is_recent = step.before.mtime_ns / 1e9 > max(since, time.time() - WORKING_SECONDS)
        return is_recent and (step.path, step.before.digest) not in made_by_agents()

    return is_saved


def _is_in_an_editor(path: str) -> bool:
    folder, name = os.path.split(path)
    return any(os.path.lexists(f"{folder}/{mark % name}") for mark in EDITOR_MARKS)


def doubts(
    event: Event, found: Transaction, records: Records, since: float, *, ran: bool, seconds: float, was_asked: bool
) -> Callable[[Step], bool]:
    """Which of the changes that were found around a command may be the person's. Its conversation began at `since`."""

    def is_new(path: str) -> bool:
        return bool(
            records.select("WHERE transaction_id = ? AND path = ? AND before IS NULL", found.id, os.fsencode(path))
        )

    now, is_timed, roots = time.time(), ran and event.seconds is not None, found.roots
    is_saved = _saved_by_person(records, since)
    plain = functools.cache(lambda: PlainWrites(event.command, event.cwd, project_of(event.cwd, roots), is_new))
    folders, patterns = Scope.of([event.command], event.cwd, roots).parts
    named = Scope(folders[1:], patterns)  # The first is the whole project.
    began = now - (event.seconds or 0) - LAG_SECONDS if is_timed else 0
    answered = now - ((event.seconds or 0) if is_timed else UNTIMED_SECONDS) - ASKED_LAG_SECONDS if was_asked else 0
    is_brief = ((event.seconds or 0) if is_timed else seconds) < BRIEF_SECONDS
    # It overwrites the very files that the person is working on, and half of its work is no use to take back.
    is_git = re.search(r"\bgit\s", event.command) is not None

    def shows_the_persons_hand(step: Step) -> bool:
        if is_git or step.path in folders or not (REBUILDABLE | {".git"}).isdisjoint(step.path.split("/")):
            return False
        if answered and _changed_at(step.path) < answered:
            return True
        return step.verb != "deleted" and (is_saved(step) or _is_in_an_editor(step.path))

    def is_doubted(step: Step) -> bool:
        if was_asked and not ran:
            return True
        folder = isinstance(step, Put) and is_folder(step.before or step.after)
        if began and not folder and _changed_at(step.path) < began:
            return True
        if step.verb == "changed" and not is_brief and (was_asked or not ran):
            return True  # Both may have edited it.
        if plain().explain(step):
            return False
        if plain().are_all or (step.verb != "deleted" and _EDITOR_MARK.fullmatch(os.path.basename(step.path))):
            return True
        if not is_brief:
            return REBUILDABLE.isdisjoint(step.path.split("/"))
        return not (ran or named.holds(step.path, is_folder=folder)) or (not folder and shows_the_persons_hand(step))

    return is_doubted


def _changed_at(path: str) -> float:
    """For what has gone, when the folder that held it last changed."""
    while (status := descriptors.status(path)) is None:
        path = os.path.dirname(path)
    return status.st_ctime
