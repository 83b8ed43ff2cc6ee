"""A sheet and a text document on a private desktop, checked in the files that the apps save."""

import contextlib
import gzip

import docx
import openpyxl
from tasks import Task, eventually, fill, key, type_

from support.screen import ENABLE, Screen

SAVE = {"type": "menu", "name": "File > Save"}


@contextlib.contextmanager
def desktop(desk, app):
    with contextlib.closing(Screen()) as screen:
        screen.output(*ENABLE)
        desk.configure(desktop={"apps": [app]}).environment.update(screen.variables)
        yield screen


def shown(screen, title):
    assert eventually(lambda: title in screen.ask("getactivewindow", "getwindowname"), 120), title


def stock(path):
    book = openpyxl.Workbook()
    for row in (("Item", "Count"), ("Apples", 3), ("Pears", 4)):
        book.active.append(row)
    book.save(path)
    return path


def reading(name, app, *texts):
    return Task(name, {"app": app}, lambda reply: all(text in reply["outline"] for text in texts), "desktop_observe")


def libreoffice(home, desk):
    sheet, letter = stock(home / "stock.xlsx"), home / "letter.docx"
    document = docx.Document()
    for text in ("Dear customer,", "Your order is late.", *(f"Clause {number} applies." for number in range(150))):
        document.add_paragraph(text)
    document.save(letter)

    def act(name, actions, done):
        return Task(name, {"app": "soffice", "actions": actions}, done, "desktop_act")

    def cells(**wanted):
        return lambda _: wanted == {name: openpyxl.load_workbook(sheet).active[name].value for name in wanted}

    def paragraphs():
        return [one.text for one in docx.Document(letter).paragraphs]

    with desktop(desk, "soffice") as screen:
        screen.libreoffice(sheet)
        yield reading("Read a sheet", "soffice", '"A2" value="Apples"', '"B3" value="4"')
        yield act("Change a cell", [type_("B2", "12"), SAVE], cells(B2=12, B3=4))
        yield act(
            "Add a row with a formula",
            [fill({"A4": "Total", "B4": "=SUM(B2:B3)"}), SAVE],
            cells(A4="Total", B4="=SUM(B2:B3)"),
        )
        yield act("Write far outside the view", [type_("C300", "Größe"), SAVE], cells(C300="Größe"))
        undo = [type_("B3", "99"), {"type": "menu", "name": "Edit > Undo"}, type_("A3", "Plums"), SAVE]
        yield act("Undo from the menu", undo, cells(A3="Plums", B3=4))
        screen.libreoffice(letter)
        close = {"type": "menu", "name": "File > Close", "within": "stock.xlsx"}
        yield act(
            "Close the sheet, of two windows",
            [close],
            lambda _: not screen.ask("search", "--onlyvisible", "--name", "stock.xlsx"),
        )
        yield reading("Read a text document", "soffice", "Dear customer,", "Your order is late.", "Clause 90 applies.")
        yield act(
            "Rewrite a paragraph",
            [type_("Your order is late.", "Your order has left."), SAVE],
            lambda _: paragraphs()[:3] == ["Dear customer,", "Your order has left.", "Clause 0 applies."],
        )
        yield act(
            "Rewrite a paragraph out of view",
            [type_("Clause 140 applies.", "Void."), SAVE],
            lambda _: paragraphs()[141:144] == ["Clause 139 applies.", "Void.", "Clause 141 applies."],
        )
        yield act(
            "Write two paragraphs",
            [type_("Clause 149 applies.", "Yours,\nThe shop"), SAVE],
            lambda _: paragraphs()[-2:] == ["Yours,", "The shop"],
        )
        yield act(
            "Add to a paragraph",
            [type_("Clause 1 applies.", " Always.", clear=False), SAVE],
            lambda _: paragraphs()[3] == "Clause 1 applies. Always.",
        )


def gnumeric(home, desk):
    with desktop(desk, "gnumeric") as screen:
        screen.output("ssconvert", stock(home / "stock.xlsx"), sheet := home / "stock.gnumeric")
        screen.start("gnumeric", "--no-splash", sheet)
        shown(screen, "stock.gnumeric")

        def holds(text):
            return lambda _: text in gzip.decompress(sheet.read_bytes()).decode()

        actions = [type_("Item", "Goods"), key("Enter"), SAVE]
        yield Task(
            "Write in the formula bar",
            {"app": "gnumeric", "actions": actions},
            holds('Row="0" Col="0" ValueType="60">Goods<'),
            "desktop_act",
        )
        actions = [type_("A2", "B2"), key("Enter"), {"type": "key", "text": "77\n"}, SAVE]
        yield Task(
            "Go to a cell and type",
            {"app": "gnumeric", "actions": actions},
            holds('Row="1" Col="1" ValueType="40">77<'),
            "desktop_act",
        )


APPS = (libreoffice, gnumeric)
