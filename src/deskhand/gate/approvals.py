"""Getting the person's consent for one exact call, and leaving requests for what is closed."""

import asyncio

from deskhand.base.errors import Refused, Retry, Stage, SuggestedSetting
from deskhand.base.text import shorten
from deskhand.gate import policy, refusals, revocation
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller
from deskhand.person.inbox import Answer, Item, Kind

WAIT_SECONDS = 40


async def require(call: Call, intent: Intent, *, form: bool = True) -> bool:
    """Return once the policy, and if need be the person, lets an intent through. True if the person was asked.

    Some clients answer a form by sending the whole call again, so a tool that has already acted passes `form=False`.
    """
    services = call.services
    if refusal := policy.refusal(intent.effect, call.settings):
        raise refusal
    secret = await asyncio.to_thread(services.secrets.find, intent.outbound) if intent.outbound else None
    reasons = policy.reasons_to_ask(intent, call.settings, mark=services.taints.source(call.session.id), secret=secret)
    # No earlier yes counts for a call that must be asked about each time, such as one that leaves the sandbox.
    can_last = all(reason.kind for reason in reasons) and not intent.effect & Effect.UNCONFINED
    if reasons := [reason for reason in reasons if not (can_last and reason.kind in call.session.grants)]:
        if secret:
            detail = f"{call.name}: {reasons[0].text}"
            services.activity.security("secret_outbound", call.client, call.session.id, detail)
        lasting = {reason.kind: reason.title for reason in reasons} if can_last else {}
        answer = await _obtain(call, intent, " ".join(reason.text for reason in reasons), lasting, form=form)
        call.agreed_to |= set() if answer.for_session else {reason.kind for reason in reasons}
    call.cleared.add(intent)
    return bool(reasons)


async def _obtain(call: Call, intent: Intent, reason: str, lasting: dict[str, str], *, form: bool) -> Answer:
    services, inbox = call.services, call.services.inbox

    def draft() -> Item:
        key = services.state.keyed_hash(
            *(call.session.id, call.name, call.args.model_dump(), intent.summary, intent.effect.value, reason)
        )
        mask = (
            services.secrets.mask_keys
            if intent.effect & (Effect.COMMAND | Effect.RAW_SCRIPT)
            else services.secrets.mask
        )
        return Item(
            *(key, Kind.APPROVAL, mask(intent.summary), call.client, call.session.id, call.name, reason),
            choices=("Allow once", "Deny"),
            lasting=lasting,
            has_lapsed=lambda: revocation.refusal(call) is not None,
        )

    fresh = await asyncio.to_thread(draft)
    item = inbox.post(fresh)
    if item.answer is None:
        seconds = min(WAIT_SECONDS, call.time_left)
        asking = inbox.ask(item, seconds, call.request.form if form else None)
        call.attempt.awaits_approval, item.waiters = True, item.waiters + 1
        services.events.publish("sessions")
        try:
            await call.wait(asking, seconds + 1, "Waiting for approval")
        finally:
            call.attempt.awaits_approval, item.waiters = False, item.waiters - 1
            if call.cancelled.is_set() and not (item.waiters or item.answer):
                inbox.withdraw(item)
    answer = item.answer if item.answer and item.answer.for_session else inbox.take(item)
    message = intent.effect & Effect.MESSAGE
    if refusal := revocation.refusal(call):
        raise refusal
    if answer and answer.yes:
        return answer
    if answer or (item.answer and not item.answer.yes):
        raise Refused(
            "confirmation_required" if message else "approval_denied",
            "The person said no. Do not try it another way; ask what they want instead.",
            stage=Stage.APPROVAL,
            retry=Retry.NEVER_RETRY,
            approval_id=item.id,
        )
    if item.resolved.is_set():  # A racing call used the grant, or it expired.
        item = inbox.post(await asyncio.to_thread(draft))
    caller = call.request.caller
    advice = how_to_answer(services, caller, f"deskhand approve {item.id}")
    if refusals.is_grant(caller) and not (caller.client.approves_in_client or inbox.paired_chat):
        advice += (
            f" To be asked here next time, they can run `deskhand grant set {caller.client.name} --approve-in-client`."
        )
    raise Refused(
        "confirmation_required" if message else "approval_required",
        f"This needs approval. {shorten(reason, 600)} {advice} Then repeat exactly this call.",
        stage=Stage.APPROVAL,
        approval_id=item.id,
    )


def how_to_answer(services: Services, caller: Caller, command: str) -> str:
    """Where the person can answer. One who is talking to a remote client may be far from the computer."""
    if services.inbox.paired_chat:
        return f"The person can answer in their paired chat, or at the computer with `{command}`."
    where = "Someone must answer at the computer" if caller.remote else "The person can answer"
    return f"{where}, in `deskhand dashboard` or with `{command}`."


def leave_request(call: Call, suggestion: SuggestedSetting) -> str:
    """Put a request in the inbox, and say how the person can grant it."""
    return refusals.leave_request(call.services, suggestion, call.request.caller, call.session.id, call.name)
