"""Catching calls that block, when they are made on the thread of a running Deskhand's event loop."""

import asyncio
import functools
import os
import shutil
import subprocess
import time
import traceback

from deskhand.base.database import Database

BLOCKING = (
    *((time, "sleep"), (os, "fsync"), (os, "walk"), (shutil, "rmtree"), (shutil, "copytree"), (shutil, "copyfile")),
    *((subprocess.Popen, "communicate"), (subprocess.Popen, "wait"), (Database, "write")),
)
serving, caught = set(), []


def _watched(function):
    @functools.wraps(function)
    def watched(*arguments, **options):
        if asyncio._get_running_loop() in serving:
            own = [frame for frame in traceback.extract_stack() if "/src/deskhand/" in frame.filename]
            places = (f"{frame.filename.partition('/src/deskhand/')[2]}:{frame.lineno}" for frame in own[-4:])
            caught.extend([f"{function.__name__} at {' > '.join(places)}"] if own else [])
        return function(*arguments, **options)

    vars(watched).update(vars(function) if hasattr(function, "__dict__") else {})
    return watched


def install():
    for owner, name in BLOCKING:
        setattr(owner, name, _watched(getattr(owner, name)))
