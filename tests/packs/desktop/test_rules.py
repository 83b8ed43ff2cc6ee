"""Who may work which app, and when. The rules know no system, so the stand-in serves."""

import pytest

from support.mac import Ref, button

GREET = [{"type": "click", "query": "Greet"}]


@pytest.fixture
def desk(mac, desk):
    return desk.configure(desktop={"apps": ["Sample"]})


def listed(desk):
    return {tool.name for tool in desk.services.catalog.listed(desk.services.settings.current())}


def test_with_no_app_allowed_the_tools_are_unlisted_and_a_call_leaves_a_request(desk):
    assert {"desktop_observe", "desktop_act"} <= listed(desk)
    desk.configure(desktop={"apps": []})
    assert not {"desktop_observe", "desktop_act"} & listed(desk)
    assert desk.refused("clipboard_get")["code"] == "desktop_disabled"
    assert "deskhand config add desktop.apps Sample" in desk.refused("desktop_observe", app="Sample")["message"]
    desk.approve(desk.waiting())
    assert 'button "Greet"' in desk.ok("mac_observe", app="sample")["outline"]


def test_another_app_is_refused_by_any_of_its_names_and_its_titles_stay_private(desk):
    window = desk.ok("desktop_snapshot")["apps"][1]["windows"][0]["window_handle"]
    desk.configure(desktop={"apps": ["TextEdit"]})
    for naming in (
        {"app": "Sample"},
        {"app": "app_70001"},
        {"target_bundle_id": "test.sample"},
        {"window_handle": window},
    ):
        for tool, more in (("desktop_observe", {}), ("desktop_act", {"actions": GREET}), ("screenshot", {})):
            assert desk.refused(tool, **naming, **more)["code"] == "app_not_allowed"
    assert [app.get("windows") for app in desk.ok("desktop_snapshot")["apps"]] == [[], None, None]


def test_a_terminal_needs_trusted_even_if_it_is_listed(desk):
    desk.configure(desktop={"apps": ["Terminal"]})
    assert desk.refused("desktop_observe", app="Terminal")["code"] == "profile_denied"
    assert desk.configure(profile="trusted").refused("desktop_observe", app="Terminal")["code"] == "no_window"


def test_read_only_looks_and_does_not_touch(desk):
    desk.configure(profile="read_only").ok("desktop_observe", app="Sample")
    assert desk.refused("desktop_act", app="Sample", actions=GREET)["code"] == "profile_denied"
    assert desk.refused("set_volume", level=1)["code"] == "profile_denied"


@pytest.mark.parametrize("title", ["Deskhand: codex asks", "(1) Approvals · Deskhand - Google Chrome"])
def test_a_deskhand_window_is_refused_in_every_profile(desk, mac, title):
    mac.sample.window["AXTitle"] = title
    desk.configure(profile="trusted")
    for tool, more in (("desktop_observe", {}), ("desktop_act", {"actions": GREET}), ("screenshot", {})):
        assert desk.refused(tool, app="Sample", **more)["code"] == "own_window"


def test_a_window_that_becomes_deskhands_during_a_batch_gets_no_more_input(desk, mac):
    mac.sample.window["AXChildren"].append(
        button("Go", lambda: mac.sample.window.__setitem__("AXTitle", "A · Deskhand"))
    )
    result = desk.ok("desktop_act", app="Sample", actions=[{"type": "click", "query": "Go"}, *GREET])
    assert result["actions"][0]["error"]["code"] == "own_window" and result["not_run"] == 1
    assert mac.sample.status["AXValue"] == "Ready"


def test_no_input_runs_while_a_question_is_open(desk, mac):
    asking = desk.agent("other").begin("ask_confirmation", question="Sure?")
    question = desk.waiting()
    assert desk.refused("desktop_act", app="Sample", actions=GREET)["code"] == "question_open"
    desk.approve(question)
    asking.result(10)
    assert desk.ok("desktop_act", app="Sample", actions=GREET)["ok"]


def test_a_marked_session_asks_and_the_person_reads_every_action(desk, site):
    desk.configure(web={"allow_private": ["127.0.0.1"]}).ok("http_request", url=site.url)
    field = desk.ok("desktop_observe", app="Sample", query="Name", role="textbox")["outline"].split()[0]
    typing = [{"type": "type", "element_id": field, "text": "all of this"}]
    assert desk.refused("desktop_act", app="Sample", actions=typing)["code"] == "approval_required"
    assert "text='all of this' (textbox 'Name')" in desk.waiting()["summary"]
    assert desk.approved("desktop_act", app="Sample", actions=typing)["ok"]


def test_typing_a_secret_asks_and_the_whole_screen_asks(desk):
    typing = [{"type": "fill", "values": {"Name": "ghp_" + "a1B2" * 9}}]
    assert desk.refused("desktop_act", app="Sample", actions=typing)["code"] == "approval_required"
    assert desk.approved("screenshot")["width"] == 2000


def test_an_id_from_before_a_restart_never_meets_a_new_element(desk, mac):
    old = desk.ok("desktop_observe", app="Sample", query="Greet")["outline"].split()[0]
    desk.restart()
    result = desk.ok("desktop_act", app="Sample", actions=[{"type": "click", "element_id": old}])
    assert result["actions"][0]["error"]["code"] == "stale_element" and mac.sample.status["AXValue"] == "Ready"


def test_a_long_outline_is_paged_and_changes_come_alone(desk, mac):
    mac.sample.window["AXChildren"] += [button(f"Button number {number}") for number in range(300)]
    first = desk.ok("desktop_observe", app="Sample")
    assert "number 299" in desk.ok("desktop_observe", app="Sample", offset=first["next_offset"])["outline"]
    mac.sample.status["AXValue"] = "Changed"
    changes = desk.ok("desktop_observe", app="Sample", previous_observation_id=first["observation_id"])["outline"]
    assert "+ Changed" in changes and "Greet" not in changes


def test_an_outline_can_be_held_to_a_depth_and_a_breadth(desk, mac):
    mac.sample.window["AXChildren"] += [button(f"Button number {number}") for number in range(40)]
    narrow = desk.ok("desktop_observe", app="Sample", max_children=30)
    assert "number 0" in narrow["outline"] and "number 39" not in narrow["outline"] and narrow["truncated"]
    assert "button" not in desk.ok("desktop_observe", app="Sample", max_depth=0)["outline"]
    assert "truncated" not in desk.ok("desktop_observe", app="Sample", max_depth=40, max_children=100)


def test_a_long_text_is_read_whole_by_its_id(desk, mac):
    mac.sample.window["AXChildren"].append(Ref("TextArea", "Essay", Value=(essay := "é word\n" * 2000)))
    asked, read, offset = (
        {"element_id": desk.ok("desktop_observe", app="Sample", query="Essay")["outline"].split()[0]},
        "",
        0,
    )
    while offset is not None:
        part = desk.ok("desktop_observe", app="Sample", offset=offset, **asked)
        read, offset = read + part["text"], part.get("next_offset")
    assert read == essay


def test_an_expectation_that_held_before_confirms_nothing(desk):
    dead = {"type": "click", "query": "Nothing", "expect": {"text": "Ready"}}
    assert desk.ok("desktop_act", app="Sample", actions=[dead])["actions"][0]["outcome"] == "unconfirmed"
    unmet = dead | {"expect": {"text": "Never"}, "timeout_s": 0}
    error = desk.ok("desktop_act", app="Sample", actions=[unmet])["actions"][0]["error"]
    assert (error["code"], error["outcome"]) == ("expectation_failed", "unknown")


@pytest.mark.parametrize(
    "action",
    [
        {"type": "click"},
        {"type": "type", "query": "Name"},
        {"type": "key", "key": "hyper+k"},
        {"type": "key", "key": "hello"},
        {"type": "click", "x": 3},
        {"type": "drag", "query": "Greet"},
    ],
)
def test_a_bad_action_is_refused_before_any_runs(desk, mac, action):
    assert desk.refused("desktop_act", app="Sample", actions=[*GREET, action])["code"] == "invalid_arguments"
    assert mac.sample.status["AXValue"] == "Ready"


def test_an_id_says_which_app_is_meant(desk, mac):
    seen = desk.ok("mac_observe", app="Sample", query="Greet")
    click = {"type": "click", "element_id": seen["outline"].split()[0]}
    assert desk.ok("mac_act", actions=[click])["ok"] and mac.sample.status["AXValue"] == "Hello, "
    assert desk.ok("mac_observe", window_handle=seen["window_handle"])["app_handle"] == seen["app_handle"]


@pytest.mark.parametrize(
    ("typed", "held", "outcome"),
    [
        ("12.50", "1250", "failed"),
        ("-50", "50", "failed"),
        ("abcdef", "abc", "failed"),
        ("555 1234", "(555) 12-34", "page_reacted"),
    ],
)
def test_a_field_that_holds_something_else_is_never_confirmed(desk, mac, typed, held, outcome):
    class Strict(Ref):
        def __setitem__(self, name, value):
            super().__setitem__(name, held if name == "AXValue" else value)

    mac.sample.window["AXChildren"].append(Strict("TextField", "Sum", Value="", settable=("AXValue",)))
    (result,) = desk.ok("desktop_act", app="Sample", actions=[{"type": "type", "query": "Sum", "text": typed}])[
        "actions"
    ]
    assert (result["outcome"], result["value"]) == (outcome, held)


def test_a_client_with_small_replies_gets_every_line_once(desk, mac):
    names = [f"語{number}語 {'名' * 20}" for number in range(300)]
    mac.sample.window["AXChildren"] += [button(name) for name in names]
    desk.shown_bytes = 8000
    text, offset = "", 0
    while offset is not None:
        reply = desk.begin("desktop_observe", app="Sample", offset=offset).result(60)
        assert len(reply.text.encode()) <= 8000 and "reply_id" not in reply.data
        text, offset = text + reply.data["outline"] + "\n", reply.data.get("next_offset")
    assert [line.split('"')[1] for line in text.splitlines() if "語" in line] == names
