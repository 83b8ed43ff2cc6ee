import logging
import stat

from deskhand.base.log_file import LogFile
from deskhand.base.settings import Logs
from deskhand.base.state import State
from deskhand.ops import logs
from deskhand.outbound.secrets import Secrets
from support.disk import put

KEY = "acceptable-key-0123456789"


def test_a_log_is_bounded_and_private_and_its_tail_reaches_into_older_files(home, monkeypatch):
    monkeypatch.setenv("MAC_MCP_LOG_MAX_BYTES", "1024")
    log = LogFile(state := State(home), "server", Secrets({"MCP_API_KEY": KEY}).mask)
    for number in range(500):
        log.emit(logging.makeLogRecord({"msg": f"{KEY} {number}"}))
    log.close()
    kept = logs.files(state, "server")
    assert [path.name for path in kept] == ["server.log", "server.log.1", "server.log.2", "server.log.3"]
    assert all(path.stat().st_size <= 1024 and stat.S_IMODE(path.stat().st_mode) == 0o600 for path in kept)
    ends = [line.rpartition(": ")[2] for line in logs.tail(state, "server", 40, str)]
    assert ends == [f"[secret] {number}" for number in range(460, 500)]


def test_the_crash_log_rotates_under_its_writers(home):
    path = put(home / "logs/crash.log")
    with path.open("ab", buffering=0) as writer:
        for letter in b"abc":
            writer.write(bytes([letter]) * 5000)
            logs.rotate_crash_log(State(home), Logs(max_bytes=1024, backups=2))
        writer.write(b"d")
    assert [one.read_bytes() for one in logs.files(State(home), "crash")] == [b"d", b"c" * 1024, b"b" * 1024]


def test_the_command_masks_what_other_programs_wrote_and_needs_no_daemon(installed):
    installed.environment["MCP_API_KEY"] = KEY
    token = put(installed.state / "control-token", "Zm9v0-control-9876543210", 0o600).read_text()
    written = f"early\nGET /mcp?ApiKey={KEY}\nwith {token}\npassword=hunter2222 \x1b[2J\n".encode() + b"\xff"
    put(installed.state / "logs/crash.log", written)
    assert installed.run("logs", "crash", "-n", "4").splitlines() == [
        *("GET /mcp?ApiKey=[secret]", "with [secret]", "password=[secret] \\x1b[2J", "\ufffd")
    ]
    assert {log["name"]: log["bytes"] for log in installed.json("logs", "--list")}["crash"] == len(written)
    installed.run("logs", "../settings", expect=2)
    installed.run("logs", "-n", "0", expect=2)


def test_a_long_line_is_whole_and_an_endless_one_says_that_it_is_cut(home):
    put(home / "logs/crash.log", f"{'long ' * 5000}end\n{'x' * 200_000}\n")
    whole, cut = logs.tail(State(home), "crash", 2, str)
    assert whole.endswith("long end") and cut.endswith("x [the rest of this line is in the log's file]")


def test_the_audit_log_holds_no_argument_and_goes_with_the_activity_record(desk):
    desk.ok("write_file", path="private-name.txt", content="a")
    [line] = desk.control("GET", "logs/audit")["lines"]
    assert line.split()[1:3] == ["write_file", "ok"] and "private" not in line
    desk.control("DELETE", "activity")
    assert desk.control("GET", "logs/audit")["lines"] == []
