"""Targets, input and outcomes, on every way to a browser."""

import asyncio
import threading
from urllib.parse import parse_qs

import pytest

from support.disk import put
from support.web import click, fill, outcomes

pytestmark = pytest.mark.shares_a_tab
SLOPPY = """<form method=post action=/seen>
<div><label>Full name</label><input name=a></div>
<table><tr><td>Town:<td><input name=b><tr><td>Newsletter<td><input type=checkbox name=c></table>
<p>Phone <input name=d> Fax <input name=e></p>
<div><input name=f placeholder=" "><label>Floating</label></div>
<p><input type=checkbox name=g> Red <input type=checkbox name=h> Blue</p>
<label>Born <input type=date name=i></label>
<label>Size <select name=j><option>Small<option value=l>Large</select></label>
<fieldset><legend>Delivery</legend><label><input type=radio name=k value=s checked>Slow</label>
<label><input type=radio name=k value=f>Fast</label></fieldset>
<input type=checkbox id=l name=l style="display:none"><label for=l>Styled</label>
<textarea name=m aria-label=Note>old</textarea><label>Count <input type=number name=n value=9></label>
<button>Send</button></form>"""


def test_a_sloppy_form_is_filled_by_the_words_beside_its_fields(web):
    values = {"Full name": "Zoë 😀", "Town": "Oslo", "Newsletter": True, "Fax": "2", "Phone": "1", "Floating": "x"}
    values |= {"Blue": True, "Born": "1990-02-03", "Size": "large", "Delivery": "Fast", "Styled": True}
    done = web.do(SLOPPY, fill(values | {"Note": "a\nb", "Count": 3}), click("Send", expect={"text": "Thank you"}))
    assert outcomes(done) == ["confirmed", "confirmed"], done
    assert {name: value for name, [value] in parse_qs(web.seen[0]).items()} == {
        "a": "Zoë 😀",
        "b": "Oslo",
        "c": "on",
        "d": "1",
        "e": "2",
        "f": "x",
        "h": "on",
        "i": "1990-02-03",
        "j": "l",
        "k": "f",
        "l": "on",
        "m": "a\r\nb",
        "n": "3",
    }


def test_a_value_that_is_not_kept_fails_and_one_that_is_reshaped_says_so(web):
    page = """<input aria-label=Short maxlength=3><input aria-label=Loud oninput="value=value.toUpperCase()">
    <input aria-label=Day type=date><select aria-label=Size><option>Small</select><input aria-label=Fixed readonly>"""
    done = web.do(page, fill({"Loud": "abc"}), fill({"Loud": "A", "Short": "abcdef"}), click("Never"))
    assert outcomes(done) == ["page_reacted", "value_not_kept"]
    assert (done["ok"], done["automatic_retry"], done["actions"][1]["error"]["filled"]) == (False, False, ["Loud"])
    assert "YYYY-MM-DD" in web.act(fill({"Day": "3 May"}))["actions"][0]["error"]["message"]
    assert "Small" in web.act(fill({"Size": "Huge"}))["actions"][0]["error"]["message"]
    assert outcomes(web.act(fill({"Fixed": "x"}, wait_s=0))) == ["element_disabled"]


def test_typing_appends_clears_and_reaches_a_rich_editor(web):
    page = """<input aria-label=Mail type=email value=a@b><div contenteditable aria-label=Body><p>old</p></div>
    <form action=/found><input name=q aria-label=Search></form>"""
    done = web.do(
        page,
        {"type": "type", "query": "Mail", "text": ".no", "clear": False},
        {"type": "type", "query": "Body", "text": "new <b>text</b>"},
        return_state="full",
    )
    assert 'value="a@b.no"' in done["outline"]
    assert 'value="new <b>text</b>"' in done["outline"]
    web.page("Results", "/found")
    typed = [{"type": "type", "query": "Mail", "text": ""}, {"type": "type", "query": "Search", "text": "otter"}]
    done = web.act(*typed, {"type": "key", "key": "Enter"})
    assert outcomes(done) == ["confirmed", "confirmed", "page_reacted"]
    assert (done["url"].endswith("/found?q=otter"), done["outline"]) == (True, "Results")


def test_the_real_control_and_the_exact_name_win(web):
    page = """<h2>Save</h2><button onclick="seen('draft')">Save draft</button>
    <div onclick="0" style="padding:40px"><button onclick="seen('save')">Save</button></div>
    <p>Read <span id=s>the terms</span> first</p><script>s.addEventListener('click', () => seen('span'))</script>"""
    web.do(page, click("Save"), click("the terms"))
    assert web.sees("save", "span")


def test_a_button_that_appears_a_moment_later_beats_a_partial_match(web):
    page = """<button onclick="setTimeout(() => later.hidden = false, 300); this.after('…')">Open</button>
    <button onclick="seen('all')">Reply all</button><button id=later hidden onclick="seen('one')">Reply</button>"""
    web.do(page, click("Open"), click("Reply"))
    assert web.sees("one")


def test_a_tie_is_refused_until_its_surroundings_settle_it(web):
    rows = "".join(
        f"<tr><td>{n}<td><button onclick=\"seen('{n}');this.after('.')\">Edit</button>" for n in ("Ann", "Bo")
    )
    flat = "".join(
        f"<h2>{n}</h2><button onclick=\"seen('{n}');this.after('.')\">Go</button>" for n in ("Shipping", "Billing")
    )
    tie = web.do(f"{flat}<table>{rows}<tr><td>Cy<td><button>Delete</button></table>", click("Edit"))
    assert [one["context"].split(" | ")[0] for one in tie["actions"][0]["error"]["candidates"]] == ["Ann", "Bo"]
    web.act(click("Edit", within="Bo"), click("Go", intent="the shipping step"))
    assert web.sees("Bo", "Shipping")
    assert outcomes(web.act(click("Delete", within="Ann", wait_s=0))) == ["target_not_found"]


def test_a_dead_click_is_unconfirmed_on_a_page_that_ticks(web):
    page = """<p id=fast></p><p id=slow></p><p id=out></p><style>button:hover{color:red}</style>
    <button onmouseenter="className='lit'" onfocus="out.title='x'">Dead</button>
    <button onclick="setTimeout(() => out.textContent = 'Done', 150)">Late</button>
    <button onclick="fast.textContent = 'Reset'">Same place</button>
    <script>setInterval(() => fast.textContent = Date.now(), 40); setInterval(() => slow.append('.'), 500)</script>"""
    done = web.do(page, click("Dead"), click("Late"), click("Same place"), click("Dead"))
    assert outcomes(done) == ["unconfirmed", "page_reacted", "page_reacted", "unconfirmed"]


def test_an_expectation_must_come_true_and_must_be_news(web):
    page = "<p>Saved</p><button>Dead</button><button onclick=this.remove()>Go</button>"
    done = web.do(
        page,
        click("Dead", expect={"text": "Saved"}),
        click("Go", expect={"gone": True}),
        click("Dead", expect={"text": "Sent"}, timeout_s=0.2),
    )
    assert outcomes(done) == ["unconfirmed", "confirmed", "expectation_not_met"]


def test_a_form_that_will_not_be_sent_says_why(web):
    done = web.do("<form><label>Mail <input required></label><button>Send</button></form>", click("Send"))
    assert outcomes(done) == ["unconfirmed"]
    assert "not sent. Mail" in done["actions"][0]["note"]


def test_what_is_covered_or_disabled_is_named_and_not_clicked(web):
    page = """<fieldset disabled><button>Pay</button></fieldset><button onclick="seen('under')">Save</button>
    <div style="position:fixed;inset:0" onclick="seen('veil')"></div>
    <div role=dialog style="position:fixed;top:300px">Cookie notice</div>"""
    error = web.do(page, click("Save"))["actions"][0]["error"]
    assert (error["code"], error["covered_by"]) == ("element_covered", '"Cookie notice"')
    assert (outcomes(web.act(click("Pay"))), web.seen) == (["element_disabled"], [])


def test_an_old_id_never_hits_another_element(web):
    page = """<ul><li><span id=a>Ann</span>
    <button onclick="seen(a.textContent); a.textContent = 'Bo'">Delete</button></ul>
    <p><button onclick="textContent += '+'">More</button></p>"""
    web.do(page)
    delete, more = web.id_of("Delete"), web.id_of("More")
    done = web.act(*(click(element_id=one) for one in (more, more, delete, delete)))
    assert outcomes(done) == ["page_reacted"] * 3 + ["stale_element"]
    assert (done["actions"][3]["error"]["name"], web.sees("Ann")) == ("Delete", True)
    web.ok("browser_do", url=web.page(page, "/again"))
    assert outcomes(web.act(click(element_id=more))) == ["stale_element"]


def test_repeating_what_changes_nothing_is_stopped(web):
    web.configure(no_progress_limit=2)
    done = web.do("<button>Dead</button><button onclick=this.after('.')>Live</button>", *[click("Dead")] * 3)
    assert outcomes(done) == ["unconfirmed", "unconfirmed", "no_progress"]
    assert outcomes(web.act(click("Live"), click("Dead"))) == ["page_reacted", "unconfirmed"]


def test_a_list_that_the_page_draws_itself_is_chosen_from(web):
    page = """<div role=combobox aria-label=Fruit id=c tabindex=0 onclick="l.hidden = false">None</div>
    <ul role=listbox id=l hidden onclick="c.textContent = event.target.textContent; hidden = true">
    <li role=option>Apple<li role=option>Pear</ul>"""
    done = web.do(page, {"type": "select", "query": "Fruit", "option": "Pear"}, return_state="full")
    assert (outcomes(done), 'value="Pear"' in done["outline"]) == (["confirmed"], True)


def test_dragging_works_natively_and_by_mouse_events(web):
    page = """<p draggable=true ondragstart="event.dataTransfer.setData('text', 'card')">Card</p>
    <p ondragover="event.preventDefault()"
    ondrop="event.preventDefault(); seen(event.dataTransfer.getData('text')); this.append('!')">Bin</p>
    <p onmousedown="event.preventDefault(); from = event.clientY; onmouseup = null;
    document.onmouseup = e => { seen(Math.round(e.clientY - from)); this.append('!') }">Knob</p>"""
    done = web.do(
        page, {"type": "drag", "query": "Card", "to_query": "Bin"}, {"type": "drag", "query": "Knob", "dy": 80}
    )
    assert (outcomes(done), web.sees("card", "80")) == (["page_reacted"] * 2, True)


def test_waits_and_extraction(web):
    page = """<p id=spin>Loading</p><ul id=u></ul><script>setTimeout(() => { spin.remove();
    u.innerHTML = '<li><a href=/a>One</a><li><a href=/b>Two</a>' }, 200)</script>"""
    fields = [{"name": "names", "selector": "li", "all": True}, {"name": "first", "selector": "a", "attr": "href"}]
    done = web.do(
        page,
        {"type": "wait", "for": "element_removed", "selector": "#spin"},
        {"type": "wait", "for": "text", "text": "two"},
        {"type": "wait", "for": "network_idle"},
        {"type": "wait", "for": "selector", "selector": "table", "timeout_s": 0.1, "required": False},
        {"type": "extract", "fields": fields},
        {"type": "extract", "selector": "li["},
    )
    assert outcomes(done) == [*["confirmed"] * 3, "unconfirmed", "confirmed", "invalid_selector"]
    assert done["actions"][4]["data"] == {"names": ["One", "Two"], "first": web.site.url + "/a"}


def test_a_list_that_draws_only_what_is_in_view_is_scanned(web):
    page = """<div id=box style="height:200px;overflow:auto">
    <div id=all style="height:1500px;position:relative"></div></div>
    <script>(box.onscroll = () => { const first = Math.floor(box.scrollTop / 50); all.innerHTML = [0, 1, 2, 3]
    .map(n => `<div class=row style="position:absolute;top:${(first + n) * 50}px">${first + n}</div>`)
    .join('') })()</script>"""
    done = web.do(page, {"type": "scan", "item_selector": ".row", "wait_s": 0.2})
    assert [item["text"] for item in done["actions"][0]["data"]] == list(map(str, range(30)))


def test_a_comment_is_posted_under_the_right_entry(web):
    entry = """<article><p>{}</p><textarea></textarea><button onclick="const box = previousElementSibling;
    seen(parentNode.firstChild.textContent + box.value);
    this.after(box.value); box.value = ''">Post</button></article>"""
    done = web.do(
        entry.format("First") + entry.format("Second"), {"type": "post", "text": " agreed", "within": "Second"}
    )
    assert (outcomes(done), web.sees("Second agreed")) == (["confirmed"], True)


def test_a_workspace_file_is_uploaded_and_no_other(web):
    (web.desk.work / "note.txt").write_text("hello")
    (web.desk.home / "private.txt").write_text("no")
    page = '<label>Attach <input type=file hidden onchange="files[0].text().then(seen)"></label>'
    done = web.do(page, {"type": "upload", "query": "Attach", "path": "note.txt"})
    assert (outcomes(done), web.sees("hello")) == (["confirmed"], True)
    refusal = web.refused("browser_upload_artifact", css_selector="input", path=str(web.desk.home / "private.txt"))
    assert refusal["outcome"] == "not_executed"


def test_a_button_that_asks_for_a_file_is_given_one(chromium):
    (chromium.desk.work / "note.txt").write_text("hello")
    page = (
        '<button onclick="f.click()">Choose</button><input id=f type=file hidden onchange="files[0].text().then(seen)">'
    )
    done = chromium.do(page, click("Choose"), {"type": "upload", "query": "Choose", "path": "note.txt"})
    assert ("Use upload" in done["actions"][0]["note"], chromium.sees("hello")) == (True, True)


def test_input_is_trusted_and_reaches_frames_and_closed_roots(chromium):
    inner = """<div style="height:900px"></div><input aria-label=Card id=c>
    <button onclick="seen(c.value + event.isTrusted); this.after('paid')">Pay</button>"""
    page = f"""<div style="height:2000px"></div><iframe src="{chromium.page(inner, "/inner", "localhost")}"></iframe>
    <div id=host></div><script>const root = host.attachShadow({{mode: 'closed'}});
    root.innerHTML = '<button>Hidden</button>';
    root.firstChild.onclick = event => {{ seen(event.isTrusted); root.append('!') }}</script>"""
    done = chromium.do(page, fill({"Card": "42"}), click("Pay"), click("Hidden"))
    assert (outcomes(done), chromium.sees("42true", "true")) == (["confirmed", "page_reacted", "page_reacted"], True)


def test_a_frame_of_the_same_origin_is_part_of_the_page(web):
    inner = web.page(
        '<input aria-label=Code id=c><button onclick="parent.out.textContent = c.value">Use</button>', "/in"
    )
    done = web.do(
        f'<p id=out></p><iframe src="{inner}"></iframe>', fill({"Code": "77"}), click("Use"), return_state="full"
    )
    assert (outcomes(done), done["outline"].splitlines()[0]) == (["confirmed", "page_reacted"], "77")


def test_hover_keys_and_coordinates(chromium):
    page = """<style>#m a{display:none} #m:hover a{display:block} body{margin:0}</style>
    <canvas width=200 height=100 onclick="seen(event.offsetX + ',' + event.offsetY)"></canvas>
    <div id=m>Menu <a href=#item onclick="seen('item')">Item</a></div>
    <script>onkeydown = event => event.key == 'k' && event.ctrlKey && m.append('!')</script>"""
    hover, key = {"type": "hover", "query": "Menu"}, {"type": "shortcut", "key": "Ctrl+K"}
    done = chromium.do(
        page, hover, click("Item"), click(x=30, y=40), key, {"type": "key", "key": "v", "modifiers": "cmd"}
    )
    assert outcomes(done) == ["confirmed", "page_reacted", "unconfirmed", "page_reacted", "profile_denied"]
    assert chromium.sees("item", "30,40")


def test_a_press_that_would_land_elsewhere_is_swallowed(chromium):
    page = """<button id=b onmouseenter="onmouseenter = null; before(trap); trap.hidden = false" onclick="seen('right')"
    style="display:block">Go</button><button id=trap hidden onclick="seen('wrong')" style="width:100%">Trap</button>"""
    chromium.do(page, click("Go"))
    assert chromium.sees("right")


def test_a_dialog_waits_for_a_decision(chromium):
    done = chromium.do("<button onclick=\"seen(prompt('Name?'))\">Go</button>", click("Go"), click("Go"))
    assert (outcomes(done), done["dialog"]) == (["page_reacted", "dialog_open"], {"type": "prompt", "message": "Name?"})
    assert chromium.ok("browser_observe")["dialog"]["message"] == "Name?"
    done = chromium.act({"type": "dialog", "decision": "accept", "prompt_text": "Ann"})
    assert ("dialog" in done, chromium.sees("Ann")) == (False, True)


def test_in_safari_a_dialog_is_dismissed_unless_the_next_action_accepts_it(safari):
    done = safari.do("<button onclick=\"seen(confirm('Sure?'))\">Go</button>", click("Go"))
    assert done["dialog"] == {"type": "confirm", "message": "Sure?", "accepted": False}
    assert outcomes(safari.act(click("Go"), {"type": "dialog", "decision": "accept"})) == ["page_reacted", "confirmed"]
    assert safari.sees("false", "true")


def test_a_new_tab_is_reported(web):
    other = web.page("<h1>Other</h1>", "/other")
    web.do(
        f'<a href="{other}" target=_blank onclick="event.stopPropagation()">Link</a>'
        "<button onclick=\"window.open('/other')\">Pop</button>"
    )
    for name in ("Link", "Pop"):
        done = web.act(click(name))
        assert (outcomes(done), done["url"]) == (["page_reacted"], web.site.url + "/")
        assert '"Other"' in web.outline(tab_handle=done["new_tab_handle"])


def test_a_tab_that_closes_mid_batch_keeps_what_was_done(web):
    web.do("<button onclick=\"seen('once'); this.after('.')\">Go</button>")
    running = web.agent.begin("browser_act", actions=[click("Go"), {"type": "wait", "text": "never", "timeout_s": 30}])
    assert web.sees("once")
    web.desk.control("DELETE", f"browser/tabs/{web.tab}")
    done = running.result(30).data
    assert (outcomes(done)[-1], done["automatic_retry"]) == ("tab_target_closed", False)
    assert web.refused("browser_observe")["code"] == "tab_target_closed"


def test_the_selector_tools_are_single_actions(web):
    web.do("<input id=a><button id=b onclick=\"seen(a.value); this.after('.')\">Go</button><p style=height:4000px>")
    assert outcomes(web.ok("browser_wait_for_selector", css_selector="#a")) == ["confirmed"]
    assert outcomes(web.ok("browser_type_selector", css_selector="#a", text="x'y")) == ["confirmed"]
    web.ok("browser_press_key", key="Backspace")
    assert outcomes(web.ok("browser_click_selector", css_selector="#b")) == ["page_reacted"]
    assert web.ok("browser_scroll")["actions"][0]["value"].startswith("300 of")
    assert web.sees("x'")


def test_a_download_is_saved_in_the_workspace_and_can_be_undone(own):
    own.site.serve("/file", "a,b", content_disposition='attachment; filename="report.csv"')
    assert own.do("<a href=/file>Export</a>", click("Export"))["download"] == "report.csv"
    saved = own.agent.ok("browser_wait_for_download", filename_contains="report")
    assert (path := own.desk.work / "downloads/report.csv").read_text() == "a,b"
    own.desk.undo(saved)
    assert not path.exists()
    assert own.agent.ok("browser_wait_for_download", timeout_s=0)["timed_out"]


def test_a_bad_action_stops_the_whole_batch_before_it_begins(own):
    for bad in ({"type": "click"}, {"type": "key", "key": "Hyper+x"}, {"type": "fly"}, {"type": "wait", "for": "text"}):
        refusal = own.agent.refused("browser_do", url=own.page("x"), actions=[click("Go"), bad])
        assert refusal["code"] == "invalid_arguments"
    assert own.agent.refused("browser_do", url=own.page("x"), actions=[click("Go")] * 21)["retry"] == "fix_arguments"
    assert own.asked == []


def test_a_code_goes_into_a_row_of_boxes(web):
    boxes = '<input maxlength=1 oninput="nextElementSibling?.focus()">' * 3
    assert outcomes(web.do(f"<p>Code {boxes}</p>", fill({"Code": "123"}))) == ["confirmed"]


def test_twin_days_are_told_apart_by_the_words_above_their_tables(web):
    month = """<div><div class=title>{0}</div><table><tr><td><a href=# onclick="seen('{0}')">25</a></table></div>"""
    web.do(month.format("May") + month.format("June"), click("25", intent="the day in June"))
    assert web.sees("June")


def test_a_frame_that_runs_no_scripts_can_still_be_worked(chromium):
    page = '<iframe sandbox srcdoc="<details><summary>More</summary>Inside</details>"></iframe>'
    assert outcomes(chromium.do(page, click("More"))) == ["page_reacted"]


def test_a_dialog_that_a_change_opens_is_a_reaction(chromium):
    page = "<select aria-label=Size onchange=alert(value)><option>S<option>L</select>"
    done = chromium.do(page, fill({"Size": "L"}), {"type": "dialog", "decision": "accept"})
    assert (outcomes(done), done["actions"][1]["value"]) == (["page_reacted", "confirmed"], "L")


def test_a_link_does_not_start_another_program(web):
    assert outcomes(web.do("<a href=mailto:a@example.com>Write</a>", click("Write"))) == ["scheme_not_allowed"]


def test_an_editor_that_is_a_whole_frame_goes_by_the_words_beside_it(web):
    page = """<p>Story</p><iframe srcdoc="<body contenteditable>old</body>"></iframe>
    <input aria-label=Old onkeyup="seen(value)">"""
    done = web.do(page, fill({"Story": "new", "Old": "heard"}), return_state="full")
    assert (outcomes(done), 'textbox value="new"' in done["outline"], web.sees("heard")) == (["confirmed"], True, True)


def test_the_first_tick_of_a_slow_clock_is_no_reaction_and_an_answered_count_is(chromium):
    page = """<p id=clock>10:41</p><p id=cart>0 items</p>
    <button onclick="setTimeout(() => clock.textContent = '10:42', 250)">Coincidence</button>
    <button onclick="seen('').then(r => r.text()).then(() => setTimeout(() => cart.textContent = '1 items', 150))">
    Add</button><script>setTimeout(() => document.body.append('Ready'), 1300)</script>"""
    done = chromium.do(page, {"type": "wait", "text": "Ready"}, click("Coincidence"), click("Add"))
    assert outcomes(done) == ["confirmed", "unconfirmed", "page_reacted"]


AT = "style='position:absolute;left:{}px;top:{}px'"
LAYOUTS = {
    "one id twice": "<label for=x>Town</label><input id=x name=a><label for=x>Phone</label><input id=x name=b>",
    "columns": """<div style="display:flex;line-height:30px"><div>Town<br>Phone</div>
        <div><input name=a><br><input name=b></div></div>""",
    "placed": f"""<input name=a {AT.format(100, 100)}><input name=b {AT.format(100, 140)}>
        <span {AT.format(10, 100)}>Town</span><span {AT.format(10, 140)}>Phone</span>""",
    "hints": """<div><b>Town</b><br><small>Where you live</small><br><input name=a></div>
        <div><div>Phone</div><div>Digits only</div><input name=b></div>""",
    "links": "<p><a href=/help>Town</a> <input name=a><p>Phone <a href=/help>Why?</a> <input name=b>",
    "rows by turns": """<table><tr><td>Name<td>Age<tr><td><input><td><input>
        <tr><td>Town<td>Phone<tr><td><input name=a><td><input name=b></table>""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_field_goes_by_the_words_that_a_reader_would_pair_it_with(web, layout):
    form = f"<form method=post action=/seen>{LAYOUTS[layout]}<button>Send</button></form>"
    done = web.do(form, fill({"Town": "Oslo", "Phone": "1"}), click("Send"))
    assert (outcomes(done)[0], web.sees("a=Oslo&b=1")) == ("confirmed", True), done


def test_an_option_that_another_list_brings_is_awaited(web):
    page = """<label>Country <select onchange="setTimeout(() => town.innerHTML = '<option>-<option>Oslo', 300)">
        <option>-<option>Norway</select></label> <label>Town <select id=town onchange=seen(value)></select></label>"""
    assert outcomes(web.do(page, fill({"Country": "Norway", "Town": "Oslo"}))) == ["confirmed"]
    assert web.sees("Oslo")


@pytest.mark.parametrize("first", [{"Gift": True}, {"Size": "Large"}])
def test_a_choice_that_a_later_field_resets_is_not_confirmed(web, first):
    page = """<label><input type=checkbox id=a>Gift</label> <label>Size <select id=b><option>Small<option>Large</select>
        </label> <label>Kind <input oninput="a.checked = false; b.selectedIndex = 0"></label>"""
    error = web.do(page, fill(first | {"Kind": "Hat"}))["actions"][0]["error"]
    assert (error["code"], [error["field"]]) == ("value_not_kept", list(first))


def test_a_click_that_only_sets_a_value_is_a_reaction_and_a_link_to_nowhere_is_none(web):
    page = """<input id=n value=0><button onclick="event.stopPropagation(); n.value++">More</button>
        <a href=#>Nowhere</a><input id=clock><script>setInterval(() => clock.value = Date.now(), 20)</script>"""
    assert outcomes(web.do(page, *[click("More")] * 5, click("Nowhere"))) == ["page_reacted"] * 5 + ["unconfirmed"]


def test_a_twin_in_a_menu_that_is_put_away_is_no_tie(web):
    web.do(
        """<nav style="position:fixed;left:-300px;width:200px"><button onclick="seen('menu')">Search</button></nav>
        <button onclick="seen('page');this.after('!')">Search</button>""",
        click("Search"),
    )
    assert web.sees("page")


def test_an_intent_never_picks_what_it_rules_out(own):
    page = "".join(
        f"""<h2>{name}</h2><button onclick="seen('{name}');this.after('!')">Continue</button>"""
        for name in ("Shipping", "Billing")
    )
    done = own.do(page, click("Continue", intent="shipping"), click("Continue", intent="not billing"))
    assert (outcomes(done), own.sees("Shipping")) == (["page_reacted", "ambiguous_target"], True)


def test_a_frame_that_reloads_by_itself_is_no_reaction(chromium):
    chromium.page("<meta http-equiv=refresh content=0.3>Advert", "/advert")
    done = chromium.do("<button>Dead</button><iframe src=/advert></iframe>", click("Dead"), click("Dead"))
    assert outcomes(done) == ["unconfirmed"] * 2


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_frame_that_the_click_sends_elsewhere_is_a_reaction(chromium, host):
    there = chromium.page("There", "/there", host)
    page = f"""<a href={there}?1 target=side>Link</a><button onclick="side.location='{there}?2'">Script</button>
        <form action={there} target=side><button>Form</button></form><iframe name=side src={there}></iframe>"""
    assert outcomes(chromium.do(page, click("Link"), click("Script"), click("Form"))) == ["page_reacted"] * 3


def test_a_download_past_its_limit_is_not_saved(own, monkeypatch):
    monkeypatch.setattr("deskhand.packs.browser.chromium.own.DOWNLOAD_LIMIT", 1000)
    own.site.serve("/file", bytes(100_000), content_disposition='attachment; filename="big.bin"')
    own.do("<a href=/file>Export</a>", click("Export"))
    assert own.agent.refused("browser_wait_for_download", filename_contains="big")["code"] == "download_failed"
    assert not (own.desk.work / "downloads/big.bin").exists()


def test_a_routers_jump_that_passes_for_a_load_for_an_instant_hides_no_reaction(own, monkeypatch):
    own.do("<button onclick=this.after('.')>Go</button>")
    page = own.service.tabs[own.tab].page
    ask = page.ask

    async def jumping(frame, name, *request):
        if name == "verdict":
            monkeypatch.setattr(page, "ask", ask)
            for event in ("frameStartedLoading", "navigatedWithinDocument", "frameStoppedLoading"):
                page.track(f"Page.{event}", {}, page.session)
                if event == "frameStartedLoading":
                    await asyncio.sleep(0)
        return await ask(frame, name, *request)

    monkeypatch.setattr(page, "ask", jumping)
    assert outcomes(own.act(click("Go"))) == ["page_reacted"]


def test_the_next_action_and_a_ticked_box_wait_for_the_server(chromium):
    chromium.site.serve("/slow", lambda _: threading.Event().wait(0.2) or "")
    page = """<div id=step><input aria-label=Name><button onclick="textContent = 'Wait';
    fetch('/slow').then(() => step.innerHTML = '<input aria-label=Name>')">Next</button></div>
    <label><input type=checkbox onchange="fetch('/slow').then(() => checked = false)">Public</label>"""
    actions = fill({"Name": "A"}), click("Next"), fill({"Name": "B"}), click("Public"), fill({"Public": True})
    done = chromium.do(page, *actions, return_state="full")
    assert outcomes(done) == ["confirmed", "page_reacted", "confirmed", "unconfirmed", "value_not_kept"]
    assert 'value="B"' in done["outline"]


def test_expected_text_is_no_part_of_a_word_and_comes_with_its_line(own):
    page = "<button onclick=\"out.textContent = 'Unsaved: 11 items'\">Go</button><p id=out></p>"
    for text in ("Saved", "1 items"):
        assert outcomes(own.do(page, click("Go", expect={"text": text}, timeout_s=0.1))) == ["expectation_not_met"]
    assert own.do(page, click("Go", expect={"text": "11 item"}))["actions"][0]["value"] == "Unsaved: 11 items"


def test_a_scan_waits_at_the_end_and_keeps_rows_that_are_alike(own):
    page = "<ul id=u><li>Tea<li>Tea</ul><script>setTimeout(() => u.innerHTML += '<li>Late', 900)</script>"
    done = own.do(page, {"type": "scan", "item_selector": "li", "max_items": 3})
    assert [item["text"] for item in done["actions"][0]["data"]] == ["Tea", "Tea", "Late"]


def test_a_button_that_asks_for_one_file_is_not_given_two(own):
    paths = [put(own.desk.work / name, "x").name for name in ("a.txt", "b.txt")]
    page = "<button onclick=f.click()>Choose</button><input id=f type=file hidden>"
    assert outcomes(own.do(page, {"type": "upload", "query": "Choose", "path": paths})) == ["invalid_value"]


@pytest.mark.slow
def test_a_scan_waits_for_rows_that_are_drawn_late_and_says_where_it_began(own):
    page = """<div id=box style="height:200px;overflow:auto"><div id=all style="height:800px;position:relative"></div>
    </div><script>const draw = () => { const first = Math.floor(box.scrollTop / 50); all.innerHTML = [0, 1, 2, 3]
    .map(n => `<div class=row style="position:absolute;top:${(first + n) * 50}px;height:50px;overflow:auto">
    <div style=height:900px>${first + n}</div></div>`).join('') }
    let timer; box.onscroll = () => { clearTimeout(timer); timer = setTimeout(draw, 200) }
    box.scrollTop = 100; draw()</script>"""
    report = own.do(page, {"type": "scan", "item_selector": ".row", "max_items": 10, "wait_s": 10})["actions"][0]
    assert [item["text"] for item in report["data"]] == list(map(str, range(2, 12)))
    assert "It began 100 px down" in report["note"]


@pytest.mark.slow
def test_a_scan_does_not_claim_the_end_while_more_is_being_fetched(own):
    own.site.serve("/more", lambda _: str(answer.wait(60)))
    answer, page = threading.Event(), "<li>One<script>setInterval(() => fetch('/more'), 20)</script>"
    done = own.do(page, {"type": "scan", "item_selector": "li", "wait_s": 0}, close_after=True)
    answer.set()
    assert done["actions"][0]["note"] == "The page is still loading, so there may be more."


def test_scrolling_moves_an_open_dialog_or_the_pane_that_scrolls(web):
    pane = '<div style="height:100px;width:200px;overflow:auto"><div style=height:{}px></div></div>'
    down = {"type": "scroll", "dy": 50}
    assert web.do(pane.format(400), down)["actions"][0]["value"] == "50 of 300"
    page = f"<div style=height:5000px></div><dialog id=d>{pane.format(600)}</dialog><script>d.showModal()</script>"
    assert web.ok("browser_do", url=web.page(page, "/terms"), actions=[down])["actions"][0]["value"] == "50 of 500"


def test_a_button_under_a_sticky_column_is_scrolled_clear_of_it(chromium):
    page = """<div id=box style="overflow:auto;width:400px;display:flex">
    <div style="position:sticky;left:0;flex:0 0 150px;background:red">Name</div>
    <button onclick="this.remove()">Edit</button><div style="flex:0 0 2000px"></div></div>
    <script>box.scrollLeft = 1000</script>"""
    assert outcomes(chromium.do(page, click("Edit"))) == ["page_reacted"]


def test_a_drag_is_not_dropped_on_what_lies_where_its_destination_is_scrolled_to(web):
    zone = '<div style=height:{}px ondragover="event.preventDefault()" ondrop="append(\' got it\')">{}</div>'
    page = f"""<div style="height:200px;overflow:auto"><div draggable=true style=margin-bottom:300px>Card</div>
    {zone.format(20, "Done")}</div>{zone.format(400, "Bin")}"""
    done = web.do(page, {"type": "drag", "query": "Card", "to_query": "Done"}, return_state="full")
    assert (outcomes(done), "got it" in done["outline"]) == (["outside_viewport"], False)


def test_one_dialog_may_follow_another_and_a_prompt_keeps_what_it_offers(chromium):
    page = "<button onclick=\"confirm('Sure?') && seen(prompt('Name?', 'Copy 2'))\">Go</button>"
    done = chromium.do(page, click("Go"), *[{"type": "dialog", "decision": "accept"}] * 2)
    assert (outcomes(done), chromium.sees("Copy 2")) == (["page_reacted", "confirmed", "confirmed"], True)


def test_typing_that_a_dialog_cuts_short_says_so(chromium):
    typing = {"type": "type", "query": "Code", "text": "abc"}
    done = chromium.do("<label>Code <input oninput=alert(1)></label>", typing, {"type": "dialog", "decision": "accept"})
    assert "A dialog broke in" in done["actions"][0]["note"]


def test_every_tab_that_a_call_opens_is_reported(own):
    done = own.do(f'<a href="{own.page("Other", "/other")}" target=_blank>Link</a>', click("Link"), click("Link"))
    first = done["note"].removeprefix("Also opened: ").removesuffix(".")
    assert (first != done["new_tab_handle"], own.ok("browser_observe", tab_handle=first)["tab_handle"]) == (True, first)


def test_a_download_keeps_as_much_as_fits_of_a_name_beyond_ascii(own):
    own.do(f'<a download="{"報" * 100}.csv" href="data:text/csv,a">Export</a>', click("Export"))
    saved = own.agent.ok("browser_wait_for_download")
    assert (saved["path"][-5:], (own.desk.work / saved["path"]).read_text()) == ("報.csv", "a")
