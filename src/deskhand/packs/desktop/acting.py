"""A batch of actions in one app."""

import time
from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deskhand.base.errors import Conflict, Invalid, ToolError
from deskhand.base.text import shorten
from deskhand.gate import policy
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.desktop import Wanted
from deskhand.outbound.concealing import REFERENCE
from deskhand.packs.desktop import pictures
from deskhand.packs.desktop.action_context import ActionContext
from deskhand.packs.desktop.actions import Action, Expect
from deskhand.packs.desktop.desktop import Desktop, InApp, Name
from deskhand.packs.desktop.focus import FocusGuard
from deskhand.packs.desktop.gestures import GESTURES
from deskhand.packs.desktop.pack import pack
from deskhand.packs.desktop.poller import Poller
from deskhand.packs.desktop.view import View
from deskhand.shared import app_rules, batches
from deskhand.targeting import outline
from deskhand.targeting.outcomes import ACTION_LIMIT, ActionResult, all_ok

EFFECT = Effect.DESKTOP_INPUT | Effect.IRREVERSIBLE
EXPECT_SECONDS = 3


class Act(InApp):
    actions: Annotated[list[Action], Field(min_length=1, max_length=ACTION_LIMIT)]
    state_mode: SkipJsonSchema[Literal["delta", "none", "full"]] = "delta"
    return_state: SkipJsonSchema[bool | Literal["delta", "compact", "none", "full"] | None] = None
    include_screenshot: SkipJsonSchema[bool] = False
    observation_id: SkipJsonSchema[Name | None] = None
    """The changes in the reply are then those since that observation."""

    def ids(self) -> list[str]:
        return [*super().ids(), *(one for action in self.actions for one in action.element_ids())]

    @property
    def state(self) -> str:
        given = self.state_mode if self.return_state is None else self.return_state
        return {True: "full", False: "none", "compact": "delta"}.get(given, str(given))


class Acted(pictures.Pictured):
    ok: bool = True
    app: str
    actions: list[ActionResult]
    not_run: int | None = None
    outline: str | None = None
    changes_only: bool | None = None
    truncated: bool | None = None
    dialog: dict[str, str] | None = None
    focus_taken: bool | None = None
    note: str | None = None
    undoable: bool = False


async def _described(call: Call, args: Act) -> Intent:
    if refusal := policy.refusal(EFFECT, call.settings):
        raise refusal
    if any(REFERENCE.search(text) for action in args.actions for text in action.texts()):
        raise Invalid("secret_not_here", "A saved secret is for a site. It is not typed into an app.")
    desktop = call.service(Desktop)
    app, memory = await desktop.find(call, args), desktop.memory(call.session)
    steps = [" ".join([action.told(), *map(memory.told, action.element_ids())]) for action in args.actions]
    return Intent(
        EFFECT,
        "\n".join([f"In {app.name}:", *steps]),
        outbound=tuple(text for action in args.actions for text in action.texts()),
        destination=app.name,
        why_irreversible="what is done in an app is not in the journal",
    )


@pack.tool(
    effect=EFFECT,
    prepare=_described,
    needs=app_rules.switched_off,
    core=True,
    aliases=("mac_act",),
    keywords="click type press menu key button window app gui automate",
)
async def desktop_act(call: Call, args: Act) -> Acted:
    """Act in a background app; each action is read back. key: "ctrl+s". menu name: "File > Save"."""
    desktop = call.service(Desktop)
    app, memory = await desktop.find(call, args), desktop.memory(call.session)
    app_rules.require_no_question(call.services.inbox)
    # Before the first reading, which gives out ids: one from before a restart must not meet its new owner.
    unknown = {one for action in args.actions for one in action.element_ids() if not memory.knows(one)}
    deadline = time.monotonic() + call.time_left + sum(action.asked_seconds for action in args.actions)
    async with desktop.turn(app):
        call.services.leases.take(f"app:{app.name.casefold()}", call.session, deadline - time.monotonic())
        try:
            poller, guard = (
                Poller(call, args, await View.of(call, app, args), Wanted()),
                await FocusGuard.of(desktop.screen),
            )
            before, result = (
                memory.outline(args.observation_id or "") or poller.view.lines(),
                Acted(app=app.name, actions=[]),
            )
            for action in args.actions:
                windows = {window.ref for window in poller.view.windows}
                barred: ToolError | None = next(map(memory.stale, unknown.intersection(action.element_ids())), None)
                if result.actions and (reason := batches.reason_to_stop(call, deadline)):
                    barred = Conflict(*reason)
                context = ActionContext(desktop.access, desktop.screen, poller)
                result.actions.append(await _run(call, context, action, barred, follows=bool(result.actions)))
                opened = any(window.ref not in windows for window in poller.view.windows)
                await guard.check(app, likely=opened or context.pointed)
                if result.actions[-1].outcome.ends_batch:
                    break
        finally:
            call.services.leases.release(f"app:{app.name.casefold()}")
    result.ok, result.not_run = all_ok(result.actions), len(args.actions) - len(result.actions) or None
    result.focus_taken, result.note = bool(guard.note) or None, guard.note
    _add_state(poller.view, before, args.state, result)
    if args.include_screenshot:
        try:
            await pictures.add_window(call, poller.view, result)
        except ToolError as error:  # The actions have run, and their outcomes must not be lost.
            result.note = f"{result.note or ''} No picture: {error.message}".strip()
    return result


async def _run(
    call: Call, context: ActionContext, action: Action, barred: ToolError | None, *, follows: bool
) -> ActionResult:
    held = action.expect is not None and _holds(action.expect, context.view)
    context.expects = action.expect is not None and not held
    try:
        if barred:
            raise barred
        app_rules.require_no_question(call.services.inbox)
        if action.type not in ("key", "wait"):
            context.poller.memory.typed.pop(context.app.pid, None)
        outcome = await GESTURES[action.type](context, action)
        if expect := action.expect:
            seconds = EXPECT_SECONDS if action.timeout_s is None else action.timeout_s
            if not await context.poller.until(lambda view: _holds(expect, view), seconds):
                raise Conflict("expectation_failed", f"What was expected did not show in {seconds:g} s.")
            outcome, note = batches.once_expectation_is_met(outcome, context.note, held_before=held)
            context.note = context.note or note
        result = ActionResult(type=action.type, outcome=outcome)
    except ToolError as error:
        batches.amend(error, call, action_began=context.acted, batch_began=follows)
        result = ActionResult.of_error(action.type, error)
    result.target, result.value, result.note = context.target, context.value, context.note
    return result


def _holds(expect: Expect, view: View) -> bool:
    return view.shows(expect.text or "") and not (expect.gone and view.shows(expect.gone))


def _add_state(view: View, before: list[str], state: str, result: Acted) -> None:
    if view.modal:
        said = " ".join(node.name for node in view.inside(view.modal) if node.role == "text")
        result.dialog = {"type": "modal", "message": shorten(f"{view.modal.name} {said}".strip(), 300)}
    if not view.windows:
        result.note = f"{result.note or ''} The window has closed.".strip()
    elif state != "none":
        lines = view.lines()
        if state == "delta" and len(changes := outline.changes(before, lines)) < len(lines):
            lines, result.changes_only = changes, True
        result.outline, more = outline.page(lines, max_bytes=outline.MAX_BYTES // 2)
        result.truncated = bool(more) or None
