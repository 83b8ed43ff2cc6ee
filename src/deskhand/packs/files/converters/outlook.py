"""A mail as Outlook saves it, in a .msg file."""

import email.policy
from typing import IO

from compressed_rtf import decompress
from oxmsg import Message

from deskhand.packs.files.converters import rtf
from deskhand.packs.files.converters.mail import ENCRYPTED, HEADERS, LOCKED, document_of, from_html
from deskhand.packs.files.converters.model import Ask, Document

# Outlook's numbers for a message's properties.
COMPRESSED_RTF, RECIPIENT_KIND, DISPLAY_NAME = 0x1009, 0x0C15, 0x3001


def read(file: IO[bytes], ask: Ask) -> Document:
    message = Message.load(file.read())
    people: dict[int, list[str]] = {1: [], 2: [], 3: []}
    for one in message.recipients:
        known = f"{one.name} <{one.email_address}>" if one.name != one.email_address else one.name
        people.get(one.properties.int_prop_value(RECIPIENT_KIND) or 1, people[1]).append(known)
    sender = email.policy.default.header_factory("Subject", " ".join((message.sender or "").split()))
    named = (sender, *map(", ".join, people.values()), None, message.sent_date, message.subject)
    if html := message.html_body:
        text = from_html(html, ask)
    elif not (text := message.body or "") and (packed := message.properties.binary_prop_value(COMPRESSED_RTF)):
        text = rtf.text_of(decompress(packed))
    attachments = []
    for attached in message.attachments:
        name = attached.file_name or attached.properties.str_prop_value(DISPLAY_NAME) or "unnamed"
        size = f"{len(attached.file_bytes or b''):,} bytes" * attached.attached_by_value
        attachments.append(", ".join(filter(None, [name, attached.mime_type, size])))
    is_sealed = "SMIME" in message.message_class.upper() or any(kind in "".join(attachments) for kind in ENCRYPTED)
    return document_of(zip(HEADERS, named, strict=True), [text.strip() or LOCKED * is_sealed], attachments)
