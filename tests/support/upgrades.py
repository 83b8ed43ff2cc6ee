"""Killing Deskhand while it upgrades a released home folder, and checking that the next start opens it whole.

Besides the real migrations, each owner of tables gets one more, as a later release might, of the kind that has most to
lose: it takes every row out and puts it back.
It forks, so it runs as a program of its own: `python -m support.upgrades [STRIDE]` kills at every STRIDE-th moment.
"""

import contextlib
import logging
import os
import re
import signal
import sqlite3
import sys
import time

from deskhand.base.database import Database
from deskhand.packs import packs
from support import old_state
from support.fault_injection import Moments, in_a_life


def rebuilding(migrations):
    tables = re.findall(r"CREATE TABLE (\w+)", " ".join(migrations))
    steps = (
        "CREATE TABLE aside_{0} AS SELECT * FROM {0}",
        "DELETE FROM {0}",
        "INSERT INTO {0} SELECT * FROM aside_{0}",
        "DROP TABLE aside_{0}",
    )
    return ";".join(step.format(table) for step in steps for table in tables)


def as_a_later_release(expected):
    migrate, clock, behind = Database.migrate, time.time, time.time() - expected["made_at"]
    Database.migrate = lambda database, owner, known: migrate(database, owner, [*known, rebuilding(known)])
    time.time = lambda: clock() - behind


def upgrade(home, expected, moment):
    """Gives the number of moments."""
    as_a_later_release(expected)
    moments = Moments(moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
    moments.counting = True
    old_state.opened(home)
    return moments.passed


def recover(home, expected):
    as_a_later_release(expected)
    with contextlib.closing(old_state.opened(home)) as desk:
        assert not [table for table in old_state.rows(home) if table.startswith("aside_")]
        old_state.check_whole(desk, expected)
    for path in home.rglob("*.db"):
        with contextlib.closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return True


def killed_at(archive, moment):
    with old_state.the_place() as home:
        expected = old_state.unpack(archive, home)
        moments = in_a_life(upgrade, home, expected, moment)
        assert in_a_life(recover, home, expected)
    return moments


def main(stride=1):
    packs()
    logging.disable()
    os.environ["HOME"], archive = str(old_state.HOME), old_state.RELEASED / "home-0.1.0.tar.xz"
    moments = killed_at(archive, None)
    for moment in (chosen := range(1, moments + 1, int(stride))):
        print(f"Round {moment}: upgrade, moment {moment} of {moments}", file=sys.stderr)
        assert killed_at(archive, moment) is None
    print(f"{len(chosen):4} upgrade: killed: opened whole")


if __name__ == "__main__":
    main(*sys.argv[1:])
