"""Asking aloud. Consent and the outside services are tested with a scripted microphone, and the whole on PulseAudio."""

import asyncio
import contextlib
import io
import json
import math
import threading
import wave
from array import array

import edge_tts.communicate
import pytest
from websockets.sync.server import serve

from deskhand.packs.questions.pack import Room
from support.disk import until
from support.memory import holders
from support.voice import SoundServer, encoded, model_folder, spoken, words

LOUD = array("h", (round(8000 * math.sin(at / 9)) for at in range(16_000))).tobytes()
QUIET = array("h", (at % 7 for at in range(32_000))).tobytes()


class Scripted:
    def __init__(self):
        self.events, self.heard = [], QUIET + LOUD + QUIET

    def missing(self, *, speech):
        return None

    async def speak(self, text, **how):
        self.events.append(("speak", text, how))

    async def play(self, samples, device):
        self.events.append(("play", len(samples)))

    async def listen(self, device):
        self.events.append(("listen", device))
        try:
            yield self.heard
            await asyncio.Event().wait()
        finally:
            self.events.append(("off",))


@pytest.fixture
def sound(desk, site):
    """With Groq's stand-in, so that no model is needed."""
    site.serve("/audio/transcriptions", json.dumps({"text": " the quokka one "}))
    desk.services.keys.save("groq", "dummy-key")
    desk.voice = {"enabled": True, "transcriber": "groq", "groq_url": site.url}
    desk.configure(voice=desk.voice).services.get(Room).sound = sound = Scripted()
    return sound


def choose(desk, text):
    item = desk.waiting()
    desk.control("POST", f"approvals/{item['approval_id']}/answer", text=text)
    return item


def voice_events(desk):
    return [
        (e["kind"], e["detail"]) for e in desk.services.activity.security_events(50) if e["kind"].startswith("voice")
    ]


def test_it_is_off_until_enabled(desk):
    refusal = desk.refused("ask_user_voice", question="Which?")
    assert (refusal["code"], refusal["fallback_tool"]) == ("voice_disabled", "ask_user")
    assert "voice.enabled" in refusal["message"]


@pytest.mark.parametrize("how", ["Decline", "deny", "nothing"])
def test_without_consent_nothing_is_spoken_recorded_or_sent(desk, sound, site, how):
    call = desk.begin("ask_user_voice", question="Which?", timeout_s=1 if how == "nothing" else 60)
    if how == "Decline":
        assert "The recording goes to Groq" in choose(desk, how)["summary"]
    elif how == "deny":
        desk.control("POST", f"approvals/{desk.waiting()['approval_id']}/deny")
    result = call.result(30).data
    assert (result["answered"], result["skipped"], result["fallback_tool"]) == (False, True, "ask_user")
    assert (sound.events, site.seen, desk.control("GET", "approvals")) == ([], [], [])
    assert f"consent: {result['reason']}" in voice_events(desk)[0][1]


def test_the_answer_is_given_to_the_agent_and_kept_nowhere(desk, sound, site):
    desk.configure(
        voice=desk.voice | {"language": "ru-RU", "rate": "+20%", "input_device": "in", "output_device": "out"}
    )
    call = desk.begin("ask_user_voice", question="Which?", voice="Milena", idempotency_key="first-question")
    choose(desk, "Record")
    assert call.result(30).data == {"answered": True, "response": "the quokka one"}
    how = {"voice": "Milena", "language": "ru", "words_a_minute": 210, "device": "out"}
    assert sound.events == [("speak", "Which?", how), ("play", 4000), ("listen", "in"), ("off",)]
    (request,) = site.seen
    assert request.headers["Authorization"] == "Bearer dummy-key"
    assert all(part in request.body for part in (LOUD, b'"language"\r\n\r\nru', b"whisper-large-v3-turbo"))
    assert voice_events(desk) == [
        ("voice_egress", "provider: groq (whisper-large-v3-turbo); consent: once; outcome: answered")
    ]
    assert holders(desk, "quokka") == holders(desk, "WAVEfmt") == []


def test_always_holds_until_it_is_revoked(desk, sound):
    call = desk.begin("ask_user_voice", question="First?")
    choose(desk, "Always allow")
    assert call.result(30).data["answered"] and desk.ok("ask_user_voice", question="Second?")["answered"]
    desk.control("PUT", "settings/voice.ask_each_time", value=True)
    assert desk.ok("ask_user_voice", question="Third?", timeout_s=1)["reason"] == "unanswered"


def test_consent_does_not_carry_over_to_another_provider(desk, sound):
    call = desk.begin("ask_user_voice", question="Which?")
    desk.waiting()
    desk.configure(voice=desk.voice | {"speaker": "edge-tts"})
    choose(desk, "Record")
    assert (call.exception(30).code, sound.events) == ("settings_changed", [])


def test_silence_is_sent_nowhere_and_is_no_answer(desk, sound, site, monkeypatch):
    monkeypatch.setattr("deskhand.packs.questions.spoken.LEAST_LISTENING_SECONDS", 0)
    desk.configure(voice=desk.voice | {"ask_each_time": False})
    sound.heard = bytes(32_000)
    result = desk.ok("ask_user_voice", question="Which?", timeout_s=1)
    assert (result["reason"], "muted" in result["note"], site.seen) == ("no_speech", True, [])


def test_one_question_has_the_microphone_and_a_pause_turns_it_off(desk, sound):
    desk.configure(voice=desk.voice | {"ask_each_time": False})
    sound.heard = QUIET
    call = desk.begin("ask_user_voice", question="Which?", timeout_s=120)
    until(lambda: ("listen", "") in sound.events)
    assert desk.ok("ask_user_voice", question="And this?")["reason"] == "busy"
    desk.control("POST", "pause")
    assert (call.exception(30).code, sound.events[-1]) == ("paused", ("off",))


def test_a_refusal_by_groq_names_the_fallback(desk, sound, site):
    desk.configure(voice=desk.voice | {"ask_each_time": False})
    site.serve("/audio/transcriptions", "{}", 401)
    refusal = desk.refused("ask_user_voice", question="Which?")
    assert (refusal["code"], refusal["fallback_tool"]) == ("transcription_failed", "ask_user")
    desk.services.keys.remove("groq")
    assert desk.refused("ask_user_voice", question="Which?")["code"] == "key_missing"


def test_edge_tts_is_given_the_question_as_text(desk, sound, monkeypatch):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(LOUD)
    asked, mp3 = [], encoded(file.getvalue(), "mp3", "mp3", 24_000)

    def speak(connection):
        asked.extend([connection.recv(), connection.recv()])
        header = b"X-RequestId:1\r\nContent-Type:audio/mpeg\r\nPath:audio\r\n"
        connection.send(len(header).to_bytes(2) + header + mp3)
        connection.send("X-RequestId:1\r\nPath:turn.end\r\n\r\n{}")

    with serve(speak, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(edge_tts.communicate, "WSS_URL", f"ws://127.0.0.1:{server.socket.getsockname()[1]}/?a=b")
        desk.configure(voice=desk.voice | {"ask_each_time": False, "speaker": "edge-tts", "rate": -10})
        assert desk.ok("ask_user_voice", question="<b>Tea</b> & cake?")["answered"]
        assert desk.refused("ask_user_voice", question="Tea?", voice="no such voice")["code"] == "speech_failed"
    assert "&lt;b&gt;Tea&lt;/b&gt; &amp; cake?" in asked[1] and "rate='-10%'" in asked[1]
    assert sound.events[0] == ("play", pytest.approx(32_000, abs=4000))
    assert voice_events(desk)[-1][1].startswith("provider: edge-tts, groq")


@pytest.fixture(scope="module")
def model():
    return model_folder()


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.needs("pulseaudio", "pacat", "espeak-ng", "flite")
def test_a_question_is_spoken_and_the_answer_heard_on_a_real_sound_server(model, desk, monkeypatch):
    said = "Yes, send the report to the whole team."
    voice = {"enabled": True, "model": model, "input_device": "room.monitor", "output_device": "loudspeaker"}
    with contextlib.closing(SoundServer(desk.home)) as server:
        monkeypatch.setenv("PULSE_SERVER", server.address)
        call = desk.configure(voice=voice).begin("ask_user_voice", question="-w Shall I send it?", timeout_s=240)
        item = until(lambda: desk.control("GET", "approvals"), 60)[0]
        assert "stays on this computer" in item["summary"] and not server.is_playing() and not server.is_recording()
        choose(desk, "Record")
        until(server.is_playing, 60)
        server.answer(spoken(said))
        result = call.result(120).data
        assert {"send", "report", "team"} <= set(words(result["response"])) and "note" not in result
        until(lambda: not server.is_recording())
        assert voice_events(desk)[0][0] == "voice_local" and holders(desk, "whole team") == []
        desk.configure(voice=voice | {"ask_each_time": False, "input_device": "absent"})
        assert desk.refused("ask_user_voice", question="Hello?")["code"] == "sound_failed"
