import contextlib
import sqlite3
import time

import pytest

from support import old_state
from support.disk import snapshot

CUT_OFF = """
    INSERT INTO transactions (id, at, kind, state, tool, client, session, summary, roots)
    VALUES ('tx_cut_off', ?, 'command', 'open', 'run_command', 'tester', '', 'rm it', json_array(?))
"""


@pytest.mark.linux
@pytest.mark.needs("git")
@pytest.mark.usefixtures("home")
def test_a_command_that_a_release_left_open_is_undone_from_its_baseline(monkeypatch):
    with old_state.the_place() as home:
        expected, clock = old_state.unpack(old_state.RELEASED / "home-0.1.0.tar.xz", home), time.time
        behind = clock() - expected["made_at"]
        monkeypatch.setattr(time, "time", lambda: clock() - behind)
        monkeypatch.setenv("HOME", str(home))
        with contextlib.closing(sqlite3.connect(home / ".deskhand/deskhand.db")) as database, database:
            database.execute(CUT_OFF, (time.time(), str(home / "work")))
            query = "SELECT path FROM baseline_entries WHERE root = ? AND node ->> 2 > 0 ORDER BY length(path)"
            names = [row[0].decode()[1:] for row in database.execute(query, (bytes(home / "work"),))]
        file = next(home / "work" / name for name in names if name in snapshot(home / "work"))
        file.unlink()
        with contextlib.closing(old_state.opened(home)) as desk:
            assert desk.control("GET", "status")["undo"]["baseline_bytes"] > 0
            desk.control("POST", "undo", transaction_id="tx_cut_off", paths=[str(file)])
        assert file.stat().st_size > 0
