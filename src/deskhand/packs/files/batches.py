"""Several changes to files as one transaction."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from deskhand.base.errors import Invalid, ToolError, from_os_error
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Arguments, added
from deskhand.gate.call import Call, Cancelled
from deskhand.gate.effect import Effect
from deskhand.journal.plan import TOO_LARGE, Plan
from deskhand.journal.steps import Kind
from deskhand.packs.files import editing, planning, staleness
from deskhand.packs.files.changing import Changed
from deskhand.packs.files.editing import Replacement
from deskhand.packs.files.pack import pack
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.revision import require_revision

BATCH_LIMIT, NOTES_SHOWN = 1000, 10
ALONE = "It replaces more content than can be kept to roll back. Do it alone."


class Action(Arguments):
    type: Literal["write", "edit", "move", "delete"]
    path: str | None = None
    content: str | None = None
    old_string: str | None = added(None)
    new_string: str | None = added(None)
    # As in edit_file, whose schema shows them. A second copy would take the core tool list near its limit.
    expected_replacements: SkipJsonSchema[Annotated[int, Field(ge=1)]] = added(1)
    edits: SkipJsonSchema[list[Replacement] | None] = added(None)
    source: str | None = None
    destination: str | None = None
    recursive: bool = False
    overwrite: bool = False
    expected_revision: str | None = None

    @property
    def replacements(self) -> list[Replacement]:
        return editing.replacements(self.old_string, self.new_string, self.expected_replacements, self.edits)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = {"write": ("path", "content"), "move": ("source", "destination")}.get(self.type, ("path",))
        if any(getattr(self, name) is None for name in needed):
            raise ValueError(f"to {self.type}, give {' and '.join(needed)}")
        assert self.type != "edit" or self.replacements
        return self

    def paths(self, path_policy: PathPolicy) -> list[str]:
        if self.type == "move":
            source = path_policy.writable(self.source or "", follow=False)
            return [source, planning.destination_of(path_policy, source, self.destination or "")]
        if self.type in ("write", "edit"):
            return [planning.file_path(path_policy, self.path or "")]
        return [path_policy.writable(self.path or "", follow=False)]

    def add_to(self, call: Call, plan: Plan, paths: list[str]) -> list[str]:
        """Gives what the caller should know."""
        notes: list[str] = []
        if self.type == "write" and not self.expected_revision:
            staleness.require_fresh(call, plan, paths[0])
        texts = (self.source, self.destination) if self.type == "move" else (self.path,)
        paths = [planning.as_typed_where_free(plan, path, text or "") for path, text in zip(paths, texts, strict=True)]
        require_revision(paths[0], self.expected_revision)
        if self.type == "write":
            old = plan.look(paths[0]) if plan.place(paths[0]) else None
            if old and old.kind is Kind.FILE and plan.kept_bytes + old.size > call.settings.undo.change_mb * MIB:
                raise Invalid(TOO_LARGE, ALONE)
            planning.write(plan, paths[0], call.unmasked(paths[0], self.content or ""))
        elif self.type == "edit":
            data, _, notes = editing.edited(call, paths[0], editing.content_of(call, plan, paths[0]), self.replacements)
            plan.write(paths[0], data)
        elif self.type == "move":
            planning.relocate(call.path_policy, plan, paths[0], paths[1], overwrite=self.overwrite, moves=True)
        else:
            planning.delete(call.path_policy, plan, paths[0], recursive=self.recursive)
        if plan.irreversible:
            raise Invalid(plan.irreversible, ALONE)
        return [f"{call.path_policy.shown(paths[0])}: {note}" for note in notes if note]


class Batch(Arguments):
    actions: Annotated[list[Action], Field(min_length=1, max_length=BATCH_LIMIT)]


@pack.tool(effect=Effect.CHANGE_FILES, core=True, keywords="several many atomic together bulk", unmasks=True)
def file_transaction_batch(call: Call, args: Batch) -> Changed:
    """Do changes in order, all or none: write{path,content}, edit (as edit_file), move{source,destination},
    delete{path}.
    """
    return _run(call, args.actions)


@contextlib.contextmanager
def _action(number: int, refused: dict[int, ToolError] | None) -> Iterator[None]:
    """Its refusal ends the batch, or is put in `refused`."""
    try:
        yield
    except Cancelled:
        raise
    except (ToolError, OSError) as error:
        refusal = from_os_error(error) if isinstance(error, OSError) else error
        if refused is None:
            refusal.message = f"Nothing was changed, because of actions[{number}]: {refusal.message}"
            refusal.details["action_index"] = number
            raise refusal from None
        refused[number] = refusal


def _run(call: Call, actions: list[Action], refused: dict[int, ToolError] | None = None) -> Changed:
    """With `refused`, the actions are writes, each of which is refused before it adds to the plan."""
    paths: dict[int, list[str]] = {}
    notes: list[str] = []
    for number, action in enumerate(actions):
        with _action(number, refused):
            paths[number] = action.paths(call.path_policy)
    with call.transaction(path for pair in paths.values() for path in pair) as change:
        for number, pair in paths.items():
            with _action(number, refused):
                notes += actions[number].add_to(call, change.plan, pair)
    changed = Changed.of(call, change)
    changed.actions = len(actions) - len(refused or ())
    changed.remark(*notes[:NOTES_SHOWN], f"And so for {len(notes) - NOTES_SHOWN} more." * (len(notes) > NOTES_SHOWN))
    return changed


class NewFile(Arguments):
    path: str
    content: str
    expected_revision: str | None = None


class WriteMany(Arguments):
    files: Annotated[list[NewFile], Field(min_length=1, max_length=BATCH_LIMIT)]
    atomic: bool = True
    """If false, the files that can be written are, and the others are reported."""


class Written(Changed):
    failed: list[dict[str, str]] | None = None


@pack.tool(effect=Effect.CHANGE_FILES, keywords="save create many multiple scaffold", unmasks=True)
def write_files_batch(call: Call, args: WriteMany) -> Changed:
    """Write several files as one change."""
    actions = [Action(type="write", **file.model_dump()) for file in args.files]
    refused: dict[int, ToolError] = {}
    changed = _run(call, actions, None if args.atomic else refused)
    failed = [
        {"path": args.files[number].path, "code": error.code, "error": error.message}
        for number, error in sorted(refused.items())
    ]
    return Written(**changed.model_dump(exclude={"ok"}), ok=not failed, failed=failed or None)
