"""Whether the desktop offers accessibility, asked without starting or switching on anything."""

import asyncio
import os
from typing import Literal

from dbus_fast import Message
from dbus_fast.aio import MessageBus
from dbus_fast.errors import AuthError, DBusError, InvalidAddressError

from deskhand.host.desktop import ANSWER_SECONDS
from deskhand.host.linux.bus import disconnect
from deskhand.host.linux.display import has_display, session_bus

Obstacle = Literal["no_display", "no_session_bus", "no_accessibility_bus"]
DBUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")


async def obstacle() -> Obstacle | None:
    if own := os.environ.get("AT_SPI_BUS_ADDRESS"):
        return None if await _names(own) else "no_accessibility_bus"
    if not has_display():
        return "no_display"
    if not (names := await _names(session_bus())):
        return "no_session_bus"
    return None if "org.a11y.Bus" in names else "no_accessibility_bus"


async def _names(address: str) -> list[str]:
    """Of what is on a bus, and of what it could start. None if it does not answer."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            bus = await MessageBus(address).connect()
            try:
                replies = [await bus.call(Message(*DBUS, member)) for member in ("ListNames", "ListActivatableNames")]
            finally:
                await disconnect(bus)
    except (OSError, EOFError, AuthError, DBusError, InvalidAddressError):
        return []
    return [name for reply in replies for name in reply.body[0]]
