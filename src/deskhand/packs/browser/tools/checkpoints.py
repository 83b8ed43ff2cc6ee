"""Handing a login, a code or a captcha to the person, and knowing when they are done."""

import asyncio
import contextlib
from typing import Annotated, Literal

from pydantic import Field

from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.base.tasks import in_time
from deskhand.gate.arguments import Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions.arguments import InTab
from deskhand.packs.browser.browsers import Browsers, Checkpoint
from deskhand.packs.browser.driver import TOP, Navigated
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.reading import frames
from deskhand.packs.browser.tab import Tab
from deskhand.packs.browser.visit import Visit, attached, visiting
from deskhand.person.inbox import Item, Kind, Notice
from deskhand.targeting.target import Words

LASTS_SECONDS = 1800
KEPT = 50
# Between the steps of a login, such as the password and the code, there is a moment with neither.
CLEAR_SECONDS = 1.0


class Handover(InTab):
    action: Literal["create", "wait", "status", "cancel"] = "create"
    checkpoint_id: Words | None = None
    category: Annotated[str, Field(max_length=40)] | None = None
    """Such as login, code, passkey or captcha."""
    message: Annotated[str, Field(max_length=500)] | None = None
    """What the person should do."""
    completed_actions: Annotated[int, Field(ge=0)] | list[object] | None = None
    wait_s: Annotated[float, Field(ge=0, le=300)] = 0
    notify: bool = True


class Handed(Result):
    ok: bool
    checkpoint_id: str
    tab_handle: str
    status: str
    """waiting, completed, cancelled, declined, expired or tab_closed."""
    category: str
    completed_actions: int | None
    note: str | None


def offer_to_show(call: Call, tab: Tab, summary: str, reason: str = "") -> Item:
    """Put a Show tab button in the person's inbox. Only their answer runs it."""
    browsers, inbox, key = call.service(Browsers), call.services.inbox, f"show {tab.handle} {summary}"
    item = Item(
        *(key, Kind.CONFIRMATION, call.services.secrets.mask(summary), call.client, call.session.id, call.name, reason),
        choices=("Show tab", "Not now"),
        seconds=LASTS_SECONDS,
        grant=lambda: browsers.show(tab),
    )
    if (posted := inbox.post(item)).answer and posted.answer.yes:
        inbox.withdraw(posted)
        return inbox.post(item)
    return posted


@pack.tool(
    effect=Effect.ASK_PERSON, needs=needs_sites, keywords="login sign in password 2fa code captcha passkey human"
)
async def browser_checkpoint(call: Call, args: Handover) -> Handed:
    """Hand a tab to the person for a login, code or captcha, and wait for them. You never see what they type."""
    browsers = call.service(Browsers)
    checkpoint = await (_create(call, args) if args.action == "create" else _named(call, args))
    if args.action == "cancel":
        browsers.end_checkpoint(checkpoint, "cancelled")
    elif args.action != "create":
        await _review(call, checkpoint)
    seconds = args.wait_s or (call.time_left if args.action == "wait" else 0)
    if seconds and checkpoint.state == "waiting":
        await call.wait(_watch(call, checkpoint), seconds, "Waiting for the person")
    notes = {
        "waiting": "The person has been asked. Call again with action=wait.",
        "completed": "Observe the tab, and go on.",
    }
    if checkpoint.tab.browser is browsers.own and browsers.own.headless:
        notes["waiting"] += ' This browser has no window for them to use: a login needs a display, or browser="chrome".'
    return Handed(
        ok=checkpoint.state in ("waiting", "completed") or args.action == "cancel",
        checkpoint_id=checkpoint.id,
        tab_handle=checkpoint.tab.handle,
        status=checkpoint.state,
        category=checkpoint.category,
        completed_actions=checkpoint.completed_actions,
        note=notes.get(checkpoint.state),
    )


async def _named(call: Call, args: Handover) -> Checkpoint:
    browsers = call.service(Browsers)
    if args.checkpoint_id:
        checkpoint = browsers.checkpoints.get(args.checkpoint_id)
    else:
        tab = await args.tab(call)
        checkpoint = next((one for one in reversed(browsers.checkpoints.values()) if one.tab is tab), None)
    if checkpoint is None or checkpoint.client != call.client:
        raise NotFound("checkpoint_not_found", "There is no such checkpoint. Create one.")
    return checkpoint


async def _create(call: Call, args: Handover) -> Checkpoint:
    browsers, tab = call.service(Browsers), await args.tab(call)
    if browsers.checkpoint_on(tab):
        return await _named(call, args.model_copy(update={"checkpoint_id": None}))
    async with visiting(call, tab, acts=True) as visit:
        challenge = await _challenge(visit)
        await visit.look(TOP, "release")
    done = len(args.completed_actions) if isinstance(args.completed_actions, list) else args.completed_actions
    category, site = args.category or challenge or "step", sites.origin(tab.url)
    checkpoint = Checkpoint(tab, call.client, category, call.services.secrets.mask(args.message or ""), done, challenge)
    reason = f"A tab on {site} needs you ({category})."
    checkpoint.item = offer_to_show(call, tab, checkpoint.message or "The agent waits until you have done it.", reason)
    if checkpoint.item.answer:
        raise Invalid("checkpoint_declined", "The person has already declined this. Ask what they want instead.")
    browsers.checkpoints[checkpoint.id] = checkpoint
    for old in [one for one in browsers.checkpoints.values() if one.state != "waiting"][:-KEPT]:
        del browsers.checkpoints[old.id]
    browsers.tasks.start(_expire(browsers, checkpoint))
    if args.notify:
        browsers.tasks.start(
            call.services.inbox.notify(Notice(call.client, "The browser needs you", reason, "browser"), "")
        )
    call.services.events.publish("browser")
    return checkpoint


async def _expire(browsers: Browsers, checkpoint: Checkpoint) -> None:
    assert checkpoint.item
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LASTS_SECONDS):
            await checkpoint.item.resolved.wait()
            if checkpoint.item.answer and not checkpoint.item.answer.yes:
                browsers.end_checkpoint(checkpoint, "declined")
            await checkpoint.over.wait()
    browsers.end_checkpoint(checkpoint, "expired")


async def _challenge(visit: Visit) -> str | None:
    for frame in await frames.everywhere(visit):
        if kind := (await visit.look(frame, "challenge")).get("kind"):
            return str(kind)
    return None


async def _review(call: Call, checkpoint: Checkpoint) -> None:
    """End it if the tab is back on an allowed site and shows no challenge. Nothing else is read."""
    browsers = call.service(Browsers)
    if checkpoint.state != "waiting":
        return
    try:
        visit = Visit(call, checkpoint.tab, await attached(call, checkpoint.tab))
        if challenge := await _challenge(visit):
            checkpoint.challenge = challenge
        elif checkpoint.challenge:
            moving = await visit.page.until(lambda: visit.page.loading, CLEAR_SECONDS)
            if not moving and not await _challenge(visit):
                browsers.end_checkpoint(checkpoint, "completed")
    except (ToolError, Navigated) as error:  # A login may pass through sites that may not be read.
        if isinstance(error, ToolError) and error.code == "tab_target_closed":
            browsers.forget(checkpoint.tab)


async def _watch(call: Call, checkpoint: Checkpoint) -> None:
    while checkpoint.state == "waiting":
        with contextlib.suppress(TimeoutError):
            await in_time(checkpoint.over.wait(), 0.5)
        await _review(call, checkpoint)
