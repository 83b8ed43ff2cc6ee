"""The fork server's program, with recorders that are killed, or whose disk fills, at the moment that FAULT gives."""

import contextlib
import os
import signal
from pathlib import Path

from deskhand.processes import reaper
from deskhand.sandbox import recorder, supervisor

FAULT, MOMENT, HOME = os.environ["FAULT"].split(" ", 2)
passed = 0


def pass_a_moment():
    global passed
    if (passed := passed + 1) != int(MOMENT):
        return
    if FAULT == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    with contextlib.suppress(OSError), open(f"{HOME}/ballast", "wb", 0) as file:
        while True:
            file.write(bytes(1 << 16))


def counted(function):
    def call(*arguments, **options):
        pass_a_moment()
        result = function(*arguments, **options)
        pass_a_moment()
        return result

    return call


class Faulty(recorder.Recorder):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        for name in ("write", "link", "unlink", "rmdir", "mkdir", "chmod", "read"):
            setattr(os, name, counted(getattr(os, name)))

    def finish(self):
        super().finish()
        if MOMENT == "0" and passed:
            Path(HOME, "moments").write_text(str(passed))


supervisor.Recorder = Faulty
reaper.main(supervisor.children_for)
