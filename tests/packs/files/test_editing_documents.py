"""edit_file on Word files, slides and notebooks."""

import json

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.base.errors import ToolError
from deskhand.packs.files.converters.writers import office_text
from support.disk import put
from support.office import changed_parts, deck, edited, parts_of, saved, shape, text_of, through_libreoffice, zipped


def word(*paragraphs):
    """Each paragraph is a list of runs, of which every second one is bold."""
    document = docx.Document()
    for runs in paragraphs:
        paragraph = document.add_paragraph()
        for number, text in enumerate(runs):
            paragraph.add_run(text).bold = bool(number % 2) or None
    return document


def replaced(data, old, new, expected=1, author=None):
    return edited(office_text.edit, data, edits=[(old, new, expected)], author=author)


def reviewed(data, *, accept):
    """The text with all tracked changes accepted or rejected, as ECMA-376 describes them."""
    gone, text = "del" if accept else "ins", ""
    for paragraph in parse_xml(parts_of(data)["word/document.xml"]).iter(qn("w:p")):
        text += "".join(
            one.text for one in paragraph.xpath(f".//w:r[not(ancestor::w:{gone})]/*[self::w:t or self::w:delText]")
        )
        text += "" if paragraph.xpath(f"w:pPr/w:rPr/w:{gone}") else "\n"
    return text


def test_a_phrase_across_runs_is_replaced_and_each_word_keeps_its_look(desk):
    file = put(desk.work / "a.docx", before := saved(word(["Pay the own", "er’s 900", " eu", "ros", " by May."])))
    done = desk.ok(
        "edit_file",
        path="a.docx",
        old_string="the owner's 900 euros by May",
        new_string="the owner's 750 euros by June",
    )
    assert desk.ok("read_file", path="a.docx")["content"] == "Pay the own**er’s 750** eu**ros** by June.\n"
    assert changed_parts(before, file.read_bytes()) == {"word/document.xml"}
    assert (
        "+Pay the own**er’s 750**"
        in desk.ok("transaction_diff", transaction_id=done["transaction_id"])["files"][0]["patch"]
    )
    desk.undo(done)
    assert file.read_bytes() == before
    assert desk.ok("edit_file", path="a.docx", old_string="900", new_string="900")["unchanged"]


def test_a_tracked_edit_names_the_client_and_shows_both_sides(desk):
    put(desk.work / "a.docx", saved(word(["Pay ", "900", " now"])))
    desk.ok("edit_file", path="a.docx", old_string="Pay 900 now", new_string="Pay 750 now", track_changes=True)
    assert desk.ok("read_file", path="a.docx")["content"] == (
        "Pay [deleted: **900**][inserted: **750**] now\n\n[tracked changes by tester are not yet accepted]\n"
    )


WORDS = st.text("ab .", min_size=1, max_size=5)


@settings(max_examples=120)
@given(st.lists(st.lists(WORDS, min_size=1, max_size=3), min_size=1, max_size=3), st.data())
def test_any_edit_gives_its_text_and_a_tracked_one_can_be_rejected(paragraphs, data):
    text = "".join("".join(runs) + "\n" for runs in paragraphs)
    start = data.draw(st.integers(0, len(text) - 2))
    old = text[start : data.draw(st.integers(start + 1, len(text) - 1))]
    new = data.draw(st.text("abc \n", max_size=6).filter(lambda new: "\n\n" not in new))
    body = "".join("<w:p>" + "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs) + "</w:p>" for runs in paragraphs)
    before = zipped({"word/document.xml": f"<w:document {nsdecls('w')}><w:body>{body}</w:body></w:document>"})
    plain, tracked = (replaced(before, old, new, text[:-1].count(old), author) for author in (None, "agent"))
    assert reviewed(plain, accept=False) == reviewed(tracked, accept=True) == text[:-1].replace(old, new) + "\n"
    assert reviewed(tracked, accept=False) == text


def test_an_edit_inside_a_tracked_insertion_can_still_be_rejected_to_the_first_text():
    first = replaced(saved(word(["a z"])), "a z", "a one two z", author="first")
    second = replaced(first, "one two", "one and\nthree", author="second")
    assert (reviewed(second, accept=True), reviewed(second, accept=False)) == ("a one and\nthree z\n", "a z\n")
    assert not parse_xml(parts_of(second)["word/document.xml"]).xpath("//w:ins//w:ins")


def test_headers_cells_and_both_copies_of_a_text_box_are_reached_and_pictures_stay():
    (document := word(["Ann"])).sections[0].header.paragraphs[0].text = "Ann"
    document.add_table(1, 2).cell(0, 0).text = "Ann"
    box = "<w:pict><w:txbxContent><w:p><w:r><w:t>Ann</w:t></w:r></w:p></w:txbxContent></w:pict>"
    spaces = nsdecls("w") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    document.paragraphs[0]._p.append(parse_xml(f"<w:r {spaces}><w:t>A</w:t>{both}<w:t>nn</w:t></w:r>"))
    after = replaced(saved(document), "Ann", "Eve", 5)
    assert b"Ann" not in b"".join(parts_of(after)[name] for name in ("word/document.xml", "word/header1.xml"))
    assert text_of("a.docx", after).count("Eve") == 5


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("**900**", "1", "without the marks"),
        ("a", "b", "matches 2 places"),
        ("left\nright", "x", "join two cells"),
        ("900", "\0", "cannot"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(old, new, said):
    left, right = (document := word(["a ", "900", " a"])).add_table(1, 2).row_cells(0)
    left.text, right.text = "left", "right"
    with pytest.raises(ToolError, match=said):
        replaced(saved(document), old, new)


def test_slides_and_their_notes_are_edited_and_the_other_slides_stay(desk):
    runs = '<a:r><a:t>Due in M</a:t></a:r><a:r><a:rPr b="1"/><a:t>ay, &lt;sure&gt;</a:t></a:r>'
    runs += "<a:endParaRPr><a:sym/></a:endParaRPr>"
    file = put(desk.work / "a.pptx", before := deck(shape(runs), shape("Other"), notes="Say May"))
    edits = [
        {"old_string": "May", "new_string": "June", "expected_replacements": 2},
        {"old_string": "<sure>", "new_string": "<b>\nNext"},
    ]
    assert desk.ok("edit_file", path="a.pptx", edits=edits)["replacements"] == 3
    assert text_of("a.pptx", file.read_bytes(), page=1) == "[slide 1]\nDue in June, <b>\nNext\n\n[notes: Say June]\n"
    assert changed_parts(before, file.read_bytes()) == {"ppt/slides/slide2.xml", "ppt/notes.xml"}
    assert "no tracked" in desk.refused("edit_file", path="a.pptx", edits=edits, track_changes=True)["message"]


@pytest.mark.slow
@pytest.mark.needs("soffice")
def test_libreoffice_sees_a_tracked_edit_as_one(home):
    tracked = replaced(saved(word(["Pay ", "900", " now"])), "900 now", "750 now", author="agent")
    (data,) = through_libreoffice(home, "odt", put(home / "a.docx", tracked))
    assert text_of("a.odt", data).startswith("Pay [deleted: 900][inserted: 750] now\n\n[tracked changes by agent ")


def test_a_notebooks_cell_is_edited_as_it_is_read_and_the_rest_keeps_its_bytes(desk):
    def notebook(*source):
        cell = {
            "cell_type": "code",
            "metadata": {"source": "x"},
            "outputs": [{"text": ['print("a")\n']}],
            "source": source,
        }
        return json.dumps({"cells": [cell], "metadata": {"kernel": "old"}}, indent=1, ensure_ascii=False)

    file = put(desk.work / "a.ipynb", notebook("if x:\n", '    print("a")'))
    edits = [
        {"old_string": 'x:\n    print("a")', "new_string": 'y:\n    z()\n    print("é")'},
        {"old_string": "old", "new_string": "new"},
    ]
    desk.ok("edit_file", path="a.ipynb", edits=edits)
    assert file.read_bytes().decode() == notebook("if y:\n", "    z()\n", '    print("é")').replace("old", "new")


def test_a_control_that_word_would_fill_in_again_is_unbound_and_an_open_file_is_mentioned(desk):
    control = "<w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent><w:r><w:t>Draft</w:t></w:r></w:sdtContent>"
    (document := word([])).paragraphs[0]._p.append(parse_xml(f"<w:sdt {nsdecls('w')}>{control}</w:sdt>"))
    file = put(desk.work / "contract.docx", saved(document))
    put(desk.work / "~$ntract.docx")
    assert "have it open" in desk.ok("edit_file", path=file.name, old_string="Draft", new_string="Final")["note"]
    assert b"dataBinding" not in parts_of(file.read_bytes())["word/document.xml"]
