"""Adding a write, a move or a delete to a plan, if it is within reach."""

import io
import os

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.base.text import Encoding
from deskhand.journal.plan import Plan
from deskhand.journal.steps import Kind
from deskhand.packs.files import documents
from deskhand.packs.files.lines import Lines
from deskhand.workspace import descriptors
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.protected import folded

OFFICE_SUFFIXES = (*documents.WORD, *documents.SLIDES, *documents.WORKBOOKS, ".odt", ".ods", ".odp", ".epub")


def write(
    plan: Plan, path: str, content: str, *, append: bool = False, named: str | None = None
) -> tuple[bytes, Encoding]:
    """Gives the bytes that it writes. A file written anew is UTF-8, unless it had a byte-order mark."""
    name, is_pdf = path.lower(), content.startswith("%PDF-")
    if name.endswith(OFFICE_SUFFIXES) or (name.endswith(".pdf") and not is_pdf):
        raise Invalid("binary_file", "No program could open text saved under that name. Use write_document.")
    encoding, mark = Encoding.of(b"", named), b""
    if (node := plan.look(path)) and node.kind is Kind.FILE and node.size:
        place = plan.place(path)
        with descriptors.open_file(place) if place else io.BytesIO(plan.read(path)) as file:
            kind = documents.kind_of(head := file.read(documents.HEAD), path)
            file.seek(0)
            lines = Lines(file, named)
            is_binary = (append and lines.is_binary) or kind not in (None, *documents.TEXTUAL)
            if is_binary and (append or not (is_pdf and head.startswith(b"%PDF-"))):
                raise Invalid(
                    "binary_file",
                    "That is a document, an image or another binary file, and plain text would ruin it. "
                    "Use edit_file, edit_sheet or write_document, or delete it first.",
                )
            if kind == "rtf" and (append or not content.lstrip("\ufeff").startswith("{\\rtf")):
                raise Invalid(
                    "binary_file",
                    "That is an RTF document, and plain text would ruin it. Use edit_file, give whole RTF, or delete "
                    "it first.",
                )
            ending = lines.ending()
        if "\r" not in content and _ends_lines_with_crlf(ending.content, by_the_last=append):
            content = content.replace("\n", "\r\n")
        if append:
            encoding = ending.encoding
        elif lines.encoding.mark:
            encoding, mark, content = lines.encoding, lines.encoding.mark, content.removeprefix("\ufeff")
    plan.write(path, data := mark + encoding.encode(content), append=append)
    return data, encoding


def _ends_lines_with_crlf(text: str, *, by_the_last: bool) -> bool:
    if by_the_last:
        return text[: text.rfind("\n") + 1].endswith("\r\n")
    return text.count("\r\n") * 2 > text.count("\n")


def file_path(path_policy: PathPolicy, text: str) -> str:
    if text.endswith("/"):
        raise Invalid("not_a_file", f"{text} names a folder. Add a file's name, or use create_directory.")
    return path_policy.writable(text)


def destination_of(path_policy: PathPolicy, source: str, text: str) -> str:
    """As with `mv`, a final slash means into that folder. A name that only looks new is the one that is there."""
    if text.endswith("/") and (not os.path.isdir(source) or os.path.isdir(path_policy.writable(text))):
        text += os.path.basename(source)
    alike = path_policy.writable(text, follow=False)
    return path_policy.writable(text, follow=False, alike=False) if alike == source else alike


def as_typed_where_free(plan: Plan, path: str, text: str) -> str:
    """Once an earlier action has taken a name away, that name no longer decides how a path is spelled."""
    (folder, name), (typed_folder, typed) = os.path.split(path), os.path.split(text)
    if path.endswith(text) or folded(typed) != folded(name) or plan.look(path):
        return path
    return os.path.join(as_typed_where_free(plan, folder, typed_folder), typed)


def _require_free_tree(
    path_policy: PathPolicy, plan: Plan, source: str, destination: str | None = None, *, moves: bool = False
) -> None:
    """Refuse a change that would get something protected out of a folder, or slip something into a protected place."""
    for path, _ in plan.tree(source):
        if path_policy.conceals(path):
            message = (
                f"{path_policy.shown(source)} holds a protected or hidden path, so it is not moved, copied or deleted."
            )
            raise Refused("protected_path", message, retry=Retry.NEVER_RETRY)
        if destination:
            path_policy.require_visible(new := destination + path[len(source) :])
            if not path_policy.guards(path):
                path_policy.require_unguarded(new)
            elif moves and not path_policy.guards(new):
                path_policy.require_unguarded(path)


def relocate(
    path_policy: PathPolicy, plan: Plan, source: str, destination: str, *, overwrite: bool, moves: bool
) -> None:
    if plan.look(source) is None:
        path_policy.require_existing(source)
    if moves:
        path_policy.require_removable(source)
    if overwrite and plan.look(destination):
        path_policy.require_removable(destination)
        _require_free_tree(path_policy, plan, destination)
    _require_free_tree(path_policy, plan, source, destination, moves=moves)
    (plan.move if moves else plan.copy)(source, destination, overwrite=overwrite)


def delete(path_policy: PathPolicy, plan: Plan, path: str, *, recursive: bool, trash: bool = False) -> None:
    if plan.look(path) is None:
        path_policy.require_existing(path)
    path_policy.require_removable(path)
    if recursive:
        _require_free_tree(path_policy, plan, path)
    plan.delete(path, recursive=recursive, trash=trash)
