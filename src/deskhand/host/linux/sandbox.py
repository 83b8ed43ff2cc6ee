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
# The request gives the user namespace that owns a network's.
JOIN_NETWORK = """import ctypes, fcntl, os, sys
for namespace in (fcntl.ioctl(3, 0xB701), 3):
    if ctypes.CDLL(None).setns(namespace, 0):
        sys.exit("It could not join its session's network.")
    os.close(namespace)
os.execv(sys.argv[1], sys.argv[1:])"""
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
NOT_ROOT = "65534"


class Bubblewrap:
    own_network = binds_files = has_init = True
    denial, warm_up = "Read-only file system", None

    def __init__(self, find: Finder) -> None:
        self._find = find

    @property
    def install_hint(self) -> str:
        if self._find("bwrap") is None:
            return (
                "Install bubblewrap (`sudo apt install bubblewrap`, `sudo dnf install bubblewrap`). "
                "If it is installed, it lies in a workspace, from where Deskhand runs nothing."
            )
        with contextlib.suppress(OSError):
            if APPARMOR_SWITCH.read_text().strip() == "1":
                return (
                    "AppArmor forbids bubblewrap its user namespaces. Load Ubuntu's profile for it: `sudo apt install "
                    "apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
                    "/etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
                )
        return (
            "Bubblewrap needs user namespaces. Check that `sysctl user.max_user_namespaces` is not 0, and that "
            "Deskhand is not itself in a container or sandbox that forbids them."
        )

    def wrap(self, confinement: Confinement, command: list[str]) -> list[str] | None:
        options = self._options(confinement, [])
        return options and [*options, "--chdir", confinement.cwd, "--setenv", "TMPDIR", "/tmp", "--", *command]

    def init_command(self, confinement: Confinement) -> list[str] | None:
        options = self._options(confinement, [] if within(PYTHON, "/usr") else [PYTHON_PREFIX])
        return options and [
            *options,
            "--as-pid-1",
            "--chdir",
            "/",
            "--",
            PYTHON,
            "-I",
            "-S",
            "-B",
            "-c",
            START_INIT,
            str(confinement.tasks),
        ]

    def joining(self, init_command: list[str]) -> list[str]:
        """In the namespace that owns the other's network this user is root, so it must be given its own ids back."""
        program, unshare, *rest = init_command
        ids = ("--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid()))
        return [PYTHON, "-I", "-S", "-B", "-c", JOIN_NETWORK, program, unshare, "--share-net", *ids, *rest]

    def _options(self, confinement: Confinement, also_readable: list[str]) -> list[str] | None:
        if (program := self._find("bwrap")) is None:
            return None
        # What is in a writable folder can be read already, and must stay writable.
        needed = [path for path in also_readable if not any(within(path, folder) for folder in confinement.writable)]
        readable = [*confinement.readable, *needed, *filter(os.path.exists, STILL_NEEDED)]
        mounts, seals = _mounts(confinement, readable)
        # Neither --die-with-parent, which would kill a background child when the command ends, nor --new-session:
        # the reaper ends the tree, and has already given it a session with no terminal of the person's.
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
    rules |= {path: "throwaway" for path in confinement.throwaway if rules.get(path, "masked") == "masked"}
    arguments, sealed = ["--bind", confinement.temp, "/tmp"], []
    # Its /tmp outlives a command, which could swap a mount point there for a link. So only the first level lies in it.
    for name in {path.split("/")[2] for path, rule in rules.items() if path.startswith("/tmp/") and rule != "masked"}:
        rules.setdefault(f"/tmp/{name}", "closed")
        if os.path.islink(point := f"{confinement.temp}/{name}") or os.path.isfile(point):
            os.unlink(point)
    rules.setdefault("/tmp", "private")
    above: list[tuple[str, str]] = [("/", rules.get("/", "readable"))]
    for path in sorted(rules, key=lambda path: path.split("/")):
        while not within(path, above[-1][0]):
            above.pop()
        rule, outer = rules[path], above[-1][1]
        if (
            outer == "masked"
            or (rule == "masked" and outer in ("closed", "private", "throwaway"))
            or rule == outer == "readable"
        ):
            continue
        if rule == "throwaway" and outer != "closed":
            rule = "masked" if path in confinement.masked else outer
        above.append((path, rule))
        if rule == "writable":
            arguments += ["--bind", path, path]
        elif rule == "throwaway":
            arguments += ["--tmpfs", path]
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
