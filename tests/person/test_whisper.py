import asyncio
import difflib
import io
import wave

import numpy as np
import pytest

from deskhand.base.errors import ToolError
from deskhand.person import audio, whisper
from deskhand.person.transcriber import Whisper
from deskhand.person.voice_settings import VoiceSettings
from support.voice import encoded, model_folder, spoken, words


def wav(samples):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(np.asarray(samples, np.int16).tobytes())
    return file.getvalue()


@pytest.fixture(scope="module")
def model():
    return whisper.Model(model_folder())


def heard(model, file, language=""):
    return model.transcribe(np.frombuffer(audio.samples_of(file), np.int16).astype(np.float32) / 32768, language)


@pytest.mark.slow
@pytest.mark.needs("flite")
def test_real_speech_becomes_its_words_with_the_model_by_its_name():
    said = "Yes, send the report to the whole team."
    assert words(asyncio.run(Whisper().transcribe(spoken(said), VoiceSettings()))) == words(said)


@pytest.mark.slow
@pytest.mark.needs("flite")
def test_speech_past_thirty_seconds_loses_nothing_at_the_cut(model):
    said = (
        "The train leaves the station early in the morning. Bring a warm coat, because it is cold by the river. "
        "After lunch we will visit the museum and then walk through the garden. The doctor called about the letter "
        "that you sent last week. Please leave the window open when you go out. My brother is coming for dinner on "
        "Friday with his children. We still need to buy coffee, sugar and some fresh bread. The office will be closed "
        "for most of the summer. Remember to water the flowers and to lock the kitchen door. "
        "I hope that you have a wonderful holiday, and I will see all of you again in September."
    )
    file = spoken(said)
    assert len(audio.samples_of(file)) > 31 * 32_000
    found = words(heard(model, file, "en"))
    # The tiny model mishears a few words in a hundred. The cut falls between "door" and "hope".
    assert difflib.SequenceMatcher(None, words(said), found).ratio() > 0.85
    assert "kitchen door i hope" in " ".join(found)


@pytest.mark.slow
def test_silence_and_noise_are_given_no_words(model):
    assert heard(model, wav(np.zeros(48_000))) == ""
    assert heard(model, wav(np.random.default_rng(1).normal(0, 1000, 48_000))) == ""
    with pytest.raises(ToolError, match="no language"):
        heard(model, wav(np.ones(100)), "xx")


@pytest.mark.parametrize(
    ("container", "codec"), [("ogg", "libopus"), ("mp4", "aac"), ("mp3", "mp3"), ("webm", "libopus")]
)
def test_the_formats_of_voice_notes_are_read(container, codec):
    tone = 8000 * np.sin(np.arange(16_000) * 2 * np.pi * 440 / 16_000)
    samples = np.frombuffer(audio.samples_of(encoded(wav(tone), container, codec)), np.int16)
    assert len(samples) == pytest.approx(16_000, abs=800)
    assert np.abs(np.fft.rfft(samples, 16_000)).argmax() == 440


def test_a_playlist_is_not_followed_and_a_long_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(file := wav(np.ones(16_000)))
    monkeypatch.chdir(tmp_path)
    for given in (b"ffconcat version 1.0\nfile private.wav\n", b"not sound", file[:20]):
        with pytest.raises(ToolError, match="no sound file"):
            audio.samples_of(given)
    monkeypatch.setattr(audio, "LONGEST_MINUTES", 0.01)
    with pytest.raises(ToolError, match="minutes long"):
        audio.samples_of(file)


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(ToolError, match="lacks onnx/encoder_model") as raised:
        asyncio.run(Whisper().transcribe(b"", VoiceSettings(model=str(tmp_path))))
    assert raised.value.code == "model_unavailable"
