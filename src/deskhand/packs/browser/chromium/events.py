"""Keeping track of a Chromium tab from its events: frames, script worlds, loading, dialogs, requests and logs."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from deskhand.base.text import compact, shorten
from deskhand.packs.browser import sites
from deskhand.packs.browser.driver import LOG_LENGTH, Answer, Chooser, Download, Page, PageRequest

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
        self.dragged: Answer | None = None
        self.offered_answer = ""
        """What the open prompt's field holds. Chromium forgets it when the prompt is accepted with no text."""
        self.reloading = False
        """The next request for a top document is that of a reload."""
        self._origins: dict[tuple[str, int], str] = {}
        self._begun: set[str] = set()
        self._downloads: dict[str, Download] = {}

    def key_of(self, frame_id: str) -> str:
        return "" if frame_id == self.top_id else frame_id

    def track(self, method: str, params: Answer, session: str) -> None:
        domain, _, name = method.partition(".")
        if domain == "Network":
            self._network(name, params)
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
                self.downloads.append(
                    download := Download(params["suggestedFilename"], sites.origin(params["url"]), None)
                )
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
            self.console.append((self._origins.get((session, context), ""), shorten(text, 500)))

    def _network(self, name: str, params: Answer) -> None:
        number = params.get("requestId", "")
        match name:
            case "requestWillBeSent" if sites.is_web(url := params["request"]["url"]):
                scripted = params.get("type") in ("Fetch", "XHR")
                # A query or a fragment may hold a token.
                plain = url.partition("?")[0].partition("#")[0]
                self.requests.append(
                    request := PageRequest(
                        params["request"]["method"], plain, time.monotonic(), scripted, params["documentURL"]
                    )
                )
                if params.get("type") not in ("EventSource", "Media", "Ping"):
                    self.in_flight[number] = request

            case "responseReceived":
                status = params["response"]["status"]
                if params["type"] == "Document" and params.get("frameId") == self.top_id:
                    self.status = status
                if status >= 400:
                    self._failed(number, f"status {status}")
            case "loadingFailed":
                if not params.get("canceled"):
                    self._failed(number, params.get("blockedReason") or params["errorText"])
                self.in_flight.pop(number, None)
            case "loadingFinished":
                self.in_flight.pop(number, None)

    def _failed(self, number: str, why: str) -> None:
        if (request := self.in_flight.get(number)) and not request.url.endswith("/favicon.ico"):
            self.failures.append((request.asker, request.url, f"{request.method}, {why}"))


def _printed(value: dict[str, Any]) -> str:
    if "value" in value:
        return value["value"] if isinstance(value["value"], str) else compact(value["value"])
    if value.get("subtype") != "error" and (shown := value.get("preview", {}).get("properties")):
        return compact({entry["name"]: entry.get("value") for entry in shown})
    return str(value.get("description", value["type"]))
