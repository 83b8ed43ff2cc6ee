"""Which files are documents, and having the converter read or write one."""

import asyncio
import base64
import contextlib
import importlib.util
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Image
from deskhand.gate.services import Services
from deskhand.packs.files import libreoffice
from deskhand.packs.files.converter import Converter
from deskhand.packs.files.converters.model import Ask

SIZE_LIMIT = 200 * MIB
HEAD = 1024
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_IMAGES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_IMAGE_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
_TARS = (".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
WORD = (".docx", ".docm", ".dotx", ".dotm")
SLIDES = (".pptx", ".pptm", ".potx", ".ppsx")
WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm")
OLD_OFFICE = (".doc", ".dot", ".ppt", ".pps", ".pot")
OPENDOCUMENT = (".odt", ".ott", ".ods", ".ots", ".odp", ".otp", ".odg")
OFFICE = (*WORD, *SLIDES, *WORKBOOKS, *OLD_OFFICE, *OPENDOCUMENT, ".xlsb", ".xls", ".xlt", ".epub", ".msg")
SUFFIXES = (*OFFICE, ".pdf", ".rtf", ".eml", ".ipynb")
# These are text too, and can be read, edited and written as that.
TEXTUAL = ("rtf", "mail", "notebook")


@dataclass(frozen=True)
class Converted:
    sections: list[tuple[dict[str, Any] | None, str]]
    """Each page's, slide's or sheet's place and text."""
    image: Image | None
    facts: dict[str, Any]
    unread: list[str]

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.sections)


def kind_of(head: bytes, path: str) -> str | None:
    """By the first bytes, so that text saved under a document's name is still read as text."""
    suffix = os.path.splitext(name := path.lower())[1]
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return "pdf"
    if (
        head.startswith(_IMAGES)
        or (head[8:12] in _IMAGE_BRANDS and b"\0" in head)
        or (head[:2], suffix) == (b"BM", ".bmp")
    ):
        return "image"
    if head.startswith((_ZIP, _OLE)) and suffix in SUFFIXES:
        return "package" if head.startswith(_ZIP) else "compound"
    is_packed_tar = name.endswith(_TARS) and head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ"))
    if (
        head.startswith((_ZIP, b"PK\x05\x06"))
        or head[257:263] in (b"ustar\0", b"ustar ") * (b"\0" in head)
        or is_packed_tar
    ):
        return "archive"
    if head.startswith(b"{\\rtf"):
        return "rtf"
    return {".eml": "mail", ".ipynb": "notebook"}.get(suffix) if head.strip() else None


def is_named_one(name: str) -> bool:
    return name[-6:].lower().endswith(SUFFIXES)


def require_size(file: BinaryIO, shown: str) -> None:
    if os.fstat(file.fileno()).st_size > SIZE_LIMIT:
        raise Invalid("file_too_large", f"{shown} cannot be read: it is over {SIZE_LIMIT // MIB} MiB.")


def has_ocr() -> bool:
    return importlib.util.find_spec("rapidocr") is not None


@dataclass(frozen=True)
class Rewritten:
    data: bytes | None
    """None if nothing changed."""
    notes: list[str]
    facts: dict[str, Any]


def rewritten(
    data: bytes, writer: str, given: dict[str, Any], failure: str, checkpoint: Callable[[], None]
) -> Rewritten:
    """What one of the converter's writers, named as `module:function`, makes of a file."""
    with contextlib.closing(Converter()) as converter, tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        answer = converter.run({"work": f"writers.{writer}", "given": given}, file, failure, checkpoint)
    made = answer.pop("data", None)
    return Rewritten(made and base64.b64decode(made), answer.pop("notes", []), answer)


class Documents:
    """The pack's service. Its methods block."""

    def __init__(self, services: Services) -> None:
        self._services, self._loop = services, asyncio.get_running_loop()

    def read(
        self,
        file: BinaryIO,
        kind: str,
        shown: str,
        ask: Ask,
        *,
        checkpoint: Callable[[], None] = lambda: None,
        converter: Converter | None = None,
    ) -> Converted:
        if kind != "archive":
            require_size(file, shown)
        with contextlib.ExitStack() as stack:
            office = None
            if kind == "compound" and not shown.lower().endswith((".xls", ".msg")):
                office = stack.enter_context(libreoffice.confined(self._services, self._loop))
            converter = converter or stack.enter_context(contextlib.closing(Converter()))
            request = {"work": "read", "kind": kind, "ask": asdict(ask), "office": office}
            answer = converter.run(request, file, f"{shown} cannot be read", checkpoint, scans=ask.scans)
        image = Image(base64.b64decode(answer["image"]), answer["media_type"]) if "image" in answer else None
        return Converted(answer["sections"], image, answer["facts"], answer["unread"])

    def for_a_diff(self, file: BinaryIO, path: str) -> tuple[str, tuple[bytes, str] | None] | None:
        """All of a document's text, every sheet included, or a picture."""
        if (kind := kind_of(os.pread(file.fileno(), HEAD, 0), path)) is None:
            return None
        read = self.read(file, kind, path, Ask(whole=True, stored=True))
        if read.image:
            return "", (read.image.data, read.image.media_type)
        titles = [f"[sheet {place['sheet']}]\n" if place and "sheet" in place else "" for place, _ in read.sections]
        return "".join(title + text for title, (_, text) in zip(titles, read.sections, strict=True)), None
