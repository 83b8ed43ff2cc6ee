import subprocess
import sys

import pytest

from support.disk import Sleeper

# In a process of its own, since adopting cannot be taken back.
PROGRAM = """
import os, subprocess, sys, time
from deskhand import host
from deskhand.host.macos.lineage import MarkedLineage

lineage = MarkedLineage() if sys.argv[1] == "marked" else host.new_lineage()
variables = os.environ | lineage.adopt()
subprocess.run(["sh", "-c", sys.argv[2] + " >/dev/null &"], env=variables, start_new_session=True)
print(*lineage.members())
"""


@pytest.mark.parametrize("kind", ["this system", "marked"])
def test_an_orphan_in_another_session_is_a_member_and_a_stranger_is_not(kind):
    orphan, stranger = Sleeper(), subprocess.Popen(str(Sleeper()).split())
    try:
        members = subprocess.check_output([sys.executable, "-c", PROGRAM, kind, str(orphan)], text=True).split()
        assert members == [str(process.pid) for process in orphan.processes()] != []
    finally:
        for process in (stranger, *orphan.processes()):
            process.kill()
        stranger.wait()


@pytest.mark.parametrize("environ", ["return {}", "raise SystemError"])
def test_an_orphan_whose_environment_cannot_be_read_is_known_by_its_session(environ):
    program = f"""
import psutil, subprocess, sys
from deskhand.host.macos.lineage import MarkedLineage

def environ(self):
    {environ}

psutil.Process.environ = environ
(lineage := MarkedLineage()).adopt()
with subprocess.Popen(["sh", "-c", sys.argv[1] + " >/dev/null &"], start_new_session=True) as shell:
    lineage.started(shell.pid)
print(*lineage.members())
"""
    orphan = Sleeper()
    try:
        members = subprocess.check_output([sys.executable, "-c", program, str(orphan)], text=True).split()
        assert members == [str(process.pid) for process in orphan.processes()] != []
    finally:
        for process in orphan.processes():
            process.kill()
