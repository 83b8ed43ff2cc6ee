"""Reading and writing `settings.toml`, with the environment laid over it."""

import difflib
import fcntl
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pydantic import ValidationError, create_model

from deskhand import daemon_connect
from deskhand.base import variable_families
from deskhand.base.errors import Invalid, Refused, SuggestedSetting
from deskhand.base.lookalikes import explained
from deskhand.base.manifest import manifests
from deskhand.base.settings import Settings, extras_of, fields
from deskhand.base.state import State, replace_file
from deskhand.base.text import shorten

PROBLEMS_SHOWN = 10
_SECTIONS = [manifest.find(reference) for manifest in manifests() for reference in manifest.settings]
_TABLES: dict[str, Any] = {section.key: (section, section()) for section in _SECTIONS}
AllSettings: type[Settings] = create_model("Settings", __base__=Settings, **_TABLES)
"""With every pack's section."""
FIELDS = MappingProxyType({key: field for key, field, _ in fields(AllSettings)})
OTHER_VARIABLES = MappingProxyType({key: name for key in FIELDS if (name := extras_of(FIELDS[key]).variable)})
"""Mac MCP's names, so that an environment written for it works unchanged."""


class BrokenSettings(Refused):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__("invalid_settings", f"The settings in {path} cannot be used: {problem}")


def variables(key: str) -> list[str]:
    """The environment variables that override a setting, strongest first."""
    own = "DESKHAND_" + key.upper().replace(".", "__")
    return [own, OTHER_VARIABLES[key]] if key in OTHER_VARIABLES else [own]


VARIABLES = tuple(name for key in FIELDS for name in variables(key))


def _default(key: str) -> Any:
    """A section may hold named copies of itself, as in `section.profiles.NAME.key`."""
    general, parts = key, key.split(".")
    if len(parts) == 4 and parts[0] in _TABLES and isinstance(getattr(_TABLES[parts[0]][1], parts[1], None), dict):
        general = f"{parts[0]}.{parts[3]}"
    if general not in FIELDS:
        raise Invalid("unknown_setting", _unknown(key))
    return FIELDS[general].default


def value_of(settings: Settings, key: str) -> Any:
    try:
        return settings.value(known(key))
    except KeyError:  # A named copy that the file does not have yet.
        return _default(key)


def known(key: str) -> str:
    _default(key)
    return key


def parse(key: str, text: str) -> Any:
    """A value typed as text, read as its setting's type. A list is written as in TOML, or with commas between."""
    default = _default(key)
    if isinstance(default, list):
        if not text.lstrip().startswith("["):
            return [part.strip() for part in re.split(r",(?![^{]*})", text) if part.strip()]  # Not in a glob's braces.
        try:
            return tomllib.loads(f"list = {text}")["list"]
        except (ValueError, RecursionError):
            raise Invalid("invalid_setting", f'{key}: write a list as ["a", "b"] or as a,b.') from None
    return int(text) if type(default) is int and re.fullmatch(r"\s*\d{1,100}\s*", text) else text


class SettingsFile:
    def __init__(self, state: State, environment: Mapping[str, str] = os.environ) -> None:
        self._state = state
        self.path = state.settings
        given = variable_families.overrides(environment) | {
            key: (name, text)
            for key in FIELDS
            for name in reversed(variables(key))
            if (text := environment.get(name, "")).strip()
        }
        self.overridden = {key: name for key, (name, _) in given.items()}
        self._overrides = {key: text for key, (_, text) in given.items()}
        self._cached: tuple[bytes, Settings] | None = None

    def current(self) -> Settings:
        """The settings as they are now. The bytes are compared, because a quick edit can keep its size and time."""
        data = self._read()
        if (cached := self._cached) is None or cached[0] != data:
            try:
                tree = tomllib.loads(data.decode("utf-8-sig"))
                for key, text in self._overrides.items():
                    _place(tree, key, parse(key, text))
                self._cached = cached = data, AllSettings.model_validate(tree)
            except ValidationError as error:
                raise BrokenSettings(self.path, _problems(error, self.overridden)) from None
            except UnicodeDecodeError:
                raise BrokenSettings(self.path, "the file is not UTF-8. Save it as UTF-8.") from None
            except RecursionError:
                raise BrokenSettings(self.path, "its brackets nest too deeply.") from None
            except (ValueError, Invalid) as error:
                raise BrokenSettings(self.path, explained(error, data.decode("utf-8-sig"))) from None
        return cached[1]

    def or_defaults(self) -> Settings:
        """For what must go on working while the file is broken. The defaults allow nothing."""
        try:
            return self.current()
        except BrokenSettings:
            return AllSettings()

    def last_good(self) -> Settings:
        """For limits such as retention, which must not fall back to their defaults over a typing mistake."""
        settings = self.or_defaults()
        return self._cached[1] if self._cached else settings

    def changed(self, changes: Mapping[str, Any]) -> Settings:
        """The settings as they would be with these values. Nothing is written."""
        tree = (now := self.current()).model_dump()
        for key, value in changes.items():
            _place(tree, known(key), value)
        try:
            settings = AllSettings.model_validate(tree)
        except ValidationError as error:
            raise Invalid("invalid_setting", _problems(error, {})) from None
        for key in changes:
            if (name := self.overridden.get(key)) and value_of(settings, key) != value_of(now, key):
                raise Invalid("setting_overridden", f"{key} is set by {name}. Change that variable.")
        return settings

    def set(self, key: str, value: Any) -> None:
        self._update(key, lambda _: value)

    def add(self, key: str, entry: str) -> None:
        self._update(self.list_key(key), lambda held: held if entry in _entries(key, held) else [*held, entry])

    def remove(self, key: str, entry: str) -> None:
        self._update(self.list_key(key), lambda held: [other for other in _entries(key, held) if other != entry])

    def open(self, suggestion: SuggestedSetting) -> None:
        if name := self.overridden.get(suggestion.key):
            raise Invalid("setting_overridden", f"{suggestion.key} is set by {name}. Change that variable and restart.")
        if isinstance(suggestion.value, bool):
            self.set(suggestion.key, suggestion.value)
        else:
            self.add(suggestion.key, suggestion.value)

    def list_key(self, key: str) -> str:
        if not isinstance(_default(key), list):
            raise Invalid("invalid_setting", f"{key} is not a list. Use `deskhand config set`.")
        return key

    def _read(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:
                return file.readall()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise BrokenSettings(self.path, f"{error.strerror}.") from None

    def _update(self, key: str, change: Callable[[Any], Any]) -> None:
        """Check and write one value. Comments and order survive, and so does another key's fault."""
        import tomlkit

        known(key)
        with open(daemon_connect.open_private(str(self._state.folder), "settings.lock"), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                document = tomlkit.parse(self._read().decode("utf-8-sig"))
            except ValueError as error:
                raise BrokenSettings(self.path, f"{error}. Mend the file by hand.") from None
            section, _, name = key.rpartition(".")
            held = _table(document, section).get(name)
            _place(alone := {}, key, change(_default(key) if held is None else _plain(held)))  # type: ignore[var-annotated]
            try:
                value = AllSettings.model_validate(alone).value(key)
            except ValidationError as error:
                raise Invalid("invalid_setting", _problems(error, {})) from None
            _require_sensible(key, value, _plain(held))
            if isinstance(held, list) and isinstance(value, list):  # In place, so that comments inside it survive.
                for entry in [entry for entry in held if entry not in value]:
                    held.remove(entry)
                held.extend(entry for entry in value if entry not in held)
            if not isinstance(held, list) or held != value:
                _place(document, key, value)
            replace_file(self.path.resolve(), tomlkit.dumps(document).encode())


def _require_sensible(key: str, value: Any, held: Any) -> None:
    """Checked only as a value is set, so that a file which holds such a one still opens."""
    has_own_floor = key in FIELDS and any(hasattr(rule, "ge") for rule in FIELDS[key].metadata)
    if type(value) is int and value < 0 and not has_own_floor:
        raise Invalid("invalid_setting", f"{key} cannot be below 0.")
    if key in ("workspaces", "shell.readable"):
        seen: dict[str, str] = {}
        for entry in value:
            first = seen.setdefault(os.path.realpath(os.path.expanduser(entry)), entry)
            if first != entry and not (isinstance(held, list) and first in held and entry in held):
                raise Invalid("invalid_setting", f"{entry} is the same folder as {first}, which {key} already has.")


def _plain(value: Any) -> Any:
    return value.unwrap() if hasattr(value, "unwrap") else value


def _entries(key: str, held: Any) -> list[Any]:
    if not isinstance(held, list):
        raise Invalid("invalid_setting", f'{key} must be a list, written as ["a", "b"]. Use `deskhand config set`.')
    return held


def _table(tree: MutableMapping[str, Any], section: str) -> MutableMapping[str, Any]:
    for name in filter(None, section.split(".")):
        if name not in tree:
            tree[name] = {}
        if not isinstance(tree := tree[name], MutableMapping):
            raise Invalid("invalid_setting", f"{section} must be a table, written as [{section}].")
    return tree


def _place(tree: MutableMapping[str, Any], key: str, value: Any) -> None:
    section, _, name = key.rpartition(".")
    _table(tree, section)[name] = value


def _unknown(key: str) -> str:
    name = key.rpartition(".")[2]
    if name != key and name in FIELDS:
        return f"{key} is not a setting. Move `{name}` above the first [section]."
    close = difflib.get_close_matches(key, FIELDS, 1)
    return f"{key} is not a setting." + (f" Did you mean {close[0]}?" if close else "")


def _problems(error: ValidationError, overridden: Mapping[str, str]) -> str:
    def sentence(problem: Mapping[str, Any]) -> str:
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            return _unknown(key)
        source = f" (from {overridden[key]})" if key in overridden else ""
        if problem["type"] == "value_error":
            return f"{key}{source}: {problem['ctx']['error']}."
        if problem["type"] == "string_pattern_mismatch":
            return f"{key}{source}: {shorten(repr(problem['input']), 200)} holds a character that it cannot have."
        if side := {"greater_than_equal": "at least", "less_than_equal": "at most"}.get(problem["type"]):
            [bound] = problem["ctx"].values()
            return f"{key}{source} must be {side} {bound}, not {shorten(str(problem['input']), 200)}."
        if problem["type"].startswith(("int_", "float_")):
            kind = "whole number" if problem["type"].startswith("int_") else "number"
            return f"{key}{source} takes a {kind}, not {shorten(json.dumps(problem['input'], default=str), 200)}."
        return f"{key}{source}: {problem['msg']}, not {shorten(json.dumps(problem['input'], default=str), 200)}."

    more = error.error_count() - PROBLEMS_SHOWN
    return " ".join([*map(sentence, error.errors()[:PROBLEMS_SHOWN]), *[f"There are {more:,} more."] * (more > 0)])
