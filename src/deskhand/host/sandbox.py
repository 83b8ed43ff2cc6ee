"""Having the operating system confine a command."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Confinement:
    """What one command may touch, as real paths. The rest of the system is readable and nothing else is writable."""

    cwd: str
    temp: str
    """A private folder for temporary files."""
    closed: tuple[str, ...] = ()
    """Folders, such as home, that are not there but for what `readable` and `writable` bring back."""
    readable: tuple[str, ...] = ()
    """Readable and never writable, even inside a writable folder."""
    writable: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    """Writable folders that cannot be renamed or removed, because a rule depends on where they are."""
    masked: tuple[str, ...] = ()
    """Unreadable, wherever they lie."""
    links: tuple[tuple[str, str], ...] = ()
    """Links in a closed folder that stay, with their targets."""
    proxy_port: int | None = None
    """The one loopback port that it may connect to."""
    ports: tuple[int, ...] = ()
    """Loopback ports on which it may be reached."""
    peers: tuple[int, ...] = ()
    """Loopback ports of its session's other jobs, to which it may connect."""
    throwaway: tuple[str, ...] = ()
    """Places in a closed folder where programs insist on writing. Where the system can, each is an empty folder."""
    masked_globs: tuple[str, ...] = ()
    """Unreadable too, where the system can judge a path by its name."""
    tasks: int = 0
    """The most processes and threads, where the system can count those of one sandbox."""
    terminal: bool = False
    nests: bool = False
    """It will try to start a sandbox of its own inside this one."""


class Sandbox(Protocol):
    @property
    def install_hint(self) -> str: ...

    @property
    def denial(self) -> str:
        """The system's words for a write that the sandbox refuses."""

    @property
    def warm_up(self) -> list[str] | None:
        """A command to run once outside, which fills a cache that programs inside can only read."""

    @property
    def own_network(self) -> bool:
        """Whether a command gets a loopback of its own. Connections then cross on a socket to its init."""

    @property
    def has_init(self) -> bool:
        """Whether commands are started by a process that stays in the sandbox, and not each by `wrap`."""

    @property
    def binds_files(self) -> bool:
        """Whether a rule holds to the file that was at a path, and so lapses when that is replaced from outside."""

    def wrap(self, confinement: Confinement, command: list[str]) -> list[str] | None:
        """The command line that runs a command confined, or None if the sandbox's program is missing."""

    def init_command(self, confinement: Confinement) -> list[str] | None:
        """The command line that runs that process, or None if the sandbox's program is missing."""

    def joining(self, init_command: list[str]) -> list[str]:
        """The same, but on the loopback of another sandbox, which it is given as its descriptor 3."""
