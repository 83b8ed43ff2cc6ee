"""Web pages, worked in background tabs.

A `Browser` (driver.py) gives tabs and input: Deskhand's own Chromium, the person's Chrome through the companion
extension, or Safari. One page script (script/) describes each document and watches it. A `Visit` is one call's use of
one tab, and checks the address of everything that it is told against the allow lists. `targeting` chooses among the
elements that the script describes, and a `Batch` runs actions and reads back what came of them.
"""

from deskhand.packs.browser import checkpoints, checks, control, single_tools, source_tools, tab_tools, tools, transfers
from deskhand.packs.browser.declared import pack

__all__ = [
    "checkpoints",
    "checks",
    "control",
    "pack",
    "single_tools",
    "source_tools",
    "tab_tools",
    "tools",
    "transfers",
]
