"""The process that a service manager runs. It stands for the daemon, which is detached and may be replaced.

It ends well when Deskhand is stopped, and fails if the daemon and its supervisor are both lost, so that the manager
runs it again. It may outlive its own version's files, so it imports all that it will need at once.
"""

import signal
import sys
import time

from deskhand import daemon_connect
from deskhand.base.state import State
from deskhand.ops import daemons, lifecycle, service, supervision

POLL_SECONDS = 0.5
ENDING = frozenset({signal.SIGTERM, signal.SIGINT, signal.SIGHUP})
SIGNS_OF_LIFE = (daemon_connect.DAEMON_LOCK, supervision.LOCK, daemon_connect.START_LOCK)


def main(state: State) -> int:
    folder, asked_to_end = str(state.folder), []
    if daemon_connect.hold(folder, service.LOCK) is None:
        return 0
    for number in ENDING:
        signal.signal(number, lambda number, _: asked_to_end.append(number))
    with daemon_connect.turn_to_start(folder):
        if not (daemon_connect.was_stopped(folder) or daemon_connect.is_running(folder)):
            daemon_connect.spawn(folder)
    while not asked_to_end:
        if daemon_connect.was_stopped(folder) or not state.flag(service.LOCK):
            return 0
        if not (any(daemon_connect.is_held(folder, lock) for lock in SIGNS_OF_LIFE) or daemons.find(state)):
            return 0 if daemon_connect.was_stopped(folder) else 1
        time.sleep(POLL_SECONDS)
    with daemon_connect.turn_to_start(folder):  # No stop is recorded, so the next login starts it.
        lifecycle.end(state)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(State()))
    except daemon_connect.StartFailed as failure:
        sys.exit(f"deskhand: {failure}")
