"""Widgets: the person's small tools, each with its data, its actions and a card on the dashboard's board.

The `registry` knows which widgets there are and what the person chose for each, and has a `slot` for each one. The
`runner` runs a widget's functions, for a click and for an agent's call alike. A *catalog* is a signed list of
third-party *packages*.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "The person's widgets, such as tasks, notes, checklists and timers: list them, and install more.",
    modules=("checks", "control", "tools"),
    tools=("widgets",),
    routes=("board", "widget-catalogs", "widgets"),
    commands={"widget": "Choose your widgets and what agents get of them, or make one."},
    is_in_use=lambda facts: facts.has_rows("widgets", "widget_data"),
    has_work=lambda facts: facts.has_rows("widgets", "widget_data"),
)
