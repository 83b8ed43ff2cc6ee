import contextlib

import hypothesis
import pytest
from hypothesis import strategies as st

from deskhand.base.words import plain
from deskhand.packs.messenger.local_copy import LocalCopy
from deskhand.packs.messenger.model import Attachment, Message
from support.messenger import texts
from support.voice import encoded, model_folder, spoken, words

TEXT = st.text('abAé е"*%_-(猫👍\n', max_size=12)


@hypothesis.settings(max_examples=30)
@hypothesis.given(st.lists(st.tuples(st.integers(0, 5), TEXT), max_size=12), st.lists(TEXT, max_size=6))
def test_search_finds_just_what_holds_every_word(tmp_path_factory, written, queries):
    with contextlib.closing(LocalCopy(tmp_path_factory.mktemp("copy") / "copy.db")) as copy:
        for number, text in written:  # A repeated number is an edit.
            copy.keep("chat", [Message(id=str(number), at=number, text=text)])
        for query in (*queries, *(text[1:] for _, text in written)):
            terms = plain(query).split()
            expected = [str(n) for n, text in sorted(dict(written).items()) if all(t in plain(text) for t in terms)]
            for chat in (None, "chat"):
                assert [found.id for found in copy.search(query, chat, 0, 99)] == (expected[::-1] if terms else [])


def test_the_oldest_go_first_and_a_transcript_outlasts_a_new_reading(tmp_path):
    with contextlib.closing(LocalCopy(tmp_path / "copy.db")) as copy:
        note = Message(id="note", at=9, attachments=[Attachment(type="voice", source="https://example.org/x")])
        copy.keep("chat", [Message(id=str(number), at=5, text="word") for number in range(3)])
        copy.keep("chat", [note.model_copy(update={"transcript": "a spoken word"})])
        copy.keep("chat", [note])
        assert note.transcript == "a spoken word"
        assert [found.id for found in copy.search("word", None, 6, 9)] == ["note"]
        copy.trim(2)
        assert [found.id for found in copy.search("word", None, 0, 9)] == ["note", "2"]
    assert b"example.org" not in (tmp_path / "copy.db").read_bytes()


@pytest.fixture(scope="module")
def model():
    return model_folder()


@pytest.mark.slow
@pytest.mark.needs("flite")
@pytest.mark.parametrize(
    "world", [pytest.param("matrix", marks=pytest.mark.needs("synapse_homeserver")), "max", "max-bot"], indirect=True
)
def test_a_voice_note_is_transcribed_here_once_and_can_then_be_found(model, world, agent, desk):
    said, team = "Yes, send the report to the whole team.", world.group("Team")
    note, typed = world.attach(team, "voice", encoded(spoken(said))), world.say(team, "typed")
    desk.configure(voice={"model": model, "transcriber": "groq", "groq_url": world.url})
    assert agent.refused("messenger_messages_transcribe", chat=team, message=typed)["code"] == "not_a_voice_note"
    while "note" in (inbox := agent.ok("messenger_inbox", transcribe=True)):
        assert "background" in inbox["note"]
    assert words(inbox["items"][0]["messages"][0]["transcript"]) == words(said)
    desk.configure(voice={"model": str(desk.work)})
    assert words(agent.ok("messenger_messages_transcribe", chat=team, message=note)["text"]) == words(said)
    assert [found["id"] for found in agent.ok("messenger_messages_search", query="report")["items"]] == [note]
    world.attach(team, "voice", b"not sound")
    listed = agent.ok("messenger_messages_list", chat=team, transcribe=True)
    assert texts(listed) == ["", "typed", ""] and "no sound file" in listed["note"]
