import datetime
import io
import re
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart

from deskhand.packs.files.converters.sheets import read_sheet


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
