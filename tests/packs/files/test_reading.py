import io
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.packs.files.lines import Lines
from support.disk import put


def read_through(desk, path, **arguments):
    pages = [desk.begin("read_file", path=path, **arguments).result()]
    while "next_offset" in (last := pages[-1].data):
        place = {"offset": last["next_offset"], "byte_offset": last.get("next_byte_offset", 0)}
        pages.append(desk.begin("read_file", path=path, **arguments | place).result())
    assert max(len(page.text.encode()) for page in pages) <= 32 * 1024
    return "".join(page.data["content"] for page in pages)


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("".join(f'línea "{n}" 😀\r\n' for n in range(9000)), "utf-8"),
        ("start\n" + "é😀" * 40_000 + "\nend", "utf-8"),
        ("".join(f"Ċਊ line {n}\n" for n in range(6000)), "utf-16"),
    ],
    ids=["many lines", "one long line", "letters that hold a line feed's byte"],
)
def test_paging_loses_and_splits_nothing(desk, text, codec):
    put(desk.work / "a.txt", text.encode(codec))
    assert read_through(desk, "a.txt") == text


@given(
    text=st.text('ab\n\ré😀Ċ"', max_size=120),
    codec=st.sampled_from(["utf-8", "utf-16-le", "utf-32-be"]),
    room=st.integers(12, 60),
    tail=st.integers(0, 6),
    length=st.none() | st.integers(1, 4),
)
def test_any_text_is_paged_whole_from_any_start(text, codec, room, tail, length):
    lines, place, seen = Lines(io.BytesIO(text.encode(codec)), codec), (-tail, 0), ""
    while place[0] is not None:
        page = lines.page(place[0], length, place[1] or 0, room)
        seen, place = seen + page.content, (page.next_offset, page.next_byte_offset)
    assert seen == "".join(io.StringIO(text, newline="\n").readlines()[-tail:])


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_negative_offset_gives_the_last_lines(desk, ending):
    put(desk.work / "a.txt", "one\ntwo\nthree" + ending)
    assert desk.ok("read_file", path="a.txt", offset=-2)["content"] == "two\nthree" + ending
    assert desk.ok("read_file", path="a.txt", offset=-9)["content"] == "one\ntwo\nthree" + ending


def test_the_end_of_a_huge_log_is_found_without_reading_the_rest(home):
    class Counting(io.FileIO):
        taken = 0

        def read(self, size=-1):
            self.taken += len(data := super().read(size))
            return data

    with put(home / "huge.log", "first line\n" * 30_000).open("r+b") as file:
        file.seek(2 * 1024**3)
        file.write(b"\nlast but one\nlast\n")
    with Counting(home / "huge.log") as file:
        assert Lines(file).page(-2, None, 0, 1000).content == "last but one\nlast\n"
        assert file.taken < 4 * 1024**2


def test_a_limit_on_several_files_is_a_total(desk):
    for name in "abc":
        put(desk.work / name, "0123456789\n" * 10)
    done = desk.ok("read_multiple_files", paths=["missing", "a", "b", "c"], max_total_chars=150)
    assert "does not exist" in done["files"][0]["error"]
    assert 110 < sum(len(file.get("content", "")) for file in done["files"]) <= 150
    assert done["truncated"] and done["not_read"] == ["c"]


@pytest.mark.parametrize(
    ("on_disk", "typed"),
    [
        (unicodedata.normalize("NFD", "résumé/café.txt"), "résumé/café.txt"),
        ("Screenshot 9.41\u202fAM.txt", "Screenshot 9.41 AM.txt"),
        ("Q1\u00a0report.txt", "Q1 report.txt"),
        ("today\u2019s.txt", "today's.txt"),
    ],
)
def test_a_name_that_only_looks_the_same_is_found(desk, on_disk, typed):
    file = put(desk.work / on_disk, "old")
    desk.ok("edit_file", path=typed, old_string="old", new_string="new")
    assert desk.ok("read_file", path=typed)["content"] == file.read_text() == "new"


def test_two_look_alikes_are_offered_and_neither_is_guessed(desk):
    put(desk.work / "a\u00a0b.txt")
    put(desk.work / "a\u202fb.txt")
    assert len(desk.refused("read_file", path="a b.txt")["candidates"]) == 2


@pytest.mark.parametrize("name", ["-rf", "line\nbreak", "$(touch x)", "a*[b]?", "~tilde", " padded ", "😀"])
def test_an_odd_name_is_listed_in_a_form_that_leads_back_to_it(desk, name):
    put(desk.work / name, "content")
    (entry,) = desk.ok("list_directory")["entries"]
    assert desk.ok("read_file", path=entry["path"])["content"] == "content"


@pytest.mark.linux
def test_a_name_that_is_not_text_is_listed_read_and_restored(desk):
    file = put(desk.work / os.fsdecode(b"caf\xe9.txt"), "content")
    (entry,) = desk.ok("list_directory")["entries"]
    assert desk.ok("read_file", path=entry["path"])["content"] == "content"
    desk.undo(desk.ok("delete_path", path=entry["path"]))
    assert file.exists()


def test_a_pipe_or_device_hangs_nothing(desk):
    desk.configure(profile="trusted")
    os.mkfifo(desk.work / "pipe")
    for path in ("pipe", "/dev/zero"):
        assert desk.refused("read_file", path=path)["code"] == "not_a_file"
        assert desk.refused("write_file", path=path, content="x")["code"] == "not_a_file"
    assert desk.ok("search_files", pattern="x")["matches"] == []
    assert desk.ok("get_file_info", path="pipe")["type"] == "pipe"


def test_paging_on_from_a_tail_loses_nothing_when_the_log_grows(desk):
    log = put(desk.work / "a.log", "".join(f"{n}\n" for n in range(10)))
    first = desk.ok("read_file", path="a.log", offset=-4, length=2)
    log.write_text(log.read_text() + "10\n11\n")
    assert first["content"] + desk.ok("read_file", path="a.log", offset=first["next_offset"])["content"] == (
        "6\n7\n8\n9\n10\n11\n"
    )


@pytest.mark.parametrize("asked", ["src/only.txt", "second/src/only.txt"])
def test_a_relative_path_meant_for_another_workspace_is_pointed_to(desk, asked):
    put(there := desk.home / "second/src/only.txt", "here")
    put(desk.home / "beside.txt", "outside")
    desk.configure(workspaces=[str(desk.work), str(desk.home / "second")])
    assert desk.refused("read_file", path=asked)["candidates"] == [str(there)]
    assert not desk.refused("read_file", path="beside.txt").get("candidates")


@pytest.mark.parametrize("name", ["latin-99", "undefined", "idna", "base64", "a\0b"])
def test_a_name_that_is_no_encoding_of_files_is_refused(desk, name):
    put(desk.work / "a.txt", "a")
    assert desk.refused("read_file", path="a.txt", encoding=name)["code"] == "invalid_arguments"


def test_a_path_through_more_folders_than_python_can_recurse_is_only_missing(desk):
    assert desk.refused("read_file", path="a/" * 1500 + "b")["code"] == "not_found"
