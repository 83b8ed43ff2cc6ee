"""The `upload` action. The browser is given a copy, so the file cannot be swapped for another after it is checked."""

import os
import shutil
from pathlib import Path

from deskhand.base.errors import Invalid, Outcome, Refused, Retry
from deskhand.base.settings import MIB
from deskhand.base.state import new_id
from deskhand.gate import approvals
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions.pointing import press_on, state_after
from deskhand.packs.browser.actions.reactions import Report, Step, send_input
from deskhand.packs.browser.reading import finding
from deskhand.packs.browser.sites import Rules
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.outline import line
from deskhand.workspace import descriptors

UPLOAD_LIMIT = 1024 * MIB
# For all of an action's files, which reach Safari as the text of scripts.
SAFARI_LIMIT = 10 * MIB
SCANNED_BYTES = 2 * MIB
STAGED_KEPT = 20


def examine(call: Call, given: list[str], browser: str) -> tuple[list[str], list[str]]:
    """The real paths, and the start of each file to be checked for secrets. This blocks."""
    paths, texts, total = list(map(call.path_policy.readable, given)), [], 0
    for path in paths:
        with descriptors.open_file(path) as file:
            if (size := os.fstat(file.fileno()).st_size) > UPLOAD_LIMIT:
                raise Invalid("file_too_large", f"{call.path_policy.shown(path)} is over {UPLOAD_LIMIT // MIB} MiB.")
            if (total := total + size) > SAFARI_LIMIT and browser == "safari":
                raise Invalid("file_too_large", f"Safari takes uploads of up to {SAFARI_LIMIT // MIB} MiB. Use Chrome.")
            texts.append(file.read(SCANNED_BYTES).decode(errors="replace"))
    return paths, texts


def effect_at(rules: Rules, url: str) -> Effect:
    wildcard = sites.is_web(url) and rules.pages.only_by_wildcard(sites.endpoint(url)[0])
    return Effect.NETWORK | Effect.SEND | (Effect.ANY_HOST if wildcard else Effect.READ)


def _stage(paths: list[str], folder: Path) -> list[Path]:
    copies = []
    for number, path in enumerate(paths):
        for place in (folder.parent.parent, folder.parent, folder, folder / str(number)):
            place.mkdir(0o700, exist_ok=True)
        copies.append(copy := folder / str(number) / os.path.basename(path))
        copy.touch(0o600)
        with descriptors.open_file(path) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
    return copies


async def upload(step: Step) -> Report:
    visit, action, call = step.visit, step.action, step.visit.call
    assert action.path
    paths = list(map(call.path_policy.readable, action.path))
    place = action if action.given else action.model_copy(update={"selector": "input[type=file]"})
    step.element = element = await finding.resolve(visit, place, files=True)
    state = await visit.about(element, "stateOf")
    url = visit.addresses[element.frame]
    effect = effect_at(visit.rules, url if sites.is_web(url) else visit.tab.url)
    if effect not in call.intent.effect:  # The field is on another site than the call began on.
        if not step.first_change:
            message = f"The file would go to {sites.origin(url)}, which may need approval. Upload in a call of its own."
            raise Refused("upload_elsewhere", message, retry=Retry.FIX_ARGUMENTS)
        summary = f"Upload to {sites.origin(url)}: {', '.join(paths)}"
        await approvals.require(call, Intent(effect, summary, destination=sites.origin(url)), form=False)
    direct = state["kind"] == "file"
    if direct:
        await visit.about(element, "takesFiles", count=len(paths))
    else:
        await press_on(step, element)
        if not await visit.page.until(lambda: visit.page.chooser, action.wait_s):
            message = f"{line(element.node)} was clicked, and asked for no file. Give the file input's selector."
            raise Invalid("not_a_file_input", message, outcome=Outcome.COMPLETED)
    chooser, staged = visit.page.chooser, visit.tab.staged
    if not direct and chooser and len(paths) > 1 and not chooser.takes_several:
        raise Invalid("invalid_value", "This field takes one file.")
    staged.append(folder := visit.browsers.uploads / new_id("up"))
    if len(staged) > STAGED_KEPT:
        await call.in_thread(shutil.rmtree, staged.pop(0), True)
    copies = await call.in_thread(_stage, paths, folder)

    async def give() -> None:
        visit.page.chooser = None if direct else chooser
        await visit.page.upload(element.frame, element.number if direct else None, copies)

    reaction = await send_input(step, element, give, doing="type")
    names = ", ".join(copy.name for copy in copies)
    kept = direct and ((await state_after(step, element)) or {}).get("value") == names
    return step.report(ActionOutcome.CONFIRMED if kept else reaction.outcome, value=names)
