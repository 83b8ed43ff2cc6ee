import contextlib
import errno
import fcntl
import os
import struct
from types import SimpleNamespace

import pytest

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.state import replace_file
from deskhand.host.macos.disk import MacDisk
from support.disk import put


def fclonefileat(source, _, destination, flags):
    """As its manual has it: the clone takes the source's mode, and an existing destination is an error."""
    try:
        with open(destination, "xb") as clone:
            clone.write(os.pread(source, 1 << 20, 0))
    except FileExistsError:
        return -1
    os.chmod(destination, os.fstat(source).st_mode)
    return 0


@pytest.fixture(params=["this system", "macOS stand-in", "macOS stand-in without clones"])
def disk(request):
    clone = (lambda *_: -1) if "without" in request.param else fclonefileat
    return host.new_disk() if request.param == "this system" else MacDisk(SimpleNamespace(fclonefileat=clone))


def test_a_clone_is_a_private_whole_copy_or_nothing(disk, home):
    with put(home / "source", "content", 0o755).open() as source:
        cloned = disk.clone(source.fileno(), str(copy := home / "copy"))
    assert copy.exists() == cloned
    assert not cloned or (copy.read_text(), copy.stat().st_mode & 0o777) == ("content", 0o600)


@pytest.mark.parametrize("count", [1, 100])
def test_flushing_passes_over_what_has_gone_and_does_not_wait_on_a_pipe(disk, home, count):
    os.mkfifo(home / "pipe")
    disk.flush([str(home / "pipe"), *(str(home / f"gone/{number}") for number in range(count))])
    assert os.listdir(home) == ["pipe"]


@pytest.mark.linux
@pytest.mark.parametrize("entries", [[(1, 7), (2, 7), (4, 5), (16, 7), (32, 0)], [(1, 7), (4, 7), (32, 5)]])
def test_what_is_made_in_a_shared_folder_gets_the_access_that_any_programs_file_would(desk, entries):
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry, 12345) for entry in entries)
    os.setxattr(desk.work, "system.posix_acl_default", access_list)
    (desk.work / "plain").mkdir()
    (desk.work / "plain/file").touch()
    desk.ok("write_file", path="made/file", content="")

    def access(name):
        return os.stat(path := desk.work / name).st_mode, {key: os.getxattr(path, key) for key in os.listxattr(path)}

    assert (access("made"), access("made/file")) == (access("plain"), access("plain/file"))


class MacAttributes:
    """As getxattr(2) has it: with no buffer, a call gives the size that it needs."""

    def __init__(self, **values):
        self.values = {name.encode(): value for name, value in values.items()} | {b"com.apple.provenance": b"1"}

    def _give(self, data, buffer):
        if buffer is not None:
            buffer.raw = data
        return len(data)

    def listxattr(self, _, buffer, size, options):
        return self._give(b"".join(name + b"\0" for name in self.values), buffer)

    flistxattr = listxattr

    def getxattr(self, _, name, buffer, size, position, options):
        return self._give(self.values[name], buffer)

    def fsetxattr(self, _, name, value, size, position, options):
        self.values[name] = value[: size.value]

    def fremovexattr(self, _, name, options):
        del self.values[name]


def test_on_macos_the_persons_attributes_are_read_and_set_and_the_systems_are_left():
    disk = MacDisk(system := MacAttributes(tags=b"family\0", empty=b""))
    assert disk.attributes("/file") == {"tags": b"family\0", "empty": b""}
    disk.set_attributes(3, {"comment": b"new"})
    assert system.values == {b"com.apple.provenance": b"1", b"comment": b"new"}


class MacDrive:
    """As fsync(2) and fcntl(2) have it: fsync reaches only the drive's cache, and F_FULLFSYNC empties all of that."""

    def __init__(self, monkeypatch):
        self.cached, self.ordered, self.stored, self.flushes, self.is_a_share = set(), set(), set(), 0, False
        self._fcntl = fcntl.fcntl
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", self.fcntl)
        monkeypatch.setattr(os, "fsync", lambda descriptor: self.cached.add(os.fstat(descriptor).st_ino))

    def fcntl(self, descriptor, request, *rest):
        if request not in (51, 85):
            return self._fcntl(descriptor, request, *rest)
        if self.is_a_share:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        os.fsync(descriptor)
        (self.stored if request == 51 else self.ordered).update(self.cached)
        self.flushes += request == 51
        return 0


def test_on_a_mac_many_files_get_past_the_drives_cache_with_one_flush(home, monkeypatch):
    drive, files = MacDrive(monkeypatch), [put(home / f"{number}.txt", "kept") for number in range(20)]
    MacDisk(object()).flush([*map(str, files), str(home / "gone")])
    assert (drive.stored, drive.flushes) == ({file.stat().st_ino for file in files}, 1)


@pytest.mark.parametrize("is_a_share", [False, True])
def test_on_a_mac_a_files_content_reaches_the_disk_before_its_name(desk, monkeypatch, is_a_share):
    file, drive = put(desk.work / "notes.txt", "old"), MacDrive(monkeypatch)
    drive.is_a_share = is_a_share
    replace_file(record := desk.home / "record", b"new")
    desk.ok("edit_file", path="notes.txt", old_string="old", new_string="new")
    assert {record.stat().st_ino, file.stat().st_ino} <= (drive.cached if is_a_share else drive.ordered)


def test_sqlite_is_told_to_get_past_a_macs_drive_cache(home):
    with contextlib.closing(Database(home / "data.db")) as database, database.write() as writer:
        assert writer.execute("PRAGMA fullfsync").fetchone()[0] == database.row("PRAGMA fullfsync")[0] == 1
