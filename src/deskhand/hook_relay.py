"""`deskhand hook CLIENT`: one event from a client, passed to the daemon, and its answer printed.

A client waits for this before and after each tool call, so it imports next to nothing and parses nothing. It always
exits with 0: when Deskhand is down, the work goes on.
"""

import _socket  # Not `socket` and `json`, which take as long to import as Python does to start.
import os

SOCKET_VARIABLE = "DESKHAND_RUN_SOCKET"
WAIT_SECONDS = 55
DOWN = b"Deskhand is not running, so this agent's changes are not being kept for undo. Run `deskhand start`."
# The events around a turn, at which a client shows a message once and not for each tool.
TOLD_AT = (b'"UserPromptSubmit"', b'"Stop"', b'"BeforeAgent"', b'"AfterAgent"', b'"beforeSubmitPrompt"')


def _all_of(descriptor: int) -> bytes:
    pieces = []
    while piece := os.read(descriptor, 1 << 20):
        pieces.append(piece)
    return b"".join(pieces)


def _ask(client: str, event: bytes) -> bytes:
    folder = os.path.realpath(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"))
    run, _, its_folder = os.environ.get("DESKHAND_RUN", "").partition(" ")
    run = run if its_folder == folder and run.isidentifier() else ""
    folder, name = os.path.split((run and os.environ.get(SOCKET_VARIABLE)) or f"{folder}/agent.sock")
    os.chdir(folder)  # A socket's address holds about 100 bytes.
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
        os.write(2, b"deskhand: " + complaint + b"\n")
    os.write(1, output or (b"{}" if client == "cursor" else b""))  # Cursor takes no output for broken output.
    return 0
