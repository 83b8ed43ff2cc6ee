"""Planning an undo: the inverses of steps, latest first."""

import contextlib
import stat
from collections.abc import Sequence

from deskhand.host.disk import Disk
from deskhand.journal.databases import Databases
from deskhand.journal.git import Git
from deskhand.journal.inverses import Inverses
from deskhand.journal.plan import Plan
from deskhand.journal.records import Recorded
from deskhand.journal.repositories import Repositories
from deskhand.journal.steps import Put, is_folder
from deskhand.workspace import descriptors

LOOK_INTO = stat.S_IRUSR | stat.S_IXUSR


def rewind(undo: Inverses, steps: Sequence[Recorded], git: Git, disk: Disk) -> list[str]:
    """Gives the databases that were left alone because a program has them open."""
    steps = sorted(steps, key=lambda recorded: recorded.order)
    repositories, databases = Repositories(undo, git, steps), Databases(undo, disk, [one.step for one in steps])
    with contextlib.ExitStack() as relock:
        for step in sorted((one.step for one in steps), key=lambda step: step.path):
            if isinstance(step, Put) and (left := step.after) and is_folder(left) and ~left.mode & LOOK_INTO:
                _unlock(undo.plan, step.path, left.mode, relock)
        for recorded in reversed(steps):
            if repositories.claims(recorded):
                continue
            undo.current, step = [recorded], recorded.step
            if step.path.endswith("-shm") and step.in_cache:
                if isinstance(step, Put) and step.before is None and not databases.is_open(step.path):
                    undo.take_back(step)
            elif step.in_cache or (isinstance(step, Put) and step.metadata_only):
                undo.take_back(step)
            elif why := databases.why_to_leave(step.path):
                undo.keep(step.path, why)
            else:
                undo.take_back(step)
        repositories.finish()
    return databases.in_use


def _unlock(plan: Plan, folder: str, mode: int, relock: contextlib.ExitStack) -> None:
    """Look into a folder that a step locked, for as long as the planning takes."""
    with contextlib.suppress(OSError):
        if (now := plan.described(folder)) and is_folder(now) and now.mode == mode:
            descriptors.chmod(folder, mode | LOOK_INTO)
            relock.callback(descriptors.chmod, folder, mode)
