"""Artifacts: a file together with its hash, so that a later step gets the very bytes that an earlier one made."""

import asyncio
import hashlib
import mimetypes
import os
import time
from typing import Literal, Self

from pydantic import model_validator

from deskhand.base.errors import Conflict, NotFound
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.desktop import App
from deskhand.packs.desktop import opening
from deskhand.packs.desktop.desktop import Desktop
from deskhand.packs.desktop.focus import FocusGuard
from deskhand.packs.desktop.pack import pack
from deskhand.shared import app_rules
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.workspace import descriptors

ARTIFACTS_KEPT = 1000


class Step(Arguments):
    action: Literal["register", "inspect", "open_preview", "preview_save_as"] = "register"
    path: str | None = None
    artifact_id: str | None = None
    destination: str | None = None
    overwrite: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.path or (self.artifact_id and self.action != "register")):
            raise ValueError("Give `path`" if self.action == "register" else "Give `artifact_id` or `path`")
        if self.action == "preview_save_as" and not self.destination:
            raise ValueError("preview_save_as needs `destination`")
        return self


class Artifact(Result):
    ok: bool = True
    artifact_id: str
    path: str
    size: int
    sha256: str
    media_type: str | None
    outcome: ActionOutcome | None = None
    app: str | None = None
    note: str | None = None
    transaction_id: str | None = None
    undoable: bool | None = None


def _path(call: Call, args: Step) -> str:
    if args.path:
        return call.path_policy.readable(args.path)
    if row := call.services.database.row("SELECT path FROM artifacts WHERE id = ?", args.artifact_id):
        return call.path_policy.readable(os.fsdecode(row["path"]))
    raise NotFound("artifact_not_found", "There is no such artifact. Register the file by its `path`.")


def _registered(call: Call, path: str, expected: str | None) -> Artifact:
    with descriptors.open_file(path) as file:
        size, digest = os.fstat(file.fileno()).st_size, hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    shown, artifact_id = call.path_policy.shown(path), "art_" + call.services.state.keyed_hash(path, digest)[:16]
    if expected not in (None, artifact_id):
        raise Conflict("artifact_changed", f"{shown} is not the file that was registered. Look, and register it again.")
    with call.services.database.write(durable=False) as db:
        db.execute("REPLACE INTO artifacts VALUES (?, ?, ?)", (artifact_id, os.fsencode(path), time.time()))
        db.execute(
            "DELETE FROM artifacts WHERE id NOT IN (SELECT id FROM artifacts ORDER BY at DESC LIMIT ?)",
            (ARTIFACTS_KEPT,),
        )
    media_type = mimetypes.guess_type(path)[0]
    return Artifact(artifact_id=artifact_id, path=shown, size=size, sha256=digest, media_type=media_type)


async def _viewer(call: Call, path: str) -> App:
    media_type = app_rules.viewable_type(path)
    app_rules.require(viewer := await call.service(Desktop).machine.viewer(media_type), call.settings)
    return viewer


async def _intent(call: Call, args: Step) -> Intent:
    path = _path(call, args)
    if args.action == "open_preview":
        return Intent(Effect.DESKTOP_INPUT, f"Open {path} in {(await _viewer(call, path)).name}")
    return Intent(Effect.READ, f"Read {path}")  # A copy takes the gate by itself.


@pack.tool(
    effect=Effect.READ,
    may=Effect.DESKTOP_INPUT | Effect.CHANGE_FILES,
    prepare=_intent,
    keywords="download preview pdf hash checksum verify save as hand over",
)
async def artifact_pipeline(call: Call, args: Step) -> Artifact:
    """Register a file by its hash; then check that it is unchanged, show it in the viewer, or save a checked copy."""
    path, desktop = _path(call, args), call.service(Desktop)
    expected = None if args.action == "register" else args.artifact_id
    result = await asyncio.to_thread(_registered, call, path, expected)
    if args.action == "open_preview":
        app_rules.require_no_question(call.services.inbox)
        viewer, guard = await _viewer(call, path), await FocusGuard.of(desktop.screen)
        await desktop.machine.show(viewer, path)
        shown = await opening.appeared(call, viewer, guard, os.path.splitext(os.path.basename(path))[0])
        result.outcome, result.app, result.note = shown.outcome, shown.app, shown.note
    elif args.action == "preview_save_as":
        asked = {"source": path, "destination": args.destination, "overwrite": args.overwrite}
        copied, original = (await call.invoke("copy_file", asked)).data, result
        result = await asyncio.to_thread(_registered, call, call.path_policy.readable(copied["path"]), None)
        result.ok, result.transaction_id = result.sha256 == original.sha256, copied.get("transaction_id")
        result.outcome, result.undoable = (
            ActionOutcome.CONFIRMED if result.ok else ActionOutcome.FAILED,
            copied["undoable"],
        )
    return result
