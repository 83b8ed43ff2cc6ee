import contextlib
import os
import signal

import psutil
import pytest

from support.disk import Sleeper, until
from support.public import is_alive
from support.screen import NEEDED, Screen
from support.tray import PANEL, Tray

pytestmark = [pytest.mark.linux, pytest.mark.needs(*NEEDED, "trayer"), pytest.mark.slow]


@pytest.fixture
def screen(home, monkeypatch):
    with contextlib.closing(Screen()) as screen:
        for name, value in screen.variables.items():
            monkeypatch.setenv(name, value)
        yield screen


@pytest.fixture
def tray(screen, installed):
    screen.start(*PANEL)
    # Openbox leaves a window that came while it was starting unmapped until its next event, so it is sent one.
    until(lambda: screen.ask("set_desktop", "0", "search", "--onlyvisible", "--class", "trayer"))
    (browser := installed.home / "browser").write_text('#!/bin/sh\necho "$1" >"$0.opened"\n')
    browser.chmod(0o700)
    installed.environment["BROWSER"] = str(browser)
    installed.configure(profile="trusted", shell={"enabled": True})
    with contextlib.closing(Tray(screen, installed)) as tray:
        yield tray


def test_it_starts_pauses_and_stops_the_daemon_and_each_outlives_the_other(tray, installed):
    tray.choose("&Start")
    tray.choose("&Pause")
    until(lambda: installed.json("status")["paused"])
    tray.choose("Res&ume")
    tray.choose("&Dashboard")
    opened = until(lambda: (path := installed.home / "browser.opened").exists() and path.read_text())
    assert opened.endswith("&page=overview\n") and (installed.state / "control-token").read_text() not in opened

    tray.choose("Start at &login")
    entry = installed.home / ".config/autostart/deskhand-tray.desktop"
    assert str(installed.state) in until(lambda: entry.exists() and entry.read_text())
    installed.run("tray", "--no-at-login")
    assert not entry.exists()
    installed.environment |= tray.screen.variables
    assert "already running" in installed.run("tray")

    tray.choose("S&top")
    tray.choose("&Start")
    tray.choose("&Pause")
    pid = installed.json("status")["server"]["pid"]
    os.killpg(tray.process.pid, signal.SIGKILL)
    tray.process.wait()
    assert is_alive(pid) and installed.json("status")["ok"]


def test_questions_are_dialogs_that_take_no_focus_and_no_agent_can_work(tray, installed):
    installed.environment |= tray.screen.variables
    installed.configure(approvals="critical").start()
    tray.choose("Sessions and &activity")
    tray.shows("Deskhand is idle")
    agent, focus = installed.agent(), until(tray.screen.active)
    assert agent.refused("desktop_observe", app="deskhand")["code"] == "own_window"

    running = agent.begin("run_command", command="echo '<b>as typed</b>'")
    tray.shows("echo '<b>as typed</b>'")
    tray.element("Allow once")
    tray.screen.ask("key", "Return", "space")
    assert (tray.screen.active(), len(installed.json("approvals"))) == (focus, 1)
    tray.click("Allow once")
    assert running.result(60)["structuredContent"]["stdout"] == "<b>as typed</b>\n"

    asking = agent.begin("ask_user", question="Which colour?")
    tray.type("Your answer", "Green")
    tray.point_at("stdio asks", "Send")
    assert asking.result(60)["structuredContent"]["response"] == "Green"

    asking = agent.begin("ask_confirmation", question="Go on?", deny_label="Stop & think")
    tray.click("Stop & think")
    assert asking.result(60)["structuredContent"]["confirmed"] is False

    asking = agent.begin("ask_choice", question="Which one?", choices=["Left", "Right"])
    tray.shows("Which one?")
    installed.run("answer", installed.json("approvals")[0]["approval_id"], "Left")
    until(lambda: "Which one?" not in tray.text())


def test_a_running_call_has_a_bubble_and_can_be_steered_and_silence_is_not_emptiness(tray, installed):
    pid = installed.configure(supervisor={"enabled": False}).start()["pid"]
    tray.choose("Activity &bubbles")
    tray.choose("Sessions and &activity")
    focus = until(tray.screen.active)
    running = installed.agent().begin("run_command", command=str(Sleeper()))
    tray.shows("stdio · Run command: sleep")
    assert tray.screen.active() == focus
    tray.point_at("Sessions", r"stdio \(\w+\)")
    tray.type("A message to the chosen session", "Use the other branch")
    tray.click("Send")
    assert running.result(60)["structuredContent"]["steering"] == "Use the other branch"
    until(lambda: "stdio · " not in tray.text())

    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: "stale" in tray.text(), 90)
        assert "Run command: sleep" in tray.text()
    finally:
        os.kill(pid, signal.SIGCONT)


def test_many_questions_wait_their_turn_and_a_long_one_is_allowed_only_from_its_end(tray, installed):
    installed.configure(approvals="critical").start()
    tray.choose("Sessions and &activity")
    tray.shows("Deskhand is idle")
    agent = installed.agent()
    agent.begin("run_command", command="echo harmless" + "\n" * 60 + "echo " + "x" * 9000)
    tray.click("Allow once")
    tray.shows("Scroll to its end")
    (long,) = installed.json("approvals")
    for number in range(9):
        agent.begin("run_command", command=f"echo short {number}")
    tray.shows("Waiting for your answer: 10")
    assert "echo short" not in tray.text()
    tray.choose("Waiting for &you > And 2 &more")
    until(lambda: (path := installed.home / "browser.opened").exists() and "page=approvals" in path.read_text())
    tray.point_at("stdio asks", "What is asked")
    tray.screen.ask("key", "ctrl+End", "End")
    tray.point_at("stdio asks", "Allow once")
    tray.shows("echo short")
    assert long not in installed.json("approvals")

    installed.run("restart")
    until(lambda: "echo short" not in tray.text())
    tray.shows("Deskhand is idle")
    asking = installed.agent().begin("ask_choice", question="Which?", choices=["<b>This</b>", "That & more"])
    tray.click("Send")
    tray.shows("Pick one first")
    tray.point_at("stdio asks", "That & more")
    tray.click("Send")
    assert asking.result(60)["structuredContent"]["choice"] == "That & more"


def test_the_boards_cards_work_in_the_window(tray, installed):
    agent = installed.agent()
    tray.choose("&Widget board")
    tray.type("New task", "Book the hotel")
    agent.ok("timers_start", duration="9m", title="Tea")
    tray.element("Pause: Tea")
    tray.click("Add")
    tray.click("More: Book the hotel")
    tray.click("Remove")
    tray.shows("Removed “Book the hotel”")
    tray.click("Undo: .*")
    until(lambda: [task["title"] for task in agent.ok("tasks_list")["tasks"]] == ["Book the hotel"])


def test_detach_returns_when_the_app_is_up_or_says_why_it_is_not(screen, installed):
    installed.environment |= screen.variables | {"QT_QPA_PLATFORM": "nonesuch"}
    assert "nonesuch" in installed.run("tray", "--detach", expect=2)
    del installed.environment["QT_QPA_PLATFORM"]
    assert installed.json("tray", "--detach") == {"was_running": False}
    assert installed.json("tray", "--detach") == {"was_running": True}
    window = until(lambda: screen.ask("search", "--onlyvisible", "--name", "Sessions"))
    app = psutil.Process(int(screen.ask("getwindowpid", window)))
    folder = app.cwd()
    app.terminate()
    assert folder == "/"


def test_with_no_place_for_an_icon_the_window_carries_the_menu(screen, installed):
    with contextlib.closing(Tray(screen, installed)) as tray:
        tray.shows("Deskhand is stopped")
        assert tray.element("Deskhand").role == "menuitem"


def test_long_entries_that_begin_alike_can_be_told_apart():
    from deskhand.tray.parts import caption  # Here, since it loads Qt's system libraries.

    shown = caption(f"codex: Run in {'/folder' * 20}:\nmake && make install")
    assert shown.startswith("codex: Run in") and shown.endswith(": make &&&& make install") and len(shown) < 75


@pytest.mark.needs("chromium")
def test_browser_work_is_listed_by_site_alone_and_show_tab_brings_it_to_the_front(tray, installed, site):
    installed.environment |= tray.screen.variables
    url = site.serve("/private-path", "<title>Private title</title>", content_type="text/html")
    installed.configure(browser={"allow_private": ["127.0.0.1"]}).agent().ok("browser_do", url=url)
    tray.choose("Sessions and &activity")
    tray.shows(site.url)
    assert "private" not in tray.text().lower()

    def in_front():
        return tray.screen.ask("getactivewindow", "getwindowname")

    until(lambda: "Sessions" in in_front())
    tray.point_at("Sessions", site.url)
    tray.click("Show tab")
    until(lambda: "Private title" in in_front())
