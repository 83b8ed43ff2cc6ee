"""Fields as the component libraries build them."""

import pytest

from support.web import click, fill, outcomes

pytestmark = pytest.mark.shares_a_tab
# It keeps only what is chosen, beside an empty input. A second click takes a choice away.
PICKER = """<div><span id=chips></span><input role=combobox aria-label=Land aria-controls=list aria-expanded=false
id=box autocomplete=new-password oninput="draw()" onblur="setTimeout(shut)"></div>
<div id=list role=listbox onmousedown="return false" onclick="choose(event.target.textContent)"></div>
<script>const chosen = new Set(), lands = ['Niger', 'Nigeria', 'Papua New Guinea']
function shut() { box.value = list.innerHTML = ''; box.ariaExpanded = false }
function draw() { box.ariaExpanded = true
  list.innerHTML = lands.filter(one => one.includes(box.value)).map(one => `<div>${one}</div>`).join('') }
function choose(one) { chosen.delete(one) || chosen.add(one); shut()
  chips.innerHTML = [...chosen].map(one => `<b>${one}</b>`).join(' ') }</script>"""


def select(query, option, **more):
    return {"type": "select", "query": query, "option": option, **more}


def test_a_field_that_keeps_only_an_option_is_given_one_and_never_loses_one(web):
    done = web.do(PICKER, fill({"Land": "Niger"}), select("Land", ["Niger", "Nigeria"]), extract={"chosen": "#chips"})
    assert (outcomes(done), done["data"]) == (["confirmed"] * 2, {"chosen": "Niger Nigeria"})


def test_typing_says_what_it_left_undone_and_a_search_in_a_list_is_no_password(own):
    typed = [{"type": "type", "query": "Land", "text": text} for text in ("Ni\n", "Nig")]
    done = own.do(PICKER, *typed, return_state="full")
    assert [one["note"].split(".")[0] for one in done["actions"]] == ["Enter was not pressed", "No option was chosen"]
    assert 'combobox "Land" value="Nig" expanded' in done["outline"]


def test_a_field_that_takes_any_text_keeps_it_and_a_partial_choice_is_named(own):
    page = PICKER.replace("setTimeout(shut)", "") + "<select aria-label=Size><option>S<option>Extra large</select>"
    done = own.do(page, fill({"Size": "large", "Land": "Niger"}), extract={"chosen": "#chips", "text": "#box"})
    assert (done["data"], done["actions"][0]["note"]) == ({"chosen": "", "text": "Niger"}, "Size became 'Extra large'.")


def test_a_long_list_is_leafed_through_and_a_missing_option_names_the_rest(own):
    page = """<div role=combobox aria-label=Floor id=c tabindex=0 aria-expanded=false aria-controls=l
    onkeydown="l.hidden = false; ariaExpanded = true; draw()" onblur="l.hidden = true; ariaExpanded = false">-</div>
    <div role=listbox id=l hidden style="height:90px;overflow:auto" onscroll=draw() onmousedown="return false"
    onclick="c.textContent = event.target.textContent; c.blur()"><div id=all style="height:360px;position:relative">
    </div></div><script>function draw() { const top = Math.floor(l.scrollTop / 30); all.innerHTML = [0, 1, 2]
    .map(n => `<div role=option style="position:absolute;top:${(top + n) * 30}px">No ${top + n}</div>`).join('') }
    </script>"""
    done = own.do(page, select("Floor", "No 9", wait_s=0), select("Floor", "Roof", wait_s=0), return_state="full")
    assert outcomes(done) == ["confirmed", "option_not_found"]
    assert '"No 11"' in done["actions"][1]["error"]["message"]
    assert 'value="No 9" collapsed' in done["outline"]


def test_a_dead_option_is_not_confirmed_by_a_longer_name_that_holds_it(own):
    page = """<div role=combobox aria-label=Land>Papua New Guinea</div><p role=listbox><b role=option>Guinea</b></p>
    <select size=2 onchange="selectedIndex = 0"><option selected>a<option id=b>b</select>"""
    assert outcomes(own.do(page, select("Land", "Guinea"), click(selector="#b"))) == ["unconfirmed"] * 2


def test_what_is_put_right_on_leaving_or_never_appended_is_not_confirmed(own):
    page = """<input aria-label=Count onblur="setTimeout(() => value = 10)">
    <input aria-label=Shut value=ab onkeydown="return false"><input aria-label=Open value=ab id=o>"""
    assert outcomes(own.do(page, fill({"Count": 50}))) == ["value_not_kept"]
    assert outcomes(own.act({"type": "type", "query": "Shut", "text": "b", "clear": False})) == ["value_not_kept"]
    done = own.ok("browser_do", actions=[fill({"Open": "c"}, clear=False)], extract={"text": "#o"})
    assert (outcomes(done), done["data"]) == (["confirmed"], {"text": "abc"})


def test_a_group_of_boxes_is_awaited_and_each_is_read_back(own):
    page = """<fieldset id=f hidden><legend>Extras</legend><label><input type=checkbox id=egg>Egg</label>
    <label><input type=checkbox onclick="egg.checked = false">Kale</label></fieldset>
    <script>setTimeout(() => f.hidden = false, 400)</script>"""
    done = own.do(page, fill({"Extras": "Egg"}), fill({"Extras": ["Egg", "Kale"]}))
    assert outcomes(done) == ["confirmed", "value_not_kept"]
    assert '["Egg","Kale"]' in own.act(select("Extras", "Ham", wait_s=0))["actions"][0]["error"]["message"]


def test_an_open_list_that_switches_the_page_off_is_named_and_a_wrapper_is_no_second_control(own):
    page = """<body style="pointer-events:none"><p onclick=0><template shadowrootmode=open><button><slot></slot>
    </button></template>Save</p>
    <ul role=listbox aria-label=Fruit style="pointer-events:auto;position:fixed;top:200px"><li>Pear</ul>"""
    done = own.do(page, click("Save", wait_s=0), return_state="full")
    assert (done["actions"][0]["error"]["covered_by"], done["outline"].count("Save")) == ('"Fruit Pear"', 1)


def test_a_hint_beside_a_field_is_not_taken_for_its_choice(own):
    page = PICKER.replace("</div>\n<div id=list", "<button>Niger</button><p>Niger</p></div><div id=list")
    assert own.do(page, select("Land", "Niger"), extract={"chosen": "#chips"})["data"] == {"chosen": "Niger"}


@pytest.mark.parametrize("purpose", ["one-time-code", "cc-csc", "current-password"])
def test_a_field_that_asks_for_a_secret_is_not_read_though_it_has_a_list(own, purpose):
    done = own.do(f"<input role=combobox aria-label=Code autocomplete={purpose} value=481516>", return_state="full")
    assert ('combobox "Code"' in done["outline"], "481516" in str(done)) == (True, False)
