"""Asking aloud. Nothing is spoken, recorded or sent until the person has agreed."""

import asyncio
import math
import time
from array import array
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Refused, SuggestedSetting, ToolError, Unavailable
from deskhand.base.settings import Settings
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.sound import SAMPLE_RATE, WORDS_A_MINUTE
from deskhand.journal.records import PERSON
from deskhand.packs.questions import cloud_voice
from deskhand.packs.questions.pack import Room, pack
from deskhand.packs.questions.typed import Label, Question, put
from deskhand.person import listening, transcriber
from deskhand.person.inbox import Kind
from deskhand.person.voice_settings import VoiceSettings

RECORD, ALWAYS, DECLINE = "Record", "Always allow", "Decline"
LEAST_LISTENING_SECONDS = 5
# For speaking and transcribing, beyond the time that the call asked for. Past it, something hangs.
GRACE_SECONDS = 120
ENABLE_VOICE = SuggestedSetting("pack", "voice.enabled", True, "Ask questions aloud, and record the answers")


class Spoken(Arguments):
    question: Annotated[str, Field(min_length=1, max_length=600, pattern=r"^[^\x00]+$")]
    sender: Label = "AI"
    timeout_s: Annotated[float, Field(ge=1, le=300)] | None = None
    voice: Annotated[str, Field(pattern=r"^\w[\w ()+-]{0,63}$")] | None = None


class Heard(Result):
    answered: bool
    response: str | None = None
    skipped: bool | None = None
    reason: str | None = None
    fallback_tool: str | None = None
    note: str | None = None


def _skipped(reason: str, note: str) -> Heard:
    return Heard(answered=False, skipped=True, reason=reason, fallback_tool="ask_user", note=note)


def _needs(settings: Settings) -> Refused | None:
    if not settings.of(VoiceSettings).enabled:
        return Refused("voice_disabled", "Voice is switched off.", suggestion=ENABLE_VOICE, fallback_tool="ask_user")
    return transcriber.missing_extra()


def _providers(voice: VoiceSettings) -> list[str]:
    """Those outside this computer."""
    return ["edge-tts"] * (voice.speaker == "edge-tts") + [f"groq ({voice.groq_model})"] * (voice.transcriber == "groq")


async def _intent(call: Call, args: Spoken) -> Intent:
    outside = _providers(call.settings.of(VoiceSettings))
    effect = Effect.ASK_PERSON | (Effect.NETWORK if outside else Effect.READ)
    return Intent(effect, f"Ask aloud: {args.question}", destination=" and ".join(outside))


@pack.tool(
    effect=Effect.ASK_PERSON,
    may=Effect.NETWORK,
    prepare=_intent,
    needs=_needs,
    private=True,
    keywords="speak say aloud listen microphone record speech question",
)
async def ask_user_voice(call: Call, args: Spoken) -> Heard:
    """Ask the person aloud, and get what they say as text. If it is `skipped`, use `fallback_tool`."""
    max_bytes, voice = call.service(Room), call.settings.of(VoiceSettings)
    seconds = args.timeout_s or voice.timeout_s
    if missing := max_bytes.sound.missing(speech=voice.speaker == "system"):
        raise Unavailable("sound_missing", missing, fallback_tool="ask_user")
    if voice.transcriber == "groq":
        await cloud_voice.key(call.services)
    elif not await call.wait(
        asyncio.shield(trial := max_bytes.trial(voice)), call.time_left, "Fetching the speech model"
    ):
        return _skipped("model_downloading", "The speech model is still being downloaded. Try again later.")
    elif problem := trial.result():
        raise Unavailable(problem.code, problem.message, fallback_tool="ask_user")
    deadline = time.monotonic() + seconds
    consent, outcome = await _consent(call, args, seconds / 2), "cancelled"
    try:
        if consent in ("declined", "unanswered"):
            heard = _skipped(consent, "Nothing was spoken or recorded, since the person did not agree.")
        elif max_bytes.turn.locked():
            heard = _skipped("busy", "Another question is being asked aloud.")
        else:
            async with max_bytes.turn:
                heard = await _with_progress(call, args, deadline)
        outcome = heard.reason or "answered"
        return heard
    except ToolError as error:
        outcome, error.details["fallback_tool"] = error.code, "ask_user"
        raise
    finally:
        outside = _providers(voice)
        facts = f"provider: {', '.join(outside) or f'whisper ({voice.model})'}; consent: {consent}; outcome: {outcome}"
        call.services.activity.security(
            "voice_egress" if outside else "voice_local", call.client, call.session.id, facts
        )


async def _consent(call: Call, args: Spoken, seconds: float) -> str:
    voice, services = call.settings.of(VoiceSettings), call.services
    if not voice.ask_each_time:
        return "always"
    goes = ["The question goes to Microsoft, to be spoken."] * (voice.speaker == "edge-tts")
    goes += ["The recording goes to Groq, to be transcribed."] * (voice.transcriber == "groq")
    where = " ".join(goes) or "The sound stays on this computer, and the agent gets the text."
    hint = f"\n\nSpeak this question and record your answer? {where}"
    question = Question(question=args.question, sender=args.sender, timeout_s=seconds)
    if (answer := await put(call, question, Kind.CHOICE, (RECORD, ALWAYS, DECLINE), hint)) is None:
        return "unanswered"
    if not answer.yes or answer.text == DECLINE:
        return "declined"
    if services.settings.current().of(VoiceSettings) != voice:
        raise Refused("settings_changed", "The settings changed while this call waited.", fallback_tool="ask_user")
    if answer.text == ALWAYS:
        await asyncio.to_thread(services.settings.set, "voice.ask_each_time", False)
        await asyncio.to_thread(services.setting_changes.note, PERSON)
        services.events.publish("settings")
    return "always" if answer.text == ALWAYS else "once"


async def _with_progress(call: Call, args: Spoken, deadline: float) -> Heard:
    talk = asyncio.ensure_future(_talk(call, args, deadline))
    try:
        if await call.wait(talk, deadline - time.monotonic() + GRACE_SECONDS, "Listening"):
            return talk.result()
        return _skipped("interrupted", "The question was broken off.")
    finally:
        await asyncio.wait([talk])  # The microphone is off before the call ends.


def _cue() -> bytes:
    """A short tone, which tells the person that the microphone is on."""
    count = SAMPLE_RATE // 8
    tone = (6000 * math.sin(math.pi * at / count) * math.sin(math.tau * 880 * at / SAMPLE_RATE) for at in range(count))
    return array("h", map(round, tone)).tobytes()


async def _talk(call: Call, args: Spoken, deadline: float) -> Heard:
    max_bytes, voice = call.service(Room), call.settings.of(VoiceSettings)
    text, name = call.services.secrets.mask(args.question), args.voice or voice.voice
    if voice.speaker == "edge-tts":
        await max_bytes.sound.play(await cloud_voice.synthesise(text, name, voice.rate), voice.output_device)
    else:
        pace, language = WORDS_A_MINUTE * (100 + voice.rate) // 100, transcriber.language_of(voice)
        await max_bytes.sound.speak(
            text, voice=name, language=language, words_a_minute=pace, device=voice.output_device
        )
    await max_bytes.sound.play(_cue(), voice.output_device)
    seconds = max(deadline - time.monotonic(), LEAST_LISTENING_SECONDS)
    recording = await listening.until_silence(max_bytes.sound.listen(voice.input_device), seconds)
    if (file := recording.wav()) is None:
        dead = "" if any(recording.levels) else " The microphone gave no sound at all: it may be muted, or not allowed."
        return _skipped("no_speech", f"Nobody spoke. Do not take that for a yes.{dead}")
    if voice.transcriber == "groq":
        said = await cloud_voice.transcribe(call.services, voice, file)
    else:
        said = await max_bytes.whisper.transcribe(file, voice)
    if not said:
        return _skipped("no_speech", "There was a sound, but no words. Do not take that for a yes.")
    note = "The time ran out, so the answer may be cut short." if recording.cut_short else None
    return Heard(answered=True, response=said, note=note)
