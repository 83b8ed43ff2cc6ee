"""Keeping track of a Chromium tab from its events: frames, script worlds, loading, dialogs, requests and logs."""

import asyncio
import itertools
import json
import re
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand.base.text import compact, shorten
from deskhand.packs.browser import sites
from deskhand.packs.browser.driver import (
    LOG_LENGTH,
    REQUESTS_KEPT,
    Answer,
    Chooser,
    Download,
    Message,
    Page,
    PageRequest,
)

WORLD = "deskhand"
# A navigation that a page asks for may never begin, as when it only names a place in the same page.
BEGIN_SECONDS = 0.5
CAUSES = dict.fromkeys(("scriptInitiated", "reload", "initialFrameNavigation"), "script")
CAUSES |= dict.fromkeys(("metaTagRefresh", "httpHeaderRefresh"), "refresh")


@dataclass(frozen=True)
class World:
    session: str
    number: int
    unique: str


class Tracked(Page):
    """Frames go by their ids here, and the top one by the empty string."""

    def __init__(self, session: str) -> None:
        super().__init__()
        self.session, self.top_id = session, ""
        self.console = deque(maxlen=LOG_LENGTH)
        self.worlds: dict[str, World] = {}
        self.sessions: dict[str, str] = {}
        """Of each frame that has had a document."""
        self.main_world: str | None = None
        """That of the top document's own scripts."""
        self.dragged: Answer | None = None
        self.offered_answer = ""
        """What the open prompt's field holds. Chromium forgets it when the prompt is accepted with no text."""
        self.reloading = False
        """The next request for a top document is that of a reload."""
        self._origins: dict[tuple[str, int], str] = {}
        self._begun: set[str] = set()
        self._downloads: dict[str, Download] = {}
        self._open: dict[str, PageRequest] = {}
        self._numbers, self._load = itertools.count(1), (0, sites.BLANK, time.time())
        self.download_folder: Path | None = None

    def key_of(self, frame_id: str) -> str:
        return "" if frame_id == self.top_id else frame_id

    def track(self, method: str, params: Answer, session: str) -> None:
        domain, _, name = method.partition(".")
        if domain == "Network":
            self._network(name, params, session)
        elif domain == "Runtime":
            self._runtime(name, params, session)
        elif domain == "Page":
            self._page(name, params, session)
        elif method == "Input.dragIntercepted":
            self.dragged = params["data"]
        elif method == "Session.ended":
            self._runtime("executionContextsCleared", {}, session)
            if session == self.session:
                self.closed, self.detached = params["reason"] == "target_closed", True
                self.taken_back = params["reason"] == "canceled_by_user"
        self.notify()

    def _page(self, name: str, params: Answer, session: str) -> None:
        key = self.key_of(params.get("frameId", self.top_id))
        match name:
            case "frameRequestedNavigation" if params["disposition"] == "currentTab" and sites.is_web(params["url"]):
                self.loading.add(key)
                self.departures[CAUSES.get(params["reason"], "link")] += 1
                asyncio.get_running_loop().call_later(BEGIN_SECONDS, self._never_began, key)
            case "frameStartedLoading":
                self.loading.add(key)
                self._begun.add(key)
                self.complete = self.complete or not key
            case "frameNavigated":
                self.arrivals[key := self.key_of(params["frame"]["id"])] += 1
                if not key:
                    self.complete, self.chooser, self.reloading = False, None, False
                    self.in_flight.clear()
                    self._load = self.arrivals[key], params["frame"]["url"], time.time()
                if params.get("type") == "BackForwardCacheRestore":
                    self.status = None
                    self._stopped(key)
            case "navigatedWithinDocument":
                self.jumps += 1
            case "domContentEventFired" if session == self.session:
                self.loading.discard("")
            case "frameStoppedLoading" | "frameDetached":
                self._stopped(key)
                if params.get("reason") == "remove":
                    self.sessions.pop(key, None)
                    self.arrivals.pop(key, None)
            case "javascriptDialogOpening":
                self.dialog = {"type": params["type"], "message": shorten(params["message"], 1000)}
                self.offered_answer = params.get("defaultPrompt", "")
            case "javascriptDialogClosed":
                self.dialog = None
                self.reloading &= params["result"]
            case "fileChooserOpened":
                self.chooser = Chooser(session, params.get("backendNodeId"), params["mode"] == "selectMultiple")
            case "downloadWillBegin":
                path = self.download_folder and self.download_folder / params["guid"]
                self.downloads.append(
                    download := Download(params["suggestedFilename"], sites.origin(params["url"]), path)
                )
                self.opened_pdf = download if path and download.name.lower().endswith(".pdf") else None
                self._downloads[params["guid"]] = download
                self._stopped(key)
            case "downloadProgress" if params["state"] != "inProgress" and params["guid"] in self._downloads:
                self._downloads.pop(params["guid"]).state = params["state"]

    def _stopped(self, key: str) -> None:
        self.loading.discard(key)
        self._begun.discard(key)
        self.complete = self.complete or not key

    def _never_began(self, key: str) -> None:
        if key not in self._begun:
            self.loading.discard(key)
            self.notify()

    def _runtime(self, name: str, params: Answer, session: str) -> None:
        match name:
            case "executionContextCreated":
                context = params["context"]
                if frame_id := context.get("auxData", {}).get("frameId"):
                    self.sessions[key := self.key_of(frame_id)] = session
                    if context["name"] == WORLD:
                        self.worlds[key] = World(session, context["id"], context["uniqueId"])
                    else:
                        self._origins[session, context["id"]] = context["origin"]
                        if not key and context["auxData"].get("isDefault"):
                            self.main_world = context["uniqueId"]
            case "executionContextDestroyed":
                gone = params.get("executionContextUniqueId")
                self.worlds = {key: world for key, world in self.worlds.items() if world.unique != gone}
                self._origins.pop((session, params["executionContextId"]), None)
            case "executionContextsCleared":
                self.worlds = {key: world for key, world in self.worlds.items() if world.session != session}
                self._origins = {place: origin for place, origin in self._origins.items() if place[0] != session}
            case "consoleAPICalled":
                text = " ".join(map(_printed, params["args"]))
                self._log(session, params["executionContextId"], f"{params['type']}: {text}")
            case "exceptionThrown":
                details = params["exceptionDetails"]
                text = _printed(details["exception"]) if "exception" in details else details["text"]
                self._log(session, details.get("executionContextId", 0), f"uncaught: {text}")

    def _log(self, session: str, context: int, text: str) -> None:
        if self.console is not None:
            self.console.append(Message(self._origins.get((session, context), ""), shorten(text, 2000), self._load))

    def _network(self, name: str, params: Answer, session: str) -> None:
        native = params.get("requestId", "")
        match name:
            case "requestWillBeSent" if sites.is_web((given := params["request"])["url"]):
                if "redirectResponse" in params:
                    self._answered_with(native, params["redirectResponse"])
                    self._over(native)
                about = given["method"], given["url"], params.get("type", "Other"), params["documentURL"]
                request = PageRequest(next(self._numbers), *about, given["headers"], (session, native))
                request.sent = given.get("postData", "") if given.get("hasPostData") else None
                if not self.with_person:  # What the person sends, such as a login, is not for agents.
                    self.requests.append(request)
                self._open[native] = request
                if len(self._open) > REQUESTS_KEPT:
                    del self._open[next(iter(self._open))]
                if request.kind not in ("EventSource", "Media", "Ping"):
                    self.in_flight[native] = request
            case "responseReceived":
                if params["type"] == "Document" and params.get("frameId") == self.top_id:
                    self.status = params["response"]["status"]
                self._answered_with(native, params["response"])
            case "loadingFailed":
                if not params.get("canceled") and native in self._open:
                    cors = params.get("corsErrorStatus", {}).get("corsError")
                    self._open[native].error = params.get("blockedReason") or (
                        f"CORS: {cors}" if cors else params["errorText"]
                    )
                self._over(native)
            case "loadingFinished":
                self._over(native)

    def _answered_with(self, native: str, response: Answer) -> None:
        if request := self._open.get(native):
            request.status, request.answered = response["status"], response["headers"]

    def _over(self, native: str) -> None:
        self.in_flight.pop(native, None)
        if request := self._open.pop(native, None):
            request.ms = round((time.monotonic() - request.at) * 1000)


def _previewed(entry: dict[str, Any]) -> Any:
    """A preview gives every value as text."""
    text = entry.get("value", "")
    plain = entry["type"] != "string" and re.fullmatch(r"true|false|null|-?\d+(\.\d+)?", text)
    return json.loads(text) if plain else text


def _printed(value: dict[str, Any]) -> str:
    if "value" in value:
        return value["value"] if isinstance(value["value"], str) else compact(value["value"])
    if value.get("subtype") != "error" and (shown := value.get("preview", {}).get("properties")):
        held = {entry["name"]: _previewed(entry) for entry in shown}
        more = "…" if value["preview"].get("overflow") else ""
        return compact(list(held.values()) if value.get("subtype") == "array" else held) + more
    return str(value.get("description", value["type"]))
