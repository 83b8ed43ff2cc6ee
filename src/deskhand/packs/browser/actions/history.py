"""The actions `back`, `forward` and `reload`."""

import contextlib

from deskhand.packs.browser import sites
from deskhand.packs.browser.actions import waiting
from deskhand.packs.browser.actions.arguments import TRAVELS
from deskhand.packs.browser.actions.reactions import Report, Step, finish
from deskhand.packs.browser.driver import TOP, DialogOpen
from deskhand.targeting.outcomes import ActionOutcome


async def travel(step: Step) -> Report:
    visit, page, arrived = step.visit, step.visit.page, False
    with contextlib.suppress(DialogOpen):
        arrived = await page.travel(TRAVELS[step.action.type], visit.rules.admit, visit.load_seconds)
    step.touched = True
    await finish(step, [TOP])
    if page.dialog:  # The page asks whether it may be left.
        return step.report(ActionOutcome.PAGE_REACTED)
    if not arrived:
        return step.report(ActionOutcome.UNCONFIRMED, note="The tab has not moved.")
    return step.report(ActionOutcome.CONFIRMED, value=sites.shown(await waiting.address(visit)))
