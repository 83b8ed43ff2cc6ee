from deskhand.base.errors import Refused
from deskhand.base.settings import Settings
from deskhand.gate.pack import Pack
from deskhand.packs.browser import manifest
from deskhand.packs.browser.browsers import running
from deskhand.packs.browser.settings import BrowserSettings
from deskhand.shared import tie_breaking

pack = Pack.of(
    manifest,
    lifespan=running,
    keys=[tie_breaking.SERVICE_KEY],
)


def needs_sites(settings: Settings) -> Refused | None:
    if settings.of(BrowserSettings).allow or set(settings.of(BrowserSettings).allow_private) - {"*"}:
        return None
    return Refused(
        "host_not_allowed", "No site is allowed yet. The person can run `deskhand config add browser.allow HOST`."
    )
