"""What is particular to MAX's two protocols, and the life of a connection."""

import asyncio
import json
import stat

import pytest

from deskhand.base.errors import ToolError
from deskhand.gate.checks import CheckContext, Verdict
from deskhand.packs.messenger import checks, connection
from deskhand.packs.messenger.model import Message
from deskhand.packs.messenger.network import read_at_most
from deskhand.packs.messenger.networks import addresses, max_bot, max_http
from support.disk import until
from support.memory import holders
from support.messenger import log_in, texts
from support.messenger.max_world import IDS

on_a_bot = pytest.mark.parametrize("world", ["max-bot"], indirect=True)
LOG, REQUEST_CODE = 5, 17


def test_the_library_is_never_online_and_asks_for_no_second_code(world, agent, capfd):
    agent.ok("messenger_chats_list")
    world.revoke()
    until(lambda: not agent.ok("messenger_status")["connected"])
    assert agent.refused("messenger_chats_list")["code"] == "session_expired"
    assert {payload["interactive"] for opcode in (1, 19) for payload in world.sent(opcode)} == {False}
    assert (len(world.sent(REQUEST_CODE)), world.sent(LOG), capfd.readouterr()) == (1, [], ("", ""))
    assert len({hello["deviceId"] for hello in world.sent(6)}) == 1


def test_the_secret_is_in_one_private_file_and_a_renewed_one_replaces_it(world, agent, desk):
    old, world.next_token = world.token, "renewed-token-0123456789"
    world.say(world.group("Team"), "a quokka")
    agent.ok("messenger_inbox")
    assert (holders(desk, old), holders(desk, world.token)) == ([], ["keys.json"])
    assert {stat.S_IMODE(path.stat().st_mode) for path in desk.state.rglob("*") if path.is_file()} == {0o600}
    desk.restart()
    agent.ok("messenger_inbox")
    scene = CheckContext(desk.services.state, desk.services.settings.current(), desk.services)
    assert [finding.verdict for finding in checks.logins(scene)] == [Verdict.OK]
    assert desk.control("POST", "messenger/logout")["revoked"]
    assert holders(desk, "renewed-token") == holders(desk, "quokka") == []
    assert checks.logins(scene).verdict is Verdict.OFF


def test_a_connection_is_made_on_first_use_shared_and_closed_when_idle(world, agent, monkeypatch):
    until(lambda: not world.sockets)
    assert (agent.ok("messenger_status")["connected"], world.logins) == (False, 1)
    for call in [agent.begin("messenger_chats_list") for _ in range(5)]:
        call.result(60)
    assert (world.logins, len(world.sockets)) == (2, 1)
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.05)
    agent.ok("messenger_chats_list")
    until(lambda: not world.sockets)
    agent.ok("messenger_chats_list")
    assert world.logins == 3


def test_a_connection_ends_at_its_age_though_it_is_not_idle(world, agent, monkeypatch):
    monkeypatch.setattr(connection, "LIFE_SECONDS", 0.2)
    until(lambda: agent.ok("messenger_chats_list") and world.logins > 2)
    until(lambda: not world.sockets)


def test_a_new_login_is_followed_at_once(world, agent, desk):
    agent.ok("messenger_chats_list")
    log_in(desk, world)
    desk.control("POST", "messenger/logins")
    until(lambda: not world.sockets)
    agent.ok("messenger_chats_list")


def test_a_send_that_could_not_start_is_safe_to_repeat(world, agent):
    team = world.group("Team")
    world.close()
    refusal = agent.refused("messenger_messages_send", chat=team, text="hello")
    assert (refusal["code"], refusal["outcome"], refusal["retry"]) == (
        "network_unreachable",
        "not_executed",
        "safe_retry",
    )


def test_chats_past_the_first_page_are_found(world, agent):
    chats = [world.group(f"Group {number}") for number in range(95)]
    assert [chat["id"] for chat in agent.ok("messenger_chats_list", limit=200)["items"]] == chats[::-1]


def test_a_chat_that_cannot_be_read_is_named_and_spoils_no_other(world, agent):
    gone, team = world.group("Gone"), world.group("Team")
    for chat in (gone, team):
        world.say(chat, "hello")
    agent.ok("messenger_chats_list")
    del world.rooms[int(gone)]
    inbox = agent.ok("messenger_inbox")
    assert [thread["id"] for thread in inbox["items"]] == [team] and f"{gone} could not be read" in inbox["note"]


def test_markdown_and_silence_are_only_by_request(world, agent):
    team = world.group("Team")
    agent.ok(
        "messenger_messages_send", chat=team, text="👍 **bold** [here](https://example.org)", markdown=True, silent=True
    )
    (request,) = world.sent(64)
    assert (request["message"]["text"], request["notify"]) == ("👍 bold here", False)
    assert request["message"]["elements"][0] == {"type": "STRONG", "from": 3, "length": 4}
    assert agent.ok("messenger_messages_list", chat=team)["items"][0]["links"] == ["https://example.org"]


def test_contacts_and_the_profile_are_changed(world, agent):
    world.direct()
    for tool, contacts, blocked in (("add", 1, 0), ("block", 1, 1), ("remove", 0, 1), ("unblock", 0, 0)):
        assert agent.ok(f"max_contacts_{tool}", contact="first")["outcome"] == "accepted"
        assert (len(world.contacts), len(world.blocked)) == (contacts, blocked)
    assert agent.ok("messenger_contacts_rename", contact="first", name="Plumber")["outcome"] == "confirmed"
    assert agent.ok("messenger_chats_list")["items"][0]["title"] == "Plumber"
    agent.ok("messenger_account_update", description="Away")
    agent.ok("messenger_account_update", name="Owner")
    assert (world.names[IDS["me"]].strip(), world.about) == ("Owner", "Away")


def test_a_change_that_does_not_take_is_not_called_confirmed(world, agent):
    team = world.group("Team")
    agent.ok("messenger_messages_pin", chat=team, message=world.say(team, "pinned"))
    world.ignore.add(55)
    assert agent.ok("messenger_messages_unpin", chat=team, message="whichever")["outcome"] == "unconfirmed"


def test_long_messages_fit_a_reply_and_say_how_to_go_on(world, agent):
    chats = [world.group(f"Group {number}") for number in range(3)]
    ids = [world.say(chat, f"{number} " + "я" * 3900) for chat in chats for number in range(10)]
    listed = agent.ok("messenger_messages_list", chat=chats[0])
    assert listed["truncated"] and listed["hasMore"] and listed["items"][-1]["id"] == ids[9]
    assert listed["items"][0]["truncated"] and "`before`" in listed["note"]
    inbox = agent.ok("messenger_inbox")
    assert [(thread["hasMore"], thread["messages"][-1]["text"][0]) for thread in inbox["items"]] == [(True, "9")] * 3
    assert "truncated" not in inbox
    around = agent.ok("messenger_messages_context", chat=chats[0], message=ids[5])
    assert around["truncated"] and len(around["message"]["text"]) == 3902


def test_a_question_is_answered_by_a_reply_or_a_later_word_of_the_person(world, agent):
    team = world.group("Team")
    world.say(team, "Too old?", ago=4 * 86_400)
    world.say(team, "Answered by a later word?", ago=7300)
    world.say(team, "yes", by="me", ago=7200)
    world.say(team, "Still open?", ago=7100)
    replied = world.say(team, "Replied to?", ago=7000)
    world.say(team, "see https://example.org/?q=1", ago=6900)
    world.say(team, "no idea", by="second", ago=6800)
    world.say(team, "that one, yes", by="me", reply_to=replied, ago=6700)
    world.say(team, "Too fresh?")
    (thread,) = agent.ok("messenger_review", unanswered_after_hours=1)["items"]
    assert [message["text"] for message in thread["messages"]] == ["Still open?"]


@on_a_bot
def test_a_bots_chats_outlast_its_updates_and_an_id_finds_another(world, agent, desk):
    team = world.group("Team")
    for number in range(130):
        world.say(team, str(number))
    late, unheard = world.group("Late"), str(world.new_room("Added long ago", list(IDS.values())).id)
    for _ in range(2):
        assert {chat["id"] for chat in agent.ok("messenger_chats_list")["items"]} == {team, late}
        desk.restart()
    assert world.confirmed == len(world.updates)
    assert texts(agent.ok("messenger_messages_list", chat=unheard)) == []
    assert len(agent.ok("messenger_chats_list")["items"]) == 3


@on_a_bot
def test_a_bot_with_many_chats_learns_them_a_part_at_a_time(world, agent, desk, monkeypatch):
    monkeypatch.setattr(max_bot, "REFRESHED", 2)
    chats = [world.group(f"Group {number}") for number in range(3)]
    assert [len(agent.ok("messenger_chats_list")["items"]) for _ in range(2)] == [2, 3]
    desk.restart()
    world.requests.clear()
    world.say(chats[0], "news")
    assert agent.ok("messenger_chats_list")["items"][0]["id"] == chats[0]
    assert [path for _, path, _ in world.requests] == ["/me", "/updates", f"/chats/{chats[0]}"]


def test_half_an_emoji_spoils_nothing():
    assert Message(id="1", at=0, text="cut \ud83d").model_dump_json(include={"text"}) == '{"text":"cut ?"}'


@on_a_bot
def test_a_bots_text_has_no_format_unless_asked(world, agent):
    team = world.group("Team")
    for markdown in (False, True):
        agent.ok("messenger_messages_send", chat=team, text="*a*", markdown=markdown)
    assert [body.get("format") for method, _, body in world.requests if method == "POST"] == [None, "markdown"]


def test_a_link_in_a_message_reaches_no_other_private_host(world, agent):
    team = world.group("Team")
    world.files["/other"] = b"private"
    message = world.say(team, "", media=("photo", world.url.replace("127.0.0.1", "localhost") + "/other"))
    assert agent.refused("messenger_messages_photo", chat=team, message=message)["code"] == "private_address"


def test_the_russian_authority_is_trusted_by_maxs_client_alone(monkeypatch):
    contexts = []
    monkeypatch.setattr(max_http.httpx2, "AsyncClient", lambda verify, **_: contexts.append(verify))
    max_http.client()
    assert "Russian Trusted Root CA" in json.dumps(contexts[0].get_ca_certs())
    assert "Russian Trusted" not in json.dumps(max_http.ssl.create_default_context().get_ca_certs())


def test_a_login_travels_unencrypted_only_within_this_computer():
    assert addresses.checked(" example.org/ ", "https", "http") == "https://example.org"
    assert addresses.checked("localhost:8008", "https", "http") == "http://localhost:8008"
    assert addresses.checked("https://localhost", "https", "http") == "https://localhost"
    assert addresses.checked("http://[::1]:8008", "https", "http") == "http://[::1]:8008"
    for text in ("http://example.org", "ftp://example.org", "https://a:b@example.org", "https://example.org:x", ""):
        with pytest.raises(ToolError):
            addresses.checked(text, "https", "http")


def test_media_that_is_announced_as_too_large_is_refused_before_it_arrives(world, agent, desk, monkeypatch):
    class Stalled(bytes):
        def __len__(self):
            return 100 * 1024 * 1024 + 1

    monkeypatch.setattr("deskhand.person.transcriber.require_extra", lambda: None)
    note = {"chat": (team := world.group("Team")), "message": world.attach(team, "voice", Stalled(b"OggS"))}
    assert "over 25 MB" in agent.refused("messenger_messages_transcribe", **note)["message"]
    assert "over 100 MB" in desk.control("POST", "messenger/download", 400, **note)["message"]


def test_media_of_unknown_length_is_given_up_at_the_limit():
    async def endless():
        while True:
            yield bytes(1024)

    with pytest.raises(ToolError, match="over 512 KB"):
        asyncio.run(read_at_most(endless(), None, 512 * 1024))
