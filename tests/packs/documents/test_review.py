import itertools
import random
import re
import time

import pytest

from deskhand.base.settings import Undo
from deskhand.packs.documents import locked, retention
from deskhand.packs.documents.service import DocumentService

TEXT = "one two three\n\nfour five six\n"


def test_a_version_says_who_made_it_and_how(desk, paper):
    doc = paper(TEXT)
    desk.agent("claude", label="docs").ok("document", action="write", content="new\n")
    desk.ok("edit_file", path="a.md", old_string="new", new_string="newer")
    doc.path.write_text("mine\n")
    doc.call("read")
    facts = [
        [one.get(name) for name in ("kind", "tool", "client", "label", "review")] for one in doc.history()["versions"]
    ]
    assert facts == [
        ["outside", None, None, None, None],
        ["file_tool", "edit_file", "tester", None, "unreviewed"],
        ["write", "document", "claude", "docs", "unreviewed"],
        ["opened", None, None, None, None],
    ]


def test_reverting_one_change_keeps_later_ones_and_can_be_undone(paper):
    doc = paper(TEXT)
    first, second = doc.write(TEXT.replace("one", "1")), doc.write(TEXT.replace("one", "1").replace("three", "3"))
    doc.path.write_text(doc.path.read_text() + "mine\n")
    assert doc.judge(first, "revert") == "reverted"
    assert doc.path.read_text() == TEXT.replace("three", "3") + "mine\n"
    assert [doc.judge(second, "keep"), doc.judge(second, "undo")] == ["kept", "unreviewed"]
    assert doc.judge(first, "undo") == "unreviewed"
    assert doc.path.read_text().startswith("1 two 3\n")


def test_a_revert_over_the_persons_text_is_a_conflict_until_they_resolve_it(paper):
    doc = paper(TEXT)
    change = doc.write(TEXT + "The agent wrote this.\n")
    doc.path.write_text(mine := TEXT + "The agent and I wrote this.\n")
    assert (doc.judge(change, "revert"), doc.path.read_text()) == ("conflict", mine)
    doc.control("POST", "close-reviewed")
    assert doc.judge(change, "resolve") == "resolved"
    doc.control("POST", "close-reviewed")
    assert doc.history()["changes"] == [] and doc.path.read_text() == mine
    assert doc.control("POST", f"versions/{change}/review", verdict="undo", expect=409)["code"] == "review_stale"


def test_a_restore_is_recorded_and_no_old_revision_comes_back(paper):
    doc = paper(b"old\r\nmixed\n")
    revision, change = doc.call("read")["revision"], doc.write("new\n")
    doc.control("POST", f"versions/{change}/restore", revision=revision, expect=409)
    doc.restore(change, before=True)
    assert doc.path.read_bytes() == b"old\r\nmixed\n" and doc.history()["versions"][0]["kind"] == "restore"
    assert doc.refused("write", content="x", expected_revision=revision)["code"] == "STALE"


def reviews(doc):
    return [change["review"] for change in reversed(doc.history()["changes"])]


def test_changes_that_a_restore_takes_out_are_undone_and_wait_again_when_they_come_back(paper):
    doc = paper(TEXT)
    first, second, third = (doc.write(text) for text in ("1 two three\n\nfour five six\n", "1 two three\n", "2\n"))
    doc.judge(third, "keep")
    doc.restore(second, before=True)
    assert reviews(doc) == ["unreviewed", "undone", "undone"]
    doc.type(13, 13, "and more ")
    assert doc.control("POST", f"versions/{second}/review", verdict="revert", expect=409)["code"] == "review_stale"
    doc.judge(first, "revert")
    doc.restore(second)
    assert reviews(doc) == ["unreviewed", "unreviewed", "undone"]


def test_a_change_that_is_undone_under_a_later_one_no_longer_waits(desk, paper):
    doc = paper(TEXT)
    done = doc.call("write", content=TEXT.replace("one", "1"))
    doc.write(TEXT.replace("one", "1").replace("six", "6"))
    desk.control("POST", "undo", transaction_id=done["transaction_id"])
    assert reviews(doc) == ["undone", "unreviewed"]


@pytest.mark.parametrize(("old", "new"), [("- a\n- b\n", "- a\n- c\n"), ("A.\n\nB b.\n", "A.\n\nB b and more.\n")])
def test_putting_back_what_was_removed_where_something_was_added_is_a_conflict(paper, old, new):
    doc = paper(old)
    removal = doc.write(old.splitlines(keepends=True)[0])
    doc.path.write_text(new)
    assert (doc.judge(removal, "revert"), doc.path.read_text()) == ("conflict", new)


def test_a_saved_paragraph_that_is_typed_over_is_in_a_version(paper):
    doc = paper("")
    for start, end, text in ((0, 0, "A paragraph"), (11, 11, " worth keeping."), (0, 26, "Oops")):
        doc.type(start, end, text)
        doc.control("POST", "save")
    _, kept, _ = doc.history()["versions"]
    doc.restore(kept["id"])
    assert doc.path.read_text() == "A paragraph worth keeping."


def test_at_500_unreviewed_changes_edits_wait_for_the_person(paper):
    doc = paper("")
    for number in range(locked.BACKLOG_LIMIT):
        doc.call("write", content=str(number))
    assert (doc.refused("write", content="x")["code"], doc.path.read_text()) == ("REVIEW_BACKLOG_FULL", "499")
    doc.judge(doc.history()["changes"][-1]["id"], "keep")
    assert doc.call("write", content="x")["saved"]


def test_retention_spares_what_is_unreviewed_and_erasing_spares_nothing(desk, paper):
    doc = paper("first-secret\n")
    waiting, kept = doc.write("second\n"), doc.write("second\nthird\n")
    doc.judge(kept, "keep")
    for table in ("transactions", "document_versions"):
        desk.services.database.run(f"UPDATE {table} SET at = 0")
    retention.enforce(desk.services.get(DocumentService).document_store, Undo(), time.time())
    desk.services.tidy()
    desk.restart()
    assert [one["id"] for one in doc.history()["versions"]] == [waiting]
    assert (doc.judge(waiting, "revert"), doc.path.read_text()) == ("reverted", "first-secret\nthird\n")
    doc.type(0, 5, "typed")
    doc.write("public\n")
    doc.control("DELETE", "history")
    assert not [path for path in desk.state.rglob("*") if path.is_file() and b"-secret" in path.read_bytes()]
    assert len(doc.history()["versions"]) == 1 and doc.call("read")["content"] == "public\n"


@pytest.mark.parametrize("seed", range(8))
def test_revert_and_restore_never_lose_the_persons_text(paper, seed):
    """The person's words are unique, and only they delete them. An agent also writes words that repeat."""
    chance, numbers = random.Random(seed), itertools.count()
    doc = paper("the start\n\nthe end\n")

    def mine(text):
        return re.findall(r"P\d+", text)

    def edited(text, new, deletable):
        words = re.findall(r"\s+|\S+", text)
        place = chance.randint(0, len(words))
        doomed = [at for at in range(place, min(place + chance.randint(0, 4), len(words))) if deletable(words[at])]
        kept = [" " if at in doomed else word for at, word in enumerate(words)]
        return "".join([*kept[:place], chance.choice(" \n"), new, chance.choice([" ", "\n", "\n\n"]), *kept[place:]])

    for _ in range(50):
        text, roll = doc.shown()["text"], chance.random()
        changes = [change for change in doc.history()["changes"] if change["review"] != "undone"]
        if roll < 0.3:
            doc.write(edited(text, f"the A{next(numbers)} end", lambda word: not mine(word)))
        elif roll < 0.45:
            doc.type(0, len(text), edited(text, f"P{next(numbers)}", lambda _: True))
        elif roll < 0.55:
            doc.control("POST", "save")
            doc.path.write_text(edited(text, f"P{next(numbers)}", lambda _: True))
        elif roll < 0.9 and changes:
            change = chance.choice(changes)
            try:
                state = doc.judge(change["id"], "undo" if change["review"] == "reverted" else "revert")
            except AssertionError as refusal:
                assert "revert_conflict" in str(refusal)
                state = "conflict"
            after = doc.shown()["text"]
            assert after == text if state == "conflict" else set(mine(after)) >= set(mine(text))
        else:
            doc.restore(chance.choice(doc.history()["versions"])["id"])
            doc.restore(doc.history()["versions"][0]["id"], before=True)
            assert doc.path.read_text() == text
