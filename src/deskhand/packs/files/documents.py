"""Images, PDFs, Word files and spreadsheets, converted in a process of their own.

Their parsers are large, and are given files from anywhere. Kept apart, one that crashes, hangs or swells harms no other
call, and the daemon does not carry them while idle.
"""

import base64
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Image

SIZE_LIMIT = 200 * MIB
SECONDS = 40
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_IMAGES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_IMAGE_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
_PROGRAMS = {"image": "images.py", "pdf": "pdfs.py", "sheet": "sheets.py", "word": "word.py"}


@dataclass(frozen=True)
class Converted:
    text: str
    image: Image | None
    facts: dict[str, Any]


def kind_of(head: bytes, path: str) -> str | None:
    """By the first bytes, so that text saved under a document's name is still read as text."""
    suffix = os.path.splitext(path)[1].lower()
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return "pdf"
    if (
        head.startswith(_IMAGES)
        or (head[8:12] in _IMAGE_BRANDS and b"\0" in head)
        or (head[:2], suffix) == (b"BM", ".bmp")
    ):
        return "image"
    if head.startswith((_ZIP, _OLE)) and suffix in (".docx", ".docm", ".dotx", ".doc"):
        return "word"
    if head.startswith((_ZIP, _OLE)) and suffix in (".xlsx", ".xlsm", ".xlsb", ".xltx", ".xls", ".ods"):
        return "sheet"
    return None


def convert(file: BinaryIO, kind: str, shown: str, *, page: int | None, sheet: str | None) -> Converted:
    if file.seek(0, 2) > SIZE_LIMIT:
        raise Invalid(
            "file_too_large", f"{shown} is over {SIZE_LIMIT // MIB} MiB, the most that is read as a document."
        )
    if (page or 1) > 1 and kind in ("word", "sheet"):
        raise Invalid("invalid_arguments", f"{shown} has no pages. Use `offset`{' or `sheet`' * (kind == 'sheet')}.")
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    program = Path(__file__).with_name("converters") / _PROGRAMS[kind]
    command = [sys.executable, "-P", "-Wignore", str(program), json.dumps([page, sheet])]
    try:
        done = subprocess.run(command, stdin=file, capture_output=True, timeout=SECONDS, cwd="/", check=False)
    except subprocess.TimeoutExpired:
        raise Invalid(
            "unreadable_document", f"{shown} took over {SECONDS} s to read. For a PDF, ask for one `page`."
        ) from None
    answer: dict[str, Any] = json.loads(done.stdout) if done.returncode == 0 else {"error": _failure(done)}
    if "error" in answer:
        raise Invalid("unreadable_document", f"{shown} cannot be read: {answer['error']}.")
    image = Image(base64.b64decode(answer["image"]), answer["media_type"]) if "image" in answer else None
    return Converted(answer.get("text", ""), image, answer.get("facts", {}))


def _failure(done: subprocess.CompletedProcess[bytes]) -> str:
    """Each parser has exceptions of its own, and all mean the same here."""
    if done.returncode < 0:
        return "its reader crashed"
    raised = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"it is damaged or has a password ({raised.split(': ', 1)[-1].rstrip('.')[:200]})"
