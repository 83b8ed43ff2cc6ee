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
    reach: PathPolicy,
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

    homes, private = {reach.home}, scratch.folder(reach)
    with contextlib.suppress(KeyError):
        homes.add(os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir))
    homes.discard("/")
    run_later = () if guards_by_name else (*findings.guarded, *reach.run_later.existing)
    guarded = set(filter(changeable, map(os.path.realpath, run_later)))
    in_homes = {place for home in homes for place in toolchains.readable_in(home, path)}
    visible = {*reach.workspaces, *reach.lent, *in_homes, *filter(os.path.lexists, reach.opened_to_commands)}
    masked = _masked(reach, findings, homes, in_homes)
    # A link is brought back as a link, with what it leads to, so that the masks there still hold.
    links = {place: real for place in visible if (real := os.path.realpath(place)) != place and not changeable(place)}
    visible = (visible - links.keys()) | {
        target for target in links.values() if not any(within(home, target) for home in homes)
    }
    visible |= {folder for folder in path.split(":") if folder.startswith(("/mnt/", "/media/", "/home/", "/tmp/"))}
    # Where a rule goes by place and not by name, moving a folder above it would slip out from under the rule.
    by_place = [
        place for place in masked if not reach.conceals(f"{reach.workspace_of(place)}/-/{os.path.basename(place)}")
    ]
    by_place += [place for place in reach.run_later.existing if place in guarded]
    pinned = {above for place in by_place for above in ancestors(place) if changeable(above)}
    pinned |= {
        *(() if guards_by_name else findings.repositories),
        *(above for place in guarded for above in ancestors(place) if "/.git/" in above),
    }
    return Confinement(
        cwd=cwd,
        temp=f"{private}/tmp",
        closed=(*homes, reach.delegated),
        readable=tuple(sorted({place for place in visible if not changeable(place)} | guarded)),
        writable=(*writable, f"{private}/cache"),
        pinned=tuple(sorted(p for p in pinned if changeable(p) and not any(within(p, other) for other in guarded))),
        masked=tuple(masked),
        links=tuple(links.items()),
        throwaway=tuple(
            f"{reach.home}/{name}" for name in toolchains.WRITTEN if not reach.workspace_of(f"{reach.home}/{name}")
        ),
        masked_globs=(
            *reach.anchored_globs,
            *(f"{top}/**/{glob}" for top in reach.workspaces for glob in reach.floating_globs),
        ),
        tasks=THREADS_EACH * reach.shell.processes,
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


def _masked(reach: PathPolicy, findings: Findings, homes: set[str], in_homes: set[str]) -> list[str]:
    places = [reach.state_folder, *reach.secrets.existing, *findings.concealed]
    for home in homes:
        places += [f"{home}/{name}" for name in protected.SECRETS if home != reach.home]
    places += filter(reach.conceals, in_homes if reach.floating_globs else ())
    # The person may name a file of secrets, such as ~/.npmrc, for commands to read.
    named = set(map(os.path.realpath, reach.opened_to_commands)) - {reach.state_folder}
    places = [place for place in places if place not in named]
    if reach.anchored_globs:
        from wcmatch import glob

        places += glob.glob(reach.anchored_globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE)
    masked = outermost(os.path.realpath(place) for place in places if os.access(place, os.F_OK))
    if len(masked) > MASK_LIMIT:
        raise Refused(
            "too_many_hidden",
            f"`hidden` matches {len(masked):,} paths, and the sandbox can hide {MASK_LIMIT:,}. "
            "Ask the person to hide whole folders instead.",
        )
    return masked
