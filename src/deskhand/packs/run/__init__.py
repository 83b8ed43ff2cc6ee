"""`deskhand run`: the person's own program, in their terminal, with its writes recorded.

The command (`front.py`) stands in for the program, and forks a keeper (`keeper.py`) that starts and records it. Neither
needs the daemon to stay up. The daemon's part (`pack.py`) turns what is recorded into changes.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Record what a program in your terminal does to the workspaces.",
    commands={"run": "Run an agent, or any program, so that what it does to your files can be undone."},
    is_on=lambda _: False,
)
