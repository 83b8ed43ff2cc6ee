import contextlib
from typing import Any

import pytest

from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.effect import Effect
from deskhand.gate.pack import Pack
from support.desk import Desk
from support.disk import Sleeper, until
from support.widgets import card, click


def row(desk):
    return card(desk, "automations")["parts"][0]


@pytest.mark.parametrize("profile", ["read_only", "standard", "trusted"])
def test_a_script_is_listed_to_agents_and_refused_to_them(desk, profile):
    desk.configure(profile=profile, shell={"enabled": True})
    click(desk, "automations", "save", title="Backup", kind="script", target="touch ran-with-a-password")
    (tile,) = desk.ok("automations_list")["tiles"]
    assert tile["runnable"] is False and "password" not in str(tile)
    assert desk.refused("automations_run", tile="Backup")["code"] in ("script_tile", "profile_denied")
    assert desk.refused("tool_invoke", tool_name="automations_run", arguments={"tile": tile["id"]})
    assert desk.agent("person").refused("automations_run", tile="Backup")
    for action in ("save", "remove", "stop"):
        assert desk.refused(f"automations_{action}", tile="Backup")["code"] == "unknown_tool"
    assert row(desk)["value"] == "" and not list(desk.home.glob("ran-*"))


def test_a_click_runs_a_script_shows_how_it_ended_and_can_stop_it(desk):
    tile = click(desk, "automations", "save", title="Go", kind="script", target="pwd\r\necho no >&2; exit 3")["id"]
    click(desk, "automations", "run", tile=tile)
    until(lambda: row(desk)["value"] == "Exit 3")
    assert row(desk)["inside"][0]["text"] == f"{desk.home}\nno\n"
    click(desk, "automations", "save", tile=tile, title="Go", kind="script", target=str(sleeper := Sleeper()))
    for _ in range(2):
        click(desk, "automations", "run", tile=tile)
    assert len(until(sleeper.processes)) == 1 and row(desk)["value"] == "Running"
    click(desk, "automations", "stop", tile=tile)
    assert sleeper.processes() == []
    until(lambda: row(desk)["value"] != "Running")
    click(desk, "automations", "run", tile=tile)
    until(sleeper.processes)
    desk.close()
    until(lambda: not sleeper.processes())


@pytest.mark.parametrize("target", ["javascript:alert(1)", "file:///etc/hosts", "example.com", "https://"])
def test_a_link_is_a_web_or_mail_address(desk, target):
    assert (
        "https://" in click(desk, "automations", "save", expect=400, title="Go", kind="link", target=target)["message"]
    )


def test_links_and_recipes_go_through_the_gate_as_whoever_asked(home):
    class Given(Arguments):
        url: str = ""
        action: str = ""
        recipe_id: str = ""
        values: dict[str, Any] | None = None

    pack, seen = Pack("stand-in", ""), []

    @pack.tool(effect=Effect.DESKTOP_INPUT)
    async def open_url(call, args: Given):
        seen.append((call.client, args.url))
        return Result()

    @pack.tool(effect=Effect.READ)
    async def recipe(call, args: Given):
        seen.append((call.client, args.action, args.recipe_id, args.values))
        return Result()

    with contextlib.closing(Desk(home, [pack])) as desk:
        click(desk, "automations", "save", title="Docs", kind="link", target="http://127.0.0.1/docs")
        click(desk, "automations", "save", title="Report", kind="recipe", target="r_1", values='{"day": "Monday"}')
        assert desk.ok("automations_run", tile="Docs")["ok"] and desk.ok("automations_run", tile="Report")["ok"]
        click(desk, "automations", "run", tile="Report")
        report = ("run", "r_1", {"day": "Monday"})
        assert seen == [("tester", "http://127.0.0.1/docs"), ("tester", *report), ("person", *report)]
        desk.submit(desk.services.taints.add(desk.services.sessions.enter(desk.caller).id, "a page")).result(9)
        assert desk.refused("automations_run", tile="Docs")["code"] == "approval_required" and len(seen) == 3


def test_a_tile_runs_a_real_recipe_within_the_callers_limits(desk):
    steps = [{"id": "write", "tool": "write_file", "arguments": {"path": "out.txt", "content": "made"}}]
    recipe_id = desk.ok("computer_plan", steps=steps, save_as_recipe="make")["recipe_id"]
    click(desk, "automations", "save", title="Make", kind="recipe", target="make")
    assert desk.refused("automations_run", tile="Make")["code"] == "recipe_not_active"
    desk.ok("recipe", action="activate", recipe_id=recipe_id, confirm=True)
    for run in (
        lambda: desk.ok("automations_run", tile="Make"),
        lambda: click(desk, "automations", "run", tile="Make"),
    ):
        (desk.work / "out.txt").unlink()
        assert run()["ok"] and (desk.work / "out.txt").read_text() == "made"
    assert [change["client"] for change in desk.control("GET", "history")[:2]] == ["person", "tester"]
