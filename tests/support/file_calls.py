"""Tries file calls in the current folder, in every spelling and failing in every way, and prints what each gave.

Run inside and outside a recording, it must print the same. Standard library only.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import resource
import signal
import socket
import sqlite3
import stat
import struct
import subprocess
import tempfile
import threading

libc = ctypes.CDLL(None, use_errno=True)
WRITE, CREATE = os.O_WRONLY, os.O_WRONLY | os.O_CREAT
AT_FDCWD, FOLLOW, EMPTY_PATH = -100, 0x400, 0x1000


def c(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def about(path):
    status = os.lstat(path)
    return stat.filemode(status.st_mode), status.st_nlink, 0 if stat.S_ISDIR(status.st_mode) else status.st_size


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text="x", flags=CREATE | os.O_TRUNC, mode=0o666, **options):
    descriptor = os.open(path, flags, mode, **options)
    try:
        return os.write(descriptor, text.encode()), descriptor, fcntl.fcntl(descriptor, fcntl.F_GETFL) & ~os.O_NOFOLLOW
    finally:
        os.close(descriptor)


def openat2(base, path, flags, resolve):
    how = struct.pack("QQQ", flags, 0o600 if flags & os.O_CREAT else 0, resolve)
    os.close(c(libc.syscall(437, base, path.encode(), how, ctypes.c_size_t(24))))


def with_umask(mask, make):
    before = os.umask(mask)
    try:
        make()
    finally:
        os.umask(before)


def close_on_exec():
    kept, closed = c(libc.open(b"old", WRITE)), c(libc.open(b"old", WRITE | os.O_CLOEXEC))
    flags = [fcntl.fcntl(descriptor, fcntl.F_GETFD) for descriptor in (kept, closed)]
    os.close(kept), os.close(closed)
    return flags


def unnamed_then_linked():
    descriptor = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o640)
    os.write(descriptor, b"one")
    c(libc.linkat(AT_FDCWD, f"/proc/self/fd/{descriptor}".encode(), AT_FDCWD, b"named", FOLLOW))
    os.write(descriptor, b"two")
    os.fchmod(descriptor, 0o600)
    os.close(descriptor)
    return read("named"), about("named")


def mapped():
    with open("mapped", "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    memory[:3] = b"NEW"
    memory.close()
    return read("mapped")


def locks():
    with open("lock", "w") as first, open("lock", "w") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        try:
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            first.close()
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return "held, then free"
    return "never held"


def pipe_with_a_late_reader():
    heard = []
    (reader := threading.Timer(0.1, lambda: (os.mkdir("meanwhile"), heard.append(read("pipe"))))).start()
    write("pipe", "through", WRITE)
    reader.join()
    return heard


def pipe_cut_short_by_a_signal():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    return c(libc.open(b"pipe", WRITE))


def runs_what_it_just_wrote():
    for _ in range(30):
        write("script", "#!/bin/sh\n", mode=0o755)
        subprocess.run(["./script"], check=True)


def database():
    connection = sqlite3.connect("data.db", isolation_level=None)
    connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1); VACUUM")
    rows = connection.execute("SELECT * FROM t").fetchall()
    connection.close()
    return rows


def out_of_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        write("old", flags=WRITE)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def by_descriptor(path, flags, use):
    descriptor = os.open(path, flags)
    try:
        return use(descriptor)
    finally:
        os.close(descriptor)


def bound():
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    os.rename("socket", "socket2")
    os.unlink("socket2")


def through_temp():
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(os.getcwd(), f"{folder}/work")
        write(f"{folder}/work/folder/../detour", "around")
        write(f"{folder}/own")
        os.chmod(f"{folder}/own", 0o400)
        return read("detour"), about(f"{folder}/own")


def in_threads():
    threads = [threading.Thread(target=lambda n=n: [write(f"t{n}-{m}") for m in range(20)]) for n in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    return sum(name.startswith("t") for name in os.listdir())


def dated(change):
    change()
    return os.stat("new").st_mtime_ns


CALLS = """
write("new"), about("new")
write("new", flags=CREATE | os.O_EXCL)
write("old", "more", WRITE | os.O_APPEND), read("old")
write("missing", flags=WRITE)
write("missing/a")
write("old/a")
write("old/")
write("slash/")
write("folder")
write("folder/.")
write("")
write("n" * 300)
write("d/" * 3000)
write(b"caf\\xe9 \\n|")
c(libc.open(ctypes.c_void_p(8), CREATE, 0o600))
write("link", "via"), read("old")
write("link", flags=WRITE | os.O_NOFOLLOW)
write("dangling", flags=CREATE | os.O_EXCL)
write("dangling"), about("nowhere")
write("loop")
write("loop/a")
write("to_folder/made"), about("folder/made")
write("to_folder/../beside"), about("beside")
write("/proc/self/cwd/by_proc"), about("by_proc")
write("/proc/thread-self/root" + os.getcwd() + "/by_root"), about("by_root")
by_descriptor("twin", os.O_RDONLY, lambda n: write(f"/dev/fd/{n}", "reopened")), read("other_twin")
by_descriptor("folder", os.O_RDONLY, lambda n: write("at", dir_fd=n)), about("folder/at")
by_descriptor("old", os.O_RDONLY, lambda n: write("at", dir_fd=n))
write("at", dir_fd=99)
by_descriptor("emptied", os.O_RDONLY | os.O_TRUNC, lambda _: None), about("emptied")
by_descriptor("made_to_read", os.O_RDONLY | os.O_CREAT, lambda n: os.read(n, 1))
write("locked", mode=0o400), about("locked")
write("/dev/null"), write("/dev/stderr", "", WRITE)[0]
write("/dev/full")
with_umask(0o077, lambda: write("private")), about("private")
with_umask(0o027, lambda: os.mkdir("group")), about("group")
with_umask(0o002, lambda: os.mkfifo("pipe")), about("pipe")
close_on_exec()
out_of_descriptors()
openat2(AT_FDCWD, "by_openat2", CREATE, 0), about("by_openat2")
openat2(AT_FDCWD, "link", WRITE, 0x04)
openat2(AT_FDCWD, "../escape", CREATE, 0x08)
openat2(AT_FDCWD, "/folder/rooted", CREATE, 0x10), about("folder/rooted")
openat2(AT_FDCWD, "old", os.O_RDONLY, 0)
unnamed_then_linked()
mapped()
locks()
write("pipe", flags=WRITE | os.O_NONBLOCK)
pipe_with_a_late_reader()
pipe_cut_short_by_a_signal()
runs_what_it_just_wrote()
database()
bound()
through_temp()
in_threads()
os.truncate("long", 2), read("long")
os.truncate("folder", 0)
os.truncate("long", -1)
os.mkdir("folder")
os.mkdir("dangling")
os.mkdir("made/"), about("made")
os.mkdir(".")
os.mkdir("/")
os.rmdir("folder")
os.rmdir("old")
os.rmdir("to_folder/")
os.rmdir(".")
os.rmdir("made/")
os.unlink("folder")
os.unlink("missing")
os.unlink("old/")
os.unlink("doomed")
os.mknod("node", 0o600), about("node")
os.symlink("anything", "old")
os.symlink("", "empty")
os.symlink("a/../b", "fresh"), os.readlink("fresh")
os.link("old", "second"), about("old")
os.link("link", "second_link", follow_symlinks=False), about("second_link")
c(libc.linkat(AT_FDCWD, b"link", AT_FDCWD, b"third", FOLLOW)), about("third")
os.link("folder", "second_folder")
os.link("missing", "other")
os.rename("old", "second"), about("old")
os.rename("new", "folder")
os.rename("folder", "new")
os.rename("folder", "folder/inside")
os.rename("group", "folder")
os.rename("missing", "other")
os.rename("new/", "other")
os.rename("empty_folder", "group"), about("group")
os.rename("moved", "replaced"), read("replaced")
c(libc.renameat2(AT_FDCWD, b"new", AT_FDCWD, b"old", 1))
c(libc.renameat2(AT_FDCWD, b"replaced", AT_FDCWD, b"folder", 2)), read("folder"), about("replaced/made")
c(libc.renameat2(AT_FDCWD, b"new", AT_FDCWD, b"missing", 2))
os.chmod("link", 0o4751), about("old")
os.chmod("missing", 0o600)
os.chmod("replaced/", 0o700), about("replaced")
by_descriptor("long", os.O_RDONLY, lambda n: os.fchmod(n, 0o604)), about("long")
os.fchmod(99, 0o600)
c(libc.fchmodat(AT_FDCWD, b"link", 0o600, 0x100))
os.chown("long", -1, -1), os.lchown("link", -1, -1)
dated(lambda: os.utime("new", ns=(1, 1_000_000_123)))
dated(lambda: c(libc.utimes(b"new", struct.pack("4l", 1, 2, 3, 4))))
dated(lambda: by_descriptor("new", os.O_RDONLY, lambda n: os.utime(n, (5, 6))))
os.utime("link", (7, 8), follow_symlinks=False), os.lstat("link").st_mtime
os.utime("missing")
os.setxattr("long", "user.a", b"1"), os.getxattr("long", "user.a")
os.setxattr("long", "user.a", b"2", os.XATTR_CREATE)
os.removexattr("long", "user.a"), os.listxattr("long")
os.removexattr("long", "user.a")
os.access(".", os.W_OK), os.statvfs(".").f_flag & os.ST_RDONLY
"""


def furnish(folder):
    for name in ("old", "mapped", "twin", "emptied", "long", "doomed", "moved", "replaced"):
        (folder / name).write_text(f"the {name} file")
    os.link(folder / "twin", folder / "other_twin")
    for name in ("folder", "empty_folder"):
        (folder / name).mkdir()
    for name, target in {"link": "old", "dangling": "nowhere", "loop": "loop", "to_folder": "folder"}.items():
        (folder / name).symlink_to(target)


if __name__ == "__main__":
    for call in CALLS.strip().splitlines():
        try:
            gave = eval(call)
        except OSError as error:
            gave = errno.errorcode[error.errno]
        print(call, "->", gave)
