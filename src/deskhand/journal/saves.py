"""Making one step of each save that took a detour, so that it can be merged, shown and chosen like any edit.

Git and many compilers delete a file and write a new one. Editors move it to a backup, write, and delete the backup.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deskhand.base.paths import ancestors
from deskhand.journal.records import Recorded
from deskhand.journal.steps import Kind, Put, Rename, is_folder


def joined(steps: Sequence[Recorded]) -> list[Recorded]:
    """One transaction's steps, in order. Those that are new have no id."""
    return _with_rewrites_joined(_without_backups(steps))


def _successions(steps: Sequence[Recorded]) -> Iterator[tuple[int, int]]:
    """Each pair of steps that follow one another at one path, with no move or removal of a folder above between."""
    latest: dict[str, int] = {}
    shifted: dict[str, int] = {}
    for index, one in enumerate(steps):
        step, earlier = one.step, latest.get(one.step.path)
        if earlier is not None and all(shifted.get(folder, -1) < earlier for folder in ancestors(step.path)):
            yield from [] if any(it.undone or it.elsewhere for it in (one, steps[earlier])) else [(earlier, index)]
        latest.pop(step.paths[0], None)
        latest[step.path] = index
        if isinstance(step, Rename) or is_folder(step.before):
            shifted |= dict.fromkeys(step.paths, index)


def _without_backups(steps: Sequence[Recorded]) -> list[Recorded]:
    """A file that is moved and then deleted was deleted where it was."""
    found: list[Recorded | None] = list(steps)
    for first, second in _successions(steps):
        move, removal = steps[first].step, steps[second].step
        if isinstance(move, Rename) and isinstance(removal, Put) and not (removal.after or is_folder(removal.before)):
            step = Put(move.source, removal.before, None, in_cache=move.in_cache)
            found[first], found[second] = replace(steps[first], step=step, id=0), None
    return list(filter(None, found))


def _with_rewrites_joined(steps: Sequence[Recorded]) -> list[Recorded]:
    found: list[Recorded | None] = list(steps)
    for first, second in _successions(steps):
        removal, creation = steps[first].step, steps[second].step
        if isinstance(removal, Put) and isinstance(creation, Put) and not (removal.after or creation.before):
            old, new = removal.before, creation.after
            if old and new and old.kind is new.kind is Kind.FILE:
                found[first], found[second] = None, replace(steps[second], step=replace(creation, before=old), id=0)
    return list(filter(None, found))
