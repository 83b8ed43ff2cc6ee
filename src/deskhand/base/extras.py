"""The optional parts, and how one is added to this copy of Deskhand."""

import re
import shlex
import sys

from deskhand import daemon_connect
from deskhand.base import origin, wheels


def lock_of(extra: str) -> str:
    return f"requirements-{extra}.lock"


def remedy(extra: str) -> str:
    """A sentence: the command that adds it, or why none can."""
    return wheels.obstacle(extra) or f"Run `{install_command(extra)}`."


def install_command(extra: str) -> str:
    """It never asks a registry for Deskhand itself unless this copy came from one: that may be someone else's."""
    if root := daemon_connect.installation_root():
        return f"{origin.repair_command(root)} --extra {extra} && deskhand restart"
    if (kind := origin.kind()) == "clone":
        return origin.clone_command(lock_of(extra))
    if kind == "uv":
        return f"{origin.uv_command(extra)} && deskhand restart"
    install = {
        "pipx": ["pipx", "inject", "deskhand"],
        "extension": ["uv", "pip", "install", "--python", sys.executable],
    }
    return shlex.join([*install.get(kind, [sys.executable, "-m", "pip", "install"]), *_requirements(extra)])


def _requirements(extra: str) -> list[str]:
    from importlib.metadata import requires

    clause = re.compile(rf"""\s*(;|and)\s*extra == ["']{re.escape(extra)}["']$""")
    return [clause.sub("", line) for line in requires("deskhand") or () if clause.search(line)]
