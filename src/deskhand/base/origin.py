"""How this copy of Deskhand was installed, and so how it is upgraded or mended. Standard library only."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

from deskhand import daemon_connect

Kind = Literal["installer", "uv", "pipx", "extension", "clone", "pip"]
NEW_WHEEL = "PATH_OF_THE_NEW_WHEEL"


def kind() -> Kind:
    if daemon_connect.installation_root():
        return "installer"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx"
    if Path(sys.prefix).with_name("manifest.json").exists():
        return "extension"
    return "clone" if _environment_script().exists() else "pip"


def _environment_script() -> Path:
    return Path(__file__).resolve().parents[3] / "scripts/environment"


def clone_command(*locks: str) -> str:
    return shlex.join([str(_environment_script()), "requirements.lock", *locks])


def repair_command(root: str | Path) -> str:
    return shlex.join(["sh", str(Path(root, "current/source/install.sh")), "--repair"])


def _direct_url() -> dict[str, Any]:
    """Where the installer got it, as PEP 610 records that. Empty for a registry."""
    from importlib.metadata import distribution

    return dict(json.loads(distribution("deskhand").read_text("direct_url.json") or "{}"))


def _address() -> str:
    if not (control := (source := _direct_url()).get("vcs_info")):
        return str(source.get("url", ""))
    revision = control.get("requested_revision")
    return f"{control['vcs']}+{source['url']}" + (f"@{revision}" if revision else "")


def uv_command(*extras: str, address: str = "") -> str:
    """uv makes a tool's environment match its receipt at each upgrade, so an extra lasts only if that names it."""
    import tomllib

    own, *others = tomllib.loads(Path(sys.prefix, "uv-receipt.toml").read_text("utf-8"))["tool"]["requirements"]
    named = ",".join(sorted({*own.get("extras", ()), *extras}))
    wanted = "deskhand" + f"[{named}]" * bool(named) + (f" @ {address}" if (address := address or _address()) else "")
    beside = [word for one in others for word in ("--with", one["name"] + one.get("specifier", ""))]
    python = "{}.{}".format(*sys.version_info)
    return shlex.join(
        ["uv", "tool", "install", "--python", python, *["--editable"] * ("editable" in own), wanted, *beside]
    )


def _pull(folder: Path) -> str:
    return f"git -C {shlex.quote(str(folder))} pull && " * (folder / ".git").exists()


def upgrade_command() -> str:
    """For a copy that install.sh did not make. It keeps the extras."""
    from urllib.parse import unquote, urlsplit

    if (how := kind()) == "clone":
        locks = sorted(stamp.name[1:] for stamp in Path(sys.prefix).glob(".requirements-*.lock"))
        return f"{_pull(_environment_script().parents[1])}{clone_command(*locks)} && deskhand restart"
    if how == "extension":
        return "open PATH_OF_THE_NEW_MCPB_FILE"
    source = _direct_url()
    is_file = "archive_info" in source  # Its name holds its version, so no tool finds the next one.
    if how == "uv":
        upgrade = uv_command(address=NEW_WHEEL) if is_file else "uv tool upgrade --reinstall-package deskhand deskhand"
    elif how == "pipx":
        upgrade = f"pipx install --force {NEW_WHEEL}" if is_file else "pipx upgrade deskhand"
    else:
        wanted = NEW_WHEEL if is_file else _address() or "deskhand"
        upgrade = shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", wanted])
    pull = _pull(Path(unquote(urlsplit(source["url"]).path))) if "dir_info" in source else ""
    return f"{pull}{upgrade} && deskhand restart"


def removal_advice() -> str | None:
    """How the program itself is removed, unless install.sh put it there."""
    return {
        "uv": "To remove the program: `uv tool uninstall deskhand`",
        "pipx": "To remove the program: `pipx uninstall deskhand`",
        "pip": f"To remove the program: `{shlex.join([sys.executable, '-m', 'pip', 'uninstall', 'deskhand'])}`",
        "extension": "To remove the program, uninstall its extension in Claude Desktop's settings.",
        "clone": f"To remove the program, delete {_environment_script().parents[1]}.",
    }.get(kind())
