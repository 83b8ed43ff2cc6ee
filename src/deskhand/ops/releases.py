"""What a release is, and the checks that it must pass. Standard library only, because the installer uses it.

A release is `release.json`, its minisign signature, and one archive. The manifest holds the hashes of the archive, of
each file and of all earlier manifests, so one signature vouches for the code, its locked dependencies and its lineage.
"""

import hashlib
import io
import json
import os
import re
import sys
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from deskhand.base.errors import Refused, Retry

MANIFEST, SIGNATURE = "release.json", "release.json.minisig"
PRODUCT, FORMAT = "deskhand", 1
MANIFEST_LIMIT, ARCHIVE_LIMIT = 8 << 20, 128 << 20


def untrusted(message: str) -> Refused:
    return Refused("release_untrusted", message, retry=Retry.NEVER_RETRY)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def order(version: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+\.\d+\.\d+", version, re.ASCII):
        raise untrusted(f"{version!r} is not a release's version, which is three numbers such as 1.2.0.")
    return tuple(map(int, version.split(".")))


@dataclass(frozen=True)
class Entry:
    sha256: str
    size: int
    executable: bool = False

    @classmethod
    def of(cls, data: bytes, *, executable: bool = False) -> Self:
        return cls(sha256(data), len(data), executable)


@dataclass(frozen=True)
class Manifest:
    version: str
    python: str
    """The oldest that it runs on."""
    archive: Entry
    files: dict[str, Entry]
    ancestors: dict[str, str]
    """The SHA-256 of each earlier release's manifest, by version."""

    @property
    def archive_name(self) -> str:
        return f"{PRODUCT}-{self.version}.tar.gz"

    def encoded(self) -> bytes:
        return json.dumps({"product": PRODUCT, "format": FORMAT} | asdict(self), indent=1).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Of bytes whose signature has been checked. Keys that a later release adds at the top are passed over."""
        try:
            given = json.loads(data)
            if (given["product"], given["format"]) != (PRODUCT, FORMAT):
                raise untrusted(f"{MANIFEST} is not a Deskhand release in a format that this version knows.")
            files = {name: Entry(**entry) for name, entry in given["files"].items()}
            manifest = cls(given["version"], given["python"], Entry(**given["archive"]), files, given["ancestors"])
            if max(map(order, manifest.ancestors), default=()) >= order(manifest.version):
                raise untrusted(f"{manifest.version} claims to descend from a release that is not older.")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise untrusted(f"{MANIFEST} is malformed ({error!r}).") from None
        if odd := [name for name in files if {"", ".", ".."} & set(name.split("/")) or not name.isprintable()]:
            raise untrusted(f"{MANIFEST} lists {odd[0]!r}, which is not a plain path inside the release.")
        if manifest.archive.size > ARCHIVE_LIMIT:
            raise untrusted(f"{manifest.archive_name} is over {ARCHIVE_LIMIT >> 20} MiB.")
        return manifest


def require_signature(data: bytes, signature: bytes, key: str) -> None:
    from deskhand.base import minisign

    try:
        minisign.verify(data, signature, key)
    except ValueError:
        raise untrusted(f"{MANIFEST} was not signed with the pinned key, or was changed afterwards.") from None


def is_newer(offered: bytes, installed: bytes) -> bool:
    """False for the very release that is installed. Raises for any other that does not descend from it."""
    if offered == installed:
        return False
    new, old = Manifest.parse(offered), Manifest.parse(installed)
    if order(new.version) < order(old.version):
        raise untrusted(f"The source offers {new.version}, which is older than the installed {old.version}.")
    if new.ancestors.get(old.version) != sha256(installed):
        raise untrusted(f"The source's {new.version} does not descend from the {old.version} that is installed.")
    return True


def require_python(manifest: Manifest) -> None:
    if sys.version_info[:2] < tuple(map(int, manifest.python.split("."))):
        raise Refused("python_too_old", f"Deskhand {manifest.version} needs Python {manifest.python} or later.")


def contents(manifest: Manifest, archive: bytes) -> dict[str, bytes]:
    """The files of a release, by their paths. All is checked here, in memory, before anything is written."""
    import tarfile

    name, found = manifest.archive_name, {}
    if Entry.of(archive) != manifest.archive:
        raise untrusted(f"{name} is not the archive that was signed: its SHA-256 differs.")
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            for member in tar:
                entry = manifest.files.get(member.name)
                if not (entry and member.isreg() and (file := tar.extractfile(member))):
                    raise untrusted(f"{name} holds {member.name!r}, which is not one of the files that were signed.")
                found[member.name] = data = file.read(entry.size + 1)
                if Entry.of(data, executable=bool(member.mode & 0o100)) != entry:
                    raise untrusted(f"{member.name} in {name} is not the file that was signed.")
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise untrusted(f"{name} is not a sound archive: {error}.") from None
    if missing := manifest.files.keys() - found.keys():
        raise untrusted(f"{name} lacks {min(missing)}.")
    return found


def unpack(manifest: Manifest, files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        mode = 0o755 if manifest.files[name].executable else 0o644
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)


def altered(manifest: Manifest, folder: Path) -> list[str]:
    """The files of an unpacked release that are no longer as they were signed."""
    return [
        name
        for name, entry in manifest.files.items()
        if not (path := folder / name).is_file() or sha256(path.read_bytes()) != entry.sha256
    ]
