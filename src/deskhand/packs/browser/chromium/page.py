"""Driving one Chromium tab that is not in front."""

import asyncio
import base64
import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from deskhand.base.errors import Conflict, Refused, Retry, ToolError
from deskhand.base.settings import MIB
from deskhand.packs.browser import driver, scripts, sites
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.chromium.connection import Connection, ProtocolError
from deskhand.packs.browser.chromium.events import WORLD, Tracked, World
from deskhand.packs.browser.driver import (
    ANSWER_SECONDS,
    Admit,
    Answer,
    DialogOpen,
    Frame,
    Navigated,
    PageRequest,
    Point,
    Spot,
)

ASK = "function (name, request, expected) { return deskhand.ask(name, request, expected) }"
ELEMENT = "function (id) { return deskhand.element(id) }"
ADOPT = "function (...nodes) { deskhand.adopt(nodes) }"
DOCUMENT = "function () { return document }"
GROUP = "deskhand"
DRAG_STEPS = 6
BODIES_KEPT = {"maxTotalBufferSize": 16 * MIB, "maxResourceBufferSize": 2 * MIB, "maxPostDataSize": 16_384}
# Past these, finding the elements that listen for clicks costs more than the outline itself.
LISTENER_ELEMENTS, LISTENERS = 1500, 200
# On a Mac the menu bar carries these out, and a key event alone does nothing.
EDITING = {"a": "selectAll", "z": "undo", "Z": "redo", "y": "redo", "c": "copy", "x": "cut", "v": "paste"}


class ChromiumPage(Tracked):
    holds_requests = False
    """Whether each request waits to be let go."""

    def __init__(self, connection: Connection, session: str, *, diverts_popups: bool) -> None:
        super().__init__(session)
        self.connection, self.diverts_popups = connection, diverts_popups
        self.stand_in_size: Answer | None = None
        """The viewport that it is given while its window is too small to work in."""
        self.make_way: Callable[[], None] | None = None
        """Where there is no screen, puts the other tabs behind so that this one may come to the front."""
        self.in_front = False
        """Of a browser with no screen. It is drawn anyway, and a screencast would add a third to its work."""
        self._awake = self._casting = False
        self._children: dict[tuple[str, int], str] = {}
        self._adopted: dict[World, set[int]] = {}
        self._alarms: set[asyncio.Future[None]] = set()

    async def start(self) -> None:
        self.connection.listeners[self.session] = self._event
        self.top_id = (await self._send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        commands = self._prepare(self.session)
        commands.append(self.connection.post("Emulation.setFocusEmulationEnabled", self.session, enabled=True))
        await self._answered(asyncio.gather(*commands))

    def _prepare(self, session: str, *, worker: bool = False) -> list[asyncio.Future[Answer]]:
        self.connection.listeners[session] = self._event
        commands: list[tuple[str, Answer]] = (
            [("Fetch.enable", {"handleAuthRequests": True})] if self.holds_requests else []
        )
        if not worker:
            script = {"source": _source(), "worldName": WORLD, "runImmediately": True}
            commands += [
                ("Page.enable", {}),
                ("Runtime.enable", {}),
                ("Network.enable", BODIES_KEPT),
                ("Page.addScriptToEvaluateOnNewDocument", script),
                ("Page.setInterceptFileChooserDialog", {"enabled": not self.with_person}),
                ("Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}),
            ]
            if self.diverts_popups:
                commands.append(
                    ("Page.addScriptToEvaluateOnNewDocument", {"source": scripts.opener(), "runImmediately": True})
                )
        commands.append(("Runtime.runIfWaitingForDebugger", {}))
        return [self.connection.post(method, session, **params) for method, params in commands]

    def _event(self, method: str, params: Answer, session: str) -> None:
        if method == "Target.attachedToTarget":
            self._prepare(params["sessionId"], worker=params["targetInfo"]["type"] != "iframe")
        elif method == "Inspector.targetCrashed" and session == self.session:
            self.closed = True
        self.track(method, params, session)
        if method == "Page.frameNavigated" and params["frame"]["id"] == self.top_id:
            self._children.clear()
            self._adopted.clear()
        if self.dialog or self.closed or self.detached:
            for alarm in self._alarms:
                alarm.cancel()

    def _require_listening(self) -> None:
        if self.closed:
            raise driver.tab_closed()
        if self.detached:
            raise Conflict("tab_detached", "The browser, or the person, ended Deskhand's hold on that tab.")
        if self.dialog:
            raise DialogOpen(self.dialog)

    async def _answered(self, answer: "asyncio.Future[Any]", seconds: float = ANSWER_SECONDS) -> Any:
        """A dialog stops the page, and with it the answer to whatever opened the dialog."""
        self._alarms.add(alarm := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([answer, alarm], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._alarms.discard(alarm)
            answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        if not answer.done() or answer.exception():
            self._require_listening()
        if not answer.done():
            raise driver.unresponsive()
        return answer.result()

    async def _send(self, method: str, session: str = "", seconds: float = ANSWER_SECONDS, /, **params: Any) -> Answer:
        self._require_listening()
        answer: Answer = await self._answered(self.connection.post(method, session or self.session, **params), seconds)
        return answer

    async def wake(self) -> None:
        """A tab that is not being drawn acknowledges input and drops it. A screencast, however poor, has it drawn."""
        if self.make_way and not self.in_front:
            self.make_way()
            await self.rest()
            self.in_front = True
            await self.connection.send("Page.bringToFront", self.session)
        self._awake = True
        self._keep_drawn()

    def fall_behind(self) -> None:
        self.in_front = False
        self._keep_drawn()

    def _keep_drawn(self) -> None:
        if self._awake and not (self.in_front or self._casting):
            self._casting = True
            poor = {"format": "jpeg", "quality": 1, "maxWidth": 16, "maxHeight": 16, "everyNthFrame": 1000}
            self.connection.post("Page.startScreencast", self.session, **poor)

    async def rest(self) -> None:
        self._awake = self._casting = False
        self.connection.post("Page.stopScreencast", self.session)

    async def hand_over(self, to_person: bool) -> None:
        if to_person != self.with_person:
            self.with_person = to_person
            if self.stand_in_size:
                self.stand_in_size = None
                self.connection.post("Emulation.clearDeviceMetricsOverride", self.session)
            for session in {self.session, *self.sessions.values()}:
                self.connection.post("Page.setInterceptFileChooserDialog", session, enabled=not to_person)

    async def _world(self, frame: Frame) -> World:
        self._require_listening()
        if frame.key not in self.worlds:
            # A document that has no script of its own, or is a frame's first and empty one, may get no world unasked.
            session = self.sessions.get(frame.key, self.sessions.get(frame.parent.key, "") if frame.parent else "")
            with _while_it_lasts():
                made = await self._send(
                    "Page.createIsolatedWorld", session, frameId=frame.key or self.top_id, worldName=WORLD
                )
                await self._send(
                    "Runtime.evaluate", session, expression=_source(), contextId=made["executionContextId"]
                )
        if frame.key not in self.worlds:
            raise Navigated
        return self.worlds[frame.key]

    async def _call(
        self,
        world: World,
        function: str,
        arguments: list[Answer],
        seconds: float = ANSWER_SECONDS,
        *,
        handle: bool = False,
    ) -> Answer:
        params = {"functionDeclaration": function, "arguments": arguments, "uniqueContextId": world.unique}
        params |= {"objectGroup": GROUP} if handle else {"returnByValue": True, "awaitPromise": True}  # type: ignore[dict-item]
        with _while_it_lasts():
            answer = await self._send("Runtime.callFunctionOn", world.session, seconds, **params)
        if "exceptionDetails" in answer:
            raise _script_failed(answer)
        result: Answer = answer["result"]
        return result

    async def ask(self, frame: Frame, name: str, request: Answer, document: str | None = None) -> Answer:
        arguments = [{"value": value} for value in (name, request, document)]
        seconds = ANSWER_SECONDS + request.get("ms", 0) / 1000
        answer: Answer = (await self._call(await self._world(frame), ASK, arguments, seconds))["value"]
        return answer

    async def _element(self, world: World, element: int) -> str:
        if not (handle := (await self._call(world, ELEMENT, [{"value": element}], handle=True)).get("objectId")):
            raise Navigated
        return str(handle)

    async def child(self, frame: Frame, element: int, document: str) -> Frame | None:
        if (document, element) not in self._children:
            world = await self._world(frame)
            with _while_it_lasts():
                node = await self._send("DOM.describeNode", world.session, objectId=await self._element(world, element))
            if "frameId" not in node["node"]:
                return None
            self._children[document, element] = node["node"]["frameId"]
        return Frame(self._children[document, element], frame, element)

    async def uncover(self, frame: Frame, *, force: bool, listeners: bool) -> bool:
        world = await self._world(frame)
        census = await self.ask(frame, "census", {"force": force})
        if "closed" not in census:
            return False
        session, nodes = world.session, []
        with _while_it_lasts():
            page = (await self._call(world, DOCUMENT, [], handle=True))["objectId"]
            # Writing the page out is five times quicker than walking it, and says whether a walk is needed.
            markup = await self._send("DOM.getOuterHTML", session, objectId=page, includeShadowDOM=True)
            if markup["outerHTML"].count('<template shadowrootmode="closed"') > census["closed"]:
                tree = await self._send("DOM.describeNode", session, objectId=page, depth=-1, pierce=True)
                nodes += _closed_roots(tree["node"])
            if listeners and census["elements"] <= LISTENER_ELEMENTS:
                nodes += await self._click_listeners(session, page)
        known = self._adopted.setdefault(world, set())
        fresh = [node for node in dict.fromkeys(nodes) if node not in known]
        known.update(fresh)
        where = {"executionContextId": world.number, "objectGroup": GROUP}
        resolving = [self.connection.post("DOM.resolveNode", session, backendNodeId=node, **where) for node in fresh]
        if resolving:
            resolved = await self._answered(asyncio.gather(*resolving, return_exceptions=True))
            handles = [one["object"].get("objectId") for one in resolved if isinstance(one, dict)]
            await self._call(world, ADOPT, [{"objectId": handle} for handle in handles if handle])
        self.connection.post("Runtime.releaseObjectGroup", session, objectGroup=GROUP)
        return bool(fresh)

    async def _click_listeners(self, session: str, page: str) -> list[int]:
        # Asked through an isolated world's handle, this leaves the renderer to crash at the page's next event.
        node = (await self._send("DOM.describeNode", session, objectId=page))["node"]["backendNodeId"]
        own = (await self._send("DOM.resolveNode", session, backendNodeId=node))["object"]["objectId"]
        found = await self._send("DOMDebugger.getEventListeners", session, objectId=own, depth=-1, pierce=True)
        self.connection.post("Runtime.releaseObject", session, objectId=own)
        clicks = [one for one in found["listeners"] if one["type"] in ("click", "mousedown", "pointerdown")]
        return [one["backendNodeId"] for one in clicks if "backendNodeId" in one][:LISTENERS]

    async def navigate(self, url: str, seconds: float) -> None:
        self.status, arrivals = None, self.arrivals[""]
        answer = await self._send("Page.navigate", "", seconds, url=url)
        if answer.get("isDownload"):
            await self.until(lambda: self.downloads, 2)
        elif (why := answer.get("errorText")) and not (self.refusal or self.opened_pdf):
            if why.startswith("net::ERR_CERT_"):
                raise driver.untrusted(why)
            if why == "net::ERR_INVALID_AUTH_CREDENTIALS" or self.status == 401:
                raise driver.not_loaded("it asks for HTTP authentication. Open it with auth: {username, password}")
            if why != "net::ERR_HTTP_RESPONSE_CODE_FAILURE":
                raise driver.not_loaded("its server could not be reached" if "SOCKS" in why else why)
            raise driver.not_loaded(f"the server answered {self.status} and sent nothing")
        elif "loaderId" in answer and not self.opened_pdf:
            await self.until(lambda: self.arrivals[""] > arrivals or self.refusal, seconds)

    def offer(self, origin: str, username: str, password: str) -> None:
        self.credentials, self.challenged_by = {origin: (username, password)}, None

    async def resize(self, width: int, height: int) -> None:
        self.stand_in_size = {"width": width, "height": height, "deviceScaleFactor": 0, "mobile": False}
        await self._send("Emulation.setDeviceMetricsOverride", **self.stand_in_size)

    async def printed(self) -> bytes:
        answer = await self._send("Page.printToPDF", "", 60, printBackground=True, preferCSSPageSize=True)
        return base64.b64decode(answer["data"])

    async def bodies(self, request: PageRequest) -> tuple[str | None, str | bytes | None]:
        (session, native), sent, body = request.native, request.sent, None
        with contextlib.suppress(ProtocolError):
            if sent == "":
                sent = (await self._send("Network.getRequestPostData", session, requestId=native))["postData"]
        with contextlib.suppress(ProtocolError):
            if (
                not 300 <= (request.status or 0) < 400 or request.status == 304
            ):  # A redirect shares its id with the next.
                answer = await self._send("Network.getResponseBody", session, requestId=native)
                body = base64.b64decode(answer["body"]) if answer["base64Encoded"] else answer["body"]
        return sent, body

    async def travel(self, steps: int, admit: Admit, seconds: float) -> bool:
        history = await self._send("Page.getNavigationHistory")
        at, entries = history["currentIndex"] + steps, history["entries"]
        if not (0 <= at < len(entries) and sites.is_web(entries[at]["url"])):
            raise driver.no_history(steps)
        await admit(entries[at]["url"])  # A page that the browser has kept comes back with no request to check.
        before = self.arrivals.total(), self.jumps

        def moved() -> bool:
            return (self.arrivals.total(), self.jumps) != before

        self.reloading = not steps
        await (
            self._send("Page.navigateToHistoryEntry", entryId=entries[at]["id"]) if steps else self._send("Page.reload")
        )
        # A page that was kept is announced after its load has ended, so no load is no sign of staying.
        await self.until(lambda: moved() or self.dialog or self.refusal, driver.TRAVEL_SECONDS)
        await self.until(lambda: moved() or not self.loading or self.dialog or self.refusal, seconds)
        return await self.arrived(seconds) and moved() and not self.refusal

    def require_no_resending(self, request: Answer) -> None:
        """Told to reload the answer to a form, Chromium sends the form again, and asks nobody."""
        reloading, self.reloading = self.reloading, False
        if reloading and request["method"] != "GET":
            message = "This page is the answer to a form, and reloading would send that again. Open a url instead."
            raise Refused("form_not_resent", message, retry=Retry.NEVER_RETRY)

    def _mouse(self, kind: str, at: Point, **params: Any) -> asyncio.Future[Answer]:
        self._require_listening()
        return self.connection.post("Input.dispatchMouseEvent", self.session, type=kind, x=at[0], y=at[1], **params)

    async def move(self, spot: Spot) -> None:
        await self._answered(self._mouse("mouseMoved", spot.outside))

    async def click(self, spot: Spot, count: int = 1, *, right: bool = False) -> None:
        button = "right" if right else "left"
        events = [
            self._mouse(kind, spot.outside, button=button, buttons=held, clickCount=number + 1)
            for number in range(count)
            for kind, held in (("mousePressed", 2 if right else 1), ("mouseReleased", 0))
        ]
        await self._answered(asyncio.gather(*events))

    async def drag(self, start: Spot, end: Spot) -> None:
        """A native drag would be handed to the window system, so it is caught and finished by hand."""
        (x, y), (to_x, to_y), dragged = start.outside, end.outside, self.dragged
        await self._send("Input.setInterceptDrags", enabled=True)
        try:
            await self._answered(self._mouse("mousePressed", (x, y), button="left", buttons=1, clickCount=1))
            for share in (*(step / DRAG_STEPS for step in range(1, DRAG_STEPS + 1)), 1):
                at = (x + (to_x - x) * share, y + (to_y - y) * share)
                await self._answered(self._mouse("mouseMoved", at, button="left", buttons=1))
            if self.dragged is not dragged:
                for kind in ("dragEnter", "dragOver", "drop"):
                    await self._send("Input.dispatchDragEvent", type=kind, x=to_x, y=to_y, data=self.dragged)
            await self._answered(self._mouse("mouseReleased", end.outside, button="left", clickCount=1))
        finally:
            self.connection.post("Input.setInterceptDrags", self.session, enabled=False)

    async def insert(self, frame: Frame, text: str) -> None:
        self._require_listening()
        typing = self.connection.post("Input.insertText", self.session, text=text)
        # Older pages hear of typing only when a key comes up.
        lifting = self.connection.post("Input.dispatchKeyEvent", self.session, type="keyUp", key="Unidentified")
        await self._answered(asyncio.gather(typing, lifting))

    async def press(self, frame: Frame, keys: Sequence[Key]) -> None:
        # One at a time: a page may move the focus after each, as the boxes of a code do.
        for key in keys:
            self._require_listening()
            code, number = key.place
            which = {"key": key.name, "code": code, "windowsVirtualKeyCode": number, "modifiers": int(key.modifiers)}
            commands = [EDITING[key.name]] if key.is_shortcut and key.name in EDITING else None
            down = {"type": "keyDown" if key.text else "rawKeyDown", "text": key.text, "commands": commands}
            events = [
                self.connection.post("Input.dispatchKeyEvent", self.session, **event, **which)
                for event in (down, {"type": "keyUp"})
            ]
            await self._answered(asyncio.gather(*events))

    async def upload(self, frame: Frame, element: int | None, files: Sequence[Path]) -> None:
        field: Answer
        if element is None:
            assert self.chooser
            session, field, self.chooser = self.chooser.session, {"backendNodeId": self.chooser.node}, None
        else:
            world = await self._world(frame)
            session, field = world.session, {"objectId": await self._element(world, element)}
        await self._send("DOM.setFileInputFiles", session, files=list(map(str, files)), **field)

    async def answer_dialog(self, accept: bool, text: str | None) -> None:
        answered, text = self.dialog, self.offered_answer if text is None else text
        await self.connection.send("Page.handleJavaScriptDialog", self.session, accept=accept, promptText=text)
        await self.until(lambda: self.dialog is not answered, ANSWER_SECONDS)

    async def picture(self, clip: dict[str, float], *, beyond: bool, kind: str) -> bytes:
        options = {"format": kind, "quality": 75 if kind == "jpeg" else None, "captureBeyondViewport": beyond}
        return base64.b64decode((await self._send("Page.captureScreenshot", "", 30, clip=clip, **options))["data"])

    async def evaluate(self, source: str) -> Any:
        # Bound to the document that was admitted: if the tab has moved on, it runs nowhere.
        options = {"returnByValue": True, "awaitPromise": True, "uniqueContextId": self.main_world}
        with _while_it_lasts():
            answer = await self._send("Runtime.evaluate", "", 30, expression=source, **options)
        if "exceptionDetails" in answer:
            raise _script_failed(answer)
        return answer["result"].get("value", answer["result"].get("unserializableValue"))


def _source() -> str:
    return (
        "globalThis.deskhand = Object.hasOwn(globalThis, 'deskhand') ? deskhand : "
        + scripts.installer()
        + "(window); 0"
    )


@contextlib.contextmanager
def _while_it_lasts() -> Iterator[None]:
    try:
        yield
    except ProtocolError as error:
        signs = ("context", "navigated", "closed", "no frame", "not find", "not found", "collected", "not attached")
        if any(sign in error.reason.lower() for sign in signs):
            raise Navigated from None
        raise


def _script_failed(answer: Answer) -> ToolError:
    details = answer["exceptionDetails"]
    return driver.script_failed(details.get("exception", {}).get("description", details["text"]))


def _closed_roots(document: Answer) -> list[int]:
    """Those of this document alone: each frame has a script of its own."""
    found, waiting = [], [document]
    while waiting:
        node = waiting.pop()
        waiting += [*node.get("children", ()), *node.get("shadowRoots", ())]
        if node.get("shadowRootType") == "closed":
            found.append(node["backendNodeId"])
    return found
