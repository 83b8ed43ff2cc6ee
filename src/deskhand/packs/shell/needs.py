"""What a command with the network will need, so that one question can name it all."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from deskhand.base.errors import Invalid, Refused
from deskhand.base.paths import ancestors
from deskhand.outbound.guard import Guard, is_loopback, with_port
from deskhand.sandbox import network
from deskhand.sandbox.guards.checkouts import checkout_of, read

HOSTS_SHOWN = 8
_ADDRESS = re.compile(r"https?://(?:[^\s/@]*@)?(\[[\da-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?")
_LOCAL_NAME = re.compile(r"\.(local|lan|internal|home\.arpa)$")
_USES_REMOTE = re.compile(
    r"(?<![\w.-])git\s+(?:-\S+\s+(?:\S+\s+)?)*(?:push|pull|fetch|ls-remote)\b(?:\s+-\S+)*[ \t]*([^\s;&|)]*)"
)
_SSH_ADDRESS = re.compile(r"ssh://|[\w.-]+@[\w.-]+:")
_CLONES_OVER_SSH = re.compile(r"(?<![\w.-])git\s+clone\s[^;&|\n]*(ssh://|\s[\w.-]+@[\w.-]+:)")
# Each installer, with the variables and the project's files that may name its registry.
_INSTALLERS = (
    (
        r"\b(npm|npx|pnpm|yarn|bun)\s",
        r"(?i)(npm_config|yarn|bun_config)_\w*registry\w*",
        (".npmrc", ".yarnrc", ".yarnrc.yml"),
    ),
    (
        r"\b(pip3?|uv|poetry|pdm|tox|nox)\b",
        r"(PIP|UV)_\w*(INDEX|LINKS)\w*",
        ("pip.conf", "uv.toml", "pyproject.toml", "requirements.txt", ".config/pip/pip.conf", ".pip/pip.conf"),
    ),
)


def _remotes(command: str, cwd: str) -> list[str]:
    """The addresses of those that it names, or else of the usual one."""
    named = _USES_REMOTE.findall(command)
    checkout = checkout_of(f"{cwd}/-") if named else None
    config = os.fsdecode(read(f"{checkout.common}/config") or b"") if checkout else ""
    addresses = dict(re.findall(r'\[remote "(.*)"\][^[]*?\burl = (.*)', config))
    return [addresses.get(name or "origin", name) for name in named]


def _registries(command: str, cwd: str, variables: Mapping[str, str]) -> Iterator[str]:
    for program, variable, names in _INSTALLERS:
        if re.search(program, command):
            yield from (value for name, value in variables.items() if re.fullmatch(variable, name))
            for path in (f"{folder}/{name}" for folder in (cwd, *ancestors(cwd)) for name in names):
                text = os.fsdecode(read(path) or b"")
                yield from re.findall(r"(?im)^[^#;\n]*?(?:registry|index|^url)[^\n]*?(https?://\S+)", text)


def require_no_ssh(commands: Sequence[str], cwd: str) -> None:
    """Said before the person is asked, since their yes would not help."""
    for command in commands:
        remotes = [] if re.search(r"\bcd\s|\s-C\s|\bremote\s", command) else _remotes(command, cwd)
        if _CLONES_OVER_SSH.search(command) or (remotes and all(map(_SSH_ADDRESS.match, remotes))):
            raise Invalid(
                "needs_unconfined",
                "That remote is reached over SSH, and the sandbox has neither SSH nor your keys. "
                "Use an https:// address, or run just that git command with unconfined=true, which asks the person.",
            )


def private_hosts(commands: Sequence[str], cwd: str, variables: Mapping[str, str], guard: Guard) -> tuple[str, ...]:
    """Those that the guard would refuse, as far as that is known without a look-up. This blocks."""
    found: dict[str, None] = {}
    for command in commands:
        folders = [cwd, *(os.path.join(cwd, name) for name in re.findall(r"(?:\bcd|\s-C)\s+([\w./-]+)", command)[:4])]
        texts = [command]
        for folder in map(os.path.normpath, folders):
            texts += [*_remotes(command, folder), *_registries(command, folder, variables)]
        for address in _ADDRESS.finditer("\n".join(texts)):
            host, port = address[1].strip("[]").lower(), int(address[2] or (443 if address[0][4] == "s" else 80))
            if port < 65536 and _is_refused(guard, host, port):
                found[with_port(host, port)] = None
    return tuple(found)[:HOSTS_SHOWN]


def _is_refused(guard: Guard, host: str, port: int) -> bool:
    if is_loopback(host) and (port in guard.own_ports or not network.is_taken(port)):
        return False
    with contextlib.suppress(Refused):
        guard.require_listed(host, port)
        return bool(_LOCAL_NAME.search(host)) and not guard.allows_private(host, port)
    return True
