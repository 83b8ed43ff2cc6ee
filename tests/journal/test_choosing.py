"""Taking back just what is chosen, and reading one file's past."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.base.differences import merge
from support.disk import put, snapshot

LINES = "".join(f"line {n}\n" for n in range(40))


@pytest.fixture(params=[pytest.param("auto", marks=pytest.mark.linux), "compare"])
def shell(desk, request):
    return desk.configure(profile="trusted", shell={"enabled": True}, undo={"method": request.param})


def edit(desk, old, new, path="notes.md"):
    return desk.ok("edit_file", path=path, old_string=old, new_string=new)


def ids(entries):
    return [entry["transaction_id"] for entry in entries]


@given(st.lists(st.sampled_from(["keep", "keep", "one", "other"]), max_size=12), st.randoms())
def test_changes_to_different_lines_all_merge(owners, chance):
    base, sides, both = [], {"one": [], "other": []}, []
    for number, owner in enumerate(owners):
        old = [f"line {number}"]
        new = old if owner == "keep" else chance.choice([[], [f"new {number}"], [*old, f"more {number}"]])
        base, both = [*base, *old, f"gap {number}"], [*both, *new, f"gap {number}"]
        for name, lines in sides.items():
            lines += [*(new if name == owner else old), f"gap {number}"]
    assert merge(base, sides["one"], sides["other"]) == (both, [])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_later_edit_elsewhere_in_a_file_is_kept(desk, ending):
    text = LINES.replace("\n", ending).encode()
    notes = put(desk.work / "notes.md", text)
    done = edit(desk, "line 2\n", "the agent's\n")
    put(notes, notes.read_bytes().replace(b"line 3" + ending.encode(), b"caf\xe9" + ending.encode()), 0o600)
    assert desk.undo(done)["merged"] == ["notes.md"]
    assert notes.read_bytes() == text.replace(b"line 3" + ending.encode(), b"caf\xe9" + ending.encode())
    assert notes.stat().st_mode & 0o777 == 0o600


def test_a_collision_is_shown_and_force_overwrites_only_that(desk):
    notes = put(desk.work / "notes.md", LINES)
    done = edit(desk, "line 2\n", "the agent's\n")
    notes.write_text(notes.read_text().replace("the agent's", "reworded") + "mine\n")
    refusal = desk.refused("file_transaction_undo", transaction_id=done["transaction_id"])
    assert refusal["collisions"] == {str(notes): [{"line": 3, "now": "reworded\n", "wanted": "line 2\n"}]}
    desk.undo(done, force=True)
    assert notes.read_text() == LINES + "mine\n"


def test_force_overwrites_nothing_that_was_edited_after_it_was_shown(shell):
    a, b = (put(shell.work / name, "old") for name in "ab")
    done = shell.ok("run_command", command="echo new | tee a b")
    a.write_text("mine")
    what = {"transaction_id": done["transaction_id"]}
    seen = shell.control("POST", "undo", **what, preview=True)["conflicts_seen"]
    shell.refused("file_transaction_undo", **what)
    b.write_text("mine too")
    assert shell.control("POST", "undo", **what, force=True, conflicts_seen=seen, expect=409)["code"] == "undo_conflict"
    assert len(shell.refused("file_transaction_undo", **what, force=True)["conflicts"]) == 2
    assert b.read_text() == "mine too"


def test_paths_are_chosen_left_out_or_skipped_for_their_conflicts(shell):
    files = [put(shell.work / name, "old") for name in "abcd"]
    done = shell.ok("run_command", command="printf new | tee a b c d")
    files[3].write_text("mine")
    shell.undo(done, paths=["a"])
    assert [file.read_text() for file in files] == ["old", "new", "new", "mine"]
    undone = shell.undo(done, except_paths=["c"], skip_conflicts=True)
    assert [file.read_text() for file in files] == ["old", "old", "new", "mine"] and list(undone["not_restored"]) == [
        "d"
    ]
    shell.undo(done, force=True)
    assert [file.read_text() for file in files] == ["old"] * 4


def test_going_back_to_a_change_keeps_that_change(desk):
    done = [desk.ok("write_file", path="a", content=str(number)) for number in range(3)]
    desk.ok("file_transaction_undo", to=done[0]["transaction_id"])
    assert (desk.work / "a").read_text() == "0"


def test_the_sessions_own_earlier_undo_and_a_file_managers_litter_block_nothing(desk):
    first = desk.ok("write_file", path="folder/a", content="one")
    desk.ok("write_file", path="folder/a", content="two")
    desk.undo(first, force=True, paths=["folder/a"])
    put(desk.work / "folder/.DS_Store", "\0")
    desk.ok("file_transaction_undo", since="1h")
    assert snapshot(desk.work) == {}


def test_a_change_to_a_file_that_was_moved_since_is_not_passed_off_as_undone(desk):
    made = desk.ok("write_file", path="a", content="one")
    desk.ok("move_file", source="a", destination="b")
    assert desk.refused("file_transaction_undo", transaction_id=made["transaction_id"])["code"] == "undo_conflict"
    desk.ok("file_transaction_undo", since="1h")
    assert snapshot(desk.work) == {}


def test_a_file_has_one_history_across_renames_and_any_version_comes_back(shell):
    put(shell.work / "docs/plan.md", "0")
    commands = ("printf 1 > docs/plan.md", "mv docs/plan.md docs/new.md", "mv docs notes", "printf 2 > notes/new.md")
    made = [shell.ok("run_command", command=f"{command}; touch other{n}") for n, command in enumerate(commands)]
    shell.ok("write_file", path="unrelated.md", content="x")
    assert ids(shell.ok("history", path="notes/new.md")["transactions"]) == ids(made)[::-1]
    assert [shell.ok("read_file", path="notes/new.md", before=one)["content"] for one in ids(made)] == [
        "0",
        "1",
        "1",
        "1",
    ]
    restored = shell.ok("file_restore", path="notes/new.md", before=made[0]["transaction_id"])
    assert (shell.work / "notes/new.md").read_text() == "0" and (shell.work / "other3").exists()
    shell.undo(restored)
    assert (shell.work / "notes/new.md").read_text() == "2"


def test_the_past_is_closed_to_other_clients_and_where_the_file_is_hidden(desk):
    put(desk.work / "keys.txt", "private")
    done = desk.ok("write_file", path="keys.txt", content="new")["transaction_id"]
    assert "-private" in desk.ok("transaction_diff", transaction_id=done)["files"][0]["patch"]
    other = desk.agent("other")
    assert other.refused("transaction_diff", transaction_id=done)["code"] == "transaction_not_found"
    assert other.refused("read_file", path="keys.txt", before=done)["code"] == "transaction_not_found"
    desk.ok("move_file", source="keys.txt", destination="moved.txt")
    desk.configure(hidden=["keys.txt"])
    assert desk.ok("transaction_diff", transaction_id=done)["files"] == []
    assert desk.refused("read_file", path="moved.txt", before=done)["code"] == "protected_path"


def word(text):
    import docx

    (document := docx.Document()).add_paragraph(text)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def workbook(text):
    import openpyxl

    (book := openpyxl.Workbook()).create_sheet("Second")["A1"] = text
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(("name", "make"), [("a.docx", word), ("a.xlsx", workbook)])
def test_a_documents_change_is_a_diff_of_its_text(desk, name, make):
    put(desk.work / name, make("Friday"))
    put(desk.work / f"new-{name}", make("Monday"))
    done = desk.ok("copy_file", source=f"new-{name}", destination=name, overwrite=True)
    patch = desk.ok("transaction_diff", transaction_id=done["transaction_id"])["files"][0]["patch"]
    assert "-Friday" in patch and "+Monday" in patch


def test_a_session_is_told_once_when_the_person_has_undone_its_work(desk):
    done = desk.ok("write_file", path="a", content="x")
    desk.control("POST", "undo", transaction_id=done["transaction_id"])
    desk.restart()
    assert "undone" not in desk.agent("other").ok("list_directory")
    assert desk.ok("list_directory")["undone"] == ["a"] and "undone" not in desk.ok("list_directory")


@pytest.mark.parametrize(
    ("between", "refused"),
    [
        ("", False),
        ("person", True),
        ("tool", False),
        ("command", False),
        ("other", True),
        ("person tool", True),
        ("tool person", True),
    ],
)
def test_an_overwrite_is_refused_if_someone_else_changed_the_file_since_it_was_read(shell, between, refused):
    notes = put(shell.work / "notes.md", "one\ntwo")
    shell.ok("read_file", path="notes.md")
    acts = {
        "person": lambda: notes.write_text(notes.read_text() + " mine"),
        "tool": lambda: edit(shell, "one", "1"),
        "command": lambda: shell.ok("run_command", command="sed -i.bak s/one/1/ notes.md"),
        "other": lambda: edit(shell.agent("other"), "one", "1"),
    }
    for act in between.split():
        acts[act]()
    if refused:
        assert shell.refused("write_file", path="notes.md", content="x")["code"] == "file_revision_conflict"
        shell.ok("read_file", path="notes.md")
    size = notes.stat().st_size
    assert shell.ok("write_file", path="notes.md", content="x")["replaced"] == {"bytes": size, "lines": 2}


@pytest.mark.parametrize("choice", [{"paths": ["a"]}, {"except_paths": ["b"]}])
def test_a_file_that_was_saved_by_way_of_a_backup_is_one_change(shell, choice):
    a, b = (put(shell.work / name, "old\n") for name in "ab")
    done = shell.ok("run_command", command="sed -i.bak s/old/new/ a b; rm *.bak")
    assert done["changes"] == {"changed": ["a", "b"]}
    shell.undo(done, **choice)
    assert (sorted(snapshot(shell.work)), a.read_text(), b.read_text()) == (["a", "b"], "old\n", "new\n")


@pytest.mark.parametrize("command", ["sed -i.bak s/old/new/ a", "sed -i.bak s/old/new/ a; rm a.bak"])
def test_the_version_before_a_save_by_way_of_a_backup_is_restored(shell, command):
    file = put(shell.work / "a", "old\n")
    done = shell.ok("run_command", command=command)["transaction_id"]
    assert shell.ok("read_file", path="a", before=done)["content"] == "old\n"
    shell.ok("file_restore", path="a", before=done)
    assert file.read_text() == "old\n"


@pytest.mark.parametrize(
    "save",
    [
        "mv notes.md notes.md~; sed 's/line 3$/agent/' notes.md~ > notes.md; rm notes.md~",
        "sed 's/line 3$/agent/' notes.md > x; rm notes.md; cp x notes.md; rm x",
    ],
)
def test_a_save_that_makes_a_new_file_is_merged_like_any_edit(shell, save):
    file = put(shell.work / "notes.md", LINES)
    done = shell.ok("run_command", command=save)
    file.write_text(file.read_text().replace("line 30", "mine"))
    assert shell.undo(done)["merged"] == ["notes.md"]
    assert list(snapshot(shell.work)) == ["notes.md"] and file.read_text() == LINES.replace("line 30", "mine")


@pytest.mark.parametrize(
    ("choice", "left"), [({"except_paths": ["b/x"]}, ("a/x", "2")), ({"paths": ["b/x"]}, ("b/x", "1"))]
)
def test_a_path_is_chosen_under_the_name_that_a_moved_folder_gives_it(desk, choice, left):
    first = desk.ok("write_file", path="a/x", content="1")
    desk.ok("write_file", path="a/x", content="2")
    desk.ok("move_file", source="a", destination="b")
    desk.ok("file_transaction_undo", to=first["transaction_id"], **choice)
    assert [(name, was[1].decode()) for name, was in snapshot(desk.work).items() if "/" in name] == [left]


def test_an_edit_is_undone_where_the_file_has_been_moved_since(desk):
    put(desk.work / "notes.md", LINES)
    done = edit(desk, "line 3\n", "agent\n")
    desk.ok("move_file", source="notes.md", destination="b.md")
    desk.ok("move_file", source="b.md", destination="c.md")
    desk.undo(done)
    assert list(snapshot(desk.work)) == ["c.md"] and (desk.work / "c.md").read_text() == LINES


def test_going_back_to_a_point_brings_back_what_was_undone_since(desk):
    desk.ok("write_file", path="a", content="1")
    second, point = desk.ok("write_file", path="a", content="2"), desk.ok("write_file", path="b", content="1")
    desk.undo(second)
    desk.undo(desk.ok("write_file", path="b", content="2"))
    desk.ok("file_transaction_undo", to=point["transaction_id"])
    assert [(desk.work / name).read_text() for name in "ab"] == ["2", "1"]
