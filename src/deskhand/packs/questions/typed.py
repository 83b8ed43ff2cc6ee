"""Questions that the person answers by typing or clicking, and notifications."""

import time
from typing import Annotated, Self

from pydantic import Field, model_validator

from deskhand.base.text import visible
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import WAIT_SECONDS, Call
from deskhand.gate.effect import Effect
from deskhand.gate.gate import AskInClient
from deskhand.packs.questions.pack import pack
from deskhand.person.inbox import Answer, Item, Kind, Notice

Label = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00-\x1f]+$")]
Text = Annotated[str, Field(min_length=1, max_length=4000, pattern=r"^[^\x00]+$")]


class Question(Arguments):
    question: Text
    sender: Label = "AI"
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = WAIT_SECONDS


class Answered(Result):
    answered: bool
    response: str | None = None
    choice: str | None = None
    confirmed: bool | None = None
    timed_out: bool | None = None
    note: str | None = None


async def put(call: Call, args: Question, kind: Kind, choices: tuple[str, ...] = (), hint: str = "") -> Answer | None:
    """Put a question to the person, through every channel. None is no answer."""
    inbox, mask = call.services.inbox, call.services.secrets.mask
    key = call.services.state.keyed_hash(call.session.id, call.name, args.model_dump())
    reason = "" if args.sender == "AI" else f"From {args.sender}"
    text = mask(args.question) + hint
    item = inbox.post(
        Item(key, kind, text, call.client, call.session.id, call.name, reason, choices, args.timeout_s + 1)
    )
    asked_again = False
    try:
        seconds = item.at + args.timeout_s - time.time()
        await call.wait(
            inbox.ask(item, seconds, call.request.form, patient=True), seconds + 1, "Waiting for the person"
        )
        return item.answer
    except AskInClient:
        asked_again = True  # The client will send this call again, with the answer.
        raise
    finally:
        if not asked_again:
            inbox.withdraw(item)


def _unanswered(call: Call, answer: Answer | None) -> Answered:
    if answer:
        return Answered(answered=False, note="The person chose not to answer.")
    is_away = call.request.caller.remote and not call.services.inbox.paired_chat
    where = " It was shown only at the computer. Ask them in this conversation instead." * is_away
    return Answered(answered=False, timed_out=True, note=f"Nobody answered. Do not take that for a yes.{where}")


@pack.tool(effect=Effect.ASK_PERSON, keywords="question input clarify human prompt")
async def ask_user(call: Call, args: Question) -> Answered:
    """Ask the person a question, and wait for what they type."""
    answer = await put(call, args, Kind.QUESTION)
    return Answered(answered=True, response=answer.text) if answer and answer.yes else _unanswered(call, answer)


class Choice(Question):
    choices: Annotated[list[Label], Field(min_length=2, max_length=3)]
    default_choice: Label | None = None
    """Shown as your suggestion. It is never chosen for the person."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.choices)) < len(self.choices) or self.default_choice not in (None, *self.choices):
            raise ValueError("`choices` must differ, and `default_choice` must be one of them")
        return self


@pack.tool(effect=Effect.ASK_PERSON, keywords="choose pick select option question person decide")
async def ask_choice(call: Call, args: Choice) -> Answered:
    """Have the person pick one of two or three choices."""
    shown = {visible(choice): choice for choice in args.choices}
    answer = await put(
        call, args, Kind.CHOICE, tuple(shown), f"\n\nSuggested: {args.default_choice}" * bool(args.default_choice)
    )
    return (
        Answered(answered=True, choice=shown[answer.text or ""]) if answer and answer.yes else _unanswered(call, answer)
    )


class Confirmation(Question):
    confirm_label: Label = "Yes"
    deny_label: Label = "No"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.confirm_label == self.deny_label:
            raise ValueError("The two labels must differ")
        return self


@pack.tool(effect=Effect.ASK_PERSON, keywords="confirm permission sure agree question person")
async def ask_confirmation(call: Call, args: Confirmation) -> Answered:
    """Ask the person for a yes or a no. This grants nothing in Deskhand."""
    answer = await put(call, args, Kind.CONFIRMATION, (visible(args.confirm_label), visible(args.deny_label)))
    result = Answered(answered=True) if answer else _unanswered(call, answer)
    result.confirmed = bool(answer and answer.yes)
    return result


class Notification(Arguments):
    title: Label
    message: Text
    sound: Label = "Pop"


class Notified(Result):
    ok: bool
    shown_in: list[str]
    note: str | None


@pack.tool(effect=Effect.ASK_PERSON, keywords="notify alert tell remind done person")
async def send_notification(call: Call, args: Notification) -> Notified:
    """Show the person a notification, on the desktop, in the dashboard and in their paired chat."""
    title, text = (visible(call.services.secrets.mask(part)) for part in (args.title, args.message))
    shown = await call.services.inbox.notify(Notice(call.client, title, text), args.sound)
    note = None if shown else "Nothing could show it now. It is listed in the dashboard for when that is opened."
    return Notified(ok=bool(shown), shown_in=shown, note=note)
