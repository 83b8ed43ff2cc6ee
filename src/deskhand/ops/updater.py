"""One update, from the check to the pruning, and what to do when it stops short at any step.

It runs detached, since it restarts the daemon that may have begun it. It is two processes: one works, and the other
waits to recover should the first be killed. If both are, the next `deskhand start` or `deskhand update` recovers.
"""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time

from deskhand import daemon_connect
from deskhand.base.errors import Refused, ToolError, from_os_error
from deskhand.base.extras import lock_of
from deskhand.base.log_file import FORMAT
from deskhand.base.settings_file import BrokenSettings, SettingsFile
from deskhand.base.state import State
from deskhand.ops import backups, building, health, lifecycle, logs, rollback, supervision, updates
from deskhand.ops.installation import Installation
from deskhand.ops.release_source import Source
from deskhand.ops.updates import Record, Result, Step

log = logging.getLogger("deskhand.update")
HANDSHAKE_SECONDS = 60
# A version that serves one request and then falls over is not healthy.
STEADY_SECONDS = 3.0


class Update:
    def __init__(self, installation: Installation) -> None:
        record = Record.read(installation)
        assert record
        self._installation, self._record = installation, record
        self._state, self._folder = State(record.state_folder), record.state_folder
        self._old = installation.version(record.old)
        self._in_clients: list[str] = []

    def run(self) -> None:
        try:
            prepared = self._record.rollback or self._prepare()
        except Exception as error:
            self._finish(Result.FAILED, f"{_told(error)} Nothing was changed.")
            return
        if not prepared:
            self._finish(Result.CURRENT, f"Deskhand {self._record.old_version} is the newest release.")
            return
        with daemon_connect.turn_to_start(self._folder):  # Clients wait here, and so start neither version meanwhile.
            try:
                self._record.was_running = self._is_kept_running
                self._record.ended = updates.would_end(self._state)
                self._enter(Step.STOP)
                lifecycle.end(self._state)
                if self._record.restores:
                    self._in_clients = rollback.give_back(self._state, self._record.restores)
                self._enter(Step.BACK_UP)
                backups.make(self._state, self._record.id, self._record.old_version)
                self._enter(Step.SWITCH)
                self._installation.point("current", self._installation.version(self._record.new))
                if self._record.restores:
                    backups.restore(self._state, self._record.restores, settings=False, was_in_use=True)
                self._prove()
            except Exception as error:
                self._go_back(_told(error))
                return
        self._keep()

    def recover(self) -> None:
        """Forwards if the switch was made and the new version is healthy: it may have been in use since."""
        record = self._record
        log.info("Recovering")
        if Step.STOP not in record.steps:
            self._finish(Result.FAILED, "The update was interrupted. Nothing was changed.")
            return
        with daemon_connect.turn_to_start(self._folder):
            record.was_running |= self._is_kept_running
            half_restored = record.restores and Step.START not in record.steps
            if Step.ROLL_BACK in record.steps or half_restored or not self._switched:
                self._go_back(record.message or "The update was interrupted.")
                return
            try:
                if Step.PRUNE not in record.steps:
                    lifecycle.end(self._state)
                    self._prove()
            except Exception as error:
                self._go_back(_told(error))
                return
        self._keep()

    @property
    def _switched(self) -> bool:
        return self._installation.current != self._old

    @property
    def _is_kept_running(self) -> bool:
        """Also while its supervisor waits to start it again: the update may be what mends it."""
        return daemon_connect.is_running(self._folder) or supervision.is_watching(self._state)

    @property
    def _should_run(self) -> bool:
        return self._record.was_running and not daemon_connect.was_stopped(self._folder)

    def _enter(self, step: Step) -> None:
        log.info(step.text)
        self._record.steps = [*(earlier for earlier in self._record.steps if earlier != step), step]
        self._record.write(self._installation)

    def _prepare(self) -> bool:
        """False if there is nothing newer."""
        record, installation = self._record, self._installation
        self._enter(Step.CHECK)
        signed = updates.offered(installation, record.source)
        if not record.force:
            if signed.data == self._old.signed:
                return False
            if changes := updates.local_changes(installation):
                raise Refused("local_changes", changes)
        SettingsFile(self._state).current()  # Or neither version would start.
        new = installation.fresh(signed.manifest.version)
        record.new, record.new_version = new.folder.name, signed.manifest.version
        self._enter(Step.DOWNLOAD)
        files = Source(record.source).files(signed.manifest)
        self._enter(Step.BUILD)
        extras = [extra for extra in building.extras_of(self._old) if lock_of(extra) in files]
        building.build(installation, new, (signed.data, signed.signature), files, extras)
        return True

    def _prove(self) -> None:
        self._enter(Step.START)
        # A trial opens the real data with every pack, serves nobody, and ends. An older version may be unable to.
        if self._record.rollback or not self._should_run:
            daemon_connect.spawn(self._folder, "--trial")
            lifecycle.end(self._state)
        if not self._should_run:  # A stop is not undone.
            return
        daemon_connect.spawn(self._folder)  # Not strictly: a tunnel's fault is not the release's.
        self._enter(Step.HEALTH)
        self._require_health()
        handshake = [str(self._installation.launcher), "mcp", "--health-check"]
        done = subprocess.run(handshake, stdout=subprocess.DEVNULL, timeout=HANDSHAKE_SECONDS, check=False)
        if done.returncode:
            raise ToolError("unhealthy", "The new version failed a client's handshake.")
        time.sleep(STEADY_SECONDS)
        self._require_health()

    def _require_health(self) -> None:
        if (health.answer(self._state) or {}).get("version") != self._record.new_version:
            raise ToolError("unhealthy", "The new version failed its health check.")

    def _keep(self) -> None:
        self._enter(Step.PRUNE)
        self._installation.point("previous", self._old)
        record = self._record
        message = f"{'Went back' if record.rollback else 'Updated'} from {record.old_version} to {record.new_version}."
        if record.restores:
            message += f" The database that it replaced is in {self._state.folder / backups.FOLDER / record.id}."
            message += " `deskhand connect` shows which clients need connecting again."
        if record.rollback:
            self._in_clients += rollback.remove_dead_hooks(self._state, self._installation.current)
        self._finish(Result.UPDATED, message)

    def _go_back(self, cause: str) -> None:
        record = self._record
        if record.rollback and not record.restores and "written by a newer Deskhand" in cause:
            cause = updates.needs_old_database(record.new_version, record.old_version)
        try:
            lifecycle.end(self._state)
            if self._switched:
                record.message = cause
                self._enter(Step.ROLL_BACK)
                backups.restore(self._state, record.id, settings=not self._settings_load())
                self._installation.point("current", self._old)
        except Exception as error:
            record.result = Result.RECOVERY_FAILED
            record.message = f"{cause} Going back to {record.old_version} failed too: {_told(error)}"
            record.write(self._installation)
            return
        message = f"{cause} Deskhand is on {record.old_version}, with its data as it was."
        try:
            if self._should_run:
                daemon_connect.spawn(self._folder)
        except (daemon_connect.StartFailed, OSError) as error:  # That must not stand in the way of the next update.
            message += f" It did not start either: {_told(error)}"
        self._finish(Result.ROLLED_BACK if Step.ROLL_BACK in record.steps else Result.FAILED, message)

    def _settings_load(self) -> bool:
        with contextlib.suppress(BrokenSettings):
            return bool(SettingsFile(self._state).current())
        return False

    def _finish(self, result: Result, message: str) -> None:
        self._installation.prune()
        with contextlib.suppress(BrokenSettings):  # The defaults might keep less than the person asked for.
            limits = SettingsFile(self._state).current().update
            backups.prune(self._state, limits.backups_kept, self._installation.current.manifest.version)
            logs.prune_updates(self._state, limits.logs_kept)
        message = " ".join([message, *self._in_clients])
        message += f" It ended {updates.in_words(self._record.ended)}." if self._record.ended else ""
        log.info(message)
        self._record.result, self._record.message = result, message
        self._record.write(self._installation)


def _told(error: Exception) -> str:
    if isinstance(error, ToolError | daemon_connect.StartFailed):
        return str(error)
    log.error("A step failed", exc_info=error)
    return from_os_error(error).message if isinstance(error, OSError) else f"{type(error).__name__}: {error}."


def main(action: str, *, is_worker: bool) -> None:
    """Both processes hold the lock, on a descriptor that they were given and that no child of theirs gets."""
    logging.basicConfig(level=logging.WARNING, format=FORMAT)
    log.setLevel(logging.INFO)
    installation = Installation.of_this_copy()
    assert installation
    if is_worker:
        (Update.recover if action == "recover" else Update.run)(Update(installation))
        return
    if os.fork():
        os._exit(0)
    # Not a fork: a download asks macOS for its proxies, which a forked process may not do.
    command = [sys.executable, "-P", "-m", "deskhand.ops.updater", action, "--worker"]
    os.waitpid(worker := os.posix_spawn(command[0], command, os.environ, setpgroup=0), 0)
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS says the second for a group of zombies.
        os.killpg(worker, signal.SIGKILL)  # A pip that it left would go on writing.
    if (record := Record.read(installation)) and record.result == Result.RUNNING:
        Update(installation).recover()


if __name__ == "__main__":
    main(sys.argv[1], is_worker="--worker" in sys.argv)
