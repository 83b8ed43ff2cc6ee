"""Undo inside a git repository. Objects are only ever added back; refs and the index are what move.

Git rewrites its own files as it pleases, so they cannot be judged as the person's are. A refreshed index, a packed ref
and a longer reflog are no later edits.
"""

import itertools
import os
import re
from collections.abc import Mapping, Sequence

from deskhand.base.paths import within
from deskhand.journal import refs, stashes
from deskhand.journal.git import Git
from deskhand.journal.inverses import Inverses
from deskhand.journal.netting import net
from deskhand.journal.records import Recorded
from deskhand.journal.steps import Kind, Node, Put, Step, is_folder

_ONLY_ADDED = re.compile(r"(lfs/)?objects(/|$)|reftable/.*\.(ref|log)$|sharedindex\.")
_DERIVED = re.compile(r"objects/(info/(packs|commit-graph)|pack/multi-pack-index)")
_NOTES = re.compile(
    r"(logs|rr-cache|refs|branches)(/|$)|(FETCH_HEAD|ORIG_HEAD|COMMIT_EDITMSG|AUTO_MERGE|gc\.log|info/refs)$"
)
_PERSONS_WORK = ("HEAD", "refs", refs.PACKED, "reftable", "worktrees", "hooks", "config")
_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")


class Repositories:
    """Holds back the steps inside each repository, and plans their inverses together."""

    def __init__(self, undo: Inverses, git: Git, steps: Sequence[Recorded]) -> None:
        self._undo, self._plan, self._git = undo, undo.plan, git
        self._held: dict[str, list[Recorded]] = {}
        self._found: dict[tuple[str, str], str | None] = {}
        self._worked_in = self._checkouts_worked_in([one.step for one in steps if isinstance(one.step, Put)])

    def _checkouts_worked_in(self, steps: Sequence[Put]) -> list[str]:
        """The folders, and git folders, of the clones and worktrees that the steps made and the person has used."""
        made = {step.path for step in steps if step.before is None and is_folder(step.after)}
        found = []
        for folder in (path for path in made if re.search(r"/\.git(/worktrees/[^/]+)?$", path)):
            pointer = os.fsdecode((self._undo.read(f"{folder}/gitdir") or b"").strip()) or folder
            top = os.path.dirname(os.path.normpath(os.path.join(folder, pointer)))
            if (top in made or pointer != folder) and self._holds_persons_work(folder, steps):
                found += [top, folder]
        return found

    def claims(self, recorded: Recorded) -> bool:
        """Call for every step, latest first. False if it is not in a repository, and is the caller's to take back."""
        step = recorded.step
        if top := next((top for top in self._worked_in if within(step.path, top)), None):
            self._leave(top, [recorded])
            return True
        for folder in sorted((folder for folder in self._held if within(folder, step.path)), reverse=True):
            if isinstance(step, Put) and step.before is None and step.path == folder:
                self._remove(folder, [*self._held.pop(folder), recorded])
                return True
            if not (isinstance(step, Put) and is_folder(step.before) and is_folder(step.after)):
                self._take_back(folder, self._held.pop(folder))
                self._found.clear()
        if ".git/" in step.path and (found := self._repository_of(os.path.dirname(step.path), recorded.transaction_id)):
            self._held.setdefault(found, []).append(recorded)
            return True
        return False

    def finish(self) -> None:
        for folder in sorted(self._held, reverse=True):
            self._take_back(folder, self._held.pop(folder))

    def _repository_of(self, folder: str, transaction_id: str) -> str | None:
        """One that a transaction deleted is none for that transaction, however much of it has come back so far."""
        if ".git/" not in folder + "/":
            return None
        if (key := (transaction_id, folder)) not in self._found:
            above = self._repository_of(os.path.dirname(folder), transaction_id)
            is_one = folder.endswith(".git") or (
                above and folder.startswith((f"{above}/modules/", f"{above}/worktrees/"))
            )
            has_head = is_one and self._plan.look(f"{folder}/HEAD")
            self._found[key] = folder if has_head and "/logs/" not in folder[len(above or folder) :] else above
        return self._found[key]

    def _remove(self, folder: str, steps: Sequence[Recorded]) -> None:
        """The steps made this repository. It goes whole, unless the person has worked in it."""
        if self._holds_persons_work(folder, [one.step for one in steps if isinstance(one.step, Put)]):
            self._leave(folder, steps)
        else:
            self._plan.overrule(folder)
            self._found.clear()

    def _leave(self, folder: str, steps: Sequence[Recorded]) -> None:
        self._undo.current = list(steps)
        self._undo.conflict(folder)
        self._undo.keep(folder, "it holds later commits, branches, staged work, settings or hooks")

    def _holds_persons_work(self, folder: str, steps: Sequence[Put]) -> bool:
        left: dict[str, list[Node | None]] = {}
        for step in (step for step in steps if within(step.path, folder)):
            left.setdefault(step.path, []).append(step.after)

        def is_as_left(path: str) -> bool:
            return any(self._plan.matches(path, node) for node in left.get(path, ()))

        files = (found for name in _PERSONS_WORK for found in self._plan.tree(f"{folder}/{name}"))
        if any(node.kind is Kind.FILE and not path.endswith("/index") and not is_as_left(path) for path, node in files):
            return True
        index, place = f"{folder}/index", self._plan.place(folder)
        if place is None or self._plan.look(index) is None or is_as_left(index):
            return False
        staged = self._git.entries(place, self._undo.read(index))
        return all(staged != self._git.entries(place, self._undo.content(node)) for node in left.get(index, [None]))

    def _take_back(self, folder: str, steps: Sequence[Recorded]) -> None:
        restored = self._add_objects_back(folder, steps)
        began_at: dict[str, bytes | None] = {}
        for _, group in itertools.groupby(steps, lambda one: one.transaction_id):
            self._undo.current = latest_first = list(group)
            puts = net(one.step for one in reversed(latest_first) if isinstance(one.step, Put))
            files = {
                step.path[len(folder) + 1 :]: step
                for step in puts
                if isinstance(step, Put) and not is_folder(step.before or step.after)
            }
            if self._is_in_use(folder, files) and not self._undo.conflict(folder):
                continue
            if (log := files.get(stashes.LOG)) and not self._plan.matches(log.path, log.after):
                stashes.take_back(self._undo, folder, log)
                files = {name: step for name, step in files.items() if name not in (stashes.LOG, stashes.REF)}
                latest_first = [one for one in latest_first if one.step.path != log.path]
            refs.Refs(self._undo, self._git, folder, files, not restored, began_at).take_back()
            if index := files.get("index"):
                self._take_back_index(folder, index, checks_objects=not restored)
            for one in latest_first:
                self._undo.current = [one]
                self._take_back_other(one.step, one.step.path[len(folder) + 1 :], folder)

    def _is_in_use(self, folder: str, files: Mapping[str, Put]) -> bool:
        """Whether to move what is checked out would pull it from under the person: they are midway through a merge or
        a rebase, or have committed on the branch that the steps switched to.
        """
        head, log = files.get("HEAD"), files.get("logs/HEAD")
        if not (head or log):
            return False
        touched = {name.partition("/")[0] for name in files}
        if any(name not in touched and self._plan.look(f"{folder}/{name}") for name in _UNDER_WAY):
            return True
        if not (head and log and log.after):
            return False
        later = (self._undo.read(log.path) or b"")[log.after.size :].splitlines()
        return bool(later) and later[0].split()[:1] != later[-1].split()[1:2]

    def _add_objects_back(self, folder: str, steps: Sequence[Recorded]) -> bool:
        """Gives whether some were missing, and all of them are coming back."""
        restored, lost = False, len(self._undo.lost)
        for one in steps:
            step, name = one.step, one.step.path[len(folder) + 1 :]
            is_object = isinstance(step, Put) and _ONLY_ADDED.match(name) and not _DERIVED.match(name)
            if isinstance(step, Put) and is_object and step.before and self._plan.look(step.path) is None:
                self._undo.current, restored = [one], True
                self._undo.take_back(Put(step.path, step.before, None))
        return restored and lost == len(self._undo.lost)

    def _take_back_other(self, step: Step, name: str, folder: str) -> None:
        undo = self._undo
        is_file = isinstance(step, Put) and not is_folder(step.before or step.after)
        if is_file and (name in ("index", refs.PACKED) or refs.is_ref(name)):
            return
        if _ONLY_ADDED.match(name) and not _DERIVED.match(name):
            return
        if name == "shallow" and isinstance(step, Put) and step.after:
            return  # Objects that stay may lack their parents, which is what this file says.
        if name == "logs/refs/stash" and f"{folder}/refs/stash" in undo.kept:
            return
        if _NOTES.match(name) or _DERIVED.match(name):
            undo.take_back_if_untouched(step)
        elif name == "reftable/tables.list" and isinstance(step, Put) and not self._plan.matches(step.path, step.after):
            undo.conflict(step.path)
            undo.keep(step.path, "it holds later refs")
        else:
            undo.take_back(step)

    def _take_back_index(self, folder: str, step: Put, *, checks_objects: bool) -> None:
        undo, plan, git, path = self._undo, self._plan, self._git, step.path
        content, place = undo.read(path), plan.place(folder)
        is_as_left = plan.matches(path, step.after)
        sides = (undo.content(step.before), content if is_as_left else undo.content(step.after), content)
        is_known = (sides[0] is not None or not step.before) and (sides[1] is not None or not step.after)
        before, after, now = (git.entries(place, side) if place and is_known else None for side in sides)
        if before is None or after is None or now is None or place is None:
            undo.take_back(step)
            return
        changed = [name for name in before.keys() | after.keys() if before.get(name) != after.get(name)]
        wanted = {name: before.get(name, []) for name in changed if now.get(name) != before.get(name)}
        if any(now.get(name) != after.get(name) for name in wanted) and not undo.conflict(path):
            return
        blobs = [
            entry.split()[1] for entries in wanted.values() for entry in entries if not entry.startswith(b"160000")
        ]
        if checks_objects and blobs and not git.is_whole(place, blobs):
            undo.keep(path, "git has since removed what was staged", lost=True)
            return
        if wanted:
            undo.git[folder, "index"] = "what is staged goes back too"
        if now == after and (wanted or is_as_left):
            plan.put(path, step.before)
        elif wanted and content and (merged := git.with_entries(place, content, now, wanted)):
            plan.put(path, plan.node_for(merged, plan.look(path) or refs.REF_FILE))
        elif wanted:
            undo.take_back(step)
