"""Asking the person, and telling them. No answer is never taken for one."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Ask the person something, in writing or aloud, or send them a notification.",
    modules=("checks", "spoken", "typed"),
    tools=("ask", "send"),
    settings=("deskhand.person.voice_settings:VoiceSettings",),
)
