"""Running one turn of an agent: its provider's program, the sandbox and proxy around it, and its log."""
