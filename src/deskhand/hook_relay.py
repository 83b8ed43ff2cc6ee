"""`deskhand hook CLIENT`: one event from a client, passed to the daemon, and its answer printed.

A client waits for this before and after each tool call, so it imports next to nothing and parses nothing. It always
exits with 0: when Deskhand is down, the work goes on. The hooks run this file itself, in a Python without `site`.
"""

import _socket  # Not `socket`, `json` and `os`, which take as long to import as Python does to start.
import posix
import sys

SOCKET_VARIABLE = "DESKHAND_RUN_SOCKET"
WAIT_SECONDS = 55
DOWN = b"Deskhand is not running, so this agent's changes are not being kept for undo. Run `deskhand start`."
# The events around a turn, at which a client shows a message once and not for each tool.
TOLD_AT = (b'"UserPromptSubmit"', b'"Stop"', b'"BeforeAgent"', b'"AfterAgent"', b'"beforeSubmitPrompt"')


def _all_of(descriptor: int) -> bytes:
    pieces = []
    while piece := posix.read(descriptor, 1 << 20):
        pieces.append(piece)
    return b"".join(pieces)


def _variable(name: str) -> bytes:
    return posix.environ.get(name.encode(), b"")


def _state_folder() -> bytes:
    """Goes there, and gives its real path."""
    folder = _variable("DESKHAND_HOME") or b"~/.deskhand"
    if folder.startswith(b"~/") and _variable("HOME"):
        folder = _variable("HOME") + folder[1:]
    elif folder.startswith(b"~"):
        import os

        folder = os.path.expanduser(folder)
    try:
        posix.chdir(folder)
        return posix.getcwdb()
    except OSError:  # In a sandbox it may be closed, and a run has another way in.
        import os

        return os.path.realpath(folder)


def _ask(client: str, event: bytes) -> bytes:
    folder = _state_folder()
    name_of_run, _, its_folder = _variable("DESKHAND_RUN").partition(b" ")
    run = name_of_run.decode(errors="replace")
    run = run if its_folder == folder and run.isidentifier() else ""
    folder, _, name = ((run and _variable(SOCKET_VARIABLE)) or folder + b"/agent.sock").rpartition(b"/")
    posix.chdir(folder)  # A socket's address holds about 100 bytes.
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(WAIT_SECONDS)
        connection.connect(name)
        connection.sendall(f'{{"pack":"hooks","client":"{client}","run":"{run}"}}\n'.encode() + event)
        connection.shutdown(_socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()


def run(client: str) -> int:
    event = _all_of(0)
    try:
        answer = _ask(client, event)
    except OSError:
        answer = b""
    # The daemon sends one line for the client, and then any words for the person.
    output, is_whole, complaint = answer.partition(b"\n")
    if not is_whole:
        complaint, field = DOWN, b"user_message" if client == "cursor" else b"systemMessage"
        output = b'{"%s":"%s"}' % (field, DOWN) if any(name in event for name in TOLD_AT) else b""
    if complaint:
        posix.write(2, b"deskhand: " + complaint + b"\n")
    posix.write(1, output or (b"{}" if client == "cursor" else b""))  # Cursor takes no output for broken output.
    return 0


if __name__ == "__main__":
    sys.exit(run(sys.argv[-1]))
