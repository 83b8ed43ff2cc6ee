import io
import re

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.chart.data_source import NumData, NumVal
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

from deskhand.base.errors import ToolError
from deskhand.packs.files.converters.package import Package
from deskhand.packs.files.converters.sheets.addresses import Area
from deskhand.packs.files.converters.sheets.xlsx import Workbook
from deskhand.packs.files.converters.writers import cells, formulas
from support.disk import put
from support.office import RELATIONS, changed_parts, edited, parts_of, saved, text_of, through_libreoffice, zipped

SHEET = "xl/worksheets/sheet1.xml"


def book_of(*rows):
    (book := openpyxl.Workbook()).calculation.fullCalcOnLoad = False
    for row in rows:
        book.active.append(row)
    return book


def calculated(book, rewrite=lambda sheet: sheet):
    """As if Excel had saved it, with 99 for each formula's result."""
    parts = parts_of(saved(book))
    sheets = {
        name: re.sub("<v ?/>|<v></v>", "<v>99</v>", parts[name].decode())
        for name in parts
        if "worksheets/sheet" in name
    }
    return zipped(parts | sheets | {SHEET: rewrite(sheets[SHEET])})


def changed(data, values, sheet=None, as_text=False):
    return edited(cells.edit, data, cells=values, sheet=sheet, as_text=as_text)


def test_an_edit_keeps_every_part_that_it_does_not_need_and_is_undone(desk):
    sheet = (book := book_of(["tea", 4], ["rice", 9])).active
    sheet["B1"].number_format, sheet["B1"].font = '"€"0', Font(bold=True)
    (chart := BarChart()).add_data(Reference(sheet, 2, 1, 2, 2))
    sheet.add_chart(chart)
    sheet.add_data_validation(DataValidation("whole", sqref="B1:B2"))
    unknown = '<extLst><ext uri="x"><sparklines xmlns="urn:later"/></ext></extLst></worksheet>'
    parts = parts_of(calculated(book, lambda sheet: sheet.replace("</worksheet>", unknown)))
    file = put(
        desk.work / "a.xlsm", before := zipped(parts | {"xl/vbaProject.bin": b"macros", "xl/pivotCache/a.xml": "<a/>"})
    )
    done = desk.ok("edit_sheet", path="a.xlsm", cells={"B1": 5, "a3": "salt"})
    assert changed_parts(before, after := file.read_bytes()) == {SHEET} and done["sheet"] == "Sheet"
    assert all(kept.encode() in parts_of(after)[SHEET] for kept in (unknown, "<dataValidation ", "<drawing "))
    assert (
        "-tea,€4\n+tea,€5\n rice,9\n+salt,"
        in desk.ok("transaction_diff", transaction_id=done["transaction_id"])["files"][0]["patch"]
    )
    assert desk.ok("edit_sheet", path="a.xlsm", cells={"B1": 5, "A1": "tea", "Z9": None})["unchanged"]
    desk.undo(done)
    assert file.read_bytes() == before


def test_values_ranges_and_formulas_are_stored_as_what_they_are():
    values = {
        "C3": [[1.5, True], ["02134", " _x0041_ "]],
        "A1:A2": [1, 2],
        "B1:B2": "=A1*$A$1",
        "A5": "2026-03-01",
        "D1": None,
    }
    data = changed(
        changed(saved(book_of([0, 0, 0, 0])), values | {"E1": '=concat("a(",A1)'}), {"B5": "=1+1"}, as_text=True
    )
    sheet = openpyxl.load_workbook(io.BytesIO(data)).active
    assert [[cell.value for cell in row] for row in sheet["A1:C4"]] == [
        [1, "=A1*$A$1", 0],
        [2, "=A2*$A$1", None],
        [None, None, 1.5],
        [None, None, "02134"],
    ]
    assert (sheet["D1"].value, sheet["D3"].value, sheet["E1"].value) == (None, True, '=_xlfn.CONCAT("a(",A1)')
    assert (sheet["A5"].value.isoformat(), sheet["B5"].data_type) == ("2026-03-01T00:00:00", "s")
    assert ", _x0041_ ," in text_of("a.xlsx", data)


def test_no_stale_result_is_kept_and_the_others_are():
    stale = ["=A1+1", "=SUM(A2:A2)", "=SUM(A:A)*0", "=rate", '=INDIRECT("A"&1)', "=SUM(Prices[n])"]
    book = book_of([1, 2], stale[:1], [None, *stale[1:]], [None, "=B1", '="A1"', "=LOG10(B1)"])
    book.defined_names["rate"] = DefinedName("rate", attr_text="Sheet!$A$1")
    for row in ["n"], ["=Sheet!A2"]:
        (book["It's"] if "It's" in book else book.create_sheet("It's")).append(row)
    book["It's"].add_table(Table(displayName="Prices", ref="A1:A2"))
    book.create_sheet("Far").append(["='It''s'!A2", "=Sheet!B1"])
    book.create_sheet("Apart").append(["=A2+1"])
    after = changed(before := calculated(book), {"A1": 5})
    assert (
        text_of("a.xlsx", after).replace('""', '"')
        == '5,2\n=A1+1,\n,=SUM(A2:A2),=SUM(A:A)*0,=rate,"=INDIRECT("A"&1)",=SUM(Prices[n])\n,99,99,99,,\n'
    )
    assert text_of("a.xlsx", after, sheet="Far") == "='It''s'!A2,99\n"
    assert (
        "xl/worksheets/sheet4.xml" not in changed_parts(before, after)
        and b'fullCalcOnLoad="1"' in parts_of(after)["xl/workbook.xml"]
    )


def test_a_long_chain_of_running_sums_is_followed_with_a_few_looks_for_each(monkeypatch):
    listed = [
        formulas.Formula("Sheet", Area(row, 1, row, 1), f"SUM(A{max(row - 3, 1)}:A{row - 1})") for row in range(2, 2000)
    ]
    looks, holds = [], Area.holds
    monkeypatch.setattr(Area, "holds", lambda *given: looks.append(1) or holds(*given))
    stale = formulas.Dependencies(Workbook(Package(io.BytesIO(saved(book_of()))))).stale(listed, [("Sheet", 1, 1)])
    assert len(stale) == len(listed) and len(looks) < 10 * len(listed)


def test_the_first_cell_of_a_filled_down_formula_can_be_replaced_and_the_order_of_calculation_goes():
    def shared(sheet):
        return sheet.replace("<f>A1*2</f>", '<f t="shared" si="0" ref="B1:B2">A1*2</f>').replace(
            "<f>A2*2</f>", '<f t="shared" si="0"/>'
        )

    parts = parts_of(calculated(book_of([1, "=A1*2"], [2, "=A2*2"]), shared)) | {"xl/calcChain.xml": "<calcChain/>"}
    link = f'<Relationship Id="c" Type="{RELATIONS}/calcChain" Target="calcChain.xml"/></Relationships>'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace(
        b"</Relationships>", link.encode()
    )
    after = parts_of(changed(zipped(parts), {"B1": 7}))
    assert b"<f>A2*2</f><v>99</v>" in after[SHEET] and b"calcChain" not in b"".join(
        [*after.values(), *map(str.encode, after)]
    )


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"B3": 1}, "merged cell A3:B3. Set A3"),
        ({"A1": "other"}, "heads a column"),
        ({"D2": 1}, "array formula in D1:D2"),
        ({"F1": "=SUM(A1;A2)"}, "semicolon"),
        ({"F1": "=SUM(A1"}, "not closed"),
        ({"F1": "=== Totals ==="}, "as_text"),
        ({"F1:G2": [1, 2, 3]}, "2 rows of 2 values"),
        ({"F:F": 1}, "at most 100,000"),
        ({"Sheet!A1": 1}, "not a cell"),
        ({"F1": 12345678901234567}, "15 digits"),
        ({"F1": {"a": 1}}, "takes a number"),
    ],
)
def test_what_excel_would_lose_or_call_damaged_is_refused(values, said):
    sheet = (book := book_of(["n"], [1])).active
    sheet.merge_cells("A3:B3")
    sheet.add_table(Table(displayName="Prices", ref="A1:A2"))
    sheet["D1"] = ArrayFormula("D1:D2", "=A1:A2")
    with pytest.raises(ToolError, match=said):
        changed(saved(book), values)


@pytest.mark.parametrize(
    "formula",
    [
        "=-A1%",
        '=IF(A1<>"",,";")',
        "=SUM({1,2;3,4})",
        "='a (b'!A1:B2 B:B",
        "=SUM(T[[#All],[a b]])",
        "=IFERROR(#N/A,1E+3)",
        "=NOW()>=.5",
        "=1/#DIV/0!",
    ],
)
def test_everyday_formulas_are_stored_as_they_are(formula):
    assert formulas.stored(formula, "A1") == formula[1:]


def test_a_protected_sheets_locked_cells_are_refused():
    (book := book_of([1, 2])).active.protection.sheet = True
    book.active["B1"].protection = openpyxl.styles.Protection(locked=False)
    assert text_of("a.xlsx", changed(saved(book), {"B1": 3})) == "1,3\n"
    with pytest.raises(ToolError, match="A1 is locked"):
        changed(saved(book), {"A1": 3})


@pytest.mark.slow
@pytest.mark.needs("soffice")
def test_libreoffice_calculates_what_an_edit_left_open(home):
    (first,) = through_libreoffice(home, "xlsx", put(home / "a.xlsx", saved(book_of([1, "=A1*2", "=B1+1"]))))
    (data,) = through_libreoffice(
        home, "csv", put(home / "b.xlsx", changed(first, {"A1": 5, "D1": '=TEXTJOIN("-",1,A1:C1)'}))
    )
    assert data == b"5,10,11,5-10-11\n"


@pytest.mark.parametrize(
    ("code", "given", "held"),
    [
        ('"€"#,##0.00', "€25", 25),
        ('"€"#,##0.00', "-€1,200.50", -1200.5),
        ("0.0%", "7.5%", 0.075),
        ("General", "30", 30),
        ('0" kg"', "12 kg", 12),
        ('0" m2"', "12 m2", 12),
        ("00000", "02134", 2134),
        ('"INV-"0000', "INV-0007", 7),
        ("General", "02134", "02134"),
        ("General", "12345678901234567", "12345678901234567"),
        ('0" kg"', "12 lb", "12 lb"),
        ('"€"0', "$25", "$25"),
        ("@", "30", "30"),
    ],
)
def test_a_value_as_read_file_shows_it_is_a_number_and_text_over_a_number_is_said(code, given, held):
    (book := book_of([1])).active["A1"].number_format = code
    cell = openpyxl.load_workbook(io.BytesIO(changed(saved(book), {"A1": given}))).active["A1"]
    assert (cell.value, cell.number_format) == (held, code)
    notes = cells.edit(io.BytesIO(saved(book)), {"A1": given}, None, False)["notes"]
    assert any("Stored as text" in note for note in notes) == isinstance(held, str)


def test_the_diff_shows_a_number_that_became_text_and_a_formula_that_became_its_value(desk):
    put(desk.work / "a.xlsx", calculated(book_of([30, "=9*11"])))
    done = desk.ok("edit_sheet", path="a.xlsx", cells={"A1": "30", "B1": 99}, as_text=True)
    patch = desk.ok("transaction_diff", transaction_id=done["transaction_id"])["files"][0]["patch"]
    assert "-30,=9*11 → 99\n+'30,99" in patch


@pytest.mark.parametrize(
    "formula", ["=SUM(B2:B4)B2", "=2(B2)", "=B2,B3", "=IF()", "=SUM()", "=1 2", '="a"B2', "=()", "=(1)(2)", "=ROUND(1)"]
)
def test_a_malformed_formula_is_refused(formula):
    with pytest.raises(ToolError, match="The formula for A1"):
        formulas.stored(formula, "A1")


@pytest.mark.parametrize(
    ("formula", "is_array"),
    [
        ("=SUM(B2:B4*C2:C4)", True),
        ("=MAX(IF(B2:B4>1,C2:C4))", True),
        ("=SUM(LEN(B2:B4))", True),
        ("=SUM(B2:B4)*2", False),
        ("=IF(SUM(B2:B4)>1,LOG10(B2),ROW())", False),
        ("=SUMPRODUCT(B2:B4*C2:C4)", False),
    ],
)
def test_a_formula_that_works_on_each_cell_of_a_range_is_stored_as_an_array(formula, is_array):
    held = openpyxl.load_workbook(io.BytesIO(changed(saved(book_of([1])), {"A1": formula}))).active["A1"].value
    assert ((held.ref, held.text) == ("A1", formula)) if is_array else held == formula


@pytest.mark.parametrize("listed", ['"Tea,Rice"', "$C$1:$D$1"])
def test_a_value_outside_a_drop_downs_list_is_remarked_on(listed):
    book = book_of([None, None, "Tea", "Rice"])
    book.active.add_data_validation(DataValidation("list", listed, sqref="A1:A9"))
    notes = cells.edit(io.BytesIO(saved(book)), {"A1": "Tea", "A2": "Salt", "B1": "x"}, None, False)["notes"]
    assert notes == ["Set, but not in the drop-down's list (Tea, Rice): A2."]


def test_a_chart_keeps_no_old_figure():
    (chart := BarChart()).add_data(Reference((book := book_of([1], [2], ["=A1"])).active, 1, 1, 1, 3))
    chart.series[0].val.numRef.numCache = NumData(pt=[NumVal(at, v=at + 1) for at in range(3)])
    book.active.add_chart(chart)
    after = changed(before := calculated(book), {"A1": 5})
    points = re.findall(rb'idx="(\d)"><v>(\d)', parts_of(after)["xl/charts/chart1.xml"])
    assert points == [(b"0", b"5"), (b"1", b"2")] and changed_parts(before, changed(before, {"C1": 1})) == {SHEET}


def test_a_row_that_is_written_back_as_it_was_read_changes_nothing():
    (book := book_of(["123", 1 / 3, True, 0.5])).active["D1"].number_format = "h:mm"
    row = text_of("a.xlsx", before := saved(book)).strip().split(",")
    assert changed(before, {"A1": row}) == before
    assert openpyxl.load_workbook(io.BytesIO(changed(before, {"D1": "09:30:00"}))).active["D1"].value.hour == 9
