import pytest

from deskhand.base.errors import Invalid
from deskhand.packs.widgets import authoring, removals, runner


def click(desk, widget, action, /, **arguments):
    return desk.control("POST", f"widgets/{widget}/actions/{action}", arguments=arguments)


def card(desk, name, query=""):
    return next(one for one in desk.control("GET", f"board{query}")["cards"] if one["name"] == name)


def test_a_removal_is_put_back_once_and_later_changes_stay(desk):
    for title in "ABC":
        desk.ok("tasks_add", title=title)
    assert "removal" not in click(desk, "tasks", "complete", task="B") | click(desk, "board", "place", widget="tasks")
    assert "removal" not in desk.ok("tasks_remove", task="A")
    removal = click(desk, "tasks", "clear_done")["removal"]
    desk.ok("tasks_update", task="C", title="D")
    assert removal["summary"] == "Removed “B”"
    for status in (200, 404):
        desk.control("POST", f"board/removals/{removal['id']}/undo", expect=status)
    assert [(task["title"], task["done"]) for task in desk.ok("tasks_list")["tasks"]] == [("B", True), ("D", False)]


def test_a_tab_comes_back_with_its_cards_and_a_timer_still_rings(desk):
    desk.ok("board_add_tab", title="Later")
    layout = desk.ok("board_place", widget="notes", tab="Later")["spaces"]
    desk.ok("timers_start", duration="9m", title="Tea")
    wakes = desk.services.get(runner.Runner).read("timers").wake_at
    for done in (click(desk, "board", "remove_tab", tab="Later"), click(desk, "timers", "cancel", timer="Tea")):
        desk.control("POST", f"board/removals/{done['removal']['id']}/undo")
    assert desk.ok("board_get")["spaces"] == layout
    assert desk.services.get(runner.Runner).read("timers").wake_at == wakes


def test_an_edit_of_an_item_with_no_id_is_no_removal():
    assert removals.summary({"rows": [{"n": 1}]}, {"rows": [{"n": 2}]}) is None
    assert removals.summary({"coins": ["btc", "eth"]}, {"coins": ["eth"]}) == "Removed “btc”"


def test_the_newest_task_comes_first_and_the_oldest_can_be_reached(desk):
    for number in range(101):
        desk.ok("tasks_add", title=f"Task {number}")
    first, whole = card(desk, "tasks"), card(desk, "tasks", "?rows=200")
    assert (first["parts"][1]["title"], first["has_more"]) == ("Task 100", True)
    assert (whole["parts"][-1]["title"], whole["has_more"]) == ("Task 0", False)


def test_rows_with_numbers_for_ids_or_with_none_have_keys_of_their_own():
    def keys(*ids):
        forms = ([{"part": "form", "action": "rename", "arguments": {"list": "a", "id": one}}] for one in ids)
        rows = [{"part": "row", "title": "Same", "on_check": None, "buttons": [], "inside": form} for form in forms]
        return [row["key"] for row in runner._keyed(rows)]

    assert len(set(keys(1, 2, None, None))) == 4 and keys(1, 2)[1] == keys(2)[0]


def test_a_widget_cannot_take_the_name_of_one_of_deskhands_own(desk, home):
    with pytest.raises(Invalid, match="Choose another name"):
        authoring.start("notes", home / "notes")
    refused = desk.control("POST", "widgets/notes/install", catalog="mine", expect=409)
    assert "Nothing was installed" in refused["message"]


def test_the_usage_widget_counts_by_provider(desk):
    from deskhand.packs.agents.records import Usage
    from deskhand.packs.agents.service import AgentService

    desk.control("POST", "widgets/usage/install")
    assert "No delegated agent" in card(desk, "usage")["parts"][1]["text"]
    store = desk.services.get(AgentService).store
    store.save([], [("codex", Usage(input=900, cached=500, output=100))])
    desk.services.database.run("UPDATE agent_usage SET day = date(day, '-10 days')")
    store.save([], [("codex", Usage(input=5, output=2))])
    assert desk.ok("usage_get") == {"today": {"codex": 7}, "week": {"codex": 7}, "month": {"codex": 1007}}
    assert card(desk, "usage")["parts"][2]["detail"] == "7 in 7 days, 1,007 in 30"
