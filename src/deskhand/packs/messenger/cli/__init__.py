"""`deskhand messenger`."""

from deskhand.packs.messenger.cli.commands import messenger

__all__ = ["messenger"]
