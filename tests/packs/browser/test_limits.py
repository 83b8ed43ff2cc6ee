"""Allow lists, profiles, leases and the person's say, on every way to a browser."""

import asyncio
import json
import threading

import pytest

from deskhand.packs.browser.driver import TRAVEL_SECONDS
from support.disk import until
from support.site import free_port
from support.web import browsers_of, click, fill, outcomes

ONLY_ADDRESS = {"allow_private": ["127.0.0.1"]}
BACK, FORWARD, RELOAD = ({"type": kind} for kind in ("back", "forward", "reload"))
TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/hostname",
        "javascript:alert(1)",
        "data:text/html,x",
        "chrome://version",
        "http://a:b@127.0.0.1/",
        "x",
    ],
)
def test_only_http_and_https_are_opened(own, url):
    assert own.agent.refused("browser_do", url=url)["code"] == "invalid_url"


def test_a_closed_site_leaves_a_request_that_opens_it(web):
    web.configure(**ONLY_ADDRESS)
    url = web.page("Hello", host="localhost")
    assert (web.agent.refused("browser_open_url", url=url)["code"], web.asked) == ("private_address", [])
    web.desk.approve(next(item for item in web.desk.control("GET", "approvals") if "localhost" in item["summary"]))
    assert web.agent.ok("browser_do", url=url)["outline"] == "Hello"


def test_redirects_and_clicks_do_not_lead_past_the_list(web):
    web.configure(**ONLY_ADDRESS)
    closed = web.page("Closed words", "/closed", "localhost")
    web.site.serve("/hop", status=302, location=closed)
    assert web.agent.refused("browser_do", url=web.site.url + "/hop")["code"] == "browser_redirect_blocked"
    web.do(
        f'Home <a href=/hop>Hop</a> <a href="{closed}" target=_blank>Blank</a>'
        f'<form action="{closed}"><button>Form</button></form>'
    )
    for name in ("Hop", "Blank", "Form"):
        done = web.act(click(name))
        assert (outcomes(done), done["actions"][0]["outcome"]) == (["private_address"], "blocked")
        assert (done["outline"][:4], "new_tab_handle" in done) == ("Home", False)
    assert web.route == "safari" or not any(path.startswith("/closed") for path in web.asked)


def test_a_pages_own_requests_do_not_reach_private_addresses(chromium):
    chromium.configure(**ONLY_ADDRESS)
    closed = chromium.page("x", "/closed", "localhost")
    disguised = closed.replace("localhost", "inside.test")
    chromium.site.serve(
        "/worker.js",
        f"fetch('{closed}', {{mode: 'no-cors'}}).catch(() => 0).then(() => postMessage(0))",
        content_type="text/javascript",
    )
    page = f"""<iframe src="{closed}"></iframe><img src="{disguised}"><script>
    fetch('{closed}', {{mode: 'no-cors'}}).catch(() => seen('fetch'));
    new Worker('/worker.js').onmessage = () => seen('worker');
    new WebSocket('{closed.replace("http", "ws")}').onerror = () => seen('socket')</script>"""
    chromium.do(page)
    assert (chromium.sees("fetch", "worker", "socket"), "/closed" in chromium.asked) == (True, False)
    assert "private address" in json.dumps(chromium.ok("browser_observe", scope="console")["failed_requests"])


def test_deskhands_own_ports_are_never_opened(own):
    own.desk.services.own_ports.add(own.site.port)
    try:
        assert own.agent.refused("browser_do", url=own.page("x"))["code"] == "own_port"
    finally:
        own.desk.services.own_ports.discard(own.site.port)


def test_a_tab_that_is_open_cannot_be_read_once_its_site_is_closed(web):
    web.do("<title>Private title</title><button>Private words</button>")
    web.configure(allow_private=["localhost"])
    for tool, arguments in [
        *(("browser_observe", {}), ("browser_get_html", {}), ("browser_screenshot", {})),
        *(("browser_find", {"query": "Private"}), ("browser_act", {"actions": [click("Private words")]})),
    ]:
        assert web.refused(tool, **arguments)["code"] == "private_address"
    listed = web.agent.ok("browser_list_tabs")
    assert (listed["tabs"], listed["not_allowed"] > 0) == ([], True)


def test_in_the_persons_browser_each_site_is_granted_by_name(personal):
    personal.configure(allow=["*"])
    bank = personal.page("Balance", "/bank", "bank.test")
    assert "by name" in personal.agent.refused("browser_do", url=bank)["message"]
    framed = personal.do(f'<iframe src="{bank}"></iframe>', click("Balance", wait_s=0), return_state="full")
    assert (outcomes(framed), "Balance" in framed["outline"]) == (["target_not_found"], False)
    assert "not_granted=bank.test" in framed["outline"]
    assert outcomes(personal.act(click(x=30, y=30))) == ["host_not_allowed"]
    for wider in ({"allow": ["bank.test"]}, {"allow": ["*"], "profile": "trusted"}):
        personal.configure(**wider)
        assert personal.agent.ok("browser_do", url=bank)["outline"] == "Balance"


def test_read_only_opens_and_reads_and_nothing_more(own):
    own.configure(profile="read_only")
    assert own.do("<button>Go</button>", {"type": "scroll"}, extract={"b": "button"})["data"] == {"b": "Go"}
    assert own.refused("browser_act", actions=[click("Go")])["code"] == "profile_denied"
    assert own.ok("browser_close_tab")["closed"] == [own.tab]


def test_only_the_trusted_profile_runs_scripts(web):
    web.do("<script>const mine = 6</script>")
    assert web.refused("browser_execute_js", js="1")["code"] == "profile_denied"
    web.configure(profile="trusted")
    assert web.ok("browser_execute_js", js="({n: mine * 7})")["result"] == {"n": 42}
    assert "nothing" in web.refused("browser_execute_js", js="nothing()")["message"]


def test_a_secret_asks_before_it_is_typed_or_uploaded(own):
    (own.desk.work / "keys.txt").write_text(TOKEN)
    own.do("<input aria-label=Note><input type=file>")
    assert own.desk.services.taints.source(own.service.tabs[own.tab].driver.id)
    for action in ({"type": "upload", "path": "keys.txt"}, fill({"Note": TOKEN})):
        asked = own.refused("browser_act", actions=[action])
        assert asked["code"] == "approval_required"
    own.desk.approve(asked)
    assert outcomes(own.act(fill({"Note": TOKEN}))) == ["confirmed"]


def test_an_upload_to_a_site_that_only_the_wildcard_allows_asks_a_marked_session(own):
    (own.desk.work / "note.txt").write_text("hello")
    own.do("Some page")
    own.configure(allow=["*"])
    asked = own.agent.refused("browser_do", url="http://any.test/", actions=[{"type": "upload", "path": "note.txt"}])
    assert (asked["code"], own.site.url in asked["message"]) == ("approval_required", True)


def test_a_tab_is_leased_to_one_session_and_looked_at_by_the_next(own):
    own.do("<button onclick=this.after('.')>Go</button>")
    other, act = own.desk.agent("other"), {"tab_handle": own.tab, "actions": [click("Go")]}
    assert other.refused("browser_act", **act)["code"] == "resource_leased"
    assert other.refused("browser_close_tab", tab_handle=own.tab)["code"] == "resource_leased"
    assert other.ok("browser_list_tabs")["tabs"][0]["leased_by"] == "tester"
    own.desk.services.sessions.disconnect(own.agent.caller)
    assert other.refused("browser_act", **act)["code"] == "observe_required"
    other.ok("browser_observe", tab_handle=own.tab)
    assert other.ok("browser_act", **act)["ok"]


def test_a_checkpoint_ends_when_the_challenge_has_gone(chromium):
    page = """<label>Password <input type=password></label>
    <script>fetch('/person').then(() => document.body.innerHTML = 'Welcome')</script>"""
    typed = threading.Event()
    chromium.site.serve("/person", lambda _: typed.wait(30) and "")
    chromium.do(page, {"type": "wait", "text": "Password"})
    made = chromium.ok("browser_checkpoint", message="Please sign in", notify=False)
    assert (made["status"], made["category"]) == ("waiting", "login")
    [item] = [item for item in chromium.desk.control("GET", "approvals") if item["summary"] == "Please sign in"]
    assert item["choices"][0] == "Show tab"
    assert chromium.refused("browser_observe")["code"] == "tab_with_person"
    assert chromium.ok("browser_checkpoint", action="status")["status"] == "waiting"
    typed.set()
    assert (
        chromium.ok("browser_checkpoint", action="wait", checkpoint_id=made["checkpoint_id"])["status"] == "completed"
    )
    assert chromium.outline() == "Welcome"
    assert item["approval_id"] not in json.dumps(chromium.desk.control("GET", "approvals"))


def test_a_checkpoint_with_nothing_to_watch_waits_for_the_persons_word(own):
    own.do("Touch your key")
    made = own.ok("browser_checkpoint", category="passkey", notify=False)
    assert own.ok("browser_checkpoint", action="status")["status"] == "waiting"
    own.desk.control("POST", f"browser/checkpoints/{made['checkpoint_id']}/done")
    assert own.ok("browser_checkpoint", action="status")["status"] == "completed"
    own.ok("browser_checkpoint", message="Again", notify=False)
    [item] = [item for item in own.desk.control("GET", "approvals") if item["summary"] == "Again"]
    own.desk.control("POST", f"approvals/{item['approval_id']}/deny")
    assert until(lambda: own.ok("browser_checkpoint", action="status")["status"] == "declined")


def test_the_persons_own_tab_is_theirs_between_calls_and_let_go_with_the_session(personal, monkeypatch):
    monkeypatch.setattr("deskhand.packs.browser.browsers.REST_SECONDS", 0.01)
    monkeypatch.setattr("deskhand.packs.browser.browsers.AFTERMATH_SECONDS", 0)
    personal.do("<button onclick=this.after('.')>Go</button>")
    tab, services = personal.service.tabs[personal.tab], personal.desk.services
    tab.ours = False
    services.leases.release(tab.resource)
    button = personal.id_of("Go")
    until(lambda: tab.page.with_person)
    assert outcomes(personal.act(click(element_id=button))) == ["page_reacted"]
    services.sessions.disconnect(personal.agent.caller)
    until(lambda: tab.page.detached)
    assert "Go" in personal.outline()


def test_a_login_may_pass_through_other_sites_only_once_the_person_has_the_tab(personal):
    personal.configure(**ONLY_ADDRESS)
    away = personal.page("Identity provider", "/away", "localhost")
    personal.do(f"Sign in<script>setInterval(() => fetch('/tick').then(() => location = '{away}'), 100)</script>")
    personal.ok("browser_checkpoint", notify=False)
    ticks = personal.asked.count("/tick")
    until(lambda: personal.asked.count("/tick") > ticks + 2)
    assert "/away" not in personal.asked
    personal.desk.control("POST", f"browser/tabs/{personal.tab}/show")
    until(lambda: personal.service.tabs[personal.tab].page.arrivals[""] > 1)
    personal.ok("browser_checkpoint", action="cancel")
    assert personal.refused("browser_observe")["code"] == "private_address"


def test_a_dialog_on_a_site_that_has_been_closed_is_not_read_or_answered(own):
    own.do("<button onclick=\"confirm('Private')\">Go</button>", click("Go"))
    own.configure(allow_private=["localhost"])
    assert own.refused("browser_act", actions=[{"type": "dialog", "decision": "accept"}])["code"] == "private_address"
    assert own.refused("browser_observe")["code"] == "private_address"


def test_past_the_limit_the_least_recently_used_tab_makes_room(own, monkeypatch):
    monkeypatch.setattr("deskhand.packs.browser.browsers.TAB_LIMIT", 2)
    first, *rest = [own.do("Page")["tab_handle"] for _ in range(3)]
    assert [tab["tab_handle"] for tab in own.agent.ok("browser_list_tabs")["tabs"]] == rest
    assert own.refused("browser_observe", tab_handle=first)["code"] == "tab_target_closed"
    assert own.desk.agent("other").refused("browser_do", url=own.page("Page"))["code"] == "tab_limit"


@pytest.mark.parametrize(
    ("browser", "sizes", "limit"), [("safari", [6, 5], "10 MiB. Use Chrome"), ("deskhand", [1025], "1024 MiB")]
)
def test_an_upload_past_its_limit_is_refused_before_the_page_is_opened(desk, site, browser, sizes, limit):
    for size in sizes:
        with (desk.work / f"{size}.bin").open("wb") as file:
            file.truncate(size * 2**20)
    upload = {"type": "upload", "path": [f"{size}.bin" for size in sizes]}
    refusal = desk.configure(browser=ONLY_ADDRESS).refused(
        "browser_do", browser=browser, url=site.url, actions=[upload]
    )
    assert (refusal["code"], refusal["outcome"], site.seen) == ("file_too_large", "not_executed", [])
    assert limit in refusal["message"]


def test_safari_is_followed_from_document_to_document_however_late_it_shows_each(desk):
    """A new tab that runs nothing yet, its blank page, and then a closed page that lingers once it is sent back."""
    blank, closed = (["about:blank", "complete", 1], ["http://localhost/", "complete", 2])
    shown, sent = iter([None, blank, blank, closed, closed, closed, ["about:blank", "complete", 3]]), []

    class Slow:
        async def open(self):
            return "tab"

        async def run(self, key, source):
            return (where := next(shown)) and json.dumps(where)

        async def go(self, key, url):
            sent.append(url)

        async def close(self, key):
            pass

    browsers_of(desk.configure(browser=ONLY_ADDRESS)).safari.scripted = Slow()
    refusal = desk.refused("browser_do", browser="safari", url="http://127.0.0.1/hop")
    assert (refusal["code"], sent) == ("browser_redirect_blocked", ["http://127.0.0.1/hop", "about:blank"])


def test_in_safari_a_page_whose_clock_wavers_is_not_taken_for_the_next(safari):
    safari.site.serve("/next", lambda _: threading.Event().wait(0.3) or "Next", content_type="text/html")
    page = "<a href=/next>Go</a><script>Object.defineProperty(performance, 'timeOrigin', {get: Math.random})</script>"
    safari.do(page)
    assert safari.ok("browser_do", url=safari.site.url + "/next")["outline"] == "Next"


def test_the_history_is_walked_within_a_document_and_between_them(web):
    web.page("Two", "/two")
    app = """<button onclick="history.pushState(0, '', '/in'); out.append('In')">Push</button><a href=/two>On</a>
    <p id=out></p><script>onpopstate = () => out.textContent = 'At ' + location.pathname</script>"""
    done = web.do(app, click("Push"), BACK | {"expect": {"text": "At /"}}, click("On"), BACK, FORWARD)
    assert [one.get("value") for one in done["actions"][3:]] == [web.site.url + "/", web.site.url + "/two"]
    assert outcomes(done) == ["page_reacted", "confirmed", "page_reacted", "confirmed", "confirmed"]
    web.configure(profile="read_only")
    web.page("Two, revised", "/two")
    done = web.act(RELOAD)
    assert (outcomes(done), done["outline"]) == (["confirmed"], "Two, revised")
    done = web.act(BACK, BACK)
    assert outcomes(done)[1] in (("no_history", "unconfirmed") if web.route == "safari" else ("no_history",))
    assert "Push" in done["outline"]


def test_a_step_back_is_waited_for_while_safari_is_between_two_documents(safari, monkeypatch):
    safari.tab = safari.agent.ok("browser_do", url=(first := safari.page("First", "/first")))["tab_handle"]
    safari.ok("browser_do", url=safari.page("Second", "/second"))
    tabs, sources = safari.service.tabs[safari.tab].page._tabs, []
    run = tabs.run

    async def silent_once(key, source):
        sources.append(source)
        if sources[1:] and "history.go" in sources[-2]:
            await asyncio.sleep(TRAVEL_SECONDS)
            return None
        return await run(key, source)

    monkeypatch.setattr(tabs, "run", silent_once)
    assert safari.act(BACK)["actions"][0].get("value") == first


def test_the_history_does_not_lead_past_the_list(web):
    web.tab = web.agent.ok("browser_do", url=web.page("Closed words", "/closed", "localhost"))["tab_handle"]
    web.ok("browser_do", url=web.page("Home"))
    web.configure(**ONLY_ADDRESS)
    done = web.act(BACK)
    assert (outcomes(done), done["outline"]) == (["private_address"], "Home")
    assert web.route == "safari" or web.asked.count("/closed") == 1


def test_a_reload_does_not_send_a_form_again(web):
    web.do("<form method=post action=/seen><button name=order value=1>Buy</button></form>", click("Buy"))
    assert outcomes(web.act(RELOAD)) == ["confirmed" if web.route == "safari" else "form_not_resent"]
    assert web.seen.count("order=1") == 1


def test_back_leaves_the_browsers_error_page_and_a_page_may_ask_first(chromium):
    page = (
        f"<a href=http://127.0.0.1:{free_port()}/>Broken</a><button onclick='onbeforeunload = () => true'>Edit</button>"
    )
    assert "Use back" in chromium.do(page, click("Broken"))["note"]
    done = chromium.act(BACK, click("Edit"), RELOAD)
    assert (outcomes(done)[::2], done["dialog"]["type"]) == (["confirmed", "page_reacted"], "beforeunload")
    assert chromium.ok("browser_close_tab")["closed"] == [chromium.tab]
    assert chromium.agent.ok("browser_list_tabs")["tabs"] == []


def test_a_new_tab_beside_a_named_one_is_judged_by_that_tabs_browser(own):
    own.do("Home")
    own.configure(default="safari")
    with (own.desk.work / "big.bin").open("wb") as file:
        file.truncate(11 * 2**20)
    upload = {"type": "upload", "path": "big.bin"}
    assert own.ok("browser_do", url=own.page("<input type=file>"), new_tab=True, actions=[upload])["ok"]
