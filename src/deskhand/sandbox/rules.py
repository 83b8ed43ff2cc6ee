"""Turning the rules for paths into the lists of real paths that a sandbox needs."""

import contextlib
import os
import pwd
import stat
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from deskhand.base.errors import Refused
from deskhand.base.paths import outermost, within
from deskhand.host.sandbox import Confinement
from deskhand.sandbox import scratch
from deskhand.workspace import descriptors, protected
from deskhand.workspace.listings import Listings
from deskhand.workspace.policy import PathPolicy

# Each takes a mount, and mounts get slower the more there are.
MASK_LIMIT = 2000
_WATCHED_NAMES = protected.RUN_LATER_NAMES | protected.GIT_RUN_LATER | {".git"}


@dataclass
class Findings:
    """What in some workspaces needs a rule of its own."""

    guarded: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """What is run later outside the sandbox, with its inode and, for a link, its target."""
    repositories: list[str] = field(default_factory=list)
    concealed: list[str] = field(default_factory=list)


def survey(
    reach: PathPolicy, listings: Listings, roots: Iterable[str], checkpoint: Callable[[], None] = lambda: None
) -> Findings:
    findings = Findings()
    has_globs = bool(reach.floating_globs or reach.anchored_globs)
    concealed = {reach.state_folder, reach.delegated, *reach.secrets.existing}
    # Folders that need no guard inside, and are entered only because `hidden` may match there.
    passed: set[str] = set()

    def note(folder: str, descriptor: int, name: str, *, is_dir: bool) -> bool:
        """Whether to look inside."""
        path = f"{folder}/{name}"
        if path in concealed or (has_globs and reach.conceals(path)):
            findings.concealed.append(path)
            return False
        if folder in passed or (is_dir and protected.is_rebuildable(folder, name)):
            passed.update([path] * is_dir)
            return has_globs
        if is_dir and name == ".git":
            findings.repositories.append(path)
        elif (folder == reach.home or name.lower() in _WATCHED_NAMES) and reach.guards(path):
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=descriptor)
                target = os.readlink(name, dir_fd=descriptor) if stat.S_ISLNK(status.st_mode) else None
                findings.guarded[path] = status.st_ino, target
            passed.add(path)
            return has_globs
        return not (name == "objects" and folder.endswith("/.git"))

    holders = {reach.home, *map(os.path.dirname, concealed)}
    for root in filter(os.path.isdir, outermost(roots)):
        # What cannot be looked into is masked: a command could make it readable, and find anything there.
        for folder, descriptor, inner in descriptors.descend(root, findings.concealed.append):
            checkpoint()
            folders, others = listings.of(folder, descriptor)
            for name in (
                others if has_globs or folder in holders else (n for n in others if n.lower() in _WATCHED_NAMES)
            ):
                note(folder, descriptor, name, is_dir=False)
            inner.extend(name for name in folders if note(folder, descriptor, name, is_dir=True))
    return findings


def confine(reach: PathPolicy, findings: Findings, writable: Collection[str], cwd: str, path: str) -> Confinement:
    """`writable` are the workspaces that the command may change; it can read the others."""

    def changeable(place: str) -> bool:
        return any(within(place, root) for root in writable)

    homes, private = {reach.home}, scratch.prepared(reach)
    with contextlib.suppress(KeyError):
        homes.add(os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir))
    homes.discard("/")
    masked = _masked(reach, findings, homes)
    guarded = {os.path.realpath(place) for place in (*findings.guarded, *reach.run_later.existing)}
    guarded = set(filter(changeable, guarded))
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
    pinned = {above for place in by_place for above in _folders_above(place) if changeable(above)}
    pinned |= {
        *findings.repositories,
        *(above for place in guarded for above in _folders_above(place) if "/.git/" in above),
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


def _folders_above(path: str) -> Iterable[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path
