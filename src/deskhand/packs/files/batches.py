"""Several changes to files as one transaction."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deskhand.base.errors import Invalid, ToolError, from_os_error
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal.plan import Plan
from deskhand.packs.files import planning, staleness
from deskhand.packs.files.changing import Changed
from deskhand.packs.files.pack import pack
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.revision import require_revision

BATCH_LIMIT = 1000


class Action(Arguments):
    type: Literal["write", "move", "delete"]
    path: str | None = None
    content: str | None = None
    source: str | None = None
    destination: str | None = None
    recursive: bool = False
    overwrite: bool = False
    expected_revision: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = {"write": ("path", "content"), "move": ("source", "destination"), "delete": ("path",)}[self.type]
        if any(getattr(self, name) is None for name in needed):
            raise ValueError(f"a {self.type} needs {' and '.join(needed)}")
        return self

    def paths(self, path_policy: PathPolicy) -> list[str]:
        if self.type == "move":
            source = path_policy.writable(self.source or "", follow=False)
            return [source, planning.destination_of(path_policy, source, self.destination or "")]
        if self.type == "write":
            return [planning.file_path(path_policy, self.path or "")]
        return [path_policy.writable(self.path or "", follow=False)]

    def add_to(self, plan: Plan, path_policy: PathPolicy, paths: list[str]) -> None:
        texts = (self.source, self.destination) if self.type == "move" else (self.path,)
        paths = [planning.as_typed_where_free(plan, path, text or "") for path, text in zip(paths, texts, strict=True)]
        require_revision(paths[0], self.expected_revision)
        if self.type == "write":
            planning.write(plan, paths[0], self.content or "")
        elif self.type == "move":
            planning.relocate(path_policy, plan, paths[0], paths[1], overwrite=self.overwrite, moves=True)
        else:
            planning.delete(path_policy, plan, paths[0], recursive=self.recursive)
        if plan.irreversible:
            raise Invalid(plan.irreversible, "It replaces more content than can be kept to roll back. Do it alone.")


class Batch(Arguments):
    actions: Annotated[list[Action], Field(min_length=1, max_length=BATCH_LIMIT)]


@pack.tool(effect=Effect.CHANGE_FILES, core=True, keywords="several many atomic together bulk", unmasks=True)
def file_transaction_batch(call: Call, args: Batch) -> Changed:
    """Do several changes in order, all or none: write{path,content}, move{source,destination}, delete{path}."""
    number, paths = 0, []
    try:
        for number, action in enumerate(args.actions):  # noqa: B007
            paths.append(action.paths(call.path_policy))
        with call.transaction(path for pair in paths for path in pair) as change:
            for number, action in enumerate(args.actions):
                if action.type == "write" and not action.expected_revision:
                    staleness.require_fresh(call, change.plan, paths[number][0])
                content = action.content and call.unmasked(paths[number][0], action.content)
                action.model_copy(update={"content": content}).add_to(change.plan, call.path_policy, paths[number])
            number = -1
    except (ToolError, OSError) as error:
        refusal = from_os_error(error) if isinstance(error, OSError) else error
        if number >= 0:
            refusal.message = f"Nothing was changed, because of actions[{number}]: {refusal.message}"
            refusal.details["action_index"] = number
        raise refusal from None
    changed = Changed.of(call, change)
    changed.actions = len(args.actions)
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
    failed: list[dict[str, str]] = []
    while actions:
        try:
            changed = file_transaction_batch(call, Batch(actions=actions))
        except ToolError as error:
            if args.atomic or "action_index" not in error.details:
                raise
            path = actions.pop(error.details["action_index"]).path
            failed.append({"path": path or "", "code": error.code, "error": error.message.partition("]: ")[2]})
        else:
            return Written(**changed.model_dump(exclude={"ok"}), ok=not failed, failed=failed or None)
    return Written(ok=False, unchanged=True, failed=failed)
