"""Web pages, worked in background tabs.

A `Browser` (driver.py) gives tabs and input: Deskhand's own Chromium, the person's Chrome through the companion
extension, or Safari. One page script (script/) describes each document and watches it. A `Visit` is one call's use of
one tab, and checks the address of everything that it is told against the allow lists. `targeting` chooses among the
elements that the script describes, and a `Batch` runs actions and reads back what came of them.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Open, read and work web pages in background tabs, in Deskhand's own browser or the person's.",
    modules=("checkpoints", "checks", "control", "single_tools", "source_tools", "tab_tools", "tools", "transfers"),
    tools=("browser",),
    routes=("browser",),
    settings=(".settings:BrowserSettings", "deskhand.shared.settings:DecisionSettings"),
    commands={"browser": "Set up your own Chrome for agents."},
    is_on=lambda facts: bool(facts.settings.value("browser.allow") or facts.settings.value("browser.allow_private")),
    is_listed=lambda _: True,
    has_work=lambda facts: bool(facts.state.read("companion")),
)
