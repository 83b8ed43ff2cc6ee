"""Desktop notifications, as freedesktop.org specifies them. A click comes back as a signal on the session bus."""

import asyncio
import html
from collections.abc import Callable
from typing import Any

from dbus_fast import Message, MessageType
from dbus_fast.aio import MessageBus

from deskhand.base.errors import Unavailable
from deskhand.host.linux.bus import connect, disconnect
from deskhand.host.linux.display import session_bus

NAME = "org.freedesktop.Notifications"
SERVER = NAME, "/org/freedesktop/Notifications", NAME
BUS = "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus"
REMEMBERED = 100


class Notifications:
    def __init__(self) -> None:
        self._bus: MessageBus | None = None
        self._connecting = asyncio.Lock()
        self._clickable: dict[tuple[str | None, int], Callable[[], None]] = {}
        """By the server that showed each, and its number there."""

    async def show(self, title: str, text: str, clicked: Callable[[], None] | None) -> bool:
        try:
            bus = await self._connected()
            offered = await bus.call(Message(*SERVER, "GetCapabilities"))
            if offered.message_type is MessageType.ERROR:
                return False
            body = html.escape(text, quote=False) if "body-markup" in offered.body[0] else text
            actions = ["default", "Open"] if clicked and "actions" in offered.body[0] else []
            values: list[Any] = ["Deskhand", 0, "", title.replace("\0", ""), body.replace("\0", ""), actions, {}, -1]
            shown = await bus.call(Message(*SERVER, "Notify", signature="susssasa{sv}i", body=values))
        except (Unavailable, EOFError):
            return False
        if shown.message_type is MessageType.ERROR:
            return False
        if clicked:
            self._clickable = dict(list(self._clickable.items())[-REMEMBERED:])
            self._clickable[shown.sender, shown.body[0]] = clicked
        return True

    async def close(self) -> None:
        if self._bus:
            await disconnect(self._bus)

    async def _connected(self) -> MessageBus:
        async with self._connecting:
            if not (self._bus and self._bus.connected):
                self._bus = await connect(session_bus(), "no_session_bus", "session")
                self._bus.add_message_handler(self._heard)
                rule = f"type='signal',interface='{NAME}',member='ActionInvoked'"
                await self._bus.call(Message(*BUS, "AddMatch", signature="s", body=[rule]))
            return self._bus

    def _heard(self, message: Message) -> None:
        is_click = (message.interface, message.member, message.signature) == (NAME, "ActionInvoked", "us")
        if is_click and (clicked := self._clickable.pop((message.sender, message.body[0]), None)):
            clicked()
