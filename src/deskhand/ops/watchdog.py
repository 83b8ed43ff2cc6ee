"""Waits beside the daemon for it to end or hang, and then becomes `recovery.py`.

It is there for months, so it is run as a bare script, with `-I -S`, and imports next to nothing. Its standard input is
a pipe that the daemon holds open: that closes the instant the daemon ends, however it ends. It is the daemon's child,
so `getppid` says whether that pid is still the daemon's.
"""

# Not `socket` and `signal`, whose enums would add a third to this process's memory.
import _signal  # type: ignore[import-not-found]
import _socket
import os
import select
import sys

MISSES = 4


def is_there(path: str, as_it_was: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), as_it_was)
    except OSError:
        return False


def answers(port: int, seconds: float) -> bool:
    connection = _socket.socket()
    try:
        connection.settimeout(seconds)
        connection.connect(("127.0.0.1", port))
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        return connection.recv(4096).startswith(b"HTTP/")
    except OSError:
        return False
    finally:
        connection.close()


def watch(daemon: int, port: int, seconds: float) -> str:
    """Until the daemon has ended. Gives the cause."""

    def send(number: int) -> None:
        if os.getppid() == daemon:
            os.kill(daemon, number)

    cause, misses = "crashed", 0
    while True:
        if select.select([0], [], [], seconds)[0]:
            if not os.read(0, 1):
                return cause
            cause = "signalled"
        # Misses are counted and not timed, so a computer that wakes from sleep is not taken for a hang.
        elif (misses := 0 if answers(port, seconds) else misses + 1) >= MISSES:
            send(_signal.SIGUSR1)  # It writes each thread's stack to the crash log.
            select.select([0], [], [], 0.5)
            send(_signal.SIGKILL)
            return "hung"


def main(daemon: str, port: str, seconds: str, lock: str, held: str, *recovery: str) -> None:
    cause = watch(int(daemon), int(port), float(seconds))
    if is_there(lock, os.fstat(int(held))):  # Whoever stops the daemon removes that first.
        os.execv(recovery[0], [*recovery, cause, daemon, held])


if __name__ == "__main__":
    main(*sys.argv[1:])
