"""How this copy of Deskhand was installed, and so how it is upgraded or mended. Standard library only."""

import shlex
import sys
from pathlib import Path
from typing import Literal

from deskhand import daemon_connect

Kind = Literal["installer", "uv", "pipx", "clone", "pip"]


def kind() -> Kind:
    if daemon_connect.installation_root():
        return "installer"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx"
    return "clone" if _environment_script().exists() else "pip"


def _environment_script() -> Path:
    return Path(__file__).resolve().parents[3] / "scripts/environment"


def clone_command(*locks: str) -> str:
    return shlex.join([str(_environment_script()), "requirements.lock", *locks])


def repair_command(root: str | Path) -> str:
    return shlex.join(["sh", str(Path(root, "current/source/install.sh")), "--repair"])


def upgrade_command() -> str:
    """For a copy that install.sh did not make. With pip alone, where it came from is not known here."""
    upgrade = {
        "uv": "uv tool upgrade deskhand",
        "pipx": "pipx upgrade deskhand",
        "clone": f"git -C {shlex.quote(str(_environment_script().parents[1]))} pull && {clone_command()}",
    }.get(kind(), f"{shlex.quote(sys.executable)} -m pip install --upgrade SOURCE")
    return f"{upgrade} && deskhand restart"
