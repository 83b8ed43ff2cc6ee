"""A client's configuration file. Only one entry changes; a file that cannot be read is never written."""

import codecs
import re
import stat
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deskhand.base.errors import Invalid
from deskhand.base.lookalikes import explained
from deskhand.base.state import replace_file
from deskhand.ops import jsonc

NAME = "deskhand"


class Unreadable(Invalid):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(
            "config_unreadable", f"{path} cannot be read, so it was left alone: {reason}. Mend it or move it."
        )
        self.path = path


class ClientFile:
    def __init__(self, path: Path, section: str, name: str = NAME) -> None:
        self._name = name
        self.path, self._section, self._toml = path, section, path.suffix == ".toml"
        try:
            self._data = path.read_bytes() if path.exists() else b""
            self._text = self._data.decode("utf-8-sig")
            self.tree = self._parse(self._text)
        except UnicodeDecodeError:
            raise Unreadable(path, "it is not UTF-8") from None
        except ValueError as error:
            raise Unreadable(path, explained(error, self._text)) from None
        except (OSError, RecursionError) as error:
            raise Unreadable(path, str(error)) from None
        if not isinstance(self.tree, dict) or not isinstance(self.tree.get(section) or {}, dict):
            raise Unreadable(path, f"`{section}` is not a table")

    def read_again(self) -> "ClientFile":
        return ClientFile(self.path, self._section, self._name)

    def _parse(self, text: str) -> Any:
        return tomllib.loads(text) if self._toml else jsonc.loads(text)

    @property
    def entries(self) -> dict[str, Any]:
        return dict(self.tree.get(self._section) or {})

    @property
    def value(self) -> Any:
        return self.entries.get(self._name)

    @property
    def entry(self) -> dict[str, Any] | None:
        return entry if (entry := self.value) is None or isinstance(entry, dict) else {}

    @property
    def source(self) -> str:
        """The entry as it is written, with the comments inside it. Empty for one that is not in tables of its own."""
        if not self._toml:
            return jsonc.source(self._text, self._section, self._name)
        return "".join(found[0] for found in self._tables.finditer(self._text.replace("\r\n", "\n"))).lstrip("\n")

    @property
    def _tables(self) -> re.Pattern[str]:
        header = rf"^\n?[ \t]*\[{self._section}\.([\"']?){re.escape(self._name)}\1(?:\.[^\]\n]+)?\].*\n?"
        return re.compile(header + r"(?:(?:[ \t]*(?:#.*)?\r?\n)*+[ \t]*[^\s#\[].*\n?)*", re.MULTILINE)

    def save(self, entry: Any, *, is_secret: bool = True, source: str = "") -> None:
        """Write the entry, or remove it. `source` is how it was once written."""
        if entry == self.value:
            return
        text = next((text for text in self._edits(entry, source) if self._is_faithful(text, entry)), None)
        if text is None:
            raise Unreadable(self.path, "its layout cannot be kept while changing the entry")
        real = self.path.resolve()  # A link into someone's dot-files stays a link.
        real.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600
        mark = codecs.BOM_UTF8 if self._data.startswith(codecs.BOM_UTF8) else b""
        # With a token in it, the file must not be for others to read. On a Mac, every user is in its group.
        replace_file(real, mark + text.encode(), mode & 0o700 if entry and is_secret else mode)

    def _is_faithful(self, text: str, entry: Any) -> bool:
        try:
            return self._apart(self._parse(text)) == (entry, self._apart(self.tree)[1])
        except (ValueError, RecursionError):
            return False

    def _apart(self, tree: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The entry, and everything else."""
        servers = dict(tree.get(self._section) or {})
        return servers.pop(self._name, None), tree | {self._section: servers}

    def _edits(self, entry: Any, source: str) -> Iterator[str]:
        """The file's new text, in each way that it could be written, the gentlest first."""
        if self._toml:
            crlf = "\r\n" in self._text and "\n" not in self._text.replace("\r\n", "")
            for text in self._toml_edits(self._text.replace("\r\n", "\n") if crlf else self._text, entry, source):
                yield text.replace("\n", "\r\n") if crlf else text
        elif entry is None:
            yield jsonc.remove(self._text, self._section, self._name)
        else:
            if source:
                yield jsonc.put_source(self._text, self._section, self._name, source)
            if isinstance(entry, list) and isinstance(self.value, list):
                yield jsonc.put_items(self._text, self._section, self._name, entry)
            yield jsonc.put(self._text, self._section, self._name, entry)

    def _toml_edits(self, text: str, entry: Any, source: str) -> Iterator[str]:
        import tomlkit.exceptions

        # tomlkit counts the comments above a table as part of the table before, so it would move or delete them.
        if entry is None:
            yield self._tables.sub("", text)
        elif self.value is None:
            for tables in filter(None, (source, tomlkit.dumps({self._section: {self._name: entry}}))):
                yield text + ("\n" if text.endswith("\n") else "\n\n" * bool(text)) + tables
        try:
            document: Any = tomlkit.parse(text)
        except tomlkit.exceptions.TOMLKitError:  # It takes less than tomllib does.
            return
        if self._section not in document:
            document[self._section] = tomlkit.table(is_super_table=True)
        servers = document[self._section]
        if entry is None:
            del servers[self._name]
        elif isinstance(servers.get(self._name), dict):
            for key in self.entry.keys() - entry.keys() if self.entry else ():
                del servers[self._name][key]
            servers[self._name].update(
                {key: value for key, value in entry.items() if (self.entry or {}).get(key) != value}
            )
        else:
            servers[self._name] = entry
        yield tomlkit.dumps(document)
