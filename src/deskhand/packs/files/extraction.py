"""Getting documents' text for searches: from the cache, or from a few converters that work at once."""

import contextlib
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

from deskhand.base.errors import Invalid
from deskhand.gate.call import Cancelled
from deskhand.gate.services import Services
from deskhand.packs.files import documents, text_cache
from deskhand.packs.files.converter import Converter
from deskhand.packs.files.converters.model import SCANS, Ask
from deskhand.packs.files.text_cache import Extract, TextCache
from deskhand.workspace import descriptors

WORKERS = min(os.cpu_count() or 1, 4)
SCANS_SEARCHED = 100
# A failure may come from a busy computer or a missing program, so it is not kept for long.
FAILURE_SECONDS = 600


class Extraction:
    """A conversion that has begun goes on after its search has answered, so that the next one finds it done."""

    def __init__(self, services: Services, reader: documents.Documents) -> None:
        self._services, self._reader = services, reader
        self._cache = TextCache(services.state.folder / text_cache.FOLDER)
        self._pool, self._lock = ThreadPoolExecutor(WORKERS, "extraction"), threading.RLock()
        self._idle: list[Converter] = []
        self._jobs: dict[tuple[str, str], tuple[Future[Extract], set[object]]] = {}
        """By path and stamp, with the searches that wait for each."""
        self._failures: dict[str, tuple[float, Invalid]] = {}
        self._last_settings: object = None
        self._is_closed, self._sweeping = False, threading.Lock()

    @property
    def holds_text(self) -> bool:
        return not self._cache.is_empty

    def is_ready(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return self._cache.holds(self._cache.known_key(path, os.lstat(path)))
        return False

    def ready(self, path: str, file: BinaryIO) -> Extract | None:
        return self._kept(self._cache.known_key(path, os.fstat(file.fileno())) or "")

    def _kept(self, key: str) -> Extract | None:
        extract = self._cache.get(key)
        return None if extract and SCANS in extract.unread and documents.has_ocr() else extract

    def begin(self, path: str, search: object) -> Future[Extract]:
        name = path, ""
        with contextlib.suppress(OSError):
            name = path, text_cache.stamp_of(os.lstat(path))
        with self._lock:
            job, waiting = self._jobs.get(name) or (self._pool.submit(self._extract, path), set())
            self._jobs[name] = job, waiting
            waiting.add(search)
            if len(waiting) == 1:
                job.add_done_callback(lambda _: self._ended(name, job))
        return job

    def abandon(self, search: object) -> None:
        """Drop what only this search wanted, unless it has begun."""
        with self._lock:
            for job, waiting in list(self._jobs.values()):
                waiting.discard(search)
                if not waiting:
                    job.cancel()

    def _ended(self, name: tuple[str, str], job: Future[Extract]) -> None:
        with self._lock:
            if self._jobs.get(name, (None,))[0] is job:
                del self._jobs[name]
            while self._idle and not self._jobs:
                self._idle.pop().close()

    def _checkpoint(self) -> None:
        if self._is_closed or self._services.paused:
            raise Cancelled

    def _extract(self, path: str) -> Extract:
        with descriptors.open_file(path) as file:
            before = os.fstat(file.fileno())
            kind = documents.kind_of(file.read(documents.HEAD), path)
            if kind is None or kind == "archive" or (kind == "image" and not documents.has_ocr()):
                raise Invalid("unreadable_document", "It cannot be read: it is no document.")
            documents.require_size(file, "It")
            if extract := self._kept(key := self._cache.key_of(path, file)):
                return extract
            if (failure := self._failures.get(key)) and failure[0] > time.monotonic():
                raise failure[1].with_traceback(None)
            try:
                extract = self._converted(file, kind, path)
            except Invalid as error:
                self._failures[key] = time.monotonic() + FAILURE_SECONDS, error
                raise
            if os.fstat(file.fileno()).st_ctime_ns == before.st_ctime_ns:
                self._cache.put(key, extract)
            return extract

    def _converted(self, file: BinaryIO, kind: str, path: str) -> Extract:
        with self._lock:
            converter = self._idle.pop() if self._idle else Converter()

        def read(scans: int) -> documents.Converted:
            ask, name = Ask(whole=True, plain=True, scans=scans), os.path.basename(path)
            return self._reader.read(file, kind, name, ask, checkpoint=self._checkpoint, converter=converter)

        try:
            # OCR is given far more time and memory, so only a file that needs it gets it.
            if kind == "image" or (SCANS in (converted := read(0)).unread and documents.has_ocr()):
                converted = read(SCANS_SEARCHED)
                converter.close()
                later = f"scanned pages after the first {SCANS_SEARCHED}"
                return Extract(converted.sections, [later if what == SCANS else what for what in converted.unread])
            return Extract(converted.sections, converted.unread)
        finally:
            with self._lock:
                self._idle.append(converter)

    def sweep(self, under: str = "/") -> None:
        """Under new settings it looks everywhere."""

        def allows(path: str) -> bool:
            return not policy.conceals(path) and bool(not policy.confined or policy.workspace_of(path))

        with self._sweeping:
            policy = self._services.path_policy(settings := self._services.settings.last_good())
            self._cache.sweep(allows, under if settings == self._last_settings else "/")
            self._last_settings = settings
        self._failures = {
            key: failure for key, failure in list(self._failures.items()) if failure[0] > time.monotonic()
        }

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)
        if self.holds_text:
            self.sweep()
