"""A click on a notification, on a real session bus. The desktop's service is a stand-in, by its specification."""

import asyncio
import contextlib
import subprocess

import pytest

from support.disk import put, until
from support.installed import http

pytestmark = [pytest.mark.linux, pytest.mark.needs("dbus-daemon")]
NAME, PATH = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"


@contextlib.contextmanager
def session_bus(home):
    command = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address=unix:path={home}/bus"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as bus:
        try:
            yield bus.stdout.readline().strip()
        finally:
            bus.terminate()


async def desktop(address, cause, effect):
    """Shows what `cause` sends, and clicks on it until `effect` has happened. Gives the notification."""
    from dbus_fast import Message
    from dbus_fast.aio import MessageBus

    bus, shown = await MessageBus(address).connect(), asyncio.Queue()

    def answer(call):
        if call.member == "GetCapabilities":
            return Message.new_method_return(call, "as", [["actions", "body", "body-markup"]])
        if call.member == "Notify":
            shown.put_nowait(call.body)
            return Message.new_method_return(call, "u", [7])
        return None

    bus.add_message_handler(answer)
    await bus.request_name(NAME)
    await asyncio.to_thread(cause)
    notification = await asyncio.wait_for(shown.get(), 60)
    while not effect():
        await bus.send(Message.new_signal(PATH, NAME, "ActionInvoked", "us", [7, "default"]))
        await asyncio.sleep(0.05)
    bus.disconnect()
    await bus.wait_for_disconnect()
    return notification


def test_a_click_opens_the_page_of_its_subject_signed_in(installed, home):
    opened = home / "opened"
    put(home / "bin/xdg-open", f'#!/bin/sh\necho "$1" >{opened}\n').chmod(0o700)
    with session_bus(home) as address:
        path = f"{home}/bin:{installed.environment['PATH']}"
        installed.environment |= {"DISPLAY": ":987", "DBUS_SESSION_BUS_ADDRESS": address, "PATH": path}
        agent = installed.agent()
        clicking = desktop(address, lambda: agent.ok("timers_start", seconds=0.1, title="Tea"), opened.exists)
        notification = asyncio.run(asyncio.wait_for(clicking, 90))
    assert notification[3:6] == ["Timers: Tea", "Time is up.", ["default", "Open"]]
    root, _, fragment = until(opened.read_text).strip().partition("#ticket=")
    ticket, _, page = fragment.partition("&page=")
    assert page == "board" and http("POST", root + "ticket", headers={"Authorization": f"Bearer {ticket}"}).is_success
