"""A few rounds of what `benchmarks/run faults` does at length."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from deskhand import host
from support import fault_injection

pytestmark = pytest.mark.slow


def outcomes(program, *arguments, wrapper=()):
    command = [*wrapper, sys.executable, "-m", f"support.{program}", *arguments]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_a_kill_at_any_moment_loses_no_byte(home):
    said = outcomes("fault_injection", "kill", home, "49")
    assert (
        all(f"{kind}: killed" in said for kind in fault_injection.KINDS if "record" not in kind) and "part done" in said
    )
    assert host.MACOS or ("recorded: killed: part done" in said and "recorder: said completed: part done" in said)


@pytest.mark.linux
@pytest.mark.needs("sandbox")
def test_a_disk_that_fills_at_any_moment_loses_no_byte_and_the_reply_is_true(home):
    assert "said not_executed" in outcomes(
        "fault_injection", "full", home, "36", wrapper=fault_injection.on_a_small_disk(home)
    )


@pytest.mark.linux
@pytest.mark.needs("git")
@pytest.mark.usefixtures("home")
def test_a_kill_while_a_released_folder_is_upgraded_loses_no_row():
    assert int(outcomes("upgrades", "17").split()[0]) > 10
