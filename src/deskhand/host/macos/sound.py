"""Speech from `say`, and sound through PortAudio, which the sounddevice package brings with it."""

import asyncio
import contextlib
import importlib.util
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.base.extras import remedy
from deskhand.base.text import shorten
from deskhand.host import running
from deskhand.host.sound import SAMPLE_RATE, SPEAKING_SECONDS


@contextlib.contextmanager
def _portaudio() -> Iterator[Any]:
    import sounddevice

    try:
        yield sounddevice
    except (sounddevice.PortAudioError, ValueError) as error:  # The second is for a device that is not there.
        raise Unavailable("sound_failed", f"{shorten(str(error), 300)}. Check the settings under voice.") from None


def _format(device: str) -> dict[str, Any]:
    return {"samplerate": SAMPLE_RATE, "channels": 1, "dtype": "int16", "device": device or None}


class MacSound:
    def __init__(self, say: str = "/usr/bin/say") -> None:
        self._say = say

    def missing(self, *, speech: bool) -> str | None:
        return None if importlib.util.find_spec("sounddevice") else remedy("voice")

    async def speak(self, text: str, *, voice: str, language: str, words_a_minute: int, device: str) -> None:
        """Each of the system's voices has its own language."""
        options = [
            f"--rate={words_a_minute}",
            *[f"--voice={voice}"] * bool(voice),
            *[f"--audio-device={device}"] * bool(device),
        ]
        # Between double brackets it would read commands.
        said = await running.finish([self._say, *options], SPEAKING_SECONDS, text.replace("[[", "[ [").encode())
        if said.code:
            raise Unavailable("sound_failed", f"say failed: {shorten(said.complaint.strip(), 300)}")

    async def play(self, samples: bytes, device: str) -> None:
        loop, finished, rest = asyncio.get_running_loop(), asyncio.Event(), memoryview(samples)
        with _portaudio() as sounddevice:

            def fill(buffer: Any, *_: Any) -> None:
                nonlocal rest
                part, rest = bytes(rest[: len(buffer)]), rest[len(buffer) :]
                buffer[:] = part.ljust(len(buffer), b"\0")
                if not rest:
                    raise sounddevice.CallbackStop

            def done() -> None:
                loop.call_soon_threadsafe(finished.set)

            with sounddevice.RawOutputStream(callback=fill, finished_callback=done, **_format(device)):
                await finished.wait()

    async def listen(self, device: str) -> AsyncGenerator[bytes, None]:
        """Without leave to use the microphone, macOS gives perfect silence and no error."""
        loop, heard = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def hear(buffer: Any, *_: Any) -> None:
            loop.call_soon_threadsafe(heard.put_nowait, bytes(buffer))

        with _portaudio() as sounddevice, sounddevice.RawInputStream(callback=hear, **_format(device)):
            while True:
                yield await heard.get()
