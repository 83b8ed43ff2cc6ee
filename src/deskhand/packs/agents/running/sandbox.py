"""Deskhand's sandbox, around a provider's whole program."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace

from deskhand.base.errors import Refused, Unavailable
from deskhand.base.paths import within
from deskhand.gate.services import Services
from deskhand.host.sandbox import Confinement
from deskhand.outbound.guard import LOOPBACK
from deskhand.packs.agents.running.proxy import endpoint
from deskhand.processes import environment
from deskhand.sandbox import scratch
from deskhand.workspace.policy import PathPolicy


def needs_trusted(why: str) -> Refused:
    return Refused(
        "profile_denied",
        f"Below the trusted profile an agent runs only in Deskhand's sandbox, and {why}. "
        "Or the person can run `deskhand config set profile trusted`.",
    )


async def require(services: Services, path_policy: PathPolicy) -> None:
    try:
        await services.runner.require_sandbox(path_policy)
    except Unavailable:
        hint = services.runner.sandbox.install_hint.removesuffix(".")
        raise needs_trusted(f"that does not work here. {hint}") from None


def rules(usual: Confinement, path_policy: PathPolicy, *, home: str, program: str) -> Confinement:
    """A command's rules, and besides: its own home to write in, and its program and Python to read."""
    temp = f"{os.path.dirname(home)}/tmp"  # Not inside its home, where it could be swapped for a link.
    needed = [_installation(program), os.path.realpath(sys.base_prefix)]
    # Nothing comes back from under a mask, as it does from a folder that is merely closed.
    ajar = [
        mask
        for mask in usual.masked
        if mask != path_policy.state_folder and any(within(place, mask) and place != mask for place in (home, *needed))
    ]
    return replace(
        usual,
        temp=temp,
        closed=(*usual.closed, *ajar),
        readable=tuple(place for place in (*usual.readable, *needed) if place not in ajar),
        writable=(*usual.writable, home, temp),  # Codex looks for its /tmp under the real name too.
        masked=tuple(mask for mask in usual.masked if mask not in ajar),
    )


def without_folders(rules: Confinement, path_policy: PathPolicy, home: str) -> Confinement:
    """For a command that runs after the agent has, when rules for paths in its folders may no longer fit them."""
    readable = tuple(place for place in rules.readable if path_policy.workspace_of(place) is None)
    closed = (*rules.closed, *path_policy.workspaces)
    return replace(rules, cwd=home, closed=closed, readable=readable, writable=(home,), pinned=(), ports=())


def _installation(program: str) -> str:
    real = os.path.realpath(program)
    before, packages, _ = real.partition("/node_modules/")
    if packages:
        return f"{before}/node_modules"
    # A folder of its own holds its other parts. One that merely lies in the home folder is not brought along.
    return folder if (folder := os.path.dirname(real)).count("/") > os.path.expanduser("~").count("/") + 1 else real


def variables(
    outside: Mapping[str, str],
    secrets: Iterable[str],
    path_policy: PathPolicy,
    urls: Iterable[str],
    proxy_port: int,
    own_port: int | None,
) -> dict[str, str]:
    """A sandboxed command's, and of the secrets those that the provider needs."""
    kept = environment.confined(outside) | {name: outside[name] for name in secrets if name in outside}
    # A loopback name means the sandbox's own, where its tests may run a server, unless the model is there.
    own = LOOPBACK if {endpoint(url)[0] for url in urls}.isdisjoint(LOOPBACK) else ()
    proxied = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy_port}")
    proxied["no_proxy"] = ",".join(own or [f"127.0.0.1:{own_port}"] * bool(own_port))
    proxied |= {name.upper(): value for name, value in proxied.items()}
    return kept | proxied | {"NODE_USE_ENV_PROXY": "1", "XDG_CACHE_HOME": f"{scratch.folder(path_policy)}/cache"}
