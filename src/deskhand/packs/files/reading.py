"""Reading files."""

import io
import os
import stat
from typing import Annotated, BinaryIO

from pydantic import Field

from deskhand.base import extras
from deskhand.base.errors import Invalid, ToolError, from_os_error
from deskhand.base.text import json_size, printable
from deskhand.base.times import iso
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal import versions
from deskhand.journal.steps import Kind
from deskhand.packs.files import documents, masking, staleness
from deskhand.packs.files.converter import SCANS_READ
from deskhand.packs.files.converters.model import SCANS, Ask
from deskhand.packs.files.lines import Lines, require_text
from deskhand.packs.files.pack import pack
from deskhand.workspace import descriptors
from deskhand.workspace.revision import current_revision, revision_of

SMALLEST_SHARE = 512


class Read(Arguments):
    path: str
    offset: int = 0
    """Lines to skip; negative counts from the end."""
    length: Annotated[int, Field(ge=1)] | None = None
    """Lines to read."""
    byte_offset: Annotated[int, Field(ge=0)] = 0
    """Go on inside a long line."""
    page: Annotated[int, Field(ge=1)] | None = None
    sheet: str | None = None
    encoding: str | None = None
    before: str | None = None
    """As it was before this transaction_id."""


class Content(Result):
    path: str | None = None
    content: str | None = None
    revision: str | None = None
    encoding: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    next_byte_offset: int | None = None
    pages: int | None = None
    sheet: str | None = None
    sheets: list[str] | None = None
    width: int | None = None
    height: int | None = None
    note: str | None = None
    error: str | None = None


def _converted(
    call: Call, args: Read, file: BinaryIO, kind: str, shown: str, max_bytes: int
) -> documents.Converted | None:
    """None to have it read as text, as a notebook in the middle of a merge must be."""
    if args.encoding and kind in documents.TEXTUAL:
        return None
    ask = Ask(
        page=args.page,
        sheet=args.sheet,
        scans=SCANS_READ if kind == "pdf" and documents.has_ocr() else 0,
        skip=args.offset,
        enough=args.byte_offset + max_bytes if args.offset >= 0 else None,
    )
    try:
        converted = call.service(documents.Documents).read(file, kind, shown, ask, checkpoint=call.checkpoint)
    except Invalid:
        if kind not in documents.TEXTUAL or args.page:
            raise
        file.seek(0)
        return None
    if (args.page or 1) > 1 and "pages" not in converted.facts:
        other = " or `sheet`" * ("sheets" in converted.facts)
        raise Invalid("invalid_arguments", f"{shown} has no pages. Use `offset`{other}.")
    return converted


def _read(call: Call, args: Read, max_bytes: int) -> Content:
    journal, version = call.services.journal, None
    path = call.path_policy.named(args.path) if args.before else call.path_policy.readable(args.path)
    if args.before:
        name, version = versions.before(journal, path, args.before, call.client)
        call.path_policy.require_inside(name)
    shown, position = call.path_policy.shown(path), journal.records.position()
    with versions.open_version(journal, path, version) as file:
        found = Content(revision=None if version else revision_of(file))
        if found.revision:
            staleness.saw(call, path, found.revision, position)
        kind = documents.kind_of(os.pread(file.fileno(), documents.HEAD, 0), path)
        if kind and (converted := _converted(call, args, file, kind, shown, max_bytes)):
            found = Content(revision=found.revision, image=None if args.offset else converted.image, **converted.facts)
            if kind == "pdf" and SCANS in converted.unread and not documents.has_ocr():
                found.note = f"The person can have scans read as text by the ocr extra. {extras.remedy('ocr')}"
            lines = Lines(io.BytesIO(converted.text.encode(errors="replace")), "utf-8")
        elif args.sheet or (args.page or 1) > 1:
            raise Invalid("invalid_arguments", f"{shown} has no pages or sheets. Use `offset` and `length`.")
        else:
            require_text(lines := Lines(masking.viewed(call, path, file), args.encoding), shown)
        excerpt = lines.page(args.offset, args.length, args.byte_offset, max_bytes - json_size([shown, found.sheets]))
    if not args.path.endswith(os.path.basename(path)):
        found.path = shown
    if kind != "image":
        found.content, found.truncated = excerpt.content, excerpt.truncated or None
        found.next_offset, found.next_byte_offset = excerpt.next_offset, excerpt.next_byte_offset
        found.encoding = excerpt.encoding.shown
        found.note = found.note or excerpt.encoding.caveat
    return found


@pack.tool(
    effect=Effect.READ,
    core=True,
    keywords="open view show cat head tail log photo picture spreadsheet excel xlsx docx pptx epub",
)
def read_file(call: Call, args: Read) -> Content:
    """Read text, an image, a PDF or slides (all, or one `page`), Word, mail, or a `sheet` as CSV.
    To go on, pass back next_offset and any next_byte_offset.
    """
    return _read(call, args, call.max_bytes)


class ReadMany(Arguments):
    paths: Annotated[list[str], Field(min_length=1, max_length=100)]
    max_total_chars: Annotated[int, Field(ge=1)] = 120_000


class Contents(Result):
    files: list[Content]
    not_read: list[str] | None = None
    truncated: bool | None = None


@pack.tool(effect=Effect.READ, keywords="several many open batch")
def read_multiple_files(call: Call, args: ReadMany) -> Contents:
    """Read several files within one total. A file that fails does not stop the others."""
    result = Contents(files=[])
    max_bytes, characters = call.max_bytes - json_size(args.paths), args.max_total_chars
    for number, path in enumerate(args.paths):
        call.checkpoint()
        if number and (max_bytes < SMALLEST_SHARE or characters <= 0 or call.time_left <= 5):
            result.not_read, result.truncated = args.paths[number:], True
            break
        try:
            found = _read(call, Read(path=path), min(max_bytes - 200, characters + json_size([path, None]) + 2))
        except (ToolError, OSError) as error:
            found = Content(error=printable((from_os_error(error) if isinstance(error, OSError) else error).message))
        if found.image and found.content is None:
            found.error = "This is an image. Use read_file to see it."
        found.path = found.path or path
        result.files.append(found)
        result.truncated = result.truncated or found.truncated
        max_bytes -= json_size(found.model_dump(exclude_none=True))
        characters = 0 if found.truncated else characters - len(found.content or "")
    return result


class About(Arguments):
    path: str


class Info(Result):
    path: str
    type: Kind
    size: int
    mode: str
    modified: str
    hard_links: int | None
    target: str | None
    revision: str | None


@pack.tool(effect=Effect.READ, keywords="stat size date modified permissions exists metadata how big large")
def get_file_info(call: Call, args: About) -> Info:
    """The type, size, mode and date of a path. A link is described itself, with its target."""
    path = call.path_policy.readable(args.path, follow=False)
    with descriptors.parent_of(path) as (folder, name):
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    kind = Kind.of(status.st_mode)
    return Info(
        path=printable(path),
        type=kind,
        size=status.st_size,
        mode=f"{stat.S_IMODE(status.st_mode):o}",
        modified=iso(status.st_mtime),
        hard_links=status.st_nlink if kind is Kind.FILE and status.st_nlink > 1 else None,
        target=printable(descriptors.read_link(path)) if kind is Kind.LINK else None,
        revision=current_revision(path) if kind is Kind.FILE and os.access(path, os.R_OK) else None,
    )
