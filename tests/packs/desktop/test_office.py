"""LibreOffice, whose cells and paragraphs exist only while they are asked for."""

import docx
import openpyxl
import pytest

from deskhand.host.desktop import cell_name, cell_place
from support.disk import until
from support.screen import ENABLE


@pytest.mark.parametrize(("name", "place"), [("A1", (0, 0)), ("Z9", (8, 25)), ("AA10", (9, 26)), ("XFD3", (2, 16383))])
def test_a_cell_goes_by_its_column_and_row(name, place):
    assert (cell_place(name.lower()), cell_name(*place)) == (place, name)


@pytest.mark.linux
@pytest.mark.slow
@pytest.mark.needs("soffice", "Xvfb", "openbox", "xdotool")
def test_a_sheet_and_a_text_are_read_and_edited_and_the_app_outlives_closing_one(desk, screen, home):
    book, document = openpyxl.Workbook(), docx.Document()
    for number in range(1, 61):
        book.active.append([f"Item {number}", number])
        document.add_paragraph(f"Clause {number}.")
    book.save(sheet := home / "stock.xlsx")
    document.save(letter := home / "letter.docx")
    desk.configure(desktop={"apps": ["soffice"]})
    screen.output(*ENABLE)
    office = screen.libreoffice(sheet)

    def act(*actions):
        return desk.ok("desktop_act", app="soffice", actions=list(actions))["actions"]

    assert 'gridcell "A60" value="Item 60"' in desk.ok("desktop_observe", app="soffice")["outline"]
    done = act({"type": "type", "query": "C2", "text": "=SUM(B1:B3)"}, {"type": "menu", "name": "File > Save"})
    assert (done[0]["outcome"], done[0]["value"]) == ("confirmed", "6")
    assert act({"type": "click", "query": "A1"})[0]["outcome"] == "confirmed"
    assert 'formula="=SUM(B1…"' in desk.ok("desktop_observe", app="soffice")["outline"]
    act({"type": "click", "query": "C2"})
    assert 'formula="=SUM(B1:B3)"' in desk.ok("desktop_observe", app="soffice")["outline"]
    screen.libreoffice(letter)
    act({"type": "menu", "name": "File > Close", "within": "stock.xlsx"})
    until(lambda: not screen.ask("search", "--onlyvisible", "--name", "stock.xlsx"), 60)
    assert openpyxl.load_workbook(sheet).active["C2"].value == "=SUM(B1:B3)"
    assert 'value="Clause 60."' in desk.ok("desktop_observe", app="soffice")["outline"]
    assert act({"type": "type", "query": "Clause 2.", "text": "void\nand gone"})[0]["outcome"] == "confirmed"
    assert office.poll() is None
