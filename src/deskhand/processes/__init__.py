"""Running commands so that no process is ever lost: whole trees, and their output.

Each command runs under a *keeper*, a small process that outlives every descendant and ends them all if the daemon
goes away. Keepers are forked from one *nursery*, because forking the daemon, or starting Python, would cost far more.
"""
