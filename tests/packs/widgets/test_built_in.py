import time

import pytest

from support.disk import until
from support.widgets import card, click


def tasks(desk, **arguments):
    return {task["title"]: task["done"] for task in desk.ok("tasks_list", **arguments)["tasks"]}


def test_a_reference_is_an_id_a_title_or_its_words_and_is_never_guessed(desk):
    ids = {title: desk.ok("tasks_add", title=title)["id"] for title in ("Call", "Call the café", "Call the vet")}
    for reference, title in (("call", "Call"), (" CAFE ", "Call the café"), (ids["Call the vet"], "Call the vet")):
        assert [desk.ok("tasks_complete", task=reference)["id"] for _ in range(2)] == [ids[title]] * 2
    assert set(tasks(desk).values()) == {True}
    refusal = desk.refused("tasks_reopen", task="call the")
    assert [one["id"] for one in refusal["candidates"]] == [ids["Call the café"], ids["Call the vet"]]
    assert (
        desk.refused("tasks_reopen", task="et")["code"] == desk.refused("tasks_reopen", task=" ")["code"] == "not_found"
    )
    desk.ok("tasks_add", title="Call")
    assert len(desk.refused("tasks_complete", task="Call")["candidates"]) == 2


def test_a_repeated_removal_does_not_go_on_to_the_next_best(desk):
    for title in ("Pay rent", "Pay rent again"):
        desk.ok("tasks_add", title=title)
    desk.ok("tasks_remove", task="Pay rent")
    assert desk.refused("tasks_remove", task="Pay rent")["code"] == "not_found" and list(tasks(desk)) == [
        "Pay rent again"
    ]


def test_clicks_and_calls_at_once_share_one_list_that_lasts(desk):
    calls = [desk.agent(f"client{n % 3}").begin("tasks_add", title=f"task {n}") for n in range(30)]
    click(desk, "tasks", "add", title="typed", due="2020-01-01")
    assert all(call.result(60) for call in calls)
    desk.restart()
    rows = {part["title"]: part for part in card(desk, "tasks")["parts"] if part["part"] == "row"}
    assert len(rows) == 31 and rows["typed"]["value"] == "Late"
    for _ in range(2):
        click(desk, "tasks", rows["typed"]["on_check"]["action"], **rows["typed"]["on_check"]["arguments"])
    assert tasks(desk, done=True) == {"typed": True}
    assert "due" not in desk.ok("tasks_update", task="typed", due="")
    assert desk.ok("tasks_clear_done")["removed"] == 1
    first = desk.ok("tasks_list", limit=20)
    assert len(first["tasks"]) + len(tasks(desk, cursor=first["page"]["next_cursor"])) == 30


@pytest.mark.parametrize(
    "given", [{"title": " "}, {"title": "x" * 501}, {"title": "\ud800"}, {"title": "a", "due": "1/2"}]
)
def test_a_bad_task_is_refused(desk, given):
    assert desk.refused("tasks_add", **given)["code"] == "invalid_arguments" and tasks(desk) == {}


def test_notes_grow_are_found_and_keep_what_someone_else_wrote(desk):
    first = desk.ok("notes_add", title="Trip", text="Lisbon")
    desk.ok("notes_append", note="trip", text="São Paulo")
    stale = desk.refused("notes_update", note="Trip", text="Rome", expected_revision=first["revision"])
    assert stale["code"] == "stale_revision" and desk.ok("notes_get", note="Trip")["text"] == "Lisbon\nSão Paulo"
    assert [len(desk.ok("notes_list", query=query)["notes"]) for query in ("sao", "rome")] == [1, 0]
    desk.ok("notes_update", note="Trip", text=(text := "long line\n" * 5000))
    part = desk.ok("notes_get", note="Trip")
    assert part["text"] + desk.ok("notes_get", note="Trip", offset=part["next_offset"])["text"] == text
    assert desk.refused("notes_append", note="Trip", text="x" * 199_000)["code"] == "widget_full"
    assert desk.ok("notes_remove", note="Trip") and desk.ok("notes_list")["notes"] == []


def test_a_checklist_is_ticked_and_used_again(desk):
    desk.ok("checklists_add", title="Packing", items=["Socks", "Sun hat", "Sun cream"])
    for _ in range(2):
        assert desk.ok("checklists_set_item", checklist="pack", item="socks", done=True)["done"]
    assert len(desk.refused("checklists_set_item", checklist="pack", item="sun", done=True)["candidates"]) == 2
    desk.ok("checklists_add_item", checklist="pack", title="Map")
    desk.ok("checklists_remove_item", checklist="pack", item="Sun hat")
    assert card(desk, "checklists")["parts"][1]["value"] == "1 of 3"
    desk.ok("checklists_reset", checklist="pack")
    items = desk.ok("checklists_get", checklist="pack")["items"]
    assert [(item["title"], item["done"]) for item in items] == [("Socks", False), ("Sun cream", False), ("Map", False)]


def test_a_timer_outlasts_a_restart_and_notifies_once(desk):
    long = desk.ok("timers_start", duration="1h 30 min", title="Roast")
    desk.ok("timers_start", seconds=600, title="Egg")
    desk.ok("timers_start", seconds=0.5, title="Tea")
    held = desk.ok("timers_pause", timer="Egg")
    desk.close()
    time.sleep(0.5)
    desk.restart()
    until(lambda: desk.ok("timers_list")["timers"][2]["state"] == "finished")
    roast, egg, _ = desk.ok("timers_list")["timers"]
    assert (roast["seconds"], roast["ends_at"], egg["state"]) == (5400, long["ends_at"], "paused")
    assert desk.ok("timers_pause", timer="Egg") == held and desk.ok("timers_resume", timer="Egg")["state"] == "running"
    desk.restart()
    desk.ok("timers_start", seconds=0.05, title="Quick")
    assert [notice["title"] for notice in until(lambda: desk.control("GET", "notices"))] == ["Quick"]


@pytest.mark.parametrize(
    "given", [{}, {"duration": "25"}, {"duration": "0s"}, {"duration": "5 months"}, {"seconds": -1}]
)
def test_a_length_that_is_not_clear_is_refused(desk, given):
    assert desk.refused("timers_start", **given)["code"] == "invalid_arguments"


def layout(result):
    return {f"{s['title']}/{tab['title']}": tab["widgets"] for s in result["spaces"] for tab in s["tabs"]}


def test_spaces_tabs_and_order(desk):
    desk.control("PUT", "widgets/notes", shown=False)
    assert desk.ok("board_add_space", title="Work")["id"] == desk.ok("board_add_space", title="work")["id"]
    assert len(desk.refused("board_place", widget="tasks", tab="Main")["candidates"]) == 2
    today = desk.ok("board_add_tab", title="Today", space="Work")["id"]
    for widget in ("tasks", "timers"):
        desk.ok("board_place", widget=widget, tab="Today", position=1)
    assert layout(desk.ok("board_place", widget="automations", position=1)) == {
        "Home/Main": ["automations", "checklists"],
        "Work/Main": [],
        "Work/Today": ["timers", "tasks"],
    }
    assert "notes" not in str(desk.refused("board_place", widget="notes", tab="Today").get("candidates"))
    assert [card["name"] for card in desk.control("GET", f"board?tab={today}")["cards"]] == ["timers", "tasks"]
    assert next(iter(layout(desk.ok("board_update_space", space="Work", title="Job", position=1)))) == "Job/Main"
    assert layout(desk.ok("board_remove_tab", tab="Today"))["Job/Main"] == ["timers", "tasks"]
    assert len(layout(desk.ok("board_remove_space", space="Job"))["Home/Main"]) == 4
    assert "last" in desk.refused("board_remove_space", space="Home")["message"] and card(desk, "notes")


def test_a_reference_is_words_of_the_title_as_people_type_them(desk):
    for title in ("Call the bank", "Pay invoice 12", "Move desk to attic", "Бойкот", "C++ book", "C# book"):
        desk.ok("tasks_add", title=title)
    for typed in ("call bank", "Call the bank.", '"bank"', "bank!"):
        assert desk.ok("tasks_complete", task=typed)["title"] == "Call the bank"
    assert desk.ok("tasks_complete", task="c#")["title"] == "C# book"
    for typed in ("invoice 1", "attic to desk", "кот", "?"):
        assert desk.refused("tasks_complete", task=typed)["code"] == "not_found"


def test_a_repeated_removal_cannot_go_on_to_a_title_that_differs_in_case(desk):
    for title in ("Buy milk", "buy milk"):
        desk.ok("tasks_add", title=title)
    assert len(desk.refused("tasks_remove", task="Buy milk")["candidates"]) == 2


def test_a_finished_timer_does_not_hide_the_next_of_its_title(desk):
    first = desk.ok("timers_start", seconds=0.01, title="Tea")["id"]
    until(lambda: desk.ok("timers_list")["timers"][0]["state"] == "finished")
    desk.ok("timers_start", duration="1h", title="Tea cake")
    assert desk.refused("timers_pause", timer="tea")["code"] == "timer_finished"
    second = desk.ok("timers_start", duration="1h", title="tea")["id"]
    assert [desk.ok(tool, timer="Tea")["id"] for tool in ("timers_pause", "timers_resume")] == [second] * 2
    assert desk.refused("timers_pause", timer=first)["code"] == "timer_finished"
    assert [one["state"] for one in desk.refused("timers_cancel", timer="Tea")["candidates"]] == ["finished", "running"]


def test_tasks_of_one_title_are_told_apart_by_their_dates(desk):
    for due in ("2026-03-01", "2026-04-01", ""):
        desk.ok("tasks_add", title="Rent", due=due)
    for tool in ("tasks_complete", "tasks_remove"):
        candidates = desk.refused(tool, task="rent")["candidates"]
        assert [one.get("due") for one in candidates] == ["2026-03-01", "2026-04-01", None]


@pytest.mark.parametrize("tool", ["tasks_add", "tasks_update"])
def test_discovery_shows_how_a_due_day_is_written(desk, tool):
    example = desk.ok("tool_discover", query=tool)["tools"][0]["description"].split()[-1].rstrip(".")
    assert desk.ok("tasks_add", title="Rent", due=example)["due"] == example
