"""The secret values in projects' `.env` files. Commands use them; a model is shown a mask such as `[secret:NAME:3fa1]`.

The last part is a keyed hash, so that a mask which is written back stands for one value and no other.
"""

import contextlib
import io
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from deskhand.base.errors import Invalid, ToolError
from deskhand.base.text import Encoding
from deskhand.outbound.secrets import MASK as PLAIN_MASK
from deskhand.outbound.secrets import Secrets, is_distinctive, is_shaped
from deskhand.workspace import descriptors
from deskhand.workspace.protected import is_env_file

MASK = re.compile(r"\[secret:[\w.-]+:[0-9a-f]{4}\]")
SIZE_LIMIT, VALUE_LIMIT = 1024 * 1024, 5000
# A piece of a value, where output was cut, is masked from this length on.
PIECE = 12
_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.production")
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PWD|PAT|AUTH|SALT|PIN)($|_)")
_SECRET_ADDRESS_NAME = re.compile(r"WEBHOOK|DSN|SECRET")
_NO_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|null|none|\$\{?\w+\}?|[.~]?/[\w./-]*\.\w+|<.*>")
_ADDRESS_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/_=]{24,}")


def _secret_in(name: str, value: str) -> str | None:
    """The value, or that part of it which is secret."""
    if password := _ADDRESS_PASSWORD.search(value):
        return None if _NO_SECRET.fullmatch(password[1]) else password[1]
    if "PUBLIC" in name or not value or _NO_SECRET.fullmatch(value):
        return None
    if is_shaped(value) or _RANDOM.fullmatch(value):
        return value
    if "://" in value:
        return (
            value
            if _SECRET_ADDRESS_NAME.search(name) or re.search(r"(?i)[?&]\w*(key|token|password)=", value)
            else None
        )
    is_count = value.isdigit() and not re.search(r"PASS(W\w*)?$|PIN$|PWD$", name)
    return value if _SECRET_NAME.search(name) and not is_count else None


def _found_in(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Each secret's name and value, with what must stand before and after a value that is an ordinary word."""
    from dotenv.parser import parse_stream

    # An old key that was commented out is still a key.
    for binding in parse_stream(io.StringIO(re.sub(r"(?m)^[ \t]*#[ \t]*(?=\w+=)", "", text))):
        if not (binding.key and binding.value and (secret := _secret_in(binding.key.upper(), binding.value))):
            continue
        name, typed = re.sub(r"[^\w.-]", "_", binding.key), binding.original.string.partition("=")[2].strip()
        if secret != binding.value:
            yield name, secret, *(("", "") if is_distinctive(secret) else (":", "@"))
        elif not is_distinctive(secret):
            start = binding.original.string.index(binding.key)
            if (at := binding.original.string.find(secret, start + len(binding.key))) >= 0:
                yield name, secret, binding.original.string[start:at], ""
        else:
            quoted = re.match(r"""(["'])(.*)\1""", typed, re.DOTALL)
            # A shell reads on past a `#` or keeps a backslash, and tools show one line at a time.
            forms = {secret, quoted[2] if quoted else secret, *secret.splitlines()}
            yield from (
                (name, form, "", "")
                for form in forms
                if (is_distinctive(form) and not form.startswith("-----")) or "\n" in form
            )


class EnvSecrets:
    """They stay in memory."""

    def __init__(self, secrets: Secrets, keyed_hash: Callable[..., str]) -> None:
        self._secrets, self._hash, self._lock = secrets, keyed_hash, threading.Lock()
        self._seen: dict[str, tuple[int, int]] = {}
        self._replacements: dict[str, str] = {}
        """Longest first."""
        self._values: dict[str, str] = {}

    def look_in(self, folders: Iterable[str]) -> None:
        self.learn(f"{folder}/{name}" for folder in folders for name in _USUAL_NAMES)

    def learn(self, paths: Iterable[str]) -> None:
        """From those that are `.env` files and have changed."""
        for path in filter(is_env_file, paths):
            with contextlib.suppress(OSError, ToolError):
                status = os.stat(path)
                if self._seen.get(path) != (stamp := (status.st_ctime_ns, status.st_size)):
                    with descriptors.open_file(os.path.realpath(path)) as file:
                        self.learn_from(_text(file.read(SIZE_LIMIT)))
                    self._seen[path] = stamp

    def learn_from(self, text: str) -> None:
        with self._lock:
            found = dict(self._replacements)
            for name, value, before, after in _found_in(text) if len(found) < VALUE_LIMIT else ():
                mask = f"[secret:{name}:{self._hash('env', value)[:4]}]"
                self._values[mask] = value
                found.setdefault(before + value + after, before + mask + after)
                self._secrets.know(value, f"the value of {name}")
            self._replacements = dict(sorted(found.items(), key=lambda item: -len(item[0])))

    def masked_file(self, path: str, text: str) -> str:
        """Given all that a file holds or once held."""
        if is_env_file(path):
            self.learn_from(text)
        return str(self.masked(text))

    def masked(self, value: Any) -> Any:
        """Text, or all the text in a result."""
        if not self._replacements:
            return value
        if isinstance(value, dict):
            return {
                name: self._output(one) if name in ("stdout", "stderr") else self.masked(one)
                for name, one in value.items()
            }
        if isinstance(value, list):
            return list(map(self.masked, value))
        for secret, mask in self._replacements.items() if isinstance(value, str) else ():
            value = value.replace(secret, mask)
        return value

    def _output(self, text: Any) -> Any:
        """Long output is cut, perhaps through a value."""
        text = self.masked(text)
        for secret in self._replacements if isinstance(text, str) else ():
            if len(secret) > PIECE and secret[:PIECE] in text and not re.search(r"[=:]", secret[:PIECE]):
                text = _without_start_of(secret, text, PLAIN_MASK)
            if len(secret) > PIECE and secret[-PIECE:] in text:
                text = _without_start_of(secret[::-1], text[::-1], PLAIN_MASK[::-1])[::-1]
        return text

    def unmasked(self, path: str, text: str) -> str:
        """Text for a file, with each mask replaced by the value that the file holds for it."""
        if not MASK.search(text):
            return text
        self.learn([path])
        try:
            with descriptors.open_file(path) as file:
                held = _text(file.read(16 * SIZE_LIMIT))
        except FileNotFoundError:
            held = ""

        def value_of(found: re.Match[str]) -> str:
            if (value := self._values.get(found[0])) and value in held:
                return value
            if found[0] in held:
                return found[0]
            raise refusal(found[0])

        return MASK.sub(value_of, text)


def _without_start_of(secret: str, text: str, mask: str) -> str:
    kept, *others = text.split(secret[:PIECE])
    for rest in others:
        pairs = enumerate(zip(rest, secret[PIECE:], strict=False))
        kept += mask + rest[next((at for at, (a, b) in pairs if a != b), len(secret) - PIECE) :]
    return kept


def refusal(mask: str) -> Invalid:
    return Invalid(
        "masked_value",
        f"{mask} is a mask, not the value. It can only be written back, with write_file or edit_file, to a file that "
        "holds the value now. A command can use the value by loading the .env file.",
    )


def _text(data: bytes) -> str:
    encoding = Encoding.of(data)
    return data[len(encoding.mark) :].decode(encoding.codec, "replace")
