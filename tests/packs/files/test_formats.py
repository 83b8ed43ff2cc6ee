"""Slides, OpenDocument, RTF, books, mail, notebooks and archives."""

import base64
import io
import json
import struct
import tarfile
from email.message import EmailMessage

import docx
import pytest
from PIL import Image

from deskhand.packs.files import libreoffice
from deskhand.packs.files.converters.model import Unreadable
from support.disk import put
from support.office import compound, deck, opendocument, saved, shape, text_of, through_libreoffice, zipped


def test_slides_come_in_order_with_their_tables_charts_and_notes(desk):
    cells = "".join(f"<a:tc><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>" for text in ("Tea", 4))
    table = f"<p:graphicFrame><a:tbl><a:tr>{cells}</a:tr></a:tbl></p:graphicFrame>"
    series = "".join(
        f'<c:{part}><c:pt idx="0"><c:v>{held}</c:v></c:pt></c:{part}>' for part, held in (("cat", "May"), ("val", 7))
    )
    marked = '<a:r><a:rPr strike="dblStrike"/><a:t>900</a:t></a:r><a:r><a:t> m</a:t></a:r>'
    marked += '<a:r><a:rPr baseline="30000"/><a:t>2</a:t></a:r>'
    first = f"<p:grpSp>{shape(marked)}</p:grpSp>{shape('Plan', role='title')}"
    first += '<p:graphicFrame><c:chart r:id="r0"/></p:graphicFrame>'
    put(desk.work / "a.pptx", deck(first, table, notes="Speak up", chart=f"<c:ser>{series}</c:ser>", hidden=[2]))
    second = "[slide 2, hidden]\n| Tea | 4 |\n| --- | --- |\n"
    whole = "[slide 1]\n# Plan\n\n~~900~~ m^2\n\n[chart: May = 7]\n\n[notes: Speak up]\n" + second
    assert [desk.ok("read_file", path="a.pptx", page=page)["content"] for page in (None, 2)] == [whole, second]


def test_opendocument_text_keeps_its_marks_numbers_notes_and_changes():
    styles = (
        '<style:style style:name="gone"><style:text-properties style:text-line-through-style="solid"/></style:style>'
        '<style:style style:name="low"><style:text-properties style:text-position="sub 58%"/></style:style>'
        '<text:list-style style:name="L"><text:list-level-style-number text:level="1" style:num-format="a" '
        'style:num-suffix=")"/></text:list-style>'
    )
    about = "<office:change-info><dc:creator>Legal</dc:creator></office:change-info>"
    body = f"""<text:tracked-changes>
        <text:changed-region text:id="1"><text:deletion>{about}<text:p>May</text:p></text:deletion></text:changed-region>
        <text:changed-region text:id="2"><text:insertion>{about}</text:insertion></text:changed-region>
    </text:tracked-changes>
    <text:h text:outline-level="2">Terms</text:h>
    <text:p><text:span text:style-name="gone">900</text:span><text:s/>H<text:span text:style-name="low">2</text:span>O<text:note>
        <text:note-citation>1</text:note-citation><text:note-body><text:p>Still</text:p></text:note-body></text:note></text:p>
    <text:p>In <text:change text:change-id="1"/><text:change-start text:change-id="2"/>June<text:change-end text:change-id="2"/>.</text:p>
    <text:list text:style-name="L">{"<text:list-item><text:p>Pay</text:p></text:list-item>" * 2}</text:list>"""  # noqa: E501
    assert text_of("a.odt", opendocument("text", body, styles)).split("\n\n") == [
        "## Terms",
        "~~900~~ H₂O[note: Still]",
        "In [deleted: May][inserted: June].",
        "a) Pay\nb) Pay",
        "[tracked changes by Legal are not yet accepted]\n",
    ]


def test_opendocument_slides_have_their_notes():
    frame = '<draw:frame presentation:class="{}"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'.format
    notes = f"<presentation:notes>{frame('notes', 'Slowly')}</presentation:notes>"
    page = f"<draw:page>{frame('title', 'Plan')}{notes}</draw:page>"
    assert text_of("a.odp", opendocument("presentation", page * 2), page=2) == "[slide 2]\n# Plan\n\n[notes: Slowly]\n"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"caf\'e9 {\f2 \'e4\'e0} \u8364?5 \u-10179?\u-8704?", "café да €5 😀"),
        (r"5 {\f1 m}g {\strike 900} 10{\super 6} H{\sub 2}O", "5 \u03bcg ~~900~~ 10^6 H₂O"),
        (r"{\deleted May}{\revised June} {\v secret}", "[deleted: May][inserted: June] [hidden: secret]"),
        (r"a\cell b\cell\row c{\footnote Still}{\*\unknown x}", "a | b |\nc\n[note: Still]"),
        (r'{\field{\*\fldinst HYPERLINK "https://example.org"}{\fldrslt here}}', "here (https://example.org)"),
        (r"{\field{\*\fldinst FORMDROPDOWN{\*\formfield{\ffres1{\*\ffl Tea}{\*\ffl Rice}}}}{\fldrslt}}", "Rice"),
        (r"{\pict\bin2 }}} after", "![](image) after"),
    ],
)
def test_rich_text_reads_as_it_looks(body, text):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset204 Arial;}}"
    assert text_of("a.doc", rf"{{\rtf1\ansi{fonts}{body}}}".encode()) == text + "\n"


def test_a_book_is_read_in_the_order_of_its_spine_unless_it_is_locked():
    parts = {
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="b/book.opf"/></rootfiles></container>',
        "b/book.opf": '<package><metadata><title>Tides</title></metadata><manifest><item id="a" href="a%201.html"/>'
        '<item id="z" href="z.html"/></manifest><spine><itemref idref="z"/><itemref idref="a"/></spine></package>',
        "b/a 1.html": "<p>CO<sub>2</sub></p>",
        "b/z.html": "<head><title>z</title></head><h1>First</h1>",
    }
    assert text_of("a.epub", zipped(parts)) == "[title: Tides]\n\n# First\n\nCO₂\n"
    with pytest.raises(Unreadable, match="DRM"):
        text_of("a.epub", zipped(parts | {"META-INF/encryption.xml": '<e><CipherReference URI="b/z.html"/></e>'}))


def test_a_mail_is_decoded_and_its_attachments_are_listed(desk):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "shop@example.org", "Grüße"
    mail.set_content("See the other version")
    mail.add_alternative("<p>Für <s>9</s> 7 €</p>", subtype="html", charset="cp1252", cte="base64")
    mail.add_attachment(b"12345", "application", "pdf", filename="reçu.pdf")
    put(desk.work / "a.eml", bytes(mail))
    assert desk.ok("read_file", path="a.eml")["content"] == (
        "From: shop@example.org\nSubject: Grüße\n\nFür ~~9~~ 7 €\n\n"
        "[attachment, not read: reçu.pdf, application/pdf, 5 bytes]\n"
    )
    assert desk.ok("read_file", path="a.eml", encoding="utf-8")["content"] == bytes(mail).decode()


def outlook(header, texts, numbers=None):
    """A storage's properties, as MS-OXMSG lays them out."""
    streams, listed = {}, bytes(header)
    for number, held in texts.items():
        kind, data = (0x1F, held.encode("utf-16-le")) if isinstance(held, str) else (0x102, held)
        streams[f"__substg1.0_{number:04X}{kind:04X}"] = data
        listed += struct.pack("<HHIQ", kind, number, 6, len(data))
    listed += b"".join(struct.pack("<HHIQ", 3, number, 6, held) for number, held in (numbers or {}).items())
    return streams | {"__properties_version1.0": listed}


@pytest.mark.parametrize(
    "body", [{0x1000: "Für dich"}, {0x1009: struct.pack("<2I4sI", 31, 19, b"MELA", 0) + rb"{\rtf1 F\'fcr dich}"}]
)
def test_an_outlook_mail_reads_like_any_other(body):
    tree = outlook(32, {0x37: "Grüße", 0xC1A: "Shop", 0xC1F: "shop@example.org"} | body) | {
        "__recip_version1.0_#00000000": outlook(8, {0x3001: "Desk", 0x3003: "desk@example.org"}, {0xC15: 2}),
        "__attach_version1.0_#00000000": outlook(
            8, {0x3707: "a.pdf", 0x370E: "application/pdf", 0x3701: b"123"}, {0x3705: 1}
        ),
    }
    assert text_of("a.msg", compound(tree)) == (
        'From: "Shop" <shop@example.org>\nCc: Desk <desk@example.org>\nSubject: Grüße\n\nFür dich\n\n'
        "[attachment, not read: a.pdf, application/pdf, 3 bytes]\n"
    )


def test_a_notebook_is_its_cells_and_gives_a_plot_on_request(desk):
    Image.new("RGB", (30, 20)).save(plot := io.BytesIO(), "PNG")
    outputs = [
        {"data": {"image/png": base64.b64encode(plot.getvalue()).decode(), "text/plain": ["<Figure>"]}},
        {"ename": "KeyError", "evalue": "1", "traceback": ["\x1b[31mKeyError\x1b[0m: 1"]},
        {"text": ["step\n"] * 2000},
    ]
    cells = [
        {"cell_type": "code", "source": ["plot()\n", "x[1]"], "outputs": outputs},
        {"cell_type": "markdown", "source": "End"},
    ]
    put(desk.work / "a.ipynb", json.dumps({"cells": cells}))
    text = desk.ok("read_file", path="a.ipynb")["content"]
    assert text.startswith(
        "[cell 1, code]\nplot()\nx[1]\n[output]\n[picture 1: read it with page=1]\n[output]\nKeyError: 1\n"
    )
    assert "6,000 characters left out" in text and text.endswith("[cell 2, markdown]\nEnd\n")
    assert desk.begin("read_file", path="a.ipynb", page=1).result().image.data == plot.getvalue()


def test_an_archive_is_listed():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("a/é,b.txt")).size = 3
        archive.addfile(entry, io.BytesIO(b"abc"))
    for name, data in ("a.tar.gz", packed.getvalue()), ("a.jar", zipped({"a/é,b.txt": "abc"})):
        assert text_of(name, data).startswith('path,bytes,modified,note\n"a/é,b.txt",3,')


@pytest.mark.slow
@pytest.mark.needs("soffice", "sandbox")
def test_an_old_word_file_is_read_through_libreoffice_which_leaves_nothing_behind(desk):
    (document := docx.Document()).add_heading("Café", 1)
    put(desk.work / "a.doc", *through_libreoffice(desk.home, "doc", put(desk.home / "a.docx", saved(document))))
    assert desk.ok("read_file", path="a.doc")["content"] == "# Café\n"
    assert list((desk.state / libreoffice.FOLDER).iterdir()) == []


@pytest.mark.needs("sandbox")
def test_libreoffice_sees_none_of_the_persons_files(desk, monkeypatch):
    put(desk.work / "private.txt", "private")
    script = (
        f"#!/bin/sh\ncat {desk.work}/private.txt || touch {desk.work}/made || cp ${{0%/*}}/safe.docx document.docx\n"
    )
    (document := docx.Document()).add_paragraph("confined")
    put(desk.home / "office/safe.docx", saved(document))
    program = put(desk.home / "office/soffice", script, 0o755)
    monkeypatch.setattr(libreoffice, "find", lambda _: str(program))
    put(desk.work / "a.doc", compound({"WordDocument": b"x"}))
    assert desk.ok("read_file", path="a.doc")["content"] == "confined\n" and not (desk.work / "made").exists()


def test_without_libreoffice_an_old_file_says_what_is_missing(desk, monkeypatch):
    monkeypatch.setattr(libreoffice, "find", lambda _: None)
    put(desk.work / "a.ppt", compound({"PowerPoint Document": b"x"}))
    assert "LibreOffice, and that is not installed" in desk.refused("read_file", path="a.ppt")["message"]


def test_a_notebook_in_the_middle_of_a_merge_is_read_searched_and_mended_as_text(desk):
    put(desk.work / "a.ipynb", text := '{"cells": [\n<<<<<<< HEAD\n]}')
    assert desk.ok("read_file", path="a.ipynb")["content"] == text
    assert desk.ok("search_files", pattern="<<<")["matches"][0]["line"] == 2
    desk.ok("edit_file", path="a.ipynb", old_string="<<<<<<< HEAD", new_string='{"cell_type": "raw", "source": "x"}')
    assert desk.ok("read_file", path="a.ipynb")["content"] == "[cell 1, raw]\nx\n"


STYLED = [
    (".a { font-family: 'Symbol', serif }", '5 <span class="a b">m</span>g', "5 \u03bcg"),
    ("", '5 <span style="font-family:Symbol">m</span>g <font face="Symbol">W</font>', "5 \u03bcg \u03a9"),
    ("/* x */ div .a, #b { text-decoration: line-through }", '<div><p class="a">900</p></div>', "~~900~~"),
    ("div .a { text-decoration: line-through }", '<p class="a">900</p>', "900"),
    (".a { position: relative; top: -0.33em }", '10<span class="a">6</span>', "10^6"),
    ("span.a { vertical-align: sub } .a { vertical-align: super }", 'CO<span class="a">2</span>', "CO₂"),
    ("sup { vertical-align: super }", "10<sup>6</sup>", "10^6"),
    ("", 'a <span style="DISPLAY: none">b <span>c</span></span>', "a [hidden: b c]"),
    ("@media (max-width: 9px) { p { display: none } } p:hover { display: none }", "<p>a</p>", "a"),
]


@pytest.mark.parametrize(("sheet", "body", "read"), STYLED)
def test_styles_that_change_the_meaning_are_kept_in_books_and_mail(sheet, body, read):
    book = {
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": '<p><manifest><item id="a" href="t/a.html"/></manifest><spine><itemref idref="a"/></spine></p>',
        "t/a.html": f'<head><link rel="stylesheet" href="../a.css"/></head><body>{body}</body>',
        "a.css": '@import url("b.css");',
        "b.css": sheet,
    }
    assert text_of("a.epub", zipped(book)).strip() == read
    mail = f"Subject: a\nContent-Type: text/html\n\n<head><style>{sheet}</style></head><body>{body}</body>"
    assert text_of("a.eml", mail.encode()) == f"Subject: a\n\n{read}\n"
