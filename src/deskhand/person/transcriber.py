"""Speech to text on this computer. The daemon loads none of what that takes."""

import asyncio
import importlib.util
import json
import re
import sys

from deskhand.base.errors import Refused, Retry, ToolError, Unavailable
from deskhand.base.extras import remedy
from deskhand.base.text import shorten
from deskhand.host import running
from deskhand.person.voice_settings import VoiceSettings

LIBRARIES = ("av", "huggingface_hub", "numpy", "onnxruntime", "tokenizers")
# The first run downloads the model.
LONGEST_SECONDS = 3600


def missing_extra() -> Refused | None:
    installed = all(map(importlib.util.find_spec, LIBRARIES))
    return None if installed else Refused("extra_missing", f"Speech needs the voice extra. {remedy('voice')}")


def require_extra() -> None:
    if missing := missing_extra():
        raise missing


def language_of(voice: VoiceSettings) -> str:
    """Its two letters, or nothing if it is to be detected."""
    language = re.split("[-_]", voice.language.lower())[0]
    return "" if language == "auto" else language


class Whisper:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def transcribe(self, file: bytes, voice: VoiceSettings) -> str:
        """Of a sound file in any common format. Without one, this only makes sure that the model can be used."""
        require_extra()
        command = [sys.executable, "-P", "-m", f"{__package__}.whisper", voice.model, language_of(voice)]
        try:
            async with self._turn:
                finished = await running.finish(command, LONGEST_SECONDS, file)
        except TimeoutError:
            finished = running.Finished(1, "", "it took over an hour")
        if finished.code:
            last = shorten(finished.complaint.strip().rpartition("\n")[2], 200) or f"exit code {finished.code}"
            raise ToolError("transcription_failed", f"Whisper failed: {last}")
        answer = json.loads(finished.output.splitlines()[-1])
        if "code" in answer:
            final = answer["code"] in ("too_long", "unreadable_audio")
            raise Unavailable(answer["code"], answer["message"], retry=Retry.NEVER_RETRY if final else None)
        return str(answer["text"])
