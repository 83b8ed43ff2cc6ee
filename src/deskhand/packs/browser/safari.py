"""Safari, by script alone: no trusted input, no pictures, and no say over what it fetches."""

import asyncio
import base64
import contextlib
import json
import mimetypes
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskhand.base.errors import Invalid, Refused
from deskhand.host.safari import AppleEventTabs, ScriptedTabs, TabGone
from deskhand.packs.browser import driver, scripts
from deskhand.packs.browser.actions.keys import Key, Modifier
from deskhand.packs.browser.driver import ANSWER_SECONDS, TOP, Admit, Answer, Frame, Listing, Navigated, Page, Spot
from deskhand.packs.browser.sites import BLANK, Sites

POLL_SECONDS = 0.05
# A script travels as one argument of a command.
PART_BYTES = 48 * 1024
# A document is known by a stamp. WebKit works `performance.timeOrigin` out anew at each reading, and it wavers.
WHERE = "JSON.stringify([location.href, document.readyState, (document[Symbol.for('deskhand.at')] ??= Math.random())])"
# A reload could send a form again. Only an address with a fragment cannot be asked for afresh in another way.
TRAVEL = """((steps) => {
  setTimeout(() => steps ? history.go(steps) : /#/.test(location) ? location.reload() : location.replace(location))
  return 'true'
})"""
EVALUATE = """((source) => {
  try { return JSON.stringify({ value: (0, eval)(source) }) }
  catch (error) { return JSON.stringify({ fault: String(error) }) }
})"""


def _applied(function: str, *arguments: str) -> str:
    """An Apple Event takes only text, so data goes as JSON literals, which cannot be anything but data."""
    return f"{function}({', '.join(arguments)})"


class SafariPage(Page):
    def __init__(self, tabs: ScriptedTabs, native: str, rules: Sites) -> None:
        super().__init__()
        self._tabs, self._native, self._sites = tabs, native, rules
        self._stamp: float | None = None
        """Tells the top document from the next."""
        self._safe = BLANK
        self._expecting = 0.0
        """Until when a new document is waited for."""

    async def _run(self, source: str) -> Any:
        try:
            text = await self._tabs.run(self._native, source)
        except TabGone:
            self.closed = True
            raise driver.tab_closed() from None
        if not text:  # A tab between two documents runs nothing.
            self.complete = False
            raise Navigated
        return driver.parsed(text)

    async def ask(self, frame: Frame, name: str, request: Answer, document: str | None = None) -> Answer:
        ticket = {"ticket": secrets.token_hex(8)}
        message = json.dumps(
            ticket | {"frames": json.loads(frame.key or "[]"), "name": name, "request": request, "expected": document}
        )
        reply = await self._run(_applied(scripts.bridge(), message, "null"))
        if reply.get("missing"):
            reply = await self._run(_applied(scripts.bridge(), message, scripts.installer(among_page_scripts=True)))
        deadline, pause = time.monotonic() + ANSWER_SECONDS + request.get("ms", 0) / 1000, 0.0
        while reply.get("waiting"):
            if time.monotonic() > deadline:
                raise driver.unresponsive()
            await asyncio.sleep(pause)
            reply, pause = await self._run(_applied(scripts.bridge(), json.dumps(ticket), "null")), POLL_SECONDS
        if "fault" in reply:
            raise driver.script_failed(reply["fault"])
        if "answer" not in reply:
            self.complete = False
            raise Navigated
        answer: Answer = reply["answer"]
        if frame is TOP and answer.get("problem") == "stale_element":
            self.complete = False
        if frame is TOP and answer.get("leaving"):
            self._expecting, self.complete = time.monotonic() + 10, False
        return answer

    async def arrived(self, seconds: float) -> bool:
        """Safari tells nothing, so it is asked. A tab that lands where it may not be is sent back."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(Navigated):
                url, state, stamp = await self._run(WHERE)
                # A new tab's blank document may first be seen after the tab has been sent on.
                if stamp != self._stamp and (url != BLANK or self.refusal):
                    self._stamp, self._expecting = stamp, 0
                    self.arrivals[""] += 1
                if time.monotonic() >= self._expecting and not await self._sent_back(url) and state != "loading":
                    self.complete, self._safe = True, url
                    return True
            await asyncio.sleep(POLL_SECONDS)
        return False

    async def _sent_back(self, url: str) -> bool:
        if url == BLANK or self.with_person:
            return False
        if url.startswith("safari-resource:"):
            raise driver.not_loaded("Safari shows its own error page")
        try:
            await self._sites.rules(personal=True).admit(url)
        except Refused as refusal:
            if url == self._safe:  # It was allowed when it was opened. It stays, and cannot be read.
                return False
            self.refusal, self._expecting = refusal, time.monotonic() + 10
            await self._tabs.go(self._native, self._safe)
            return True
        return False

    async def wake(self) -> None:
        with contextlib.suppress(Navigated):
            self._safe, _, self._stamp = await self._run(WHERE)

    async def navigate(self, url: str, seconds: float) -> None:
        same_document = "#" in url and url.partition("#")[0] == self._safe.partition("#")[0]
        self._expecting = 0 if same_document else time.monotonic() + seconds
        await self._tabs.go(self._native, url)
        if not await self.arrived(seconds) or (self._safe == BLANK and not self.refusal):
            raise driver.not_loaded("Safari did not get there")

    async def travel(self, steps: int, admit: Admit, seconds: float) -> bool:
        """Safari does not say where a step leads, so a page is checked once the tab is on it."""
        if not (url := await self._step(steps, seconds)):
            return False
        if url == BLANK:
            await self._step(-steps, seconds)
            raise driver.no_history(steps)
        return await self.arrived(seconds) and not self.refusal

    async def _step(self, steps: int, seconds: float) -> str | None:
        """Where the tab came to, if it moved."""
        began, (url, _, stamp) = time.monotonic(), await self._run(WHERE)
        await self._run(_applied(TRAVEL, json.dumps(steps)))
        patience = driver.TRAVEL_SECONDS if steps else seconds
        while time.monotonic() < began + patience:
            try:
                now, _, stamped = await self._run(WHERE)
                if (now, stamped) != (url, stamp):
                    self._expecting = 0
                    return str(now)
                if url != BLANK and (await self.ask(TOP, "departing", {})).get("leaving"):
                    patience = seconds
            except Navigated:
                patience = seconds
            await asyncio.sleep(POLL_SECONDS)
        return None

    async def child(self, frame: Frame, element: int, document: str) -> Frame | None:
        return Frame(json.dumps([*json.loads(frame.key or "[]"), element]), frame, element)

    async def move(self, spot: Spot) -> None:
        await self.ask(spot.frame, "fakeMove", {"x": spot.inside[0], "y": spot.inside[1]})

    async def click(self, spot: Spot, count: int = 1, *, right: bool = False) -> None:
        await self.ask(
            spot.frame, "fakeClick", {"x": spot.inside[0], "y": spot.inside[1], "count": count, "right": right}
        )

    async def drag(self, start: Spot, end: Spot) -> None:
        if start.frame != end.frame:
            raise Invalid("not_supported", "Safari cannot drag from one frame to another.")
        (x, y), (to_x, to_y) = start.inside, end.inside
        await self.ask(
            start.frame,
            "fakeDrag",
            {"path": [[x + (to_x - x) * step / 6, y + (to_y - y) * step / 6] for step in range(7)]},
        )

    async def insert(self, frame: Frame, text: str) -> None:
        for at in range(0, len(text), PART_BYTES // 12):
            await self.ask(frame, "fakeText", {"text": text[at : at + PART_BYTES // 12]})

    async def press(self, frame: Frame, keys: Sequence[Key]) -> None:
        held = {
            "altKey": Modifier.ALT,
            "ctrlKey": Modifier.CONTROL,
            "metaKey": Modifier.META,
            "shiftKey": Modifier.SHIFT,
        }
        events = [
            {"key": key.name, "text": key.text, "code": key.place[0], "keyCode": key.place[1], "which": key.place[1]}
            | {name: bool(key.modifiers & modifier) for name, modifier in held.items()}
            for key in keys
        ]
        await self.ask(frame, "fakeKeys", {"events": events})

    async def upload(self, frame: Frame, element: int | None, files: Sequence[Path]) -> None:
        for file in files:
            data = await asyncio.to_thread(file.read_bytes)
            for at in range(0, len(data), PART_BYTES):
                await self.ask(
                    frame,
                    "fakeFilePart",
                    {"name": file.name, "data": base64.b64encode(data[at : at + PART_BYTES]).decode()},
                )
        types = {file.name: mimetypes.guess_type(file.name)[0] or "" for file in files}
        await self.ask(frame, "fakeUpload", {"id": element, "types": types})

    async def answer_dialog(self, accept: bool, text: str | None) -> None:
        raise AssertionError("The page script answers dialogs, so none is ever open")

    async def picture(self, clip: dict[str, float], *, beyond: bool, kind: str) -> bytes:
        raise Invalid("not_supported", "Safari gives no image of a background tab. Use the outline, or Chrome.")

    async def evaluate(self, source: str) -> Any:
        if "fault" in (reply := await self._run(_applied(EVALUATE, json.dumps(source)))):
            raise driver.script_failed(reply["fault"])
        return reply.get("value")


class Safari:
    name, personal = "safari", True

    def __init__(self, rules: Sites) -> None:
        self._sites = rules
        self.scripted: ScriptedTabs = AppleEventTabs()
        self.running = False
        """Whether it has been used. Asking Safari anything may put a question to the person."""

    @property
    def available(self) -> bool:
        return self.scripted.available

    async def tabs(self) -> list[Listing]:
        tabs = await self.scripted.tabs()
        self.running = True
        return [Listing(tab.key, tab.url, tab.title, tab.window, tab.index, tab.active) for tab in tabs]

    async def open(self) -> str:
        native = await self.scripted.open()
        self.running = True
        return native

    async def attach(self, native: str) -> Page:
        return SafariPage(self.scripted, native, self._sites)

    async def release(self, native: str) -> None:
        """Nothing is held."""

    async def close(self, native: str) -> None:
        try:
            await self.scripted.close(native)
        except TabGone:
            raise driver.tab_closed() from None

    async def show(self, native: str) -> None:
        try:
            await self.scripted.show(native)
        except TabGone:
            raise driver.tab_closed() from None

    async def stop(self) -> None:
        """It is the person's."""
