"""write_document."""

import io

import docx
import openpyxl
import pypdfium2
import pytest
from PIL import Image

from deskhand.base.errors import ToolError
from deskhand.packs.files.converters.writers import workbook
from support.disk import put, snapshot
from support.office import edited, text_of, through_libreoffice

REPORT = """# Résumé

Some **bold**, ~~old~~ and [linked](https://example.org) text: #read("x") $x$ <b> @me.

3. Third
   - inner
4. Fourth `0123456789012345678901234567890123456789`

| Town | People |
|---|--:|
| Tromsø | 77 |
| Москва | 5 |

![The plot](<plots/a b.png>)
"""


@pytest.fixture
def plot(desk):
    (desk.work / "out/plots").mkdir(parents=True)
    Image.new("RGB", (3000, 600), "red").save(desk.work / "out/plots/a b.png")


def test_markdown_becomes_a_word_file_with_real_styles_and_is_undone(desk, plot):
    before = snapshot(desk.work)
    done = desk.ok("write_document", path="out/a.docx", content=REPORT)
    document = docx.Document(desk.work / "out/a.docx")
    assert [one.style.name for one in document.paragraphs[:3]] == ["Heading 1", "Normal", "List Paragraph"]
    assert document.inline_shapes[0].width < document.sections[0].page_width and not document.core_properties.author
    read = desk.ok("read_file", path="out/a.docx")["content"]
    assert [
        line for line in REPORT.splitlines()[:-1] if line.strip().replace("`", "") not in read and "--" not in line
    ] == []
    assert "+# Résumé" in desk.ok("transaction_diff", transaction_id=done["transaction_id"])["files"][0]["patch"]
    desk.undo(done)
    assert snapshot(desk.work) == before


def test_markdown_becomes_a_pdf_in_which_text_stays_text(desk, plot):
    desk.ok("write_document", path="out/a.pdf", content=REPORT, paper="letter")
    read = " ".join(text_of("a.pdf", data := (desk.work / "out/a.pdf").read_bytes()).split())
    assert [
        said
        for said in ('~~old~~ and linked text: #read("x") $x$ <b> @me.', "4. Fourth", "Tromsø 77", "Москва")
        if said not in read
    ] == []
    assert "0123456789" * 4 in read
    with pypdfium2.PdfDocument(data) as pdf:
        assert (
            pdf[0].get_size() == (612, 792) and len(list(pdf[0].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))) == 1
        )


@pytest.mark.slow
@pytest.mark.needs("soffice")
def test_libreoffice_shows_the_word_files_numbers_and_table(desk, plot):
    desk.ok("write_document", path="out/a.docx", content=REPORT)
    (data,) = through_libreoffice(desk.home, "pdf", desk.work / "out/a.docx")
    read = " ".join(text_of("a.pdf", data).split())
    assert "3. Third" in read and "4. Fourth" in read and "Tromsø 77" in read


@pytest.mark.parametrize(
    ("path", "content", "code"),
    [
        ("a.docx", "![](../outside.png)", "outside_workspace"),
        ("a.docx", "![](private.png)", "protected_path"),
        ("a.pdf", "![](https://example.org/a.png)", "invalid_arguments"),
        ("a.pdf", "![](notes.txt)", "invalid_arguments"),
        ("a.docx", ">" * 99 + " deep", "invalid_arguments"),
        ("a.odt", "text", "invalid_arguments"),
    ],
)
def test_what_cannot_be_made_is_refused_and_nothing_is_written(desk, path, content, code):
    desk.configure(hidden=["private.png"])
    put(desk.work / "notes.txt", "text")
    for name in "../outside.png", "private.png":
        Image.new("RGB", (9, 9)).save(desk.work / name)
    assert desk.refused("write_document", path=path, content=content)["code"] == code
    assert not (desk.work / path).exists()


@pytest.mark.slow
def test_a_pdf_takes_other_scripts_from_the_computers_fonts(desk):
    desk.ok("write_document", path="a.pdf", content="北京\n\nשלום")
    assert {*"北京שלום"} <= {*desk.ok("read_file", path="a.pdf")["content"]}


def test_empty_and_deep_parts_are_set(desk):
    deep = "".join("  " * depth + f"- **x{depth}**\n" for depth in range(9))
    for name in "a.pdf", "a.docx":
        desk.ok(
            "write_document", path=name, content="#\n\n- \n\n|a|\n|-|\n\n>\n\n```\n```\n[](http://a)\n\n0. a\n\n" + deep
        )
        assert "x8" in desk.ok("read_file", path=name)["content"]


@pytest.mark.linux
def test_a_letter_that_no_font_has_is_named_and_not_drawn_as_a_box(desk):
    assert desk.refused("write_document", path="a.pdf", content="a \U000e0fff \U0003fff0")["code"] == "missing_font"


def test_a_document_that_the_person_changed_since_is_not_overwritten(desk):
    desk.ok("write_document", path="a.xlsx", content="a")
    file = put(desk.work / "a.xlsx", "theirs")
    assert desk.refused("write_document", path="a.xlsx", content="b")["code"] == "file_revision_conflict"
    assert file.read_text() == "theirs"


def sheet_of(text):
    return openpyxl.load_workbook(io.BytesIO(edited(workbook.write, b"", text=text, paper="a4"))).active


def test_only_what_is_plainly_a_number_or_a_date_stops_being_text():
    texts = ["=1+1", "+49 30", "-2+3", "@SUM(A1)", "#N/A", "02134", "1234567890123456", "1e5", "01/02/2026", "TRUE"]
    first, second = sheet_of(",".join(texts) + "\n12,-1.50,7.5%,€3,2026-03-01\n").iter_rows()
    assert [(cell.value, cell.data_type) for cell in first] == [(text, "s") for text in texts]
    assert [cell.value for cell in second[:4]] == [12, -1.5, 0.075, 3] and second[4].is_date
    assert [cell.number_format for cell in second[1:4]] == ["0.00", "0.0%", '"€"0']


@pytest.mark.parametrize(
    "text",
    ['a,b\n"a,5","x\ny"\n', '\ufeffa;b\r\na,5;"x\ny"\r\n', 'a\tb\na,5\t"x\ny"', 'sep=;\na;b\na,5;"x\ny"\n'],
)
def test_csv_is_taken_as_people_save_it(text):
    assert list(sheet_of(text).values) == [("a", "b"), ("a,5", "x\ny")]


def test_a_quote_that_never_closes_does_not_swallow_the_rows_after_it():
    with pytest.raises(ToolError, match="misplaced quote"):
        sheet_of('a,b\n"1,2\n3,4\n')


@pytest.mark.parametrize(
    ("text", "values"),
    [('"1,300.25", 7,1.234', (1300.25, 7, 1.234)), ("12,5;1.300,25;1.234", (12.5, 1300.25, 1234))],
)
def test_numbers_are_taken_as_their_country_writes_them(text, values):
    assert list(sheet_of(f"sep={';' if ';' in text else ','}\n{text}").values) == [values]


def test_what_countries_read_differently_stays_text_and_the_reply_says_so(desk):
    note = desk.ok("write_document", path="a.xlsx", content='a,b\n"1,234",01/02/2026\n')["note"]
    assert (
        "'1,234' and 1 more" in note and desk.ok("read_file", path="a.xlsx")["content"] == 'a,b\n"1,234",01/02/2026\n'
    )


@pytest.mark.parametrize(
    ("text", "last", "is_in_doubt"),
    [
        ("Report for May\n\nItem;Price\nTea, green;1,50\nMilk, whole;2,30", ("Milk, whole", 2.3), False),
        ("1,5;2,5\n3,5;4,5", (3.5, 4.5), False),
        ("name,tags\ntea,a;b;c\nrice,d;e;f", ("rice", "d;e;f"), False),
        ("a,b;c\nd,e;f", ("d,e", "f"), True),
        ("1,5\n2,5", (2, 5), True),
    ],
)
def test_the_delimiter_is_the_one_that_fits_and_a_doubt_is_said(text, last, is_in_doubt):
    assert list(sheet_of(text).values)[-1] == last
    assert any("sep=" in note for note in workbook.write(io.BytesIO(), text, "a4")["notes"]) == is_in_doubt


@pytest.mark.parametrize("name", ["a.docx", "a.pdf"])
def test_notes_definitions_and_code_in_cells_are_kept(desk, name):
    content = "Fee[^1], [site][s], [plan](plan.md)\n\n[^1]: Yearly\n\n[^2]: Unused\n\n[Source]: Eurostat\n\n"
    desk.ok("write_document", path=name, content=content + "[s]: https://example.org\n\n|a|b|\n|-|-|\n|`x|y`|last|")
    read = desk.ok("read_file", path=name)["content"]
    kept = ("Fee^1", "Yearly", "Unused", "[Source]: Eurostat", "plan.md", "|y", "last")
    assert [text for text in kept if text not in read] == [] and "[s]" not in read


def test_a_row_with_more_cells_than_its_header_is_refused(desk):
    refusal = desk.refused("write_document", path="a.docx", content="|a|b|\n|-|-|\n|1|2|3|")
    assert "line 3 has 3 cells" in refusal["message"]


@pytest.mark.parametrize("columns", [12, 20])
def test_the_words_of_a_wide_table_do_not_overprint(desk, columns):
    content = "\n".join("|" + f"{cell}|" * columns for cell in ("September", "-", "12,345.67"))
    desk.ok("write_document", path="a.pdf", content=content)
    with pypdfium2.PdfDocument((desk.work / "a.pdf").read_bytes()) as pdf:
        letters = pdf[0].get_textpage()
        boxes = [letters.get_charbox(at) for at, one in enumerate(letters.get_text_range()) if one in "Sr"]
    gaps = [later[0] - earlier[2] for earlier, later in zip(boxes[1::2], boxes[2::2], strict=False)]
    assert len(gaps) == columns - 1 and min(gaps) > 3


def test_plain_text_is_not_put_over_an_rtf_document(desk):
    file = put(desk.work / "a.rtf", before := r"{\rtf1 Hello}")
    assert desk.refused("write_file", path="a.rtf", content="Bye")["code"] == "binary_file"
    assert file.read_text() == before
    desk.ok("write_file", path="a.rtf", content=r"{\rtf1 Bye}")
