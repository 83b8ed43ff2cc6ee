import ctypes
import os
import threading

import pytest

from deskhand import host
from deskhand.host.macos import file_events
from deskhand.workspace import descriptors
from deskhand.workspace.index import FileIndex
from support.disk import put, snapshot


class CoreServices:
    """After FSEvents.h: events come late, in order, on another thread, as C strings with their flags."""

    def __init__(self):
        self.names, self.flags, self.delivers, self._seen = {}, 0, True, {}

    def CFStringCreateWithCString(self, _, text, encoding):
        assert encoding == 0x08000100
        self.names[handle := len(self.names) + 1] = text.decode()
        return handle

    def CFArrayCreate(self, _, values, count, callbacks):
        return [self.names[values[n]] for n in range(count)]

    def FSEventStreamCreate(self, _, callback, context, folders, since, latency, flags):
        assert since == 2**64 - 1 and flags & 0x10
        self._callback, self._root, self._seen = callback, folders[0], snapshot(folders[0])
        return 1

    def after_mkdir(self, marker):
        now, before = snapshot(self._root), self._seen
        paths = [f"{self._root}/{name}" for name in now.keys() | before.keys() if now.get(name) != before.get(name)]
        self._seen, count = now, len(paths) + 1
        names = (ctypes.c_char_p * count)(*map(os.fsencode, [*paths, marker]))
        flags = (ctypes.c_uint32 * count)(*[self.flags] * len(paths), 0)
        if self.delivers:
            threading.Timer(0.01, self._callback, (None, None, count, names, flags, None)).start()

    def __getattr__(self, name):
        assert name in file_events.SIGNATURES
        return lambda *_: True


@pytest.fixture
def services(monkeypatch):
    services, mkdir = CoreServices(), os.mkdir

    def noticed(path, *arguments, **options):
        mkdir(path, *arguments, **options)
        if "/marker-" in str(path):
            services.after_mkdir(path)

    monkeypatch.setattr(os, "mkdir", noticed)
    return services


def looked_at(view, root):
    for folder, descriptor, inner in descriptors.descend(str(root)):
        inner.extend(view.listing(folder, descriptor).folders)
    return view


@pytest.fixture(params=["this system", "macOS stand-in"])
def view(request, home, services):
    put(home / "work/folder/a", "old")
    (own := home / "own").mkdir()
    index = FileIndex(
        (lambda root: host.new_file_events(root, str(own)))
        if request.param == "this system"
        else (lambda root: file_events.FsEvents(root, str(own), services))
    )
    view = index.view(str(home / "work"))
    assert view.changes() is None
    return looked_at(view, home / "work")


def test_events_name_where_to_look_once(view, home):
    put(home / "work/folder/a", "new")
    put(home / "work/made/deep/b")
    assert view.changes() == [str(home / "work/folder/a"), str(home / "work/made")]
    assert view.changes() == []


@pytest.mark.parametrize("view", ["macOS stand-in"], indirect=True)
@pytest.mark.parametrize("trouble", [{"flags": 0x01 | 0x04}, {"delivers": False}], ids=["dropped", "silent"])
def test_when_fsevents_may_have_missed_something_all_is_looked_at(view, home, services, trouble, monkeypatch):
    monkeypatch.setattr(file_events, "WAIT_SECONDS", 0.05 if "delivers" in trouble else 20)
    vars(services).update(trouble)
    put(home / "work/folder/a", "new")
    assert view.changes() is None


@pytest.mark.linux
@pytest.mark.parametrize("view", ["this system"], indirect=True)
@pytest.mark.parametrize("trouble", ["overflow", "replaced root", "watch limit"])
def test_when_inotify_may_have_missed_something_all_is_looked_at(view, home, trouble):
    if trouble == "overflow":
        with open("/proc/sys/fs/inotify/max_queued_events") as setting:
            for turn in range(int(setting.read()) + 2):
                os.utime(home / ("work/folder/a" if turn % 2 else "work/folder"))
    elif trouble == "replaced root":
        (home / "work").rename(home / "away")
        (home / "work").mkdir()
    else:
        view._root.events._limit = 2
        put(home / "work/more/a")
        looked_at(view, home / "work")
    assert view.changes() is None
