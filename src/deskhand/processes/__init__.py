"""Running commands so that no process is ever lost: whole trees, and their output.

Each command runs under a *reaper*, a small process that outlives every descendant and ends them all if the daemon
goes away. Reapers are forked from one *fork server*, because forking the daemon or starting Python costs far more.
"""
