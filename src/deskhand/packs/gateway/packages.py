"""Servers that are named as `npx PACKAGE` or `uvx PACKAGE`.

The package is fetched once, outside the sandbox and under the person's own settings for their registry, as it would be
by a client. The sandbox then runs the installed program, and needs no network for that.
"""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from deskhand.base.errors import Unavailable
from deskhand.base.text import shorten

FETCH_SECONDS = 300
# The options that are followed by a value.
NPX_VALUED = ("-p", "--package", "--registry", "--cache", "--userconfig", "--loglevel")
UVX_VALUED = (
    *("--from", "--with", "-w", "--python", "-p", "--index", "--index-url", "-i", "--default-index"),
    *("--extra-index-url", "--find-links", "-f", "--with-requirements", "--constraints", "-c", "--prerelease"),
)
# After one of these comes the folder of the project that is to be run.
PROJECT_OPTIONS = ("--directory", "--project", "--prefix")


def is_fetched(command: list[str]) -> bool:
    return os.path.basename(command[0]) in ("npx", "uvx")


def _apart(command: list[str]) -> tuple[list[str], str, list[str]]:
    """The launcher's options, what it is to run, and that program's arguments."""
    words, valued, at = command[1:], NPX_VALUED if command[0].endswith("npx") else UVX_VALUED, 0
    while at < len(words) and words[at].startswith("-"):
        at += 1 + (words[at] in valued)
    if at >= len(words):
        raise Unavailable("server_failed", f"`{os.path.basename(command[0])}` is given no package to run.")
    return [word for word in words[:at] if word != "--"], words[at], words[at + 1 :]


def arguments(command: list[str]) -> list[str]:
    return _apart(command)[2]


def install(command: list[str], environment: Mapping[str, str]) -> list[str]:
    """The installed program. This blocks."""
    options, target, _ = _apart(command)
    if command[0].endswith("uvx"):
        source = [] if any(word.startswith("--from") for word in options) else ["--from", target]
        asking = [command[0], *options, *source, "python", "-c", "import sys; print(sys.prefix)"]
        program = Path(_last_line(asking, environment), "bin", re.split(r"[@=<>~!\[]", target)[0])
    else:
        names_package = any(word == "-p" or word.startswith("--package") for word in options)
        asking = [
            command[0],
            "--yes",
            *options,
            *([] if names_package else ["--package", target]),
            "-c",
            'echo "$PATH"',
        ]
        programs = Path(_last_line(asking, environment).partition(":")[0])
        program = programs / (target if names_package else _program_of(programs.parents[1]))
    if not program.exists():
        raise Unavailable("server_failed", f"{target} was fetched, but has no program {program.name}.")
    return [str(program)]


def _last_line(command: list[str], environment: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, env=environment, cwd="/", timeout=FETCH_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise Unavailable("server_failed", f"The package was not fetched within {FETCH_SECONDS} s.") from None
    if done.returncode or not done.stdout.strip():
        said = shorten(" ".join(done.stderr.decode(errors="replace").split()), 500)
        raise Unavailable("server_failed", f"The package could not be fetched: {said}")
    return os.fsdecode(done.stdout.splitlines()[-1])


def _program_of(folder: Path) -> str:
    """As npx chooses: a package's only program, or else the one that has its name."""
    try:
        (name,) = json.loads((folder / "package.json").read_bytes())["dependencies"]
        programs = json.loads((folder / "node_modules" / name / "package.json").read_bytes())["bin"]
    except (OSError, ValueError, KeyError):
        raise Unavailable("server_failed", "npx does not say which program it would run. Give its path.") from None
    is_only_one = isinstance(programs, dict) and len(set(programs.values())) == 1
    return str(next(iter(programs)) if is_only_one else name.rpartition("/")[2])
