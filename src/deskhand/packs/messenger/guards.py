"""What stands between any change and the network: the list of recipients, and the rule that nothing is tried twice."""

import asyncio
from collections.abc import Awaitable, Sequence

from deskhand.base.errors import Outcome, Refused, Retry, SuggestedSetting, ToolError
from deskhand.base.text import shorten
from deskhand.gate.effect import Effect
from deskhand.packs.messenger import names
from deskhand.packs.messenger.access import View
from deskhand.packs.messenger.model import Chat
from deskhand.packs.messenger.network import Busy, Lost
from deskhand.packs.messenger.send_log import Status
from deskhand.packs.messenger.service import Messenger

ACTING = Effect.NETWORK | Effect.SEND | Effect.MESSAGE


def require_recipient(view: View, chat: Chat, chats: Sequence[Chat]) -> None:
    if not names.is_listed(chat, view.recipients, chats):
        key = view.key_of("recipients")
        shared = any(chat in names.exactly(entry, chats) for entry in view.recipients)
        raise Refused(
            "recipient_not_allowed",
            f"{chat.label} is not in {key}." + " A name there allows no chat once two have it." * shared,
            suggestion=SuggestedSetting("messenger", key, chat.id, f"Write to {chat.label}"),
        )


def require_live(chat: Chat) -> None:
    """An admin can still post in a room that everyone has moved on from."""
    if chat.replaced_by:
        message = f"{chat.label} has been replaced by {shorten(chat.replaced_by, 255)}. Join that, and write there."
        raise Refused("chat_replaced", message, retry=Retry.FIX_ARGUMENTS)


def in_doubt(why: str) -> ToolError:
    return ToolError(
        "outcome_unknown",
        f"{why} It may have been carried out, so do not repeat it. Read the chat, or messenger_messages_scheduled, "
        "to see.",
        outcome=Outcome.UNKNOWN,
        retry=Retry.NEVER_RETRY,
    )


async def once(
    messenger: Messenger, number: int, change: Awaitable[str | None], *, may_wait: bool = False
) -> str | None:
    """Make the change of a log entry, and note how it ended. Whatever is not a clear no is unknown.

    With `may_wait`, one that never reached the server, or that it asked to have later, waits again.
    """
    status, detail = Status.UNKNOWN, None
    try:
        detail = await change
        status = Status.DONE
        return detail
    except ToolError as error:
        detail = error.code
        if isinstance(error, Lost) and error.sent:
            raise in_doubt(error.message) from None
        status = Status.WAITING if may_wait and isinstance(error, Lost | Busy) else Status.FAILED
        raise
    finally:
        await asyncio.to_thread(messenger.send_log.record_outcome, number, status, detail)
