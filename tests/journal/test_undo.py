import contextlib
import errno
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.base.errors import ToolError
from deskhand.journal.apply import Applier
from support.disk import put, snapshot

PATHS = st.lists(st.sampled_from(["a", "b", "c"]), min_size=1, max_size=3).map("/".join)
TEXT = st.sampled_from(["", "one\n", "two\r\none"])
WRITE = st.fixed_dictionaries({"path": PATHS, "content": TEXT})
MOVE = st.fixed_dictionaries({"source": PATHS, "destination": PATHS, "overwrite": st.booleans()})
DELETE = st.fixed_dictionaries({"path": PATHS, "recursive": st.just(True)})
ACTION = st.one_of(
    shape.map(lambda action, kind=kind: action | {"type": kind})
    for kind, shape in (("write", WRITE), ("move", MOVE), ("delete", DELETE))
)
CHANGE = st.one_of(
    st.tuples(st.just("write_file"), WRITE),
    st.tuples(st.just("write_file"), WRITE.map(lambda arguments: arguments | {"mode": "append"})),
    st.tuples(st.just("edit_file"), PATHS.map(lambda path: {"path": path, "old_string": "one", "new_string": "1"})),
    st.tuples(st.sampled_from(["move_file", "copy_file"]), MOVE),
    st.tuples(st.just("delete_path"), DELETE),
    st.tuples(st.just("create_directory"), st.fixed_dictionaries({"path": PATHS})),
    st.tuples(st.just("file_transaction_batch"), st.fixed_dictionaries({"actions": st.lists(ACTION, max_size=4)})),
)


@settings(max_examples=120)
@given(changes=st.lists(CHANGE, min_size=3, max_size=12), at_once=st.booleans())
def test_any_sequence_of_changes_undone_restores_the_tree(desk, changes, at_once):
    root = Path(tempfile.mkdtemp(dir=desk.home))
    os.link(put(root / "a/a", "one", 0o755), root / "a/c")
    put(root / "c", "one more", 0o600)
    (root / "b/b").mkdir(0o750, parents=True)
    (root / "b/a").symlink_to("../c")
    desk.configure(workspaces=[str(root)])
    agent, states, made = desk.agent(root.name), [snapshot(root)], []
    for tool, arguments in changes:
        with contextlib.suppress(ToolError):
            if transaction_id := agent.ok(tool, **arguments).get("transaction_id"):
                made.append(transaction_id)
                states.append(snapshot(root))
        assert snapshot(root) == states[-1], "a refused change left something behind"
    if at_once and made:
        undone = agent.ok("file_transaction_undo", since="1h")
        assert snapshot(root) == states[0]
        agent.ok("file_transaction_undo", transaction_id=undone["transaction_id"])
        assert snapshot(root) == states[-1]
    for transaction_id, state in reversed(list(zip(made, states, strict=False))):
        agent.ok("file_transaction_undo", transaction_id=transaction_id)
        assert snapshot(root) == state


def test_a_later_edit_stops_the_whole_undo_and_forcing_it_loses_nothing(desk):
    written = desk.ok("write_files_batch", files=[{"path": name, "content": "agent's"} for name in "ab"])
    put(desk.work / "b", "the person's")
    edited = snapshot(desk.work)
    refusal = desk.refused("file_transaction_undo", transaction_id=written["transaction_id"])
    assert (refusal["conflicts"], snapshot(desk.work)) == ([str(desk.work / "b")], edited)
    forced = desk.undo(written, force=True)
    assert snapshot(desk.work) == {}
    desk.undo(forced)
    assert snapshot(desk.work) == edited


def test_a_new_folder_stays_if_the_person_has_put_something_in_it(desk):
    written = desk.ok("write_file", path="new/a.txt", content="a")
    put(desk.work / "new/own.txt")
    assert list(desk.undo(written)["not_restored"]) == ["new"]
    assert set(snapshot(desk.work)) == {"new", "new/own.txt"}


def test_a_change_is_undone_once(desk):
    desk.undo(written := desk.ok("write_file", path="a.txt", content="a"))
    assert desk.refused("file_transaction_undo", transaction_id=written["transaction_id"])["code"] == "already_undone"
    assert [entry["state"] for entry in desk.ok("history")["transactions"]] == ["done", "undone"]


def test_a_new_chat_takes_back_its_own_clients_changes_and_no_others(desk):
    desk.agent("codex", "yesterday").ok("write_file", path="own.txt", content="")
    theirs = desk.agent("cursor").ok("write_file", path="theirs.txt", content="")
    desk.restart()
    chat = desk.agent("codex", "today")
    assert [entry["paths"] for entry in chat.ok("history")["transactions"]] == [["own.txt"]]
    refusal = chat.refused("file_transaction_undo", transaction_id=theirs["transaction_id"])
    assert refusal["code"] == "transaction_not_found"
    chat.ok("file_transaction_undo", since="1h")
    assert set(snapshot(desk.work)) == {"theirs.txt"}


def test_an_id_reaches_no_folder_that_has_since_been_closed(desk):
    written = desk.ok("write_file", path="a.txt", content="a")
    desk.configure(workspaces=[str(put(desk.home / "other/file").parent)])
    assert (
        desk.refused("file_transaction_undo", transaction_id=written["transaction_id"])["code"] == "outside_workspace"
    )


@pytest.mark.parametrize("failing", range(3))
def test_a_disk_that_fills_part_way_leaves_nothing_changed(desk, monkeypatch, failing):
    put(desk.work / "a", "old")
    before, fill, count = snapshot(desk.work), Applier._fill, iter(range(99))

    def fill_until_full(*arguments):
        if next(count) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        fill(*arguments)

    monkeypatch.setattr(Applier, "_fill", fill_until_full)
    actions = [{"type": "write", "path": path, "content": "new"} for path in ("a", "b/c", "e")]
    actions.insert(2, {"type": "move", "source": "b", "destination": "d"})
    refusal = desk.refused("file_transaction_batch", actions=actions)
    assert (refusal["code"], refusal["outcome"], snapshot(desk.work)) == ("disk_full", "not_executed", before)
    assert desk.ok("history")["transactions"] == []
