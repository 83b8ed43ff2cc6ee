"""`scripts/bundle`: packs Deskhand as an .mcpb extension for Claude Desktop, with its entry for the MCP registry."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import tomlkit

from deskhand import __version__
from deskhand.ops import releases

SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
ENTRY = "import sys\n\nfrom deskhand.cli.extension import main\n\nsys.exit(main(sys.argv[1:]))\n"
_PIN = re.compile(r"^([\w.-]+==.*?) \\$", re.MULTILINE)


def manifest(project: dict[str, Any]) -> dict[str, Any]:
    """Of the type `uv`: the app installs the libraries, so one file serves each system."""
    words = ["run", "--directory", "${__dirname}", "server.py", "${user_config.workspaces}"]
    folders = {"type": "directory", "multiple": True, "required": True, "title": "Folders that Claude may use"}
    return {
        "manifest_version": "0.4",
        "name": project["name"],
        "display_name": "Deskhand",
        "version": __version__,
        "description": project["description"],
        "author": {"name": "The Deskhand project"},
        "license": project["license"],
        "server": {"type": "uv", "entry_point": "server.py", "mcp_config": {"command": "uv", "args": words}},
        "tools_generated": True,
        "user_config": {"workspaces": folders | {"description": "To begin with. Change them in Deskhand's settings."}},
        "compatibility": {"platforms": ["darwin", "linux"], "runtimes": {"python": project["requires-python"]}},
    }


def environment(project: dict[str, Any], wheel: str, lock: str) -> str:
    """A project that needs only the wheel beside it, with each library at its locked version."""
    own = {"name": "deskhand-extension", "version": __version__, "requires-python": project["requires-python"]}
    uv = {"package": False, "sources": {"deskhand": {"path": wheel}}, "constraint-dependencies": _PIN.findall(lock)}
    return tomlkit.dumps({"project": own | {"dependencies": ["deskhand"]}, "tool": {"uv": uv}})


def registry_entry(project: dict[str, Any], repository: str, bundle: Path) -> dict[str, Any]:
    home = f"https://github.com/{repository}"
    package = {"registryType": "mcpb", "identifier": f"{home}/releases/download/v{__version__}/{bundle.name}"}
    package |= {"version": __version__, "fileSha256": releases.sha256(bundle.read_bytes())}
    return {
        "$schema": SCHEMA,
        "name": f"io.github.{repository.partition('/')[0]}/{project['name']}",
        "title": "Deskhand",
        "description": "Gives AI agents hands on your computer, and lets you take back what they did.",
        "version": __version__,
        "repository": {"url": home, "source": "github"},
        "packages": [{**package, "transport": {"type": "stdio"}}],
    }


def build(clone: Path, folder: Path, repository: str | None) -> Path:
    project = tomllib.loads((clone / "pyproject.toml").read_text("utf-8"))["project"]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch]
        subprocess.run(command, cwd=clone, check=True, stdout=subprocess.DEVNULL)
        (wheel,) = Path(scratch).iterdir()
        with zipfile.ZipFile(bundle := folder / f"deskhand-{__version__}.mcpb", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(wheel, wheel.name)
            archive.writestr("manifest.json", json.dumps(manifest(project), indent=2))
            lock = (clone / "requirements.lock").read_text("utf-8")
            archive.writestr("pyproject.toml", environment(project, wheel.name, lock))
            archive.writestr("server.py", ENTRY)
    if repository:
        (folder / "server.json").write_text(json.dumps(registry_entry(project, repository, bundle), indent=2) + "\n")
    return bundle


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("scripts/bundle", description="Pack Deskhand as an extension for Claude Desktop.")
    parser.add_argument("clone", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path, help="gets the .mcpb file")
    parser.add_argument(
        "--repository", metavar="OWNER/NAME", help="on GitHub, whose release will hold it: adds server.json"
    )
    given = parser.parse_args(words)
    if given.repository and not re.fullmatch(r"[\w-]+/[\w.-]+", given.repository):
        parser.error("--repository is OWNER/NAME")
    sys.stdout.write(f"{build(given.clone, given.folder, given.repository)}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
