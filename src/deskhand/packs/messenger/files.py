"""Sending a file from a workspace."""

import hashlib
import mimetypes
import os

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.base.settings import MIB
from deskhand.base.text import Encoding, printable
from deskhand.gate.call import Call
from deskhand.packs.messenger import writing
from deskhand.packs.messenger.access import Need
from deskhand.packs.messenger.listing import InChat, Name, Said
from deskhand.packs.messenger.model import Draft, Upload
from deskhand.packs.messenger.mutations import Mutation, acts
from deskhand.packs.messenger.service import Visit
from deskhand.packs.messenger.switches import SEND
from deskhand.workspace import descriptors

FILE_LIMIT = 50 * MIB
SLOWEST_BYTES_A_SECOND = 100_000


class SendFile(InChat):
    path: str
    caption: Said | None = None
    reply_to: Name | None = None
    """A message's id."""
    thread: Name | None = None
    """The id of the message in whose thread it goes."""


def _read(call: Call, given: str) -> tuple[str, Upload, str, str]:
    """Its path, itself, its digest, and its text for the search for secrets."""
    path = call.path_policy.readable(given)
    if not call.path_policy.workspace_of(path):
        raise Refused("outside_workspace", "Only a file in a workspace is sent.", retry=Retry.FIX_ARGUMENTS)
    with descriptors.open_file(path) as file:
        if os.fstat(file.fileno()).st_size > FILE_LIMIT or len(data := file.read(FILE_LIMIT + 1)) > FILE_LIMIT:
            raise Invalid("too_large", f"A file of up to {FILE_LIMIT // MIB} MB is sent.", retry=Retry.NEVER_RETRY)
    is_binary = b"\0" in data[:8192] and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = "" if is_binary else printable(Encoding.of(data).decode(data))
    if text and call.masked_file(path, text) != text:
        message = "That file holds secrets which agents are not shown, so it is not sent."
        raise Refused("protected_path", message, retry=Retry.NEVER_RETRY)
    name = printable(os.path.basename(path))
    media_type, packing = mimetypes.guess_type(name)
    upload = Upload(name, media_type if media_type and not packing else "application/octet-stream", data)
    return printable(path), upload, hashlib.sha256(data).hexdigest(), text


@acts(Need(SEND, ("send",)), "attach attachment upload document photo share")
async def messenger_messages_send_file(call: Call, visit: Visit, args: SendFile) -> Mutation:
    """Send a file from a workspace, of up to 50 MB. If the outcome is unknown, never send it again."""
    writing.require_fit(call, caption := args.caption or "")
    path, upload, digest, text = await call.in_thread(_read, call, args.path)
    chat = await writing.writable(visit, args.chat)
    draft, manner = await writing.placed(call, visit, chat, Draft(text=caption), args.reply_to, args.thread)
    # The digest ties a yes to these bytes, which are also the ones that are sent.
    what = f"the file {path} ({len(upload.data):,} bytes, SHA-256 {digest[:16]})"
    return Mutation(
        ", ".join([f"Send {what} to {chat.label}", *manner]) + (f":\n\n{caption}" if caption else "."),
        lambda network: network.send_file(chat, upload, draft),
        chat,
        (caption, upload.name, text or digest),
        makes="message",
        more_seconds=len(upload.data) / SLOWEST_BYTES_A_SECOND,
    )
