"""A process is killed at each point of a batch in turn, and the next one to start must find it whole or absent."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.desk import Desk
from support.disk import put, snapshot

DYING = """
import itertools, os, signal, sys
from deskhand import host
from deskhand.base.database import Database
from deskhand.base.events import Events
from deskhand.base.settings import Undo
from deskhand.base.state import State
from deskhand.journal.journal import Journal
from deskhand.journal.records import Author
from deskhand.workspace.index import FileIndex

for point in sys.stdin:  # A copy of this process for each, so that Python starts once.
    if not (pid := os.fork()):
        break
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
else:
    sys.exit()

work, state, calls = sys.argv[1], State(), itertools.count(-int(point))
journal = Journal(state, Database(state.database), host.new_disk(), FileIndex(None), Undo, Events(), None)

def mortal(function):
    def call(*arguments, **options):
        result = function(*arguments, **options)
        if next(calls) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return call

with journal.changing(Author("batch", "tester", ""), [work]) as change:
    change.plan.write(f"{work}/edited.txt", b"new")
    change.plan.write(f"{work}/linked.txt", b"rewritten under its inode")
    change.plan.write(f"{work}/made/deep.txt", b"new")
    change.plan.move(f"{work}/made", f"{work}/moved", overwrite=False)
    change.plan.delete(f"{work}/tree", recursive=True)
    change.plan.write(f"{work}/made", b"a file where the folder was")
    for name in ("rename", "unlink", "rmdir", "mkdir", "fsync"):
        setattr(os, name, mortal(getattr(os, name)))
"""


@pytest.fixture
def dying(home):
    """Runs the batch, killed at a point, and gives its exit code."""
    command = [sys.executable, "-c", DYING, home / "work"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(point):
            print(point, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield run


def test_a_batch_killed_at_any_point_is_wholly_not_done(home, dying):
    desk = Desk(home)
    put(desk.work / "edited.txt", "old", 0o640)
    os.link(put(desk.work / "linked.txt", "old too"), desk.work / "twin.txt")
    put(desk.work / "tree/inner/file", "kept")
    before, half_done = snapshot(desk.work), 0
    for point in itertools.count():
        desk.close()
        shutil.rmtree(desk.state / "store")  # So that each run makes the same calls.
        code = dying(point)
        half_done += snapshot(desk.work) != before
        desk.restart()
        if code == 0:
            break
        assert (code, snapshot(desk.work), desk.ok("history")["transactions"]) == (-signal.SIGKILL, before, [])
    assert half_done > 10
    assert set(snapshot(desk.work)) == {"edited.txt", "linked.txt", "twin.txt", "moved", "moved/deep.txt", "made"}
    desk.ok("file_transaction_undo", since="1h")
    assert snapshot(desk.work) == before
    desk.close()
