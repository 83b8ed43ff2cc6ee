import contextlib
import os
import stat
import sys
from pathlib import Path

from deskhand.base.paths import within
from deskhand.host.programs import Finder
from deskhand.host.sandbox import Confinement

# Sockets of the desktop bus, the display, agents and containers live in the first three; people's files in the rest.
CLOSED = ("/run", "/var/run", "/var/tmp", "/home", "/root", "/mnt", "/media")
# A distribution's programs can live under /run, and Homebrew's under /home.
STILL_NEEDED = ("/run/current-system", "/run/wrappers", "/home/linuxbrew/.linuxbrew")
PACKAGE, OWN_CODE = str(Path(__file__).resolve().parents[2]), "/run/deskhand"
PYTHON, PYTHON_PREFIX = os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix)
START_INIT = f"import sys; sys.path.append('{OWN_CODE}'); from deskhand.host.linux import init; init.main()"
NOT_ROOT = "65534"


class Bubblewrap:
    own_network = binds_files = has_init = True
    install_hint = (
        "Install bubblewrap (`sudo apt install bubblewrap`, `sudo dnf install bubblewrap`). If it is installed, "
        "it may lie in a workspace, from where Deskhand runs nothing, or this system may forbid it user namespaces: "
        "on Ubuntu, load AppArmor's bwrap-userns-restrict profile."
    )

    def __init__(self, find: Finder) -> None:
        self._find = find

    def wrap(self, confinement: Confinement, command: list[str]) -> list[str] | None:
        options = self._options(confinement, [])
        return options and [*options, "--chdir", confinement.cwd, "--setenv", "TMPDIR", "/tmp", "--", *command]

    def init_command(self, confinement: Confinement) -> list[str] | None:
        options = self._options(confinement, [] if within(PYTHON, "/usr") else [PYTHON_PREFIX])
        return options and [*options, "--as-pid-1", "--chdir", "/", "--", PYTHON, "-I", "-S", "-B", "-c", START_INIT]

    def _options(self, confinement: Confinement, also_readable: list[str]) -> list[str] | None:
        if (program := self._find("bwrap")) is None:
            return None
        # What is in a writable folder can be read already, and must stay writable.
        needed = [path for path in also_readable if not any(within(path, folder) for folder in confinement.writable)]
        readable = [*confinement.readable, *needed, *filter(os.path.exists, STILL_NEEDED)]
        mounts, seals = _mounts(confinement, readable)
        # Neither --die-with-parent, which would kill a background child when the command ends, nor --new-session:
        # the keeper ends the tree, and has already given it a session with no terminal of the person's.
        return [
            *(program, "--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
            # Root with no capabilities may not map itself into a further user namespace. Any other user may.
            *(("--uid", NOT_ROOT) if confinement.nests and os.geteuid() == 0 else ()),
            *(*mounts, "--ro-bind", PACKAGE, f"{OWN_CODE}/deskhand", *seals),
        ]


def _mounts(confinement: Confinement, readable: list[str]) -> tuple[list[str], list[str]]:
    """Mounts from the outside in, so that the most specific rule for a path is the one on top; and what seals them."""
    named = (path for path in (*CLOSED, *confinement.closed) if os.path.isdir(path))
    closed = {os.path.realpath(path) if os.path.islink(path) else path for path in named} - {"/", "/tmp"}
    rules = dict.fromkeys(closed, "closed") | dict.fromkeys((*confinement.writable, *confinement.pinned), "writable")
    rules |= dict.fromkeys(readable, "readable") | dict.fromkeys((*confinement.masked, *_sockets()), "masked")
    links = dict(confinement.links)
    rules |= dict.fromkeys(links, "link")
    arguments, sealed = [], []
    # A mount point in a /tmp that outlives the command could be swapped for a link by an earlier command.
    crowded = any(within(path, "/tmp") for path, rule in rules.items() if rule != "masked")
    arguments += ["--tmpfs", "/tmp"] if crowded else ["--bind", confinement.temp, "/tmp"]
    rules.setdefault("/tmp", "private")
    above: list[tuple[str, str]] = [("/", rules.get("/", "readable"))]
    for path in sorted(rules, key=lambda path: path.split("/")):
        while not within(path, above[-1][0]):
            above.pop()
        rule, outer = rules[path], above[-1][1]
        if outer == "masked" or (rule == "masked" and outer in ("closed", "private")) or rule == outer == "readable":
            continue
        above.append((path, rule))
        if rule == "writable":
            arguments += ["--bind", path, path]
        elif rule == "link":
            arguments += ["--symlink", links[path], path] if outer == "closed" else []
        elif rule == "readable":
            arguments += ["--ro-bind-try", path, path]
        elif rule == "closed" or (rule == "masked" and os.path.isdir(path)):
            arguments += ["--perms", "0755" if rule == "closed" else "0000", "--tmpfs", path]
            sealed += ["--remount-ro", path]  # Or a write there would seem to work, and be lost.
        elif rule == "masked" and os.path.exists(path):
            arguments += ["--ro-bind", "/dev/null", path]  # Mounted without device access, so opening it is denied.
    return arguments, sealed


def _sockets() -> set[str]:
    """Socket files that something listens on. A read-only mount does not stop a connection to one."""
    found = set()
    with open("/proc/net/unix", "rb") as table:
        named = {os.fsdecode(line[line.index(b" /") + 1 : -1]) for line in table if b" /" in line}
    for path in named:
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                found.add(os.path.realpath(path))
    return found
