"""The state folder: where each thing lives in it, and how files there stay private."""

import contextlib
import fcntl
import hmac
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from deskhand import daemon_connect
from deskhand.base import durability
from deskhand.base.errors import ToolError


def replace_file(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Write a whole file so that a reader, or a crash, sees the old bytes or the new."""
    descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            durability.barrier(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(5)}"


class State:
    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or daemon_connect.state_folder())
        self.settings = self.folder / "settings.toml"
        self.database = self.folder / "deskhand.db"

    def create(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)

    def subfolder(self, name: str) -> Path:
        (path := self.folder / name).mkdir(0o700, exist_ok=True)
        return path

    def read(self, name: str) -> dict[str, Any]:
        """One of the small JSON records, or an empty one."""
        try:
            record = json.loads((path := self.folder / f"{name}.json").read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise ToolError("damaged_record", f"{path} is damaged. Put back a copy of it, or move it away.")
        return record

    def write(self, name: str, record: dict[str, Any]) -> None:
        replace_file(self.folder / f"{name}.json", json.dumps(record).encode())

    @contextlib.contextmanager
    def changing(self, name: str) -> Iterator[dict[str, Any]]:
        """A record to change in place. Those who do so take turns, in any process, so none undoes another's change."""
        with open(daemon_connect.open_private(str(self.folder), f"{name}.lock"), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (record := self.read(name))
            self.write(name, record)

    def flag(self, name: str) -> bool:
        return (self.folder / name).exists()

    def set_flag(self, name: str, raised: bool) -> None:
        if raised:
            replace_file(self.folder / name, b"")
        else:
            (self.folder / name).unlink(missing_ok=True)

    @cached_property
    def control_token(self) -> str:
        return self._secret("control-token")

    @cached_property
    def _hash_key(self) -> bytes:
        return self._secret("hash-key").encode()

    def keyed_hash(self, *parts: Any) -> str:
        """A fingerprint that says nothing about its parts to anyone without this installation's key."""
        return hmac.digest(self._hash_key, json.dumps(parts, sort_keys=True, default=str).encode(), "sha256").hex()

    def _secret(self, name: str) -> str:
        path = self.folder / name
        if not path.exists():
            replace_file(draft := self.folder / new_id(name), secrets.token_urlsafe(32).encode())
            with contextlib.suppress(FileExistsError):  # Of two processes that get here together, the first wins.
                os.link(draft, path)
            draft.unlink()
        if not (secret := _sound(path.read_bytes())):  # An empty control token would match a request that has none.
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if not (secret := _sound(file.read())):
                    file.truncate(file.seek(0))
                    file.write((secret := secrets.token_urlsafe(32)).encode())
        return secret


def _sound(data: bytes) -> str:
    """Empty unless it is a whole secret."""
    text = data.decode("utf-8-sig", "replace").strip()
    return text if re.fullmatch(r"[!-~]{16,}", text) else ""
