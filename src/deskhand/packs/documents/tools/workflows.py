"""Patching and checking GitHub Actions workflows."""

from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.documents.locked import LockedDocument
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import WORKFLOW, Cause
from deskhand.packs.documents.tools.target import Aliased, Edited, EditTarget, by_action, edit, holding, needed
from deskhand.packs.documents.workflows import actionlint

DIAGNOSTICS_SHOWN = 50


class WorkflowArguments(EditTarget):
    action: Literal["apply_patch", "validate"]
    patches: Annotated[list[dict[str, Any]], Field(max_length=200)] | None = None
    """All or none, by `kind`: workflow.set{path,value} job.set{jobId,path,value} step.set{jobId,stepIndex,path,value}
    with.set{jobId,stepIndex,key,value} with.remove{jobId,stepIndex,key} needs.add|needs.remove{jobId,ref}
    trigger.setFilters{event,filter,value} job.create{jobId,runsOn} job.delete{jobId} step.insert{jobId,index,step}
    step.delete{jobId,stepIndex} step.move{jobId,fromIndex,toIndex}
    workflow.permissions.set|workflow.concurrency.set{value}. Paths are dotted; indexes start at 0."""


class Checked(Aliased):
    ok: bool
    binary_available: bool = Field(serialization_alias="binaryAvailable")
    diagnostics: list[actionlint.Diagnostic]
    truncated: bool | None = None
    note: str | None = None


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES,
    prepare=by_action(apply_patch=Effect.CHANGE_FILES),
    keywords="github actions ci yaml actionlint lint",
)
def workflow(call: Call, args: WorkflowArguments) -> Edited | Checked:
    """Patch a GitHub Actions workflow, leaving every other byte as it was, or check it with actionlint."""
    from deskhand.packs.documents.workflows.patches import patched

    with holding(call, args, to_change=args.action == "apply_patch") as locked:
        text = _workflow(locked)
        if args.action == "apply_patch":
            text = patched(text, needed(args.patches, "patches", args.action), call.checkpoint)
            return edit(call, locked, args, text, Cause.PATCH)
    if (program := call.services.find_program("actionlint")) is None:
        return Checked(ok=False, binary_available=False, diagnostics=[], note=actionlint.INSTALL)
    found = actionlint.check(program, text)
    checked = Checked(ok=not found, binary_available=True, diagnostics=found[:DIAGNOSTICS_SHOWN])
    if len(found) > DIAGNOSTICS_SHOWN:
        checked.truncated, checked.note = True, f"There are {len(found)}. Mend these, then validate again."
    return checked


def _workflow(locked: LockedDocument) -> str:
    if locked.document.kind != WORKFLOW:
        raise Invalid("NOT_WORKFLOW", f"{locked.document.title} is not a .yml or .yaml file.")
    return locked.text
