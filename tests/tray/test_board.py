"""The tray's Board and lists under Qt's own pointer events, with a clock that the test moves."""

import types

import pytest

from support.screen import NEEDED

pytestmark = [pytest.mark.linux, pytest.mark.needs(*NEEDED, "trayer"), pytest.mark.slow]


@pytest.fixture
def qt(desk, monkeypatch):
    from PySide6 import QtCore, QtTest, QtWidgets  # Here, since it loads Qt's system libraries.

    from deskhand.tray import board, link, parts

    class Direct(link.Link):
        def ask(self, work, then, failed):
            def get(route, tab, rows):
                return desk.control("GET", f"{route}?rows={rows}")

            then(
                work(
                    types.SimpleNamespace(
                        get=get, send=lambda method, *path, **body: desk.control(method, "/".join(path), **body)
                    )
                )
            )

    def find(name):
        controls = shown.findChildren(QtWidgets.QWidget)
        return next(
            one
            for one in controls
            if name in (one.accessibleName(), isinstance(one, QtWidgets.QPushButton) and one.text())
        )

    def click(widget, *, later=True, **where):
        clock.now += later
        QtTest.QTest.mouseClick(find(widget) if isinstance(widget, str) else widget, QtCore.Qt.LeftButton, **where)

    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(parts, "time", clock)
    app = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["test", "-platform", "offscreen"])
    (shown := board.Board(Direct(desk.services.state))).show()
    yield types.SimpleNamespace(board=shown, find=find, click=click, type=QtTest.QTest.keyClicks)
    shown.deleteLater()
    app.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)


def test_a_second_click_does_not_reach_the_row_that_slid_under_it(qt, desk):
    for title in ("Tea", "Eggs"):
        desk.ok("timers_start", duration="9m", title=title)
    qt.board.load()
    qt.click("Cancel: Tea")
    qt.click("Cancel: Eggs", later=False)
    assert [timer["title"] for timer in desk.ok("timers_list")["timers"]] == ["Eggs"]
    assert qt.board.said.text() == "Removed “Tea”."
    qt.click("Undo")
    assert [timer["title"] for timer in desk.ok("timers_list")["timers"]] == ["Tea", "Eggs"]


def test_typing_outlasts_an_agents_change_and_is_not_saved_over_it(qt, desk):
    desk.ok("tasks_add", title="Pay")
    qt.board.load()
    qt.click("More: Pay")
    qt.type(qt.find("Title"), " rent")
    desk.ok("tasks_update", task="Pay", title="Pay up", due="2031-02-02")
    qt.board.load()
    assert qt.find("Title").text() == "Pay rent" and not qt.find("Save").isEnabled()
    qt.click("Keep mine")
    qt.click("Save")
    [task] = desk.ok("tasks_list")["tasks"]
    assert (task["title"], task["due"]) == ("Pay rent", "2031-02-02")


def test_a_list_takes_no_click_just_after_its_rows_have_moved(qt):
    from deskhand.tray.window import Rows

    (rows := Rows("Sessions", "Name")).fill([("a", "A"), ("b", "B")])
    rows.fill([("b", "B")])
    spot = rows.visualItemRect(rows.topLevelItem(0)).center()
    qt.click(rows.viewport(), later=False, pos=spot)
    assert rows.chosen is None
    qt.click(rows.viewport(), pos=spot)
    assert rows.chosen == "b"
