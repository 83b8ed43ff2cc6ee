"""What real apps are made of: rows of data, editors, dates in parts, and fields that check their text late."""

import json
import threading

import pytest

from support import browser
from support.web import click, fill, outcomes

pytestmark = pytest.mark.shares_a_tab
READ = {"type": "read"}
ROWS = """<table><tr><th>Site<th>Stock<th>Open<th>Watch
<tr><td onclick="seen('opened')">North depot<td>3<td><button role=switch aria-checked=true
onclick="seen('switched'); ariaChecked = false"></button>
<td><input type=checkbox aria-label=Watch onclick="seen('watched')">
</table>"""
# It draws three lines of its text, indents what is typed, and answers Select All, copying and pasting.
EDITOR = """<div id=e role=textbox aria-label=Code contenteditable></div><script>
let text = Array.from({length: 90}, (_, n) => `line ${n}`).join('\\n\\n'), all = false
const draw = () => { e.innerHTML = text.split('\\n').slice(0, 3).map(one => `<div>${one}</div>`).join('')
  + '<div style="height:900px" contenteditable=false></div>' }
const put = given => { text = (all ? '' : text) + given; all = false; draw(); seen(text); return false }
e.onkeydown = event => event.key === 'a' && event.ctrlKey ? !(all = true)
  : event.key === 'ArrowRight' ? all = false : true
e.oncopy = event => { event.clipboardData.setData('text/plain', all ? text : ''); return false }
e.onpaste = event => put(event.clipboardData.getData('text/plain'))
e.onbeforeinput = event => put((event.data ?? '').replaceAll('\\n', '\\n  '))
draw()</script>"""
LINES = "\n\n".join(f"line {number}" for number in range(90))


def type_(query, text, **more):
    return {"type": "type", "query": query, "text": text, **more}


@pytest.mark.parametrize("words", ["North depot", "North"])
def test_a_click_on_a_rows_text_never_reaches_its_switch(own, words):
    own.do(
        ROWS.replace(" onclick=\"seen('opened')\"", "") + "<script>onclick = e => seen(e.target.localName)</script>",
        click(words),
    )
    assert own.sees("td")


def test_a_rows_switch_is_found_by_the_row_when_a_switch_is_asked_for(own):
    done = own.do(ROWS, click("North depot", role="switch"), click(role="checkbox", within="North depot"))
    assert (outcomes(done), own.sees("switched", "watched")) == (["confirmed"] * 2, True)
    assert 'switch "Open"' in done["actions"][0]["target"]


def test_an_item_with_words_of_its_own_does_not_tie_with_its_neighbour(own):
    items = "".join(f"<li role=menuitemradio onclick=\"seen('{one}')\">{one} (2)" for one in ("Red", "Green"))
    own.do(f"<ul role=menu>{items}</ul>", click("Red"))
    assert own.sees("Red")


def test_an_editor_is_read_and_edited_beyond_what_it_draws(chromium):
    done = chromium.do(EDITOR, READ, type_("Code", "\nif a:\nb", clear=False), type_("Code", "x(\ny"))
    assert (outcomes(done), LINES in done["actions"][0]["data"]["text"]) == (["confirmed"] * 3, True)
    assert chromium.sees(LINES + "\nif a:\nb", "x(\ny")


def test_an_editor_that_changes_the_text_or_hides_part_of_it_is_not_confirmed(own):
    done = own.do(EDITOR.replace("e.onpaste", "unused"), type_("Code", "a\nb"))
    assert (outcomes(done), done["actions"][0]["value"]) == (["page_reacted"], "a\n  b")
    assert outcomes(own.do(EDITOR.replace("e.onkeydown", "unused"), type_("Code", "a"))) == ["not_editable"]


def test_an_input_behind_its_own_drawing_takes_text_and_one_behind_a_dialog_does_not(own):
    page = """<div style="position:relative"><input aria-label=Tag oninput="seen(value)">
    <div style="position:absolute;inset:0;height:90px;background:#eee">Tags are drawn here</div></div>"""
    assert (outcomes(own.do(page, fill({"Tag": "new"}))), own.sees("new")) == (["confirmed"], True)
    layer = "<div style='position:fixed;inset:0;background:#0008'>Sign up first</div>"
    assert outcomes(own.do(page + layer, type_("Tag", "new", wait_s=0))) == ["element_covered"]


def test_text_that_a_field_hands_on_has_not_failed(own):
    page = """<div><b id=tags></b><input aria-label=Tags oninput="tags.append(value); value = ''"></div>"""
    assert outcomes(own.do(page, type_("Tags", "fruit"))) == ["page_reacted"]


def test_keys_go_to_the_focus_and_a_terminal_is_sent_no_others(own):
    page = """<textarea aria-label="Terminal input" id=t onkeydown="o.append(event.key); return false"></textarea>
    <pre id=o></pre>"""
    done = own.do(page, type_("Terminal", "ls"), READ, {"type": "key", "text": " -a\n"}, extract={"keys": "#o"})
    assert (outcomes(done)[::2], done["data"]) == (["page_reacted"] * 2, {"keys": "ls -aEnter"})


LIMITED = """<form onsubmit="seen(n.value); return false"><label>Seats
<input id=n onchange="value = Math.min(8, value)">
</label><button>Book</button></form>"""


def test_typing_is_confirmed_only_once_the_field_has_checked_it(own):
    done = own.do(LIMITED, type_("Seats", "50"), click("Book"))
    assert (outcomes(done), done["actions"][0]["error"]["value"]) == (["value_not_kept"], "8")
    assert outcomes(own.act(type_("Seats", "5"), {"type": "key", "key": "Enter"}))[0] == "confirmed"
    assert own.sees("5")


@pytest.mark.parametrize("sending", [click("Book"), {"type": "key", "key": "Enter"}], ids=["click", "enter"])
def test_a_field_that_could_not_be_left_is_not_sent_with_another_value(own, sending):
    done = own.do(LIMITED + "<script>n.focus()</script>", type_("Seats", "50"), sending)
    assert (outcomes(done)[1], 'Seats became "8"' in done["actions"][1]["error"]["message"]) == ("value_not_kept", True)
    assert own.seen == []
    own.act(sending)
    assert own.sees("8")


def test_each_field_of_a_long_form_is_still_checked(web):
    page = (
        "".join(f"<label>Line {n} <input id=i{n} onchange='o.append(value)'></label>" for n in range(14)) + "<p id=o>"
    )
    values = {f"Line {n}": f"{n};" for n in range(14)}
    done = web.do(page.replace("id=i5 ", "id=i5 type=password "), fill(values), extract={"heard": "#o"})
    assert (outcomes(done), done["data"]["heard"]) == (["confirmed"], "".join(values.values()))
    for change, code in (("maxlength=2", "value_not_kept"), ("disabled", "element_disabled")):
        (done,) = web.do(page.replace("id=i12 ", f"{change} "), fill(values))["actions"]
        assert (done["error"]["code"], done["error"]["field"]) == (code, "Line 12")


def test_a_date_in_parts_is_filled_by_its_groups_label(own):
    months = "".join(f"<option>{one}" for one in ("January", "February", "March"))
    page = f"""<fieldset><legend>Born</legend><label>Day <input id=d></label>
    <label>Month <select id=m>{months}</select></label><label>Year <input id=y></label></fieldset>
    <div role=group aria-label=Leaving>""" + "".join(
        f"""<span role=spinbutton tabindex=0 aria-label={name} aria-valuemax={most} onfocus="textContent = ''"
        onkeydown="this.append(event.key)">--</span>"""
        for name, most in (("Tag", 31), ("Monat", 12), ("Jahr", 9999))
    )
    wanted = {"d": "#d", "m": "#m", "y": "#y", "leaving": "[role=group]"}
    done = own.do(page, fill({"Born": "1990-03-07", "Leaving": "2027-11-02"}), extract=wanted, return_state="full")
    assert (outcomes(done), done.get("data")) == (
        ["confirmed"],
        {"d": "07", "m": "March", "y": "1990", "leaving": "02112027"},
    )
    assert 'datefield "Leaving"' in done["outline"]
    assert (
        outcomes(own.act(fill({"Born": "07/03/1990"})))
        == outcomes(own.act(fill({"Born": "1990-02-30"})))
        == ["invalid_value"]
    )


def test_what_floats_out_of_a_closed_box_is_seen_and_what_stays_in_is_not(own):
    page = """<div style="height:0;overflow:hidden;position:relative"><p>Folded</p><p style="position:absolute">Too</p>
    <p style="position:fixed;top:30%;left:30%">Card declined</p></div>"""
    assert own.do(page, return_state="full")["outline"] == "Card declined"


def test_a_canvas_is_read_and_worked_through_its_fallback(own):
    page = """<canvas><p>Sales rose by 4%</p><button onclick="seen('zoomed')">Zoom</button></canvas>"""
    assert "Sales rose by 4%" in own.do(page, click("Zoom"), return_state="full")["outline"]
    assert own.sees("zoomed")


def test_a_list_of_links_is_chosen_from_and_closed_so_that_it_applies(own):
    page = """<div role=combobox tabindex=0 id=c aria-expanded=false aria-controls=m
    onblur="m.hidden = true; seen(chosen)"
    onclick="m.hidden = false"><b>Owners</b><div role=listbox id=m hidden onmousedown="return false">
    <a href=# onclick="chosen = 'ops'; className = 'on'">ops</a> <a href=#>sales</a></div></div>"""
    own.do(page, {"type": "select", "query": "Owners", "option": "ops"})
    assert own.sees("ops")


def test_a_page_that_is_still_loading_says_so(own):
    own.site.serve("/slow", lambda _: released.wait(30) and "Arrived")
    released = threading.Event()
    try:
        page = "<script>fetch('/slow').then(one => one.text()).then(text => document.body.append(text))</script><body>"
        assert own.do(page, return_state="full")["loading"]
    finally:
        released.set()
    own.act({"type": "wait", "text": "Arrived"}, {"type": "wait", "for": "network_idle"})
    assert "loading" not in own.ok("browser_observe")


def test_a_field_far_down_a_frame_is_brought_into_view(own):
    inner = own.page("<p style='height:200px'></p><button onclick=\"seen('hit')\">Deep</button>", "/inner")
    own.do(f"<p style='height:3000px'></p><iframe src={inner} height=400></iframe>", click("Deep"))
    assert own.sees("hit")


NAMED = (
    "<button aria-labelledby='a b' aria-label=No>x</button><i id=a>Save</i><i id=b hidden>draft</i>",
    "<button id=c aria-labelledby='c d' aria-label=Delete></button><i id=d>notes.txt</i>",
    "<button><img alt=Print src=/x> <span aria-hidden=true>P</span> page</button>",
    "<button><img alt=No role=presentation src=/x>Plain</button>",
    "<button><svg><title>Close</title></svg></button>",
    "<button title=Help></button>",
    "<button><span aria-labelledby=e></span></button><i id=e>Referred</i>",
    "<a href=/><div>Two</div><div>blocks</div></a>",
    "<a href=/>In<b>line</b><span style='display:none'>no</span></a>",
    "<style>.f::before{content:'Go ';}.f::after{content:'no';visibility:hidden}</style><a href=/ class=f>home</a>",
    "<label><input type=checkbox> Remind me after <input value=3 aria-label=Days> days</label>",
    "<label><input type=radio> Every <select aria-label=Span><option>week<option selected>month</select></label>",
    "<label for=g>First</label><label for=g>name</label><input id=g title=No placeholder=No>",
    "<input aria-labelledby=h><img id=h alt=Search src=/x>",
    "<input type=submit><input type=image alt=Send src=/x><input type=reset value=Undo>",
    "<input placeholder=Filter><textarea title=Notes></textarea>",
    "<div role=tab aria-label=' '>Blank label</div><div role=switch>Dark <b>mode</b></div>",
)


def test_names_are_those_of_chromiums_own_accessibility_tree(own):
    page = "".join(f"<div>{one}</div>" for one in NAMED)
    roles = {"button", "link", "checkbox", "radio", "textbox", "combobox", "tab", "switch"}
    lines = (line.split(" ", 2) for line in own.do(page, return_state="full")["outline"].splitlines())
    ours = [json.JSONDecoder().raw_decode(line[2])[0] for line in lines if line[1:] and line[1] in roles]
    with browser.chromium() as oracle:
        (tab := oracle.new_page()).set_content(page)
        tree = {
            one["nodeId"]: one for one in tab.context.new_cdp_session(tab).send("Accessibility.getFullAXTree")["nodes"]
        }

    def names(node):
        if node.get("role", {}).get("value") in roles:
            yield " ".join(node["name"]["value"].split())
        for child in filter(None, map(tree.get, node["childIds"])):
            yield from names(child)

    assert ours == list(names(next(iter(tree.values()))))


SWITCH = """<div onclick="event.preventDefault(); seen(this.id)
Promise.resolve().then(() => firstChild.checked = true)" id={0} style="display:inline-flex"><input type=checkbox
role=switch id={0}-input style="position:absolute; width:0; height:0; margin:0; opacity:0"><span
style="width:40px; height:20px; cursor:pointer"></span></div>"""


def test_a_switch_of_no_size_is_pressed_where_it_is_drawn(own):
    page = f"<label for=a-input>Express</label>{SWITCH.format('a')}<p>Depot {SWITCH.format('b')}"
    done = own.do(page, fill({"Express": True}), click(selector="#b-input"))
    assert (outcomes(done), own.sees("a", "b")) == (["confirmed"] * 2, True)


def test_a_link_beside_a_box_of_no_size_is_not_taken_for_its_drawing(own):
    box = "<input type=checkbox id=a style='width:0; height:0' onclick=\"seen('box')\">"
    done = own.do(f"<p>{box}<a href=#terms>Terms</a></p><label for=a>Agree</label>", fill({"Agree": True}))
    assert (outcomes(done), own.sees("box"), "#" in done["url"]) == (["confirmed"], True, False)


def test_a_file_goes_to_the_invisible_input_that_lies_over_a_button(own):
    (own.desk.work / "note.txt").write_text("Hello")
    page = """<div style="position:relative"><button>Choose</button><input type=file onchange="seen(files[0].name)"
    style="position:absolute; inset:0; width:100%; opacity:0"></div>"""
    own.do(page, {"type": "upload", "query": "Choose", "path": "note.txt"})
    assert own.sees("note.txt")


@pytest.mark.parametrize("hidden", ["<input type=hidden id={}>", "<textarea hidden id={}></textarea>"])
def test_an_editor_goes_by_the_label_of_the_hidden_field_that_it_stands_for(own, hidden):
    def editor(name):
        box = "<div>" * 6 + f"<div contenteditable oninput=\"seen('{name}')\"></div>" + "</div>" * 6
        return f"<h2><label for={name}>{name}</label></h2><div>{hidden.format(name)}{box}</div>"

    done = own.do(editor("Intro") + editor("Body"), fill({"Body": "Hello"}))
    assert (outcomes(done), own.sees("Body")) == (["confirmed"], True)
