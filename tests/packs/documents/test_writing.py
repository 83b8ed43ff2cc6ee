import sqlite3
from types import SimpleNamespace

import pytest

from deskhand.packs.documents import reading
from support.disk import put, until

GUIDE = """\
---
title: x
---
# Guide

## Setup

Install.

```sh
# not a heading
```

### Notes

One.

Use
---

Run.

### Notes

Two.
"""


def test_a_write_over_another_editors_save_is_stale_with_or_without_a_revision(paper):
    doc = paper("# Plan\n")
    revision = doc.call("read")["revision"]
    doc.path.write_text("# Mine\n")
    assert doc.refused("write", content="x")["code"] == "STALE"
    stale = doc.refused("write", content="x", expected_revision=revision)
    assert (stale["code"], doc.path.read_text()) == ("STALE", "# Mine\n")
    assert doc.call("write", content="x", expected_revision=stale["current_revision"])["saved"]
    assert doc.call("write", content="y")["saved"] and doc.path.read_text() == "y"


@pytest.mark.parametrize("look", [("read", {}), ("read", {"heading": "A"}), ("outline", {})])
@pytest.mark.parametrize("place", [{}, {"heading": "A"}])
def test_a_look_at_one_section_does_not_cover_typing_in_another(paper, look, place):
    doc = paper("# A\n\nOld.\n\n# B\n\nOld.\n")
    doc.call(look[0], **look[1])
    doc.path.write_text("# A\n\nMine.\n\n# B\n\nOld.\n")
    doc.call("read", heading="B")
    doc.call("write", heading="B", content="New.")
    assert doc.refused("write", content="x", **place)["code"] == "STALE"
    assert doc.path.read_text() == "# A\n\nMine.\n\n# B\n\nNew.\n"
    doc.call("read", **place)
    assert doc.call("write", content="x", **place)["saved"]


@pytest.mark.parametrize("written", [0, 8], ids=["emptied", "half written"])
def test_a_save_that_is_under_way_is_no_version(paper, monkeypatch, written):
    doc, saved = paper("# Plan\n\nShip in May.\n"), "# Plan\n\nShip in June.\n"
    doc.comment("Ship")
    doc.path.write_text(saved[:written])
    at = doc.path.stat().st_ctime + (0.005 if written else 0.5)
    clock = SimpleNamespace(time=lambda: at, monotonic=lambda: 0, sleep=lambda _: finish())

    def finish():
        nonlocal at
        doc.path.write_text(saved)
        at = doc.path.stat().st_ctime + 5

    monkeypatch.setattr(reading, "time", clock)
    assert doc.shown()["text"] == saved
    assert len(doc.history()["versions"]) == 2
    assert doc.call("list", "comments")["comments"][0]["anchor"]["line"] == 3


def test_a_file_that_stays_empty_is_empty(paper):
    (doc := paper("# Plan\n")).path.write_text("")
    assert doc.shown()["text"] == ""


def test_a_look_at_one_section_does_not_cover_its_namesake(paper):
    doc = paper("# Notes\n\nOne.\n\n# Notes\n\nTwo.\n")
    doc.call("read")
    doc.path.write_text("# Notes\n\nOne.\n\n# Notes\n\nMine.\n")
    doc.call("read", heading="Notes@1")
    assert doc.refused("write", heading="Notes@5", content="x")["code"] == "STALE"


@pytest.mark.parametrize("edit", [lambda doc: doc.type(0, 0, "Mine "), lambda doc: doc.path.write_text("Mine 一a")])
def test_a_session_that_has_read_nothing_does_not_write_over_the_persons_edit(paper, edit):
    edit(doc := paper("一a"))
    doc.call("transform", kind="cjk-spacing")
    assert doc.refused("write", content="x")["code"] == "STALE" and doc.path.read_text() == "Mine 一 a"


def test_a_mistaken_revision_and_a_forgotten_heading_are_named(desk, paper):
    doc = paper(GUIDE)
    foreign = desk.ok("read_file", path="a.md")["revision"]
    assert (
        "not a revision that `document` gave" in doc.refused("write", content="x", expected_revision=foreign)["message"]
    )
    section = doc.call("read", heading="Setup")["content"]
    assert "not one section" in doc.call("write", content=section)["note"]


def test_a_write_over_typing_in_the_dashboard_is_stale_and_the_typing_is_saved(desk, paper):
    doc = paper("😀 one\n")
    revision = doc.call("read")["revision"]
    doc.type(3, 6, "two")
    assert doc.refused("write", content="x", expected_revision=revision)["code"] == "STALE"
    assert desk.agent("other").refused("document", action="write", content="x")["code"] == "STALE"
    until(lambda: doc.path.read_text() == "😀 two\n")
    assert desk.control("GET", "history") == []


def test_keystrokes_that_are_sent_twice_count_once_and_outlast_a_restart(desk, paper):
    doc = paper("a")
    batch = {"revision": doc.shown()["revision"], "edit": [1, 1, "b"], "stamp": "s"}
    assert doc.control("POST", "typing", **batch) == doc.control("POST", "typing", **batch)
    desk.restart()
    assert doc.path.read_text() == doc.call("read")["content"] == "ab"


@pytest.mark.parametrize(
    ("mark", "codec", "ending"),
    [
        (b"", "utf-8", "\r\n"),
        (b"\xef\xbb\xbf", "utf-8", "\n"),
        (b"\xfe\xff", "utf-16-be", "\r\n"),
        (b"", "cp1252", "\r"),
    ],
)
def test_a_file_keeps_its_encoding_line_endings_and_mode(paper, mark, codec, ending):
    text = "# Café\n\nLe garçon a préféré la crème brûlée à côté de l’hôtel.\n"
    doc = paper(mark + text.replace("\n", ending).encode(codec))
    doc.path.chmod(0o640)
    assert doc.call("read")["content"] == text
    doc.write(text + "Voilà.\n")
    assert doc.path.read_bytes() == mark + (text + "Voilà.\n").replace("\n", ending).encode(codec)
    assert doc.path.stat().st_mode & 0o777 == 0o640


def test_a_wrong_guess_at_the_encoding_is_corrected(paper):
    doc = paper("中文".encode("gbk"))
    assert doc.call("read", encoding="gbk")["content"] == "中文"
    doc.write("中文字")
    assert doc.path.read_bytes() == "中文字".encode("gbk")


def test_an_encoding_that_was_named_holds_until_the_file_is_converted(desk, paper):
    doc = paper("Price £5\n".encode("cp1252"))
    doc.call("read", encoding="cp1252")
    desk.restart()
    for codec in "cp1252", "utf-8", "utf-16":
        doc.path.write_bytes("# Plan\n\nPrice £5\nmore\n".encode(codec))
        assert doc.call("read")["content"] == "# Plan\n\nPrice £5\nmore\n"


def test_a_long_document_is_read_in_pages(paper):
    doc, pages = paper(text := "一行 of text\n" * 5000 + "x" * 70_000), [{"next_offset": 0}]
    while "next_offset" in pages[-1]:
        pages.append(doc.call("read", offset=pages[-1]["next_offset"]))
    assert len(pages) > 4 and pages[1]["truncated"] and "".join(page["content"] for page in pages[1:]) == text
    assert "not one page" in doc.call("write", content=pages[1]["content"])["note"]


def test_headings_are_listed_and_found(paper):
    doc = paper(GUIDE)
    names = [one["heading"] for one in doc.call("outline")["headings"]]
    assert names == ["# Guide", "## Setup", "### Notes", "## Use", "### Notes"]
    assert doc.call("read", heading="use > notes")["content"] == "### Notes\n\nTwo.\n"
    first, _ = doc.refused("read", heading="Notes")["candidates"]
    assert doc.call("read", heading=first)["content"] == "### Notes\n\nOne.\n\n"
    assert doc.refused("read", heading="Setpu")["candidates"][0] == "Setup"


@pytest.mark.parametrize(
    ("content", "new"),
    [("New.", "### Notes\n\nNew.\n\n"), ("### Other\nNew.\n", "### Other\nNew.\n\n"), ("", "")],
)
def test_one_section_is_replaced_alone(paper, content, new):
    doc = paper(GUIDE.replace("\n", "\r\n"))
    doc.write(content, heading="Setup > Notes")
    assert doc.path.read_bytes().decode() == GUIDE.replace("### Notes\n\nOne.\n\n", new).replace("\n", "\r\n")


def test_transforms_and_patches_save_and_can_be_undone(desk, paper):
    doc, flow = paper("# 一a\n\n# 二b\n"), paper("on: push\r\nname: a # b\r\n", "ci.yml")
    done = doc.call("transform", kind="cjk-spacing", heading="二b")
    assert doc.path.read_text() == "# 一a\n\n# 二 b\n"
    desk.undo(done)
    assert doc.call("read")["content"] == "# 一a\n\n# 二b\n"
    good = {"kind": "workflow.set", "path": "name", "value": "1"}
    assert flow.refused("apply_patch", "workflow", patches=[good, {"kind": "x"}])["patch_index"] == 1
    assert flow.path.read_bytes() == b"on: push\r\nname: a # b\r\n"
    flow.call("apply_patch", "workflow", patches=[good])
    assert flow.path.read_bytes() == b"on: push\r\nname: '1' # b\r\n"
    assert doc.refused("validate", "workflow")["code"] == "NOT_WORKFLOW"


@pytest.mark.needs("actionlint")
def test_actionlint_checks_unsaved_text_too(paper):
    flow = paper(text := "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: ls\n", "ci.yml")
    assert flow.call("validate", "workflow") == {"ok": True, "binaryAvailable": True, "diagnostics": []}
    flow.write(text + "    needs: nope\n", save=False)
    checked = flow.call("validate", "workflow")
    assert not checked["ok"] and "nope" in checked["diagnostics"][0]["message"] and checked["diagnostics"][0]["line"]


def test_without_actionlint_nothing_is_called_valid(desk, paper, monkeypatch):
    monkeypatch.setattr(desk.services, "find_program", lambda _: None)
    checked = paper("on: push\n", "ci.yml").call("validate", "workflow")
    assert (checked["ok"], checked["binaryAvailable"]) == (False, False) and "install" in checked["note"]


def test_the_selection_follows_edits_and_is_replaced(desk, paper):
    doc = paper("😀 one two three")
    assert desk.refused("selection", action="get")["code"] == "NO_EDITOR"
    doc.select(7, 10)
    doc.write("Intro. 😀 one two three")
    got = desk.ok("selection", action="get")
    assert (got["text"], got["range"], got["isEmpty"]) == ("two", {"from": 13, "to": 16}, False)
    desk.ok("selection", action="set", content="2", expected_revision=got["revision"])
    assert doc.path.read_text() == "Intro. 😀 one 2 three"
    doc.select(0, 5)
    assert desk.refused("selection", action="set", content="x")["code"] == "STALE"


def test_bad_input_loses_nothing(desk, paper):
    doc = paper("text")
    put(desk.work / "b.md", b"\x89PNG\0\0\0")
    with open(desk.work / "c.md", "wb") as huge:
        huge.truncate(9 << 20)
    for name, code in {
        "b.md": "INVALID_TEXT",
        "c.md": "INVALID_TEXT",
        "d.md": "INVALID_PATH",
        ".": "INVALID_PATH",
    }.items():
        assert desk.refused("document", action="read", filePath=name)["code"] == code
    assert desk.refused("document", action="read", tabId="nope")["code"] == "INVALID_TAB"
    assert doc.refused("write", content="a\0")["code"] == "INVALID_TEXT"
    assert "`content`" in doc.refused("write")["message"]
    doc.path.chmod(0o444)
    assert doc.refused("write", content="x")["code"] == "READ_ONLY"
    assert doc.path.read_text() == doc.call("read")["content"] == "text"


def test_a_tab_grants_nothing_that_the_limits_do_not(desk, paper):
    doc, guarded = paper("secret"), paper("old", ".claude/notes.md")
    assert desk.refused("document", action="write", content="new", save=False)["code"] == "protected_path"
    tab = doc.call("open", "workspace")["tabId"]
    desk.configure(hidden=["a.md"])
    assert desk.refused("document", action="read", tabId=tab)["code"] == "protected_path"
    assert "a.md" not in str(desk.ok("session"))
    desk.configure(hidden=[], profile="read_only")
    assert doc.call("read")["content"] == "secret"
    assert doc.refused("write", content="x")["code"] == "profile_denied"
    assert guarded.path.read_text() == "old"


@pytest.mark.parametrize("part", ["database", "store"])
def test_what_cannot_be_recorded_is_refused_and_the_page_says_why(desk, paper, monkeypatch, part):
    doc = paper("old")
    doc.call("read")

    def fail(*_):
        raise sqlite3.OperationalError("disk is full") if part == "database" else OSError(28, "disk is full")

    with monkeypatch.context() as broken:
        broken.setattr(
            *(
                ("deskhand.packs.documents.records.pin",)
                if part == "database"
                else (desk.services.journal.store, "keep_bytes")
            ),
            fail,
        )
        assert doc.refused("write", content="new")["code"] == "JOURNAL_UNAVAILABLE"
    assert (doc.path.read_text(), desk.control("GET", "documents")["fault"]) == ("old", "disk is full")
    doc.write("new")
    assert desk.control("GET", "documents")["fault"] is None
