import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from deskhand.host.event_kit import EventKit
from deskhand.host.scripting import Scripting
from deskhand.packs.apps import adapter
from deskhand.packs.apps.pack import ADAPTERS, Apps

ZONE = "Europe/Madrid"
OSASCRIPT = r"""#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\0' {world} "$4" "$(cat)" >&3
read -r code <&3
cat <&3 >&$((code + 1))
exit "$code"
"""


class World:
    """The stand-in's apps. `world["com.apple.iCal"]` reads one, and `with world as data` changes them."""

    def __init__(self, path):
        self.path = path

    def read(self):
        return json.loads(self.path.read_text())

    def __getitem__(self, bundle_id):
        return self.read()["apps"][bundle_id]

    def __enter__(self):
        self._data = self.read()
        return self._data

    def __exit__(self, *_):
        self.path.write_text(json.dumps(self._data))


@pytest.fixture(scope="module")
def stand_in_port():
    command = [shutil.which("node"), Path(__file__).with_name("osascript.cjs")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={"TZ": ZONE}) as server:
        yield int(server.stdout.readline())
        server.terminate()


@pytest.fixture
def world(desk, stand_in_port, monkeypatch):
    calendars = [
        {"name": "Home", "writable": True, "events": []},
        {"name": "Holidays", "writable": False, "events": []},
    ]
    mail = {name: {"messages": []} for name in ("inbox", "draftsMailbox", "sentMailbox")}
    mail["signatures"] = [{"content": "-- Sent from home"}]
    apps = {
        "com.apple.iCal": {"calendars": calendars},
        "com.apple.reminders": {"lists": [{"id": name, "name": name, "reminders": []} for name in ("Inbox", "Shop")]},
        "com.apple.Notes": {"accounts": [{"name": "iCloud", "folders": [{"id": "f1", "name": "Notas", "notes": []}]}]},
        "com.apple.mail": mail | {"accounts": [{"name": "Home", "emailAddresses": ["me@home.test"], "enabled": True}]},
        "com.apple.finder": {"selection": []},
        "com.apple.Preview": {"documents": []},
        "com.apple.systempreferences": {"panes": [{"id": "pane.sound", "name": "Sound"}], "currentPane": None},
    }
    world = World(desk.home / "world.json")
    world.path.write_text(json.dumps({"apps": apps, "count": 0, "sent": 0, "shown": [], "attaching": []}))
    program = desk.home / "osascript"
    program.write_text(OSASCRIPT.format(port=stand_in_port, world=shlex.quote(str(world.path))))
    program.chmod(0o755)
    desk.configure(desktop={"apps": [one.name for one in ADAPTERS]}).services.get(Apps).scripting = Scripting(
        str(program)
    )
    desk.services.get(Apps).event_kit = EventKit(())
    monkeypatch.setattr(adapter, "READ_BACK_TRIES", 1)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", ZONE)
        time.tzset()
        yield world
    time.tzset()


@pytest.fixture
def event_kit(desk, world):
    with world as data:
        data["status"] = 3
    program = [sys.executable, "-P", str(Path(__file__).with_name("event_kit.py")), str(world.path)]
    desk.services.get(Apps).event_kit = EventKit(["env", f"TZ={ZONE}", *program])


@pytest.fixture(params=["scripts", pytest.param("event_kit", marks=pytest.mark.slow)])
def either_way(request, world):
    if request.param == "event_kit":
        request.getfixturevalue("event_kit")
