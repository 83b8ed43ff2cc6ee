"""Web pages, worked in background tabs.

A call goes down through `tools/`, `actions/` and `reading/` to a `Visit`, which is its use of one tab and checks every
address against the allow lists. Below that, `driver.py` says what a browser must offer, and `chromium/` and `safari.py`
offer it. One script, in `script/`, runs inside each document to describe and watch it.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Open, read and work web pages in background tabs, in Deskhand's own browser or the person's.",
    modules=(
        *("tools.core", "tools.single", "tools.source", "tools.tabs", "tools.transfers", "tools.checkpoints"),
        *("checks", "control"),
    ),
    tools=("browser",),
    routes=("browser",),
    settings=(".settings:BrowserSettings", "deskhand.shared.settings:DecisionSettings"),
    commands={"browser": "Set up your own Chrome for agents."},
    is_on=lambda facts: bool(facts.settings.value("browser.allow") or facts.settings.value("browser.allow_private")),
    is_listed=lambda _: True,
    is_in_use=lambda facts: any(map(facts.settings.value, ("browser.allow", "browser.allow_private"))),
    has_work=lambda facts: bool(facts.state.read("companion")),
    gpt_actions=("browser_do", "browser_observe", "browser_act"),
)
