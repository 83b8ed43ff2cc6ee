"""A saved secret reaches its own site, and nothing else: no other site, reply, picture, record or recipe."""

import contextlib
import io
import json
import time
from urllib.parse import quote_plus

import pypdfium2
import pytest
from PIL import Image

from deskhand.gate.saved_secrets import one_time_code
from support.web import click, fill, outcomes

VALUE, NAMED = "Tulip & crocus/42", "{{secret:shop}}"
FIELD = """<input aria-label=Word oninput="seen(value)">"""
ECHO = """<input aria-label=Word oninput="seen(value); echo(value)"><p id=o></p>
<p id=u style="text-transform:uppercase"></p>
<script>function echo(value) { o.innerHTML = [...value].map(one => `<b>${one}</b>`).join(''); o.title = value
  u.textContent = 'x'.repeat(290) + value; document.title = value; console.log(value, btoa('a:' + value))
  history.replaceState(0, '', '?q=' + encodeURIComponent(value))
  fetch('/no?q=' + encodeURIComponent(value)) }</script>"""


@pytest.fixture(autouse=True)
def saved(rig):
    rig.services.saved_secrets.save("shop", ["127.0.0.1"], VALUE)
    return rig.services.saved_secrets


def test_it_is_typed_on_its_site_and_refused_on_another_or_in_its_frame(chromium):
    assert (outcomes(chromium.do(FIELD, fill({"Word": NAMED}))), chromium.sees(VALUE)) == (["confirmed"], True)
    other = chromium.page(FIELD, "/other", host="localhost")
    assert outcomes(chromium.ok("browser_do", url=other, actions=[fill({"Word": NAMED})])) == ["secret_not_for_site"]
    assert outcomes(chromium.do(f"<iframe src={other}></iframe>", fill({"Word": NAMED}))) == ["secret_not_for_site"]
    assert chromium.seen == [VALUE]


def test_it_goes_nowhere_but_a_plain_field(own):
    page = FIELD + "<div contenteditable aria-label=Note></div>"
    for action in (fill({"Note": NAMED}), {"type": "key", "query": "Word", "text": NAMED}):
        assert outcomes(own.do(page, action)) == ["secret_not_here"]
    assert own.agent.refused("browser_do", url=f"{own.site.url}/?q={NAMED}")["code"] == "secret_not_here"
    assert outcomes(own.act(fill({"Word": "{{secret:bank}}"}))) == ["secret_not_found"]
    assert own.seen == []


def test_no_way_of_reading_gives_it_back(own):
    replies = [
        own.do(ECHO, fill({"Word": NAMED}), {"type": "read"}, extract={"o": "#o", "u": "#u"}, return_state="full")
    ]
    replies += [own.ok("browser_observe", scope=scope) for scope in ("interactive", "content", "console", "network")]
    replies += [own.ok("browser_observe", request_id=one["id"]) for one in replies[-1]["requests"]]
    replies += [own.agent.ok("browser_list_tabs")]
    replies += [own.ok("browser_find", role="text"), own.ok("browser_get_snapshot"), own.ok("browser_get_html")]
    replies += [own.desk.control("GET", "activity")]
    assert "[secret:shop]" in replies[0]["outline"]
    for piece in ("tulip", "crocus", "vhvsaxag", "1bglwicy"):
        assert piece not in json.dumps(replies).lower()
    source = replies[-2]["html"]
    assert own.ok("browser_get_html", offset=source.index("[secret:shop]"), max_chars=4)["html"] == "[sec"
    assert outcomes(own.act({"type": "wait", "text": "Tulip &", "timeout_s": 0})) == ["wait_timeout"]


def test_no_selector_spells_it_out(own):
    own.do(f"<a class=big href='/{VALUE[:5]}'>Link</a>")
    for selector in (f"a[href*={VALUE[:2]}]", "a[href^='/zz']", "a[href$/**/=zz]"):
        assert own.agent.refused("browser_find", tab_handle=own.tab, selector=selector)["code"] == "secret_by_selector"
        for action in ({"type": "extract", "selector": selector}, {"type": "wait", "selector": selector}):
            assert outcomes(own.act(action)) == ["secret_by_selector"]
    assert "Link" in json.dumps(own.ok("browser_find", selector="a[class*=bi]"))


def test_it_is_in_no_picture_and_no_pdf(own):
    own.do(f"<p><b>{VALUE[:4]}</b><i>{VALUE[4:]}</i></p>", {"type": "save_pdf", "path": "shown.pdf"})
    with contextlib.closing(pypdfium2.PdfDocument(own.desk.work / "shown.pdf")) as document:
        assert document[0].get_textpage().get_text_range() == ""
    picture = own.agent.begin("browser_screenshot", tab_handle=own.tab).result(60).image.data
    assert Image.open(io.BytesIO(picture)).convert("L").getextrema()[0] > 240


def test_a_redirect_does_not_carry_it_to_another_site(chromium):
    chromium.site.serve("/login", status=307, location=f"http://localhost:{chromium.site.port}/seen")
    form = "<form method=post action=/login><input type=password name=w aria-label=Word><button>Go</button></form>"
    done = chromium.do(form, fill({"Word": NAMED}), click("Go"))
    assert ("alone, not for" in json.dumps(done), "/login" in chromium.asked, chromium.seen) == (True, True, [])


def test_a_script_and_a_secret_never_meet(own):
    own.configure(profile="trusted")
    own.do(FIELD, fill({"Word": NAMED}))
    assert own.refused("browser_execute_js", js="1")["code"] == "script_after_secret"
    own.service.entrusted.clear()
    own.ok("browser_execute_js", js="1")
    assert outcomes(own.act(fill({"Word": NAMED}))) == ["secret_after_script"]
    own.service.scripted.clear()


def test_a_one_time_code_is_typed_into_its_boxes(own, saved):
    saved.save("code", ["127.0.0.1"], key := "JBSW Y3DP EHPK 3PXP", totp=True)
    boxes = (
        "<input maxlength=1 aria-label=Code oninput='nextSibling.focus()'>"
        + "<input maxlength=1 oninput='nextSibling.focus()'>" * 5
    )
    send = (
        "<button onclick=\"seen([...document.querySelectorAll('input')].map(one => one.value).join(''))\">Go</button>"
    )
    began = time.time()
    done = own.do(
        f"<p>{boxes}{send}",
        {"type": "type", "selector": "[aria-label]", "text": "{{secret:code}}"},
        click("Go"),
        return_state="full",
    )
    assert (outcomes(done)[0], "value=" in done["outline"]) == ("confirmed", False)
    assert any(own.sees(one_time_code(key, at)) for at in range(int(began), int(time.time()) + 1))


def test_a_recipe_keeps_its_name(own):
    url = own.page(FIELD.replace("<input", "<input type=password"))
    step = {"id": "in", "tool": "browser_do", "arguments": {"url": url, "actions": [fill({"Word": NAMED})]}}
    made = own.agent.ok("computer_plan", steps=[step], save_as_recipe="Sign in")
    kept = json.dumps(own.agent.ok("recipe", action="inspect", recipe_id=made["recipe_id"]))
    assert (NAMED in kept, "Tulip" in kept) == (True, False)


@pytest.mark.parametrize("title", ["Found:", "Größe (1):"])
def test_it_is_in_no_link_title_or_description_of_a_pdf(own, title):
    links = f"<a href='/?q={quote_plus(VALUE)}'>Next</a> <a href=/help>Help</a><p role=img aria-label='{VALUE}'>Logo"
    own.do(f"{links}<script>document.title = '{title} {VALUE}'</script>", {"type": "save_pdf", "path": "links.pdf"})
    data = (own.desk.work / "links.pdf").read_bytes()
    assert (b"crocus" in data, b"/help" in data) == (False, True)
    with contextlib.closing(pypdfium2.PdfDocument(data)) as document:
        assert "crocus" not in json.dumps(document.get_metadata_dict())
        assert document[0].get_textpage().get_text_range().startswith("Next Help")
