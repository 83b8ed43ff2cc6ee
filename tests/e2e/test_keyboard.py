"""The dashboard's jobs, with no pointer and no focus given from outside."""

import pytest
from playwright.sync_api import expect

from support.dashboard import PAGES, dashboard, open_page, toasted
from support.disk import put, until

pytestmark = pytest.mark.needs("chromium")
expect.set_options(timeout=20_000)
UNREACHABLE = """[...document.querySelectorAll('main *')]
    .filter(one => (one.onclick || one.onchange) && !one.matches('form, :disabled') && one.tabIndex < 0)
    .map(one => one.outerHTML)"""


@pytest.fixture
def page(browser, installed):
    installed.configure(profile="trusted", shell={"enabled": True}, memory={"model": ""})
    with dashboard(browser, installed) as page:
        yield page


def tab_to(target, key="Tab"):
    expect(target).to_be_enabled()
    for _ in range(150):
        if target.evaluate("one => one.getRootNode().activeElement === one"):
            return
        target.page.keyboard.press(key)
    pytest.fail(f"Tab does not reach {target}")


def press(within, name, role="button", key="Enter"):
    tab_to(target := within.get_by_role(role, name=name).first)
    target.page.keyboard.press(key)


def write(field, text):
    tab_to(field)
    field.page.keyboard.type(text)


def go(page, title):
    page.goto(f"{page.url.partition('#')[0]}#/{title.lower()}")
    expect(page.get_by_role("heading", name=title, level=1)).to_be_focused()
    page.locator(".page[aria-busy=false]").wait_for()


def test_all_that_takes_a_click_takes_the_keyboard(page, installed):
    agent = installed.agent()
    agent.ok("write_file", path="plan.md", content="- [ ] Pack\n")
    agent.ok("workspace", action="open", filePath="plan.md")
    agent.ok("start_background_job", command="echo a command that is long enough to be cut")
    agent.ok("memory_add", content="Tea at five")
    agent.ok("tasks_add", title="Post")
    agent.ok("computer_plan", steps=[{"id": "look", "tool": "list_directory"}], save_as_recipe="Look")
    for title in PAGES:
        open_page(page, title)
        assert page.evaluate(UNREACHABLE) == [], title


@pytest.mark.linux
def test_the_board_is_arranged_and_no_choice_is_made_on_the_way_to_another(page, installed):
    go(page, "Board")
    press(page, "Arrange")
    for title in ("Two", "Three"):
        write(page.get_by_label("New tab"), f"{title}\n")
        expect(page.get_by_role("button", name=f"Remove the tab {title}")).to_be_visible()
        expect(page.get_by_label("New tab")).to_have_value("")
    tabs = page.get_by_role("group", name="Tabs").get_by_role("button")
    tab_to(earlier := page.get_by_role("button", name="Earlier: Three"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(tabs.nth(1)).to_have_text("Three")
    expect(earlier).to_be_focused()
    press(page, "Options for Tasks")
    tab_to(choice := page.get_by_label("Move to"))
    before = choice.input_value()
    page.keyboard.press("ArrowDown")
    expect(page.locator("select:open")).to_have_count(1)
    assert choice.input_value() == before
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    expect(page.get_by_label("New task")).to_be_hidden()
    tab_to(tabs.last, "Shift+Tab")
    page.keyboard.press("Enter")
    write(page.get_by_label("New task"), "Post\n")
    press(page, "Post", "checkbox", "Space")
    expect(page.get_by_role("checkbox", name="Post")).to_be_checked()


def test_a_change_is_undone_a_job_deleted_and_memories_erased(page, installed):
    agent = installed.agent()
    agent.ok("write_file", path="new.txt", content="text\n")
    go(page, "Changes")
    press(page, "Diff")
    expect(page.locator("ins")).to_have_text("+text")
    press(page, "Undo")
    press(page.get_by_role("dialog"), "Undo")
    toasted(page, "Undone: .*new.txt")
    agent.ok("start_background_job", command="echo one")
    go(page, "Jobs")
    press(page, "Delete")
    toasted(page, "Deleted the output")
    agent.ok("memory_add", content="Tea at five")
    go(page, "Memory")
    press(page, "Erase all")
    press(page.get_by_role("dialog"), "Erase")
    toasted(page, "Erased 1 memory")


def test_the_editor_is_entered_and_left(page, installed):
    file = put(installed.work / "plan.md", "- [ ] Pack\n")
    installed.agent().ok("workspace", action="open", filePath="plan.md")
    go(page, "Documents")
    tab_to(page.get_by_label("Source", exact=True))
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type("Go")
    until(lambda: file.read_text() == "- [ ] Pack\nGo")
    expect(page.get_by_label("Preview")).to_contain_text("Go")
    press(page.get_by_label("Preview"), "Pack", "checkbox", "Space")
    until(lambda: file.read_text() == "- [x] Pack\nGo")


def test_an_answer_leaves_the_keyboard_on_the_next_call_but_not_on_its_button(page, installed):
    agent = installed.configure(approvals="critical").agent()
    go(page, "Approvals")
    calls = []
    for word in ("first", "second"):
        calls.append(agent.begin("run_command", command=f"echo {word}"))
        expect(page.locator("article")).to_have_count(len(calls))
    top, below = (text.split()[-1] for text in page.locator("pre.summary").all_inner_texts())
    press(page, "Allow once")
    toasted(page, f"Allowed once.*{top}")
    expect(page.locator("article", has_text=below)).to_be_focused()
    page.keyboard.press("Enter")
    press(page, "Deny")
    toasted(page, f"Denied.*{below}")
    assert sorted(bool(call.result(30).get("isError")) for call in calls) == [False, True]


def test_a_session_is_steered_a_recipe_run_a_token_revoked_and_a_setting_changed(page, installed):
    installed.run("token", "new", "laptop")
    assert [token["name"] for token in installed.json("token", "list")] == ["laptop"]
    agent = installed.agent()
    steps = [{"id": "add", "tool": "run_command", "arguments": {"command": "echo ran >> runs"}}]
    agent.ok("computer_plan", steps=steps, save_as_recipe="Count")
    go(page, "Recipes")
    press(page, "Open Count")
    press(page, "Activate")
    press(page, "Run")
    until(lambda: (installed.work / "runs").read_text() == "ran\n" * 2)
    go(page, "Sessions")
    write(page.get_by_label("Message to stdio"), "Stop there\n")
    expect(page.get_by_text("waits for its next call")).to_be_visible()
    go(page, "Clients")
    press(page, "Revoke laptop")
    press(page.get_by_role("dialog"), "Revoke")
    expect(page.get_by_text("No tokens")).to_be_visible()
    go(page, "Settings")
    write(page.get_by_label("hidden", exact=True), "*.key\n")
    press(page, "shell.enabled", "switch", "Space")
    until(lambda: installed.json("config", "get", "shell.enabled") is False)
    assert installed.json("config", "get", "hidden") == ["*.key"]
    go(page, "Health")
    press(page, "Support bundle")
    press(page.get_by_role("dialog"), "Cancel")
    expect(page.get_by_role("button", name="Support bundle")).to_be_focused()
    go(page, "Activity")
    press(page, "Erase")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.get_by_text("No calls are recorded")).to_be_visible()
    press(page, "Pause all", "button")
    expect(page.get_by_text("Every call is refused and jobs are frozen.")).to_be_visible()
