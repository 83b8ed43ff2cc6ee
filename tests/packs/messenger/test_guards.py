"""The guards are the same on every network, and are tested here on a MAX account unless a test says otherwise."""

import time
from datetime import datetime, timedelta

import pytest

from deskhand.base import tasks
from deskhand.base.errors import ToolError
from deskhand.base.settings import Profile
from deskhand.gate.limits import Limits
from deskhand.gate.tokens import Caller, Client
from deskhand.packs.messenger.send_log import Entry
from deskhand.packs.messenger.service import Messenger
from deskhand.packs.messenger.writing import due_time
from deskhand.person import inbox
from support.desk import Agent
from support.disk import until
from support.messenger import ACCOUNT_TOOLS, EVERYTHING, flagged, log_in
from support.messenger.max_bot import BotWorld

SEND = "messenger_messages_send"
on_a_bot = pytest.mark.parametrize("world", ["max-bot"], indirect=True)


def writing_tools(agent):
    return {name.removeprefix("messenger_") for name in agent.ok("messenger_status")["writeTools"]}


def test_with_no_login_only_the_status_is_offered(desk):
    assert desk.ok("max_status")["loggedIn"] is False
    assert "deskhand messenger login" in desk.refused("messenger_inbox")["message"]
    (index,) = (each for each in desk.ok("tool_discover")["packs"] if each["name"] == "messenger")
    assert index["tools"] == ["messenger_status"]


def test_a_damaged_record_of_logins_closes_the_messenger_alone(desk):
    (desk.state / "messenger.json").write_text('{"default": {"prof')
    assert "read_file" in [tool["name"] for tool in desk.ok("tool_discover", query="read a file")["tools"]]
    assert desk.refused("messenger_inbox")["code"] == "damaged_record"


def test_old_records_go_though_the_daemon_never_lasts_an_hour(desk, monkeypatch):
    desk.services.get(Messenger).send_log.refuse(Entry("default", "", "", "", None, "Old", at=1, weight=0), "refused")
    assert desk.control("GET", "messenger/log")
    monkeypatch.setattr(tasks, "FIRST_TIDY_SECONDS", 0)
    desk.restart()
    until(lambda: not desk.control("GET", "messenger/log"))


def test_each_flag_opens_its_own_tools_and_only_with_its_permission(world, agent, desk):
    by_settings = writing_tools(desk)
    assert {name.split("_")[0] for name in by_settings} == {"contacts", "chats", "account"}
    sending = {"messages_send", "messages_edit", "messages_forward", "messages_pin", "messages_unpin"}
    sending |= {"reactions_add", "reactions_remove", "polls_create", "polls_vote", "messages_send_file"}
    for flag, opened in (
        ("--allow-send", sending),
        ("--allow-mark-read", {"chats_mark_read"}),
        ("--allow-delete", {"messages_delete"}),
        ("--allow-moderate", {"chats_check"}),
        ("--confirm-send", set()),
    ):
        assert writing_tools(flagged(desk, flag)) - by_settings == opened
    for allow, opened in (
        ([], set()),
        (["send"], {"messages_send", "messages_send_file"}),
        (["delete"], {"messages_delete"}),
    ):
        desk.configure(messenger={"allow": allow})
        assert writing_tools(agent) == opened
    desk.configure(profile="read_only", messenger={"allow": EVERYTHING})
    assert writing_tools(agent) == set() and world.logins == 1


def test_what_is_closed_cannot_be_called_by_any_name(world, agent, desk):
    message = {"chat": world.group("Team"), "text": "hello"}
    for tool, arguments in (
        (SEND, message),
        ("max_messages_send", message),
        ("tool_invoke", {"tool_name": SEND, "arguments": message}),
    ):
        assert desk.refused(tool, **arguments)["code"] == "messenger_read_only"
    assert desk.control("POST", "call", tool=SEND, arguments=message)["error"]["code"] == "messenger_read_only"
    desk.configure(messenger={"allow": ["edit"]})
    assert agent.refused(SEND, **message)["code"] == "permission_not_allowed"
    assert desk.control("POST", "messenger/call", 403, tool=SEND, arguments=message)["code"] == "permission_not_allowed"
    assert world.heard(message["chat"]) == []
    desk.approve(desk.waiting())
    agent.ok(SEND, **message)


def test_an_agent_held_to_folders_has_the_messenger_only_by_name(world, agent, desk):
    def held(**more):
        return Agent(desk, Caller(Client("agent:1", limits=Limits(Profile.STANDARD, paths=(str(desk.work),), **more))))

    assert held().refused("messenger_chats_list")["code"] == "scope_denied"
    assert held(tools=frozenset({"messenger_chats_list"})).ok("messenger_chats_list")["items"] == []


def test_a_profile_has_its_own_login_permissions_and_limit(world, agent, desk, request):
    request.addfinalizer((other := BotWorld()).close)
    log_in(desk, other, "work")
    personal, office, at_work = world.group("Team"), other.group("Team"), flagged(desk, profile="work")
    assert "messenger.profiles.work.allow" in at_work.refused(SEND, chat="Team", text="no")["message"]
    desk.approve(desk.waiting())
    desk.services.settings.set("messenger.profiles.work.sends_per_hour", 1)
    agent.ok(SEND, chat="Team", text="from home")
    at_work.ok(SEND, chat="Team", text="from work")
    assert at_work.refused(SEND, chat="Team", text="more")["code"] == "rate_limited"
    assert (world.heard(personal), other.heard(office)) == (["from home"], ["from work"])
    assert at_work.ok("messenger_messages_search", query="home")["items"] == []
    assert flagged(desk, profile="absent").refused("messenger_inbox")["code"] == "not_logged_in"


def test_a_change_takes_no_part_of_a_word_for_a_name(world, agent):
    chats = [world.group("Planning"), world.group("Dance club"), world.direct()]
    for typed, chat in zip(("Ann", "Dan"), chats, strict=False):
        refusal = agent.refused(SEND, chat=typed, text="hello")
        assert (refusal["code"], [each["id"] for each in refusal["candidates"]]) == ("chat_not_found", [chat])
        assert agent.ok("messenger_messages_list", chat=typed)["chat"]["id"] == chat
    assert agent.refused("messenger_contacts_block", contact="Fir")["code"] == "contact_not_found"
    assert agent.refused("messenger_chats_admins_add", chat="Planning", member="Sec")["code"] == "member_not_found"
    agent.ok(SEND, chat="dance", text="hello")
    assert list(map(world.heard, chats)) == [[], ["hello"], []]


def test_recipients_go_by_id_or_by_a_name_that_one_chat_has(world, agent, desk):
    team, family, other = world.group("Team"), world.group("Family"), world.group("Team of strangers")
    desk.configure(
        messenger={
            "allow": EVERYTHING,
            "account_tools": ACCOUNT_TOOLS,
            "recipients": [" team ", int(family), "-79999999"],
        }
    )
    for chat in (team, family):
        agent.ok(SEND, chat=chat, text="hello")
    said = world.say(team, "private")
    for tool, arguments in (
        (SEND, {"chat": other, "text": "hello"}),
        (SEND, {"chat": world.group("-79999999"), "text": "hello"}),
        ("messenger_messages_forward", {"chat": team, "message": said, "to": other}),
        ("messenger_reactions_add", {"chat": other, "message": world.say(other, "x"), "emoji": "👍"}),
        ("messenger_chats_mark_read", {"chat": other}),
        ("messenger_chats_create", {"title": "private", "members": [world.ids["second"]]}),
    ):
        assert agent.refused(tool, **arguments)["code"] == "recipient_not_allowed"
    assert agent.refused(SEND, chat=world.group("TEAM"), text="hello")["code"] == "recipient_not_allowed"
    assert world.heard(other) == []
    assert desk.control("GET", "messenger/log")[0]["detail"] == "recipient_not_allowed"


def test_the_hourly_limit_holds_against_a_race_and_a_restart(world, agent, desk):
    team = world.group("Team")
    desk.configure(messenger={"allow": EVERYTHING, "account_tools": ACCOUNT_TOOLS, "sends_per_hour": 3})
    calls = [agent.begin(SEND, chat=team, text=str(number)) for number in range(6)]
    assert sorted(getattr(call.exception(60), "code", "") for call in calls) == [""] * 3 + ["rate_limited"] * 3
    desk.restart()
    assert agent.refused(SEND, chat=team, text="again")["code"] == "rate_limited"
    desk.services.database.run("UPDATE messenger_log SET at = at - 3600")
    agent.ok(SEND, chat=team, text="an hour later")
    assert len(world.heard(team)) == 4


def test_a_scheduled_message_counts_in_its_own_hour(world, agent, desk):
    team = world.group("Team")
    desk.configure(messenger={"allow": EVERYTHING, "account_tools": ACCOUNT_TOOLS, "sends_per_hour": 1})
    agent.ok(SEND, chat=team, text="later", at="5h")
    for near in ("270m", "330m"):
        assert agent.refused(SEND, chat=team, text="too near", at=near)["code"] == "rate_limited"
    agent.ok(SEND, chat=team, text="now")
    agent.ok(SEND, chat=team, text="far enough", at="7h")
    assert agent.refused(SEND, chat=team, text="x", at="9h", silent=True)["code"] == "invalid_arguments"


def test_a_time_is_from_a_minute_to_a_year_ahead_and_rounded_down():
    now = datetime(2030, 5, 1, 12, 0, 45).timestamp()
    for text, ahead in (
        ("1m", 1),
        ("30m", 30),
        ("in 2 hours", 120),
        ("1h30m", 90),
        ("365d", 525_600),
        ("2030-05-01T13:10:59", 70),
    ):
        assert due_time(text, now) == now - 45 + 60 * ahead
    for text in ("59s", "0m", "367d", "2h ago", "2030-05-01T12:01", "2029-01-01", "tomorrow", "-5m", "9" * 400 + "d"):
        with pytest.raises(ToolError, match="`at`"):
            due_time(text, now)


def test_a_repeat_under_a_key_is_answered_and_not_sent(world, agent, desk):
    team = world.group("Team")
    desk.configure(messenger={"allow": EVERYTHING, "account_tools": ACCOUNT_TOOLS, "sends_per_hour": 2})
    for key in ("idempotency_key", "send_id"):
        ids = {agent.ok(SEND, chat=team, text=key, **{key: "the-same-key"})["messageId"] for _ in range(2)}
        assert len(ids) == 1
    assert agent.refused(SEND, chat=team, text="other", send_id="the-same-key")["code"] == "send_id_conflict"
    assert world.heard(team) == ["idempotency_key", "send_id"]


def test_deleting_is_for_oneself_ten_at_most_and_counts_each(world, agent, desk):
    team = world.group("Team")
    ids = [world.say(team, f"old {number}") for number in range(11)]
    agent.ok("messenger_messages_list", chat=team)
    assert agent.refused("messenger_messages_delete", chat=team, messages=ids)["code"] == "invalid_arguments"
    assert agent.refused("messenger_messages_delete", chat=team, messages=[ids[0], "1"])["code"] == "message_not_found"
    assert agent.ok("messenger_messages_delete", chat=team, messages=ids[:10])["outcome"] == "confirmed"
    assert [request["forMe"] for request in world.sent(66)] == [True] and len(world.remaining(team)) == 11
    assert [found["id"] for found in agent.ok("messenger_messages_search", query="old")["items"]] == ids[10:]
    assert agent.ok("messenger_status")["usedThisHour"] == 10


@pytest.mark.parametrize("tool", ["messenger_inbox", "messenger_chats_list", "messenger_messages_search"])
def test_a_session_that_has_read_must_ask_before_it_sends(world, agent, desk, tool):
    team = world.group("Team")
    desk.configure(profile="standard")
    agent.ok(SEND, chat=team, text="before reading")
    agent.ok(tool, **({"query": "x"} if "search" in tool else {}))
    asked = agent.refused(SEND, chat=team, text="after reading")
    assert asked["code"] == "confirmation_required" and "content from the messenger" in asked["message"]
    flagged(desk, conversation="another").ok(SEND, chat=team, text="from another session")
    for person_does, arguments in (("messenger_inbox", {}), (SEND, {"chat": team, "text": "by hand"})):
        desk.control("POST", "messenger/call", tool=person_does, arguments=arguments)
    assert world.heard(team) == ["before reading", "from another session", "by hand"]


def test_a_secret_asks_and_stays_out_of_the_log(world, agent, desk):
    team, text = world.group("Team"), f"the token is {desk.services.state.control_token}"
    desk.approve(agent.refused(SEND, chat=team, text=text))
    agent.ok(SEND, chat=team, text=text)
    assert world.heard(team) == [text] and text not in str(desk.control("GET", "messenger/log"))


def test_a_yes_is_for_the_chat_that_was_shown_and_lapses(world, agent, desk, monkeypatch):
    careful, shown = flagged(desk, "--allow-send", "--confirm-send"), world.group("Team Alpha")
    desk.approve(careful.refused(SEND, chat="Team", text="hello"))
    impostor = world.group("Team")
    assert careful.refused(SEND, chat="Team", text="hello")["code"] == "confirmation_required"
    asked = careful.refused(SEND, chat=shown, text="hello")
    desk.control("POST", f"approvals/{asked['approval_id']}/deny")
    refusal = careful.refused(SEND, chat=shown, text="hello")
    assert (refusal["code"], refusal["retry"]) == ("confirmation_required", "never_retry")
    monkeypatch.setattr(inbox, "GRANT_SECONDS", 0)
    desk.approve(careful.refused(SEND, chat=shown, text="hello"))
    assert careful.refused(SEND, chat=shown, text="hello")["code"] == "confirmation_required"
    assert world.heard(shown) == world.heard(impostor) == []


def test_a_relative_time_stays_the_one_that_was_agreed(world, agent, desk, monkeypatch):
    careful, team = flagged(desk, "--allow-send", "--confirm-send"), world.group("Team")
    asked = careful.refused(SEND, chat=team, text="later", at="30m")
    shown = desk.waiting()["summary"]
    desk.approve(asked)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 120)
    first = careful.ok(SEND, chat=team, text="later", at="30m")["scheduledFor"]
    assert f"at {first}:" in shown
    second = agent.ok(SEND, chat=team, text="later", at="30m")["scheduledFor"]
    assert datetime.fromisoformat(second) - datetime.fromisoformat(first) >= timedelta(minutes=2)


def bring_forward(desk, seconds):
    """Let time pass for the messages that wait."""
    desk.services.database.run("UPDATE messenger_log SET at = ? WHERE status = 'waiting'", time.time() - seconds)
    desk.control("POST", "messenger/logins")


def ended(desk):
    (entry,) = until(
        lambda: [e for e in desk.control("GET", "messenger/log") if e["status"] not in ("waiting", "begun")]
    )
    return entry["status"], entry.get("detail")


@on_a_bot
@pytest.mark.parametrize("lost", [False, True])
def test_a_held_message_is_sent_once_when_due(world, agent, desk, lost):
    team = world.group("Team")
    agent.ok(SEND, chat=team, text="on time", at="1h")
    world.mute_next_change = lost
    bring_forward(desk, 0)
    assert ended(desk)[0] == ("unknown" if lost else "done")
    desk.restart()
    failed = [message["failed"] for message in agent.ok("messenger_messages_scheduled")["items"]]
    assert (failed, world.heard(team)) == (["outcome_unknown"] * lost, ["on time"])


@on_a_bot
def test_scheduled_messages_are_listed_with_the_server_down_and_a_failed_one_stays(world, agent, desk):
    world.group("Team")
    agent.ok(SEND, chat="Team", text="too late", at="1h")
    world.close()
    desk.restart()
    for only in ({}, {"chat": "Team"}):
        assert [one["text"] for one in agent.ok("messenger_messages_scheduled", **only)["items"]] == ["too late"]
    bring_forward(desk, 3600)
    ended(desk)
    (unsent,) = agent.ok("messenger_status")["unsent"]
    assert (unsent["text"], unsent["failed"]) == ("too late", "missed")
    assert "failed: 1" in desk.control("GET", "status")["troubles"][0]
    desk.control("POST", "messenger/unschedule", id=unsent["id"])
    assert "unsent" not in agent.ok("messenger_status")


@on_a_bot
def test_a_bot_keeps_every_chat_that_it_is_added_to_after_logging_in(world, agent):
    made = {world.group(title) for title in ("One", "Two", "Three")}
    assert {chat["id"] for chat in agent.ok("messenger_chats_list")["items"]} == made


def test_what_moderation_needs_opens_nothing_of_the_account(world, agent, desk):
    team = world.group("Team")
    desk.configure(messenger={"allow": ["delete", "groups", "poll", "contacts", "profile"]})
    offered = set(agent.ok("messenger_status")["writeTools"])
    assert offered == {f"messenger_{name}" for name in ("chats_check", "messages_delete", "polls_create", "polls_vote")}
    assert "messenger.account_tools groups" in agent.refused("messenger_chats_leave", chat=team)["message"]
    assert desk.control("POST", "messenger/call", tool="messenger_chats_leave", arguments={"chat": team})["ok"]


def test_a_send_through_another_tool_asks_the_person(world, agent, desk):
    arguments = {"chat": (team := world.group("Team")), "text": "hello"}
    plan = [{"id": "send", "tool": SEND, "arguments": arguments}]
    assert agent.refused("computer_plan", steps=plan)["code"] == "confirmation_required"
    desk.approve(agent.refused("tool_invoke", tool_name=SEND, arguments=arguments))
    assert world.heard(team) == []
    agent.ok("tool_invoke", tool_name=SEND, arguments=arguments)
    assert world.heard(team) == ["hello"]


@on_a_bot
@pytest.mark.parametrize(
    ("change", "late", "code"),
    [
        ({}, 3600, "missed"),
        ({"messenger": {"allow": []}}, 0, "permission_not_allowed"),
        ({"messenger": {"allow": ["send"], "recipients": ["Other"]}}, 0, "recipient_not_allowed"),
        ({"profile": "read_only"}, 0, "profile_denied"),
    ],
)
def test_a_held_message_is_dropped_if_late_or_no_longer_allowed(world, agent, desk, change, late, code):
    team = world.group("Team")
    agent.ok(SEND, chat=team, text="stale", at="1h")
    bring_forward(desk.configure(**change), late)
    assert (ended(desk), world.heard(team)) == (("failed", code), [])
    assert "was not sent" in until(lambda: desk.services.inbox.notices)[0].title


@on_a_bot
def test_a_held_message_waits_out_a_pause_and_can_be_cancelled(world, agent, desk):
    team = world.group("Team")
    held = agent.ok(SEND, chat=team, text="never", at="1h")["messageId"]
    desk.control("POST", "pause")
    bring_forward(desk, 0)
    until(lambda: not desk.services.get(Messenger).outbox_changed.is_set())
    desk.control("POST", "messenger/unschedule", id=held)
    desk.control("POST", "messenger/unschedule", 404, id=held)
    assert (ended(desk), world.heard(team)) == (("failed", "cancelled"), [])
