"""The folder in which one agent's provider keeps its configuration and its conversation. All of it blocks.

The person's own folder is not used. It names other MCP servers, with their tokens, and what is written there is run
later outside the sandbox. The agent can write in this one, so no link in it is ever followed.
"""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.base.settings import MIB
from deskhand.base.state import new_id, replace_file
from deskhand.workspace import descriptors

_RENEWABLE = re.compile(r"token|refresh|access|expir", re.IGNORECASE)


class Home:
    def __init__(self, path: str) -> None:
        self.path = path
        self._lent: dict[str, tuple[Path, bytes]] = {}

    def folder(self, name: str) -> str:
        path = self.path
        for part in filter(None, name.split("/")):
            with descriptors.parent_of(path := f"{path}/{part}") as (above, _), contextlib.suppress(FileExistsError):
                os.mkdir(part, 0o700, dir_fd=above)
        with descriptors.parent_of(f"{path}/-"):
            return path

    def put(self, name: str, content: str | bytes) -> str:
        self.folder(os.path.dirname(name))
        with descriptors.parent_of(path := f"{self.path}/{name}") as (above, last):
            flags, draft = os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_id(".draft")
            with open(os.open(draft, flags, 0o600, dir_fd=above), "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
            os.rename(draft, last, src_dir_fd=above, dst_dir_fd=above)
        return path

    def lend(self, name: str, login: Path) -> None:
        """Give the provider a copy of a login, for as long as it runs."""
        with contextlib.suppress(FileNotFoundError):
            self.put(name, content := login.read_bytes())
            self._lent[name] = login, content

    def keep_in_step(self) -> None:
        """A refresh token works once, so whoever renews it must pass the new one on, or the others are logged out."""
        for name, (login, agreed) in list(self._lent.items()):
            with contextlib.suppress(OSError, ToolError, ValueError, RecursionError):
                if login.read_bytes() != agreed:
                    self.lend(name, login)
                    continue
                with descriptors.open_file(f"{self.path}/{name}") as file:
                    copy = file.read(MIB)
                if copy != agreed and _is_renewal(json.loads(agreed), json.loads(copy)):
                    replace_file(login.resolve(), copy)
                    self._lent[name] = login, copy

    def take_back(self) -> None:
        self.keep_in_step()
        for name in self._lent:
            with contextlib.suppress(OSError, ToolError), descriptors.parent_of(f"{self.path}/{name}") as (above, last):
                os.unlink(last, dir_fd=above)
        self._lent = {}


def _is_renewal(old: Any, new: Any, key: str = "") -> bool:
    """Whether only tokens and their dates differ. Anything else could make the person's own program run something."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_is_renewal(old.get(name), new.get(name), name) for name in {*old, *new})
    plain = not isinstance(old, dict | list) and not isinstance(new, dict | list)
    return bool(old == new or (plain and _RENEWABLE.search(key)))
