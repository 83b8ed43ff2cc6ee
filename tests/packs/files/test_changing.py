import os

import pytest

from deskhand.packs.files import planning
from support.disk import put, snapshot


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_nothing_is_overwritten_unasked(desk, tool):
    put(desk.work / "a.txt", "a")
    put(desk.work / "b.txt", "b")
    (desk.work / "dangling").symlink_to("nowhere")
    before = snapshot(desk.work)
    for destination in ("b.txt", "dangling"):
        assert desk.refused(tool, source="a.txt", destination=destination)["code"] == "already_exists"
    assert snapshot(desk.work) == before
    done = desk.ok(tool, source="a.txt", destination="b.txt", overwrite=True)
    assert (desk.work / "b.txt").read_text() == "a"
    desk.undo(done)
    assert snapshot(desk.work) == before


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_a_file_never_replaces_a_folder_and_a_folder_never_enters_itself(desk, tool):
    put(desk.work / "a.txt", "a")
    put(desk.work / "folder/kept.txt", "kept")
    assert "folder/a.txt" in desk.refused(tool, source="a.txt", destination="folder", overwrite=True)["message"]
    assert desk.refused(tool, source="folder", destination="folder/inner")["code"] == "invalid_path"
    assert (desk.work / "folder/kept.txt").exists()


def test_parent_folders_are_made_and_go_again_with_the_undo(desk):
    written = desk.ok("write_file", path="a/b/c.txt", content="c")
    moved = desk.ok("move_file", source="a/b/c.txt", destination="d/e/c.txt")
    assert (desk.work / "d/e/c.txt").read_text() == "c"
    desk.undo(moved)
    desk.undo(written)
    assert snapshot(desk.work) == {}


def test_a_deleted_tree_comes_back_with_modes_links_pipes_and_empty_folders(desk):
    put(desk.work / "tree/bin/run", "#!/bin/sh", 0o755)
    os.utime(put(desk.work / "tree/old.txt", "old", 0o400), (1e9, 1e9))
    (desk.work / "tree/empty").mkdir(0o700)
    (desk.work / "tree/link").symlink_to("bin/run")
    os.mkfifo(desk.work / "tree/pipe")
    before = snapshot(desk.work)
    assert desk.refused("delete_path", path="tree")["code"] == "folder_not_empty"
    deleted = desk.ok("delete_path", path="tree", recursive=True)
    assert snapshot(desk.work) == {}
    desk.undo(deleted)
    assert snapshot(desk.work) == before and (desk.work / "tree/old.txt").stat().st_mtime == 1e9


def test_deleting_a_link_leaves_its_target(desk):
    put(desk.work / "real/a.txt", "a")
    (desk.work / "link").symlink_to("real")
    desk.ok("delete_path", path="link", recursive=True)
    assert set(snapshot(desk.work)) == {"real", "real/a.txt"}


def test_a_copy_keeps_modes_and_links(desk):
    put(desk.work / "tree/run", "x" * 2_000_000, 0o750)
    (desk.work / "tree/link").symlink_to("run")
    desk.ok("copy_file", source="tree", destination="copy")
    assert snapshot(desk.work / "copy") == snapshot(desk.work / "tree")


def test_each_action_of_a_batch_sees_those_before_it(desk):
    put(desk.work / "old/a.txt", "a")
    before = snapshot(desk.work)
    actions = [
        {"type": "write", "path": "old/b.txt", "content": "b"},
        {"type": "move", "source": "old", "destination": "new"},
        {"type": "delete", "path": "new/a.txt"},
        {"type": "write", "path": "old", "content": "now a file"},
    ]
    done = desk.ok("file_transaction_batch", actions=actions)
    contents = {path: content for path, (_, content) in snapshot(desk.work).items()}
    assert contents == {"new": None, "new/b.txt": b"b", "old": b"now a file"}
    desk.undo(done)
    assert snapshot(desk.work) == before


def test_a_batch_with_one_bad_action_changes_nothing(desk):
    actions = [{"type": "write", "path": "a.txt", "content": "a"}, {"type": "delete", "path": "missing"}]
    refusal = desk.refused("file_transaction_batch", actions=actions)
    assert (refusal["action_index"], refusal["outcome"], snapshot(desk.work)) == (1, "not_executed", {})


def test_a_batch_past_its_limit_is_refused(desk):
    actions = [{"type": "write", "path": f"{n}", "content": ""} for n in range(1001)]
    assert desk.refused("file_transaction_batch", actions=actions)["code"] == "invalid_arguments"


def test_files_written_one_by_one_report_those_that_failed(desk):
    files = [{"path": "a.txt", "content": "a"}, {"path": "../out.txt", "content": "b"}]
    done = desk.ok("write_files_batch", files=files, atomic=False)
    assert not done["ok"] and [failure["code"] for failure in done["failed"]] == ["outside_workspace"]
    assert set(snapshot(desk.work)) == {"a.txt"}


def test_a_change_too_large_to_keep_asks_and_says_so_and_a_batch_is_refused(desk):
    desk.configure(undo={"change_mb": 1})
    big = put(desk.work / "big", b"x" * 2_000_000)
    refusal = desk.refused("file_transaction_batch", actions=[{"type": "delete", "path": "big"}])
    assert refusal["code"] == "snapshot_limit_exceeded" and big.exists()
    done = desk.approved("write_file", path="big", content="small")
    assert (done["undoable"], done["irreversible_reason"]) == (False, "snapshot_limit_exceeded")
    assert desk.refused("file_transaction_undo", transaction_id=done["transaction_id"])["code"] == "not_undoable"


def test_moving_something_large_can_be_undone(desk):
    desk.configure(undo={"change_mb": 1})
    big = put(desk.work / "big", b"x" * 2_000_000)
    desk.undo(desk.ok("move_file", source="big", destination="moved"))
    assert big.stat().st_size == 2_000_000


@pytest.mark.linux
def test_a_delete_too_large_to_keep_goes_to_the_trash(installed):
    put(installed.work / "big", b"x" * 2_000_000)
    done = installed.configure(undo={"change_mb": 1}).agent().ok("delete_path", path="big")
    assert not done["undoable"] and "trash" in done["note"]
    assert (installed.home / ".local/share/Trash/files/big").stat().st_size == 2_000_000


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_a_destination_that_ends_in_a_slash_is_a_folder_to_go_into(desk, tool):
    put(desk.work / "a.txt", "text")
    assert desk.ok(tool, source="a.txt", destination="Archive/")["path"] == "Archive/a.txt"
    assert (desk.work / "Archive/a.txt").read_text() == "text"


def test_a_move_makes_no_twin_of_a_name_that_looks_the_same_but_can_respell_one(desk):
    put(desk.work / "a.txt")
    put(desk.work / "at 9\u202fAM.txt")
    assert desk.refused("move_file", source="a.txt", destination="at 9 AM.txt")["code"] == "already_exists"
    desk.ok("move_file", source="at 9 AM.txt", destination="at 9 AM.txt")
    assert set(snapshot(desk.work)) == {"a.txt", "at 9 AM.txt"}


def test_a_batch_that_skips_its_refusals_looks_at_each_file_once(desk, monkeypatch):
    desk.configure(undo={"change_mb": 1})
    put(desk.work / "big", b"x" * 2_000_000)
    put(desk.work / "plain")
    names = [
        f"{kind}{number}{ending}" for number in range(20) for kind, ending in (("", ""), ("plain/", ""), ("", ".docx"))
    ]
    planned, write = [], planning.write
    monkeypatch.setattr(planning, "write", lambda plan, path, text: planned.append(path) or write(plan, path, text))
    done = desk.ok(
        "write_files_batch", files=[{"path": name, "content": "new"} for name in ["big", *names]], atomic=False
    )
    assert len(planned) == len(set(planned)) and (done["actions"], done["undoable"]) == (20, True)
    assert [one["path"] for one in done["failed"]] == ["big", *(name for name in names if not name.isdigit())]
    assert set(snapshot(desk.work)) == {"big", "plain", *map(str, range(20))}
