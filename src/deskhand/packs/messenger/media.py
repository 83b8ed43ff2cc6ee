"""Photos as images, and voice notes as text. A voice note never leaves this computer."""

import asyncio
import contextlib
import io
import struct
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Invalid, Retry, ToolError
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Image
from deskhand.gate.call import Call
from deskhand.packs.messenger.access import View
from deskhand.packs.messenger.listing import Answer, OneMessage
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.model import Chat, Message
from deskhand.packs.messenger.pack import login_of, reading, reads
from deskhand.packs.messenger.service import Messenger
from deskhand.person import transcriber
from deskhand.person.voice_settings import VoiceSettings

PHOTO_LIMIT, VOICE_LIMIT = 512 * 1024, 25 * MIB
DOWNLOAD_SECONDS = 120
PHOTO_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
# EXIF's tag, and its values for a quarter turn.
ORIENTATION, SIDEWAYS = 0x0112, (5, 6, 7, 8)
TURNED = "It is stored turned or mirrored, and may reach you so. People see it upright."
STILL_WORKING = "Transcribing goes on in the background. Repeat this call to get the text."


class OnePhoto(OneMessage):
    index: Annotated[int, Field(ge=1)] = 1
    """Which of the message's photos."""


class Photo(Answer):
    message_id: str
    width: int
    height: int
    photos: int


@reads("image picture look attachment download")
async def messenger_messages_photo(call: Call, args: OnePhoto) -> Photo:
    """Look at a message's photo, of up to 512 KB."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        message = await visit.message(chat, args.message)
        saving = f"The person can save it with `deskhand messenger messages download{View.of(call.settings).option}`."
        if not (photos := message.attached("photo")):
            held = ", ".join(attachment.type for attachment in message.attachments or ())
            advice = f"It holds: {held}. {saving}" if held else "It has no attachment."
            raise Invalid("not_a_photo", f"That message has no photo. {advice}")
        if args.index > len(photos):
            raise Invalid("invalid_arguments", f"`index` is at most {len(photos)} for that message.")
        try:
            data = await visit.network.download(chat, message, photos[args.index - 1], PHOTO_LIMIT)
        except Invalid as error:
            error.message += f" {saving}"
            raise
    media_type, size, orientation = await asyncio.to_thread(_identify, data, saving)
    width, height = size[::-1] if orientation in SIDEWAYS else size
    return Photo(
        message_id=message.id,
        width=width,
        height=height,
        photos=len(photos),
        image=Image(data, media_type),
        note=TURNED if orientation in range(2, 9) else None,
    )


def _identify(data: bytes, saving: str) -> tuple[str, tuple[int, int], object]:
    """By its bytes: the sender chooses what it claims to be, and a client refuses a whole reply over a bad image.

    Only its header is read. A stranger's pixels are not decoded in the daemon.
    """
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data), formats=PHOTO_FORMATS) as image:
            exif, orientation = PIL.Image.Exif(), None
            with contextlib.suppress(SyntaxError, struct.error):
                exif.load(image.info.get("exif", b""))
                orientation = exif.get(ORIENTATION)
            return PIL.Image.MIME["JPEG" if image.format == "MPO" else str(image.format)], image.size, orientation
    except PIL.Image.DecompressionBombError:
        raise Invalid("too_large", f"That photo has too many pixels. {saving}", retry=Retry.NEVER_RETRY) from None
    except OSError:
        message = f"That photo is none of {', '.join(PHOTO_FORMATS)}. {saving}"
        raise Invalid("not_a_photo", message, retry=Retry.NEVER_RETRY) from None


class Transcript(Answer):
    message_id: str
    text: str | None


@reads("voice note audio speech text whisper")
async def messenger_messages_transcribe(call: Call, args: OneMessage) -> Transcript:
    """The words of a voice note, transcribed on this computer."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        message = await visit.message(chat, args.message)
    if not message.attached("voice"):
        raise Invalid("not_a_voice_note", "That message holds no voice note.")
    done = await _transcribe(call, chat, message)
    return Transcript(message_id=message.id, text=message.transcript, note=None if done else STILL_WORKING)


async def transcribe_all(call: Call, spoken: Sequence[tuple[Chat, Message]]) -> str | None:
    """Give each voice note its transcript. Says why, if one is left without."""
    problem = None
    for chat, message in spoken:
        try:
            if message.attached("voice") and not await _transcribe(call, chat, message):
                return STILL_WORKING
        except ToolError as error:
            problem = f"A voice note was not transcribed. {error.message}"
    return problem


async def _transcribe(call: Call, chat: Chat, message: Message) -> bool:
    """Whether it was done in time. The work outlasts the call, and its result is kept."""
    if message.transcript is not None:
        return True
    transcriber.require_extra()
    messenger, login = call.service(Messenger), login_of(call)
    key = (login.owner, chat.id, message.id)
    if key not in messenger.transcribing:
        messenger.transcribing[key] = task = messenger.tasks.start(_work(call, login, chat, message))
        task.add_done_callback(lambda _: messenger.transcribing.pop(key))
    task = messenger.transcribing[key]
    if not await call.wait(asyncio.shield(task), call.time_left - 1, "Transcribing"):
        return False
    if isinstance(outcome := task.result(), ToolError):
        raise outcome
    message.transcript = outcome
    return True


async def _work(call: Call, login: Login, chat: Chat, message: Message) -> str | ToolError:
    messenger = call.service(Messenger)
    try:
        async with messenger.visit(login, DOWNLOAD_SECONDS) as visit:
            audio = await visit.network.download(chat, message, message.attached("voice")[0], VOICE_LIMIT)
        text = await messenger.whisper.transcribe(audio, call.settings.of(VoiceSettings))
    except ToolError as error:
        return error
    await visit.keep(chat, [message.model_copy(update={"transcript": text})])
    return text
