"""Working out an edit to a file's text, whether it is plain, a notebook, or a Word or PowerPoint file."""

import os
from typing import Annotated, NamedTuple

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.text import Encoding
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.journal.plan import Plan
from deskhand.packs.files import documents, notebook_cells, splice

EDIT_LIMIT = 64 * MIB
EDITS_LIMIT = 500


class Replacement(Arguments):
    old_string: Annotated[str, Field(min_length=1)]
    new_string: str
    expected_replacements: Annotated[int, Field(ge=1)] = 1


class Edited(NamedTuple):
    data: bytes
    encoding: Encoding
    notes: list[str]


def replacements(old: str | None, new: str | None, expected: int, edits: list[Replacement] | None) -> list[Replacement]:
    """For a validator: one pair, or a list of them."""
    if edits and not old and not new and expected == 1:
        if len(edits) > EDITS_LIMIT:
            raise ValueError(f"`edits` holds at most {EDITS_LIMIT}")
        return edits
    if edits or not old or new is None:
        raise ValueError("Give `old_string`, which is not empty, with `new_string`; or else `edits`")
    return [Replacement(old_string=old, new_string=new, expected_replacements=expected)]


def content_of(call: Call, plan: Plan, path: str) -> bytes:
    if (node := plan.look(path)) is None:
        call.path_policy.require_existing(path)
    elif node.size > (limit := documents.SIZE_LIMIT if path.lower().endswith(documents.OFFICE) else EDIT_LIMIT):
        raise Invalid("file_too_large", f"Files over {limit // MIB} MiB are not edited. Use a command.")
    return plan.read(path)


def open_elsewhere(path: str) -> str:
    """Office and LibreOffice each leave a file beside one that they have open. Word shortens a long name in it."""
    folder, name = os.path.split(path)
    marks = (f".~lock.{name}#", *("~$" + name[cut:] for cut in range(3)))
    is_open = any(os.path.lexists(os.path.join(folder, mark)) for mark in marks)
    return "The person seems to have it open. They must open it again, or their next save undoes this." * is_open


def edited(
    call: Call, path: str, data: bytes, edits: list[Replacement], named: str | None = None, *, track: bool = False
) -> Edited:
    """Each edit sees what the earlier ones made."""
    kind, shown = documents.kind_of(data[: documents.HEAD], path), call.path_policy.shown(path)
    changes = [
        (call.unmasked(path, one.old_string), call.unmasked(path, one.new_string), one.expected_replacements)
        for one in edits
    ]
    if kind in ("package", "compound") and path.lower().endswith((*documents.WORD, *documents.SLIDES)):
        given = {"edits": changes, "author": call.client if track else None}
        made = documents.rewritten(data, "office_text:edit", given, f"{shown} cannot be edited", call.checkpoint)
        return Edited(made.data or data, Encoding(), [*made.notes, open_elsewhere(path)])
    if kind not in (None, *documents.TEXTUAL):
        way = "Use edit_sheet." if path.lower().endswith(documents.WORKBOOKS) else "Of documents, .docx and .pptx can."
        raise Invalid("binary_file", f"{shown} can be read, but it is not text and cannot be edited. {way}")
    if track:
        raise Invalid("invalid_arguments", "`track_changes` is for Word files.")
    encoding = Encoding.of(data, named)
    for number, (old, new, expected) in enumerate(changes):
        call.checkpoint()
        with splice.numbered(number, len(changes)):
            in_cells = kind == "notebook" and not named and notebook_cells.replace(data, old, new, expected)
            data = in_cells or splice.replace(data, old, new, expected, encoding)
    return Edited(data, encoding, [encoding.caveat or ""])
