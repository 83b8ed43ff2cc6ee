"""How Deskhand's browsers come and go, and that they stay out of the person's way."""

import contextlib
import json
import subprocess
import threading

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from support.browser import persons_chromium, virtual_screen
from support.dashboard import dashboard, open_page, serious_faults
from support.disk import until
from support.web import LOCAL, Web, browsers_of, click, companion, fill, outcomes

pytestmark = pytest.mark.needs("chromium")
BUSY = """<title>Work</title><input aria-label=Name><input type=date aria-label=Day>
<select aria-label=Size><option>S<option>L</select>
<a href=/other target=_blank>Blank</a> <button onclick="window.open('/other', 'x', 'width=300')">Pop</button>
<button onclick="seen(confirm('Sure?'))">Ask</button><input type=file aria-label=File>
<button onclick="window.focus(); print()">Print</button>"""


@pytest.fixture
def screen(home, monkeypatch):
    with virtual_screen() as name:
        monkeypatch.setenv("DISPLAY", name)
        yield


def make_theirs(desk, url):
    """Leave a page in front in the person's Chrome, with a Deskhand that has restarted and knows nothing of it."""
    desk.control("POST", f"browser/tabs/{desk.ok('browser_open_url', url=url, browser='chrome')['tab_handle']}/show")
    desk.restart()
    browsers_of(desk)
    until(lambda: desk.control("GET", "browser")["companion"]["connected"], 60)


def xdotool(*words):
    return subprocess.run(["xdotool", *words], capture_output=True, text=True, check=False).stdout.strip()


def in_front():
    """The active window, and in its title the active tab."""
    return xdotool("getactivewindow"), xdotool("getactivewindow", "getwindowname")


@contextlib.contextmanager
def focus_changes():
    """Every window that becomes the active one, however briefly."""
    changes = []
    with subprocess.Popen(["xprop", "-root", "-spy", "_NET_ACTIVE_WINDOW"], stdout=subprocess.PIPE, text=True) as spy:
        first = spy.stdout.readline()
        try:
            yield changes
        finally:
            spy.terminate()
            changes += [line for line in spy.stdout if line != first]


@pytest.mark.linux
@pytest.mark.needs("Xvfb", "openbox", "xdotool", "xprop")
@pytest.mark.parametrize("route", ["deskhand", "chrome"])
def test_the_persons_window_and_tab_stay_in_front_until_they_ask(screen, desk, site, route):
    desk.route = route
    web = Web(desk, site)
    web.configure(headless=False)
    web.page("Other", "/other")
    mine = web.page(
        "<title>Mine</title><script>onblur = document.onvisibilitychange = () => seen('left')</script>", "/mine"
    )
    with subprocess.Popen(["openbox"], stderr=subprocess.DEVNULL) as manager, contextlib.ExitStack() as stack:
        stack.callback(manager.terminate)
        until(lambda: xdotool("get_num_desktops"))
        stack.enter_context(companion(desk, "about:blank"))
        make_theirs(desk, mine)
        before = until(lambda: "Mine" in in_front()[1] and in_front())
        site.seen.clear()
        with focus_changes() as changes:
            actions = [
                fill({"Name": "Ann", "Day": "2020-01-02", "Size": "L"}),
                click("Size"),
                click("Day"),
                click("File"),
            ]
            done = web.do(
                BUSY,
                *actions,
                click("Blank"),
                click("Pop"),
                click("Print"),
                click("Ask"),
                background=False,
                allow_foreground=True,
            )
            assert (done["ok"], "dialog" in done, "new_tab_handle" in done) == (True, True, True), str(done)
            assert outcomes(web.act({"type": "dialog", "decision": "accept"})) == ["confirmed"]
            web.ok("browser_observe", visual="full_page")
            web.ok("browser_close_tab", tab_handle=done["new_tab_handle"])
            asked = web.refused("browser_activate_tab", allow_foreground=True)
        until(lambda: web.seen)
        assert (changes, in_front(), web.seen) == ([], before, ["true"])
        desk.approve(asked)
        until(lambda: "Work" in in_front()[1])
        desk.close()


@pytest.mark.linux
def test_the_companion_comes_back_after_a_restart_and_leaves_tabs_as_they_were(desk, site):
    desk.route = "auto"
    web = Web(desk, site)
    with companion(desk):
        make_theirs(desk, web.page("Signed in", "/theirs"))
        [tab] = web.agent.ok("browser_list_tabs")["tabs"]
        assert (tab["browser"], tab["active"]) == ("chrome", True)
        assert web.agent.ok("browser_observe")["outline"] == "Signed in"
        assert web.asked.count("/theirs") == 1
        site.serve("/file", "a,b", content_disposition='attachment; filename="theirs.csv"')
        web.do("<a href=/file>Export</a>", click("Export"))
        assert "path" not in web.agent.ok("browser_wait_for_download")
        assert until(lambda: list(desk.home.rglob("theirs.csv"))) == [desk.home / "Downloads/theirs.csv"]


@pytest.mark.linux
def test_a_sleeping_tab_is_listed_and_left_asleep(desk, site):
    desk.route = "chrome"
    web = Web(desk, site)
    (sleeper := desk.home / "sleeper").mkdir()
    manifest = {"manifest_version": 3, "name": "Sleeper", "version": "1", "background": {"service_worker": "it.js"}}
    (sleeper / "manifest.json").write_text(json.dumps(manifest))
    (sleeper / "it.js").write_text(
        "chrome.tabs.onUpdated.addListener((id, change, tab) => change.status == 'complete'"
        " && !tab.active && chrome.tabs.discard(id));"
        f"setTimeout(() => chrome.tabs.create({{url: {json.dumps(web.page('Dreams', '/nap'))}, active: false}}), 500)"
    )
    folder = desk.control("POST", "browser/companion")["folder"]
    with persons_chromium(desk.home / "theirs", f"{folder},{sleeper}", "--headless", "about:blank"):
        until(lambda: desk.control("GET", "browser")["companion"]["connected"], 60)
        [tab] = until(lambda: [tab for tab in web.agent.ok("browser_list_tabs")["tabs"] if tab.get("sleeping")])
        assert web.refused("browser_observe", tab_handle=tab["tab_handle"])["code"] == "tab_sleeping"
        assert web.asked.count("/nap") == 1


def test_the_companions_port_wants_an_extension_with_the_key(desk):
    desk.control("POST", "browser/companion")
    address = f"ws://127.0.0.1:{json.loads((desk.state / 'companion.json').read_text())['port']}"
    with pytest.raises(InvalidStatus), connect(address, origin="http://127.0.0.1", proxy=None):
        pass
    with connect(address, origin="chrome-extension://" + "a" * 32, proxy=None) as link:
        link.recv()
        link.send(json.dumps({"proof": "0" * 64, "challenge": "x", "run": "x"}))
        with pytest.raises(ConnectionClosed):
            link.recv()
    assert not desk.control("GET", "browser")["companion"]["connected"]


@pytest.mark.linux
def test_the_extension_obeys_no_server_that_lacks_the_key(desk):
    folder = desk.control("POST", "browser/companion")["folder"]
    port, heard = json.loads((desk.state / "companion.json").read_text())["port"], []
    desk.close()

    def impostor(link):
        link.send(json.dumps({"challenge": "x"}))
        link.send(json.dumps({"proof": json.loads(link.recv())["proof"]}))
        with contextlib.suppress(ConnectionClosed):
            link.send(json.dumps({"id": 1, "method": "Tabs.list", "params": {}}))
        heard.append(list(link))

    with serve(impostor, "127.0.0.1", port) as server, persons_chromium(desk.home / "theirs", folder, "--headless"):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert until(lambda: heard, 60)[0] == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_its_own_browser_opens_no_port_keeps_its_profile_and_ends_with_the_daemon(installed, site, end):
    site.serve(
        "/", lambda seen: f"<p>{seen.headers['Cookie']}", content_type="text/html", set_cookie="a=1; Max-Age=999"
    )
    agent = installed.configure(browser=LOCAL).agent()
    agent.ok("browser_do", url=site.url)
    daemon = psutil.Process(installed.start()["pid"])
    members = [one for one in daemon.children(recursive=True) if "chrom" in one.name().lower()]
    assert members
    assert not [link for one in members for link in one.net_connections() if link.status == psutil.CONN_LISTEN]
    installed.run("stop") if end == "stop" else daemon.kill()

    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):  # It may end between the two questions.
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    until(lambda: not any(map(lives, members)))
    installed.start()
    outline = installed.agent().ok("browser_do", url=site.url)["outline"]
    assert end == "kill" or outline == "a=1"


def test_a_browser_that_died_is_started_again(desk, site):
    desk.route = "deskhand"
    web = Web(desk, site)
    web.do("One")
    [browser] = [
        one
        for one in psutil.Process(desk.services.fork_server.pid).children(recursive=True)
        if one.parent().name().startswith("python") and "chrom" in one.name().lower() and "crashpad" not in one.name()
    ]
    browser.kill()
    until(lambda: not desk.control("GET", "browser")["own"]["running"])
    assert web.refused("browser_observe")["code"] == "tab_target_closed"
    assert web.do("Two")["outline"] == "Two"


def test_a_missing_browser_says_how_to_get_one(desk, site):
    desk.configure(browser=LOCAL | {"program": "/nowhere/chrome"})
    assert "browser.program" in desk.refused("browser_do", url=site.url)["message"]


@pytest.mark.needs("npm:axe-core")
def test_the_dashboard_lists_tabs_by_site_alone_and_ends_a_checkpoint(installed, browser, site):
    url = site.serve("/private-path", "<title>Private title</title>Touch your key", content_type="text/html")
    agent = installed.configure(browser=LOCAL).agent()
    agent.ok("browser_do", url=url)
    agent.ok("browser_checkpoint", message="<b>Touch</b> your key", notify=False)
    with dashboard(browser, installed) as page:
        open_page(page, "Browser")
        text = page.locator(".page").inner_text()
        assert (site.url in text, "<b>Touch</b>" in text, "rivate" in text) == (True, True, False)
        assert serious_faults(page) == []
        page.get_by_role("button", name="Done").click()
        assert agent.ok("browser_checkpoint", action="wait")["status"] == "completed"
    assert "Load unpacked" in installed.run("browser", "setup")
    assert "not connected" in installed.run("browser", "status")
