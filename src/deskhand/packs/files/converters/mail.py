"""A mail: its headers, its text, and a list of its attachments."""

import email
import email.policy
from collections.abc import Iterable, Iterator
from typing import IO, Any

from deskhand.base.errors import Invalid
from deskhand.base.text import Encoding
from deskhand.packs.files.converters.model import Ask, Document, Unreadable

HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime", "application/pgp-encrypted")
LOCKED = "[the text is encrypted or sealed with S/MIME, and is not read]"


def from_html(html: str, ask: Ask) -> str:
    from deskhand.packs.files.converters import hypertext

    return hypertext.markdown(hypertext.parsed(html), plain=ask.plain)


def document_of(headers: Iterable[tuple[str, Any]], texts: list[str], attachments: list[str]) -> Document:
    head = "\n".join(f"{name}: {' '.join(str(held).split())}" for name, held in headers if held)
    listed = "\n".join(f"[attachment, not read: {one}]" for one in attachments)
    blocks = (block.replace("\r\n", "\n").strip("\n\0") for block in (head, *texts, listed))
    document = Document.of("\n\n".join(filter(None, blocks)))
    document.unread = ["attachments"] * bool(attachments) + ["encrypted text"] * (LOCKED in texts)
    return document


def _text(part: Any, ask: Ask) -> str:
    data, named = part.get_payload(decode=True) or b"", part.get_content_charset()
    try:
        # Mail that calls itself ASCII or Latin-1 often holds more, and mail programs allow for that.
        encoding = Encoding.of(data, {"us-ascii": None, "iso-8859-1": "cp1252", "gb2312": "gbk"}.get(named, named))
    except Invalid:  # A name that Python does not know.
        encoding = Encoding.of(data)
    text = data[len(encoding.mark) :].decode(encoding.codec, "replace")
    text = from_html(text, ask) if part.get_content_subtype() == "html" else text
    return text + f"\n[this text was read as {encoding.codec}, which is a guess]" * encoding.guessed


def _parts(part: Any, ask: Ask, attachments: list[str]) -> Iterator[str]:
    kind = part.get_content_type()
    if kind in ENCRYPTED:
        yield LOCKED
    elif kind == "message/rfc822":
        for inner in part.iter_parts():
            yield "[attached mail]\n" + "\n".join(f"{name}: {inner[name]}" for name in HEADERS if inner[name])
            yield from _parts(inner, ask, attachments)
    elif kind == "multipart/alternative" and (choices := list(part.iter_parts())):
        # The last is what a mail program shows. The plain one is often only a pointer to it.
        shown = [one for one in choices if one.is_multipart() or one.get_content_subtype() in ("plain", "html")]
        for inner in [*shown[-1:], *(one for one in choices if one not in shown)]:
            yield from _parts(inner, ask, attachments)
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _parts(inner, ask, attachments)
    elif kind.startswith(("text/plain", "text/html", "multipart/")) and not (
        part.is_attachment() or part.get_filename()
    ):
        yield _text(part, ask)
    else:
        size = len(part.get_payload(decode=True) or b"")
        attachments.append(f"{part.get_filename() or 'unnamed'}, {kind}, {size:,} bytes")


def read(file: IO[bytes], ask: Ask) -> Document:
    data = file.read().removeprefix(b"\xef\xbb\xbf")
    message, attachments = email.message_from_bytes(data, policy=email.policy.default), list[str]()
    if not message.keys():
        raise Unreadable("it has no mail headers")
    texts = list(_parts(message, ask, attachments))
    return document_of(((name, ", ".join(message.get_all(name, []))) for name in HEADERS), texts, attachments)
