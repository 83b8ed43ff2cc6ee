"""The two outside services that the person may choose: edge-tts to speak, and Groq to transcribe."""

import asyncio
import json
import os
from urllib.parse import urlsplit

from deskhand.base.errors import Refused, Unavailable
from deskhand.base.text import shorten
from deskhand.gate.pack import ServiceKey
from deskhand.gate.services import Services
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.person.transcriber import language_of
from deskhand.person.voice_settings import VoiceSettings

KEY = "groq"
VARIABLES = ("MAC_MCP_VOICE_GROQ_API_KEY", "GROQ_API_KEY")
# It speaks whatever language the text is in.
EDGE_VOICE = "en-US-EmmaMultilingualNeural"
SECONDS = 20


async def synthesise(text: str, voice: str, rate: int) -> bytes:
    """Samples."""

    def speak() -> bytes:
        import aiohttp
        import edge_tts

        from deskhand.person.audio import samples_of

        async def hear() -> bytes:
            talk = edge_tts.Communicate(text, voice or EDGE_VOICE, rate=f"{rate:+d}%", receive_timeout=SECONDS)
            return b"".join([chunk["data"] async for chunk in talk.stream() if chunk["type"] == "audio"])

        try:
            return samples_of(asyncio.run(hear()))
        except (edge_tts.exceptions.EdgeTTSException, aiohttp.ClientError, TimeoutError, ValueError) as error:
            # The text of aiohttp's errors holds the address, with its token.
            said = type(error).__name__ if isinstance(error, aiohttp.ClientError) else shorten(str(error), 200)
            raise Unavailable("speech_failed", f"edge-tts failed: {said}") from None

    return await asyncio.to_thread(speak)


async def key(services: Services) -> str:
    saved = await asyncio.to_thread(services.keys.get, KEY)
    if not (found := saved or next(filter(None, (os.environ.get(name, "").strip() for name in VARIABLES)), None)):
        raise Refused("key_missing", "Groq needs a key. The person can save it in the dashboard's settings.")
    return found


async def _groq(services: Services, voice: VoiceSettings, path: str, file: bytes | None = None) -> bytes:
    import httpx2

    url, method = fetch.parse_url(f"{voice.groq_url.rstrip('/')}/{path}"), "POST" if file else "GET"
    headers, body = {"Authorization": f"Bearer {await key(services)}"}, None
    if file:
        fields = {"model": voice.groq_model, "response_format": "json"}
        fields |= {"language": language} if (language := language_of(voice)) else {}
        form = httpx2.Request(method, url, data=fields, files={"file": ("answer.wav", file, "audio/wav")})
        headers["Content-Type"], body = form.headers["Content-Type"], form.read()
    named = [urlsplit(voice.groq_url).hostname or ""]
    deadline = asyncio.get_running_loop().time() + SECONDS
    answer = await fetch.exchange(Guard(named, named, services.own_ports), method, url, headers, body, deadline)
    if answer.status != 200:
        advice = " Check the key." if answer.status in (401, 403) else ""
        raise Unavailable("transcription_failed", f"Groq answered with status {answer.status}.{advice}")
    return answer.body


async def transcribe(services: Services, voice: VoiceSettings, file: bytes) -> str:
    try:
        return str(json.loads(await _groq(services, voice, "audio/transcriptions", file))["text"]).strip()
    except (ValueError, KeyError, TypeError):
        raise Unavailable("transcription_failed", "Groq's answer held no transcript.") from None


async def _test_key(services: Services) -> str:
    await _groq(services, services.settings.current().of(VoiceSettings), "models")
    return "Groq accepted the key."


SERVICE_KEY = ServiceKey(KEY, "Groq key, for transcribing spoken answers (voice.transcriber)", _test_key)
