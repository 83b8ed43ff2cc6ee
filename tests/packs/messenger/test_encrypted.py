"""Encrypted rooms and the paired chat, between Deskhand and another real client, on a real Synapse."""

import base64
import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.disk import put, until
from support.messenger import flagged, log_in, texts
from support.messenger.phone import Phone
from support.messenger.synapse import PASSWORD
from support.schedules import Person

pytestmark = [
    pytest.mark.slow,
    pytest.mark.needs("synapse_homeserver"),
    pytest.mark.parametrize("world", ["matrix"], indirect=True),
]

SEND, LIST = "messenger_messages_send", "messenger_messages_list"
ENCRYPTION = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


@pytest.fixture
def phone_of(world):
    with contextlib.ExitStack() as stack:
        yield lambda who: stack.enter_context(contextlib.closing(Phone(world, who, PASSWORD)))


def test_two_clients_talk_across_a_restart_and_the_server_reads_none_of_it(world, agent, desk, phone_of):
    phone, room = phone_of("first"), world.group("Private", initial_state=[ENCRYPTION])
    agent.ok("messenger_chats_list")
    question = phone.say(room, "Привет, is it ready?")
    answer = agent.ok(SEND, chat=room, text="It is redy", reply_to=question)["messageId"]
    assert agent.ok("messenger_messages_edit", chat=room, message=answer, text="It is ready")["outcome"] == "confirmed"
    desk.close()
    phone.say(room, "sent while you were off")
    attached = phone("attach", room, "their file")
    desk._open()
    listed = agent.ok(LIST, chat=room)
    assert texts(listed)[:3] == ["Привет, is it ready?", "It is ready", "sent while you were off"]
    assert listed["items"][1]["replyTo"] == question and "undecrypted" not in listed
    fetched = desk.control("POST", "messenger/download", chat=room, message=attached)
    assert base64.b64decode(fetched["data"]) == b"their file"
    put(desk.work / "report.txt", "our file")
    agent.ok("messenger_messages_send_file", chat=room, path="report.txt", caption="after the restart")
    *_, sent = read = phone("read", room)
    assert [read[1]["body"], sent["body"], sent["filename"]] == ["It is redy", "after the restart", "report.txt"]
    assert phone("fetch", sent["file"]) == "our file"
    assert texts(agent.ok("messenger_history_search", query="привет", chat=room)) == ["Привет, is it ready?"]
    assert not re.search("ready|restart|report", json.dumps(world.events(room)))
    keys = [event["content"]["session_id"] for event in world.events(room)]
    world.leave(room, "first")
    agent.ok(SEND, chat=room, text="with a new key")
    (last,) = world.api("me", "GET", "rooms", room, "messages", query={"dir": "b", "limit": 1})["chunk"]
    assert last["content"]["session_id"] not in keys


def test_history_is_said_to_be_unreadable_until_its_keys_are_imported(world, agent, desk, phone_of, tmp_path):
    phone, room = phone_of("first"), world.group("Private", initial_state=[ENCRYPTION])
    old = phone.say(room, "from before?")
    for tool, arguments in (
        (LIST, {"chat": room}),
        ("messenger_inbox", {}),
        ("messenger_review", {}),
        ("messenger_review", {"unanswered_after_hours": 0}),
        ("messenger_history_search", {"chat": room, "query": "before"}),
        ("messenger_messages_context", {"chat": room, "message": old}),
    ):
        assert "1 message could not be decrypted" in agent.ok(tool, **arguments)["note"], tool
    phone("export", str(tmp_path / "keys.txt"), "pass phrase")
    exported = "\ufeff" + (tmp_path / "keys.txt").read_text().replace("\n", "\r\n") + "\r\n"
    for given, words in ((exported, "passphrase is wrong"), ("a letter", "no export")):
        assert words in desk.control("POST", "messenger/keys", 400, exported=given, passphrase="no")["message"]
    for new in (1, 0):
        assert desk.control("POST", "messenger/keys", exported=exported, passphrase="pass phrase")["new"] == new
    log_in(desk, world)  # A new device keeps what the last one could read.
    assert texts(agent.ok(LIST, chat=room)) == ["from before?"]
    world.post(room, "m.room.encrypted", world.events(room)[0]["content"], by="second")  # Another's words, copied.
    assert [message.get("encrypted") for message in agent.ok(LIST, chat=room)["items"]] == [None, True]
    desk.control("POST", "messenger/logout")
    assert list((desk.state / "messenger").iterdir()) == []


def test_the_device_is_verified_by_emoji(world, agent, desk, phone_of):
    phone = phone_of("me")
    agent.ok("messenger_chats_list")
    phone.begin("verify")
    shown = desk.control("POST", "messenger/verification")
    assert desk.control("PUT", "messenger/verification", matches=True)["device"] == "Phone"
    assert phone.answer() == {"emoji": [picture for picture, _ in shown["emoji"]], "trusted": True}
    phone.begin("verify")
    desk.control("POST", "messenger/verification")
    assert "emoji differ" in desk.control("PUT", "messenger/verification", 409, matches=False)["message"]


def paired(world, desk, phone, who):
    offer = desk.control("POST", "messenger/pairing", person=world.ids[who])
    world.api(who, "POST", "join", offer["room"])
    phone.say(offer["room"], offer["code"])
    assert desk.control("GET", "messenger/pairing")["device"] == "Phone"
    return offer["room"]


def shown(phone, room, words):
    """The first message with these words, once it has come."""
    return until(lambda: [text for text in phone.texts(room) if words in (text or "")], 90)[0]


def code_of(phone, room, words):
    return re.search(r"no (\d{6})", shown(phone, room, words))[1]


def test_a_waiting_command_is_approved_from_the_paired_device_alone(world, agent, desk, phone_of):
    phone, laptop, stranger, person = phone_of("me"), phone_of("me"), phone_of("first"), Person(desk)
    room = paired(world, desk, phone, "me")
    world.api("me", "POST", "rooms", room, "invite", user_id=world.ids["first"])
    world.api("first", "POST", "join", room)
    desk.restart()
    desk.configure(profile="standard", shell={"enabled": True})
    person.add("other", command="touch other", network=True)
    person.do("run", "other")
    assert person.run(command="echo ran >> ticks; echo '<b>all done</b>'", network=True)["status"] == "waiting"
    yes = f"yes {code_of(phone, room, 'echo ran >> ticks')}"
    assert not any(stranger.texts(room)) and not any("ticks" in (text or "") for text in laptop.texts(room))

    stranger.say(room, yes)
    laptop.say(room, yes)
    world.say(room, yes, by="me")
    for name in (room, "Deskhand", f"https://matrix.to/#/{room}"):
        assert (
            agent.refused(SEND, chat=name, text=yes)["code"]
            == agent.refused(LIST, chat=name)["code"]
            == "chat_not_found"
        )
    assert agent.ok("messenger_history_search", query="yes")["items"] == agent.ok("messenger_inbox")["items"] == []
    agent.ok("send_notification", title="Answer", message=yes)
    shown(phone, room, "From tester")
    phone.say(room, "yes")
    shown(phone, room, "Answer with the code")  # All before it has been read by now.
    assert person.runs()[0]["status"] == "waiting" and not (desk.work / "ticks").exists()
    assert "answer_ignored" in [event["kind"] for event in desk.services.activity.security_events(50)]

    phone.say(room, f" {yes.title()[:-3]} {yes[-3:]}.")
    assert shown(phone, room, "Done").endswith("<b>all done</b>")
    assert all("<b>" not in content.get("formatted_body", "") for content in phone("read", room))
    phone.say(room, yes)
    shown(phone, room, "Nothing waits under")
    assert (desk.work / "ticks").read_text() == "ran\n" and person.runs("other")[0]["status"] == "waiting"
    desk.restart()
    assert "From schedule:other" in shown(phone, room, "Deskhand stopped during this run")


def test_questions_are_answered_from_another_account_which_no_profile_can_use(world, agent, desk, phone_of):
    phone = phone_of("first")
    room = paired(world, desk, phone, "first")
    log_in(desk, world, "own", "first")
    assert flagged(desk, profile="own").ok("messenger_chats_list")["items"] == []
    asking = desk.begin("ask_user", question="Which day?", timeout_s=300)
    choosing = desk.begin("ask_choice", question="Which size?", choices=["Small", "Large"], timeout_s=300)
    phone.say(room, f"{code_of(phone, room, 'Which day?')} no sooner\nthan Friday")
    phone.say(room, f"{code_of(phone, room, 'Which size?')} large")
    assert (asking.result(90).data["response"], choosing.result(90).data["choice"]) == (
        "no sooner\nthan Friday",
        "Large",
    )

    desk.configure(profile="standard", shell={"enabled": True})
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(desk.refused, "run_command", command="touch ran # " + "x" * 50_000, network=True)
        code = code_of(phone, room, "too long to show")
        phone.say(room, f"yes {code}")
        shown(phone, room, "only the computer can say yes")
        phone.say(room, f"no {code}")
        until(lambda: not desk.control("GET", "approvals"), 90)
        assert refusal.result()["stage"] == "approval" and not (desk.work / "ran").exists()
    desk.control("DELETE", "messenger/pairing")
    assert not desk.services.inbox.attended and agent.ok("messenger_chats_list")["items"] == []
