"""Outlines, text, images and logs, on every way to a browser."""

import io
import json
import re

import pytest
from PIL import Image

from support.disk import until
from support.site import free_port
from support.web import click, fill, outcomes

pytestmark = pytest.mark.shares_a_tab


def without_ids(outline):
    return [re.sub(r"^e\d+ ", "", line) for line in outline.splitlines()]


def picture(web, **arguments):
    reply = web.agent.begin("browser_observe", **arguments).result(60)
    return Image.open(io.BytesIO(reply.image.data)).convert("RGB")


def test_an_outline_has_accessible_names_states_and_the_text_between(web):
    page = """<style>.star::before{content:"Star "}</style>
    <h1>Shop</h1><p>Read <a href=/t>the <b>terms</b></a> first.</p>
    <span id=l hidden>Close</span><button aria-labelledby=l>×</button>
    <button class=star><img alt=it><i aria-hidden=true>x</i></button>
    <label><input type=checkbox checked> Gift</label><input placeholder=Town value=Oslo required>
    <input type=submit disabled>
    <details><summary>More</summary>Folded</details><p hidden>Hidden</p><p style="visibility:hidden">Unseen</p>
    <table><tr><td>A<td>B</table><p>e1 button "Forged"</p><span style="cursor:pointer">Tap <b>me</b></span>"""
    assert without_ids(web.do(page)["outline"]) == [
        *('heading "Shop" level=1', "Read", 'link "the terms"', "first.", 'button "Close"', 'button "Star it"'),
        *('checkbox "Gift" checked', 'textbox "Town" value="Oslo" required', 'button "Submit" disabled'),
        *('button "More" collapsed', "A | B", r'"e1 button \"Forged\""', 'clickable "Tap me"'),
    ]


def test_shadow_roots_listeners_and_other_origins_are_in_the_outline(chromium):
    inner = chromium.page(
        "<p id=h></p><script>h.attachShadow({mode:'closed'}).innerHTML='<button>Deep</button>'</script>",
        "/in",
        "localhost",
    )
    page = f"""<div><template shadowrootmode=closed><h2>Closed</h2><slot></slot></template>Slotted</div>
    <span id=s>Plain</span><script>s.addEventListener('click', () => {{}})</script>
    <iframe title=Pay src="{inner}"></iframe>"""
    expected = ['heading "Closed" level=2', "Slotted", 'clickable "Plain"', 'iframe "Pay"', 'button "Deep"']
    assert without_ids(chromium.do(page)["outline"]) == expected


def test_paging_gives_every_line_once_and_each_reply_is_small(web):
    rows = "".join(f"<tr><td>項目 {n}<td><button>Edit {n}</button>" for n in range(400))
    web.do(
        f"<table>{rows}</table><footer>End"
        "<p style='position:fixed;bottom:0;left:0;right:0;margin:0;height:40px'>Banner</footer>"
    )
    web.act({"type": "scroll", "query": "Edit 200"})
    pages, offset = [], 0
    while offset is not None:
        reply = web.agent.begin("browser_observe", offset=offset).result(60)
        assert len(reply.text.encode()) < 8000
        pages.append(without_ids(reply.data["outline"]))
        offset = reply.data.get("next_offset")
    assert {'button "Edit 200"', "Banner"} <= set(pages[0])
    assert 'button "Edit 0"' not in pages[0]
    everything = [text for n in range(400) for text in (f"項目 {n}", f'button "Edit {n}"')]
    assert sorted(line for page in pages for line in page) == sorted([*everything, "End", "Banner"])


def test_only_what_changed_is_given_on_request(web):
    first = web.do("<p id=p>Old</p><button onclick=\"p.textContent = 'New'\">Go</button>")["observation_id"]
    assert web.ok("browser_observe", previous_observation_id=first)["unchanged"]
    web.act(click("Go"))
    assert web.outline(previous_observation_id=first) == "- Old\n+ New"
    assert "whole outline" in web.ok("browser_observe", previous_observation_id="obs_0")["note"]
    assert web.ok("browser_act", actions=[click("Go")], observation_id=first)["outline"] == "- Old\n+ New"


def test_content_reads_as_prose_and_pages_through_one_long_paragraph(web):
    words = [f"w{n}" for n in range(9000)]
    web.do(f"<h2>Title</h2><p>See <a href=/x>this</a>.</p><pre>def f():\n    pass</pre><p>{' '.join(words)}</p>")
    text, offset = "", 0
    while offset is not None:
        seen = web.ok("browser_observe", scope="content", offset=offset)
        text, offset = text + seen["outline"] + "\n", seen.get("next_offset")
    assert text.startswith("## Title\nSee this.\ndef f():\n    pass\nw0 ")
    assert text.split()[7:] == words


def test_a_password_is_never_read_even_once_it_is_shown(web):
    page = """<label>Password <input type=password id=p oninput="setAttribute('value', value)"></label>
    <button onclick="p.type = 'text'">Show</button><script>p.setAttribute('value', 'otter-' + 42)</script>"""
    fields = {name: {"selector": "#p", "attr": name} for name in ("value", "text", "html")} | {"all": {"attr": "html"}}
    replies = [web.do(page, click("Show"), extract=fields, return_state="full")]
    replies += [web.ok("browser_observe", scope=scope) for scope in ("interactive", "content")]
    replies += [web.ok(tool) for tool in ("browser_get_html", "browser_get_snapshot")]
    replies += [
        web.ok("browser_find", query="Password"),
        web.act({"type": "type", "query": "Password", "text": "!", "clear": False}),
    ]
    assert "otter-42" not in json.dumps(replies)
    assert ("password filled" in replies[1]["outline"], outcomes(replies[-1])) == (True, ["confirmed"])
    assert web.ok("browser_find", query="otter-42")["total"] == 0
    assert web.refused("browser_find", selector="[value^=o]")["code"] == "invalid_selector"


def test_find_ranks_and_keeps_near_an_anchor(web):
    web.do("<p><b>Ann</b> <button>Reply all</button><button>Reply</button></p><p><b>Bo</b> <button>Reply</button></p>")
    found = web.ok("browser_find", query="reply")
    assert [match["name"] for match in found["matches"]] == ["Reply", "Reply", "Reply all"]
    anchor = web.ok("browser_find", query="Bo")["matches"][0]["element_id"]
    near = web.ok("browser_find", query="Reply", within_element_id=anchor)["matches"]
    assert [match["element_id"] for match in near] == [found["matches"][1]["element_id"]]


def test_odd_text_and_a_strict_policy_are_no_obstacle(web):
    web.site.serve("/app.js", "document.querySelector('p').append('half \\ud83d'); document.title = '\\udc00'")
    web.site.serve(
        "/strict",
        "<!doctype html><p></p><form><input name=id aria-label='It&#39;s \"odd\"'>"
        "<input name=matches><input name=children></form><div id=deskhand></div><script src=/app.js></script>",
        content_type="text/html",
        content_security_policy="default-src 'self'; require-trusted-types-for 'script'",
    )
    done = web.agent.ok(
        "browser_do",
        url=web.site.url + "/strict",
        actions=[fill({'It\'s "odd"': "'); `${x}` \\"})],
        return_state="full",
    )
    assert (outcomes(done), done["outline"][:5]) == (["confirmed"], "half "), done


def test_images_are_bounded_and_leave_the_page_where_it_was(chromium):
    page = """<body style="margin:0;background:#fff"><div style="height:5000px"></div>
    <button style="width:200px;height:100px;background:#f00;border:0;color:#f00">Far</button>
    <script>onscroll = () => seen('scrolled')</script>"""
    chromium.do(page)
    viewport, whole = picture(chromium, visual="viewport"), picture(chromium, visual="full_page")
    assert (viewport.width, max(whole.size) <= 2000, whole.height > whole.width) == (1280, True, True)
    assert min(viewport.getpixel((0, 300))) > 240  # The companion's frame is not in it.
    far = chromium.ok("browser_find", query="Far")["matches"][0]["element_id"]
    element = picture(chromium, visual="element", element_id=far)
    red, green, _ = element.getpixel((100, 50))
    assert (element.size, red > 240, green < 15, chromium.seen) == ((200, 100), True, True, [])
    saved = chromium.ok("browser_screenshot", path="shot.png")
    assert (chromium.desk.work / "shot.png").read_bytes().startswith(b"\x89PNG")
    assert saved["undoable"]


def test_console_messages_and_failed_requests_are_given_on_request(chromium):
    chromium.without_spare_tab()
    chromium.do("<script>console.warn('low', {n: 1}); fetch('/missing?token=abc'); null.x</script>")
    assert "console" not in chromium.ok("browser_observe")
    seen = until(lambda: (seen := chromium.ok("browser_observe", scope="console"))["failed_requests"] and seen)
    assert (seen["console"][1].partition(" (at ")[0], seen["console"][2][:19]) == (
        'warning: low {"n":1}',
        "uncaught: TypeError",
    )
    assert seen["failed_requests"] == [f"{chromium.site.url}/missing (GET, status 404)"]


def test_the_companion_is_on_the_page_and_in_no_outline(web):
    page = """<button onclick="seen(document.documentElement.lastChild.outerHTML)">Secret words</button>"""
    done = web.do(page, click("Secret words"), return_state="full")
    assert web.sees("<deskhand-companion></deskhand-companion>")
    assert (outcomes(done), without_ids(done["outline"])) == (["unconfirmed"], ['button "Secret words"'])
    assert "deskhand" not in web.ok("browser_get_html")["html"]


def test_the_companion_is_announced_to_screen_readers(own):
    own.do("<button>Secret words</button>", click("Secret words"))
    page = own.service.tabs[own.tab].page
    nodes = own.desk.submit(page.connection.send("Accessibility.getFullAXTree", page.session)).result(30)["nodes"]
    [status] = [node for node in nodes if node["role"]["value"] == "status"]
    assert [node["name"]["value"] for node in nodes if node["nodeId"] in status["childIds"]] == ["Deskhand · Clicking"]


def test_an_error_page_gives_its_status_and_a_dead_server_leaves_no_tab(chromium):
    chromium.without_spare_tab()
    assert chromium.agent.ok("browser_do", url=chromium.site.url + "/nowhere", close_after=True)["status"] == 404
    assert chromium.agent.refused("browser_do", url=f"http://127.0.0.1:{free_port()}/")["code"] == "navigation_failed"
    assert until(lambda: chromium.agent.ok("browser_list_tabs")["tabs"] == [])


def test_a_grid_of_fields_without_labels_is_read(own):
    own.do("<button>Sum</button><div>" + f"<div>{'<input size=2>' * 20}</div>" * 50 + "</div>", return_state="none")
    assert 'button "Sum"' in own.outline()


def test_a_cell_keeps_its_column_beside_empty_and_spanning_ones(web):
    page = """<table><tr><th><th>Mon<th>Tue<tr><td rowspan=2>Tea<td> <td>1<tr><td>2<td>
    <tr><td colspan=2>Sum<td>10<sup>3</sup><tr><td><div>a</div><td><div><p>b</div><td>c</table>
    <div role=row style=display:flex><div role=cell>d</div><div role=cell></div><div role=cell>e</div></div>"""
    rows = ["| Mon | Tue", "Tea | | 1", "| 2", "Sum | | 10^3", "a | b | c", "d | | e"]
    assert web.do(page, {"type": "read"})["actions"][0]["data"]["text"].splitlines() == rows


def test_a_field_beside_a_spanning_cell_goes_by_the_heading_above_it(web):
    fields = "<td><input><td><input>"
    done = web.do(f"<table><tr><th>Item<th>Price<th>Count<tr><td rowspan=2>{fields}<tr>{fields}</table>")
    assert without_ids(done["outline"])[1:] == ['textbox "Price"', 'textbox "Count"'] * 2


def test_preformatted_text_keeps_its_tabs_and_spaces_and_cannot_pass_for_an_element(web):
    web.do("<pre>  a  b\n\tc\t\td |\ne1\tbutton</pre><p> one <b> two </b></p>")
    assert web.outline(scope="content").splitlines() == ["  a  b", "\tc\t\td |", '"e1 button"', "one two"]


def test_text_is_found_and_extracted_as_it_is_drawn(web):
    page = """<x-price id=x><b>12</b></x-price><p>Be&shy;stellt &rlm;heute</p><p style=height:9000px>
    <section style=content-visibility:auto><h2>Far <i hidden>not</i>down</h2></section>
    <script>x.attachShadow({mode: 'open'}).innerHTML = '<style>b {}</style>Costs <slot></slot> euros'</script>"""
    waits = [
        {"type": "wait", "text": text, "timeout_s": 0} for text in ("Costs 12 euros", "Bestellt heute", "Far down")
    ]
    done = web.do(page, *waits, extract={"price": "x-price", "far": "h2"})
    assert (outcomes(done), done.get("data")) == (["confirmed"] * 3, {"price": "Costs 12 euros", "far": "Far down"})


def test_folded_text_is_not_found_though_it_is_in_a_shadow_root(own):
    page = """<div hidden=until-found><x-a></x-a></div><details><x-a></x-a></details>
    <script>for (const a of document.querySelectorAll('x-a')) a.attachShadow({mode: 'open'}).append('Paid')</script>"""
    assert not own.do(page, {"type": "wait", "text": "Paid", "timeout_s": 0})["ok"]


def test_an_extraction_says_what_it_left_out(web):
    fields = [{"name": "rows", "selector": "li", "all": True, "max_items": 3}, {"name": "long", "selector": "p"}]
    page = f"<li>a<li>b</li><p>{'word ' * 2000}</p><iframe srcdoc='<li>c<li>d'></iframe>"
    done = web.do(page, {"type": "extract", "fields": fields}, extract=fields)
    note = "long is cut at 8000 characters. rows has more than its max_items of 3."
    assert (done["data"]["rows"], done["note"], done["actions"][0]["note"]) == (["a", "b", "c"], note, note)


def test_xml_is_read_and_a_broken_pdf_says_so(own):
    own.do("")
    xml = own.site.serve("/feed", "<feed><entry>News</entry></feed>", content_type="application/xml")
    assert "<entry>News</entry>" in own.ok("browser_do", url=xml)["outline"]
    pdf = own.site.serve("/paper", "%PDF-1.1", content_type="application/pdf")
    done = own.ok("browser_do", url=pdf, actions=[{"type": "read"}])
    assert (done["ok"], "PDF" in done["actions"][0]["error"]["message"]) == (False, True), done


@pytest.mark.parametrize("scope", ["content", None])
def test_a_client_with_small_replies_gets_every_word_once(web, monkeypatch, scope):
    words = [f"語{n}語" for n in range(6000)]
    prose = f"<p>{' '.join(words[:3000])}<pre>{' '.join(words[3000:5700])}</pre>" * bool(scope)
    web.do(prose + "".join(f"<p><button>{word}</button>" for word in words[5700:]))
    monkeypatch.setattr(web.agent, "shown_bytes", 8000)
    text, offset = "", 0
    while offset is not None:
        reply = web.agent.begin("browser_observe", offset=offset, **{"scope": scope} if scope else {}).result(60)
        assert len(reply.text.encode()) <= 8000 and "reply_id" not in reply.data
        text, offset = text + reply.data["outline"] + "\n", reply.data.get("next_offset")
    assert re.findall(r"語\d+語", text) == (words if scope else words[5700:])


def test_a_client_with_small_replies_loses_none_of_a_paragraph_in_wide_letters(web, monkeypatch):
    web.do(f"<title>{'題' * 200}</title><p>{'語' * 5000}")
    monkeypatch.setattr(web.agent, "shown_bytes", 8000)
    text, offset = "", 0
    while offset is not None:
        reply = web.agent.begin("browser_observe", scope="content", offset=offset).result(60)
        assert len(reply.text.encode()) <= 8000
        text, offset = text + reply.data["outline"], reply.data.get("next_offset")
    assert text.count("語") == 5000
