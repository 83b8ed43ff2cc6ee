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
from deskhand.workspace.toolchains import WITH_ADDRESSES

MASK = re.compile(r"\[secret:[\w.-]+:[0-9a-f]{4}\]")
SIZE_LIMIT, VALUE_LIMIT = 1024 * 1024, 5000
# A piece of a value, where output was cut, is masked from this length on.
PIECE = 12
_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.production")
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|KEY$|(^|_)(KEY|PASS|PWD?|PAT|SK|AUTH|CREDS|SALT|PIN)($|_)"
)
_ABOUT_A_SECRET = re.compile(
    r"PUBLIC|_(ISSUER|AUDIENCE|PROVIDER|TYPE|METHOD|MODE|ALGORITHM|HEADER|PREFIX|NAME|USER(NAME)?|HOST|DOMAIN|DIR|PATH|FILE"
    r"|TTL|EXPIR\w+|LIFETIME|LENGTH|ENABLED)$"
)
_SECRET_ADDRESS_NAME = re.compile(r"WEBHOOK|DSN|SECRET")
_NO_SECRET = re.compile(
    r"(?i)true|false|yes|no|on|off|null|none|\$\{?\w+\}?|[.~]?/[\w./-]*\.\w+|(?-i:[.~]?(/[a-z0-9_.-]+){2,})|<.*>"
)
# In an address, a connection string or a piece of JSON.
_INSIDE = re.compile(
    r"""://[^\s/:@]*:([^\s/@]+)@|[;?&{,\s]"?\w*(?:key|password|pwd|secret|token|sig)"?\s*[=:]\s*(?:"([^"]+)"|([^;&\s"]+))""",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/_=]{24,}")


def _is_secret(name: str, value: str) -> bool:
    if "PUBLIC" in name or _NO_SECRET.fullmatch(value):
        return False
    if is_shaped(value) or _ABOUT_A_SECRET.search(name):
        return is_shaped(value)
    if "://" in value:
        return bool(_SECRET_ADDRESS_NAME.search(name))
    is_count = value.isdigit() and not re.search(r"PASS(W\w*)?$|PIN$|PWD?$", name)
    return bool(_RANDOM.fullmatch(value) or (_SECRET_NAME.search(name) and not is_count))


def _stands_alone(secret: str) -> bool:
    """Whether it can be masked wherever it appears. An ordinary word is masked only beside its name."""
    return is_distinctive(secret) or (
        len(secret) >= 6 and not (secret.islower() and secret.isalpha()) and not secret.isdigit()
    )


def _parts_of(name: str, text: str) -> Iterator[tuple[str, str, str, str]]:
    for found in _INSIDE.finditer(text):
        start, end = found.span(found.lastindex or 0)
        if not _NO_SECRET.fullmatch(secret := text[start:end]):
            before, after = (":", "@") if found[1] else (text[found.start() + 1 : start], "")
            yield name, secret, *(("", "") if _stands_alone(secret) else (before, after))


def _found_in(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Each secret's name and value, with what must stand before and after a value that is an ordinary word."""
    from dotenv.parser import parse_stream

    # An old key that was commented out is still a key, and Docker Compose also takes a colon.
    plain = re.sub(r"(?m)^(\w+): ", r"\1= ", re.sub(r"(?m)^[ \t]*#[ \t]*(?=\w+=)", "", text))
    for binding in parse_stream(io.StringIO(plain)):
        if not (binding.key and (value := binding.value)):
            continue
        name, line = re.sub(r"[^\w.-]", "_", binding.key), binding.original.string
        typed = line.partition("=")[2].strip()
        if parts := list(_parts_of(name, typed.strip("'\""))):
            yield from parts
        elif _is_secret(name.upper(), value) and _stands_alone(value):
            quoted = re.match(r"""(["'])(.*)\1""", typed, re.DOTALL)
            # A shell reads on past a `#` or keeps a backslash, and tools show one line at a time.
            lines = (part for part in value.splitlines() if _stands_alone(part) and not part.startswith("-----"))
            yield from ((name, form, "", "") for form in {value, quoted[2] if quoted else value, *lines})
        elif _is_secret(name.upper(), value) and (at := line.find(value, line.index("="))) >= 0:
            before = line[line.index(binding.key) : at]
            yield from ((name, value, form, "") for form in {before, before.replace("= ", ": ")})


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
        """From those that are `.env` files, or a toolchain's configuration, and have changed."""
        for path in (path for path in paths if is_env_file(path) or path.endswith(WITH_ADDRESSES)):
            with contextlib.suppress(OSError, ToolError):
                status = os.stat(path)
                if self._seen.get(path) != (stamp := (status.st_ctime_ns, status.st_size)):
                    with descriptors.open_file(os.path.realpath(path)) as file:
                        text = _text(file.read(SIZE_LIMIT))
                    self._keep(_found_in(text) if is_env_file(path) else _parts_of("PASSWORD", text))
                    self._seen[path] = stamp

    def _keep(self, secrets: Iterable[tuple[str, str, str, str]]) -> None:
        with self._lock:
            found = dict(self._replacements)
            for name, value, before, after in secrets if len(found) < VALUE_LIMIT else ():
                mask = f"[secret:{name}:{self._hash('env', value)[:4]}]"
                self._values[mask] = value
                found.setdefault(before + value + after, before + mask + after)
                self._secrets.know(value, f"the value of {name}")
            self._replacements = dict(sorted(found.items(), key=lambda item: -len(item[0])))

    def masked_file(self, path: str, text: str) -> str:
        """Given all that a file holds or once held."""
        if is_env_file(path):
            self._keep(_found_in(text))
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
