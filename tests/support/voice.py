"""Real synthesised speech, the real Whisper model, and a sound server with a loudspeaker and a microphone."""

import io
import os
import subprocess
import tempfile
from pathlib import Path

from deskhand.person import whisper
from deskhand.person.audio import samples_of
from deskhand.person.voice_settings import VoiceSettings
from support.disk import until

RAW = ("--raw", "--format=s16ne", "--rate=16000", "--channels=1")


def model_folder():
    """The default model, fetched as Deskhand fetches it. Ask before `home` empties the environment."""
    return str(Path(whisper.fetch(VoiceSettings().model)["tokenizer.json"]).parent)


def spoken(text):
    """A WAV file. Flite's voice is the same on every run, and nearer to a person's than espeak-ng's."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["flite", "-voice", "rms", "-t", text, "-o", file.name], check=True)
        return file.read()


def encoded(wav, container="ogg", codec="libopus", rate=48_000):
    """As a messenger's app would send it."""
    import av

    with av.open(io.BytesIO(wav)) as source, av.open(file := io.BytesIO(), "w", container) as target:
        stream = target.add_stream(codec, rate)
        for frame in (*source.decode(audio=0), None):
            target.mux(stream.encode(frame))
    return file.getvalue()


def words(text):
    return "".join(letter for letter in text.lower() if letter.isalnum() or letter == " ").split()


class SoundServer:
    """PulseAudio, with no hardware. What is played into `room` is what the microphone hears."""

    def __init__(self, folder):
        self.address = f"unix:{folder}/pulse.socket"
        self._environment = {"HOME": str(folder), "PATH": os.environ["PATH"], "PULSE_SERVER": self.address}
        modules = [
            *(f"module-null-sink sink_name={name} norewinds=1" for name in ("loudspeaker", "room")),
            f"module-native-protocol-unix socket={folder}/pulse.socket auth-anonymous=1",
        ]
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
            *(f"--load={m}" for m in modules),
        ]
        environment = self._environment | {"XDG_RUNTIME_DIR": str(folder)}
        self._process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        until(lambda: "room" in self._listed("sinks"), 60)

    def _listed(self, what):
        command = ["pactl", "list", "short", what]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, check=False).stdout

    def is_recording(self):
        return bool(self._listed("source-outputs"))

    def is_playing(self):
        return bool(self._listed("sink-inputs"))

    def answer(self, wav):
        """Speak into the microphone, once it is on."""
        until(self.is_recording, 90)
        command = ["pacat", "--playback", "--device=room", *RAW]
        subprocess.run(command, input=bytes(16_000) + samples_of(wav), env=self._environment, check=True)

    def close(self):
        self._process.kill()
        self._process.wait()
