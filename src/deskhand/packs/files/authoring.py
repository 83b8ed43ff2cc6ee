"""Setting a workbook's cells, and making documents. Each call is one transaction."""

import io
import os
import zipfile
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.files import documents, editing, planning, staleness
from deskhand.packs.files.changing import Changed, extent
from deskhand.packs.files.pack import pack
from deskhand.workspace import descriptors
from deskhand.workspace.revision import current_revision, require_revision

WRITERS = {".docx": "word:write", ".pdf": "pdf:write", ".xlsx": "workbook:write"}
PICTURES_LIMIT = 200 * MIB


class EditSheet(Arguments):
    path: str
    cells: Annotated[dict[str, Any], Field(min_length=1)]
    """Such as {"B4": 12, "C4": "=B4*2", "A6:B7": [["a", 1], ["b", 2]]}. null empties a cell, and 2026-03-01 is a date.
    One value fills a range, and a formula's addresses then move as when it is filled down."""
    sheet: str | None = None
    """Its name or number. By default, the one that read_file shows."""
    as_text: bool = False
    """Store every string as text, even one that begins with =, or is a date or a number."""
    expected_revision: str | None = None


class SheetChanged(Changed):
    sheet: str | None = None


@pack.tool(effect=Effect.CHANGE_FILES, keywords="excel xlsx spreadsheet workbook cell formula row column set update")
def edit_sheet(call: Call, args: EditSheet) -> SheetChanged:
    """Set cells, ranges and formulas in an Excel workbook. Formatting, charts, pivot tables and macros stay."""
    path = call.path_policy.writable(args.path)
    shown = call.path_policy.shown(path)
    with call.transaction([path]) as change:
        data = editing.content_of(call, change.plan, path)
        require_revision(path, args.expected_revision)
        is_workbook = documents.kind_of(data[: documents.HEAD], path) in ("package", "compound")
        if not (is_workbook and path.lower().endswith(documents.WORKBOOKS)):
            message = f"{shown} is no .xlsx or .xlsm workbook. For CSV use edit_file, and for a new one write_document."
            raise Invalid("binary_file", message)
        given = {"cells": args.cells, "sheet": args.sheet, "as_text": args.as_text}
        made = documents.rewritten(data, "cells:edit", given, f"{shown} cannot be edited", call.checkpoint)
        if made.data:
            change.plan.write(path, made.data)
    changed = SheetChanged.of(call, change, path)
    changed.sheet, changed.revision = made.facts["sheet"], current_revision(path)
    changed.remark(*made.notes, editing.open_elsewhere(path))
    return changed


class WriteDocument(Arguments):
    path: str
    """Ends in .docx, .pdf or .xlsx."""
    content: Annotated[str, Field(max_length=8 * MIB)]
    """Markdown; for .xlsx, CSV. A picture is `![what it shows](its path)`, from the document's folder."""
    paper: Literal["a4", "letter"] = "a4"
    expected_revision: str | None = None


def _picture_at(call: Call, folder: str, source: str) -> str:
    if "://" in source or source.startswith("data:"):
        raise Invalid("invalid_arguments", "A picture must be a local file. Save it first, and give its path.")
    try:
        return call.path_policy.readable(source if source.startswith("~") else os.path.join(folder, source))
    except NotFound:
        return call.path_policy.readable(source)


def _pictures(call: Call, path: str, sources: list[str]) -> bytes:
    """A zip of them, named by their order. They are opened here, under the rules of any other read."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for number, source in enumerate(sources):
            with descriptors.open_file(_picture_at(call, os.path.dirname(path), source)) as file:
                if packed.tell() + os.fstat(file.fileno()).st_size > PICTURES_LIMIT:
                    raise Invalid(
                        "file_too_large", f"The pictures take more than {PICTURES_LIMIT // MIB} MiB together."
                    )
                archive.writestr(str(number), file.read())
    return packed.getvalue()


@pack.tool(effect=Effect.CHANGE_FILES, keywords="create make new word docx pdf excel xlsx report letter export convert")
def write_document(call: Call, args: WriteDocument) -> Changed:
    """Make a Word file or a PDF from Markdown, or an Excel workbook from CSV, in which no text becomes a formula."""
    path = planning.file_path(call.path_policy, args.path)
    if (writer := WRITERS.get(suffix := os.path.splitext(path)[1].lower())) is None:
        raise Invalid("invalid_arguments", "`path` must end in .docx, .pdf or .xlsx. For text, use write_file.")
    failure, sources = f"{call.path_policy.shown(path)} cannot be made", []
    if suffix != ".xlsx" and "![" in args.content:
        sources = documents.rewritten(b"", "markdown:sources", {"text": args.content}, failure, call.checkpoint).facts[
            "sources"
        ]
    given = {"text": args.content, "paper": args.paper}
    made = documents.rewritten(_pictures(call, path, sources), writer, given, failure, call.checkpoint)
    with call.transaction([path]) as change:
        require_revision(path, args.expected_revision)
        if not args.expected_revision:
            staleness.require_fresh(call, change.plan, path)
        replaced = extent(change.plan, path, lines=False)
        change.plan.write(path, made.data or b"")
    changed = Changed.of(call, change, path)
    changed.replaced, changed.revision = replaced, current_revision(path)
    changed.remark(*made.notes, editing.open_elsewhere(path))
    if changed.revision:
        staleness.saw(call, path, changed.revision)
    return changed
