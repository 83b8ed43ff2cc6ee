import pytest

from deskhand.packs.messenger.model import Message
from deskhand.packs.messenger.rules import Rule
from support.messenger import EVERYTHING, flagged

CHECK = "messenger_chats_check"


def rule(desk, chat, match, *values, action="delete", consent="allow", expect=200):
    return desk.control(
        "POST", "messenger/rules", expect, chat=chat, match=match, values=values, action=action, consent=consent
    )


@pytest.mark.parametrize(
    ("match", "values", "caught", "spared"),
    [
        ("words", ["casino", "easy money"], ["CASINO!", "Cásino", "easy\n money"], ["casinos", "easy, no money"]),
        ("words", ["c++", "赌场"], ["learn C++ now", "欢迎来赌场玩"], ["abc++", "cc"]),
        ("links", [], ["https://a.example", "WWW.a.example/x"], ["a sentence.ends", "no link"]),
        (
            "links",
            ["https://Example.org/"],
            ["http://example.org.bad.example", "https://example.org@bad.example", "http://notexample.org", "http://["],
            ["(see https://docs.example.org).", "https://example.org:8443/x?y"],
        ),
    ],
)
def test_what_a_rule_catches(match, values, caught, spared):
    messages = [Message(id=text, at=0, text=text) for text in (*caught, *spared)]
    found = Rule(match=match, values=values, action="delete", consent="allow").broken_by(messages)
    assert [message.id for message in found] == caught


def test_a_flood_is_one_senders_within_a_minute():
    times = [("a", 0), ("b", 1), ("a", 2), ("a", 3), ("b", 4), ("a", 70)]
    messages = [Message(id=f"{who}{at}", at=at, sender_id=who) for who, at in times]
    assert [m.id for m in Rule(match="flood", values=["2"], action="delete", consent="ask").broken_by(messages)] == [
        "a3"
    ]


def test_a_sender_given_by_name_is_kept_by_id(world, agent, desk):
    team = world.group("Team")
    assert rule(desk, team, "senders", "Nobody", expect=404)["code"] == "member_not_found"
    (added,) = rule(desk, team, "senders", "second member", "987654321")["items"]
    assert added["values"] == [world.ids["second"], "987654321"]


def test_rules_are_checked_and_only_the_person_changes_them(world, agent, desk):
    team = world.group("Team")
    assert agent.refused(CHECK, chat=team)["code"] == "no_rules"
    for bad in (("words",), ("flood", "many"), ("forwards", "x"), ("regex", ".*")):
        assert rule(desk, team, *bad, expect=400)["code"] == "invalid_arguments"
    (added,) = rule(desk, "team", "senders", world.ids["second"])["items"]
    assert desk.ok("max_chats_rules", chat=team)["items"] == [added]
    desk.control("DELETE", "messenger/rules", 404, chat=world.group("Other"), id=added["id"])
    assert desk.control("DELETE", "messenger/rules", chat=team, id=added["id"])["items"] == []


def test_admins_are_spared_and_the_strictest_consent_decides(world, agent, desk):
    team = world.group("Team")
    agent.ok("messenger_chats_admins_add", chat=team, member="first")
    for text, by in (("spam", "first"), ("spam", "second"), ("spam and eggs", "second")):
        world.say(team, text, by=by)
    rule(desk, team, "words", "spam")
    rule(desk, team, "words", "eggs", action="remove", consent="deny")
    steps = agent.ok(CHECK, chat=team)["items"]
    assert [(s["action"], s["status"]) for s in steps] == [
        ("remove", "forbidden"),
        ("delete", "done"),
        ("delete", "forbidden"),
    ]
    assert (world.remaining(team), len(world.members(team))) == (["spam", "spam and eggs"], 3)


@pytest.mark.parametrize("world", ["max", "max-bot"], indirect=True)
def test_a_group_with_too_many_members_is_not_moderated_and_nobody_in_it_goes_by_name(world, agent, desk, monkeypatch):
    monkeypatch.setattr("deskhand.packs.messenger.service.MEMBER_LIMIT", 2)
    world.say(team := world.group("Team"), "spam", by="second")
    rule(desk, team, "senders", world.ids["second"])
    refusals = [agent.refused(CHECK, chat=team), rule(desk, team, "senders", "first", expect=400)]
    for member in ("first", "second", world.ids["second"]):
        refusals.append(agent.refused("messenger_chats_admins_add", chat=team, member=member))
    assert {refusal["code"] for refusal in refusals} == {"group_too_large"} and world.remaining(team) == ["spam"]
    assert agent.ok("messenger_chats_admins_add", chat=team, member=world.ids["first"])["outcome"] == "confirmed"


def test_exactly_the_approved_plan_runs(world, agent, desk):
    team = world.group("Team")
    rule(desk, team, "words", "spam", consent="ask")
    world.say(team, "spam one")
    desk.approve(agent.refused(CHECK, chat=team))
    world.say(team, "spam two")
    asked = agent.refused(CHECK, chat=team)
    assert asked["code"] == "confirmation_required" and len(world.remaining(team)) == 2
    assert all(text in desk.waiting()["summary"] for text in ("spam one", "spam two", "for everyone"))
    desk.approve(asked)
    world.say(team, "harmless")
    assert agent.ok(CHECK, chat=team)["ok"] and world.remaining(team) == ["harmless"]


@pytest.mark.parametrize("meanwhile", ["more spam", "harmless"])
def test_a_plan_that_changes_while_the_person_reads_it_is_refused(world, agent, desk, meanwhile):
    team = world.group("Team")
    rule(desk, team, "words", "spam")
    world.say(team, "spam")
    with desk.services.inbox.attending():
        call = flagged(desk, "--allow-moderate", "--confirm-send").begin(CHECK, chat=team)
        item = desk.waiting()
        world.say(team, meanwhile)
        desk.approve(item)
        code = getattr(call.exception(60), "code", None)
    expected = ("plan_changed", ["spam", "more spam"]) if "spam" in meanwhile else (None, ["harmless"])
    assert (code, world.remaining(team)) == expected


def test_steps_past_the_limit_are_deferred_and_a_lost_reply_stops_the_rest(world, agent, desk):
    team = world.group("Team")
    desk.configure(messenger={"allow": EVERYTHING, "sends_per_hour": 2})
    rule(desk, team, "words", "spam")
    for _ in range(3):
        world.say(team, "spam")
    world.lose_next_reply()
    result = agent.ok(CHECK, chat=team)
    assert (result["ok"], [step["status"] for step in result["items"]]) == (False, ["unknown", "not_run", "deferred"])
    assert len(world.sent(66)) == 1
