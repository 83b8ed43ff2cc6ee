"""Reading, finding and changing files, and taking changes back."""

from deskhand.packs.files import batches, changing, checks, listing, reading, searching, undoing
from deskhand.packs.files.declared import pack

__all__ = ["batches", "changing", "checks", "listing", "pack", "reading", "searching", "undoing"]
