import codecs
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.base.text import Encoding
from deskhand.packs.files import splice
from deskhand.packs.files.batches import Batch
from deskhand.packs.files.changing import Edit
from support.disk import put, snapshot

FRENCH = "Le café où j'ai déjeuné était fermé.\nprix = 1\nÀ bientôt, chère équipe, et bonne journée à tous.\n"
RUSSIAN = "Съешь же ещё этих мягких французских булок.\nprix = 1\nДа выпей чаю, пока он не остыл совсем.\n"
JAPANESE = "今日は天気がいいので、公園へ散歩に行きました。\nprix = 1\n明日も晴れるといいですね。\n"


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: (FRENCH + text).encode(), id="utf-8"),
        pytest.param(lambda text: codecs.BOM_UTF8 + text.encode(), id="utf-8 with a mark"),
        pytest.param(lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"), id="utf-16-le"),
        pytest.param(lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"), id="utf-16-be"),
        pytest.param(lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"), id="utf-32"),
        pytest.param(lambda text: (FRENCH + text).encode("cp1252"), id="cp1252"),
        pytest.param(lambda text: (RUSSIAN + text).encode("cp1251"), id="cp1251"),
        pytest.param(lambda text: (JAPANESE + text).encode("shift_jis"), id="shift_jis"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: b"one\r\ntwo\r\n" + text.encode() + b"\r\nlast\n", id="mixed endings"),
        pytest.param(lambda text: text.rstrip().encode(), id="no final newline"),
        pytest.param(lambda text: FRENCH.encode() + b"\xff\xfe stray\n" + text.encode(), id="stray bytes"),
    ],
)
def test_an_edit_changes_only_the_bytes_that_it_names(desk, save):
    file = put(desk.work / "a.txt", save("first\nsecond\nthird\n"))
    edit = desk.ok("edit_file", path="a.txt", old_string="first\nsecond", new_string="1st\nextra\n2nd")
    assert file.read_bytes() == save("1st\nextra\n2nd\nthird\n")
    desk.undo(edit)
    assert file.read_bytes() == save("first\nsecond\nthird\n")


@pytest.mark.parametrize(
    ("text", "codec", "old", "new"),
    [(FRENCH, "cp1252", "café", "théâtre"), (RUSSIAN, "cp1251", "чаю", "кофе"), (JAPANESE, "shift_jis", "公園", "海")],
)
def test_letters_of_a_legacy_encoding_are_found_and_written_in_it(desk, text, codec, old, new):
    file = put(desk.work / "a.txt", text.encode(codec))
    assert desk.ok("read_file", path="a.txt")["content"] == text
    desk.ok("edit_file", path="a.txt", old_string=old, new_string=new)
    assert file.read_bytes() == text.replace(old, new).encode(codec)


def test_a_letter_that_the_encoding_cannot_hold_is_refused(desk):
    file = put(desk.work / "a.txt", FRENCH.encode("cp1252"))
    assert desk.refused("edit_file", path="a.txt", old_string="prix", new_string="値段")["code"] == "unencodable_text"
    assert file.read_bytes() == FRENCH.encode("cp1252")


@given(
    lines=st.lists(st.tuples(st.text("abé ", max_size=4), st.sampled_from(["\n", "\r\n"])), min_size=1, max_size=8),
    place=st.integers(0, 7),
    codec=st.sampled_from(["utf-8", "utf-16-be", "cp1252"]),
)
def test_a_word_replaced_leaves_every_line_its_own_ending(lines, place, codec):
    def saved(word):
        numbered = enumerate(lines)
        return "".join(text + word * (n == place % len(lines)) + end for n, (text, end) in numbered).encode(codec)

    assert splice.replace(saved("OLD"), "OLD", "NEWER", 1, Encoding(codec)) == saved("NEWER")


def test_mode_symlink_and_hard_link_survive_an_edit_and_its_undo(desk):
    script = put(desk.work / "run.sh", "echo old\n", 0o751)
    os.link(script, twin := desk.work / "twin.sh")
    (link := desk.work / "link.sh").symlink_to("run.sh")
    before = snapshot(desk.work)
    edit = desk.ok("edit_file", path="link.sh", old_string="old", new_string="newer")
    assert link.is_symlink() and script.stat().st_mode & 0o777 == 0o751
    assert twin.read_text() == "echo newer\n" and twin.samefile(script)
    desk.undo(edit)
    assert snapshot(desk.work) == before and twin.samefile(script)


@pytest.mark.linux
def test_extended_attributes_survive_an_edit(desk):
    os.setxattr(file := put(desk.work / "a.txt", "old"), "user.tag", b"red")
    desk.ok("edit_file", path="a.txt", old_string="old", new_string="new")
    assert os.getxattr(file, "user.tag") == b"red"


@pytest.mark.parametrize("new", [r"\1 \g<0> \n", "$& $1 $$", "{0} %s", ""])
def test_replacement_text_is_literal(desk, new):
    file = put(desk.work / "a.txt", "x = (a.*b)\r\n")
    desk.ok("edit_file", path="a.txt", old_string="(a.*b)", new_string=new)
    assert file.read_bytes() == f"x = {new}\r\n".encode()


def test_two_matches_are_refused_with_their_lines_unless_expected(desk):
    file = put(desk.work / "a.txt", "cat\ndog\ncat\n")
    refusal = desk.refused("edit_file", path="a.txt", old_string="cat", new_string="cow")
    assert (refusal["lines"], refusal["retry"], refusal["outcome"]) == ([1, 3], "fix_arguments", "not_executed")
    desk.ok("edit_file", path="a.txt", old_string="cat", new_string="cow", expected_replacements=2)
    assert file.read_text() == "cow\ndog\ncow\n"


def test_matches_that_overlap_count_as_two(desk):
    put(desk.work / "a.txt", "aaa")
    assert desk.refused("edit_file", path="a.txt", old_string="aa", new_string="b")["lines"] == [1, 1]


def test_no_match_shows_what_is_nearest(desk):
    put(desk.work / "a.py", "import os\n\ndef total(items):\n\treturn sum(items)\n")
    refusal = desk.refused("edit_file", path="a.py", old_string="def total(items):\n  return sum(items)", new_string="")
    assert refusal["line"] == 3
    assert "only in white space" in refusal["message"] and "\treturn sum(items)" in refusal["message"]


def test_simultaneous_edits_all_land(desk):
    file = put(desk.work / "a.txt", "".join(f"<{n}>\n" for n in range(40)))
    edits = [desk.begin("edit_file", path="a.txt", old_string=f"<{n}>", new_string=f"[{n}]") for n in range(40)]
    assert all(edit.result(60).data["ok"] for edit in edits)
    assert file.read_text() == "".join(f"[{n}]\n" for n in range(40))


def test_a_stale_revision_is_refused_and_a_fresh_one_is_returned(desk):
    file = put(desk.work / "a.txt", "one")
    revision = desk.ok("read_file", path="a.txt")["revision"]
    revision = desk.ok("write_file", path="a.txt", content="two", expected_revision=revision)["revision"]
    assert revision == desk.ok("read_file", path="a.txt")["revision"]
    file.write_text("own")
    refusal = desk.refused("write_file", path="a.txt", content="three", expected_revision=revision)
    assert refusal["code"] == "file_revision_conflict" and file.read_text() == "own"


def test_appending_takes_the_files_encoding_and_keeps_its_inode(desk):
    file = put(desk.work / "log.txt", codecs.BOM_UTF16_LE + "un\n".encode("utf-16-le"))
    inode = file.stat().st_ino
    desk.ok("write_file", path="log.txt", content="deux é\n", mode="append")
    assert file.read_bytes().decode("utf-16") == "un\ndeux é\n" and file.stat().st_ino == inode


def test_a_binary_file_is_not_edited(desk):
    put(desk.work / "a.bin", b"\x7fELF\0\0\0old\0\x01\x02")
    assert desk.refused("edit_file", path="a.bin", old_string="old", new_string="new")["code"] == "binary_file"


@pytest.mark.parametrize(
    "text", ["Grüße\n", "It’s “fine”\n", "20 °C\n", "5 µg\n", "año,niño\n", "Müller;Köln;12,50 €\n"]
)
def test_a_short_windows_file_is_read_and_edited_as_one(desk, text):
    file = put(desk.work / "a.csv", text.encode("cp1252"))
    assert desk.ok("read_file", path="a.csv")["content"] == text
    assert "encoding" in desk.ok("edit_file", path="a.csv", old_string="\n", new_string=" ä\n")
    assert file.read_bytes() == text.replace("\n", " ä\n").encode("cp1252")


def test_appending_follows_the_line_ending_and_an_encoding_that_shows_late(desk):
    old = ("plain\n" * 60_000 + FRENCH).replace("\n", "\r\n").encode("cp1252")
    file = put(desk.work / "a.csv", old)
    desk.ok("write_file", path="a.csv", content="thé\n", mode="append")
    assert file.read_bytes() == old + b"th\xe9\r\n"


@pytest.mark.parametrize(("path", "mode"), [("new.docx", "overwrite"), ("scan.pdf", "append"), ("Notes/", "overwrite")])
def test_text_is_not_written_where_it_could_not_be_used(desk, path, mode):
    put(desk.work / "scan.pdf", "%PDF-1.4\n")
    before = snapshot(desk.work)
    assert desk.refused("write_file", path=path, content="text", mode=mode)["retry"] == "fix_arguments"
    assert snapshot(desk.work) == before


def pairs(*edits):
    return [{"old_string": old, "new_string": new} for old, new in edits]


def test_several_edits_are_made_in_order_and_all_or_none(desk):
    file = put(desk.work / "a.txt", "one\r\ntwo\r\n")
    refusal = desk.refused("edit_file", path="a.txt", edits=pairs(("one", "1"), ("three", "3")))
    assert (refusal["code"], refusal["edit_index"], file.read_bytes()) == ("old_string_not_found", 1, b"one\r\ntwo\r\n")
    done = desk.ok("edit_file", path="a.txt", edits=pairs(("one", "1"), ("1\ntwo", "1\n2")))
    assert (done["replacements"], file.read_bytes()) == (2, b"1\r\n2\r\n")
    desk.undo(done)
    assert file.read_bytes() == b"one\r\ntwo\r\n"


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"edits": []},
        {"old_string": "a"},
        {"old_string": "", "new_string": "b"},
        {"old_string": "a", "edits": pairs("ab")},
    ],
)
def test_an_edit_takes_one_pair_or_a_list(desk, given):
    put(desk.work / "a.txt", "a")
    assert desk.refused("edit_file", path="a.txt", **given)["code"] == "invalid_arguments"


def test_an_edit_in_a_batch_sees_the_earlier_actions_and_falls_with_the_later(desk):
    file = put(desk.work / "a.txt", FRENCH.encode("cp1252"))
    actions = [
        {"type": "move", "source": "a.txt", "destination": "b.txt"},
        {"type": "edit", "path": "b.txt", "edits": pairs(("prix", "coût"), ("= 1", "= 2"))},
        {"type": "edit", "path": "b.txt", "old_string": "coût = 2", "new_string": "coût = 3"},
    ]
    assert (
        desk.refused("file_transaction_batch", actions=[*actions, actions[-1]])["action_index"] == 3 and file.exists()
    )
    assert "b.txt: The file is taken for" in desk.ok("file_transaction_batch", actions=actions)["note"]
    assert (desk.work / "b.txt").read_bytes() == FRENCH.replace("prix = 1", "coût = 3").encode("cp1252")


def test_an_accent_is_found_in_its_other_unicode_form(desk):
    file = put(desk.work / "a.txt", "cafe\u0301 ole\u0301")
    desk.ok("edit_file", path="a.txt", old_string="café", new_string="tea")
    assert file.read_bytes().decode() == "tea ole\u0301"


@pytest.mark.parametrize("tool", ["edit_file", "edit_sheet"])
def test_a_pdf_is_not_edited(desk, tool):
    put(desk.work / "a.pdf", "%PDF-1.4\nold")
    given = {"edits": pairs(("old", "new"))} if tool == "edit_file" else {"cells": {"A1": 1}}
    assert desk.refused(tool, path="a.pdf", **given)["code"] == "binary_file"


def test_a_call_with_only_the_first_releases_arguments_has_its_fingerprint_still():
    edit = Edit(path="a", old_string="b", new_string="c").model_dump()
    assert {*edit} == {"path", "old_string", "new_string", "expected_replacements", "expected_revision", "encoding"}
    (action,) = Batch(actions=[{"type": "delete", "path": "a"}]).model_dump()["actions"]
    assert {*action} == {
        "type",
        "path",
        "content",
        "source",
        "destination",
        "recursive",
        "overwrite",
        "expected_revision",
    }
