import asyncio
import functools
import io
import math
import random
import wave
from array import array

import pytest

from deskhand.person.listening import until_silence


@functools.cache
def sound(seconds, loudness, noise=20, offset=0):
    chance = random.Random(1)
    values = (offset + loudness * math.sin(at / 9) + chance.gauss(0, noise) for at in range(int(seconds * 16_000)))
    return array("h", map(round, values)).tobytes()


def heard(samples, seconds=30):
    """The seconds that were listened to, and those that were kept."""

    async def microphone():
        for start in range(0, len(samples), 3001):  # Not on a sample's edge.
            yield samples[start : start + 3001]
        await asyncio.Event().wait()

    recording = asyncio.run(until_silence(microphone(), seconds))
    if (file := recording.wav()) is None:
        return recording, None
    with wave.open(io.BytesIO(file)) as reader:
        return recording, reader.getnframes() / 16_000


@pytest.mark.parametrize("room", [{"noise": 0}, {"noise": 20}, {"noise": 500}, {"offset": 3000}])
@pytest.mark.parametrize("before", [0, 2])
def test_it_ends_after_the_speech_and_not_in_a_pause(room, before):
    talk = sound(before, 0, **room) + sound(1, 6000, **room) + sound(1, 0, **room) + sound(0.5, 6000, **room)
    recording, kept = heard(talk + sound(4, 0, **room))
    assert len(recording.samples) / 32_000 == pytest.approx(before + 4, abs=0.15) and not recording.cut_short
    assert kept == pytest.approx(2.5 + 0.4 + min(before, 0.4), abs=0.06)


def test_a_microphone_that_starts_dead_does_not_make_the_room_speech():
    assert heard(bytes(32_000) + sound(2, 0, noise=500), 0.05)[1] is None


def test_a_knock_is_no_answer():
    recording, kept = heard(sound(1, 0) + sound(0.04, 9000) + sound(2, 0), 0.05)
    assert (kept, recording.cut_short) == (None, True)
