"""The tools for agents, teams and lessons."""
