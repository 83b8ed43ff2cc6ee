"""Which apps an agent may see and work. The desktop tools and the typed adapters follow the same rules."""

import mimetypes

from deskhand.base.errors import Invalid, Refused, Retry, SuggestedSetting
from deskhand.base.settings import Profile, Settings
from deskhand.base.text import shorten
from deskhand.host.desktop import App, AppKind
from deskhand.person.inbox import Inbox, Kind
from deskhand.shared.settings import DesktopSettings

# Types that a viewer only shows. SVG and HTML can hold scripts.
VIEWABLE = ("application/pdf", *(f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "tiff", "heic", "bmp")))


def switched_off(settings: Settings) -> Refused | None:
    if settings.of(DesktopSettings).apps or settings.profile is Profile.TRUSTED:
        return None
    return Refused(
        "desktop_disabled",
        "The desktop tools are off until the person allows an app, with `deskhand config add desktop.apps NAME`.",
    )


def named(name: str) -> App:
    """An app that is known by nothing but the name that an agent gave."""
    return App(name, frozenset({name.strip().casefold().removesuffix(".app")}))


def refusal(app: App, settings: Settings) -> Refused | None:
    if settings.profile is Profile.TRUSTED:
        return None
    if app.kind:
        return too_powerful(app, app.kind)
    if any(named(entry).names & app.names for entry in settings.of(DesktopSettings).apps):
        return None
    name = shorten(app.name, 80)
    suggestion = SuggestedSetting("app", "desktop.apps", name, f"See and work the app {name}")
    return Refused("app_not_allowed", f"{name} is not in desktop.apps.", suggestion=suggestion)


def require(app: App, settings: Settings) -> None:
    if refused := refusal(app, settings):
        raise refused


def too_powerful(app: App, kind: AppKind) -> Refused:
    instead = {AppKind.TERMINAL: " Use run_command.", AppKind.BROWSER: " Use the browser tools."}.get(kind, "")
    message = f"{app.name} is, or holds, a {kind}, and only the trusted profile works one.{instead}"
    return Refused("profile_denied", message, retry=Retry.NEVER_RETRY)


def viewable_type(path: str) -> str:
    if (media_type := mimetypes.guess_type(path)[0]) is None or media_type not in VIEWABLE:
        raise Invalid("not_viewable", "Only PDFs and images are opened: for other files, opening can mean running.")
    return media_type


def require_no_question(inbox: Inbox) -> None:
    """Input could land on the question, and answer it."""
    if any(item.kind is not Kind.REQUEST for item in inbox.pending()):
        message = "A question to the person is open. No desktop input runs until they have answered it."
        raise Refused("question_open", message)
