"""What real Matrix rooms hold and other networks do not, on Synapse."""

import pytest

from deskhand.base.errors import Refused
from deskhand.packs.messenger import outbox
from deskhand.packs.messenger.model import Poll
from deskhand.packs.messenger.networks import matrix_events as wire
from deskhand.packs.messenger.service import Messenger
from support.messenger import EVERYTHING

pytestmark = [
    pytest.mark.slow,
    pytest.mark.needs("synapse_homeserver"),
    pytest.mark.parametrize("world", ["matrix"], indirect=True),
]


def in_thread(world, chat, root, text, by="first"):
    relation = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True, "m.in_reply_to": {"event_id": root}}
    return world.post(chat, "m.room.message", {"msgtype": "m.text", "body": text, "m.relates_to": relation}, by)


def react(world, chat, message, key):
    relation = {"rel_type": "m.annotation", "event_id": message, "key": key}
    return world.post(chat, "m.reaction", {"m.relates_to": relation})


def digest(agent, tool="messenger_inbox", **arguments):
    return [message["text"] for chat in agent.ok(tool, **arguments)["items"] for message in chat["messages"]]


def test_a_reply_stays_in_its_thread(world, agent):
    team = world.group("Team")
    root = world.say(team, "root")
    asked = in_thread(world, team, root, "Which one?")
    for answered, thread in ((asked, {"rel_type": "m.thread", "event_id": root, "is_falling_back": False}), (root, {})):
        agent.ok("messenger_messages_send", chat=team, text="This one", reply_to=answered)
        assert world.events(team)[-1]["content"]["m.relates_to"] == thread | {"m.in_reply_to": {"event_id": answered}}


def test_a_question_in_a_thread_is_answered_there(world, agent):
    team = world.group("Team")
    one, other = world.say(team, "one"), world.say(team, "other")
    in_thread(world, team, one, "Answered?")
    in_thread(world, team, other, "Open?")
    in_thread(world, team, one, "Yes", by="me")
    assert digest(agent, "messenger_review", unanswered_after_hours=0) == ["Open?"]


@pytest.mark.parametrize("between", [0, 25])
def test_each_thread_is_read_by_itself(world, agent, between):
    def read(event, **thread):
        world.api("me", "POST", "rooms", team, "receipt", "m.read", event, **thread)

    team = world.group("Team")
    one, other = world.say(team, "one", by="me"), world.say(team, "other", by="me")
    read(in_thread(world, team, other, "seen"), thread_id=other)
    in_thread(world, team, other, "aside")
    main = world.say(team, "main")
    read(in_thread(world, team, one, "seen too"), thread_id=one)
    in_thread(world, team, one, "mine", by="me")
    assert digest(agent) == ["aside", "main"]
    for number in range(between):
        main = world.say(team, str(number))
    read(main, thread_id="main")
    assert digest(agent) == ["aside"]
    agent.ok("messenger_chats_mark_read", chat=team)
    assert digest(agent) == []
    assert agent.ok("messenger_chats_list")["items"][0]["unread"] == 0


def test_a_muted_rooms_message_is_unread_under_any_number_of_reactions(world, agent):
    team = world.group("Team")
    world.api("me", "PUT", "pushrules", "global", "room", team, actions=[])
    news = world.say(team, "news")
    for number in range(21):
        react(world, team, news, str(number))
    assert digest(agent) == ["news"]
    assert [chat["id"] for chat in agent.ok("messenger_chats_list", unread=True)["items"]] == [team]


def test_an_upgraded_room_passes_its_name_on_and_takes_no_new_message(world, agent, desk):
    old = world.group("Team")
    said = world.say(old, "before")
    desk.configure(messenger={"allow": EVERYTHING, "recipients": ["Team", old]})
    new = world.api("me", "POST", "rooms", old, "upgrade", new_version="11")["replacement_room"]
    assert agent.ok("messenger_messages_send", chat="Team", text="after")["chatId"] == new
    assert agent.ok("messenger_messages_forward", chat=old, message=said, to="Team")["chatId"] == new
    for tool, arguments in (
        ("messages_send", {"text": "lost"}),
        ("messages_forward", {"message": said, "to": old}),
        ("polls_create", {"question": "Lost?", "options": ["Yes", "No"]}),
    ):
        refusal = agent.refused(f"messenger_{tool}", chat=old, **arguments)
        assert (refusal["code"], new in refusal["message"]) == ("chat_replaced", True)
    candidates = agent.refused("messenger_messages_list", chat="Team")["candidates"]
    assert {each["id"]: each.get("replacedBy") for each in candidates} == {old: new, new: None}
    assert world.heard(old) == []


def test_a_held_message_is_not_sent_to_a_room_that_was_upgraded_meanwhile(world, agent, desk):
    old = world.group("Team")
    agent.ok("messenger_messages_send", chat=old, text="later", at="2h")
    world.api("me", "POST", "rooms", old, "upgrade", new_version="11")
    messenger = desk.services.get(Messenger)
    (row,) = messenger.send_log.waiting()
    with pytest.raises(Refused, match="replaced"):
        desk.submit(outbox._send(messenger, row)).result(60)
    assert world.heard(old) == []


@pytest.mark.parametrize("successor", [None, "second"])
def test_a_person_who_left_is_no_longer_their_direct_chat(world, agent, successor):
    person, left = world.ids["first"], world.direct()
    world.api("me", "PUT", "user", world.ids["me"], "account_data", "m.direct", **{person: [left]})
    agent.ok("messenger_messages_send", chat=person, text="heard")
    world.leave(left, "first")
    if successor:
        world.api("me", "POST", "rooms", left, "invite", user_id=world.ids[successor])
        world.api(successor, "POST", "join", left)
    assert agent.refused("messenger_messages_send", chat=person, text="private")["code"] == "chat_not_found"
    again = world.direct()
    assert agent.ok("messenger_messages_send", chat=person, text="private")["chatId"] == again


def test_a_location_says_where(world, agent):
    team, place = world.group("Team"), "geo:51.5,-0.1"
    pin = world.post(team, "m.room.message", {"msgtype": "m.location", "body": "Here", "geo_uri": place}, "me")
    (message,) = agent.ok("messenger_messages_list", chat=team)["items"]
    assert (message["text"], message["attachments"]) == ("Here", [{"type": "other", "name": place}])
    assert agent.refused("messenger_messages_edit", chat=team, message=pin, text="There")["code"] == "not_editable"


def test_a_forwarded_reply_keeps_its_links_and_loses_its_quotation(world, agent):
    team, other, link = world.group("Team"), world.group("Other"), 'see <a href="https://example.org/x">this</a>'
    content = {
        "body": f"> <{world.ids['second']}> private\n\nsee this",
        "format": "org.matrix.custom.html",
        "formatted_body": f"<mx-reply><blockquote>private</blockquote></mx-reply>{link}",
        "m.relates_to": {"m.in_reply_to": {"event_id": world.say(team, "private", by="second")}},
    }
    for kind in ({"msgtype": "m.emote"}, {"msgtype": "m.image", "filename": "a.png", "url": "mxc://localhost/a"}):
        reply = world.post(team, "m.room.message", content | kind)
        agent.ok("messenger_messages_forward", chat=team, message=reply, to=other)
        copy = world.events(other)[-1]["content"]
        assert copy.items() >= (kind | {"body": "see this", "formatted_body": link}).items()


@pytest.mark.parametrize("version", ["10", "12"])
def test_a_moderator_can_close_anyones_poll_and_a_member_cannot(world, agent, version):
    team = world.group("Team", room_version=version)
    poll = world.post(team, wire.POLL_START, wire.poll_start(Poll(question="When?", options=[])))
    for by, closed in (("second", False), ("me", True)):
        world.post(team, wire.POLL_END, {"m.relates_to": {"rel_type": "m.reference", "event_id": poll}}, by)
        assert agent.ok("messenger_messages_list", chat=team)["items"][0]["poll"]["closed"] is closed


def test_reactions_are_shown_wherever_reading_starts(world, agent):
    team = world.group("Team")
    first, middle, last = (world.say(team, text) for text in ("first", "middle", "last"))
    for message in (first, last):
        react(world, team, message, "👍")
        world.retract(team, react(world, team, message, "👎"))
    around = agent.ok("messenger_messages_context", chat=team, message=middle)
    earlier = agent.ok("messenger_messages_list", chat=team, before=middle)["items"]
    assert [each.get("reactions") for each in (*around["before"], *around["after"], *earlier)] == [{"👍": 1}] * 3
    agent.ok("messenger_reactions_remove", chat=team, message=first)  # There is none of the person's, as asked.
    assert agent.ok("messenger_messages_context", chat=team, message=first)["message"]["reactions"] == {"👍": 1}


def test_a_message_longer_than_a_reply_says_that_it_is_cut(world, agent):
    team = world.group("Team")
    shown = agent.ok("messenger_messages_context", chat=team, message=world.say(team, "word " * 12_000))
    assert shown["truncated"] and shown["message"]["truncated"] and "message itself" in shown["note"]
