"""Reading a command of the form `npx PACKAGE` or `uvx PACKAGE`."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from deskhand.base.errors import Unavailable

# The options that are followed by a value.
NPX_VALUED = ("-p", "--package", "--registry", "--cache", "--userconfig", "--loglevel", "--before", "--prefix")
UVX_VALUED = (
    *("--from", "--with", "-w", "--with-editable", "--with-requirements", "--python", "-p", "--python-platform"),
    *("--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--find-links", "-f", "--index-strategy"),
    *("--constraints", "-c", "--build-constraints", "-b", "--overrides", "--resolution", "--fork-strategy"),
    *("--prerelease", "--exclude-newer", "--config-setting", "-C", "-P", "--upgrade-group", "--torch-backend"),
    *("--env-file", "--keyring-provider", "--link-mode", "--cache-dir", "--color", "--allow-insecure-host"),
    *("--directory", "--project", "--config-file", "--python-preference"),
)
# After one of these comes the folder of the project that is to be run.
PROJECT_OPTIONS = ("--directory", "--project", "--prefix")


def is_fetched(command: list[str]) -> bool:
    return os.path.basename(command[0]) in ("npx", "uvx")


def _apart(command: list[str]) -> tuple[list[str], str, list[str]]:
    """The launcher's options, what it is to run, and that program's arguments."""
    words, valued, at = command[1:], NPX_VALUED if is_npm(command) else UVX_VALUED, 0
    while at < len(words) and words[at].startswith("-"):
        at += 1 + (words[at] in valued or words[at].endswith("-package"))
    if at >= len(words):
        raise Unavailable("server_failed", f"`{os.path.basename(command[0])}` is given no package to run.")
    return [word for word in words[:at] if word != "--"], words[at], words[at + 1 :]


def arguments(command: list[str]) -> list[str]:
    return _apart(command)[2]


def is_npm(command: list[str]) -> bool:
    return command[0].endswith("npx")


def local_paths(command: list[str]) -> set[str]:
    """The files and folders that the launcher is told of, such as a package that is on no registry."""
    options, target, _ = _apart(command)
    found = (re.search(r"(?:^|=|@ ?|file:(?://)?)(/[^#]*)", word) for word in (*options, target))
    paths = (unquote(each[1]) for each in found if each)
    untagged = (path if os.path.exists(path) else re.sub(r"(?<!/)@.*", "", path) for path in paths)
    return {os.path.realpath(path) for path in untagged if os.path.exists(path)}


def is_relative(word: str) -> bool:
    return word in (".", "..") or word.startswith(("./", "../"))


def fetching(command: list[str]) -> list[str]:
    """The command that fetches the package, and prints the PATH that its program would get."""
    options, target, _ = _apart(command)
    if is_npm(command):
        source = [] if _names_package(options) else ["--package", target]
        return [command[0], "--yes", *options, *source, "-c", 'echo "$PATH"']
    source = [] if any(word.startswith("--from") for word in options) else ["--from", target]
    return [command[0], *options, *source, "/bin/sh", "-c", 'echo "$PATH"']


def program(command: list[str], programs: Path) -> str:
    """The one to run, in the first folder of that PATH."""
    options, target, _ = _apart(command)
    if is_npm(command):
        name = target if _names_package(options) else _program_of(programs.parents[1])
    else:
        name = re.split(r"[ @=<>~!\[]", target)[0]
        if "/" in name:  # A path or an address. Its program has the name of the package that came from there.
            records = programs.parent.glob("lib/*/site-packages/*.dist-info/direct_url.json")
            names = (record.parent.name.partition("-")[0] for record in records)
            spellings = (one for each in names for one in (each.replace("_", "-"), each))
            name = next((one for one in spellings if (programs / one).exists()), "of its own name")
    if not (programs / name).exists():
        raise Unavailable("server_failed", f"{target} was fetched, but has no program {name}.")
    return str(programs / name)


def _names_package(options: list[str]) -> bool:
    return any(word == "-p" or word.startswith("--package") for word in options)


def _program_of(folder: Path) -> str:
    """As npx chooses: a package's only program, or else the one that has its name."""
    try:
        (name,) = json.loads((folder / "package.json").read_bytes())["dependencies"]
        programs = json.loads((folder / "node_modules" / name / "package.json").read_bytes())["bin"]
    except (OSError, ValueError, KeyError):
        raise Unavailable("server_failed", "npx does not say which program it would run. Give its path.") from None
    is_only_one = isinstance(programs, dict) and len(set(programs.values())) == 1
    return str(next(iter(programs)) if is_only_one else name.rpartition("/")[2])
