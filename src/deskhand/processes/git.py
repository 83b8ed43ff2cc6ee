"""How Deskhand runs git: so that nothing in a repository can make it run a program, or reach the network.

Filters are left to the caller, who either compares no file's content or switches off each that is configured.
"""

import os
import subprocess
from collections.abc import Mapping

from deskhand.processes import environment

OPTIONS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "core.quotePath=false")
VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "none",  # A partial clone would fetch what it lacks.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}


def run(
    program: str,
    *words: str,
    cwd: str = "/",
    variables: Mapping[str, str] | None = None,
    given: bytes = b"",
    seconds: float,
) -> subprocess.CompletedProcess[bytes]:
    """Raises `subprocess.TimeoutExpired`. This blocks."""
    inherited = {name: value for name, value in environment.inherited().items() if not name.startswith("GIT_")}
    return subprocess.run(
        [program, *OPTIONS, *words],
        cwd=cwd,
        env=inherited | VARIABLES | dict(variables or {}),
        input=given,
        capture_output=True,
        timeout=seconds,
        check=False,
    )
