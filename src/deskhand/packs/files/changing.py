"""Changing files. Each call is one transaction."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from deskhand.base.text import Encoding
from deskhand.base.times import DAY, iso
from deskhand.gate.arguments import Arguments, Result, added
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal.journal import Change
from deskhand.journal.plan import Plan
from deskhand.journal.steps import Kind
from deskhand.packs.files import editing, planning, staleness
from deskhand.packs.files.editing import Replacement
from deskhand.packs.files.pack import pack
from deskhand.packs.files.proposals import propose
from deskhand.workspace.revision import HASHED, current_revision, require_revision, revision_of_bytes


class Extent(BaseModel):
    bytes: int
    lines: int | None = None


class Changed(Result):
    ok: bool = True
    path: str | None = None
    revision: str | None = None
    replacements: int | None = None
    replaced: Extent | None = None
    """What an overwrite replaced."""
    encoding: str | None = None
    """What the file was taken for, when that is a guess or not UTF-8."""
    actions: int | None = None
    unchanged: bool | None = None
    transaction_id: str | None = None
    undoable: bool = True
    undo_expires_at: str | None = None
    irreversible_reason: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, call: Call, change: Change, path: str | None = None) -> Self:
        changed = cls(path=path and call.path_policy.shown(path))
        if (transaction := change.transaction) is None:
            changed.unchanged = True
        elif transaction.irreversible:
            changed.transaction_id, changed.undoable = transaction.id, False
            changed.irreversible_reason = transaction.irreversible
            changed.note = f"The old content is over {call.settings.undo.change_mb} MiB, too much to keep for undo."
            changed.note += " It is in the system's trash." if change.plan.to_trash else ""
        else:
            changed.transaction_id = transaction.id
            changed.undo_expires_at = iso(transaction.at + call.settings.undo.keep_days * DAY)
        return changed

    def remark(self, *sentences: str | None) -> None:
        self.note = " ".join(filter(None, [self.note, *sentences])) or None


class Write(Arguments):
    path: str
    content: str
    mode: Literal["overwrite", "append"] = "overwrite"
    expected_revision: str | None = None
    """Refuse if the file has changed since it was read."""
    encoding: str | None = added(None)


@pack.tool(effect=Effect.CHANGE_FILES, core=True, keywords="save create new overwrite add text", unmasks=True)
def write_file(call: Call, args: Write) -> Changed:
    """Create, overwrite or append to a text file, making its folders."""
    if guarded := call.path_policy.can_be_proposed(args.path):
        content = Encoding().encode(call.unmasked(guarded, args.content))
        propose(call, guarded, lambda old: old * (args.mode == "append") + content)
    path = planning.file_path(call.path_policy, args.path)
    with call.transaction([path]) as change:
        require_revision(path, args.expected_revision)
        replaced = None
        if args.mode == "overwrite":
            if not args.expected_revision:
                staleness.require_fresh(call, change.plan, path)
            replaced = extent(change.plan, path)
        text = call.unmasked(path, args.content)
        data, encoding = planning.write(change.plan, path, text, append=args.mode == "append", named=args.encoding)
    changed = Changed.of(call, change, path)
    changed.encoding = encoding.shown
    changed.remark(encoding.caveat)
    changed.replaced = None if changed.unchanged else replaced
    changed.revision = (
        revision_of_bytes(data) if args.mode == "overwrite" and len(data) <= HASHED else current_revision(path)
    )
    if args.mode == "overwrite" and changed.revision:
        staleness.saw(call, path, changed.revision)
    return changed


def extent(plan: Plan, path: str, *, lines: bool = True) -> Extent | None:
    if (node := plan.look(path)) is None or node.kind is not Kind.FILE:
        return None
    if node.size > HASHED or not lines:
        return Extent(bytes=node.size)
    data = plan.read(path)
    return Extent(bytes=len(data), lines=data.count(b"\n") + (data[-1:] not in (b"", b"\n")))


class Edit(Arguments):
    path: str
    old_string: str | None = None
    new_string: str | None = None
    expected_replacements: Annotated[int, Field(ge=1)] = 1
    edits: list[Replacement] | None = added(None)
    track_changes: bool = added(False)
    expected_revision: str | None = None
    encoding: str | None = None

    @property
    def replacements(self) -> list[Replacement]:
        return editing.replacements(self.old_string, self.new_string, self.expected_replacements, self.edits)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        assert self.replacements
        return self


@pack.tool(
    effect=Effect.CHANGE_FILES, core=True, keywords="change modify substitute patch fix update text word", unmasks=True
)
def edit_file(call: Call, args: Edit) -> Changed:
    """Replace exact text in a file, .docx or .pptx; or do several `edits` in order, all or none. All else stays."""
    edits = args.replacements
    if guarded := call.path_policy.can_be_proposed(args.path):
        propose(call, guarded, lambda data: editing.edited(call, guarded, data, edits, args.encoding).data)
    path = call.path_policy.writable(args.path)
    with call.transaction([path]) as change:
        data = editing.content_of(call, change.plan, path)
        require_revision(path, args.expected_revision)
        data, encoding, notes = editing.edited(call, path, data, edits, args.encoding, track=args.track_changes)
        change.plan.write(path, data)
    changed = Changed.of(call, change, path)
    changed.replacements, changed.encoding = sum(edit.expected_replacements for edit in edits), encoding.shown
    changed.remark(*notes)
    changed.revision = revision_of_bytes(data) if len(data) <= HASHED else current_revision(path)
    return changed


class Relocate(Arguments):
    source: str
    destination: str
    """The whole new path, or a folder ending in /."""
    overwrite: bool = False
    expected_revision: str | None = None
    """Of the source."""


@pack.tool(effect=Effect.CHANGE_FILES, keywords="mv relocate put organize")
def move_file(call: Call, args: Relocate) -> Changed:
    """Move or rename a file or folder."""
    source = call.path_policy.writable(args.source, follow=False)
    destination = planning.destination_of(call.path_policy, source, args.destination)
    with call.transaction([source, destination]) as change:
        require_revision(source, args.expected_revision)
        planning.relocate(call.path_policy, change.plan, source, destination, overwrite=args.overwrite, moves=True)
    return Changed.of(call, change, destination)


@pack.tool(effect=Effect.CHANGE_FILES, keywords="cp duplicate backup clone")
def copy_file(call: Call, args: Relocate) -> Changed:
    """Copy a file or a whole folder, with its modes. Links inside a folder stay links."""
    source = call.path_policy.readable(args.source)
    destination = planning.destination_of(call.path_policy, source, args.destination)
    with call.transaction([source, destination]) as change:
        require_revision(source, args.expected_revision)
        planning.relocate(call.path_policy, change.plan, source, destination, overwrite=args.overwrite, moves=False)
    return Changed.of(call, change, destination)


class Delete(Arguments):
    path: str
    recursive: bool = False
    expected_revision: str | None = None


@pack.tool(effect=Effect.CHANGE_FILES, keywords="remove rm erase trash unlink rid")
def delete_path(call: Call, args: Delete) -> Changed:
    """Delete a file, link or folder. What is too large to keep for undo goes to the system's trash."""
    path = call.path_policy.writable(args.path, follow=False)
    with call.transaction([path]) as change:
        require_revision(path, args.expected_revision)
        planning.delete(call.path_policy, change.plan, path, recursive=args.recursive, trash=True)
    return Changed.of(call, change, path)


class MakeFolder(Arguments):
    path: str


@pack.tool(effect=Effect.CHANGE_FILES, keywords="mkdir new")
def create_directory(call: Call, args: MakeFolder) -> Changed:
    """Make a folder, and those above it."""
    path = call.path_policy.writable(args.path)
    with call.transaction([path]) as change:
        change.plan.make_folder(path)
    return Changed.of(call, change, path)
