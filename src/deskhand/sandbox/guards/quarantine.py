"""Taking out the guarded files that a sandboxed program wrote, and asking the person whether to let it in."""

import asyncio
import contextlib
import functools
import hashlib
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from deskhand.base.errors import Conflict, Refused, ToolError
from deskhand.base.text import printable
from deskhand.base.times import DAY
from deskhand.journal import diffs, undo
from deskhand.journal.inverses import Inverses
from deskhand.journal.journal import Journal
from deskhand.journal.plan import Plan
from deskhand.journal.records import DESKHAND, PERSON, Author, Origin
from deskhand.journal.steps import Kind, Node, Put
from deskhand.person import inbox
from deskhand.sandbox import scratch
from deskhand.sandbox.guards.checkouts import read
from deskhand.sandbox.guards.git_config import Sifted
from deskhand.sandbox.guards.git_index import GitIndexes
from deskhand.sandbox.guards.unvouched import Unvouched
from deskhand.sandbox.guards.vouching import Vouching
from deskhand.sandbox.guards.watching import writes_in
from deskhand.workspace.policy import PathPolicy

log = logging.getLogger(__name__)
# A yes to more than this would be a yes to what nobody read.
SHOWN_LIMIT = 200_000


@dataclass
class Withheld:
    """What waits for the person's yes."""

    paths: list[str] = field(default_factory=list)
    shown: dict[tuple[str, str], str] = field(default_factory=dict)
    """Each file's content, or how it would change, under its path and a note. A later version replaces an earlier."""
    contents: dict[tuple[str, str], bytes] = field(default_factory=dict)
    transactions: dict[str, list[str]] = field(default_factory=dict)
    """Undoing these lets their paths in."""
    settings: list[tuple[str, bytes]] = field(default_factory=list)
    """Git settings that never reached their config."""
    writes: dict[str, tuple[bytes | None, bytes]] = field(default_factory=dict)
    """What a file tool was refused: what each file held, and what it was to hold."""
    made_by: dict[str, str] = field(default_factory=dict)
    """The transaction of the command that wrote each path."""
    failed: bool = False
    """Something could not be taken out."""

    def add(self, other: "Withheld") -> None:
        self.paths, self.settings = list(dict.fromkeys(self.paths + other.paths)), self.settings + other.settings
        self.writes = {path: write for path, write in self.writes.items() if path not in other.paths}
        for name in ("shown", "contents", "transactions", "writes", "made_by"):
            getattr(self, name).update(getattr(other, name))
        self.failed |= other.failed

    def show(self, path: str, content: bytes, old: bytes | None = None, *, note: str = "") -> None:
        text = content.decode(errors="backslashreplace")
        text = diffs.patch(old.decode(errors="backslashreplace"), text) or "(it becomes executable)" if old else text
        self.shown[path, note] = f"==> {printable(path)}{note} <==\n{text.rstrip()}"
        self.contents[path, note] = content

    @classmethod
    def of_write(cls, path: str, old: bytes | None, new: bytes) -> "Withheld":
        (found := cls([path], writes={path: (old, new)})).show(path, new, old)
        return found

    @classmethod
    def of_settings(cls, settings: Sequence[tuple[str, bytes]]) -> "Withheld":
        found = cls(list(dict.fromkeys(path for path, _ in settings)), settings=list(settings))
        for path, text in settings:
            found.shown[path, os.fsdecode(text)] = (
                f"==> {printable(path)}, new settings <==\n{os.fsdecode(text).rstrip()}"
            )
        return found

    @classmethod
    def of_commits(cls, committed: Mapping[str, bytes]) -> "Withheld":
        found = cls()
        for path, content in committed.items():
            found.show(path, content, note=", in a commit: it goes live if you check that out or merge it")
        return found


class Quarantine:
    def __init__(
        self,
        journal: Journal,
        box: inbox.Inbox,
        audit: Callable[[str, str, str, str], None],
        policy: Callable[[], PathPolicy],
    ) -> None:
        """`audit` takes a security event's kind, client, session and detail."""
        self._journal, self._inbox, self._audit = journal, box, audit
        self.vouching = Vouching(journal, lambda path: path.startswith((scratch.folder(policy()), policy().delegated)))
        self.indexes = GitIndexes(journal, lambda path: policy().workspace_of(path) is not None)
        self._asking: dict[str, tuple[inbox.Item, Withheld, list[Callable[[], Awaitable[None]]]]] = {}
        """A session has one question at a time, which grows."""

    def _describe(self, found: Unvouched) -> tuple[Withheld, dict[str, bytes]]:
        withheld, contents = Withheld(list(found)), {}
        for top, instead in found.items():
            old = self._journal.store.read(instead.digest or "") if isinstance(instead, Node) else None
            for one in writes_in(top):
                if one.left and one.left.target:
                    withheld.shown[one.path, ""] = (
                        f"==> {printable(one.path)} <==\n(a link to {printable(one.left.target)})"
                    )
                    contents[one.path] = os.fsencode(one.left.target)
                elif (content := read(one.path)) is not None:
                    withheld.show(one.path, contents.setdefault(one.path, content), old if one.path == top else None)
        return withheld, contents

    def take_out(self, command: Author, found: Unvouched) -> Withheld:
        """Files are let in by undoing this. Git settings are let in by adding them to the config. This blocks."""
        configs = {path: instead for path, instead in found.items() if isinstance(instead, Sifted)}
        files = {path: instead for path, instead in found.items() if path not in configs}
        withheld, contents = self._describe(files)
        withheld.add(Withheld.of_settings([(path, one.withheld) for path, one in configs.items() if one.withheld]))
        try:
            self._replace_all(command, configs)
            if transaction_id := self._replace_all(command, files):
                withheld.transactions[transaction_id] = list(files)
        except (OSError, ToolError):
            log.exception("A command's guarded files could not be taken out")
            return Withheld(list(found), failed=True)
        standing_in = {path: content for path in files if (content := read(path)) is not None}
        self.indexes.skip(contents, self.vouching.in_history(standing_in))
        return withheld

    def _replace_all(self, command: Author, found: Mapping[str, Node | Sifted | None]) -> str | None:
        if not found:
            return None
        author = replace(command, client=DESKHAND, summary=f"Set aside from: {command.summary}")
        with self._journal.changing(author, found, origin=Origin.GUARD, keeps_all=True) as change:
            for path, instead in found.items():
                self._replace(change.plan, path, instead)
        return change.transaction.id if change.transaction else None

    def _replace(self, plan: Plan, path: str, instead: Node | Sifted | None) -> None:
        if not isinstance(instead, Node):
            plan.overrule(path, instead.kept if instead else None)
            return
        plan.overrule(path)
        if instead.kind is not Kind.FILE or self._journal.store.is_intact(instead.digest or ""):
            # Git reads a file that is as new as its index, and would then see that the two differ.
            date = min(instead.mtime_ns, time.time_ns() - 2 * 10**9)
            plan.put(path, instead._replace(shared_inode=None, mtime_ns=date))

    def restore(self, command: Author, deletions: Sequence[Put]) -> list[str]:
        """Bring back guarded paths that a command deleted, and give them. This blocks."""
        if not deletions:
            return []
        author = replace(command, client=DESKHAND, summary=f"Put back after: {command.summary}")
        try:
            with self._journal.changing(author, [step.path for step in deletions], origin=Origin.GUARD) as change:
                inverses = Inverses(change.plan, self._journal.store, self._journal.records, skips_conflicts=True)
                for step in sorted(deletions, key=lambda step: step.path):
                    inverses.take_back(step)
        except (OSError, ToolError):
            log.exception("What a command deleted could not be put back")
            return []
        return [step.path for step in deletions]

    def ask_about(self, command: Author, found: Unvouched) -> None:
        """For what may be the person's own, and so is left where it is unless they say otherwise."""

        async def take_out() -> None:
            still_there = {path: instead for path, instead in found.items() if os.path.lexists(path)}
            await asyncio.to_thread(self.take_out, command, still_there)

        item = inbox.Item(
            "\0".join(["appeared", command.session, *sorted(found)]),
            inbox.Kind.REQUEST,
            "Set aside what appeared while a sandboxed command ran:\n" + "\n".join(found),
            *(command.client, command.session, command.tool),
            reason="These are run outside the sandbox later. If you made them, keep them. If not, the command did.",
            choices=("Set aside", "Keep"),
            seconds=DAY,
            grant=take_out,
            has_lapsed=lambda: not any(map(os.path.lexists, found)),
        )
        with contextlib.suppress(Refused):
            self._inbox.post(item)

    def offer(self, command: Author, new: Withheld, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """Leave a request that shows the content. `first` stops a program that could change what is let in."""
        if new.paths:
            self._audit("set_aside", command.client, command.session, ", ".join(new.paths))
        if not new.shown:
            return
        withheld, stops = Withheld(), [first] if first else []
        self._asking = {session: asked for session, asked in self._asking.items() if not asked[0].resolved.is_set()}
        if earlier := self._asking.get(command.session):
            self._inbox.withdraw(earlier[0])
            withheld, stops = earlier[1], stops + earlier[2]
        withheld.add(new)

        async def let_in() -> None:
            for stop in stops:
                await stop()
            await asyncio.to_thread(self._let_in, withheld)

        content = "\n\n".join(withheld.shown.values())
        if len(content) > SHOWN_LIMIT:
            commands = ", ".join(f"`deskhand diff {one}`" for one in withheld.transactions)
            content = "\n".join([f"This is too long to show here. Read it first with {commands}.", *withheld.paths])
        item = inbox.Item(
            "\0".join(
                ["let in", command.session, hashlib.sha256(content.encode()).hexdigest(), *withheld.transactions]
            ),
            inbox.Kind.REQUEST,
            f"Let in what an agent wrote:\n\n{content}",
            *(command.client, command.session, command.tool),
            reason="Your editor, shell or git runs these later, outside the sandbox."
            + " Letting them in stops the command." * bool(stops),
            choices=("Let in", "Leave out"),
            seconds=DAY,
            grant=let_in,
            has_lapsed=functools.partial(self._is_moot, withheld),
        )
        with contextlib.suppress(Refused):
            self._asking[command.session] = self._inbox.post(item), withheld, stops

    def _is_moot(self, withheld: Withheld) -> bool:
        """Whether the person has undone each command that wrote these, or let them in by undoing the set-aside."""

        def is_undone(transaction_id: str) -> bool:
            steps, undone, in_caches = self._journal.records.tally(transaction_id)
            return undone > 0 and undone >= steps - in_caches

        let_in = {path for one, paths in withheld.transactions.items() if is_undone(one) for path in paths}
        undone = set(filter(is_undone, set(withheld.made_by.values())))
        return all(path in let_in or withheld.made_by.get(path) in undone for path, _ in withheld.shown)

    def _let_in(self, withheld: Withheld) -> None:
        journal, person = self._journal, Author("undo", PERSON, "")
        newer = list(withheld.writes)
        for transaction_id, paths in reversed(withheld.transactions.items()):
            with contextlib.suppress(Conflict):  # It was undone by hand, or holds only older versions.
                select = functools.partial(undo.one, journal.records, transaction_id, None, undo.Choice((), newer[:]))
                journal.undo(person, select, skip_conflicts=True)
            # Excepting one of a repository's own files would except them all. An older hook is skipped as a conflict.
            newer += [path for path in paths if not os.path.isdir(path) and "/.git/" not in path]
        for path, (old, new) in withheld.writes.items():
            with journal.changing(Author("approve", PERSON, "", "Let in an agent's edit"), [path]) as change:
                if read(path) != old:
                    raise Conflict("file_revision_conflict", f"{printable(path)} has changed since this was asked.")
                change.plan.write(path, new)
        if settings := [(path, text) for path, text in withheld.settings if os.path.isfile(path)]:
            author = Author("approve", PERSON, "", "Let in git settings")
            with journal.changing(author, [path for path, _ in settings]) as change:
                for path, text in settings:
                    change.plan.overrule(path, change.plan.read(path).rstrip(b"\n") + b"\n" + text)
        self.vouching.approve((path, content) for (path, _), content in withheld.contents.items())
        self.indexes.release()
