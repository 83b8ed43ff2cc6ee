"""The person's side, in the control API. Positions here count UTF-16 units, as a browser does."""

from deskhand.packs.documents.control import editor, history, outside, staleness

__all__ = ["editor", "history", "outside", "staleness"]
