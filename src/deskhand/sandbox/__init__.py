"""The one way to run a program for an agent: `Runner.run(spec)`, with its rules, its network and its undo."""
