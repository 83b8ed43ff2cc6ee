"""The workspaces' baselines: building one in the background, keeping it within its budget, and letting it go."""

import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from deskhand.base.database import Database
from deskhand.base.errors import Unavailable
from deskhand.base.paths import within
from deskhand.base.settings import MIB, Undo
from deskhand.host.disk import Disk
from deskhand.journal.baseline import Baseline, OverBudget, Survey, in_order_of_keeping
from deskhand.journal.retention import Retention
from deskhand.journal.store import Store
from deskhand.workspace import descriptors
from deskhand.workspace.index import FileIndex

IDLE_SECONDS, VERDICT_SECONDS = 600, 30
BATCH_FILES, BATCH_BYTES = 2000, 64 * MIB
# A baseline leaves this much of the disk free, or a tenth of a small disk. One under the minimum is just tried.
RESERVE_BYTES, CHECKED_MINIMUM = 1024 * MIB, 4 * MIB

Differing = dict[str, os.stat_result | None]


@dataclass
class Building:
    root: str
    files: int
    files_done: int = 0


class Baselines:
    def __init__(
        self,
        database: Database,
        store: Store,
        disk: Disk,
        index: FileIndex,
        retention: Retention,
        limits: Callable[[], Undo],
    ) -> None:
        self._database, self._store, self._disk, self._index = database, store, disk, index
        self._retention, self._limits = retention, limits
        self.in_use: Callable[[str], bool] = lambda _: False
        """Whether a running command is being compared with a workspace's baseline."""
        self.building: dict[str, Building] = {}
        self._loaded: dict[str, Baseline] = {}
        self._verdicts: dict[str, tuple[Undo, float, str]] = {}
        self._refreshes: dict[tuple[str, ...], Future[None]] = {}
        self._loading, self._stopping = threading.Lock(), threading.Event()

    def of(self, root: str) -> Baseline:
        with self._loading:
            if root not in self._loaded:
                excluded = os.path.dirname(os.path.realpath(self._store.folder))
                view = self._index.view(root)
                self._loaded[root] = Baseline(root, self._database, self._store, self._disk, view, excluded)
            (baseline := self._loaded[root]).used_at = time.time()
        return baseline

    def reload(self) -> None:
        for baseline in list(self._loaded.values()):
            with baseline.lock:
                baseline.load()

    def bytes_kept(self) -> int:
        return int(self._database.rows("SELECT total(bytes) FROM baselines")[0][0])

    def obstacle(self, root: str) -> str | None:
        """Why a workspace has no baseline, as far as is known without a first look."""
        if within(os.path.realpath(os.path.expanduser("~")), root):
            return "it is the whole home folder; make a smaller folder a workspace"
        if root not in self._verdicts:
            return None
        try:
            with (baseline := self.of(root)).lock:
                self.survey(baseline)
                baseline.view.distrust()  # What was found is not acted on here.
        except OverBudget as reason:
            return str(reason)
        return None

    def survey(self, baseline: Baseline) -> Survey:
        """Raises OverBudget. The caller holds the baseline's lock."""
        budget, root, began = self._limits(), baseline.root, time.monotonic()
        if (verdict := self._verdicts.get(root)) and verdict[0] == budget and began < verdict[1]:
            raise OverBudget(verdict[2])
        try:
            survey = baseline.look(budget)
            self._require_space(baseline, survey.differing, budget)
        except OverBudget as reason:
            baseline.view.distrust()
            # Finding this out took a while in a huge tree, so there the answer stands for a while too.
            stands = VERDICT_SECONDS if time.monotonic() - began > 0.5 else 0
            self._verdicts[root] = budget, time.monotonic() + stands, str(reason)
            raise
        self._verdicts.pop(root, None)
        return survey

    def _require_space(self, baseline: Baseline, differing: Differing, budget: Undo) -> None:
        """Huge files are not counted, since each is left out alone if it does not fit."""
        files = {
            path: status.st_size
            for path, status in differing.items()
            if status and stat.S_ISREG(status.st_mode) and not self._disk.is_evicted(status)
        }
        needed = sum(size + 2048 for size in files.values() if size <= budget.change_mb * MIB)
        if sum(files.values()) < CHECKED_MINIMUM:
            return
        disk = shutil.disk_usage(self._store.folder)
        room = disk.free - min(RESERVE_BYTES, disk.total // 10)
        if sum(files.values()) <= room or self._can_clone(next(iter(files))):
            baseline.room = None
        elif needed <= room:
            baseline.room = room - needed
        else:
            raise OverBudget(
                f"a copy of it takes {needed // MIB:,} MiB, and the disk can spare {max(room, 0) // MIB:,}"
            )

    def _can_clone(self, path: str) -> bool:
        try:
            with descriptors.open_file(path) as file:
                return self._store.can_clone(file)
        except OSError:
            return False

    def refresh(self, roots: Sequence[str]) -> Future[None]:
        """Bring these up to date in a thread of their own, holding up nothing but the commands that wait for them."""
        with self._loading:
            if (running := self._refreshes.get(key := tuple(roots))) and not running.done():
                return running
            done: Future[None] = Future()
            self._refreshes[key] = done
            done.set_running_or_notify_cancel()
        threading.Thread(target=self._refresh_each, args=(key, done), name="baseline").start()
        return done

    def _refresh_each(self, roots: Sequence[str], done: Future[None]) -> None:
        covered: list[str] = []
        try:
            for root in sorted(roots, key=len):
                if (
                    not any(within(root, other) for other in covered)
                    and not self.obstacle(root)
                    and self._refresh(root)
                ):
                    covered.append(root)
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    def _refresh(self, root: str) -> bool:
        baseline = self.of(root)
        with baseline.refreshing:
            with baseline.lock:
                if self.in_use(root):
                    return True
                try:
                    differing = self.survey(baseline).differing
                except OverBudget:
                    return False
                if not differing:
                    return True
                is_first, baseline.is_behind = not baseline.files, True
            self.building[root] = progress = Building(root, len(differing))
            try:
                for batch in _batches(differing, self._limits().change_mb * MIB):
                    if self._stopping.is_set():
                        raise Unavailable("stopping", "Deskhand is stopping.")
                    with baseline.lock:
                        if not baseline.is_behind:  # A command has started, and has taken its own look.
                            return True
                        self.absorb(baseline, batch)
                    progress.files_done += len(batch)
                baseline.is_behind = False
            except OSError:
                if is_first:
                    self._discard(baseline)
                raise
            finally:
                del self.building[root]
        self._retention.enforce_size()
        return True

    def absorb(self, baseline: Baseline, differing: Differing) -> None:
        """Move the baseline on past changes that are no command's. The caller holds its lock."""
        with self._store.sparing():
            delta = baseline.capture(differing, self._limits(), differing)
            self._store.flush()
            with self._database.write() as db:
                baseline.save(db, delta)
        baseline.advance(delta)
        self._retention.discarded(delta.replaced_bytes)

    def _discard(self, baseline: Baseline) -> None:
        """Half a baseline is no use, and may be what has filled the disk."""
        with baseline.lock:
            if self.in_use(baseline.root):
                return
            self._retention.sweep()  # The last batch is not in the database, which needs room to delete the others.
            self._loaded.pop(baseline.root, None)
            self._database.run("DELETE FROM baselines WHERE root = ?", os.fsencode(baseline.root))
            self._retention.sweep()

    def release_idle(self, keep_seconds: float) -> None:
        """Free the memory of idle baselines, and forget those not used for long."""
        with self._loading:
            for root, baseline in list(self._loaded.items()):
                key = os.fsencode(root)
                self._database.run(
                    "UPDATE baselines SET used_at = ? WHERE root = ?", baseline.used_at, key, durable=False
                )
                if self.in_use(root) or root in self.building:
                    baseline.used_at = time.time()
                elif time.time() - baseline.used_at > IDLE_SECONDS:
                    del self._loaded[root]
            for (key,) in self._database.rows(
                "SELECT root FROM baselines WHERE used_at < ?", time.time() - keep_seconds
            ):
                if os.fsdecode(key) not in self._loaded:
                    self._database.run("DELETE FROM baselines WHERE root = ?", key)

    def stop(self) -> None:
        """What has been built so far is kept, and the next start goes on from there."""
        self._stopping.set()
        for refresh in list(self._refreshes.values()):
            refresh.exception()


def _batches(differing: Differing, huge: int) -> Iterator[Differing]:
    batch: Differing = {}
    size = 0
    for path, status in in_order_of_keeping(differing, huge):
        batch[path] = status
        if len(batch) >= BATCH_FILES or (size := size + (status.st_size if status else 0)) >= BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
