import json
import os
import subprocess

import pytest

from deskhand.base.errors import Invalid
from deskhand.packs.plans import links, parameters
from support.dashboard import dashboard, open_page, serious_faults
from support.disk import until

KEY = "ghp_" + "a1B2" * 9


def saved(agent, content="Report for October, 10 of 2010", name="monthly"):
    steps = [{"id": "write", "tool": "write_file", "arguments": {"path": "out.txt", "content": content}}]
    return {"recipe_id": agent.ok("computer_plan", steps=steps, save_as_recipe=name)["recipe_id"]}


def active(agent):
    recipe = saved(agent)
    literals = [{"literal": "October", "param": "month"}, {"literal": "10", "param": "n", "type": "integer"}]
    agent.ok("recipe", action="update", **recipe, parameterize=literals)
    agent.ok("recipe", action="update", **recipe, parameters={"n": {"type": "integer", "default": 1}})
    agent.ok("recipe", action="activate", **recipe, confirm=True)
    return recipe


def written(desk):
    return (desk.work / "out.txt").read_text()


def test_only_an_active_recipe_runs_and_a_change_makes_it_a_draft_again(desk):
    draft = saved(desk, name="draft")
    assert desk.refused("recipe", action="run", **draft)["code"] == "recipe_not_active"
    assert "confirm" in desk.refused("recipe", action="activate", **draft)["message"]
    recipe = active(desk)
    desk.restart()
    assert [one["name"] for one in desk.ok("recipe", include_drafts=False)["recipes"]] == ["monthly"]
    assert desk.ok("recipe", action="run", recipe_id="monthly", values={"month": "{{n}} \\1", "n": "7"})["ok"]
    assert written(desk) == "Report for {{n}} \\1, 7 of 2010"
    desk.ok("recipe", action="pause", **recipe)
    assert "paused" in desk.refused("recipe", action="run", **recipe, values={"month": "May"})["message"]
    desk.ok("recipe", action="resume", **recipe)
    assert (
        desk.ok("recipe", action="update", **recipe, parameterize=[{"literal": "2010", "param": "y"}])["status"]
        == "draft"
    )
    desk.ok("recipe", action="delete", **recipe, confirm=True)
    assert desk.refused("recipe", action="inspect", **recipe)["code"] == "recipe_not_found"


def test_a_whole_number_becomes_a_parameter_where_it_stands_as_a_number_too(desk):
    (desk.work / "in.txt").write_text("a\nb\nc\n")
    steps = [
        {"id": "read", "tool": "read_file", "arguments": {"path": "in.txt", "length": 2}},
        {"id": "write", "tool": "write_file", "arguments": {"path": "2.txt", "content": {"$ref": "read.content"}}},
    ]
    recipe = {"recipe_id": desk.ok("computer_plan", steps=steps, save_as_recipe="head")["recipe_id"]}
    updated = desk.ok("recipe", action="update", **recipe, parameterize=[{"literal": 2, "param": "n"}])
    desk.ok("recipe", action="activate", **recipe, confirm=True)
    assert desk.ok("recipe", action="run", **recipe, values={"n": 1})["ok"]
    assert ((desk.work / "1.txt").read_text(), updated["parameters"]["n"]["type"]) == ("a\n", "integer")


def test_a_whole_number_that_stands_only_in_text_may_be_replaced_by_any_text(desk):
    steps = [{"id": "write", "tool": "write_file", "arguments": {"path": "1001.txt", "content": "paid"}}]
    recipe = {"recipe_id": desk.ok("computer_plan", steps=steps, save_as_recipe="order")["recipe_id"]}
    desk.ok("recipe", action="update", **recipe, parameterize=[{"literal": 1001, "param": "order"}])
    desk.ok("recipe", action="activate", **recipe, confirm=True)
    assert desk.ok("recipe", action="run", **recipe, values={"order": "A-1002"})["ok"]
    assert (desk.work / "A-1002.txt").read_text() == "paid"


def test_a_plan_that_failed_is_not_saved(desk):
    steps = [{"id": "read", "tool": "read_file", "arguments": {"path": "absent"}}]
    assert "recipe_id" not in desk.ok("computer_plan", steps=steps, save_as_recipe="no")
    assert desk.ok("recipe")["recipes"] == []


@pytest.mark.parametrize(
    "values", [{}, {"month": "May", "n": "1.5"}, {"month": "May", "n": True}, {"month": "May", "x": 1}]
)
def test_values_are_checked_before_anything_runs(desk, values):
    assert desk.refused("recipe", action="run", **active(desk), values=values)["code"] == "invalid_values"
    assert "October" in written(desk)


def test_a_secret_is_never_kept_and_bars_activation_until_it_is_a_parameter(desk):
    recipe = saved(desk, f"key {KEY} end")
    assert KEY not in json.dumps(desk.control("GET", "recipes"))
    assert desk.refused("recipe", action="activate", **recipe, confirm=True)["code"] == "secret_in_recipe"
    desk.ok("recipe", action="update", **recipe, parameterize=[{"literal": KEY, "param": "key"}])
    assert (
        desk.refused("recipe", action="update", **recipe, parameters={"key": {"default": KEY}})["code"]
        == "secret_in_recipe"
    )
    desk.ok("recipe", action="activate", **recipe, confirm=True)
    assert desk.ok("recipe", action="run", **recipe, values={"key": "other"})["ok"] and written(desk) == "key other end"


def test_what_is_typed_into_a_secure_field_is_a_secret_whatever_its_label(mac, desk):
    desk.configure(desktop={"apps": ["Sample"]})
    mac.sample.password["AXTitle"] = "Clave"
    field = desk.ok("desktop_observe", app="Sample", query="Clave")["outline"].split()[0]
    actions = [
        {"type": "type", "element_id": field, "text": "one word"},
        {"type": "fill", "values": {"Name": "Me", "clave": "two word"}},
    ]
    steps = [{"id": "a", "tool": "desktop_act", "arguments": {"app": "Sample", "actions": actions}}]
    made = desk.ok("computer_plan", steps=steps, save_as_recipe="login")
    kept = json.dumps(desk.ok("recipe", action="inspect", recipe_id=made["recipe_id"])["steps"])
    assert ("word" not in kept, '"Me"' in kept, "element_id, which will not last" in made["note"]) == (True,) * 3
    literals = [{"literal": "one word", "param": "one"}, {"literal": "two word", "param": "two"}]
    desk.ok("recipe", action="update", recipe_id="login", parameterize=literals)
    desk.ok("recipe", action="activate", recipe_id="login", confirm=True)


@pytest.mark.parametrize(
    ("key", "template", "value", "expected"),
    [
        ("url", "https://a.test/?q={{v}}", "a&b=c #", "https://a.test/?q=a%26b%3Dc%20%23"),
        ("url", "{{v}}", "https://a.test/?a=b", "https://a.test/?a=b"),
        ("body", '{"name": "{{v}}"}', 'a", "admin": "1', '{"name": "a\\", \\"admin\\": \\"1"}'),
        ("text", "[{{v}}]", 'say "a\\b"', '[say "a\\b"]'),
        ("command", "echo '{{v}}'", "May-2026", "echo 'May-2026'"),
        ("command", "echo {{v}}", "a; rm x", None),
        ("command", "ls {{v}}", "-R", None),
        ("actions", "{{v}}", '[{"type": "click"}]', None),
        ("tool", "{{v}}", "run_command", "{{v}}"),
        ("values", {"type": "{{v}}"}, "May", {"type": "May"}),
        ("equals", "{{v}}", 3, 3),
    ],
)
def test_a_value_stays_a_value(key, template, value, expected):
    if expected is None:
        with pytest.raises(Invalid):
            parameters.filled({key: template}, {"v": value})
    else:
        assert parameters.filled({key: template}, {"v": value}) == {key: expected}


def test_a_mark_travels_with_a_recipe_until_the_person_reviews_it(desk, site):
    def marked(client):
        desk.agent(client).ok("recipe", action="run", **recipe, values={"month": "May"})
        return desk.services.taints.source(desk.services.sessions.enter(desk.agent(client).caller).id)

    desk.configure(web={"allow_private": ["127.0.0.1"]}).ok("http_request", url=site.url)
    recipe = active(desk)
    assert "127.0.0.1" in marked("second")
    desk.control("POST", f"recipes/{recipe['recipe_id']}/activate")
    assert marked("third") is None


def test_no_agent_lifts_the_persons_pause(desk):
    recipe = active(desk)
    desk.control("POST", f"recipes/{recipe['recipe_id']}/pause")
    for action in ("resume", "activate", "update"):
        assert desk.refused("recipe", action=action, **recipe, confirm=True)["code"] == "recipe_held"


@pytest.mark.parametrize("answer", ["approve", "deny", "change"])
def test_a_link_always_asks_and_reports_by_notification(desk, answer):
    recipe = active(desk.configure(profile="trusted"))
    following = desk.submit(
        links.follow(desk.services, f"deskhand://recipe/run?id={recipe['recipe_id']}&month=M%C3%A4rz")
    )
    item = desk.waiting()
    assert "month = März" in item["summary"] and "October" in written(desk)
    if answer == "change":
        desk.ok("recipe", action="update", **recipe, parameters={"n": {"default": "9"}})
        desk.ok("recipe", action="activate", **recipe, confirm=True)
    desk.control("POST", f"approvals/{item['approval_id']}/{'deny' if answer == 'deny' else 'approve'}")
    ran = following.exception(30) is None
    assert (ran, "März" in written(desk), "is done" in desk.services.inbox.notices[0].title) == (
        answer == "approve",
    ) * 3


@pytest.mark.parametrize(
    "tail",
    [
        "recipe/run",
        "recipe/delete?id={}",
        "recipe/run?id={}&month=a&month=b",
        "recipe/run?id={}&month=a%0Ab",
        "recipe/run?id={}&month=a&tool=x",
    ],
)
def test_a_bad_link_asks_nothing(desk, tail):
    desk.control("POST", "links", url="deskhand://" + tail.format(active(desk)["recipe_id"]), expect=400)
    assert desk.control("GET", "approvals") == []


def test_the_commands_exit_codes(installed):
    installed.run("recipe", "run", "monthly", expect=3)
    recipe = active(installed.agent())["recipe_id"]
    assert "month, n" in installed.run("recipe", "list")
    installed.run("recipe", "run", recipe, "--param", "month=a=b", "--param", "n=2")
    assert written(installed) == "Report for a=b, 2 of 2010"
    installed.run("recipe", "run", "absent", expect=1)
    (installed.work / "out.txt").unlink()
    (installed.work / "out.txt").mkdir()
    installed.run("recipe", "run", recipe, "--param", "month=x", expect=1)
    installed.configure(profile="read_only").run("recipe", "run", recipe, "--param", "month=x", expect=2)


@pytest.mark.linux
@pytest.mark.needs("xdg-open", "xdg-mime")
def test_the_system_hands_a_link_to_deskhand(installed):
    recipe = active(installed.agent())["recipe_id"]
    installed.run("recipe", "register-links")
    # xdg-open looks for a handler only where there is a display. Nothing here uses it.
    environment = installed.environment | {"DISPLAY": ":9999", "BROWSER": os.devnull}
    with subprocess.Popen(["xdg-open", f"deskhand://recipe/run?id={recipe}&month=$(x)%20y"], env=environment):
        installed.run("approve", until(lambda: installed.json("approvals"))[0]["approval_id"])
    until(lambda: "$(x) y" in written(installed))


@pytest.mark.needs("chromium", "npm:axe-core")
def test_the_person_reviews_activates_and_runs_one_in_the_dashboard(browser, installed):
    recipe = saved(agent := installed.agent(), name="<b>Monthly</b>")
    agent.ok("recipe", action="update", **recipe, parameterize=[{"literal": "October", "param": "month"}])
    with dashboard(browser, installed) as page:
        open_page(page, "Recipes")
        page.get_by_role("button", name="Open <b>Monthly</b>").click()
        page.get_by_text("Report for {{month}}").wait_for()
        page.get_by_role("button", name="Activate").click()
        page.get_by_label("month", exact=True).fill("June")
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Every step succeeded.").wait_for()
        assert "June" in written(installed) and serious_faults(page) == []
