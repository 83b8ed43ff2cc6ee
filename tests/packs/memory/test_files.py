import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.base.errors import Invalid
from deskhand.packs.memory.dayfile import DayFile, Entry, tidy_tags, tidy_text
from support.disk import put
from support.memory import add, found, holders

PIECES = ["\n", "\n\n", " ", "  ", "\t", "- ", "--", "# ", "# 2026-01-01", "---", "```", "\\", "|", "%41", "é", "猫"]
PIECES += ["<!-- id: mem_x -->", "<!\\-- tags: a -->", "<!--", "-->", "word", "1. ", "\u00a0", "\u2028", "* *"]
texts = (
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map(lambda parts: tidy_text("".join(parts))).filter(bool)
)
BY_HAND = """\
# 2026-01-05

## Home

- The café opens at nine, déjà vu for the crème brûlée crowd
  and closes at six.
  <!-- id: mem_cafe | importance: High | tags: #food, town -->
* Bins go out on Tuesday

## Passport
It expires in May.

---

A paragraph, with no bullet.
"""
CONTENTS = [
    "The café opens at nine, déjà vu for the crème brûlée crowd\nand closes at six.",
    "Bins go out on Tuesday",
    "## Passport\nIt expires in May.",
    "A paragraph, with no bullet.",
]


@settings(max_examples=300)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=3))
def test_any_text_is_read_back_as_it_was_written_and_leaves_alone(pairs):
    entries, data = [], b""
    for number, (content, label) in enumerate(pairs):
        entries.append(Entry(f"mem_{number}", content, tags=tidy_tags([label]), source=" ".join(label.split())))
        data = DayFile("day", data).adding(entries[-1], "2026-01-01")
    assert list(DayFile("day", data).entries.values()) == entries
    assert list(DayFile("day", DayFile("day", data).removing(["mem_0"]) or b"").entries.values()) == entries[1:]


@pytest.mark.parametrize(
    "data",
    [
        BY_HAND.encode(),
        BY_HAND.replace("\n", "\r\n").encode("utf-8-sig"),
        BY_HAND.replace("\n", "\r").encode(),
        BY_HAND.encode("utf-16"),
        BY_HAND.encode("cp1252"),
        BY_HAND.replace("\n  ", "\n\t").rstrip().encode(),
        BY_HAND.replace("\n  ", "\n").encode(),
        BY_HAND.replace("\n", "  \n").encode(),
    ],
)
def test_a_file_as_people_save_it_is_read_and_changed_without_loss(desk, data):
    path = put(desk.state / "memory/2026-01-05.md", data)
    assert found(desk, sort="oldest") == CONTENTS and path.read_bytes() == data
    cafe = desk.ok("memory_get", memory_id="mem_cafe")
    assert (cafe["importance"], cafe["tags"]) == ("high", ["food", "town"])
    bins = desk.ok("memory_search", query="bins")["memories"][0]["memory_id"]
    assert desk.ok("memory_update", memory_id=bins, content="ゴミは火曜日")["memory_id"] == bins
    assert sorted(found(desk)) == sorted(["ゴミは火曜日", CONTENTS[0], *CONTENTS[2:]])


def test_edits_by_hand_show_in_the_next_call(desk):
    first, second = add(desk, "the door is green"), add(desk, "the roof is quokkared")
    (path,) = (desk.state / "memory").iterdir()
    before = path.stat()
    path.write_text(path.read_text().replace("green", "brown"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert desk.ok("memory_get", memory_id=first)["content"] == "the door is brown" and not found(desk, "green")
    path.write_text(path.read_text().replace("- the roof is quokkared\n", "") + "typed at the end\n")
    assert sorted(found(desk)) == ["the door is brown", "typed at the end"] and not holders(desk, "quokka")
    assert desk.refused("memory_get", memory_id=second)["code"] == "memory_not_found"
    path.rename(path.with_name("2020-01-01.md"))
    assert desk.ok("memory_get", memory_id=first)["date"] == "2020-01-01"


def test_a_copied_memory_is_one_of_its_own(desk):
    for name in ("2026-01-05.md", "2026-01-05 (conflicted copy).md"):
        put(desk.state / "memory" / name, "- twin <!-- id: mem_a -->\n" * 2)
    ids = [memory["memory_id"] for memory in desk.ok("memory_search")["memories"]]
    assert len(set(ids)) == 4
    for left in (3, 2, 1, 0):
        desk.ok("memory_delete", memory_id=desk.ok("memory_search")["memories"][0]["memory_id"], confirm=True)
        assert len(found(desk)) == left
    assert list((desk.state / "memory").iterdir()) == []


def test_a_faulty_file_is_named_and_hides_no_other(desk):
    put(desk.state / "memory/2026-01-05.md", "- sound\n- odd <!-- importance: urgent -->")
    os.truncate(put(desk.state / "memory/2026-01-06.md"), 40 << 20)
    put(desk.state / "memory/shopping.md", "- milk")
    result = desk.ok("memory_search")
    assert len(result["memories"]) == 2 and "line 2" in result["note"] and "2026-01-06.md is over" in result["note"]
    assert "shopping.md is not read" in desk.control("GET", "memory")["problems"][-1]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk" * 5000)])
def test_the_index_is_rebuilt_from_the_files(desk, damage):
    before = desk.ok("memory_get", memory_id=add(desk, "a fact", tags=["x"], importance="low", source="chat | 5%"))
    desk.restart()
    damage(desk.state / "memory.db")
    assert desk.ok("memory_get", memory_id=before["memory_id"]) == before and found(desk, "facts") == ["a fact"]


def test_a_folder_of_the_persons_choice_is_private_and_closed_to_file_tools(desk):
    desk.configure(memory={"model": "", "folder": str(folder := desk.work / "kept")})
    add(desk, "a fact")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]
    assert desk.refused("write_file", path="kept/2026-01-01.md", content="- forged")["code"] == "protected_path"


def test_a_busy_day_goes_on_in_another_file(desk):
    for letter in "abc":
        add(desk, letter * 17_000)
    first, second = sorted(path.name for path in (desk.state / "memory").iterdir())
    assert second == first.replace(".md", "_002.md") and len(found(desk, date="today")) == 3


def test_an_editors_properties_are_no_memory_and_outlast_the_last_one(desk):
    head = "---\ntags:\n  - daily\ncreated: 2026-01-05\n---\n"
    path = put(desk.state / "memory/2026-01-05.md", head + "- one fact\n")
    put(desk.state / "memory/2026-01-04.md", "---\n- between rules\n---\n")
    assert found(desk) == ["one fact", "between rules"]
    desk.ok("memory_delete", memory_id=desk.ok("memory_search")["memories"][0]["memory_id"], confirm=True)
    assert path.read_text() == head


@pytest.mark.parametrize("data", [b"\0", b"- A fact\0\n", "- A fact\n".encode("utf-16-le")])
def test_a_day_file_with_a_nul_is_not_added_to(data):
    """With the memory added it could be read in another encoding, and the memory lost."""
    with pytest.raises(Invalid, match=r"2026-01-02\.md is not text"):
        DayFile("2026-01-02.md", data).adding(Entry("mem_1", "A new fact"), "2026-01-02")


def test_a_utf_16_day_file_with_half_a_letter_is_still_read():
    data = "\ufeff- Half \udfdc a letter\n- Whole\n".encode("utf-16-le", "surrogatepass")
    entries = DayFile("2026-01-02.md", data).entries.values()
    assert [entry.content for entry in entries] == ["Half \ufffd a letter", "Whole"]
