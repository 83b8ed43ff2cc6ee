"""Choosing a file's reader by what is in it, and taking from that as much as was asked for."""

import importlib
import time
from typing import IO, Any, cast

from deskhand.packs.files.converters.model import Ask, Document, Unreadable
from deskhand.packs.files.converters.sheets import grid

TEXT_LIMIT = 64_000_000
# A search takes what it has by then, before the converter would be stopped.
SEARCHED_LIMIT, SEARCHED_SECONDS = 16_000_000, 35
OF_FILES = {
    "image": "images",
    "pdf": "pdfs",
    "rtf": "rtf",
    "mail": "mail",
    "notebook": "notebooks",
    "archive": "archives",
}


def _module(name: str) -> Any:
    """Each is imported only when it is needed: together they take a second."""
    return importlib.import_module(f"{__package__}.{name}")


def _read_by(name: str, source: Any, ask: Ask) -> Document:
    return cast("Document", _module(name).read(source, ask))


def _of_package(file: IO[bytes], ask: Ask) -> Document:
    package = _module("package").Package(file)
    if "META-INF/container.xml" in package:
        return _read_by("epub", package, ask)
    if "encrypted-package" in package:
        raise Unreadable("it has a password")
    if "content.xml" in package:
        if "mimetype" in package and b"spreadsheet" in package.read("mimetype"):
            return grid.document(_module("sheets.ods").sheets_of(package), ask)
        return _read_by("opendocument", package, ask)
    if package.main.endswith(".bin"):
        return grid.document(_module("sheets.xlsb").sheets_of(package, file), ask)
    if (root := package.xml(package.main).tag).endswith("workbook"):
        return grid.document(_module("sheets.xlsx").Workbook(package, stored=ask.stored).sheets, ask)
    return _read_by("slides" if root.endswith("presentation") else "word", package, ask)


def _of_compound(file: IO[bytes], ask: Ask, office: dict[str, Any]) -> Document:
    """Microsoft's container for its older formats, for mail, and for whatever has a password."""
    import olefile

    streams = {path[0].lower() for path in olefile.OleFileIO(file).listdir()}
    file.seek(0)
    if streams & {"encryptedpackage", "encryptedsummary"}:
        raise Unreadable("it has a password")
    if streams & {"workbook", "book"}:
        return grid.document(_module("sheets.xls").sheets_of(file.read()), ask)
    if "__properties_version1.0" in streams:
        return _read_by("outlook", file, ask)
    if old := [name for name in _module("old_office").FORMATS if name.lower() in streams]:
        return _of_package(_module("old_office").renewed(file, old[0], office), ask)
    raise Unreadable("it holds no Word, Excel, PowerPoint or Outlook document")


def _opened(file: IO[bytes], kind: str, ask: Ask, office: dict[str, Any]) -> Document:
    if kind in OF_FILES:
        return _read_by(OF_FILES[kind], file, ask)
    return _of_compound(file, ask, office) if kind == "compound" else _of_package(file, ask)


def read(file: IO[bytes], kind: str, ask: Ask, office: dict[str, Any] | None = None) -> dict[str, Any]:
    """`sections` are the texts of its pages, slides or sheets, each with its place."""
    give_up = time.monotonic() + SEARCHED_SECONDS
    document = _opened(file, kind, ask, office or {})
    sections: list[tuple[dict[str, int | str] | None, list[str]]] = []
    size = lines = after_skip = 0
    for text, place in document.pieces:
        if not sections or sections[-1][0] != place:
            sections.append((place, []))
        sections[-1][1].append(text)
        size, after_skip = size + len(text), after_skip + len(text) * (lines >= ask.skip)
        lines += text.count("\n")
        if ask.enough is not None and after_skip > ask.enough:
            break
        if ask.plain and (size > SEARCHED_LIMIT or (not ask.scans and time.monotonic() > give_up)):
            document.unread.append(f"all after line {lines:,}, since it is so long")
            break
        if size > TEXT_LIMIT:
            raise Unreadable(
                f"only its first {TEXT_LIMIT:,} characters can be paged through. Use a command for the rest"
            )
    texts = [(place, "".join(parts)) for place, parts in sections]
    return {"sections": texts, "facts": document.facts, "unread": document.unread} | (document.picture or {})
