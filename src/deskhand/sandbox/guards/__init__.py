"""Keeping what an agent made up from going live in a guarded path: one that something runs later, outside the sandbox.

`names` says which paths those are, and `writes` judges a recorded command's writes to them. Afterwards `watching` finds
what was written, `unvouched` picks what must wait for the person, and `quarantine` takes that out and asks.
"""
