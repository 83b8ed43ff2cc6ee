"""What is particular to the macOS back end, on its stand-in."""

import json
import plistlib
import sys
from types import SimpleNamespace

import pytest

from deskhand import host
from deskhand.host.macos import machine
from deskhand.host.macos.frameworks import Frameworks
from deskhand.host.macos.grants import Grant, Grants
from deskhand.host.scripting import Scripting
from deskhand.packs.desktop.desktop import Desktop
from support.mac import CANNOT_COMPLETE, NO_PERMISSION, PERSON, SAMPLE, TERMINAL, Ref, Surface, button

PROGRAM = """#!{python}
import json, pathlib, plistlib, sys
with open({log!r}, "a") as log:
    print(json.dumps([pathlib.Path(sys.argv[0]).name, *sys.argv[1:]]), file=log)
if sys.argv[0].endswith("osacompile"):
    pathlib.Path(sys.argv[2], "Contents/Resources").mkdir(parents=True)
    pathlib.Path(sys.argv[2], "Contents/Info.plist").write_bytes(plistlib.dumps(dict(CFBundleName="applet")))
print({says!r}, end="")
"""


@pytest.fixture
def desk(mac, desk):
    return desk.configure(desktop={"apps": ["Sample"]})


@pytest.fixture
def programs(mac, home, monkeypatch):
    """Gives a function that makes a system program, and one that tells how they were run."""
    log, root = home / "programs.log", home / "root"

    def make(path, says=""):
        (program := root / path).parent.mkdir(parents=True, exist_ok=True)
        program.write_text(PROGRAM.format(python=sys.executable, log=str(log), says=says))
        program.chmod(0o755)
        return str(program)

    monkeypatch.setattr(host, "new_machine", lambda *_: machine.Mac(mac, root))
    return make, lambda: [json.loads(line) for line in log.read_text().splitlines()]


def act(desk, *actions):
    return desk.ok("desktop_act", app="Sample", actions=list(actions))


def test_a_missing_grant_names_its_remedy(desk, mac):
    mac.may_record = False
    assert "Screen Recording" in desk.refused("screenshot", app="Sample")["message"]
    mac.failure = NO_PERMISSION
    for tool, arguments in (("desktop_observe", {"app": "Sample"}), ("desktop_snapshot", {})):
        assert "Privacy & Security > Accessibility" in desk.refused(tool, **arguments)["message"]
    mac.failure = CANNOT_COMPLETE
    assert desk.refused("desktop_observe", app="Sample")["code"] == "app_not_responding"


def test_the_apple_menu_and_services_are_out_of_reach(desk):
    for name in ("Shut Down", "File > Services"):
        assert (
            act(desk, {"type": "menu", "name": name, "wait_s": 0})["actions"][0]["error"]["code"] == "target_not_found"
        )


def test_services_are_out_of_reach_in_any_language(desk, mac):
    def item(title, *children, **attributes):
        return Ref("MenuItem", title, *([Ref("Menu", "", *children)] if children else ()), press=list, **attributes)

    own = (item("Reikningar", item("Nýr")), item("Þjónustur", item("Terminal")), item(""))
    menu = Ref("Menu", "", *own, item("Fela", MenuItemCmdChar="H"), item("Hætta", MenuItemCmdChar="Q"))
    mac.sample.root["AXMenuBar"]["AXChildren"].insert(1, Ref("MenuBarItem", "Sample", menu))
    mac.sample.window["AXChildren"].append(Ref("Menu", "", item("Afrita"), item("Þjónustur", item("Terminal"))))
    found = desk.ok("desktop_observe", app="Sample", role="menuitem")["outline"]
    assert all(name in found for name in ("Nýr", "Fela", "Afrita")) and "Terminal" not in found


def test_macos_is_asked_once_for_a_missing_grant_so_that_the_app_is_in_its_list(desk, mac):
    desk.ok("screenshot", app="Sample")
    assert mac.asked == []
    mac.may_record = False
    for tool, mac.failure in (("screenshot", 0), ("desktop_observe", NO_PERMISSION)):
        assert {desk.refused(tool, app="Sample")["retry"] for _ in range(2)} == {"wait_for_user"}
    assert mac.asked == ["ScreenCapture", "Accessibility"]


@pytest.mark.parametrize("may_record", [True, False])
def test_a_window_on_another_space_is_not_passed_off_as_no_window(desk, mac, may_record, monkeypatch):
    def elsewhere():
        return next(app for app in desk.ok("desktop_snapshot")["apps"] if app["allowed"]).get("windows_elsewhere")

    mac.may_record, here = may_record, desk.ok("desktop_observe", app="Sample")
    assert "note" not in here and not elsewhere()
    mac.surfaces[2].shown = False  # Minimised, which AXWindows still has.
    assert not elsewhere()
    mac.leave_the_samples_space()
    assert "another Space" in desk.ok("desktop_observe", app="Sample")["note"] and elsewhere() == 1
    for action in ({"type": "click", "query": "Greet", "wait_s": 0}, {"type": "key", "key": "a"}):
        assert "Space" in act(desk, action)["actions"][0]["error"]["message"]
    monkeypatch.setattr(host, "MACOS", True)
    assert "Space" in desk.refused("desktop_observe", window_handle=here["window_handle"])["message"]


def test_a_drag_and_a_double_click_land_and_the_pointer_goes_back(desk, mac):
    act(desk, {"type": "double_click", "x": 10, "y": 20})
    assert [(kind, count) for _, kind, _, count in mac.landed] == [(1, 1), (2, 1), (1, 2), (2, 2)]
    mac.landed.clear()
    act(desk, {"type": "drag", "x": 10, "y": 20, "dx": 100})
    press, *moves, release = [(kind, point) for _, kind, point, _ in mac.landed]
    assert (press, release) == ((1, (210, 220)), (2, (310, 220))) and len(set(moves)) > 2
    assert (mac.front, mac.cursor) == (PERSON, (1000, 300))


@pytest.mark.parametrize("cover", ["a window", "Quick Look", "a notification", "its own window", "a held button"])
def test_the_pointer_is_not_borrowed_where_it_would_hit_something_else(desk, mac, cover):
    window, frame = desk.ok("desktop_observe", app="Sample")["window_handle"], (100, 100, 150, 150)
    if cover == "a held button":
        mac.held.add(0)
    elif cover == "its own window":
        mac.sample.root["AXWindows"].insert(0, Ref("Window", "Other", frame=frame))
    else:
        layer = {"Quick Look": 3, "a notification": 23}.get(cover, 0)
        mac.surfaces.insert(0, Surface(TERMINAL, frame, layer=layer, accessible=cover != "Quick Look"))
    result = desk.ok("desktop_act", window_handle=window, actions=[{"type": "click", "x": 10, "y": 20}])
    assert result["actions"][0]["error"]["code"] == ("input_busy" if mac.held else "element_covered")
    assert (mac.landed, mac.front, mac.cursor) == ([], PERSON, (1000, 300))


def test_a_click_on_a_covered_buttons_place_presses_it_with_no_pointer(desk, mac):
    mac.sample.window["AXChildren"].append(button("Far", mac.sample.key, frame=(600, 210, 50, 20)))
    mac.surfaces.reverse()
    result = act(desk, {"type": "click", "x": 410, "y": 20, "expect": {"text": "Key seen"}})
    assert (result["actions"][0]["outcome"], mac.landed, result.get("focus_taken")) == ("confirmed", [], None)


def test_the_doctor_does_not_take_chrome_in_front_for_a_missing_grant(mac):
    mac.said_to_be_in_front = lambda: None
    assert Grants(mac).accessibility() is Grant.ALLOWED


def test_the_daemon_stays_out_of_the_dock(monkeypatch):
    info = {}
    bundle = SimpleNamespace(mainBundle=lambda: SimpleNamespace(infoDictionary=lambda: info))
    monkeypatch.setitem(sys.modules, "Foundation", SimpleNamespace(NSBundle=bundle))
    monkeypatch.setitem(sys.modules, "Quartz", quartz := SimpleNamespace())
    assert Frameworks().quartz is quartz and info["LSUIElement"]


@pytest.mark.parametrize("chrome_in_front", ["no", "no answer", "a stale answer"])
def test_focus_that_an_app_takes_is_given_back_and_reported(desk, mac, chrome_in_front):
    if chrome_in_front != "no":
        instead = TERMINAL if "stale" in chrome_in_front else None
        mac.said_to_be_in_front = lambda: instead if mac.front == PERSON else mac.front
    mac.sample.window["AXChildren"].append(button("Grab", lambda: setattr(mac, "front", SAMPLE)))
    assert act(desk, {"type": "click", "query": "Grab"})["focus_taken"] and mac.front == PERSON


def test_pictures_and_clicks_share_the_windows_points(desk, mac):
    shot = desk.ok("screenshot", app="Sample", path="shot.png")
    assert (shot["width"], shot["height"]) == (560, 460)
    act(desk, {"type": "click", "x": 10, "y": 20})
    assert mac.landed == [(SAMPLE, 1, (210, 220), 1), (SAMPLE, 2, (210, 220), 1)]
    assert (mac.front, mac.cursor) == (PERSON, (1000, 300))
    assert act(desk, {"type": "click", "x": 600, "y": 20})["actions"][0]["error"]["code"] == "outside_window"
    desk.undo(shot)
    assert not (desk.work / "shot.png").exists()


def test_scrolling_moves_by_pages_and_stops_at_the_end(desk, mac):
    assert act(desk, {"type": "scroll"})["actions"][0]["outcome"] == "confirmed"
    assert mac.sample.bar["AXValue"] == pytest.approx(1 / 3)
    result = act(desk, {"type": "scroll", "pages": 9}, {"type": "scroll"})
    assert [action["outcome"] for action in result["actions"]] == ["confirmed", "unconfirmed"]


def test_the_clipboard_keeps_a_password_managers_secret(desk, mac, programs):
    assert desk.ok("clipboard_set", content="é")["outcome"] == "confirmed"
    mac.pasteboard[machine.SECRET_HINT] = ""
    assert desk.refused("clipboard_get")["code"] == "clipboard_secret"


def test_a_volume_that_does_not_move_is_a_failure(desk, programs):
    programs[0]("usr/bin/osascript", "output volume:31, input volume:50, alert volume:100, output muted:false")
    assert desk.ok("get_volume") == {"level": 31, "muted": False}
    assert (desk.ok("set_volume", level=30)["ok"], desk.ok("set_volume", level=80)["ok"]) == (True, False)


def test_spotlight_shows_only_what_may_be_read(desk, programs):
    for name in ("work/found.txt", "work/.env", "private.txt"):
        (desk.home / name).touch()
    names = ("work/found.txt", "work/.env", "private.txt", "work/gone.txt")
    programs[0]("usr/bin/mdfind", "".join(f"{desk.home / name}\0" for name in names))
    assert desk.configure(hidden=[".env"]).ok("spotlight_search", query="-live")["paths"] == ["found.txt"]
    assert programs[1]() == [["mdfind", "-0", "-onlyin", str(desk.work), " -live"]]


def test_applescript_needs_trusted_and_a_mac(desk, programs):
    assert desk.refused("run_applescript", script="beep")["code"] == "profile_denied"
    desktop = desk.configure(profile="trusted").services.get(Desktop)
    desktop.scripting = Scripting("/no/osascript")
    assert desk.refused("run_applescript", script="beep")["code"] == "macos_only"
    desktop.scripting = Scripting(programs[0]("usr/bin/osascript", "42\n"))
    assert desk.ok("run_applescript", script="6 * 7")["stdout"] == "42"


def test_the_link_applet_claims_the_scheme_and_quotes_its_command(desk, programs):
    for path in ("usr/bin/osacompile", "usr/bin/codesign", machine.LSREGISTER):
        programs[0](path)
    applet = desk.submit(desk.services.get(Desktop).machine.register_links("deskhand", ["/a b/run", "x"])).result()
    assert plistlib.loads((applet / "Contents/Info.plist").read_bytes())["CFBundleURLTypes"][0][
        "CFBundleURLSchemes"
    ] == ["deskhand"]
    assert (applet / "Contents/Resources/command").read_text() == "'/a b/run' x"
    assert [run[0] for run in programs[1]()] == ["osacompile", "codesign", "lsregister"]


def test_a_shortcut_follows_the_keyboards_layout(desk, mac):
    mac.layout |= {0: "q", 12: "a"}
    act(desk, {"type": "key", "key": "cmd+a"})
    assert {event["code"] for _, event in mac.posted} == {12}


def test_a_click_on_a_row_leaves_no_other_selected(desk, mac):
    rows = [Ref("Row", name, Selected=name == "Old", settable=("AXSelected",)) for name in ("Old", "New")]
    mac.sample.window["AXChildren"].append(Ref("Table", "", *rows))
    assert act(desk, {"type": "click", "query": "New"})["actions"][0]["outcome"] == "confirmed"
    assert [row["AXSelected"] for row in rows] == [False, True]
