"""Other apps' windows, through accessibility, and the desktop's own services."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "See and work desktop apps in the background; the clipboard, volume, brightness and screenshots.",
    modules=("acting", "artifacts", "checks", "controls", "finding", "observing", "opening", "overview", "pictures"),
    tools=("artifact", "clipboard", "desktop", "get", "mac", "open", "run", "screenshot", "set", "spotlight"),
    settings=("deskhand.shared.settings:DesktopSettings",),
    is_listed=lambda facts: facts.settings.profile == "trusted" or bool(facts.settings.value("desktop.apps")),
    gpt_actions=("desktop_observe", "desktop_act"),
)
