"""Sending scheduled messages, for networks that do not hold them themselves. None that may have gone is sent again."""

import asyncio
import contextlib
import logging
import sqlite3
import time

from deskhand.base.errors import Conflict, Outcome, Refused, ToolError
from deskhand.base.settings_file import BrokenSettings
from deskhand.gate import policy
from deskhand.packs.messenger import guards
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.model import Draft
from deskhand.packs.messenger.network import Busy, Lost
from deskhand.packs.messenger.send_log import Status
from deskhand.packs.messenger.service import Messenger
from deskhand.person.inbox import Notice

log = logging.getLogger(__name__)

# The wall clock is looked at this often, since a timer stands still while the computer sleeps.
LOOK_SECONDS = 15
# "On my way" is wrong by the next morning.
LATE_SECONDS = 15 * 60
SEND_SECONDS = 45


async def keep_sending(messenger: Messenger) -> None:
    while True:
        messenger.outbox_changed.clear()
        waiting = await asyncio.to_thread(messenger.send_log.waiting)
        waits, began = [], time.monotonic()
        for row in waiting:
            if (left := row["at"] - time.time()) <= 0:
                try:
                    await _attempt(messenger, row, began)
                except Exception:
                    log.exception("A scheduled message could not be sent")
                # On Python 3.11, a `wait_for` that ends just as it is cancelled swallows the cancellation.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
            waits.append(min(left, LOOK_SECONDS) if left > 0 else LOOK_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(waits, default=None)):
                await messenger.outbox_changed.wait()


async def _attempt(messenger: Messenger, row: sqlite3.Row, queued_at: float) -> None:
    """While Deskhand is paused or the network is out of reach, the message goes on waiting, until it is late. The time
    in which the server has it wait its turn does not make it late.
    """
    try:
        while True:
            if time.time() - row["at"] - (time.monotonic() - queued_at) > LATE_SECONDS:
                raise Conflict("missed", "Its time passed while it could not be sent.")
            try:
                return None if messenger.services.paused else await _send(messenger, row)
            except Busy as busy:
                if busy.seconds > LATE_SECONDS:
                    raise
                await asyncio.sleep(busy.seconds)
    except (Lost, BrokenSettings):
        return None
    except ToolError as error:
        await asyncio.to_thread(messenger.send_log.release, row["id"], Status.FAILED, error.code)
        title = "A scheduled message " + ("may not have gone" if error.outcome is Outcome.UNKNOWN else "was not sent")
        await messenger.services.inbox.notify(Notice(row["client"], title, f"{row['summary']} ({error.code})"), "Pop")


async def _send(messenger: Messenger, row: sqlite3.Row) -> None:
    """The person may have narrowed the settings since, or logged in as someone else."""
    settings = messenger.services.settings.current()
    view = View.of(settings, row["profile"])
    login = messenger.login(view)
    if refusal := policy.refusal(guards.ACTING, settings) or Need(permissions=("send",)).refusal(view, login):
        raise refusal
    if login.owner != row["owner"]:
        raise Refused("login_changed", "The profile is now logged in to another account.")
    async with messenger.visit(login, SEND_SECONDS) as visit:
        guards.require_live(chat := await visit.chat(row["chat"]))
        guards.require_recipient(view, chat, await visit.chats())
        if await asyncio.to_thread(messenger.send_log.release, row["id"], Status.BEGUN):
            sending = visit.network.send(chat, Draft.model_validate_json(row["draft"]))
            await guards.once(messenger, row["id"], sending, may_wait=True)
