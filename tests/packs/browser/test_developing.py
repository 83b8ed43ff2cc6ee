"""What someone who builds a site needs of a browser."""

import contextlib
import io
import json
import re
import ssl
import subprocess

import pypdfium2
import pytest

from deskhand.packs.browser import browsers
from support.disk import until
from support.site import Site
from support.web import click, fill, outcomes

READ = {"type": "read"}
ORDER = """<input type=password aria-label=Word id=w><button onclick="fetch('/order?page=2&token=abc', {method: 'POST',
headers: {'X-Api-Key': 'hush'}, body: JSON.stringify({item: 'kettle', w: w.value, pin: 4711})})">Order</button>"""


def text_in(data):
    with contextlib.closing(pypdfium2.PdfDocument(io.BytesIO(data))) as document:
        return document[0].get_textpage().get_text_range()


def test_a_failed_request_is_told_listed_and_read_without_its_secrets(chromium):
    chromium.site.serve("/order", '{"error": "Sold out", "access_token": "abcd"}', 500, content_type="application/json")
    done = chromium.do(ORDER, fill({"Word": "open sesame"}), click("Order"))
    assert f"A request failed: {chromium.site.url}/order (POST, status 500)" in done["actions"][1]["note"]
    (listed,) = [one for one in chromium.ok("browser_observe", scope="network")["requests"] if one["method"] == "POST"]
    assert (listed["url"], listed["status"]) == (f"{chromium.site.url}/order?page=2&token=[secret]", 500)
    whole = chromium.ok("browser_observe", request_id=listed["id"])["request"]
    assert json.loads(whole["body"]) == {"error": "Sold out", "access_token": "[secret]"}
    assert "kettle" in whole["request_body"]
    assert not re.search("sesame|4711\\b|hush", json.dumps([whole["request_body"], whole["request_headers"]]))
    assert chromium.refused("browser_observe", request_id=999)["code"] == "request_not_found"


def test_the_console_is_parted_by_page_and_timed(own):
    second = own.page("<script>console.error('later')</script>", "/second")
    own.do(f"<script>console.log('early')</script><a href={second}>On</a>", click("On"))
    lines = [
        re.fullmatch(r"(.*) \(at \d\d:\d\d:\d\d\.\d{3}\)", one)[1]
        for one in own.ok("browser_observe", scope="console")["console"]
    ]
    assert lines == [f"page: {own.site.url}/", "log: early", f"page: {second}", "error: later"]


def test_the_console_keeps_the_types_of_what_an_object_holds(own):
    own.do("<script>console.log({count: 1, code: '1', done: false, next: null}, [1, 2])</script>")
    logged = own.ok("browser_observe", scope="console")["console"][-1]
    assert logged.startswith('log: {"count":1,"code":"1","done":false,"next":null} [1,2] (at')


def test_the_viewport_takes_a_size(chromium):
    page = "<style>b{display:none}@media (max-width:400px){b{display:block}}</style><b>Narrow</b>"
    done = chromium.do(page, {"type": "resize", "width": 375, "height": 667}, return_state="full")
    assert (outcomes(done), done["actions"][0]["value"], done["outline"]) == (["confirmed"], "375 by 667", "Narrow")


def test_a_page_is_saved_as_a_pdf_and_a_linked_one_is_read_and_saved(chromium):
    page = "<h1>Receipt 12</h1><input autocomplete=one-time-code value=481516>"
    saved = chromium.do(page, {"type": "save_pdf", "path": "receipt.pdf"})["actions"][0]["data"]
    pdf = (chromium.desk.work / "receipt.pdf").read_bytes()
    assert text_in(pdf) == "Receipt 12"
    chromium.desk.undo(saved)
    assert not (chromium.desk.work / "receipt.pdf").exists()
    chromium.site.serve("/bill.pdf", pdf, content_type="application/pdf")
    done = chromium.do("<a href=/bill.pdf>Bill</a>", click("Bill"), READ, {"type": "save_pdf"})
    assert "Receipt 12" in done["actions"][1]["data"]["text"]
    assert (chromium.desk.work / "downloads/bill.pdf").read_bytes() == pdf


def test_a_script_runs_below_trusted_only_on_the_sessions_own_server(own, monkeypatch):
    own.do("<title>Draft</title>")
    assert own.refused("browser_execute_js", js="1")["code"] == "profile_denied"
    served, session = own.desk.services.runner.served, own.service.tabs[own.tab].driver.id
    monkeypatch.setitem(served, own.site.port, "another session")
    assert own.refused("browser_execute_js", js="1")["code"] == "profile_denied"
    served[own.site.port] = session
    assert own.ok("browser_execute_js", js="document.title")["result"] == "Draft"


def test_http_authentication_is_answered_for_its_own_origin(chromium):
    def guard(seen):
        granted = seen.headers["Authorization"] == "Basic b3BzOmxldCBtZSBpbg=="
        return ("<h1>Staging</h1>", 200) if granted else ("<h1>Who is it?</h1>", 401)

    url = chromium.site.serve("/staging", guard, content_type="text/html", www_authenticate='Basic realm="x"')
    for auth in (None, {"username": "ops", "password": "wrong"}):
        asked = chromium.agent.begin("browser_do", url=url, auth=auth)
        assert "auth: {username" in (asked.exception(60).message if asked.exception(60) else asked.result().text)
    assert (
        "Staging"
        in chromium.agent.ok("browser_do", url=url, auth={"username": "ops", "password": "let me in"})["outline"]
    )


@pytest.mark.needs("openssl")
def test_only_the_person_accepts_a_self_signed_certificate_and_only_for_that_port(own, tmp_path):
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out own.pem"
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    with contextlib.closing(Site(tls)) as first, contextlib.closing(Site(tls)) as second:
        urls = [site.serve("/", "<h1>Router</h1>", content_type="text/html") for site in (first, second)]
        refusal = own.agent.refused("browser_do", url=urls[0])["message"]
        assert f"browser.accept_certificates 127.0.0.1:{first.port}" in refusal
        own.configure(accept_certificates=[f"127.0.0.1:{first.port}"])
        assert "Router" in own.agent.ok("browser_do", url=urls[0])["outline"]
        assert "not trusted" in own.agent.refused("browser_do", url=urls[1])["message"]
        assert second.seen == []


def test_a_sign_in_outlasts_the_last_tab(own):
    own.do("<script>document.cookie = 'visit=1'</script>", close_after=True)
    own.do("<script>seen(document.cookie)</script>")
    assert own.sees("visit=1")


def test_the_browser_quits_when_idle_and_starts_again(own, monkeypatch):
    own.desk.submit(own.service.tasks.cancel()).result(30)
    own.do("<p>First")
    assert own.service.is_wanted()
    monkeypatch.setattr(browsers, "MINUTE", 0.001)
    own.desk.submit(own.service._quit_when_idle()).result(60)
    until(lambda: not own.service.own.running and not own.service.tabs)
    monkeypatch.undo()
    assert own.do("<p>Again", return_state="full")["outline"] == "Again"
