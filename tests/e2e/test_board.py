import json

import pytest
from playwright.sync_api import expect

from support.dashboard import dashboard, open_page, serious_faults, toasted
from support.disk import until

pytestmark = pytest.mark.needs("chromium")
HOSTILE = "<img src=x onerror=alert(1)><b>bold"
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, installed):
    with dashboard(browser, installed.configure(memory={"model": ""})) as page:
        open_page(page, "Board")
        yield page


def test_an_agents_task_appears_in_every_window_and_a_click_reaches_the_agent(page, installed):
    other, agent = page.context.new_page(), installed.agent()
    other.goto(installed.json("dashboard")["url"])
    open_page(other, "Board")
    page.get_by_label("New task").fill("Half typed")
    agent.ok("tasks_add", title=HOSTILE)
    for window in (page, other):
        expect(window.get_by_role("checkbox", name=HOSTILE)).not_to_be_checked()
    page.get_by_label("New task").press("Enter")
    expect(other.get_by_role("checkbox", name="Half typed")).to_be_visible()
    other.get_by_role("checkbox", name=HOSTILE).click()
    expect(page.get_by_role("checkbox", name=HOSTILE)).to_be_checked()
    expect(page.get_by_label("New task")).to_have_value("")
    assert {task["title"]: task["done"] for task in agent.ok("tasks_list")["tasks"]} == {
        HOSTILE: True,
        "Half typed": False,
    }
    assert page.locator("main img, main b").count() == 0
    page.get_by_role("button", name="Options for Tasks").click()
    page.get_by_label("Agents: Tasks").click()
    expect(other.get_by_text("hidden from agents")).to_be_visible()
    assert agent.refused("tasks_list")["code"] == "widget_hidden"


def test_neither_the_person_nor_the_agent_writes_over_the_others_note(page, installed):
    (agent := installed.agent()).ok("notes_add", title="Trip", text="Lisbon")
    page.get_by_role("button", name="Trip").click()
    (text := page.get_by_label("Text", exact=True)).fill("Lisbon and Porto")
    agent.ok("notes_append", note="Trip", text="Faro")
    expect(page.get_by_text("changed while you typed")).to_be_visible()
    page.get_by_role("button", name="Save").click()
    toasted(page, "Nothing was saved")
    expect(page.locator("blockquote")).to_have_text("Lisbon Faro")
    expect(text).to_have_value("Lisbon and Porto")
    page.get_by_role("button", name="Keep both").click()
    expect(text).to_have_value("Lisbon and Porto\nFaro")
    expect(page.get_by_text("Nothing was saved")).to_be_hidden()
    text.fill("Faro")
    page.get_by_role("button", name="Save").click()
    until(lambda: agent.ok("notes_get", note="Trip")["text"] == "Faro")


@pytest.mark.needs("npm:axe-core")
def test_typing_goes_on_in_a_note_that_moves_and_is_shown_when_the_note_has_gone(page, installed):
    for title in ("Trip", "Other"):
        (agent := installed.agent()).ok("notes_add", title=title, text="Lisbon")
    expect(page.get_by_role("button", name="Other")).to_be_visible()
    page.get_by_role("button", name="Trip").click()
    (text := page.get_by_label("Text", exact=True)).fill("Lisbon and")
    agent.ok("notes_append", note="Trip", text="Faro")
    expect(page.get_by_text("changed while you typed")).to_be_visible()
    page.keyboard.type(" Porto")
    expect(text).to_have_value("Lisbon and Porto")
    expect(left := page.get_by_role("group", name="What you typed")).to_have_count(0)
    agent.ok("notes_remove", note="Trip")
    expect(left).to_have_text("Lisbon and Porto")
    page.get_by_role("button", name="Discard").click()
    expect(left).to_have_count(0)


def test_each_enter_during_a_slow_save_makes_a_task_of_its_own(page, installed):
    held = []
    page.route("**/actions/add", lambda route: route.continue_() if held else held.append(route))
    page.get_by_label("New task").press_sequentially("aa\nbb\n\ncc\ndd")
    until(lambda: page.evaluate("true") and held)
    held[0].continue_()
    expect(page.get_by_label("New task")).to_have_value("dd")
    assert sorted(task["title"] for task in installed.agent().ok("tasks_list")["tasks"]) == ["aa", "bb", "cc"]


def test_a_click_on_a_toast_reaches_nothing_under_it(page):
    at_its_middle = """async () => {
        const {toast} = await import(new URL('parts.js', document.querySelector('script').src))
        const note = toast('Done'), {x, y, width, height} = note.getBoundingClientRect()
        return note.contains(document.elementFromPoint(x + width / 2, y + height / 2))
    }"""
    assert page.evaluate(at_its_middle)


def test_the_board_is_arranged_and_added_to_with_no_serious_fault(page, installed):
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_label("Time (25m)").fill("5m")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("timer")).to_contain_text("04:5")
    page.get_by_role("button", name="Arrange").click()
    page.get_by_label("New tab").fill("Later on")
    page.get_by_role("button", name="Add tab").click()
    expect(page.get_by_role("button", name="Remove the tab Later on")).to_be_visible()
    page.get_by_role("button", name="Options for Timers").click()
    page.get_by_label("Move to").select_option(label="Home: Later on")
    expect(page.get_by_role("timer")).to_be_hidden()
    page.get_by_role("button", name="Later on", exact=True).click()
    expect(page.get_by_role("timer")).to_be_visible()
    assert serious_faults(page) == [] and page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Widgets").click()
    page.get_by_role("button", name="Install Git status").click()
    expect(page.get_by_label("Agents: Git status")).not_to_be_checked()
    assert serious_faults(page) == [] and page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_tabs_title_and_a_widgets_option_are_drafts_until_they_are_saved(page, installed):
    installed.control("POST", "widgets/crypto/install", catalog="deskhand")
    title, currency = page.get_by_label("Title of the tab"), page.get_by_label("Currency", exact=True)

    def reload():
        page.reload()
        page.get_by_role("button", name="Arrange").click()
        page.get_by_role("button", name="Options for Crypto").click()

    def saved():
        board = installed.control("GET", "board").json()
        options = next(card["options"] for card in board["cards"] if card["name"] == "crypto")
        return board["spaces"][0]["tabs"][0]["title"], options[0]["value"]

    before = saved()
    reload()
    for field, text in ((title, "Mornings"), (currency, "eur")):
        field.press("ControlOrMeta+a")
        field.press_sequentially(text)
    reload()
    expect(title).to_have_value("Mornings")
    expect(currency).to_have_value("eur")
    assert saved() == before
    title.press("Enter")
    installed.control("PUT", "widgets/crypto/options/currency", value="gbp")
    expect(page.get_by_role("blockquote")).to_have_text("gbp")
    page.get_by_role("button", name="Keep mine").click()
    expect(page.get_by_role("blockquote")).to_be_hidden()
    currency.press("Enter")
    until(lambda: saved() == ("Mornings", "eur"))


def test_memories_are_searched_exported_and_erased(page, installed):
    agent = installed.agent()
    open_page(page, "Memory")
    for content in (HOSTILE, "The boiler is serviced in May"):
        agent.ok("memory_add", content=content)
    expect(page.get_by_text(HOSTILE)).to_be_visible()
    page.get_by_label("Search memories").fill("boilers")
    expect(page.get_by_text(HOSTILE)).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert len(json.loads(download.value.path().read_text())["memories"]) == 2
    page.get_by_label("Keep memories for").select_option("1 year")
    until(lambda: installed.json("config", "get", "memory.keep_days") == 365)
    page.get_by_role("button", name="Erase all").click()
    expect(page.get_by_role("dialog")).to_contain_text("Erase 2 memories?")
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    until(lambda: agent.ok("memory_search")["memories"] == [])
