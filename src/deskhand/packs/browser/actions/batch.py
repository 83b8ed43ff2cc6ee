"""Running actions in order. Once one has begun, whatever goes wrong is reported beside those that ran."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from deskhand.base.errors import Conflict, ToolError
from deskhand.packs.browser import driver
from deskhand.packs.browser.actions import extracting, forms, history, pointing, printing, uploading, waiting
from deskhand.packs.browser.actions.arguments import TRAVELS, Action
from deskhand.packs.browser.actions.reactions import Report, Step, await_answers
from deskhand.packs.browser.driver import Answer, DialogOpen, Navigated
from deskhand.packs.browser.reading import logs
from deskhand.packs.browser.visit import Visit
from deskhand.shared import batches
from deskhand.targeting.outcomes import ActionOutcome, Blocked

PERFORMERS: dict[str, Callable[[Step], Awaitable[Report]]] = {
    **dict.fromkeys(("click", "double_click", "right_click"), pointing.click),
    **dict.fromkeys(TRAVELS, history.travel),
    "hover": pointing.hover,
    "drag": pointing.drag,
    "scroll": pointing.scroll,
    "key": pointing.key,
    "type": forms.type_,
    "fill": forms.fill,
    "select": forms.select,
    "post": forms.post,
    "extract": extracting.extract,
    "read": extracting.read,
    "scan": extracting.scan,
    "wait": waiting.wait,
    "upload": uploading.upload,
    "dialog": pointing.dialog,
    "resize": printing.resize,
    "save_pdf": printing.save_pdf,
}
# What follows one of these is meant for the page that it leads to.
PRESSES = ("click", "double_click", "key", *TRAVELS)
CLOSING_SECONDS = 1


class Batch:
    def __init__(self, visit: Visit, actions: Sequence[Action], *, timed: bool = False) -> None:
        self._visit, self._actions, self._timed = visit, actions, timed
        self.reports: list[Report] = []
        self.touched = False
        self.answered: Answer | None = None
        """The last dialog that the browser could not keep open."""
        asked_for = sum(
            (one.timeout_s or 0) + (one.wait_s if "wait_s" in one.model_fields_set else 0) for one in actions
        )
        self._deadline = time.monotonic() + visit.call.time_left + asked_for - 5

    async def run(self) -> None:
        visit, address = self._visit, None
        visit.take_refusal()
        for action, following in zip(self._actions, [*self._actions[1:], None], strict=False):
            step, began = Step(visit, action, following, first_change=not self.touched), time.monotonic()
            try:
                self._require_going(action)
                # A wait for a new address counts from before the action that leads there.
                leads = following and following.for_ == "url_change"
                current = visit.tab.url
                if (leads or (action.for_ == "url_change" and not address)) and not visit.page.dialog:
                    current = await waiting.address(visit)
                step.address_before, address = address or current, current if leads else None
                if action.type not in ("read", "save_pdf", "wait"):
                    visit.page.opened_pdf = None
                report = await self._perform(step)
                if action.type in PRESSES and not (
                    action.expect or (following and following.type in ("wait", "dialog"))
                ):
                    await await_answers(visit, began)
            except Navigated:
                moved = Conflict("page_navigated", "The page went elsewhere during this action.")
                report = self._failed(step, await self._unless_closed(moved))
            except ToolError as error:
                report = self._failed(
                    step, await self._unless_closed(error) if error.code == "browser_error" else error
                )
            self._note_failures(step, report, began)
            self.touched |= step.touched
            self.answered = step.dialog or self.answered
            report.elapsed_ms = round((time.monotonic() - began) * 1000) if self._timed else None
            self.reports.append(report)
            if report.outcome.ends_batch:
                return

    def _note_failures(self, step: Step, report: Report, began: float) -> None:
        """A page often shows nothing of a request that failed, or only that it is busy."""
        requests = self._visit.page.requests
        failing_before = {
            one.url for one in requests if began - 3 < one.at < began and one.failed and one.method == "GET"
        }
        sent = (one for one in requests if one.at >= began and (one.from_script or one.kind == "Document"))
        if step.touched and (
            failed := logs.failures(self._visit, (one for one in sent if one.url not in failing_before))
        ):
            report.note = f"A request failed: {'; '.join(failed[:3])}. {report.note or ''}".strip()

    async def _unless_closed(self, error: ToolError) -> ToolError:
        """A closing tab fails the commands that are under way before it says that it has closed."""
        page = self._visit.page
        return driver.tab_closed() if await page.until(lambda: page.closed, CLOSING_SECONDS) else error

    def _require_going(self, action: Action) -> None:
        page = self._visit.page
        if page.closed:
            raise driver.tab_closed()
        if page.dialog and action.type != "dialog":
            raise DialogOpen(page.dialog)
        if self.reports and (reason := batches.reason_to_stop(self._visit.call, self._deadline)):
            raise Blocked(*reason)

    async def _perform(self, step: Step) -> Report:
        visit, action = self._visit, step.action
        if action.type == "dialog" and self.answered and self.answered["accepted"] == (action.decision == "accept"):
            return step.report(ActionOutcome.CONFIRMED, value=self.answered["message"])
        condition, already = None, False
        if action.expect:
            before = (
                await waiting.address(visit) if action.expect.url_change and not visit.page.dialog else visit.tab.url
            )
            condition = waiting.expected(step, action.expect, before)
            step.patient = already = not visit.page.dialog and await condition()
        report = await self._with_fresh_target(step)
        if refusal := visit.take_refusal():
            raise refusal
        if not condition or visit.page.dialog or visit.page.closed:
            return report
        seconds = waiting.EXPECT_SECONDS if action.timeout_s is None else action.timeout_s
        with contextlib.suppress(DialogOpen):
            if not await waiting.until(visit, condition, seconds):
                failure = visit.take_refusal() or waiting.not_met(seconds)
                failure.message += f" {report.note}" if report.note else ""
                raise failure
            report.outcome, report.note = batches.once_expectation_is_met(
                report.outcome, report.note, held_before=already
            )
            if not already:
                report.value = report.value or step.sighted or None
                visit.tab.fruitless.clear()
        return report

    async def _with_fresh_target(self, step: Step) -> Report:
        """A page may draw an element anew just after it is found. While nothing is done, it is found again."""
        for _ in range(2):
            try:
                return await PERFORMERS[step.action.type](step)
            except Conflict as error:
                if error.code != "stale_element" or step.touched or step.action.element_id:
                    raise
        return await PERFORMERS[step.action.type](step)

    def _failed(self, step: Step, error: ToolError) -> Report:
        batches.amend(error, self._visit.call, action_began=step.touched, batch_began=self.touched)
        report = Report.of_error(step.action.type, error)
        if isinstance(error, DialogOpen):
            report.outcome = ActionOutcome.BLOCKED
        return report
