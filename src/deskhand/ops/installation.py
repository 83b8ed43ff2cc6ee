"""The folder that install.sh makes. Standard library only.

installation.json   where releases come from
release.pub         the pinned key. It is no setting, so no variable and no form can change it
versions/NAME/      one release: its manifest, source/, venv/ and launcher
current, previous   links into versions/. Replacing `current` is the whole of a switch
"""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from deskhand import daemon_connect
from deskhand.base import durability, origin
from deskhand.base.errors import Conflict, Invalid
from deskhand.base.state import State, new_id
from deskhand.ops import notes
from deskhand.ops.releases import MANIFEST, Manifest, altered, order

NAME = "deskhand"
LOCK = "update.lock"


@dataclass(frozen=True)
class Version:
    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    @property
    def launcher(self) -> Path:
        return self.folder / NAME

    @property
    def signed(self) -> bytes:
        return (self.folder / MANIFEST).read_bytes()

    @property
    def manifest(self) -> Manifest:
        return Manifest.parse(self.signed)

    def altered(self) -> list[str]:
        return altered(self.manifest, self.source)


class Installation:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)
        self.records = State(self.root)
        self.key_file = self.root / "release.pub"

    @classmethod
    def of_this_copy(cls) -> Self | None:
        return cls(root) if (root := daemon_connect.installation_root()) else None

    @property
    def key(self) -> str | None:
        """From its own line, or from the whole of a minisign.pub file."""
        words = self.key_file.read_text("utf-8-sig", "replace").split() if self.key_file.exists() else []
        return words[-1] if words else None

    @property
    def source(self) -> str:
        if not (record := notes.read(self.records, "installation")):
            path = self.root / daemon_connect.INSTALLATION
            raise Invalid(
                "damaged_record",
                f'{path} is damaged. Write {{"source": "FOLDER_OR_URL"}} in it, or run `deskhand update --source`.',
            )
        return str(record["source"])

    @property
    def launcher(self) -> Path:
        return self.root / "current" / NAME

    @property
    def repair_command(self) -> str:
        return origin.repair_command(self.root)

    @property
    def current(self) -> Version:
        return Version(self.root / (self.root / "current").readlink())

    @property
    def earlier(self) -> Version | None:
        """The older release that the current one replaced."""
        if not (link := self.root / "previous").exists():
            return None
        found = Version(self.root / link.readlink())
        return found if order(found.manifest.version) < order(self.current.manifest.version) else None

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        if (lock := daemon_connect.hold(str(self.root), LOCK)) is None:
            raise Conflict("update_running", "Deskhand is being installed or updated just now. Wait for that to end.")
        with open(lock, "rb"):
            yield

    def version(self, name: str) -> Version:
        return Version(self.root / "versions" / name)

    def fresh(self, number: str) -> Version:
        """A place that nothing has used. An environment holds its own path, so it is built where it will stay."""
        return self.version(new_id(number))

    def point(self, link: Literal["current", "previous"], version: Version) -> None:
        (draft := self.root / f".{link}").unlink(missing_ok=True)
        draft.symlink_to(version.folder.relative_to(self.root))
        draft.replace(self.root / link)
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            durability.sync(descriptor)
        finally:
            os.close(descriptor)

    def prune(self) -> None:
        """The version before the current one stays, for the relays and the tray that still run from it."""
        kept = {(self.root / link).resolve() for link in ("current", "previous")}
        for folder in (self.root / "versions").iterdir():
            if folder.resolve() not in kept:
                shutil.rmtree(folder, ignore_errors=True)


def command() -> list[str]:
    """What runs `deskhand` with no PATH, as a client launched from the Dock has, and still does after an update."""
    if installation := Installation.of_this_copy():
        return [str(installation.launcher)]
    script = Path(sys.executable).with_name(NAME)
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", NAME]
