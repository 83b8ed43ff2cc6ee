"""The connection to the accessibility bus."""

import asyncio
import contextlib
import os
import weakref
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus
from dbus_fast.errors import AuthError, DBusError, InvalidAddressError

from deskhand.base.errors import Unavailable
from deskhand.base.tasks import in_time
from deskhand.host.desktop import ANSWER_SECONDS
from deskhand.host.linux.display import RESTART, require_display, session_bus

T = TypeVar("T")
Ref = tuple[str, str]
"""A connection's name and an object's path."""

# dbus-fast drops the connection when its socket fills, so only this many calls are out to one app at a time.
IN_FLIGHT = 48
PROPERTIES = "org.freedesktop.DBus.Properties"


class Declined(Exception):
    """The object is gone, or has no such method. Toolkits name the two alike."""


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first failure ends the rest."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        raise


class Bus:
    def __init__(self) -> None:
        self._bus: MessageBus | None = None
        self._connecting = asyncio.Lock()
        self._turns: weakref.WeakValueDictionary[str, asyncio.Semaphore] = weakref.WeakValueDictionary()

    async def call(
        self, ref: Ref, method: str, signature: str = "", *body: Any, seconds: float = ANSWER_SECONDS
    ) -> Any:
        """`method` is such as `Text.GetText`. Raises TimeoutError if the app does not answer."""
        bus = self._bus if self._bus and self._bus.connected else await self._connect()
        interface, _, member = method.rpartition(".")
        interface = interface if "." in interface else "org.a11y.atspi." + interface
        turns = self._turns.get(ref[0]) or self._turns.setdefault(ref[0], asyncio.Semaphore(IN_FLIGHT))
        async with turns, asyncio.timeout(seconds):
            try:
                reply = await bus.call(Message(*ref, interface, member, signature=signature, body=list(body)))
            except (EOFError, ConnectionError):
                raise Unavailable("no_accessibility_bus", "The accessibility bus has closed. Try again.") from None
        if reply.message_type is MessageType.ERROR:
            raise Declined(reply.error_name)
        return reply.body[0] if reply.body else None

    async def call_aside(self, app: Ref, ref: Ref, method: str, number: int, seconds: float) -> None:
        """Over a connection of its own, where the app offers one. GTK 3 runs a dialog inside the call that opens it,
        and until that closes it answers nothing else on the same connection.
        """
        own = None
        with contextlib.suppress(Declined, Unavailable):
            if (address := await self.call(app, "Application.GetApplicationBusAddress")).startswith("unix:"):
                own = await connect(address, "no_accessibility_bus", "accessibility")
        if own is None:
            await self.call(ref, method, "i", number, seconds=seconds)
            return
        interface, _, member = method.partition(".")
        try:
            asked = Message(*ref, "org.a11y.atspi." + interface, member, signature="i", body=[number])
            with contextlib.suppress(EOFError, ConnectionError):  # The action may be to quit.
                if (reply := await in_time(own.call(asked), seconds)).message_type is MessageType.ERROR:
                    raise Declined(reply.error_name)
        finally:
            await disconnect(own)

    async def get(self, ref: Ref, name: str, *, seconds: float = ANSWER_SECONDS) -> Any:
        interface, _, member = name.partition(".")
        found = await self.call(ref, PROPERTIES + ".Get", "ss", "org.a11y.atspi." + interface, member, seconds=seconds)
        return found.value

    async def get_each(self, ref: Ref, interface: str, **defaults: Any) -> dict[str, Any]:
        """One call for each property. `GetAll` crashes Qt apps."""

        async def get(name: str) -> Any:
            try:
                return await self.get(ref, f"{interface}.{name}")
            except Declined:
                return defaults[name]

        return dict(zip(defaults, await together(map(get, defaults)), strict=True))

    async def close(self) -> None:
        if self._bus:
            await disconnect(self._bus)

    async def _connect(self) -> MessageBus:
        async with self._connecting:
            if not (self._bus and self._bus.connected):
                address = os.environ.get("AT_SPI_BUS_ADDRESS") or await _ask_session_bus()
                self._bus = await connect(address, "no_accessibility_bus", "accessibility")
            return self._bus


async def connect(address: str, code: str, which: str) -> MessageBus:
    try:
        return await in_time(MessageBus(address).connect(), ANSWER_SECONDS)
    except (OSError, EOFError, AuthError, DBusError, InvalidAddressError):
        raise Unavailable(code, f"The desktop's {which} bus does not answer. The person can, {RESTART}.") from None


async def disconnect(bus: MessageBus) -> None:
    bus.disconnect()
    with contextlib.suppress(EOFError, OSError):
        await bus.wait_for_disconnect()  # type: ignore[no-untyped-call, unused-ignore]


async def _ask_session_bus() -> str:
    require_display()
    session = await connect(session_bus(), "no_session_bus", "session")
    try:
        launcher = "org.a11y.Bus", "/org/a11y/bus"
        question, on = (
            Message(*launcher, "org.a11y.Bus", "GetAddress"),
            ["org.a11y.Status", "IsEnabled", Variant("b", True)],
        )
        with contextlib.suppress(TimeoutError):
            # Qt and Chromium build no tree without this. It goes first: a Qt app that awaits the bus looks once.
            await in_time(
                session.call(Message(*launcher, PROPERTIES, "Set", signature="ssv", body=on)), 2 * ANSWER_SECONDS
            )
            reply = await in_time(session.call(question), 2 * ANSWER_SECONDS)
            if reply.message_type is not MessageType.ERROR:
                return str(reply.body[0])
    finally:
        await disconnect(session)
    raise Unavailable(
        "no_accessibility_bus", "This desktop has no accessibility bus. Install at-spi2-core, and log in again."
    )
