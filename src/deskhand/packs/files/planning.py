"""Adding a write, a move or a delete to a plan, if it is within reach."""

import os
from typing import BinaryIO

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.base.text import Encoding
from deskhand.journal.plan import Plan
from deskhand.journal.steps import Kind
from deskhand.packs.files import documents
from deskhand.packs.files.lines import Lines
from deskhand.workspace import descriptors
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.protected import folded

OFFICE_SUFFIXES = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp")


def write(plan: Plan, path: str, content: str, *, append: bool = False) -> bytes:
    """A file written anew is UTF-8, unless it had a byte-order mark."""
    if path.lower().endswith(OFFICE_SUFFIXES):
        raise Invalid("binary_file", "Office could not open text saved under that name. Write .md, .csv or .html.")
    data = Encoding().encode(content)
    if (node := plan.look(path)) and node.kind is Kind.FILE and node.size and descriptors.status(path):
        with descriptors.open_file(path) as file:
            if append:
                data = _as_continuation(file, path, content)
            elif (found := Encoding.of(file.read(4))).mark:
                data = found.mark + found.encode(content.removeprefix("\ufeff"))
    plan.write(path, data, append=append)
    return data


def _as_continuation(file: BinaryIO, path: str, content: str) -> bytes:
    """The content in the encoding and the line ending that the file ends with."""
    if documents.kind_of(os.pread(file.fileno(), 1024, 0), path):
        raise Invalid("binary_file", "That is a document or an image, and text added to it would damage it.")
    ending = Lines(file).ending()
    crlf = ending.content[: ending.content.rfind("\n") + 1].endswith("\r\n") and "\r" not in content
    return ending.encoding.encode(content.replace("\n", "\r\n") if crlf else content)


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
