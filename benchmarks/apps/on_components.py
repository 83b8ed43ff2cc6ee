"""Component libraries and editors, on the small pages in `pages`. Each page reports what its library holds."""

import contextlib
import json
import mimetypes

from tasks import INSTALLED, READ, click, double_click, fill, key, on_page, select, text_of, type_

from support.site import Site

PAGE = """<!doctype html><meta charset=utf-8><title>{0}</title><link rel=stylesheet href=/{0}.css>
<div id=root></div><script src=/{0}.js></script>"""
LINES = "".join(f"value_{number} = {number}\n" for number in range(400))
CODE = 'def greet(name):\n    if name:\n        print("Hello", (name))\n\ngreet("you")\n'
EDITOR = {"type": "type", "role": "textbox"}


def tasks(library, *listed):
    """Each is a name, its actions, and the state that it must leave or a test of the reply."""
    with contextlib.closing(Site()) as site:
        url = site.serve("/", PAGE.format(library), content_type="text/html")
        site.serve("/state")
        site.serve(f"/{library}.css", content_type="text/css")
        for file in (INSTALLED / "pages").iterdir():
            site.serve(f"/{file.name}", file.read_bytes(), content_type=mimetypes.guess_type(file)[0])

        def holds(wanted):
            return wanted.items() <= json.loads([one for one in site.seen if one.path == "/state"][-1].body).items()

        for name, actions, wanted in listed:
            site.seen.clear()
            yield on_page(name, url, actions, wanted if callable(wanted) else lambda _, wanted=wanted: holds(wanted))


def antd(_home, _desk):
    submit = click("Submit", expect={"text": "Saved"})
    return tasks(
        "antd",
        (
            "Fill a form",
            [fill({"Town": "Oslo", "Amount": 40, "Payment": "Cash"}), submit],
            {"town": "Oslo", "amount": 40, "pay": "Cash"},
        ),
        ("Type a number", [type_("Amount", "75"), submit], {"amount": 75}),
        ("Choose far down a list", [select("Floor", "Floor 45"), submit], {"floor": "Floor 45"}),
        ("Choose several", [select("Extras", ["Egg", "Ham"]), submit], {"extras": ["Egg", "Ham"]}),
        ("Set a date", [fill({"Due": "2027-01-15"}), submit], {"due": "2027-01-15"}),
        ("Open a row by its name", [click("Harbour")], {"opened": "Harbour", "off": []}),
        ("Switch a row off", [{"type": "click", "role": "switch", "within": "Market"}], {"off": ["Market"]}),
        ("Select a row", [{"type": "click", "role": "checkbox", "within": "Harbour"}], {"chosen": [1]}),
        ("Sort by a column", [click("Stock")], {"sorted": "stock"}),
        ("Delete a row, and confirm", [click("Delete", within="Depot"), click("OK")], {"deleted": "Depot"}),
        (
            "Use a menu and a tab",
            [click("More"), click("Archive"), click("Closed")],
            {"key": "Archive", "tab": "Closed"},
        ),
    )


def mui(_home, _desk):
    return tasks(
        "mui",
        ("Choose", [select("Size", "Large")], {"size": "Large"}),
        ("Choose a suggestion", [fill({"Land": "Niger"})], {"land": "Niger"}),
        (
            "Fill dates that are in parts",
            [fill({"Start date": "2027-01-15", "End date": "2027-11-03"})],
            {"start": "2027-01-15", "end": "2027-11-03"},
        ),
        ("Set a switch and a slider", [fill({"Alerts": True, "Volume": 30})], {"alerts": True, "volume": 30}),
    )


def ag_grid(_home, _desk):
    edit = [double_click("Blue"), {"type": "type", "text": "Black"}, key("Enter")]
    scan = {"type": "scan", "item_selector": "[row-id] [col-id=car]", "max_items": 300, "max_steps": 60}
    return tasks(
        "ag_grid",
        ("Edit a cell", edit, {"colour": "Black", "sold": [], "chosen": []}),
        ("Sort by a column", [click("Price")], {"first": "Car 199"}),
        ("Filter", [type_("Car Filter Input", "Car 19")], {"shown": 11}),
        ("Select a row", [click("row selection", within="Car 2")], {"chosen": ["Car 2"], "sold": []}),
        (
            "Collect 200 rows",
            [scan],
            lambda reply: [one["text"] for one in reply["actions"][0]["data"]] == [f"Car {n}" for n in range(200)],
        ),
    )


def code_editor(library):
    return tasks(
        library,
        ("Read 400 lines", [READ], lambda reply: LINES.strip() in text_of(reply)),
        ("Append to 400 lines", [EDITOR | {"text": CODE, "clear": False}], {"text": LINES + CODE}),
        ("Replace 400 lines", [EDITOR | {"text": CODE}], {"text": CODE}),
        ("Write one line with open brackets", [EDITOR | {"text": 'print("a", ['}], {"text": 'print("a", ['}),
        ("Empty it", [EDITOR | {"text": ""}], {"text": ""}),
    )


def monaco(_home, _desk):
    return code_editor("monaco")


def codemirror(_home, _desk):
    return code_editor("codemirror")


def quill(_home, _desk):
    return tasks(
        "quill",
        (
            "Replace with paragraphs",
            [EDITOR | {"text": "Closed\nBack on Monday"}],
            {"text": "Closed\nBack on Monday\n"},
        ),
        (
            "Append, and keep the bold",
            [EDITOR | {"text": " today", "clear": False}],
            {"text": "Opening hours today\n", "bold": True},
        ),
    )


APPS = (antd, mui, ag_grid, monaco, codemirror, quill)
