"""Telling which processes are this state folder's daemon. A pid on file proves nothing: it may have been reused."""

import contextlib
import os

import psutil

from deskhand.base.state import State


def find(state: State) -> list[psutil.Process]:
    """Those that run the daemon's module, as this user, on this folder. A signal to one checks its start time again."""
    found = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, SystemError):  # On macOS psutil raises the last now and then.
            process = psutil.Process(pid)
            words = process.cmdline()[1:]
            if words[:3] == ["-P", "-m", "deskhand.daemon"] and "--load" not in words:
                folder = process.uids().real == os.getuid() and process.environ().get("DESKHAND_HOME")
                if folder and os.path.realpath(folder) == os.path.realpath(state.folder):
                    found[pid] = process, process.ppid()
    # Between its fork and its exec, a daemon's child looks like the daemon.
    return [process for process, parent in found.values() if parent not in found]


def lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
