"""Typed adapters for the Mac's own apps. Each is a thin, fixed script, and the checks around it in Python."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "On macOS: Calendar, Reminders, Notes, Mail drafts, Finder, Preview and System Settings.",
    tools=("app", "mac"),
    is_on=lambda facts: facts.settings.profile == "trusted" or bool(facts.settings.value("desktop.apps")),
)
