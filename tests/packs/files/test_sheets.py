import datetime
import io
import re
import struct
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Font

from deskhand.packs.files.converters.sheets import numbers
from support.disk import put
from support.office import answer, opendocument, relations, text_of, through_libreoffice, zipped


def read_sheet(data, sheet):
    return answer("a.xlsx", data, sheet=sheet)


def book_of(*row):
    (book := openpyxl.Workbook()).active.append(row)
    return book


def saved(book, rewrite=lambda sheet: sheet):
    book.save(first := io.BytesIO())
    with zipfile.ZipFile(first) as source, zipfile.ZipFile(second := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            text = source.read(name).decode()
            copy.writestr(name, rewrite(text) if name.startswith("xl/worksheets/") else text)
    return second.getvalue()


def test_durations_and_long_numbers_read_as_in_excel():
    spans = (datetime.timedelta(hours=36), datetime.timedelta(hours=-6), datetime.timedelta(seconds=86.4))
    text = read_sheet(saved(book_of(*spans, 1234567890123456)), None)["text"]
    assert text == "36:00:00,-6:00:00,0:01:26.400,1234567890123456\n"


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda sheet: sheet.replace("A1:B1", "A1"),
        lambda sheet: re.sub("<v ?/>|<v></v>", "<v>0</v>", sheet),
        lambda sheet: re.sub("<(/?)(?=[a-z])", r"<\1x:", sheet).replace("xmlns=", "xmlns:x="),
    ],
    ids=["wrong size", "zero for a result", "prefixed tags"],
)
def test_a_formula_that_was_never_calculated_is_shown_whichever_program_wrote_it(rewrite):
    assert read_sheet(saved(book_of(2, "=A1*2"), rewrite), None)["text"] == "2,=A1*2\n"


def test_a_calculated_zero_is_a_zero():
    (book := book_of("=1-1", "#N/A")).calculation.fullCalcOnLoad = False
    data = saved(book, lambda sheet: re.sub("<v ?/>|<v></v>", "<v>0</v>", sheet))
    assert read_sheet(data, None)["text"] == "0,#N/A\n"


def test_a_chart_is_not_taken_for_an_empty_or_damaged_sheet():
    (book := book_of("#N/A")).create_chartsheet("Chart", 0).add_chart(BarChart())
    assert [read_sheet(saved(book), name)["text"] for name in (None, "Chart")] == [
        "#N/A\n",
        "[a chart, with no cells]\n",
    ]


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (12, '"€"#,##0.00', "€12"),
        (-1234.567, "[$¥-411]#,##0;[Red]([$¥-411]#,##0)", "-¥1234.567"),
        (12.5, "#,##0.00\\ [$€-407]", "12.5 €"),
        (0, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "$0"),
        (0.075, "0%", "7.5%"),
        (2134, "00000", "02134"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (5550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-0100"),
        (2025550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(202) 555-0100"),
        (5, '0.0 "mg"', "5 mg"),
        (12000, '0,"K"', "12000"),
        (0, '"Yes";"Yes";"No"', "No"),
        (-5, '0 "Dr";0 "Cr"', "5 Cr"),
        (0.5, "# ?/?", "0.5"),
        (1500, "0.00E+00", "1500"),
        (46082.5, "d mmm", "2026-03-01T12:00:00"),
        (0.25, "h:mm AM/PM", "06:00:00"),
        (12, "[0", "12"),
    ],
)
def test_a_number_keeps_what_its_format_means_and_all_its_digits(number, code, shown):
    assert numbers.shown(number, code) == shown


def marked_book():
    sheet = (book := book_of(12, 12, 2134, 0.075, "=1/0", 900, datetime.date(2026, 3, 1))).active
    for cell, code in zip(sheet[1], ["[$€-2]0", "[$¥-411]0", "00000", "0.0%"], strict=False):
        cell.number_format = code
    sheet["F1"].font, sheet["A1"].comment = Font(strike=True), Comment("Check this", "")
    sheet["A2"], sheet.row_dimensions[2].hidden = "old", True
    return book


MARKED = "€12,¥12,02134,7.5%,{},~~900~~,2026-03-01\nold,,,,,,\n"


def test_what_a_sheet_has_besides_values_is_said():
    assert (
        text_of("a.xlsx", saved(marked_book()))
        == MARKED.format("=1/0") + "[hidden rows: 2]\n[comment on A1: Check this]\n"
    )


@pytest.mark.slow
@pytest.mark.needs("soffice")
@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_formats_keep_currencies_zeros_and_errors_too(home, suffix):
    (data,) = through_libreoffice(home, suffix, put(home / "a.xlsx", saved(marked_book())))
    assert text_of(f"a.{suffix}", data) == MARKED.format("#DIV/0!") + "[hidden rows: 2]\n[comment on A1: Check this]\n"


@pytest.mark.slow
@pytest.mark.needs("soffice")
def test_an_old_workbook_that_miscounts_its_strings_is_read_and_says_what_is_lost(home):
    (data,) = through_libreoffice(home, "xls", put(home / "a.xlsx", saved(book_of("tea", 4))))
    counts = struct.pack("<HHII", 0xFC, 14, 1, 1)
    text = text_of("a.xls", data.replace(counts, counts[:-4] + struct.pack("<I", 2)))
    assert text.startswith("tea,4\n[the file is irregular")


def test_a_cell_in_the_far_corner_costs_no_more_than_any_other():
    (book := book_of("near")).active["XFD1048576"] = "far"
    assert text_of("a.xlsx", saved(book)) == f"near\n[rows 2 to 1048575 are empty]\n{',' * 16383}far\n"


def test_an_opendocument_row_that_is_repeated_a_million_times_is_read_as_far_as_is_asked():
    cell = '<table:table-cell table:number-columns-repeated="16384"><text:p>x</text:p></table:table-cell>'
    rows = f'<table:table><table:table-row table:number-rows-repeated="1048576">{cell}</table:table-row></table:table>'
    assert text_of("a.ods", opendocument("spreadsheet", rows), enough=40_000).count("\n") == 2


def test_a_binary_workbook_keeps_its_currencies_and_errors():
    def records(*listed):
        """As MS-XLSB frames them. All here are under 128 bytes."""
        return b"".join(
            bytes([kind & 127 | 128, kind >> 7] if kind > 127 else [kind]) + bytes([len(held)]) + held
            for kind, held in listed
        )

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    styles = [(615, struct.pack("<I", 1)), (44, struct.pack("<H", 164) + string('"€"0')), (617, struct.pack("<I", 2))]
    styles += [(47, struct.pack("<HH12x", 0, code)) for code in (0, 164)]
    cells = [(0, bytes(25)), (5, struct.pack("<IId", 0, 1, 12)), (3, struct.pack("<IIB", 1, 0, 7))]
    parts = {
        "_rels/.rels": relations(("officeDocument", "xl/workbook.bin")),
        "xl/_rels/workbook.bin.rels": relations(("worksheet", "worksheets/sheet1.bin"), ("styles", "styles.bin")),
        "xl/workbook.bin": records((156, bytes(8) + string("r0") + string("Costs")), (144, b""), (132, b"")),
        "xl/styles.bin": records(*styles),
        "xl/worksheets/sheet1.bin": records((148, struct.pack("<4I", 0, 0, 0, 1)), (145, b""), *cells, (146, b"")),
    }
    assert text_of("a.xlsb", zipped(parts)) == "€12,#DIV/0!\n"


def test_each_sheet_of_an_opendocument_workbook_has_its_own_rows():
    row = "<table:table-row><table:table-cell><text:p>{}</text:p></table:table-cell></table:table-row>".format
    data = opendocument(
        "spreadsheet", "".join(f'<table:table table:name="{one}">{row(one)}</table:table>' for one in "abc")
    )
    assert (text_of("a.ods", data, whole=True), text_of("a.ods", data, sheet="b")) == ("a\nb\nc\n", "b\n")


@pytest.mark.parametrize("shown", ["INV-0007", "INV-7", "007 (net)"])
def test_an_opendocument_number_keeps_the_words_and_zeros_around_it(shown):
    cell = f'<table:table-cell office:value-type="float" office:value="7"><text:p>{shown}</text:p></table:table-cell>'
    rows = f'<table:table table:name="a"><table:table-row>{cell}</table:table-row></table:table>'
    assert text_of("a.ods", opendocument("spreadsheet", rows)) == shown + "\n"
