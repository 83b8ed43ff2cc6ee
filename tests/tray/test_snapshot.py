import plistlib
import shlex
from types import SimpleNamespace

import pytest

from deskhand.base.errors import Outcome, ToolError
from deskhand.base.state import State
from deskhand.host.linux.session import XdgSession
from deskhand.host.macos.session import AquaSession
from deskhand.ops import updates
from deskhand.tray import steering
from deskhand.tray.snapshot import Connection, Mood, Snapshot, glimpse, update_words

WORKING = [{"client": "codex", "group": "active", "live": True, "running": [{"at": 1}]}]


@pytest.mark.parametrize(
    ("facts", "mood"),
    [
        ({"connection": Connection.STOPPED}, Mood.STOPPED),
        ({}, Mood.IDLE),
        ({"sessions": WORKING}, Mood.WORKING),
        ({"status": {"paused": True}}, Mood.PAUSED),
        ({"sessions": WORKING, "approvals": [{}]}, Mood.ATTENTION),
        ({"sessions": WORKING, "connection": Connection.SILENT, "problem": "No answer."}, Mood.ATTENTION),
        ({"status": {"settings_error": "A fault."}}, Mood.ATTENTION),
        ({"public": {"last_exit": "ngrok ended", "tunnel_running": False}}, Mood.ATTENTION),
        ({"public": {"last_exit": "ngrok ended", "tunnel_running": True}}, Mood.IDLE),
    ],
)
def test_the_icon_follows_the_daemon(facts, mood):
    assert Snapshot(**{"connection": Connection.ANSWERING} | facts).mood is mood


@pytest.mark.parametrize(
    ("tool", "summary", "shown"),
    [
        ("browser_do", "https://bank.test/accounts/7?view=all", "Browser do: bank.test"),
        ("http_request", "https://me:p@ss@bank.test/a@b", "Http request: bank.test"),
        ("browser_find", "Balance of the joint account", "Browser find"),
        ("run_command", "cd clients/x && MODE=fast /usr/bin/make invoices", "Run command: make"),
        ("run_command", "NOTE='see the doctor' send", "Run command"),
        ("write_file", "letters/to the bank/draft.md", "Write file: draft.md"),
        ("search_files", "my diagnosis", "Search files"),
    ],
)
def test_a_glimpse_of_a_call_leaves_out_what_is_private(tool, summary, shown):
    assert glimpse({"tool": tool, "summary": summary}) == shown


def test_a_message_whose_reply_was_lost_is_queued_once_and_its_text_is_not_kept(desk):
    desk.ok("list_directory")
    session, generation = desk.control("GET", "sessions")[0]["session_id"], desk.services.sessions.generation_id

    def send(method, *path, **body):
        return desk.control(method, "/".join(path), **body)

    def send_and_lose_the_reply(*request, **body):
        send(*request, **body)
        raise ToolError("server_unavailable", "No answer.", outcome=Outcome.UNKNOWN)

    with pytest.raises(ToolError):
        steering.steer(
            SimpleNamespace(send=send_and_lose_the_reply), State(desk.state), session, "Use blue", generation
        )
    assert "blue" not in (desk.state / "pending-steering.json").read_text()
    for queued in (1, 2):
        steering.steer(SimpleNamespace(send=send), State(desk.state), session, "Use blue", generation)
        assert desk.control("GET", "sessions")[0]["pending_instruction_count"] == queued


def test_a_login_item_keeps_an_awkward_path_whole():
    command = ["/usr/bin/env", "DESKHAND_HOME=/home/a & b/<it's>", "/opt/deskhand", "tray"]
    assert plistlib.loads(AquaSession(None).login_item_for(command))["ProgramArguments"] == command
    assert shlex.split(XdgSession().login_item_for(command).decode().partition("Exec=")[2]) == command


@pytest.mark.parametrize(
    ("known", "words"),
    [
        ({}, "Version 1.0.0"),
        ({"checked_at": 1}, "Version 1.0.0: up to date"),
        ({"checked_at": 1, "available": "1.1.0"}, "Version 1.0.0: 1.1.0 is available"),
        ({"available": "1.1.0", "last": {"result": updates.Result.RUNNING}}, "Updating from 1.0.0"),
    ],
)
def test_the_menu_says_no_more_of_updates_than_is_known(known, words):
    assert update_words(updates.status() | {"version": "1.0.0"} | known) == words
