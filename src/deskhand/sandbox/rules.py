"""Turning the rules for paths into the lists of real paths that a sandbox needs."""

import contextlib
import os
import pwd
from collections.abc import Collection
from dataclasses import replace

from deskhand.base.errors import Refused
from deskhand.base.paths import ancestors, outermost, within
from deskhand.host.sandbox import Confinement
from deskhand.sandbox import scratch
from deskhand.sandbox.spec import RunSpec
from deskhand.sandbox.survey import Findings
from deskhand.workspace import protected, toolchains
from deskhand.workspace.policy import PathPolicy

# Each takes a mount, and mounts get slower the more there are.
MASK_LIMIT = 2000
THREADS_EACH = 4


def confine(
    path_policy: PathPolicy,
    findings: Findings,
    writable: Collection[str],
    cwd: str,
    path: str,
    *,
    guards_by_name: bool = False,
) -> Confinement:
    """`writable` are the workspaces that the command may change; it can read the others.

    With `guards_by_name` the recorder judges what is run later, and that needs no rule here.
    """

    def changeable(place: str) -> bool:
        return any(within(place, root) for root in writable)

    homes, private = {path_policy.home}, scratch.folder(path_policy)
    with contextlib.suppress(KeyError):
        homes.add(os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir))
    homes.discard("/")
    run_later = () if guards_by_name else (*findings.guarded, *path_policy.run_later.existing)
    guarded = set(filter(changeable, map(os.path.realpath, run_later)))
    in_homes = {place for home in homes for place in toolchains.readable_in(home, path)}
    visible = {
        *path_policy.workspaces,
        *path_policy.lent,
        *in_homes,
        *filter(os.path.lexists, path_policy.opened_to_commands),
    }
    masked = _masked(path_policy, findings, homes, in_homes)
    # A link is brought back as a link, with what it leads to, so that the masks there still hold.
    links = {place: real for place in visible if (real := os.path.realpath(place)) != place and not changeable(place)}
    visible = (visible - links.keys()) | {
        target for target in links.values() if not any(within(home, target) for home in homes)
    }
    visible |= {folder for folder in path.split(":") if folder.startswith(("/mnt/", "/media/", "/home/", "/tmp/"))}
    # Where a rule goes by place and not by name, moving a folder above it would slip out from under the rule.
    by_place = [
        place
        for place in masked
        if not path_policy.conceals(f"{path_policy.workspace_of(place)}/-/{os.path.basename(place)}")
    ]
    by_place += [place for place in path_policy.run_later.existing if place in guarded]
    pinned = {above for place in by_place for above in ancestors(place) if changeable(above)}
    pinned |= {
        *(() if guards_by_name else findings.repositories),
        *(above for place in guarded for above in ancestors(place) if "/.git/" in above),
    }
    return Confinement(
        cwd=cwd,
        temp=f"{private}/tmp",
        closed=(*homes, path_policy.delegated),
        readable=tuple(sorted({place for place in visible if not changeable(place)} | guarded)),
        writable=(*writable, f"{private}/cache"),
        pinned=tuple(sorted(p for p in pinned if changeable(p) and not any(within(p, other) for other in guarded))),
        masked=tuple(masked),
        links=tuple(links.items()),
        throwaway=tuple(
            f"{path_policy.home}/{name}"
            for name in toolchains.WRITTEN
            if not path_policy.workspace_of(f"{path_policy.home}/{name}")
        ),
        masked_globs=(
            *path_policy.anchored_globs,
            *(f"{top}/**/{glob}" for top in path_policy.workspaces for glob in path_policy.floating_globs),
        ),
        tasks=THREADS_EACH * path_policy.shell.processes,
    )


class Rulebook:
    """Remembers the last rules. They take as long to work out as a short command does to run, and rest only on the
    findings and on the policy, which is made anew each second.
    """

    def __init__(self) -> None:
        self._last: tuple[tuple[object, ...], Confinement] | None = None

    def confine(self, spec: RunSpec, findings: Findings, writable: list[str], *, guards_by_name: bool) -> Confinement:
        policy, cwd, path, temp = spec.policy, spec.cwd, spec.path, scratch.temp(spec.policy, spec.author.session)
        key, last = (policy, findings, writable, path, guards_by_name), self._last
        if last is None or last[0] != key or policy.anchored_globs:
            self._last = last = key, confine(policy, findings, writable, cwd, path, guards_by_name=guards_by_name)
        return replace(last[1], cwd=cwd, temp=temp, nests=spec.nests)


def _masked(path_policy: PathPolicy, findings: Findings, homes: set[str], in_homes: set[str]) -> list[str]:
    places = [path_policy.state_folder, *path_policy.secrets.existing, *findings.concealed]
    for home in homes:
        places += [f"{home}/{name}" for name in protected.SECRETS if home != path_policy.home]
    places += filter(path_policy.conceals, in_homes if path_policy.floating_globs else ())
    # The person may name a file of secrets, such as ~/.npmrc, for commands to read.
    named = set(map(os.path.realpath, path_policy.opened_to_commands)) - {path_policy.state_folder}
    places = [place for place in places if place not in named]
    if path_policy.anchored_globs:
        from wcmatch import glob

        places += glob.glob(
            path_policy.anchored_globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE
        )
    masked = outermost(os.path.realpath(place) for place in places if os.access(place, os.F_OK))
    if len(masked) > MASK_LIMIT:
        raise Refused(
            "too_many_hidden",
            f"`hidden` matches {len(masked):,} paths, and the sandbox can hide {MASK_LIMIT:,}. "
            "Ask the person to hide whole folders instead.",
        )
    return masked
