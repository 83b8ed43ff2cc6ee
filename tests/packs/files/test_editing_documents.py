"""edit_file on Word files, slides and notebooks."""

import io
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
from support.office import (
    changed_parts,
    deck,
    edited,
    parts_of,
    relations,
    saved,
    shape,
    text_of,
    through_libreoffice,
    zipped,
)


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


LOOKS = {
    "^": '<w:vertAlign w:val="superscript"/>',
    "_": '<w:vertAlign w:val="subscript"/>',
    "/": '<w:position w:val="8"/><w:sz w:val="12"/>',
    "~": "<w:strike/>",
    "?": "<w:vanish/>",
}
SLIDE_LOOKS = {"^": 'baseline="30000"', "/": 'baseline="30000"', "_": 'baseline="-25000"', "~": 'strike="sngStrike"'}
MARKED = [
    ("10|^6| cells", "106 cells", "107 cells", "10^7 cells"),
    ("10|/6", "106", "1012 cells", "10^12 cells"),
    ("10|^6", "106", "10-6", "10^-6"),
    ("50 m|^2", "50 m2", "50 km2", "50 km^2"),
    ("50 m|^2", "m2", "feet3", "50 feet^3"),
    ("50 m|^2", "m2", "acres", "50 acres"),
    ("CO|_2", "CO2", "NO2", "NO₂"),
    ("CO|_2", "CO2", "CO2e", "CO₂e"),
    ("1|^st", "1st", "22nd", "22^nd"),
    ("Was |~900", "Was 900", "Was 900 now 750", "Was ~~900~~ now 750"),
    ("Was |~900", "900", "only 950", "Was only ~~950~~"),
    ("~900| now", "900", "Was 900", "Was ~~900~~ now"),
    ("3 cm|/3", "3 cm3", "3 cm3 per dose", "3 cm^3 per dose"),
    ("期限は|~三十日|六十日", "三十日六十日", "三十日九十日", "期限は~~三十日~~九十日"),
    ("106 or 10|^6", "10^6", "10^7 m^2", "106 or 10^7 m^2"),
    ("H|_2|O", "H₂O", "H₂SO₄", "H₂SO₄"),
    ("Was |~900", "~~900~~", "900, not ~~750~~", "Was 900, not ~~750~~"),
]


def with_looks(runs):
    document = word([])
    for run in runs.split("|"):
        inside = f"<w:rPr>{LOOKS.get(run[0], '')}</w:rPr><w:t xml:space='preserve'>{run.lstrip(''.join(LOOKS))}</w:t>"
        document.paragraphs[0]._p.append(parse_xml(f"<w:r {nsdecls('w')}>{inside}</w:r>"))
    return saved(document)


def accepted(data):
    document = docx.Document(io.BytesIO(data))
    for change in document.element.xpath("//w:del | //w:ins"):
        for run in list(change) if change.tag == qn("w:ins") else ():
            change.addprevious(run)
        change.getparent().remove(change)
    return saved(document)


@pytest.mark.parametrize("author", [None, "agent"])
@pytest.mark.parametrize(("runs", "old", "new", "read"), [*MARKED, ("a |?b", "a b", "a b c", "a [hidden: b] c")])
def test_marks_stay_on_their_letters_and_do_not_spread(runs, old, new, read, author):
    assert text_of("a.docx", accepted(replaced(with_looks(runs), old, new, author=author))) == read + "\n"


@pytest.mark.parametrize(("runs", "old", "new", "read"), MARKED)
def test_marks_on_a_slide_stay_on_their_letters(runs, old, new, read):
    inside = "".join(
        f"<a:r><a:rPr {SLIDE_LOOKS.get(run[0], '')}/><a:t>{run.lstrip('^_/~')}</a:t></a:r>" for run in runs.split("|")
    )
    assert text_of("a.pptx", replaced(deck(shape(inside)), old, new)).splitlines()[1] == read


def test_words_added_after_a_small_power_have_the_size_of_the_line_and_a_typed_caret_stays_text():
    after = docx.Document(io.BytesIO(replaced(with_looks("cm|/3"), "cm3", "cm3 each")))
    assert [(run.text, run.font.size) for run in after.paragraphs[0].runs][-1] == (" each", None)
    after = docx.Document(io.BytesIO(replaced(with_looks("x^2"), "x^2", "x^3")))
    assert after.paragraphs[0].text == "x^3"


@pytest.mark.parametrize(
    ("new", "tracked", "target", "said"),
    [
        ("new@example.org", False, "mailto:new@example.org", "now leads to mailto:new@example.org"),
        ("new@example.org", True, "mailto:old@example.com", "still leads to mailto:old@example.com"),
        ("our office", False, "mailto:old@example.com", "still leads to mailto:old@example.com"),
    ],
)
def test_a_link_that_spells_its_target_follows_its_text_or_the_reply_says_so(desk, new, tracked, target, said):
    link = "(mailto:old@example.com)"
    desk.ok("write_document", path="a.docx", content=f"[old@example.com]{link} or [us]{link}")
    done = desk.ok("edit_file", path="a.docx", old_string="old@example.com", new_string=new, track_changes=tracked)
    links = docx.Document(desk.work / "a.docx").paragraphs[0].hyperlinks
    assert [one.address for one in links] == [target, link[1:-1]] and said in done["note"]


def test_a_link_that_is_a_field_or_is_on_a_slide_follows_its_text_too():
    document = word([])
    code, text = '<w:instrText>HYPERLINK "https://example.com/a"</w:instrText>', "<w:t>example.com/a</w:t>"
    for inside in code, text, '<w:fldChar w:fldCharType="end"/>', "<w:t> and more</w:t>":
        document.paragraphs[0]._p.append(parse_xml(f"<w:r {nsdecls('w')}>{inside}</w:r>"))
    assert b'"https://example.org/a"' in parts_of(replaced(saved(document), ".com", ".org"))["word/document.xml"]
    parts = parts_of(deck(shape('<a:r><a:rPr><a:hlinkClick r:id="r0"/></a:rPr><a:t>example.com/a</a:t></a:r>')))
    (slide,) = (name for name in parts if name.startswith("ppt/slides/slide"))
    name = slide.replace("slides/", "slides/_rels/") + ".rels"
    parts[name] = relations(("hyperlink", "https://example.com/a")).replace("Target=", 'TargetMode="External" Target=')
    assert b'"https://example.org/a"' in parts_of(replaced(zipped(parts), ".com", ".org"))[name]
