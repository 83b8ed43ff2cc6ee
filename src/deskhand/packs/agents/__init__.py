"""Delegated agents and teams.

A tool turns its arguments into a spec (`specs.py`) that allows no more than the caller may do. `service.py` keeps the
records and starts each agent when `scheduling/` says so. `running/` takes it through a turn with one of the
`providers/`, in a copy of the project from `checkouts/`. Only the person applies its work to their own files.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Delegate work to Codex, Claude Code, OpenCode or another agent, alone or as a team with reviewers.",
    modules=("checks", "control", "tools.agent_tools", "tools.lesson_tools", "panel.tools"),
    tools=("agent", "deskhand", "get", "lesson", "list", "spawn", "wait"),
    routes=("agents", "lessons"),
    settings=(".settings:AgentSettings",),
    commands={"agent": "Follow delegated agents, and apply their work."},
    is_listed=lambda facts: getattr(facts.settings, "shows_apps", False),
    is_in_use=lambda facts: facts.has_rows("agent_records", "lessons"),
    has_work=lambda facts: facts.has_rows("agent_records", "lessons"),
)
