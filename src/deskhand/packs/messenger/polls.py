"""Tools that make polls, vote in them and close them."""

from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.base.words import plain
from deskhand.gate.call import Call
from deskhand.packs.messenger.access import Need
from deskhand.packs.messenger.listing import InChat, Name, OneMessage
from deskhand.packs.messenger.model import Chat, Message, Option, Poll
from deskhand.packs.messenger.mutations import Mutation, acts
from deskhand.packs.messenger.service import Visit
from deskhand.packs.messenger.switches import SEND
from deskhand.packs.messenger.writing import writable


class NewPoll(InChat):
    question: Name
    options: Annotated[list[Name], Field(min_length=2, max_length=12)]
    multiple: bool = False


@acts(Need(SEND, ("poll",), "create_poll"), "survey ask vote")
async def messenger_polls_create(call: Call, visit: Visit, args: NewPoll) -> Mutation:
    """Start a poll in a chat."""
    if len({option.strip() for option in args.options}) < len(args.options):
        raise Invalid("invalid_arguments", "The `options` must differ.")
    chat = await writable(visit, args.chat)
    options = [Option(id=str(number), text=text) for number, text in enumerate(args.options, 1)]
    poll = Poll(question=args.question, options=options, multiple=args.multiple)
    listed = "".join(f"\n- {text}" for text in args.options)
    return Mutation(
        f"In {chat.label}, start a poll{' with several choices' * args.multiple}:\n\n{args.question}{listed}",
        lambda network: network.create_poll(chat, poll),
        chat,
        (args.question, *args.options),
        makes="message",
    )


async def _open_poll(visit: Visit, args: OneMessage) -> tuple[Chat, Message, Poll]:
    chat = await writable(visit, args.chat)
    message = await visit.message(chat, args.message)
    if message.poll is None:
        raise Invalid("not_a_poll", "That message holds no poll.")
    if message.poll.closed:
        raise Invalid("poll_closed", "That poll is closed.")
    return chat, message, message.poll


class Vote(OneMessage):
    options: Annotated[list[Name], Field(max_length=20)]
    """Each by its text or id. An empty list takes the vote back."""


def _option(poll: Poll, typed: str) -> Option:
    """The text comes first: among options such as 2, 3 and 4, "2" means the one that says so."""
    found = [option for option in poll.options if option.text == typed]
    found = found or [option for option in poll.options if plain(option.text) == plain(typed) != ""]
    if len(found := found or [option for option in poll.options if option.id == typed]) != 1:
        candidates = [{"id": option.id, "text": option.text[:80]} for option in poll.options]
        raise Invalid("option_not_found", f"{typed!r} is not one option of that poll.", candidates=candidates)
    return found[0]


@acts(Need(SEND, ("poll",), "vote"), "survey choose retract")
async def messenger_polls_vote(call: Call, visit: Visit, args: Vote) -> Mutation:
    """Vote in a poll, or take the vote back."""
    chat, message, poll = await _open_poll(visit, args)
    chosen = {option.id: option.text for option in (_option(poll, typed) for typed in args.options)}
    if len(chosen) > 1 and not poll.multiple:
        raise Invalid("invalid_arguments", "That poll takes one option.")
    doing = f"vote for {', '.join(chosen.values())}" if chosen else "take back your vote"
    summary = f'In {chat.label}, {doing} in the poll "{message.excerpt}".'
    return Mutation(summary, lambda network: network.vote(chat, message, list(chosen)), chat)


@acts(Need(None, ("poll",), "close_poll", account_tools="polls"), "survey end stop")
async def messenger_polls_close(call: Call, visit: Visit, args: OneMessage) -> Mutation:
    """Close one of the person's own polls."""
    chat, message, _ = await _open_poll(visit, args)
    if not message.mine:
        raise Invalid("not_own_message", "Only the person's own polls can be closed.")

    async def check(visit: Visit) -> bool:
        poll = (await visit.message(chat, message.id)).poll
        return bool(poll and poll.closed)

    summary = f'In {chat.label}, close the poll "{message.excerpt}".'
    return Mutation(summary, lambda network: network.close_poll(chat, message), chat, weight=0, check=check)
