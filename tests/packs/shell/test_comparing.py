"""Finding a command's changes by comparing, as on macOS."""

import errno
import os
import shutil
import subprocess
import threading
import time

import pytest

from deskhand import host
from deskhand.base.settings import MIB
from deskhand.journal import baseline, baselines
from deskhand.journal.store import Store
from support.disk import Sleeper, put, snapshot, until, waiting_for

pytestmark = pytest.mark.usefixtures("comparing")


def limits(desk, **undo):
    return desk.configure(undo={"method": "compare", **undo})


def store_bytes(desk):
    return sum(path.stat().st_size for path in (desk.state / "store").rglob("*") if path.is_file())


def beside_the_person(desk, command, cwd, edit):
    """Run a command, with the person's edit in the middle of it."""
    call = desk.begin(
        "run_command", command=f"{command}; touch begun; until rm go; do sleep 0.02; done; rm begun", cwd=cwd
    )
    until((desk.work / cwd / "begun").exists)
    edit()
    put(desk.work / cwd / "go")
    return call.result(60).data


def test_what_is_not_covered_is_named_and_can_be_refused_beforehand(shell):
    file = put(shell.work / "node_modules/a.js")
    refusal = shell.refused("run_command", command="rm -r node_modules", require_full_reversibility=True)
    assert refusal["code"] == "not_fully_reversible" and "node_modules" in refusal["message"] and file.exists()
    done = shell.ok("run_command", command="rm -r node_modules")
    assert "node_modules" in done["not_covered"] and "not bring back: node_modules" in done["undo_note"]


@pytest.mark.parametrize("client", ["tester", "other"])
def test_overlapping_commands_name_each_other_and_are_undone_together(trusted, client):
    call = trusted.agent(client).begin("run_command", command=waiting_for("go", "touch slow"))
    until((trusted.work / "go.begun").exists)
    quick = trusted.ok("run_command", command="touch quick")
    put(trusted.home / "go")
    slow = call.result().data
    assert (quick["overlaps"], slow["overlaps"]) == ([slow["transaction_id"]], [quick["transaction_id"]])
    if client == "tester":
        trusted.undo(quick)
    else:
        refusal = trusted.refused("file_transaction_undo", transaction_id=quick["transaction_id"])
        assert refusal["code"] == "overlaps_other_client"
        trusted.control("POST", "undo", transaction_id=quick["transaction_id"])
    assert snapshot(trusted.work) == {}


def test_a_rewind_leaves_out_what_changed_while_only_a_long_lived_job_ran(trusted):
    job = trusted.ok("start_background_job", command=str(Sleeper()))
    put(trusted.work / "own.txt")
    trusted.ok("run_command", command="touch agents.txt")
    trusted.ok("stop_job", job_id=job["job_id"])
    assert list(trusted.control("POST", "undo", since="1h")["left_out"]) == [job["transaction_id"]]
    assert set(snapshot(trusted.work)) == {"own.txt"}
    trusted.control("POST", "undo", since="1h", include_jobs=True)
    assert snapshot(trusted.work) == {}


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("obstacle", ["undo.baseline_files", "whole home folder"])
def test_what_cannot_be_undone_says_why_and_asks_first_under_standard(sandboxed, obstacle):
    for name in "abc":
        put(sandboxed.work / name)
    small = obstacle.startswith("undo")
    sandboxed.configure(
        **{"undo": {"method": "compare", "baseline_files": 2}} if small else {"workspaces": [str(sandboxed.home)]}
    )
    assert obstacle in sandboxed.refused("run_command", command="touch new")["message"]
    done = sandboxed.approved("run_command", command="touch new")
    assert done["ok"] and not done["undoable"] and obstacle in done["irreversible_reason"]
    assert not sandboxed.configure(profile="trusted").ok("run_command", command="true")["undoable"]


def test_a_job_that_holds_no_changes_of_its_own_says_where_they_went(trusted):
    job = trusted.ok(
        "start_background_job", command=f"until [ -e ../go ]; do sleep 0.02; done; touch made; {Sleeper()}"
    )
    other = trusted.ok("run_command", command="touch ../go; until [ -e made ]; do sleep 0.02; done")
    trusted.ok("stop_job", job_id=job["job_id"])
    refusal = trusted.refused("file_transaction_undo", transaction_id=job["transaction_id"])
    assert refusal["code"] == "nothing_to_undo" and other["transaction_id"] in refusal["message"]


@pytest.mark.parametrize("way", ["the agent", "an id", "a time"])
def test_what_changed_in_another_project_is_listed_apart_and_left_alone(trusted, way):
    code, thesis = put(trusted.work / "app/code.py", "old"), put(trusted.work / "writing/thesis.md", "draft")
    done = beside_the_person(trusted, "echo new > code.py", "app", lambda: thesis.write_text("an hour of work"))
    assert (done["changes"], done["uncertain"]) == ({"changed": ["app/code.py"]}, ["writing/thesis.md"])
    what = {"since": "1h"} if way == "a time" else {"transaction_id": done["transaction_id"]}
    undone = trusted.undo(done) if way == "the agent" else trusted.control("POST", "undo", **what)
    assert undone["uncertain"][0].endswith("writing/thesis.md")
    assert (code.read_text(), thesis.read_text()) == ("old", "an hour of work")
    assert (
        trusted.refused("file_transaction_undo", transaction_id=done["transaction_id"])["code"] == "changes_uncertain"
    )


@pytest.mark.parametrize("vouch", ["include_jobs", "paths"])
def test_the_person_can_take_back_what_is_uncertain(trusted, vouch):
    other = put(trusted.work / "lib/built.txt", "old")
    put(trusted.work / "app/build", "#!/bin/sh\necho new > ../lib/built.txt", 0o755)
    done = trusted.ok("run_command", command="./build", cwd="app")
    assert done["uncertain"] == ["lib/built.txt"] and "changes" not in done
    choice = {"include_jobs": True} if vouch == "include_jobs" else {"paths": [str(other)]}
    trusted.control("POST", "undo", transaction_id=done["transaction_id"], **choice)
    assert other.read_text() == "old"


@pytest.mark.needs("git")
@pytest.mark.parametrize(
    ("command", "uncertain"),
    [
        ("echo new > ../top.txt", None),
        ("echo new > '../../other/a b.txt'", None),
        ("cd ../../other && echo new > a.txt", None),
        ("rm ../../other/*.txt", None),
        ("mkdir -p ../../made/deep", None),
        ("dd if=/dev/null of=$HOME/work/other/a.txt", None),
        ("ls ../..; name=oth; echo new > ../../${name}er/a.txt", ["other/a.txt"]),
    ],
)
def test_the_project_is_the_repository_and_what_a_command_names_is_certain(trusted, command, uncertain):
    for name in ("app/top.txt", "app/src/code.py", "other/a.txt", "other/a b.txt"):
        put(trusted.work / name, "old")
    subprocess.run(["git", "init", "-q", trusted.work / "app"], check=True)
    done = trusted.ok("run_command", command=command, cwd="app/src")
    assert done["transaction_id"] and done.get("uncertain") == uncertain


@pytest.mark.needs("sandbox")
def test_only_what_is_certain_is_set_aside_and_the_rest_is_asked_about(sandboxed):
    put(sandboxed.work / "app/code.py")
    own = sandboxed.work / "writing/.envrc"
    done = beside_the_person(sandboxed, "echo x > .envrc", "app", lambda: put(own, "mine"))
    assert done["set_aside"] == ["app/.envrc"] and own.read_text() == "mine"
    (question,) = [item for item in sandboxed.control("GET", "approvals") if str(own) in item["summary"]]
    sandboxed.approve(question)
    assert not own.exists()


@pytest.mark.needs("sandbox")
def test_nothing_is_set_aside_while_a_job_runs(sandboxed):
    job = sandboxed.ok("start_background_job", command=str(Sleeper()))
    own = put(sandboxed.work / ".envrc", "mine")
    assert str(own) in sandboxed.waiting()["summary"]
    sandboxed.ok("stop_job", job_id=job["job_id"])
    assert own.read_text() == "mine"


def test_a_huge_file_is_uncovered_alone(trusted):
    put(trusted.work / "film.mov", os.urandom(5 * MIB))
    notes = put(trusted.work / "notes.md", "x")
    done = limits(trusted, change_mb=1, baseline_mb=4).ok("run_command", command="rm notes.md")
    assert done["undoable"] and "film.mov" in done["not_covered"] and store_bytes(trusted) < MIB
    trusted.undo(done)
    assert notes.exists()


def test_a_huge_file_is_covered_where_there_is_room(trusted):
    film = put(trusted.work / "film.mov", frames := os.urandom(3 * MIB))
    trusted.undo(limits(trusted, change_mb=1, baseline_mb=4).ok("run_command", command="rm film.mov"))
    assert film.read_bytes() == frames


def test_versions_of_a_big_file_that_keeps_changing_do_not_pile_up(trusted, monkeypatch):
    monkeypatch.setattr(baseline, "BUSY_BYTES", MIB)
    limits(trusted, keep_mb=8)
    for _ in range(6):
        put(trusted.work / "mail.db", os.urandom(2 * MIB))
        done = trusted.ok("run_command", command="true")
    assert "mail.db" in done["not_covered"] and store_bytes(trusted) <= 2 * MIB
    monkeypatch.setattr(baseline, "BUSY_SECONDS", 0)
    assert "mail.db" not in trusted.ok("run_command", command="true")["not_covered"]


def test_building_a_baseline_holds_up_no_other_call_and_shows_its_progress(trusted, monkeypatch):
    for name in "abcd":
        put(trusted.work / name, name)
    reached, go, keep_file = threading.Event(), threading.Event(), Store.keep_file

    def slowly(store, file):
        if threading.current_thread().name == "baseline" and file.peek() == b"c":
            reached.set()
            go.wait(60)
        return keep_file(store, file)

    monkeypatch.setattr(baselines, "BATCH_FILES", 2)
    monkeypatch.setattr(Store, "keep_file", slowly)
    call = trusted.begin("run_command", command="rm a")
    try:
        assert reached.wait(20)
        trusted.agent("other").ok("write_file", path="b", content="other's")
        trusted.services.tidy()
        (building,) = trusted.control("GET", "status")["undo"]["building"]
        assert (building["files_done"], building["files"]) == (2, 4)
    finally:
        go.set()
    done = call.result(60).data
    assert done["changes"] == {"deleted": ["a"]}
    trusted.undo(done)
    assert {name: content for name, (_, content) in snapshot(trusted.work).items()} == {
        "a": b"a",
        "b": b"other's",
        "c": b"c",
        "d": b"d",
    }


def test_a_baseline_that_would_fill_the_disk_is_not_begun(trusted, monkeypatch):
    for number in range(6):
        put(trusted.work / f"{number}.raw", os.urandom(MIB))
    usage = shutil.disk_usage(trusted.state)._replace(total=20 * MIB, free=5 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(Store, "can_clone", lambda *_: False)
    done = trusted.ok("run_command", command="true")
    assert "the disk can spare 3" in done["irreversible_reason"] and store_bytes(trusted) == 0


def test_a_baseline_that_fails_leaves_nothing_behind(trusted, monkeypatch):
    for name in "abcd":
        put(trusted.work / name, name)
    keep_file = Store.keep_file

    def until_full(store, file):
        if file.peek() == b"d":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return keep_file(store, file)

    with monkeypatch.context() as patch:
        patch.setattr(baselines, "BATCH_FILES", 2)
        patch.setattr(Store, "keep_file", until_full)
        assert trusted.refused("run_command", command="rm a")["code"] == "disk_full"
    assert (trusted.work / "a").exists() and store_bytes(trusted) == 0
    trusted.undo(trusted.ok("run_command", command="rm a"))
    assert (trusted.work / "a").read_text() == "a"


def test_what_is_only_in_the_cloud_is_not_read(trusted, monkeypatch):
    evicted = [put(trusted.work / "film.mov", "frames"), put(trusted.work / "photos/a.jpg", "pixels").parent]
    inodes = [path.stat().st_ino for path in evicted]
    monkeypatch.setattr(type(host.new_disk()), "is_evicted", lambda _, status: status.st_ino in inodes)
    done = trusted.ok("run_command", command="true")
    assert {"film.mov", "photos"} <= set(done["not_covered"]) and store_bytes(trusted) == 0


def test_a_write_of_which_no_event_tells_is_found_by_the_full_scan(trusted):
    file = put(trusted.work / "a", "old")
    trusted.ok("run_command", command="true")
    os.link(file, trusted.home / "outside")
    (trusted.home / "outside").write_text("the person's")
    (trusted.home / "outside").unlink()
    trusted.services.tidy()
    trusted.undo(trusted.ok("run_command", command="echo new > a"))
    assert file.read_text() == "the person's"


def test_after_a_full_disk_the_commands_changes_are_undone_and_later_edits_are_not(trusted, monkeypatch):
    gone, own = put(trusted.work / "gone", "old"), put(trusted.work / "own", "old")
    trusted.ok("run_command", command="true")

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Store, "flush", full)
        assert not trusted.ok("run_command", command="rm gone; touch made")["undoable"]
        assert trusted.control("POST", "undo", since="1h", expect=503)["code"] == "disk_full"
    ended = time.time()
    until(lambda: put(own, "the person's").stat().st_ctime > ended)
    assert trusted.control("POST", "undo", since="1h")["uncertain"] == [str(own)]
    assert set(snapshot(trusted.work)) == {gone.name, own.name} and own.read_text() == "the person's"
