"""FSEvents. Its events arrive late, so each `drain` makes a file of its own and waits to hear of that."""

import contextlib
import ctypes
import errno
import os
import secrets
import threading
from ctypes import POINTER, c_char_p, c_double, c_long, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from deskhand.base.paths import within

SERVICES = "/System/Library/Frameworks/CoreServices.framework/CoreServices"
SINCE_NOW, UTF8 = 0xFFFFFFFFFFFFFFFF, 0x08000100
NO_DEFER, WATCH_ROOT, FILE_EVENTS = 0x02, 0x04, 0x10
# Events were dropped or merged, the ids wrapped, the root moved, or a disk came or went.
LOST = 0x01 | 0x02 | 0x04 | 0x08 | 0x20 | 0x40 | 0x80
LATENCY_SECONDS, WAIT_SECONDS, PATH_LIMIT = 0.01, 1.0, 50_000

Callback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, POINTER(c_char_p), POINTER(c_uint32), c_void_p)
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "CFStringCreateWithCString": (c_void_p, c_void_p, c_char_p, c_uint32),
    "CFArrayCreate": (c_void_p, c_void_p, POINTER(c_void_p), c_long, c_void_p),
    "CFRelease": (None, c_void_p),
    "dispatch_queue_create": (c_void_p, c_char_p, c_void_p),
    "dispatch_release": (None, c_void_p),
    "FSEventStreamCreate": (c_void_p, c_void_p, Callback, c_void_p, c_void_p, c_uint64, c_double, c_uint32),
    "FSEventStreamSetDispatchQueue": (None, c_void_p, c_void_p),
    "FSEventStreamStart": (ctypes.c_bool, c_void_p),
    **dict.fromkeys(("FSEventStreamStop", "FSEventStreamInvalidate", "FSEventStreamRelease"), (None, c_void_p)),
}


def _load() -> Any:
    library = ctypes.CDLL(SERVICES)
    for name, (result, *arguments) in SIGNATURES.items():
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


class FsEvents:
    def __init__(self, root: str, own_folder: str, system: Any = None) -> None:
        if os.stat(root).st_dev != os.stat(own_folder).st_dev:
            raise OSError(errno.EXDEV, "Events keep their order only within one disk")
        self._system, self._root, self._own = system or _load(), root, own_folder
        self._heard = threading.Condition()
        self._paths: set[str] | None = set()
        self._awaited: str | None = None
        self._works = True
        self._callback = Callback(self._receive)
        names = [self._system.CFStringCreateWithCString(None, os.fsencode(path), UTF8) for path in (root, own_folder)]
        if not all(names):
            raise OSError(errno.EILSEQ, "The path is not UTF-8")
        array = self._system.CFArrayCreate(None, (c_void_p * 2)(*names), 2, None)
        flags = NO_DEFER | WATCH_ROOT | FILE_EVENTS
        self._stream = self._system.FSEventStreamCreate(
            None, self._callback, None, array, SINCE_NOW, LATENCY_SECONDS, flags
        )
        for made in (array, *names):
            self._system.CFRelease(made)
        if not self._stream:
            raise OSError(errno.EIO, "FSEvents made no stream")
        self._queue = self._system.dispatch_queue_create(b"deskhand.file-events", None)
        self._system.FSEventStreamSetDispatchQueue(self._stream, self._queue)
        if not self._system.FSEventStreamStart(self._stream):
            self._release()
            raise OSError(errno.EIO, "FSEvents did not start")

    def _receive(self, _stream: int, _info: int, count: int, paths: Any, flags: Any, _ids: int) -> None:
        with self._heard:
            for path, flag in ((os.fsdecode(paths[n]).rstrip("/"), flags[n]) for n in range(count)):
                if path == self._awaited:
                    self._awaited = None
                    self._heard.notify_all()
                if within(path, self._own) and not flag & LOST:
                    continue
                # A path that is not under the root is under another spelling of it.
                if flag & LOST or not within(path, self._root) or len(self._paths or ()) > PATH_LIMIT:
                    self._paths = None
                elif self._paths is not None:
                    self._paths.add(path)

    def watch(self, folder: str, descriptor: int) -> None:
        """One stream covers the whole tree, except for a disk that is mounted inside it."""
        if os.fstat(descriptor).st_dev != os.stat(self._own).st_dev:
            self._works = False

    def drain(self) -> set[str] | None:
        if not self._works:
            return None
        marker = f"{self._own}/marker-{secrets.token_hex(8)}"
        with self._heard:
            self._awaited = marker
            with contextlib.suppress(OSError):
                os.mkdir(marker)
                os.rmdir(marker)
            in_step = self._heard.wait_for(lambda: self._awaited is None, WAIT_SECONDS)
            paths, self._paths, self._works = self._paths, set(), in_step
        return paths if in_step else None

    def _release(self) -> None:
        self._system.FSEventStreamInvalidate(self._stream)
        self._system.FSEventStreamRelease(self._stream)
        self._system.dispatch_release(self._queue)

    def close(self) -> None:
        self._system.FSEventStreamStop(self._stream)
        self._release()
