"""What is particular to the macOS back end, on its stand-in."""

import json
import plistlib
import sys

import pytest

from deskhand import host
from deskhand.host.macos import machine
from deskhand.host.scripting import Scripting
from deskhand.packs.desktop.desktop import Desktop
from support.mac import CANNOT_COMPLETE, NO_PERMISSION, PERSON, SAMPLE, Ref, button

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


def test_focus_that_an_app_takes_is_given_back_and_reported(desk, mac):
    mac.sample.window["AXChildren"].append(button("Grab", lambda: setattr(mac, "front", SAMPLE)))
    assert act(desk, {"type": "click", "query": "Grab"})["focus_taken"] and mac.front == PERSON


def test_pictures_and_clicks_share_the_windows_points(desk, mac):
    shot = desk.ok("screenshot", app="Sample", path="shot.png")
    assert (shot["width"], shot["height"]) == (560, 460)
    act(desk, {"type": "click", "x": 10, "y": 20})
    assert {(pid, event["point"]) for pid, event in mac.posted} == {(SAMPLE, (210, 220))}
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
