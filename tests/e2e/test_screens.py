"""A click goes to what was read, typing is never lost, and the pages say what is so."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.dashboard import click_again_once_changed, dashboard, open_page, timers_held, toasted
from support.disk import Sleeper, put, until
from support.installed import contract_of

pytestmark = pytest.mark.needs("chromium")
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, installed):
    installed.configure(profile="trusted", shell={"enabled": True}, memory={"model": ""})
    with dashboard(browser, installed) as page:
        yield page


def button(page, name):
    return page.get_by_role("button", name=name).first


def count_is(selector, count):
    return f"document.querySelectorAll({json.dumps(selector)}).length === {count}"


def waiting(installed):
    return [item["summary"].splitlines()[-1] for item in installed.control("GET", "approvals").json()]


def test_no_second_click_approves_the_row_below(page, installed):
    agent, precious = installed.configure(approvals="critical").agent(), put(installed.work / "precious.txt")
    open_page(page, "Approvals")
    for number, command in enumerate(("ls", "pwd", "true", "rm precious.txt"), 1):
        agent.begin("run_command", command=command)
        expect(page.locator(".ask")).to_have_count(number)
    click_again_once_changed(page, button(page, "Allow once"), count_is(".ask", 3))
    toasted(page, "Allowed once: .* ls”")

    # The system's own double click, however slow.
    button(page, "Allow once").click()
    expect(page.locator(".ask")).to_have_count(2)
    button(page, "Allow once").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    # The top row goes for another reason, while the pointer is on its way there.
    box = button(page, "Allow once").bounding_box()
    page.mouse.move(5, 5)
    with timers_held(page):
        installed.control("POST", f"approvals/{installed.control('GET', 'approvals').json()[0]['approval_id']}/deny")
        expect(page.locator(".ask")).to_have_count(1)
        page.mouse.click(box["x"] + 10, box["y"] + 10)
    assert waiting(installed) == ["rm precious.txt"]
    button(page, "Deny").click()
    toasted(page, "Denied: .* rm precious.txt”")
    assert precious.exists()


def test_a_double_click_pauses_for_good_and_removes_one_chip_and_one_job(page, installed):
    agent = installed.configure(hidden=["*.aaa", "*.bbb"]).agent()
    for name in ("one", "two"):
        agent.ok("start_background_job", command=f"echo {name}")
    open_page(page, "Jobs")
    expect(page.get_by_role("button", name="Delete")).to_have_count(2)
    click_again_once_changed(page, button(page, "Delete"), count_is(".rows > li", 1))
    toasted(page, "Deleted the output of “echo two”")
    open_page(page, "Settings")
    click_again_once_changed(page, button(page, "Remove *.aaa"), "!document.querySelector('[aria-label*=aaa]')")
    toasted(page, r"Removed \*.aaa from hidden")
    click_again_once_changed(page, button(page, "Pause all"), count_is(".banners .banner", 1))
    expect(button(page, "Pause all")).to_be_disabled()
    assert installed.json("status")["paused"] and installed.json("config", "get", "hidden") == ["*.bbb"]
    assert len(installed.control("GET", "jobs").json()) == 1
    button(page, "Resume").press("Enter")
    expect(button(page, "Pause all")).to_be_enabled()


def test_on_the_board_a_double_click_counts_once_and_a_removal_is_undone(page, installed):
    (agent := installed.agent()).ok("checklists_add", title="Bag", items=["Hat", "Map", "Pen"])
    for title in ("Old", "New"):
        agent.ok("tasks_add", title=title)
    open_page(page, "Board")
    click_again_once_changed(page, page.get_by_role("checkbox", name="New"), count_is(".done", 1))
    button(page, "Bag").click()
    click_again_once_changed(page, button(page, "Remove: Hat"), "!document.querySelector('[aria-label*=\": Hat\"]')")
    agent.ok("checklists_add_item", checklist="Bag", title="Tea")
    button(page, "Put back: Removed “Hat”").press("Enter")
    expect(page.get_by_role("checkbox", name="Hat")).to_be_visible()
    assert [one["title"] for one in agent.ok("checklists_get", checklist="Bag")["items"]] == [
        "Hat",
        "Map",
        "Pen",
        "Tea",
    ]
    assert [task["done"] for task in agent.ok("tasks_list")["tasks"]] == [False, True]
    page.get_by_role("region", name="Checklists").get_by_label("Title").fill("Suitcase")
    page.keyboard.press("Enter")
    expect(button(page, "Suitcase")).to_be_visible()


def test_drafts_outlive_folding_leaving_and_reloading_and_a_save_sends_only_what_changed(page, installed):
    (agent := installed.agent()).ok("tasks_add", title="Pay", due="2030-01-01")
    open_page(page, "Sessions")
    page.get_by_label("Message to stdio").press_sequentially("Half a message")
    open_page(page, "Board")
    button(page, "Pay").click()
    (title := page.get_by_label("Title", exact=True)).press("End")
    page.keyboard.type(" the rent")
    for _ in range(2):
        button(page, "Pay").press("Enter")
    open_page(page, "Sessions")
    page.reload()
    expect(page.get_by_label("Message to stdio")).to_have_value("Half a message")
    agent.ok("tasks_update", task="Pay", due="2031-02-02")
    open_page(page, "Board")
    expect(title).to_have_value("Pay the rent")
    with page.expect_request("**/actions/update") as saving:
        title.press("Enter")
    assert set(saving.value.post_data_json["arguments"]) == {"task", "title"}
    expect(button(page, "Pay the rent")).to_contain_text("2031-02-02")


def test_a_command_that_waits_is_not_running_and_a_job_is(page, installed):
    put(installed.work / "shop/.git/HEAD")
    agent = installed.agent(DESKHAND_LABEL="docs")
    command = f"printf '\\033[31mred\\033[0m\\n'; seq 300; {Sleeper()} # {'long ' * 100}end"
    agent.ok("start_background_job", command=command, cwd="shop")
    installed.configure(approvals="critical")
    agent.begin("run_command", command="echo waits")
    expect(page.locator(".card").filter(has_text="Needs you")).to_contain_text("echo waits")
    expect(page.locator(".card").filter(has_text="Running now").get_by_role("listitem")).to_have_text(
        [re.compile("seq")]
    )
    open_page(page, "Sessions")
    expect(page.get_by_role("heading", name="stdio · docs · shop")).to_be_visible()
    expect(page.get_by_text(re.compile("Last: (start_background_job|run_command)"))).to_be_visible()
    open_page(page, "Jobs")
    button(page, "printf").press("Enter")
    expect(page.get_by_role("button", name=command, expanded=True)).to_be_visible()
    button(page, "Output").click()
    expect(output := page.get_by_role("group", name="stdout")).to_have_text(re.compile(r"^red\n1\n.*300\n$", re.S))
    until(lambda: output.evaluate("pre => pre.scrollTop > 0"))
    open_page(page, "Settings")
    page.get_by_label("shell.enabled").click()
    toasted(page, "That stops “printf")


def test_a_message_outlasts_a_restart_and_a_new_tab_is_signed_in(page, installed):
    (agent := installed.agent()).ok("list_directory")
    open_page(page, "Sessions")
    page.get_by_label("Message to stdio").press_sequentially("Do not write\n")
    expect(page.get_by_label("Message to stdio")).to_have_value("")
    old_pass = until(lambda: page.evaluate("localStorage.pass"))
    installed.run("restart")
    expect(page.get_by_text("undelivered", exact=True)).to_be_visible(timeout=60_000)
    assert contract_of(agent.begin("write_file", path="a", content="").result(60))["steering"] == "Do not write"
    until(lambda: page.evaluate("localStorage.pass") != old_pass, 60)
    address, other = page.url, page.context.new_page()
    assert (
        page.request.post(address.partition("#")[0] + "ticket", headers={"Authorization": f"Bearer {old_pass}"}).status
        == 401
    )
    assert (installed.state / "control-token").read_text() not in page.evaluate("JSON.stringify(localStorage)")
    page.close()
    other.goto(address)
    expect(other.get_by_text("delivered", exact=True)).to_be_visible()


def test_a_refusal_in_settings_is_a_sentence_that_goes_with_its_cause(page, installed):
    open_page(page, "Settings")
    for key, typed, said in (
        ("messenger.sends_per_hour", "-5", "cannot be below 0"),
        ("extra_tools", "red_file", "Did you mean read_file"),
        ("workspaces", f"{installed.work}/", "is the same folder as"),
        ("public.cloudflare_tunnel", "a b", "holds a character that it cannot have"),
    ):
        (field := page.get_by_label(key, exact=True)).fill(typed)
        field.press("Enter")
        expect(page.get_by_text(said)).to_be_visible()
        field.fill("30" if typed == "-5" else "")
        expect(page.get_by_text(said)).to_be_hidden()
    page.get_by_label("workspaces", exact=True).press_sequentially("~\n")
    expect(page.get_by_role("dialog")).to_contain_text("all your own files")
    page.keyboard.press("Escape")
    assert installed.json("config", "get", "workspaces") == [str(installed.work)]


def test_a_memory_is_found_by_a_few_letters_and_edited_beside_an_agent(page, installed):
    agent = installed.agent()
    wifi, _ = (agent.ok("memory_add", content=content) for content in ("Wifi is slow", "Tea at five"))
    open_page(page, "Memory")
    page.get_by_label("Search memories").press_sequentially("wif")
    expect(page.locator("span.memory")).to_have_text(["Wifi is slow"])
    button(page, "Edit").press("Enter")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(" upstairs")
    agent.ok("memory_update", memory_id=wifi["memory_id"], content="Wifi is slow\nat night", tags=["home"])
    expect(page.locator("blockquote")).to_have_text("Wifi is slow at night")
    button(page, "Keep both").click()
    button(page, "Save").click()
    expect(page.locator("span.memory")).to_have_text(["Wifi is slow upstairs at night"])
    assert agent.ok("memory_get", memory_id=wifi["memory_id"])["tags"] == ["home"]


def test_a_recipe_runs_once_and_shows_that_it_waits_and_what_it_gave(page, installed):
    steps = [
        {
            "id": "build",
            "tool": "run_command",
            "arguments": {"command": "echo ran >> runs; echo Broke >&2; test ! -e stop"},
        }
    ]
    recipe = installed.agent().ok("computer_plan", steps=steps, save_as_recipe="Build")["recipe_id"]
    installed.control("POST", f"recipes/{recipe}/activate")
    put(installed.work / "stop")
    open_page(page, "Recipes")
    button(page, "Open Build").click()
    click_again_once_changed(page, button(page, "Run"), count_is(".recipe .banner.bad", 1))
    expect(page.get_by_role("group", name="stderr of build")).to_have_text("Broke")
    assert (installed.work / "runs").read_text() == "ran\n" * 2
    installed.configure(approvals="critical")
    button(page, "Run").click()
    expect(page.get_by_text("A step waits for your approval")).to_be_visible()


def test_on_a_phone_the_menu_is_a_drawer_and_unused_packs_are_folded_away(page, installed):
    page.set_viewport_size({"width": 390, "height": 800})
    expect(menu := page.get_by_role("navigation", name="Pages")).to_be_hidden()
    assert page.get_by_role("heading", level=1).bounding_box()["y"] < 100
    button(page, "Menu").press("Enter")
    expect(menu.get_by_role("link", name="Overview")).to_be_focused()
    expect(menu.get_by_role("link", name="Memory")).to_be_hidden()
    installed.agent().ok("memory_add", content="Tea")
    menu.get_by_role("group", name="Work").get_by_role("link", name="Memory").press("Enter")
    expect(menu).to_be_hidden()
    expect(page.get_by_role("heading", name="Memory", level=1)).to_be_focused()


def test_a_log_is_read_from_its_first_line(page, installed):
    put(installed.state / "logs/ngrok.log", "".join(f"line {number}.\n" for number in range(500)))
    open_page(page, "Health")
    button(page, "ngrok").click()
    log = page.get_by_role("group", name="The ngrok log")
    for first in (300, 100):
        expect(log).to_have_text(re.compile(rf"^line {first}\."))
        button(page, "Show earlier lines").click()
    expect(log).to_have_text(re.compile(r"^line 0\..*line 499\.$", re.DOTALL))
    expect(button(page, "Show earlier lines")).to_be_hidden()
    assert len(installed.control("GET", "logs/ngrok?lines=12800").json()["lines"]) == 500


def test_the_oldest_notice_is_reached(page, installed):
    agent = installed.agent()
    for number in range(22):
        agent.ok("send_notification", title=f"Notice {number}.", message="Done")
    page.reload()  # Their toasts would cover the button.
    rows = page.locator(".card", has=page.get_by_role("heading", name="Notices")).get_by_role("listitem")
    for count in (3, 6, 12):
        expect(rows).to_have_count(count)
        button(page, "Show more").click()
    expect(rows.last).to_contain_text("Notice 0.")
    expect(button(page, "Show more")).to_be_hidden()


def test_every_file_of_a_large_change_is_reached_in_its_diff_and_in_the_preview_of_its_undo(page, installed):
    installed.agent().ok("run_command", command="for n in $(seq 230); do echo $n > f$n.txt; done")
    open_page(page, "Changes")
    button(page, "Diff").click()
    for count in (100, 200):
        expect(page.locator(".file")).to_have_count(count)
        button(page, "Show more files").click()
    expect(page.locator(".file")).to_have_count(230)
    expect(button(page, "Show more files")).to_be_hidden()
    page.get_by_role("button", name="Undo", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_count(200)
    button(dialog, "Show more").click()
    expect(dialog.get_by_role("listitem")).to_have_count(230)
    expect(button(dialog, "Show more")).to_be_hidden()
    button(dialog, "Undo").click()
    toasted(page, "Undone: .* and 229 more")
    assert not list(installed.work.glob("f*.txt"))


def test_the_clients_page_shows_versions_and_says_what_a_test_proved(browser, installed):
    installed.environment["PATH"] = f"{installed.home}/bin:/usr/bin:/bin"
    put(installed.home / "bin/cursor", "#!/bin/sh\necho 3.4.12\n", 0o755)
    with dashboard(browser, installed) as page:
        open_page(page, "Clients")
        row = page.get_by_role("listitem").filter(has_text="Cursor 3.4.12")
        button(page, "Connect Cursor").click()
        button(page, "Test Cursor").click()
        expect(row).to_contain_text("answered a call. Cursor itself was not run.", timeout=60_000)
        expect(row).to_contain_text("No connection from it has been seen yet")
        entry = json.loads((installed.home / ".cursor/mcp.json").read_text())["mcpServers"]["deskhand"]
        installed.agent(name="<b>cursor", **entry["env"]).ask("tools/list").result(60)
        expect(row).to_contain_text("as <b>cursor 0")
        installed.run("pause")
        button(page, "Test Cursor").click()
        expect(row).to_contain_text("Deskhand answers: The person has paused", timeout=60_000)
