"""What is asked of a request on its way: a password, and whether it carries a secret to another site."""

import base64
from typing import TYPE_CHECKING

from deskhand.packs.browser import sites
from deskhand.packs.browser.driver import Answer, Page

if TYPE_CHECKING:
    from deskhand.gate.saved_secrets import SavedSecrets


def response_to(challenge: Answer, page: Page | None) -> Answer:
    """Credentials are offered once, to their own origin. The browser's own prompt is only for the person."""
    if page and page.with_person:
        return {"response": "Default"}
    origin = sites.origin(challenge["request"]["url"])
    if page and challenge["authChallenge"].get("source") != "Proxy":
        if given := page.credentials.pop(origin, None):
            return {"response": "ProvideCredentials", "username": given[0], "password": given[1]}
        page.challenged_by = origin
    return {"response": "CancelAuth"}


def require_no_stray_secret(saved: "SavedSecrets", request: Answer) -> None:
    """A form's action, or a redirect that keeps its body, may lead away from the site that a secret was typed on."""
    if saved.distinctive:
        body = b"".join(base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
        saved.require_not_carried(request["url"], body.decode(errors="replace"))
