import re

import pytest
from playwright.sync_api import expect

from support.dashboard import PAGES, dashboard, open_page, serious_faults
from support.disk import put, until
from support.installed import contract_of

pytestmark = pytest.mark.needs("chromium")
HOSTILE = "<img src=x onerror=alert(1)><b>bold"
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, installed):
    with dashboard(browser, installed.configure(profile="trusted", shell={"enabled": True})) as page:
        yield page


def test_a_waiting_call_is_approved_from_the_keyboard_and_goes_on(page, installed):
    assert "token" not in page.url
    open_page(page, "Approvals")
    call = installed.configure(approvals="critical").agent().begin("run_command", command=f"echo '{HOSTILE}'")
    expect(page.locator("pre.summary")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Allow once").press("Enter")
    assert call.result(30)["structuredContent"]["stdout"] == HOSTILE + "\n"
    expect(page.get_by_text("Nothing needs an answer")).to_be_visible()


def test_a_session_is_steered_and_typing_survives_a_live_update(page, installed):
    (agent := installed.agent()).ok("list_directory")
    open_page(page, "Sessions")
    page.get_by_label("Message to stdio").fill("Leave the tests")
    agent.ok("list_directory")
    expect(page.get_by_text("2 calls")).to_be_visible()
    page.keyboard.type(" alone\n")
    expect(page.get_by_text("waits for its next call")).to_be_visible()
    assert contract_of(agent.begin("list_directory").result(30))["steering"] == "Leave the tests alone"
    expect(page.get_by_text("delivered", exact=True)).to_be_visible()


def test_a_diff_is_read_and_undone_and_its_text_stays_text(page, installed):
    file = put(installed.work / f"{HOSTILE}.txt", "old\n")
    open_page(page, "Changes")
    installed.agent().ok("write_file", path=file.name, content=HOSTILE + "\n")
    page.get_by_role("button", name="Diff").click()
    expect(page.locator("del")).to_have_text("-old")
    expect(page.locator("ins")).to_have_text("+" + HOSTILE)
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text(file.name)
    assert page.locator("main img, dialog img, b").count() == 0
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    until(lambda: file.read_text() == "old\n")


def test_ticked_files_are_taken_back_and_a_files_timeline_restores_a_version(page, installed):
    from PIL import Image

    notes, other = (put(installed.work / name, "Leave on Friday at noon\n") for name in ("notes.md", "other.md"))
    for name, colour in (("logo.png", "red"), ("new.png", "blue")):
        Image.new("RGB", (40, 40), colour).save(installed.work / name)
    agent = installed.configure(profile="trusted", shell={"enabled": True}).agent()
    command = f"sed -i.bak s/Friday/Monday/ *.md; rm *.bak; cp new.png logo.png; mv new.png old.png # {'long ' * 80}end"
    agent.ok("run_command", command=command)
    open_page(page, "Changes")
    expect(page.locator(".holdings")).to_contain_text("kept for 7 days")
    page.get_by_role("button", name="Diff").click()
    expect(page.get_by_role("group", name="The whole command")).to_have_text(command)
    expect(page.locator("mark")).to_have_text(["Friday", "Monday"] * 2)
    expect(page.get_by_role("img", name="logo.png before")).to_have_js_property("naturalWidth", 40)
    page.get_by_role("checkbox", name="other.md").check()
    page.get_by_role("button", name="Undo 1 ticked file").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_text(re.compile("Undo of .*other.md"))).to_be_visible()
    assert "Friday" in other.read_text() and "Monday" in notes.read_text()
    page.get_by_role("button", name=re.compile("Timeline of .*notes.md")).click()
    expect(page.get_by_text(re.compile("Undo of .*other.md"))).to_have_count(0)
    page.get_by_role("button", name="Restore the version before").click()
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    until(lambda: "Friday" in notes.read_text())


def test_a_conflict_is_shown_and_what_did_not_come_back_is_named(page, installed):
    a, b = (put(installed.work / name, "old\n") for name in ("a.txt", "b.txt"))
    actions = [{"type": "write", "path": file.name, "content": "new\n"} for file in (a, b)]
    installed.agent().ok("file_transaction_batch", actions=actions)
    a.write_text("mine\n")
    open_page(page, "Changes")
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.get_by_role("dialog").locator("del")).to_have_text("mine")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_role("dialog", name="Not all of it came back")).to_contain_text("a.txt")
    assert (a.read_text(), b.read_text()) == ("mine\n", "old\n")


def test_a_setting_is_checked_before_it_is_saved(page, installed):
    open_page(page, "Settings")
    field = page.get_by_label("web.allow", exact=True)
    field.fill("https://example.com/")
    field.press("Enter")
    expect(page.get_by_text("leave out the scheme")).to_be_visible()
    field.fill("example.com")
    field.press("Enter")
    expect(page.get_by_role("button", name="Remove example.com")).to_be_visible()
    assert installed.json("config", "get", "web.allow") == ["example.com"]


def test_with_the_daemon_gone_the_last_data_stays_marked_stale_until_it_is_back(page, installed):
    installed.agent().ok("write_file", path="kept.txt", content="")
    open_page(page, "Changes")
    installed.run("stop")
    expect(page.get_by_text("What you see is stale")).to_be_visible()
    expect(page.get_by_text("kept.txt")).to_be_visible()
    installed.start()
    expect(page.get_by_text("What you see is stale")).to_be_hidden()


def test_pause_is_in_view_in_a_low_window(page):
    page.set_viewport_size({"width": 1280, "height": 500})
    open_page(page, "Agents")
    expect(page.get_by_role("button", name="Pause all")).to_be_in_viewport(ratio=1)


def test_a_packs_page_is_reloaded_without_loading_another_and_an_unknown_one_is_the_overview(page):
    open_page(page, "Board")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.reload()
    page.locator(".page[aria-busy=false]").wait_for()
    assert "/packs/widgets/" in next(url for url in asked if "/packs/" in url)
    assert not [url for url in asked if "/api/usage" in url]
    page.evaluate("history.replaceState(null, '', '#/nowhere')")
    page.reload()
    expect(page.get_by_text("Calls in 24 hours")).to_be_visible()


def test_a_second_visit_asks_for_no_file_but_the_index(page):
    open_page(page, "Board")
    page.reload()
    page.locator(".page[aria-busy=false]").wait_for()
    scripts = page.evaluate("""performance.getEntriesByType('resource')
        .filter(one => one.name.endsWith('.js') && one.initiatorType !== 'fetch').map(one => one.transferSize)""")
    assert len(scripts) > 20 and not any(scripts)


def test_a_tab_from_before_an_update_gets_no_file_of_the_new_version_and_offers_to_reload(page):
    def refuse(route):
        """Deskhand's own answer to a version that it no longer has."""
        route.fulfill(response=route.fetch(url=re.sub(r"/v/\w+/", "/v/older/", route.request.url)))

    page.route("**/v/**", refuse)
    page.evaluate("location.hash = '#/documents'")
    expect(page.get_by_text("Deskhand has been updated")).to_be_visible()
    page.unroute_all(behavior="wait")
    with page.expect_navigation():
        page.get_by_role("button", name="Reload").click()
    page.locator(".page[aria-busy=false]").wait_for()
    expect(page.get_by_text("Deskhand has been updated")).to_be_hidden()


def test_a_document_that_is_picked_for_its_changes_opens_with_them(page, installed):
    put(installed.work / "plan.md", "Friday\n")
    installed.agent().ok("document", action="write", filePath="plan.md", content="Monday\n")
    open_page(page, "Documents")
    page.get_by_text("1 to review").click()
    expect(page.get_by_role("region", name="Review")).to_contain_text("Monday")


@pytest.mark.needs("npm:axe-core")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_no_page_has_a_serious_fault_or_scrolls_sideways(browser, installed, scheme, width):
    agent = installed.configure(profile="trusted", shell={"enabled": True}).agent()
    agent.ok("write_file", path=HOSTILE + "x" * 150, content="text")
    agent.ok("start_background_job", command=f"echo '{HOSTILE}'")
    installed.run("token", "new", "laptop")
    installed.configure(approvals="critical")
    agent.refused("run_command", command=HOSTILE)
    with dashboard(browser, installed, color_scheme=scheme, viewport={"width": width, "height": 800}) as page:
        for title in PAGES:
            open_page(page, title)
            assert serious_faults(page) == [], title
            assert page.evaluate("document.documentElement.scrollWidth") <= width, title
            assert page.locator("main img, main b").count() == 0, title
        assert page.locator("nav a").count() == len(PAGES)
