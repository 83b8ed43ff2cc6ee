"""One folder for each capability. A pack never imports another; to add one, add its folder and a line here."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deskhand.gate.pack import Pack

NAMES = (
    "files",
    "shell",
    "system",
    "web",
    "browser",
    "secrets",
    "desktop",
    "apps",
    "plans",
    "schedules",
    "documents",
    "questions",
    "widgets",
    "memory",
    "skills",
    "agents",
    "messenger",
    "gateway",
    "hooks",
    "run",
    "discovery",
)


def packs() -> list["Pack"]:
    """Import them all. An update runs this in the new version, to see that it loads."""
    from deskhand.base.manifest import manifests
    from deskhand.gate.loader import imported

    return list(map(imported, manifests()))
