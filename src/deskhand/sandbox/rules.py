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
from deskhand.sandbox.survey import Findings
from deskhand.workspace import protected
from deskhand.workspace.policy import PathPolicy

# Each takes a mount, and mounts get slower the more there are.
MASK_LIMIT = 2000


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
    masked = _masked(reach, findings, homes)
    run_later = () if guards_by_name else (*findings.guarded, *reach.run_later.existing)
    guarded = set(filter(changeable, map(os.path.realpath, run_later)))
    visible = {*reach.workspaces, *reach.lent, *(place for home in homes for place in _visible_in(home, path))}
    # A link is brought back as a link, with what it leads to, so that the masks there still hold.
    links = {place: os.path.realpath(place) for place in visible if os.path.islink(place) and not changeable(place)}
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
    )


class Rulebook:
    """Remembers the last rules. They take as long to work out as a short command does to run, and rest only on the
    findings and on the policy, which is made anew each second.
    """

    def __init__(self) -> None:
        self._last: tuple[tuple[object, ...], Confinement] | None = None

    def confine(
        self, policy: PathPolicy, findings: Findings, writable: list[str], cwd: str, path: str, *, guards_by_name: bool
    ) -> Confinement:
        scratch.prepared(policy)
        key, last = (policy, findings, writable, path, guards_by_name), self._last
        if last is None or last[0] != key or policy.anchored_globs:
            self._last = last = key, confine(policy, findings, writable, cwd, path, guards_by_name=guards_by_name)
        return replace(last[1], cwd=cwd)


def anchors(confinement: Confinement) -> dict[str, int]:
    """The inode of each path whose rule is all that keeps a command from it."""
    around = tuple(folder + "/" for folder in (*confinement.writable, *confinement.readable))
    writable = tuple(folder + "/" for folder in confinement.writable)
    paths = [path for path in confinement.masked if path.startswith(around)]
    paths += [path for path in confinement.readable if path.startswith(writable)]
    return {path: inode for path in paths if (inode := _inode(path))}


def replaced(anchored: dict[str, int]) -> list[str]:
    return [path for path, inode in anchored.items() if _inode(path) not in (None, inode)]


def _inode(path: str) -> int | None:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return None


def _masked(reach: PathPolicy, findings: Findings, homes: set[str]) -> list[str]:
    places = [reach.state_folder, *reach.secrets.existing, *findings.concealed]
    for home in homes:
        places += [f"{home}/{name}" for name in protected.SECRETS if home != reach.home]
        places += filter(reach.conceals, _visible_in(home, "") if reach.floating_globs else ())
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


def _visible_in(home: str, path: str) -> list[str]:
    """Dot-files, and the top-level folders that PATH leads into."""
    try:
        names = {name for name in os.listdir(home) if name.startswith(".")}
    except OSError:
        return []
    for folder in filter(None, path.split(":")):
        for form in {folder, os.path.realpath(folder)}:
            if within(form, home) and form != home:
                names.add(form[len(home) + 1 :].partition("/")[0])
    return [f"{home}/{name}" for name in names]
