"""The person's commands about Deskhand's Matrix device: its keys, its verification and the paired chat."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, cast

from pydantic import Field

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.messenger.control import Profiled
from deskhand.packs.messenger.listing import Name
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.pack import pack
from deskhand.packs.messenger.paired_chat import PairedChat
from deskhand.packs.messenger.service import Messenger

if TYPE_CHECKING:
    from deskhand.packs.messenger.networks.matrix import Matrix

IMPORT_SECONDS, VERIFY_SECONDS = 1800, 300

routes = pack.routes


def _matrix_login(services: Services, args: Profiled) -> Login:
    if (login := args.login(services)).network != "matrix":
        raise Invalid("not_supported", "That needs a profile which is logged in to Matrix.", retry=Retry.NEVER_RETRY)
    return login


class Keys(Profiled):
    exported: str
    passphrase: str


@routes.on("POST", "/messenger/keys")
async def import_keys(services: Services, args: Keys) -> Any:
    async with services.get(Messenger).visit(_matrix_login(services, args), IMPORT_SECONDS) as visit:
        held, new = await cast("Matrix", visit.network).device.import_keys(args.exported, args.passphrase)
    return {"ok": True, "keys": held, "new": new}


@dataclass
class Verifying:
    """One verification, between the request that starts it and the one that brings the person's word."""

    task: asyncio.Task[str | ToolError]
    matches: asyncio.Future[bool]

    async def outcome(self) -> str:
        if isinstance(outcome := await self.task, ToolError):
            raise outcome
        return outcome


@routes.on("POST", "/messenger/verification")
async def start_verification(services: Services, args: Profiled) -> Any:
    """Answers once there are emoji to compare."""
    messenger, login, loop = services.get(Messenger), _matrix_login(services, args), asyncio.get_running_loop()
    shown: asyncio.Future[Any] = loop.create_future()
    matches: asyncio.Future[bool] = loop.create_future()

    async def compare(emoji: list[tuple[str, str]], device: str) -> bool:
        shown.set_result({"emoji": emoji, "device": device})
        return await matches

    async def verify() -> str | ToolError:
        try:
            async with asyncio.timeout(VERIFY_SECONDS), messenger.visit(login, 2 * VERIFY_SECONDS) as visit:
                return await cast("Matrix", visit.network).verify(compare)
        except TimeoutError:
            return Conflict("verification_failed", "It was not finished in five minutes.", retry=Retry.SAFE_RETRY)
        except ToolError as error:
            return error

    with contextlib.suppress(KeyError):
        services.get(Verifying).task.cancel()
    services.provide(verifying := Verifying(messenger.tasks.start(verify()), matches))
    await asyncio.wait([shown, verifying.task], return_when=asyncio.FIRST_COMPLETED)
    if verifying.task.cancelled():
        raise Conflict("verification_failed", "Another verification has begun.", retry=Retry.NEVER_RETRY)
    return shown.result() if shown.done() else await verifying.outcome()


class Compared(Profiled):
    matches: bool


@routes.on("PUT", "/messenger/verification")
async def finish_verification(services: Services, args: Compared) -> Any:
    try:
        verifying = services.get(Verifying)
    except KeyError:
        raise NotFound("verification_not_found", "No verification has begun.") from None
    if not verifying.matches.done():
        verifying.matches.set_result(args.matches)
    return {"ok": True, "device": await verifying.outcome()}


class Pair(Profiled):
    person: Annotated[Name, Field(max_length=255)] | None = None
    """By default, the account itself."""


@routes.on("POST", "/messenger/pairing")
async def offer(services: Services, args: Pair) -> Any:
    login = _matrix_login(services, args)
    pairing, code = await services.get(PairedChat).offer(login, (args.person or login.account).strip())
    return {"room": pairing.room, "person": pairing.person, "account": login.account, "code": code}


@routes.on("GET", "/messenger/pairing")
async def until_paired(services: Services) -> Any:
    return {"ok": True, "device": await services.get(PairedChat).until_paired()}


@routes.on("DELETE", "/messenger/pairing")
async def unpair(services: Services) -> Any:
    if (chat := services.get(PairedChat)).pairing is None:
        raise NotFound("not_paired", "No chat is paired.")
    await chat.unpair()
    services.activity.security("chat_unpaired", PERSON, "", "")
    return {"ok": True}
