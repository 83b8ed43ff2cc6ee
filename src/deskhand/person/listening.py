"""Recording an answer until its speaker falls silent. It is held in memory, and never written to a file."""

import asyncio
import contextlib
import io
import math
import wave
from array import array
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from deskhand.host.sound import BYTES_A_SECOND, SAMPLE_RATE

FRAMES_A_SECOND = 50
FRAME = BYTES_A_SECOND // FRAMES_A_SECOND
SILENCE_SECONDS = 1.5
# A click or a knock is shorter.
LEAST_SPEECH_SECONDS = 0.12
# Kept before and after the speech, whose first and last sounds are soft.
MARGIN_SECONDS = 0.4
# Speech is this many times as loud as the room, and no softer than about -44 dBFS.
ABOVE_BYTES, SOFTEST = 3, 200


@dataclass
class Recording:
    samples: bytearray = field(default_factory=bytearray)
    levels: list[float] = field(default_factory=list)
    cut_short: bool = False

    def add(self, samples: bytes) -> None:
        self.samples += samples
        while len(self.samples) >= (start := len(self.levels) * FRAME) + FRAME:
            frame = array("h", self.samples[start : start + FRAME])
            mean = sum(frame) / len(frame)
            self.levels.append(math.sqrt(sum((sample - mean) ** 2 for sample in frame) / len(frame)))

    def speech(self) -> tuple[int, int] | None:
        """Its first and last frame. The room's level is judged anew each time, as the answer may begin at once."""
        # A microphone may give nothing but zeros as it starts, which says nothing about the room.
        heard = sorted(self.levels[next((at for at, level in enumerate(self.levels) if level), 0) :])
        threshold = max(heard[len(heard) // 10] * ABOVE_BYTES, SOFTEST) if heard else SOFTEST
        run, least, spoken = 0, round(LEAST_SPEECH_SECONDS * FRAMES_A_SECOND), []
        for at, level in enumerate(self.levels):
            if (run := run + 1 if level > threshold else 0) >= least:
                spoken.append(at)
        return (spoken[0] - least, spoken[-1]) if spoken else None

    @property
    def finished(self) -> bool:
        speech = self.speech()
        return speech is not None and len(self.levels) - speech[1] >= SILENCE_SECONDS * FRAMES_A_SECOND

    def wav(self) -> bytes | None:
        """The speech alone, so that what the room said before and after is sent nowhere."""
        if (speech := self.speech()) is None:
            return None
        margin = round(MARGIN_SECONDS * FRAMES_A_SECOND)
        with wave.open(file := io.BytesIO(), "wb") as writer:
            writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            writer.writeframes(
                self.samples[max(speech[0] - margin, 0) * FRAME : min(speech[1] + margin, len(self.levels)) * FRAME]
            )
        return file.getvalue()


async def until_silence(microphone: AsyncGenerator[bytes, None], seconds: float) -> Recording:
    recording = Recording()
    async with contextlib.aclosing(microphone):
        try:
            async with asyncio.timeout(seconds):
                async for samples in microphone:
                    recording.add(samples)
                    if recording.finished:
                        break
        except TimeoutError:
            recording.cut_short = True
    return recording
