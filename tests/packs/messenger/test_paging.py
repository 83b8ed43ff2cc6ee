"""Numbered pages that overflow a reply, at the usual size and at VS Code's."""

import json

import pytest

from deskhand.base.text import json_size
from deskhand.packs.messenger import digests

pytestmark = pytest.mark.parametrize("most", [8000, 32 * 1024])


@pytest.fixture(autouse=True)
def sized(agent, most):
    agent.shown_bytes = most


def whole(agent, reply):
    text, offset = "", 0
    while "reply_id" in reply and offset is not None:
        part = agent.ok("tool_reply", reply_id=reply["reply_id"], offset=offset)
        text, offset = text + part["text"], part.get("next_offset")
    return json.loads(text) if text else reply


def pages(agent, tool, **arguments):
    for number in range(1, 100):
        reply = agent.ok(tool, page=number, **arguments)
        assert json_size(reply) <= agent.shown_bytes
        yield [item["id"] for item in whole(agent, reply)["items"]]
        if not reply["hasMore"]:
            return


def test_messages_are_each_on_one_page(world, agent):
    team = world.group("Team")
    ids = [world.say(team, "word " + "я" * (number % 5 * 700), ago=100 - number) for number in range(45)]
    assert [one for page in pages(agent, "messenger_messages_list", chat=team) for one in page[::-1]] == ids[::-1]
    assert [one for page in pages(agent, "messenger_messages_search", query="word") for one in page] == ids[::-1]


def test_chats_are_each_on_one_page(world, agent):
    ids = [world.group(f"{number} {'名' * 150}") for number in range(25)]
    for chat in ids:
        world.say(chat, "я" * 1000)
    for tool in ("messenger_chats_list", "messenger_inbox", "messenger_review"):
        assert sorted(one for page in pages(agent, tool) for one in page) == sorted(ids), tool


@pytest.mark.parametrize("tool", ["messenger_inbox", "messenger_review"])
def test_chats_that_there_was_no_time_to_read_stay_on_their_page(world, agent, monkeypatch, tool):
    ids = [world.group(f"Group {number}") for number in range(7)]
    for chat in ids:
        world.say(chat, "hello")
    monkeypatch.setattr(digests, "SPARE_SECONDS", 3600)
    assert sorted(one for page in pages(agent, tool, limit=3) for one in page) == sorted(ids)
    reply = agent.ok(tool, limit=3)
    assert [(len(chat["messages"]), chat.get("hasMore")) for chat in reply["items"]] == [(1, None), *[(0, True)] * 2]
    assert "no time to read 2 chats" in reply["note"] and "`before`" not in reply["note"]
