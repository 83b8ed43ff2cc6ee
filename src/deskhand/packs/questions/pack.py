import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand import host
from deskhand.base.errors import ToolError
from deskhand.base.tasks import Tasks
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.questions import cloud_voice, manifest
from deskhand.person.transcriber import Whisper
from deskhand.person.voice_settings import VoiceSettings


class Room:
    """The loudspeaker and the microphone, which one question has at a time, and the model that hears the answer."""

    def __init__(self, services: Services) -> None:
        self.sound, self.whisper, self.tasks = host.new_sound(services.find_program), Whisper(), Tasks()
        self.turn = asyncio.Lock()
        self._trials: dict[tuple[str, str], asyncio.Task[ToolError | None]] = {}

    def trial(self, voice: VoiceSettings) -> "asyncio.Task[ToolError | None]":
        """Ends once the model is known to work, or with why it does not. A download outlasts the call that began it."""

        async def attempt() -> ToolError | None:
            try:
                await self.whisper.transcribe(b"", voice)
            except ToolError as error:
                del self._trials[key]
                return error
            return None

        if (key := (voice.model, voice.language)) not in self._trials:
            self._trials[key] = self.tasks.start(attempt())
        return self._trials[key]


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Room]:
    max_bytes = Room(services)
    try:
        yield max_bytes
    finally:
        await max_bytes.tasks.cancel()


pack = Pack.of(
    manifest,
    lifespan=_running,
    keys=[cloud_voice.SERVICE_KEY],
)
