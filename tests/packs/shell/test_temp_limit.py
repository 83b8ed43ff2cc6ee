"""The limit on temporary files, while other programs fill and free the same disk."""

import os
import shutil
import time
from types import SimpleNamespace

import pytest

from deskhand.base.settings import MIB, Shell
from deskhand.host.sandbox import Confinement
from deskhand.sandbox.limits import WALK_SECONDS, Watchdog
from deskhand.workspace.index import FINE_TICK_NS
from support.disk import until


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=10_000 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


def watchdog_of(temp):
    watchdog = Watchdog(Shell(temp_mb=1), Confinement(str(temp), str(temp)))
    time.sleep(FINE_TICK_NS / 1e9)  # Files' times lag the clock by up to a tick.
    return watchdog


def fill(path):
    path.write_bytes(os.urandom(2 * MIB))


def test_a_command_is_not_stopped_for_earlier_files_and_what_others_write(tmp_path, disk):
    fill(tmp_path / "earlier")
    watchdog = watchdog_of(tmp_path)
    for _ in range(2):
        disk.free -= 500 * MIB
        assert watchdog.excess([]) is None
    fill(tmp_path / "more")
    disk.free -= 2 * MIB
    assert "shell.temp_mb" in watchdog.excess([])


def test_space_that_others_free_does_not_hide_a_commands_first_files(tmp_path, disk):
    watchdog = watchdog_of(tmp_path)
    fill(tmp_path / "big")
    disk.free += 500 * MIB
    assert "shell.temp_mb" in watchdog.excess([])


def test_space_that_others_free_does_not_hide_its_later_files(tmp_path, disk):
    watchdog = watchdog_of(tmp_path)
    assert watchdog.excess([]) is None
    fill(tmp_path / "big")
    disk.free += 500 * MIB
    assert "shell.temp_mb" in until(lambda: watchdog.excess([]), WALK_SECONDS + 10)
