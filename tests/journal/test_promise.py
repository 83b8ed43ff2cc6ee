"""What was called undoable stays so, and damage stays small."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from deskhand.base.settings import MIB
from deskhand.base.times import DAY
from support.disk import put, snapshot


def stored(desk):
    return sorted(path for path in (desk.state / "store").glob("*/*"))


def age(desk, done, days):
    desk.services.database.run("UPDATE transactions SET at = at - ? WHERE id = ?", days * DAY, done["transaction_id"])


def delete(desk, name, size):
    put(desk.work / name, os.urandom(size))
    return desk.ok("delete_path", path=name)


def listed(desk):
    return [entry["paths"][0] for entry in desk.ok("history")["transactions"]]


@pytest.fixture
def cramped(desk):
    return desk.configure(profile="trusted", shell={"enabled": True}, undo={"keep_mb": 4, "change_mb": 2})


def test_an_old_change_is_forgotten_with_its_content_and_an_undo_of_its_time_names_it(desk):
    age(desk, old := delete(desk, "a.txt", 10), 8)
    desk.ok("create_directory", path="recent")
    desk.services.tidy()
    assert listed(desk) == ["recent"] and stored(desk) == []
    assert "forgotten" in desk.refused("file_transaction_undo", transaction_id=old["transaction_id"])["message"]
    undone = desk.ok("file_transaction_undo", since="9d")
    assert not undone["ok"] and "forgotten" in undone["not_restored"]["a.txt"] and snapshot(desk.work) == {}


def test_a_change_that_would_push_out_a_new_one_asks_first(cramped):
    for name, size in (("small", MIB // 2), ("big", 2 * MIB), ("middle", MIB)):
        delete(cramped, name, size)
    put(cramped.work / "next", os.urandom(MIB))
    assert "history is full" in cramped.refused("delete_path", path="next")["message"]
    assert listed(cramped) == ["middle", "big", "small"] and (cramped.work / "next").exists()
    cramped.ok("write_file", path="new", content="Making a file destroys nothing, and never asks.")
    assert cramped.approved("delete_path", path="next")["undoable"]
    assert len(listed(cramped)) == 4 and sum(path.stat().st_size for path in stored(cramped)) < 4 * MIB


def test_rebuildable_content_goes_first_then_big_before_small(cramped):
    for name, size in (("small", MIB // 4), ("big", 3 * MIB // 2), ("node_modules/a", 3 * MIB // 2)):
        age(cramped, delete(cramped, name, size), 2)
    delete(cramped, "one", MIB)
    lost = {entry["paths"][0]: entry.get("lost") for entry in cramped.ok("history")["transactions"]}
    assert lost == {"one": None, "node_modules/a": ["node_modules/a"], "big": None, "small": None}
    delete(cramped, "two", 3 * MIB // 2)
    assert listed(cramped) == ["two", "one", "node_modules/a", "small"]


@pytest.mark.linux
def test_a_command_asks_at_the_moment_that_the_history_fills(cramped):
    clips = [put(cramped.work / f"{number}.mov", os.urandom(3 * MIB // 2)) for number in range(3)]
    done = cramped.ok("run_command", command="rm 0.mov 1.mov 2.mov")
    assert [clip.exists() for clip in clips] == [False, False, True] and "repeat exactly" in done["undo_note"]
    cramped.approve(question := cramped.waiting())
    assert "2.mov" in question["summary"]
    again = cramped.ok("run_command", command="rm 0.mov 1.mov 2.mov")
    cramped.undo(again)
    assert clips[2].exists()


@pytest.mark.linux
def test_a_command_waits_for_the_answer_while_someone_can_give_it(cramped):
    film = put(cramped.work / "film.mov", os.urandom(5 * MIB))
    with cramped.services.inbox.attending():
        call = cramped.begin("run_command", command="rm film.mov")
        question = cramped.waiting()
        assert film.exists()
        cramped.approve(question)
        done = call.result(60).data
    assert done["ok"] and not film.exists()
    cramped.undo(done)
    assert film.stat().st_size == 5 * MIB


@pytest.mark.parametrize("method", [pytest.param("auto", marks=pytest.mark.linux), "compare"])
def test_moves_cost_nothing(cramped, method):
    cramped.configure(undo={"keep_mb": 4, "method": method})
    put(cramped.work / "in/film.mov", os.urandom(5 * MIB))
    for command in ("mv in out", "mv out away"):
        cramped.ok("run_command", command=command)
    assert cramped.control("GET", "status")["undo"]["history_bytes"] < 10_000
    assert cramped.ok("file_transaction_undo", since="1h")["ok"] and (cramped.work / "in/film.mov").exists()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "Photos/big.raw", "content": "oops"}),
        ("move_file", {"source": "new", "destination": "Photos", "overwrite": True}),
        ("copy_file", {"source": "new/one.jpg", "destination": "Photos/big.raw", "overwrite": True}),
    ],
)
def test_an_overwrite_that_cannot_be_kept_asks_in_every_profile(cramped, tool, arguments):
    put(cramped.work / "Photos/big.raw", os.urandom(3 * MIB))
    put(cramped.work / "new/one.jpg", "x")
    before = snapshot(cramped.work)
    assert "cannot be undone" in cramped.refused(tool, **arguments)["message"] and snapshot(cramped.work) == before
    assert not cramped.approved(tool, **arguments)["undoable"]


def test_the_budget_follows_the_disk_unless_it_is_set(desk, monkeypatch):
    usage = shutil.disk_usage(desk.state)._replace(total=500_000 * MIB, free=200_000 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert desk.control("GET", "status")["undo"]["budget_bytes"] == 50_000 * MIB
    assert desk.configure(undo={"keep_mb": 1024}).control("GET", "status")["undo"]["budget_bytes"] == 1024 * MIB


def finding(desk):
    from deskhand.gate.checks import CheckContext
    from deskhand.packs.files.checks import store

    return store(CheckContext(desk.services.state, desk.services.settings.current(), desk.services))


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_text("bad")], ids=["gone", "bad"]
)
def test_a_damaged_object_is_found_and_holds_back_no_other_file(desk, damage):
    for name in ("a", "b"):
        put(desk.work / "folder" / name, name * 3)
    done = desk.ok("delete_path", path="folder", recursive=True)
    assert finding(desk).verdict == "ok"
    damage(next(path for path in stored(desk) if path.read_text() == "aaa"))
    assert "folder/a" in finding(desk).detail
    undone = desk.undo(done)
    assert not undone["ok"] and list(undone["not_restored"]) == ["folder/a"]
    assert set(snapshot(desk.work)) == {"folder", "folder/b"}


def test_a_damaged_object_is_not_taken_for_a_later_changes_content(desk):
    put(desk.work / "a", "old")
    desk.ok("delete_path", path="a")
    stored(desk)[0].write_text("bad")
    file = put(desk.work / "b", "old")
    desk.undo(desk.ok("delete_path", path="b"))
    assert file.read_text() == "old"


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("method", [pytest.param("auto", marks=pytest.mark.linux), "compare"])
def test_after_the_store_is_emptied_nothing_is_falsely_undoable(cramped, method, restart):
    file = put(cramped.work / "a", "old")
    cramped.configure(undo={"method": method}).ok("run_command", command="true")
    delete(cramped, "earlier", 10)
    shutil.rmtree(cramped.state / "store")
    if restart:
        cramped.restart()
    assert [entry["undoable"] for entry in cramped.ok("history")["transactions"]] == [False]
    cramped.undo(cramped.ok("run_command", command="rm a"))
    assert file.read_text() == "old"


def test_an_emptied_database_erases_nothing_and_can_be_put_back(desk):
    done = delete(desk, "a", 10)
    desk.close()
    (database := desk.state / "deskhand.db").rename(desk.home / "kept.db")
    desk.restart()
    desk.services.tidy()
    assert finding(desk).code == "store_unclaimed"
    desk.close()
    (desk.home / "kept.db").rename(database)
    desk.restart()
    assert desk.undo(done)["changes"] == {"created": ["a"]}


@pytest.mark.parametrize("years", [10, -30])
def test_one_start_with_a_wrong_clock_erases_nothing(desk, monkeypatch, years):
    delete(desk, "before", 10)
    desk.services.tidy()
    with monkeypatch.context() as patch:
        clock = time.time
        patch.setattr(time, "time", lambda: clock() + years * 365 * DAY)
        desk.restart()
        delete(desk, "during", 10)
        desk.services.tidy()
    desk.restart()
    desk.services.tidy()
    assert sorted(listed(desk)) == ["before", "during"] and len(stored(desk)) == 2


def test_a_clock_that_stays_ahead_is_believed(desk, monkeypatch):
    delete(desk, "a", 10)
    desk.services.tidy()
    clock = time.time
    for days, kept in ((30, ["a"]), (31.5, [])):
        monkeypatch.setattr(time, "time", lambda days=days: clock() + days * DAY)
        desk.services.tidy()
        assert listed(desk) == kept


@pytest.mark.linux
@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_database_is_not_swapped_under_a_program_that_has_it_open(cramped, mode):
    with closing(sqlite3.connect(cramped.work / "notes")) as first:
        first.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t AS SELECT 'old'")
    with closing(sqlite3.connect(cramped.work / "other")) as other:
        other.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t AS SELECT 'new'")
    done = cramped.ok("run_command", command="cp other notes; touch made")
    with closing(sqlite3.connect(cramped.work / "notes")) as program:
        program.execute("SELECT * FROM t").fetchall()
        refusal = cramped.refused("file_transaction_undo", transaction_id=done["transaction_id"], force=True)
        assert refusal["code"] == "database_in_use"
        assert list(cramped.undo(done, skip_conflicts=True)["not_restored"]) == ["notes"]
    cramped.undo(done)
    with closing(sqlite3.connect(cramped.work / "notes")) as program:
        assert program.execute("SELECT * FROM t").fetchall() == [("old",)]
