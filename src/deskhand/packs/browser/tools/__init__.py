"""The tools: they check a call, run its actions, and make the reply."""
