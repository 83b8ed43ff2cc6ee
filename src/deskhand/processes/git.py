"""How Deskhand runs git: so that nothing in a repository can make it run a program, or reach the network.

Filters are left to the caller, who either compares no file's content or switches off each that is configured.
"""

import os

from deskhand.processes import environment

OPTIONS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "core.quotePath=false")


def variables() -> dict[str, str]:
    return {name: value for name, value in environment.inherited().items() if not name.startswith("GIT_")} | {
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_ALLOW_PROTOCOL": "none",  # A partial clone would fetch what it lacks.
        "LC_ALL": "C",
    }
