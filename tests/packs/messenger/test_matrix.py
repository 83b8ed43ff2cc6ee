"""What real Matrix rooms hold and other networks do not, on Synapse."""

import pytest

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
