import os

import pytest

from deskhand.journal.apply import Applier
from support import loose_disk
from support.disk import put, snapshot


def names(folder):
    return sorted(
        os.path.relpath(os.path.join(top, name), folder) for top, _, files in os.walk(folder) for name in files
    )


def move(source, destination):
    return {"type": "move", "source": source, "destination": destination}


def write(path, content="new"):
    return {"type": "write", "path": path, "content": content}


@pytest.fixture
def mac(desk, monkeypatch):
    put(desk.work / "Note.md", "old")
    put(desk.work / "Docs/Plan.md", "old")
    loose_disk.ignore_case(monkeypatch, desk.work)
    return desk.configure(profile="trusted", shell={"enabled": True})


@pytest.mark.parametrize(
    ("tool", "arguments", "left"),
    [
        ("write_file", {"path": "NOTE.MD", "content": "new"}, "Docs/Plan.md Note.md"),
        ("edit_file", {"path": "docs/plan.md", "old_string": "old", "new_string": "new"}, "Docs/Plan.md Note.md"),
        ("delete_path", {"path": "DOCS", "recursive": True}, "Note.md"),
        ("move_file", {"source": "note.md", "destination": "NOTE.md"}, "Docs/Plan.md NOTE.md"),
        ("run_command", {"command": "mv Note.md t; mv t NOTE.md"}, "Docs/Plan.md NOTE.md"),
        ("run_command", {"command": "mv Docs t; mv t docs"}, "Note.md docs/Plan.md"),
        ("run_command", {"command": "rm -r Docs; echo new > docs"}, "Note.md docs"),
        ("file_transaction_batch", {"actions": [write("note.md", "1"), write("NOTE.md")]}, "Docs/Plan.md Note.md"),
        ("file_transaction_batch", {"actions": [move("Note.md", "t"), move("t", "NOTE.md")]}, "Docs/Plan.md NOTE.md"),
        ("file_transaction_batch", {"actions": [move("Docs", "docs"), write("docs/a")]}, "Note.md docs/Plan.md docs/a"),
    ],
)
def test_where_case_is_ignored_a_name_changes_only_when_asked_and_comes_back(mac, tool, arguments, left):
    before = snapshot(mac.work)
    done = mac.ok(tool, **arguments)
    after = snapshot(mac.work)
    assert names(mac.work) == left.split()
    undone = mac.undo(done)
    assert snapshot(mac.work) == before
    mac.undo(undone)
    assert snapshot(mac.work) == after


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("copy_file", {"source": "Docs", "destination": "DOCS", "overwrite": True}, "are the same"),
        ("move_file", {"source": "Docs/Plan.md", "destination": "docs/Plan.md", "overwrite": True}, "are the same"),
        ("move_file", {"source": "Docs", "destination": "docs/inner"}, "one holds the other"),
        ("file_transaction_batch", {"actions": [write("a", "1"), write("A", "2")]}, "Spell them alike"),
    ],
)
def test_two_spellings_do_not_pass_for_two_files(mac, tool, arguments, said):
    before = snapshot(mac.work)
    assert said in mac.refused(tool, **arguments)["message"] and snapshot(mac.work) == before


def test_a_workspace_may_be_named_in_another_case(mac):
    os.mkdir(mac.work / "Project")
    mac.configure(profile="standard", workspaces=[f"{mac.work}/project"])
    mac.undo(mac.ok("write_file", path="a", content=""))
    assert os.listdir(mac.work / "Project") == []


@pytest.mark.linux
def test_where_case_counts_two_spellings_are_two_files(desk):
    put(desk.work / "a", "lower")
    desk.ok("file_transaction_batch", actions=[write("A", "upper"), move("a", "b")])
    assert [desk.ok("read_file", path=name)["content"] for name in "Ab"] == ["upper", "lower"]


@pytest.fixture
def stick(desk, monkeypatch):
    put(desk.work / "large", "x" * 3_000_000, 0o755)
    loose_disk.keep_no_details(monkeypatch)
    return desk


CHANGES = [
    ("file_transaction_batch", {"actions": [write("new/a", "1"), write("new/a", "2")]}),
    ("copy_file", {"source": "large", "destination": "copy"}),
]


@pytest.mark.parametrize(("tool", "arguments"), CHANGES)
def test_a_mode_or_date_that_the_disk_did_not_take_is_no_later_edit(stick, tool, arguments):
    stick.undo(stick.ok(tool, **arguments))
    assert os.listdir(stick.work) == ["large"]


@pytest.mark.parametrize(("tool", "arguments"), CHANGES)
def test_nor_does_it_keep_a_failed_change_from_being_rolled_back(stick, monkeypatch, tool, arguments):
    def run_and_fail(applier, steps, run=Applier.run):
        run(applier, steps)
        raise PermissionError

    monkeypatch.setattr(Applier, "run", run_and_fail)
    assert stick.refused(tool, **arguments)["outcome"] == "not_executed"
    assert os.listdir(stick.work) == ["large"]
