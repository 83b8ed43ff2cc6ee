import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.base.errors import Invalid
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.comparison import compare
from deskhand.packs.documents.text.content import Content

TEXTS = st.lists(st.sampled_from(["a", "bb", " ", "\n", "\n\n", "中", "😀", ".", "\u2028"]), max_size=25).map("".join)


@given(TEXTS, TEXTS)
def test_the_edits_between_two_texts_lead_from_one_to_the_other(old, new):
    found = edits.between(old, new)
    assert edits.applied(old, found) == new == edits.applied(old, edits.narrowed(old, found))


@st.composite
def edit_lists(draw, length, letters):
    places = sorted(draw(st.lists(st.integers(0, length), max_size=8)))
    spans = dict(zip(places[::2], places[1::2], strict=False)).items()
    return [edits.Edit(*span, letter * draw(st.integers(0, 1))) for span, letter in zip(spans, letters, strict=False)]


@given(edit_lists(10, "abcd"), edit_lists(10, "ABCD"))
def test_edits_carried_over_others_keep_what_either_put_in_and_drop_what_either_took_out(ours, theirs):
    base = "0123456789"
    one, other = edits.applied(base, ours), edits.applied(base, theirs)
    both = edits.applied(other, edits.carried(ours, theirs))
    assert sorted(both) == sorted((set(one) & set(other)) | ((set(one) | set(other)) - set(base)))


@pytest.mark.parametrize(
    ("current", "result"),
    [
        ("Now the slow fox ran.\n", "Now the quick fox ran.\n"),
        ("the slow fox ran far.\nMore.\n", "the quick fox ran far.\nMore.\n"),
        ("the quick fox ran.\n", "the quick fox ran.\n"),
        ("the slower fox ran.\n", None),
        ("", None),
    ],
)
def test_a_change_is_merged_beside_other_words_but_never_over_them(current, result):
    assert edits.merged("the slow fox ran.\n", current, "the quick fox ran.\n") == result


def test_a_comparison_marks_words_and_numbers_lines():
    old = "".join(f"line {number}\n" for number in range(20))
    [hunk], more = compare(old, old.replace("line 9\n", "row 9\n"))
    pieces = [("same", "line 8\n"), ("del", "line"), ("ins", "row"), ("same", " 9\n"), ("same", "line 10\n")]
    assert (hunk, more) == ({"line": 10, "pieces": pieces}, 0)


@pytest.mark.parametrize(
    ("codec", "before", "after"),
    [
        ("utf-8", b"\xef\xbb\xbfone\r\ntwo\r\n", b"\xef\xbb\xbfone\r\nnew\r\n2\r\n"),
        ("utf-8", b"one\ntwo\r\nend\n", b"one\nnew\r\n2\r\nend\n"),
        ("utf-8", b"one\rtwo\r", b"one\rnew\r2\r"),
        ("utf-8", b"\xff two \xfe", b"\xff new\n2 \xfe"),
        ("utf-16", b"\xfe\xff" + "é two".encode("utf-16-be"), b"\xfe\xff" + "é new\n2".encode("utf-16-be")),
        ("cp932", b"\x87\x90 two \x81\xe0", b"\x87\x90 new\n2 \x81\xe0"),
    ],
)
def test_what_is_not_changed_keeps_its_bytes(codec, before, after):
    content = Content.of(before, codec)
    assert content.holding(content.text.replace("two", "new\n2")).data == after


@given(st.lists(st.sampled_from([b"a", b" ", b"\r", b"\n", b"\r\n", b"\xff", "é".encode()])).map(b"".join), TEXTS)
def test_any_file_holds_any_text(data, text):
    assert Content.of(Content.of(data, "utf-8").holding(text).data, "utf-8").text == text


def test_a_letter_that_the_encoding_lacks_is_named():
    with pytest.raises(Invalid, match="cp1252, which cannot hold '中'"):
        Content.of(b"caf\xe9", "cp1252").holding("café 中")


@pytest.mark.parametrize("mine", ["We do not ship before June.\n", "Honestly, I would not call this plan good.\n"])
def test_a_word_that_a_rewrite_shares_by_chance_is_not_taken_for_the_agents(mine):
    assert edits.merged("The plan is not good.\n", mine, "The plan is good.\n") is None


@given(TEXTS, TEXTS, TEXTS)
def test_two_sides_collide_exactly_where_they_cannot_be_merged(base, one, other):
    pieces = edits.side_by_side(base, one, other)
    assert all(isinstance(piece, str) for piece in pieces[::2])
    assert edits.side_by_side(base, one, base) == edits.side_by_side(base, base, one) == [one]
    assert len(pieces) == 1 or edits.merged(base, one, other) is None
