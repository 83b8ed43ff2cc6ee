"""What a series of steps comes to in the end."""

from collections.abc import Iterable

from deskhand.journal.steps import Put, Rename, Step, identical
from deskhand.workspace.tree import PathTree


def net(steps: Iterable[Step]) -> list[Step]:
    """Each path's successive changes joined into one, less those that came to nothing.

    This is for reading, not for undoing. What was made and then moved counts as made where it ended up.
    """
    joined: list[Step] = []
    latest: PathTree[Put] = PathTree()
    made: list[tuple[Put, PathTree[Put]]] = []
    any_moved = False
    for step in steps:
        if isinstance(step, Rename):
            any_moved = True
            put = latest.move(step.source, step.path).value
            if put is None or put.before is not None or put.after is None:
                joined.append(step)
            continue
        place = latest.make(step.path)
        if place.value and (place.value.path == step.path or place.value.before is None):
            place.value.after = step.after
        else:
            place.value = Put(step.path, step.before, step.after, in_cache=step.in_cache)
            joined.append(place.value)
            made += [(place.value, place)] if step.before is None else []
    for put, place in made if any_moved else ():
        put.path = place.path or put.path
    return [step for step in joined if isinstance(step, Rename) or not identical(step.before, step.after)]
