"""What every network does, through the real client code: Matrix on Synapse, and MAX on its two stand-ins."""

import base64
import io
import re
import struct

import pytest
from PIL import ExifTags, Image

from deskhand.gate.loader import imported
from deskhand.packs.messenger import connection, manifest
from deskhand.packs.messenger.network import KINDS, Network
from support.messenger import NAMES, flagged, picture, texts

pack = imported(manifest)
MATRIX = pytest.param("matrix", marks=[pytest.mark.slow, pytest.mark.needs("synapse_homeserver")])
everywhere = pytest.mark.parametrize("world", [MATRIX, "max", "max-bot"], indirect=True)
as_a_person = pytest.mark.parametrize("world", [MATRIX, "max"], indirect=True)
on_matrix = pytest.mark.parametrize("world", [MATRIX], indirect=True)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_network_declares_just_the_optional_methods_that_it_has(kind):
    optional = {name for name, method in vars(Network).items() if "NotImplementedError" in _names(method)}
    assert kind.can == optional & set(vars(kind.load()))
    assert {tool.need.ability for tool in pack.tools} - {None} <= optional


def _names(method):
    return method.__code__.co_names if hasattr(method, "__code__") else ()


@everywhere
def test_no_tool_is_offered_that_cannot_work(world, agent):
    lacking = {
        "matrix": {"messages_delete", "contacts_add", "contacts_remove", "contacts_rename"},
        "max": {"polls_close", "history_search"},
        "max-bot": {
            "history_search",
            *("messages_delete", "chats_mark_read", "chats_join", "chats_create", "account_update"),
            *("reactions_add", "reactions_remove", "polls_create", "polls_vote", "polls_close"),
            *(f"contacts_{verb}" for verb in ("add", "remove", "rename", "block", "unblock")),
        },
    }[world.network] | {"messages_retract"}
    (offered,) = (each["tools"] for each in agent.ok("tool_discover")["packs"] if each["name"] == "messenger")
    assert {tool.name for tool in pack.tools} - set(offered) == {f"messenger_{name}" for name in lacking}


@everywhere
def test_chats_and_people_are_listed_and_shown(world, agent):
    team, direct = world.group("Team Alpha"), world.direct()
    world.say(team, "later than the direct chat")
    assert agent.ok("max_account_show").items() >= {"id": world.ids["me"], "name": NAMES["me"]}.items()
    listed = agent.ok("messenger_chats_list")
    assert [(c["id"], c["title"], c["type"]) for c in listed["items"]] == [
        (team, "Team Alpha", "group"),
        (direct, NAMES["first"], "direct"),
    ]
    assert (listed["page"], listed["limit"], listed["hasMore"]) == (1, 20, False)
    for narrowed in ({"query": "ALPHA"}, {"type": "group"}, {"limit": 1}):
        assert [chat["id"] for chat in agent.ok("messenger_chats_list", **narrowed)["items"]] == [team]
    members = agent.ok("messenger_chats_members", chat="team")
    roles = {NAMES["me"]: "owner", NAMES["first"]: "member", NAMES["second"]: "member"}
    assert ({each["name"]: each["role"] for each in members["items"]}, members["rolesKnown"]) == (roles, True)
    shown = agent.ok("messenger_chats_show", chat=team)
    assert (shown["memberCount"], shown["members"], shown["pinned"]) == (3, members["items"], [])
    (contact,) = agent.ok("messenger_contacts_list")["items"]
    assert (contact["id"], contact["chatId"]) == (world.ids["first"], direct)
    assert {chat["id"] for chat in agent.ok("messenger_contacts_show", contact="first")["chats"]} == {team, direct}
    assert [chat["id"] for chat in agent.ok("messenger_contacts_show", contact=world.ids["second"])["chats"]] == [team]
    assert agent.refused("messenger_contacts_show", contact="nobody")["code"] == "contact_not_found"


@everywhere
def test_history_is_paged_back_with_nothing_lost_or_repeated(world, agent):
    team = world.group("Team")
    ids = [world.say(team, f"number {number}") for number in range(105)]
    latest = agent.ok("messenger_messages_list", chat=team, limit=3)
    assert (texts(latest), latest["hasMore"]) == (["number 102", "number 103", "number 104"], True)
    assert latest["items"][0]["sender"] == NAMES["first"]
    last_page = agent.ok("messenger_messages_list", chat=team, limit=100, page=2)
    assert ([message["id"] for message in last_page["items"]], last_page["hasMore"]) == (ids[:5], False)
    before = agent.ok("messenger_messages_list", chat=team, before=ids[-1], limit=200)
    assert [message["id"] for message in before["items"]] == ids[:-1]
    around = agent.ok("messenger_messages_context", chat=team, message=ids[50], before=2, after=3)
    assert [message["id"] for message in (*around["before"], around["message"], *around["after"])] == ids[48:54]


@everywhere
def test_reading_marks_nothing_as_read(world, agent):
    team, quiet = world.group("Team"), world.group("Quiet")
    world.say(team, "before mine")
    world.say(team, "mine", by="me")
    world.say(quiet, "mine alone", by="me")
    asked = world.say(team, "Who has the key?")
    world.say(team, "and the map", by="second")
    for _ in range(2):
        (thread,) = agent.ok("messenger_inbox")["items"]
        assert (thread["id"], [m["text"] for m in thread["messages"]]) == (team, ["Who has the key?", "and the map"])
        review = agent.ok("messenger_review")
        assert [len(thread["messages"]) for thread in review["items"]] == [4, 1]
        agent.ok("messenger_messages_list", chat=team)
        agent.ok("messenger_messages_context", chat=team, message=asked)
    assert len(agent.ok("messenger_inbox", since="1h")["items"][0]["messages"]) == 3
    (open_questions,) = agent.ok("messenger_review", unanswered_after_hours=0)["items"]
    assert [message["id"] for message in open_questions["messages"]] == [asked]
    assert agent.ok("messenger_review", unanswered_after_hours=1)["items"] == []
    assert not world.is_read(team)


@as_a_person
def test_marking_as_read_goes_as_far_as_asked(world, agent):
    team = world.group("Team")
    first, _ = world.say(team, "one"), world.say(team, "two")
    assert agent.ok("messenger_chats_list", unread=True)["items"][0]["unread"] == 2
    agent.ok("messenger_chats_mark_read", chat=team, message=first)
    assert [message["text"] for message in agent.ok("messenger_inbox")["items"][0]["messages"]] == ["two"]
    agent.ok("messenger_chats_mark_read", chat=team)
    assert (agent.ok("messenger_inbox")["items"], world.is_read(team)) == ([], True)


@everywhere
def test_search_follows_what_was_read_and_works_offline(world, agent, desk):
    team = world.group("Team")
    kept, gone = world.say(team, "Встреча в Café завтра"), world.say(team, "встреча отменена")
    assert agent.ok("messenger_messages_search", query="встреч")["items"] == []
    agent.ok("messenger_messages_list", chat=team)
    assert [message["id"] for message in agent.ok("messenger_messages_search", query="ВСТРЕЧ")["items"]] == [gone, kept]
    world.retract(team, gone)
    agent.ok("messenger_messages_list", chat=team)
    desk.restart()
    world.requests.clear()
    (found,) = agent.ok("messenger_messages_search", query="cafe встреч", chat="Team")["items"]
    assert (found["id"], found["chatId"], found["chat"]) == (kept, team, "Team")
    assert agent.ok("messenger_messages_search", query="отменена")["items"] == []
    assert (agent.ok("messenger_status")["connected"], world.requests) == (False, [])


def test_a_message_deleted_at_the_start_of_what_is_read_leaves_the_search(world, agent):
    team = world.group("Team")
    older, gone = world.say(team, "word"), world.say(team, "word again")
    world.find(older).time -= 2 * 3600 * 1000
    agent.ok("messenger_messages_list", chat=team)
    world.retract(team, gone)
    assert agent.ok("messenger_messages_list", chat=team, since="1h")["items"] == []
    assert [found["id"] for found in agent.ok("messenger_messages_search", query="word")["items"]] == [older]


@as_a_person
def test_a_direct_chat_is_searched_by_the_other_persons_id(world, agent):
    said = world.say(direct := world.direct(), "word")
    agent.ok("messenger_messages_list", chat=direct)
    (found,) = agent.ok("messenger_messages_search", query="word", chat=world.ids["first"])["items"]
    assert found["id"] == said


@everywhere
def test_those_who_left_are_in_the_events(world, agent):
    team = world.group("Team")
    said = world.say(team, "before they left")
    world.leave(team, "second")
    for since in ("7d", said):
        event = agent.ok("messenger_chats_events", chat=team, since=since)["items"][0]
        assert (event["type"], event["personId"], event["person"]) == ("left", world.ids["second"], NAMES["second"])
    assert texts(agent.ok("messenger_messages_list", chat=team)) == ["before they left"]


@everywhere
def test_a_small_photo_is_shown_and_anything_else_can_be_saved(world, agent, desk):
    team, large = world.group("Team"), picture() + bytes(512 * 1024)
    small, big, fake = (world.attach(team, "photo", data) for data in (picture(), large, b"<html>"))
    file = world.attach(team, "file", b"abc")
    reply = agent.begin("messenger_messages_photo", chat=team, message=small).result(60)
    assert (reply.image.data, reply.image.media_type, reply.data["width"]) == (picture(), "image/png", 8)
    for message, code in ((big, "too_large"), (fake, "not_a_photo"), (file, "not_a_photo")):
        refusal = agent.refused("messenger_messages_photo", chat=team, message=message)
        assert (refusal["code"], "messages download" in refusal["message"]) == (code, True)
    for message, data in ((big, large), (file, b"abc")):
        assert base64.b64decode(desk.control("POST", "messenger/download", chat=team, message=message)["data"]) == data
    listed = agent.begin("messenger_messages_list", chat=team).result(60).text
    assert "photo" in listed and "://" not in listed


def test_a_turned_or_vast_photo_is_said_to_be_so(world, agent):
    team, exif = world.group("Team"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (8, 6)).save(turned := io.BytesIO(), "JPEG", exif=exif)
    shown = agent.ok("messenger_messages_photo", chat=team, message=world.attach(team, "photo", turned.getvalue()))
    assert (shown["width"], shown["height"], "turned" in shown["note"]) == (6, 8, True)
    vast = turned.getvalue().replace(struct.pack(">BHH", 8, 6, 8), struct.pack(">BHH", 8, 20_000, 20_000))
    refusal = agent.refused("messenger_messages_photo", chat=team, message=world.attach(team, "photo", vast))
    assert (refusal["code"], "pixels" in refusal["message"]) == ("too_large", True)


@everywhere
def test_text_arrives_as_it_was_written(world, agent):
    team, text = world.group("Team"), '2*3*4 _as is_ <b>&amp;</b> [a](b) "q" @room\n# 👍 Привет'
    asked = world.say(team, "question")
    sent = agent.ok("messenger_messages_send", chat="Team", text=text, reply_to=asked)
    assert (sent["outcome"], sent["chatId"], world.heard(team)) == ("confirmed", team, [text])
    message = agent.ok("messenger_messages_context", chat=team, message=sent["messageId"])["message"]
    assert (message["text"], message["mine"], message["replyTo"]) == (text, True, asked)
    assert agent.refused("messenger_messages_send", chat=team, text="x" * 4001)["code"] == "text_too_long"


@everywhere
def test_own_messages_are_edited_and_any_are_forwarded_and_pinned(world, agent, monkeypatch):
    monkeypatch.setattr(connection, "LIFE_SECONDS", 0)  # Planning, doing and reading back each get a new connection.
    team, other = world.group("Team"), world.group("Other")
    theirs, mine = world.say(team, "theirs"), world.say(team, "mine", by="me")
    assert agent.ok("messenger_messages_edit", chat=team, message=mine, text="*mended*")["outcome"] == "confirmed"
    assert texts(agent.ok("messenger_messages_list", chat=team)) == world.remaining(team) == ["theirs", "*mended*"]
    assert agent.refused("messenger_messages_edit", chat=team, message=theirs, text="no")["code"] == "not_own_message"
    agent.ok("messenger_messages_forward", chat=team, message=theirs, to="Other", silent=True)
    (copy,) = agent.ok("messenger_messages_list", chat=other)["items"]
    assert (copy["text"], copy["forwarded"], world.heard(other)) == ("theirs", True, ["theirs"])
    assert agent.ok("messenger_messages_pin", chat=team, message=theirs)["outcome"] == "confirmed"
    assert agent.ok("messenger_chats_show", chat=team)["pinned"] == [theirs]
    assert agent.ok("messenger_messages_unpin", chat=team, message=theirs)["outcome"] == "confirmed"
    assert agent.refused("messenger_messages_unpin", chat=team, message=theirs)["code"] == "not_pinned"


@everywhere
def test_a_message_is_found_only_in_its_own_chat(world, agent):
    team, other = world.group("Team"), world.group("Other")
    mine = world.say(other, "mine", by="me")
    for message in (mine, "../me", "$none", "9" * 30):
        assert (
            agent.refused("messenger_messages_edit", chat=team, message=message, text="x")["code"]
            == "message_not_found"
        )


@everywhere
def test_an_ambiguous_or_unknown_chat_is_sent_nothing(world, agent):
    chats = [world.group("Team Alpha"), world.group("Team Beta")]
    for typed, code in (("Team", "ambiguous_chat"), ("Team Alfa", "chat_not_found"), ("-123456789", "chat_not_found")):
        refusal = agent.refused("messenger_messages_send", chat=typed, text="hello")
        assert (refusal["code"], refusal["outcome"]) == (code, "not_executed")
        assert {candidate["id"] for candidate in refusal["candidates"]} == set(chats)
    assert list(map(world.heard, chats)) == [[], []]


@on_matrix
def test_a_room_is_found_by_its_alias_its_link_or_the_other_person(world, agent, desk):
    send, name = "messenger_messages_send", world.ids["me"][1:].partition(":")[0]
    team, direct = world.group("Team", room_alias_name=name), world.direct()
    alias = f"#{name}:localhost"
    posers = [world.group(title) for title in (alias, "#none:localhost", world.ids["second"])]
    for typed in (alias, f"https://matrix.to/#/%23{name}:localhost", world.invitation(team)):
        assert agent.ok(send, chat=typed, text="hello")["chatId"] == team
    for typed in ("#none:localhost", "#team:elsewhere.invalid", world.ids["second"]):
        refusal = agent.refused(send, chat=typed, text="hello")
        assert refusal["code"] == "chat_not_found" and refusal["candidates"]
    assert not any("elsewhere" in path for _, path in world.requests) and not any(map(world.heard, posers))
    desk.configure(messenger={"allow": ["send"], "recipients": [world.ids["first"]]})
    assert agent.ok(send, chat=world.ids["first"], text="hello")["chatId"] == direct
    world.api("me", "POST", "rooms", direct, "invite", user_id=world.ids["second"])
    world.api("second", "POST", "join", direct)
    assert agent.refused(send, chat=direct, text="private")["code"] == "recipient_not_allowed"


@everywhere
def test_a_send_with_no_reply_is_unknown_and_never_repeated(world, agent, desk):
    team = world.group("Team")
    world.lose_next_reply()
    refusal = agent.refused("messenger_messages_send", chat=team, text="once")
    assert (refusal["outcome"], refusal["retry"]) == ("unknown", "never_retry")
    desk.restart()
    assert agent.refused("messenger_messages_send", chat="Team", text="once")["code"] == "repeat_refused"
    agent.ok("messenger_messages_send", chat=team, text="another")
    assert world.heard(team) == ["once", "another"]
    assert [entry["status"] for entry in desk.control("GET", "messenger/log")] == ["done", "unknown"]


@everywhere
def test_confirmation_binds_the_chat_and_the_text(world, agent, desk):
    team, careful = world.group("Team Alpha"), flagged(desk, "--allow-send", "--confirm-send")
    asked = careful.refused("messenger_messages_send", chat="Team", text="agreed")
    assert asked["code"] == "confirmation_required"
    assert desk.waiting()["summary"].endswith(f"Send to Team Alpha ({team}):\n\nagreed")
    desk.approve(asked)
    assert careful.refused("messenger_messages_send", chat="Team", text="agreed!")["code"] == "confirmation_required"
    careful.ok("messenger_messages_send", chat="Team", text="agreed")
    assert careful.refused("messenger_messages_send", chat="Team", text="agreed")["code"] == "confirmation_required"
    assert world.heard(team) == ["agreed"]


@everywhere
def test_a_scheduled_message_waits(world, agent, desk):
    team = world.group("Team")
    sent = agent.ok("messenger_messages_send", chat=team, text="later", at="2h")
    desk.restart()
    for where in ({}, {"chat": team}):
        (waiting,) = agent.ok("messenger_messages_scheduled", **where)["items"]
        assert (waiting["id"], waiting["text"], waiting["chatId"]) == (sent["messageId"], "later", team)
        assert waiting["scheduledFor"] == sent["scheduledFor"]
    assert (sent["outcome"], world.heard(team)) == ("scheduled", [])


@everywhere
def test_moderation_deletes_and_removes_by_the_rules(world, agent, desk):
    team = world.group("Team")
    for text, by in (("fine", "first"), ("Casino!", "first"), ("see http://spam.example", "second"), ("casino", "me")):
        world.say(team, text, by=by)
    desk.control(
        "POST", "messenger/rules", chat=team, match="words", values=["casino"], action="delete", consent="allow"
    )
    desk.control("POST", "messenger/rules", chat=team, match="links", values=[], action="remove", consent="allow")
    plan = agent.ok("messenger_chats_check", chat=team, dry_run=True)["items"]
    assert [(step["action"], step["status"]) for step in plan] == [("remove", "planned"), *[("delete", "planned")] * 2]
    assert len(world.remaining(team)) == 4
    assert [step["status"] for step in agent.ok("messenger_chats_check", chat=team)["items"]] == ["done"] * 3
    assert (world.remaining(team), world.members(team)) == (["fine", "casino"], {"me", "first"})
    assert agent.ok("messenger_messages_search", query="spam")["items"] == []


@everywhere
def test_admins_come_and_go_and_a_group_is_left(world, agent):
    team = world.group("Team")
    for change, role in (("add", "admin"), ("remove", "member")):
        assert agent.ok(f"messenger_chats_admins_{change}", chat=team, member="second")["outcome"] == "confirmed"
        roles = {each["id"]: each["role"] for each in agent.ok("messenger_chats_members", chat=team)["items"]}
        assert roles[world.ids["second"]] == role
    assert agent.ok("messenger_chats_leave", chat=team)["outcome"] == "confirmed"
    assert world.members(team) == {"first", "second"}


@as_a_person
def test_groups_are_created_and_joined(world, agent):
    elsewhere = world.group("Elsewhere", joined=False)
    assert agent.refused("messenger_chats_join", link="https://example.org/x")["code"] == "invalid_link"
    assert agent.ok("messenger_chats_join", link=world.invitation(elsewhere))["chatId"] == elsewhere
    made = agent.ok("messenger_chats_create", title="Fresh", members=[world.ids["second"]])["chatId"]
    titles = {chat["id"]: chat["title"] for chat in agent.ok("messenger_chats_list")["items"]}
    assert titles == {elsewhere: "Elsewhere", made: "Fresh"}


@as_a_person
def test_reactions_and_votes_are_given_and_taken_back(world, agent):
    team = world.group("Team")
    about = {"chat": team, "message": world.say(team, "news")}
    assert agent.ok("messenger_reactions_add", emoji="👍", **about)["outcome"] == "confirmed"
    assert agent.ok("messenger_messages_list", chat=team)["items"][0]["reactions"] == {"👍": 1}
    assert agent.ok("messenger_reactions_remove", **about)["outcome"] == "confirmed"
    assert agent.refused("messenger_polls_vote", options=["a"], **about)["code"] == "not_a_poll"
    about["message"] = agent.ok("messenger_polls_create", chat=team, question="How many?", options=["2", "3"])[
        "messageId"
    ]
    for options, votes in ((["2"], [1, 0]), (["3"], [0, 1]), ([], [0, 0])):
        agent.ok("messenger_polls_vote", options=options, **about)
        poll = agent.ok("messenger_messages_list", chat=team)["items"][-1]["poll"]
        assert [option["votes"] for option in poll["options"]] == votes
    assert agent.refused("messenger_polls_vote", options=["2", "3"], **about)["code"] == "invalid_arguments"
    assert agent.refused("messenger_polls_vote", options=["9"], **about)["code"] == "option_not_found"


@as_a_person
def test_the_name_is_changed(world, agent):
    assert agent.ok("messenger_account_update", name="Renamed Owner")["outcome"] == "confirmed"
    assert agent.ok("messenger_account_show")["name"] == "Renamed Owner"


@everywhere
def test_a_revoked_login_is_not_renewed(world, agent, desk):
    world.revoke()
    refusal = agent.refused("messenger_chats_list")
    assert (refusal["code"], refusal["retry"]) == ("session_expired", "wait_for_user")
    assert desk.control("POST", "messenger/logout") == {"ok": True, "revoked": False}
    assert agent.refused("messenger_chats_list")["code"] == "not_logged_in"


@on_matrix
def test_a_room_that_is_encrypted_after_the_question_gets_no_clear_text(world, agent, desk):
    team, careful = world.group("Team"), flagged(desk, "--allow-send", "--confirm-send")
    desk.approve(careful.refused("messenger_messages_send", chat=team, text="in the clear"))
    world.api("me", "PUT", "rooms", team, "state", "m.room.encryption", "", algorithm="m.megolm.v1.aes-sha2")
    world.post(team, "m.room.encrypted", {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AwgA", "session_id": "s"})
    careful.ok("messenger_messages_send", chat=team, text="in the clear")
    listed = agent.ok("messenger_messages_list", chat=team)
    assert [(message["text"], message.get("encrypted")) for message in listed["items"]] == [
        ("", True),
        ("in the clear", None),
    ]
    assert listed["chat"]["encrypted"] and "encrypted" in listed["note"]
    assert world.heard(team) == []


@on_matrix
def test_a_lost_reply_is_one_request(world, agent):
    team = world.group("Team")
    world.lose_next_reply()
    agent.refused("messenger_messages_send", chat=team, text="once")
    assert sum("/send/" in path for _, path in world.requests) == 1


@on_matrix
def test_a_made_up_id_is_carried_to_no_other_server(world, agent):
    assert agent.ok("messenger_contacts_show", contact="@some-text:elsewhere.invalid")["chats"] == []
    assert not any("/profile/" in path and "elsewhere" in path for _, path in world.requests)


@on_matrix
def test_a_muted_room_is_in_the_inbox(world, agent):
    team = world.group("Team")
    world.api("me", "PUT", "pushrules", "global", "room", team, actions=[])
    for number in range(25):
        world.say(team, str(number))
    assert len(agent.ok("messenger_inbox")["items"][0]["messages"]) == 25


@on_matrix
def test_a_strangers_odd_events_spoil_nothing(world, agent):
    team = world.group("Team")
    mine = world.say(team, "mine", by="me")
    replacing = {"rel_type": "m.replace", "event_id": mine}
    text = {"msgtype": "m.text", "body": "odd"}
    world.post(team, "m.room.message", text | {"m.new_content": text, "m.relates_to": replacing})
    world.post(team, "m.room.message", {"msgtype": "m.image", "body": "odd", "url": ["x"], "info": {"size": "big"}})
    world.post(team, "m.room.message", text | {"m.relates_to": {"m.in_reply_to": 5}, "formatted_body": {}})
    world.post(team, "org.matrix.msc3381.poll.start", {"org.matrix.msc3381.poll.start": {"answers": [1, None]}})
    world.post(team, "m.sticker", {"body": 5})
    outside = world.post(team, "m.room.message", {"msgtype": "m.image", "body": "x", "url": "mxc://../../x"})
    assert texts(agent.ok("messenger_messages_list", chat=team)) == ["mine", "", "odd", "", "", ""]
    assert agent.refused("messenger_messages_photo", chat=team, message=outside)["code"] == "no_attachment"


@on_matrix
@pytest.mark.parametrize("version", ["10", "12"])
def test_the_creator_owns_a_room_of_any_version(world, agent, version):
    team = world.group("Team", room_version=version)
    agent.ok("messenger_messages_send", chat=team, text="hello")
    assert agent.ok("messenger_chats_admins_add", chat=team, member="first")["outcome"] == "confirmed"
    assert [each["role"] for each in agent.ok("messenger_chats_members", chat=team)["items"]] == [
        "admin",
        "owner",
        "member",
    ]


@on_matrix
def test_markdown_polls_and_blocking_on_matrix(world, agent):
    team = world.group("Team")
    agent.ok("messenger_messages_send", chat=team, text="**a** <i>b</i> [c](javascript:d)", markdown=True, silent=True)
    content = world.events(team)[-1]["content"]
    assert content["formatted_body"] == "<p><strong>a</strong> &lt;i&gt;b&lt;/i&gt; [c](javascript:d)</p>"
    assert (content["msgtype"], content["m.mentions"]) == ("m.notice", {})
    poll = agent.ok("messenger_polls_create", chat=team, question="When?", options=["Now", "Later"])["messageId"]
    assert agent.ok("messenger_polls_close", chat=team, message=poll)["outcome"] == "confirmed"
    assert agent.refused("messenger_polls_vote", chat=team, message=poll, options=["Now"])["code"] == "poll_closed"
    for tool, who, ignored in (
        ("block", "first", ["first"]),
        ("block", "second", ["first", "second"]),
        ("unblock", "first", ["second"]),
    ):
        agent.ok(f"messenger_contacts_{tool}", contact=world.ids[who])
        held = world.api("me", "GET", "user", world.ids["me"], "account_data", "m.ignored_user_list")["ignored_users"]
        assert sorted(held) == [world.ids[each] for each in ignored]


@on_matrix
def test_what_the_server_forbids_is_not_counted(world, agent, desk):
    team = world.group("Theirs", joined=False)
    agent.ok("messenger_chats_join", link=team)
    refusal = agent.refused("messenger_messages_pin", chat=team, message=world.say(team, "hello"))
    assert (refusal["code"], refusal["outcome"]) == ("network_refused", "not_executed")
    assert agent.ok("messenger_status")["usedThisHour"] == 0
    assert desk.control("POST", "messenger/logout")["revoked"]
    assert len(world.api("me", "GET", "devices")["devices"]) == 1


@everywhere
def test_only_the_person_deletes_for_everyone(world, agent, desk):
    team = world.group("Team")
    sent = [agent.ok("messenger_messages_send", chat=team, text=text)["messageId"] for text in ("one", "two", "three")]
    arguments = {"chat": team, "messages": sent[:2]}
    assert agent.refused("messenger_messages_retract", **arguments)["code"] == "person_only"
    done = desk.control("POST", "messenger/call", tool="messenger_messages_retract", arguments=arguments)
    assert (done["outcome"], world.remaining(team)) == ("confirmed", ["three"])


@on_matrix
def test_threads_mentions_and_the_servers_search(world, agent):
    team, other = world.group("Team"), world.group("Other")
    root = world.say(team, "the budget for May")
    world.say(other, "no budget here")
    first = agent.ok("messenger_messages_send", chat=team, text="<see>", thread=root, mentions=["Second"])["messageId"]
    agent.ok("messenger_messages_send", chat=team, text="more", thread=first)
    begun, continued = (event["content"] for event in world.events(team)[1:])
    assert {content["m.relates_to"]["event_id"] for content in (begun, continued)} == {root}
    assert (begun["m.relates_to"]["rel_type"], begun["m.mentions"]) == ("m.thread", {"user_ids": [world.ids["second"]]})
    assert begun["body"] == "Second Member: <see>" and begun["formatted_body"].endswith("</a>: &lt;see&gt;")
    found = agent.ok("messenger_history_search", query="budget")["items"]
    assert [(one["chat"], one["text"]) for one in found] == [
        ("Other", "no budget here"),
        ("Team", "the budget for May"),
    ]
    assert [one["id"] for one in agent.ok("messenger_history_search", query="budget", chat="Team")["items"]] == [root]


@on_matrix
def test_a_file_passes_the_guards_and_a_yes_is_for_its_bytes(world, agent, desk):
    team, tool = world.group("Team"), "messenger_messages_send_file"
    desk.configure(profile="standard")
    (desk.home / "outside.txt").write_text("x")
    (desk.work / "link.txt").symlink_to(desk.home / "outside.txt")
    (desk.work / ".env").write_text("API_TOKEN=4f9a1c77e0b24d5f8a3b\n")
    (desk.work / "notes.txt").write_text("key: ghp_" + "a1B2" * 9)
    for path in ("~/outside.txt", "link.txt", ".env"):
        assert agent.refused(tool, chat=team, path=path)["code"] in ("outside_workspace", "protected_path"), path
    assert "It would send" in agent.refused(tool, chat=team, path="notes.txt")["message"]
    careful = flagged(desk, "--allow-send", "--confirm-send")
    (desk.work / "a.png").write_bytes(b"\0first")
    desk.approve(careful.refused(tool, chat=team, path="a.png"))
    (desk.work / "a.png").write_bytes(b"\0other")
    desk.approve(careful.refused(tool, chat=team, path="a.png"))
    sent = careful.ok(tool, chat=team, path="a.png")["messageId"]
    assert [event["content"]["msgtype"] for event in world.events(team)] == ["m.image"]
    assert desk.control("POST", "messenger/download", chat=team, message=sent)["data"] == "AG90aGVy"


@on_matrix
def test_a_space_that_was_upgraded_is_no_chat(world, agent):
    space = world.group("Space", room_version="11", creation_content={"type": "m.space"})
    world.api("me", "POST", "rooms", space, "upgrade", new_version="12")
    assert agent.ok("messenger_chats_list")["items"] == []


@pytest.mark.parametrize("world", ["max", "max-bot"], indirect=True)
def test_a_file_goes_to_max_once_it_has_been_processed(world, agent, desk):
    team = world.group("Team")
    (desk.work / "отчёт.txt").write_text("the figures")
    assert (
        agent.ok("messenger_messages_send_file", chat=team, path="отчёт.txt", caption="Here")["outcome"] == "confirmed"
    )
    assert [b"the figures" in body for body in world.uploads] == [True] and world.heard(team) == ["Here"]
    assert re.search("'fileId': 7|'token': 'uploaded'", str(world.requests))
