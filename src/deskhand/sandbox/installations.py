"""What a sandboxed program needs beyond a command's rules: its own installation, and folders that it is given."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from deskhand.base.paths import ancestors, within
from deskhand.host.sandbox import Confinement
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.toolchains import SHARED

SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".php", ".jar")
PROJECT_FILES = ("pyvenv.cfg", "package.json", "pyproject.toml", "deno.json", "Gemfile")
SIBLINGS = 200


def needed_by(argv: list[str], home: str) -> set[str]:
    """The installation of a program, and of the script that it is given to run."""
    scripts = [word for word in argv[1:] if word.startswith("/") and word.endswith(SCRIPTS) and os.path.isfile(word)]
    return {place for file in (argv[0], *scripts[:1]) for place in _installation(file, home)}


def _installation(file: str, home: str) -> Iterator[str]:
    folder, name = os.path.split(file)
    for form in {os.path.join(os.path.realpath(folder), name), os.path.realpath(file)}:
        before, packages, _ = form.partition("/node_modules/")
        own = [above for above in ancestors(form) if _is_one_programs(above, home)]
        projects = [above for above in own if any(os.path.exists(f"{above}/{name}") for name in PROJECT_FILES)]
        if packages:
            yield f"{before}/node_modules"
        elif projects:
            yield (project := max(projects, key=len))
            if os.path.exists(python := f"{project}/bin/python"):
                yield os.path.dirname(os.path.dirname(os.path.realpath(python)))
        elif (prefix := os.path.dirname(os.path.dirname(form))) in own and os.path.isdir(f"{prefix}/lib"):
            yield prefix
        else:  # Its folder may hold anything, so only the scripts beside it come along.
            yield form
            if (ending := os.path.splitext(form)[1]) in SCRIPTS:
                yield from glob.glob(f"{glob.escape(os.path.dirname(form))}/*{ending}")[:SIBLINGS]


def _is_one_programs(folder: str, home: str) -> bool:
    return folder.count("/") > 1 and not within(home, folder) and folder.removeprefix(home + "/") not in SHARED


def opened(usual: Confinement, policy: PathPolicy, readable: Iterable[str], writable: Iterable[str]) -> Confinement:
    """The rules with these places as well. What lies in a workspace stays under the workspace's rules."""
    reads, writes = (
        [place for place in places if not policy.workspace_of(place) and not within(place, policy.state_folder)]
        for places in (readable, writable)
    )
    # Nothing comes back from under a mask, as it does from a folder that is merely closed.
    ajar = [mask for mask in usual.masked if any(within(place, mask) and place != mask for place in (*reads, *writes))]
    reads = [place for place in reads if not any(within(place, other) for other in (*writes, *usual.writable))]
    return replace(
        usual,
        closed=(*usual.closed, *ajar),
        readable=tuple(place for place in (*usual.readable, *sorted(reads)) if place not in ajar),
        writable=(*usual.writable, *writes),
        masked=tuple(mask for mask in usual.masked if mask not in ajar),
    )
