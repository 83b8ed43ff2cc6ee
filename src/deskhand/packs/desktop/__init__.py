"""Other apps' windows, through accessibility, and the desktop's own services."""

from deskhand.packs.desktop import acting, artifacts, checks, controls, finding, observing, opening, overview, pictures
from deskhand.packs.desktop.declared import pack

__all__ = [
    "acting",
    "artifacts",
    "checks",
    "controls",
    "finding",
    "observing",
    "opening",
    "overview",
    "pack",
    "pictures",
]
