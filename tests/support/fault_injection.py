"""Killing Deskhand, or filling its disk, at seeded moments, and checking that no byte is lost.

A moment is a change to the file system or a statement to the database. Each life of Deskhand is a forked process with
the real gate and packs, so this runs as a program of its own:
`python -m support.fault_injection kill|full FOLDER ROUNDS`.

`command` is compared and `recorded` is recorded, with the fault in the daemon. For `recorder` it is in the recorder.
"""

import collections
import contextlib
import itertools
import logging
import os
import pickle
import random
import shutil
import signal
import sqlite3
import sys
import traceback
from pathlib import Path

import psutil

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.errors import ToolError
from deskhand.packs import packs
from deskhand.sandbox import runner
from support.desk import Desk
from support.disk import put, snapshot, until

KINDS = ("write", "batch", "undo", "command", "recorded", "recorder", "migration")
COMMANDS = ("command", "recorded", "recorder")
SYSTEM_CALLS = ("rename", "replace", "unlink", "rmdir", "mkdir", "fsync", "chmod", "symlink", "link", "open")
ROUNDS_TO_A_SEED = 50
SETTINGS = {"profile": "trusted", "shell": {"enabled": True}, "memory": {"model": ""}}


def on_a_small_disk(folder):
    """What to put before the command, for `full`."""
    return ["bwrap", "--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", str(folder), "--die-with-parent"]


def furnish(work, chance):
    for name in ("notes.txt", "linked.txt", "tree/a.txt", "tree/inner/b.txt", "other/c.txt"):
        put(work / name, chance.randbytes(chance.randrange(1, 30_000)).hex(), chance.choice((0o644, 0o600, 0o755)))
    os.link(work / "linked.txt", work / "twin.txt")
    os.symlink("../notes.txt", work / "tree/link")


def batch(chance):
    text = chance.randbytes(chance.randrange(1, 40_000)).hex()
    actions = [{"type": "write", "path": name, "content": text} for name in ("notes.txt", "linked.txt", "new/d.txt")]
    actions += [{"type": "delete", "path": "tree", "recursive": True}]
    actions += [{"type": "move", "source": "other", "destination": "moved"}]
    chance.shuffle(actions)
    return "file_transaction_batch", {"actions": actions}


def call_for(kind, desk, chance, deadly_step):
    """The call that meets the fault, after what must come before it."""
    if kind == "write":
        path, mode = chance.choice(("notes.txt", "linked.txt", "new/d.txt")), chance.choice(("overwrite", "append"))
        return "write_file", {"path": path, "mode": mode, "content": chance.randbytes(50_000).hex()}
    if kind == "undo":
        tool, arguments = batch(chance)
        return "file_transaction_undo", {"transaction_id": desk.ok(tool, **arguments)["transaction_id"]}
    if kind in COMMANDS:
        steps = [
            "rm -rf tree",
            "seq 20000 >linked.txt",
            "mv other moved",
            "seq 9 >>notes.txt",
            "mv moved/c.txt twin.txt",
        ]
        steps += ["sed -i s/a/b/ notes.txt", "chmod 700 moved"]
        if deadly_step:
            steps.insert(deadly_step, f"kill -9 {os.getpid()}; sleep 60")
        return "run_command", {"command": "; ".join(steps)}
    return batch(chance)


class Moments:
    def __init__(self, chosen, fault):
        self.passed, self.counting, self._chosen, self._fault = 0, False, chosen, fault
        for name in SYSTEM_CALLS:
            setattr(os, name, self._counted(getattr(os, name)))
        connect = Database._connect

        def traced(database):
            (connection := connect(database)).set_trace_callback(self._pass)
            return connection

        Database._connect = traced

    def _counted(self, function):
        def counted(*arguments, **options):
            if function.__name__ != "open" or arguments[1] & (os.O_WRONLY | os.O_RDWR):
                self._pass()
            return function(*arguments, **options)

        return counted

    def _pass(self, statement=""):
        if self.counting and not statement.startswith(("SELECT", "PRAGMA")):
            self.passed += 1
            if self.passed == self._chosen:
                self._fault()


def in_a_life(work, *arguments):
    """What it gives, or None if the process was killed."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            os.write(writing, pickle.dumps(work(*arguments)))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        given = pipe.read()
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
    return pickle.loads(given) if given else None


def fill(ballast):
    with contextlib.suppress(OSError), open(ballast, "wb", 0) as file:
        while True:
            file.write(bytes(1 << 16))


def meet(home, fault, kind, seed, moment=None, deadly_step=0):
    """Gives the number of moments, and what Deskhand said of the call."""
    chance, ballast = random.Random(seed), home / "ballast"
    furnish(home / "work", chance)
    (home / "original").write_bytes(pickle.dumps(snapshot(home / "work")))
    moments = Moments(moment, lambda: fill(ballast) if fault == "full" else os.kill(os.getpid(), signal.SIGKILL))
    if kind == "recorder":
        runner.PROGRAM, os.environ["FAULT"] = "support.faulty_recorder", f"{fault} {moment or 0} {home}"
    if kind == "migration":
        (home / "before").write_bytes((home / "original").read_bytes())
        moments.counting = True
        Desk(home, settings=SETTINGS)
        return moments.passed, "not_executed"
    desk = Desk(home, settings=SETTINGS | {"undo": {"method": "compare" if kind == "command" else "auto"}})
    tool, arguments = call_for(kind, desk, chance, deadly_step)
    (home / "before").write_bytes(pickle.dumps(snapshot(desk.work)))
    moments.counting = kind != "recorder"
    error = desk.begin(tool, **arguments).exception(60)
    moments.counting = False
    ballast.unlink(missing_ok=True)
    assert error is None or (isinstance(error, ToolError) and error.code != "internal_error"), error
    said, now = error.outcome if error else "completed", snapshot(desk.work)
    assert said != "not_executed" or now == pickle.loads((home / "before").read_bytes()), error
    if kind == "recorder" and not moment:
        moments.passed = int((home / "moments").read_text())
    # Deskhand goes on working, and what it does next must not bury the record of this.
    assert desk.ok("run_command", command="echo on")["stdout"] == "on\n"
    assert desk.services.journal.records.unfinished() == []
    return moments.passed, str(said)


def recover(home, kind, after, said):
    desk = Desk(home, settings=SETTINGS)
    now, before = snapshot(desk.work), pickle.loads((home / "before").read_bytes())
    if kind not in COMMANDS:  # What a command had done when it was cut short stands, and can be undone.
        assert now in {"completed": [after], "not_executed": [before]}.get(said, [before, after]), said
    if kind in COMMANDS:
        desk.control("POST", "undo", since="1h")
    for transaction in desk.ok("history")["transactions"] if kind not in COMMANDS else ():
        desk.undo(transaction, force=True)
    assert snapshot(desk.work) == pickle.loads((home / "original").read_bytes())
    desk.close()
    with contextlib.closing(sqlite3.connect(desk.state / "deskhand.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return "done" if now == after != before else "not done" if now == before else "part done, and undone"


def _works_in(home):
    return any(str(home) in (process.info["cwd"] or "") for process in psutil.process_iter(["cwd"]))


def main(fault, folder, rounds):
    packs()
    logging.disable()
    kinds = [kind for kind in (KINDS if fault == "kill" else KINDS[:-1]) if not (host.MACOS and "record" in kind)]
    tally, home = collections.Counter(), Path(folder) / "home"
    os.environ["HOME"], known = str(home), {}

    def afresh(*plan):
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        return in_a_life(meet, home, fault, *plan)

    for number, kind in zip(range(int(rounds)), itertools.cycle(kinds)):
        if (key := (kind, number // ROUNDS_TO_A_SEED)) not in known:
            known[key] = afresh(*key)[0], snapshot(home / "work")
        moments, after = known[key]
        moment, step = (chance := random.Random(number)).randint(1, moments), 0
        if kind in ("command", "recorded") and fault == "kill" and number % 2:
            moment, step = None, chance.randint(1, 3)  # While a command runs, Deskhand itself passes no moment.
        print(f"Round {number}: {kind}, seed {key[1]}, moment {moment} of {moments}, step {step}", file=sys.stderr)
        _, said = (survived := afresh(*key, moment, step)) or (0, "unknown")
        if kind in COMMANDS:
            until(lambda: not _works_in(home))
        tally[kind, "killed" if survived is None else f"said {said}", in_a_life(recover, home, kind, after, said)] += 1
    for outcome, count in sorted(tally.items()):
        print(f"{count:4} {': '.join(outcome)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
