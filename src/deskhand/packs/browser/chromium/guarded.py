"""A tab of the person's Chrome. No proxy stands in front of it, so each of its requests is held and checked here."""

import base64
import contextlib
import re
from urllib.parse import unquote, urlsplit

from deskhand.base.errors import ToolError
from deskhand.base.tasks import Tasks
from deskhand.packs.browser import sites
from deskhand.packs.browser.chromium import challenges
from deskhand.packs.browser.chromium.connection import Connection
from deskhand.packs.browser.chromium.page import ChromiumPage
from deskhand.packs.browser.driver import Answer, Download
from deskhand.packs.browser.sites import Sites


class GuardedPage(ChromiumPage):
    holds_requests = True

    def __init__(self, connection: Connection, session: str, tab: int, rules: Sites, tasks: Tasks) -> None:
        super().__init__(connection, session, diverts_popups=True)
        self._tab, self._sites, self._tasks = tab, rules, tasks
        self._fenced: list[str] | None = None

    async def hand_over(self, to_person: bool) -> None:
        await super().hand_over(to_person)
        listed = self._sites.rules(personal=True).requests.allow_private
        hosts = [host for host in listed if host != "*" and not re.fullmatch(r"(\[.*\]|[^:]*):\d+", host)]
        allowed = None if to_person else [f"[{host}]" if ":" in host else host for host in hosts]
        if allowed != self._fenced:
            await self.connection.send("Tabs.fence", tab=self._tab, allowed=allowed)
            self._fenced = allowed

    def track(self, method: str, params: Answer, session: str) -> None:
        if method == "Fetch.requestPaused":
            answered = "responseStatusCode" in params or "responseErrorReason" in params
            self._tasks.start((self._keep_pdf if answered else self._vet)(params, session))
        elif method == "Fetch.authRequired":
            response = challenges.response_to(params, self)
            self.connection.post(
                "Fetch.continueWithAuth", session, requestId=params["requestId"], authChallengeResponse=response
            )
        super().track(method, params, session)

    async def _vet(self, paused: Answer, session: str) -> None:
        url, rules, held = paused["request"]["url"], self._sites.rules(personal=True), paused["requestId"]
        navigates = paused["resourceType"] == "Document" and paused["frameId"] == self.top_id
        try:
            if not self.with_person and sites.is_web(url):
                await (rules.admit(url) if navigates else rules.requests.admit(*sites.endpoint(url)))
                if paused["resourceType"] == "Document":
                    challenges.require_no_stray_secret(self._sites.saved_secrets, paused["request"])
                if navigates:
                    self.require_no_resending(paused["request"])
        except ToolError as refusal:
            if navigates:
                self.refusal = refusal
                self.notify()
            reason = "Aborted" if navigates else "BlockedByClient"
            self.connection.post("Fetch.failRequest", session, requestId=held, errorReason=reason)
        else:
            self.connection.post(
                "Fetch.continueRequest",
                session,
                requestId=held,
                interceptResponse=(navigates and not self.with_person) or None,
            )

    async def _keep_pdf(self, paused: Answer, session: str) -> None:
        """Chrome ends an extension's hold on a tab that shows its PDF viewer, so the tab stays where it is."""
        held, url = paused["requestId"], paused["request"]["url"]
        headers = {one["name"].lower(): one["value"].lower() for one in paused.get("responseHeaders", ())}
        is_pdf = paused.get("responseStatusCode") == 200 and headers.get("content-type", "").startswith(
            "application/pdf"
        )
        if is_pdf and not headers.get("content-disposition", "").startswith("attachment"):
            with contextlib.suppress(ToolError):
                answer = await self.connection.send("Fetch.getResponseBody", session, requestId=held)
                data = base64.b64decode(answer["body"]) if answer["base64Encoded"] else answer["body"].encode()
                name = unquote(urlsplit(url).path.rpartition("/")[2]).removesuffix(".pdf") or "document"
                self.opened_pdf = Download(f"{name}.pdf", sites.origin(url), None, "completed", data=data)
                self.downloads.append(self.opened_pdf)
                self.connection.post("Fetch.failRequest", session, requestId=held, errorReason="Aborted")
                self.notify()
                return
        self.connection.post("Fetch.continueRequest", session, requestId=held)
