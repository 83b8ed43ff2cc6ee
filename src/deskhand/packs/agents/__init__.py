"""Delegated agents and teams.

A call makes *orders*, no wider than its caller. The *scheduler* says when each may start, and a *run* takes it through
one turn with its *provider*: in a *checkout* of its own, and below `trusted` inside Deskhand's sandbox. The *crew*
holds the records, and moves teams on. What an agent leaves is *work*, which only the person applies.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Delegate work to Codex, Claude Code, OpenCode or another agent, alone or as a team with reviewers.",
    modules=("checks", "control", "lesson_tools", "tools", "panel.tools"),
    tools=("agent", "deskhand", "get", "lesson", "list", "spawn", "wait"),
    routes=("agents", "lessons"),
    settings=(".settings:AgentSettings",),
    commands={"agent": "Follow delegated agents, and apply their work."},
    is_listed=lambda facts: getattr(facts.settings, "shows_apps", False),
    has_work=lambda facts: facts.has_rows("agent_records", "lessons"),
)
