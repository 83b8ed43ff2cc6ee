"""Real apps and the real helper programs, on a private desktop."""

import contextlib
import io
import os
import re
import signal
import subprocess

import psutil
import pytest
from PIL import Image, ImageChops

from deskhand.conformance import samples
from support.disk import until
from support.screen import NEEDED, Screen

pytestmark = [pytest.mark.linux, pytest.mark.needs(*NEEDED, "GTK 3")]


def act(desk, app, *actions):
    result = desk.ok("desktop_act", app=app, actions=list(actions))
    assert result["ok"], result
    return result


def entry(home, name, command, more=""):
    (folder := home / ".local/share/applications").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.desktop").write_text(f"[Desktop Entry]\nType=Application\nName={name}\nExec={command}\n{more}")


@pytest.mark.parametrize(
    "app", [pytest.param(app, marks=pytest.mark.needs(app)) for app in ("galculator", "gnome-calculator")]
)
def test_a_calculator_adds_up_in_the_background(screen, desk, app):
    screen.app(app)
    screen.sample("GTK 3", "person")
    mine = screen.active()
    act(desk.configure(desktop={"apps": [app]}), app, *({"type": "click", "query": key} for key in "77+8="))
    assert re.search(r"\b85\b", desk.ok("desktop_observe", app=app)["outline"]) and screen.active() == mine


@pytest.mark.parametrize("app", [pytest.param(app, marks=pytest.mark.needs(app)) for app in ("mousepad", "featherpad")])
def test_an_editor_is_typed_in_and_saves_through_its_menu(screen, desk, app):
    (path := desk.work / "note.txt").write_text("old")
    screen.app(app, str(path))
    screen.sample("GTK 3", "person")
    mine = screen.active()
    desk.configure(desktop={"apps": [app]})
    editor = until(lambda: re.search(r'(e\d+) textbox.*value="old"', desk.ok("desktop_observe", app=app)["outline"]))[1]
    act(desk, app, {"type": "paste", "element_id": editor, "text": "\nnew é"}, {"type": "menu", "name": "File > Save"})
    until(lambda: path.read_text().strip() == "old\nnew é")
    assert screen.active() == mine


def test_a_covered_window_is_pictured_as_itself_and_never_clicked_through(screen, desk):
    def picture():
        return Image.open(io.BytesIO(desk.begin("screenshot", app="sample").result().image.data)).crop(
            (0, 150, 400, 300)
        )

    screen.sample("GTK 3", "sample")
    screen.sample("GTK 3", "person", at=(700, 0))
    desk.configure(desktop={"apps": ["sample"]})
    in_the_open = picture()
    screen.ask("windowmove", screen.active(), "20", "100")
    until(lambda: "X=700" not in screen.ask("getwindowgeometry", "--shell", screen.active()))
    until(lambda: ImageChops.difference(picture(), in_the_open).getbbox() is None)
    covered = desk.ok("desktop_act", app="sample", actions=[{"type": "click", "x": 200, "y": 280}])
    assert covered["actions"][0]["error"]["code"] == "element_covered"


def test_the_pointer_goes_back_and_a_scroll_is_read_back(screen, desk):
    screen.sample("GTK 3", "sample", rows=60)
    screen.sample("GTK 3", "person", at=(700, 0))
    mine, _ = screen.active(), screen.ask("mousemove", "900", "700")
    desk.configure(desktop={"apps": ["sample"]})
    result = act(desk, "sample", {"type": "double_click", "query": "Greet"}, {"type": "scroll"})
    assert [action["outcome"] for action in result["actions"]] == ["page_reacted", "confirmed"]
    assert result["focus_taken"] and screen.active() == mine and "x:900 y:700" in screen.ask("getmouselocation")
    shortcut = desk.ok("desktop_act", app="sample", actions=[{"type": "key", "key": "ctrl+alt+t"}])
    assert shortcut["actions"][0]["error"]["code"] == "desktop_shortcut"


def test_a_frozen_app_times_out_alone(screen, desk):
    frozen = screen.sample("GTK 3", "frozen")
    screen.sample("GTK 3", "lively")
    desk.configure(desktop={"apps": ["frozen", "lively"]}).ok("get_running_apps")
    frozen.send_signal(signal.SIGSTOP)
    waiting = desk.begin("desktop_observe", app="frozen")
    assert "Greet" in desk.ok("desktop_observe", app="lively")["outline"]
    assert waiting.exception(30).code == "app_not_responding"
    errors = {app["name"]: app.get("error") for app in desk.ok("desktop_snapshot")["apps"]}
    assert (errors["lively"], errors["frozen"]) == (None, "app_not_responding")


def test_an_app_is_started_without_keeping_the_focus(screen, desk):
    entry(desk.home, "Started", " ".join(samples.command("GTK 3", "started")))
    screen.sample("GTK 3", "person")
    mine = screen.active()
    assert desk.refused("open_app", app_name="started")["code"] == "app_not_allowed"
    opened = desk.configure(desktop={"apps": ["Started"]}).ok("open_app", app_name="started")
    started = psutil.Process(int(opened["app_handle"].removeprefix("app_")))
    try:
        assert opened["outcome"] == "confirmed" and screen.active() == mine
        assert desk.ok("open_app", app_name="Started")["already_running"]
        assert desk.refused("open_app", app_name="Strated")["candidates"][0] == "Started"
    finally:
        started.terminate()


def test_what_runs_in_a_terminal_is_not_started(screen, desk):
    entry(desk.home, "Top", "top", "Terminal=true")
    assert desk.configure(desktop={"apps": ["Top"]}).refused("open_app", app_name="Top")["code"] == "profile_denied"


@pytest.mark.needs("xclip")
def test_the_clipboard_is_the_desktops(screen, desk):
    desk.configure(desktop={"apps": ["any"]})
    assert desk.ok("clipboard_set", content=(text := "-é\n" * 20_000))["outcome"] == "confirmed"
    assert screen.output("xclip", "-selection", "clipboard", "-out") == text
    first = desk.ok("clipboard_get")
    assert text.startswith(first["content"] + desk.ok("clipboard_get", offset=first["next_offset"])["content"])


@pytest.mark.needs("pulseaudio", "pactl")
def test_the_volume_is_the_sound_servers(screen, desk):
    desk.configure(desktop={"apps": ["any"]})
    modules = ("-L", "module-null-sink", "-L", "module-native-protocol-unix")
    screen.start("pulseaudio", "-n", "--exit-idle-time=-1", *modules)
    until(lambda: "null" in screen.output("pactl", "list", "short", "sinks"))
    assert desk.ok("set_volume", level=35)["previous_level"] == 100
    assert desk.ok("get_volume")["level"] == 35 and "35%" in screen.output("pactl", "get-sink-volume", "@DEFAULT_SINK@")


@pytest.mark.needs("xdg-open")
def test_an_address_is_opened_only_under_the_browsers_lists(screen, desk, monkeypatch):
    (browser := desk.home / "browser").write_text('#!/bin/sh\nprintf %s "$1" > "$0.opened"\n')
    browser.chmod(0o755)
    entry(desk.home, "Browse", f"{browser} %u", "MimeType=x-scheme-handler/http;")
    (desk.home / ".config").mkdir()
    (desk.home / ".config/mimeapps.list").write_text("[Default Applications]\nx-scheme-handler/http=Browse.desktop\n")
    assert desk.refused("open_url", url="http://127.0.0.1:9/")["code"] == "private_address"
    desk.configure(browser={"allow_private": ["127.0.0.1"], "allow": ["*"]})
    assert desk.refused("open_url", url="file:///etc/passwd")["code"] == "invalid_url"
    assert desk.ok("open_url", url="http://127.0.0.1:9/a b?$(x)")["outcome"] == "unconfirmed"
    until(
        lambda: (seen := desk.home / "browser.opened").exists() and seen.read_text() == "http://127.0.0.1:9/a%20b?$(x)"
    )
    assert desk.refused("open_url", url="https://unnamed.invalid/")["code"] == "approval_required"


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({}, "no_display"),
        ({"DISPLAY": ":9999", "XDG_RUNTIME_DIR": os.devnull}, "no_session_bus"),
        ({"DISPLAY": ":9999", "AT_SPI_BUS_ADDRESS": f"unix:path={os.devnull}"}, "no_accessibility_bus"),
    ],
)
def test_what_is_missing_is_an_error_with_its_remedy(desk, monkeypatch, variables, code):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    desk.configure(desktop={"apps": ["any"]})
    for tool, arguments in (("desktop_observe", {"app": "any"}), ("desktop_snapshot", {}), ("get_running_apps", {})):
        error = desk.refused(tool, **arguments)
        assert error["code"] == code and "deskhand restart" in error["message"]


def test_under_wayland_what_needs_no_screen_still_works(screen, desk, monkeypatch):
    screen.sample("GTK 3", "sample")
    monkeypatch.delenv("DISPLAY")
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-none")
    act(desk.configure(desktop={"apps": ["sample"]}), "sample", {"type": "click", "query": "Gift"})
    assert desk.refused("screenshot", app="sample")["code"] == "wayland_limit"


@pytest.mark.needs("mousepad")
def test_a_dialog_that_runs_inside_its_menu_item_can_be_worked(screen, desk):
    screen.app("mousepad")
    desk.configure(desktop={"apps": ["mousepad"]})
    saving = {"type": "menu", "name": "File > Save", "expect": {"text": "Cancel"}, "timeout_s": 20}
    assert act(desk, "mousepad", {"type": "type", "text": "Hello"}, saving)["dialog"]
    naming = {"type": "type", "query": "Name", "text": str(path := desk.work / "new.txt")}
    act(desk, "mousepad", naming, {"type": "click", "query": "Save", "role": "button"})
    until(lambda: path.exists() and path.read_text() == "Hello")


@pytest.mark.needs("zenity")
@pytest.mark.parametrize(
    ("words", "values", "printed"),
    [
        ("--forms --add-entry=First --add-password=Code --add-entry=City", {"City": "Lyon", "Code": "7"}, "|7|Lyon"),
        ("--password --username", {"Username": "me", "Password": "7"}, "me|7"),
        (
            "--list --checklist --column=Pick --column=Name FALSE Apple TRUE Pear",
            {"Apple": True, "Pear": False},
            "Apple",
        ),
    ],
)
def test_fields_go_by_the_labels_that_stand_beside_them(screen, desk, words, values, printed):
    # Through a shell, since a zenity that Deskhand's own process starts is taken for one of its dialogs.
    dialog = screen.start("sh", "-c", f"zenity {words}; true", stdout=subprocess.PIPE)
    until(lambda: screen.ask("getactivewindow", "getwindowname"))
    act(
        desk.configure(desktop={"apps": ["zenity"]}),
        "zenity",
        {"type": "fill", "values": values},
        {"type": "click", "query": "OK"},
    )
    assert dialog.stdout.readline().strip() == printed


@pytest.mark.needs("featherpad")
def test_a_qt_app_that_came_before_the_bus_is_found_and_its_preferences_work(desk, monkeypatch):
    with contextlib.closing(Screen()) as fresh:
        fresh.app("featherpad")
        for name, value in fresh.variables.items():
            monkeypatch.setenv(name, value)
        desk.configure(desktop={"apps": ["featherpad"]})
        act(desk, "featherpad", {"type": "menu", "name": "Options > Preferences"})
        choice = {"type": "select", "query": "Tab position", "option": "South"}
        assert 'value="South"' in act(desk, "featherpad", choice)["outline"]
        tab = act(desk, "featherpad", {"type": "click", "role": "tab", "query": "Text"})
        assert tab["actions"][0]["outcome"] == "confirmed"


@pytest.mark.needs("xmessage")
def test_a_window_with_no_accessibility_is_named_as_such(screen, desk):
    screen.start("xmessage", "Hello")
    desk.configure(desktop={"apps": ["xmessage"]})
    (shown,) = until(lambda: [app for app in desk.ok("get_running_apps")["apps"] if app["allowed"]])
    assert shown["accessible"] is False
    assert desk.refused("desktop_observe", app="xmessage")["code"] == "app_not_accessible"


def stand_in(home, monkeypatch, name, script):
    (folder := home / "bin").mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_brightness_is_read_back_from_a_stand_in_that_stops_at_80(desk, monkeypatch):
    script = """for last; do :; done
    case $last in *%) level=${last%?}; echo $((level > 80 ? 80 : level)) > "$0.level";; esac
    echo "panel,backlight,1,$(cat "$0.level" 2>/dev/null || echo 50)%,100" """
    stand_in(desk.home, monkeypatch, "brightnessctl", script)
    dimmed = desk.configure(desktop={"apps": ["any"]}).ok("set_brightness", level=30)
    assert (dimmed["outcome"], dimmed["previous_level"], dimmed["level"]) == ("confirmed", 50, 30)
    assert desk.ok("set_brightness", level=100)["ok"] is False


def test_an_index_is_used_under_trusted_and_gives_nothing_hidden_or_gone(desk, monkeypatch):
    for name in ("tax.pdf", "tax.key"):
        (desk.home / name).touch()
    stand_in(desk.home, monkeypatch, "plocate", r"""printf '%s\0' "$HOME/tax.pdf" "$HOME/tax.key" "$HOME/tax.gone" """)
    found = desk.configure(profile="trusted", hidden=["*.key"]).ok("spotlight_search", query="tax")
    assert found == {"paths": [str(desk.home / "tax.pdf")], "source": "index"}


@pytest.mark.needs("xdg-mime")
def test_an_artifact_is_shown_in_the_default_viewer_if_that_is_allowed(screen, desk):
    entry(desk.home, "Viewer", " ".join(samples.command("GTK 3", "viewer")) + " %f", "MimeType=image/png;")
    (desk.home / ".config").mkdir()
    (desk.home / ".config/mimeapps.list").write_text("[Default Applications]\nimage/png=Viewer.desktop\n")
    (path := desk.work / "Sample.png").touch()
    showing = {"action": "open_preview", "path": path.name}
    assert desk.refused("artifact_pipeline", **showing)["code"] == "app_not_allowed"
    shown = desk.configure(desktop={"apps": ["Viewer"]}).ok("artifact_pipeline", **showing)
    viewer = psutil.Process(next(app["pid"] for app in desk.ok("get_running_apps")["apps"] if app["name"] == "viewer"))
    try:
        assert (shown["outcome"], viewer.cmdline()[-1]) == ("confirmed", str(path))
    finally:
        viewer.terminate()
