"""The controls that real apps have and the sample window has not, in GTK 3 and Qt."""

import re
from pathlib import Path

import pytest

import support
from deskhand.conformance import samples
from deskhand.conformance.samples import SYSTEM_PYTHON
from support.disk import until
from support.screen import ENABLE, NEEDED

pytestmark = [pytest.mark.linux, pytest.mark.needs(*NEEDED, "GTK 3", "Qt 6")]
each_toolkit = pytest.mark.parametrize("toolkit", ["gtk", "qt"])
each_table = pytest.mark.parametrize(("toolkit", "page"), [("gtk", "table"), ("qt", "table"), ("qt", "tree")])


class Window:
    def __init__(self, screen, desk):
        self._screen, self._desk = screen, desk.configure(desktop={"apps": ["controls"]})

    def open(self, toolkit, page):
        self._screen.output(*ENABLE)
        self._screen.app(SYSTEM_PYTHON, "-B", str(Path(support.__file__).parent / f"windows/{toolkit}.py"), page)
        self._id = self._screen.active()
        until(lambda: self._desk.begin("desktop_observe", app="controls").exception() is None)

    @property
    def title(self):
        return self._screen.ask("getwindowname", self._id)

    def outline(self, **arguments):
        return self._desk.ok("desktop_observe", app="controls", **arguments)["outline"]

    def act(self, kind, **action):
        result = self._desk.ok("desktop_act", app="controls", actions=[{"type": kind, **action}])
        return result | result["actions"][0]


@pytest.fixture
def window(screen, desk):
    return Window(screen, desk)


@each_toolkit
def test_a_menu_path_presses_its_last_item_and_no_other(window, toolkit):
    window.open(toolkit, "form")
    error = window.act("menu", name="Edit > Erase > Line", wait_s=0)["error"]
    assert (error["code"], error["outcome"], window.title) == ("target_not_found", "not_executed", "Nothing")
    assert window.act("menu", name="Edit > Copy")["ok"]
    until(lambda: window.title == "Copied")


@pytest.mark.needs("GTK 4")
def test_a_list_that_was_opened_for_nothing_is_closed_again(screen, desk):
    def is_closed():
        return 'option "Small"' not in desk.ok("desktop_observe", app="sample")["outline"]

    screen.sample("GTK 4", "sample")
    desk.configure(desktop={"apps": ["sample"]})
    missing = desk.ok("desktop_act", app="sample", actions=[{"type": "select", "query": "Size", "option": "Vast"}])
    assert "Small" in missing["actions"][0]["error"]["options"]
    until(is_closed)
    assert desk.ok("desktop_act", app="sample", actions=[{"type": "select", "query": "Size", "option": "Small"}])["ok"]
    until(is_closed)


@each_toolkit
def test_a_form_is_filled_by_its_labels_with_every_digit(window, toolkit):
    window.open(toolkit, "form")
    assert window.act("fill", values={"Phone": 79161234567012345, "Sum": 12345678901})["outcome"] == "confirmed"
    outline = window.outline()
    assert '"Phone" value="79161234567012345"' in outline and '"Sum" value="12345678901"' in outline
    assert window.act("type", query="Sum", text="20000000001")["error"]["code"] == "value_not_set"
    if toolkit == "gtk":
        assert window.act("type", query="Locked", text="3")["error"]["code"] == "element_disabled"
    else:  # The field inside the combo box has taken no other field's label.
        assert re.findall(r'textbox "(\w+)"', window.outline(role="textbox")) == ["Phone"]


@each_toolkit
def test_a_message_box_covers_its_window(window, toolkit):
    window.open(toolkit, "form")
    assert re.match(r'e\d+ window "Nothing"', window.outline())
    window.act("click", query="Ask")
    until(lambda: "covered" in window.outline())
    typed = window.act("type", text="1")
    assert typed["outcome"] == "blocked" and "Save changes?" in typed["dialog"]["message"]


@each_toolkit
def test_a_key_reaches_the_one_of_two_windows_with_one_title(window, screen, toolkit):
    window.open(toolkit, "twins")
    until(lambda: screen.output("xprop", "-root", "_NET_CLIENT_LIST").count("0x") == 2)
    fields = until(lambda: (found := re.findall(r"(e\d+) textbox", window.outline()))[1:] and found)
    for field, key in zip(fields, "ab", strict=True):
        until(lambda field=field, key=key: window.act("key", element_id=field, key=key)["ok"])  # Once it is placed.
    until(lambda: re.findall(r'(e\d+) textbox value="(.*)"', window.outline()) == list(zip(fields, "ab", strict=True)))


def test_a_drop_down_list_with_a_separator_and_a_disabled_item_gives_the_item_that_was_named(window):
    window.open("qt", "form")
    for option in ("Green", "Blue"):
        assert window.act("select", query="Colour", option=option)["outcome"] == "confirmed"
        assert f'"Colour" value="{option}"' in window.outline()


@each_table
def test_a_table_keeps_its_columns_and_rows_and_a_click_selects_one_row(window, toolkit, page):
    window.open(toolkit, page)
    outline = window.outline()
    assert re.search(r'cell "Job 29"\ne\d+ cell\ne\d+ cell "Open"', outline)
    assert ('"Job 9"' in outline) == ((toolkit, page) != ("qt", "table"))  # That one hides the row.
    second = re.search(r'(e\d+) cell "Job 2"', outline)[1]
    assert window.act("click", element_id=second)["outcome"] == "confirmed"
    until(lambda: window.title == "Job 2")
    assert window.act("click", query="Open", within="Job 28")["outcome"] == "confirmed"
    until(lambda: window.title == "Job 28")
    assert window.act("select", option="Job 3")["outcome"] == "confirmed"
    until(lambda: sorted(window.title.split(" and ")) == ["Job 28", "Job 3"])


def test_a_gtk_table_takes_a_tick_out_of_view_and_a_click_on_a_header(window):
    window.open("gtk", "table")
    assert window.act("fill", values={"Job 28": True})["outcome"] == "confirmed"
    assert re.findall(r'checkbox "(.*)" checked', window.outline()) == ["Job 28"]
    window.act("click", query="Name", role="columnheader")
    until(lambda: window.title == "Sorted")


def test_the_first_cell_of_a_gtk_table_is_selected_like_any_other(window):
    window.open("gtk", "names")
    for name in ("Job 1", "Job 0"):
        assert window.act("click", query=name)["outcome"] == "confirmed"
        until(lambda name=name: window.title == name)


@pytest.mark.slow
def test_a_long_gtk_table_is_cut_and_says_so(window, desk):
    window.open("gtk", "long")
    seen = desk.ok("desktop_observe", app="controls", query="Job 1198", role="cell")
    assert seen["truncated"] and "start of a long table" in seen["note"] and '"Job 1198"' in seen["outline"]


@pytest.mark.parametrize("in_front", [True, False])
def test_a_qt_app_that_listens_only_for_clicks_hears_of_a_tick(window, screen, in_front):
    window.open("qt", "form")
    if not in_front:
        screen.app(*samples.command("GTK 3", "person"))
    active = screen.active()
    for query, title in (("Agree", "Agree: True"), ("Agree", "Agree: False"), ("Yes", "Yes: True")):
        assert window.act("click", query=query)["outcome"] == "confirmed"
        until(lambda title=title: window.title == title)
    assert screen.active() == active
