"""Recognising secrets: to ask before one is sent anywhere, and to keep them out of every record."""

import base64
import binascii
import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import unquote, unquote_plus

MASK = "[secret]"
REMEMBERED = 500
SHORTEST = 8
LAYERS = 3

# Shapes that their issuers give to keys, so that they can be told at a glance.
_SHAPES = (
    (
        "a private key",
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]{20,})*+"
        r"(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]+(?=(?:\s|\\[rn])+-----END))?",
    ),
    ("a Deskhand token", r"dh_[A-Za-z0-9_-]{40,}"),
    ("an AWS key", r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    ("a GitLab token", r"glpat-[\w-]{20,}"),
    (
        "an API key",
        r"s(?<![A-Za-z0-9]s)k-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}|gsk_\w{30,}|xai-[A-Za-z0-9]{30,}|hf_[A-Za-z]{30,}",
    ),
    ("a Google key", r"AIza[\w-]{35}|ya29\.[\w-]{30,}"),
    ("a Slack token", r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("a Stripe key", r"sk_(?:live|test)_\w{16,}|rk_live_\w{16,}"),
    ("a package registry token", r"npm_[A-Za-z0-9]{36}|pypi-[\w-]{50,}"),
    ("a signed token", r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,}"),
)
_SHAPED = re.compile("|".join(f"({shape})" for _, shape in _SHAPES), re.ASCII)
_NAMES = r"passw(?:or)?d|passphrase|secret|token|api[_-]?key|(?:access|private|secret)[_-]?key"
# A value beside a telling name. It must hold a digit and end where a literal would, or source code would be
# full of them.
_NAMED = re.compile(
    rf"""(?:(?:{_NAMES})\\?["']?[ \t]{{0,4}}[:=][ \t]{{0,4}}\\?["']?|--(?:{_NAMES})[ ]"""
    r"|\bbearer[ ]|authorization:[ ]basic[ ])"
    r"(?=[\w+/=.~!@#%^*-]{0,500}\d)([\w+/~!@#%^*-][\w+/=.~!@#%^*-]{7,500}+)(?![(\[])"
    r"|://[^\s/:@]{1,100}:([^\s/@$`]{3,200})@",
    re.IGNORECASE | re.ASCII,
)
# Names of tokens that only say where a listing goes on.
_BOOKMARK = re.compile(r"(?:page|next|continuation|sync|cursor|max|progress)[_-]?$", re.IGNORECASE)
_TELLING = ("passw", "passphrase", "secret", "token", "key", "bearer", "basic", "://")
_SECRET_VARIABLE = re.compile(rf"(?:{_NAMES}|_key)$", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}(?:\r?\n[A-Za-z0-9+/_-]{4,})*")
# Without slashes first, so that a secret in a URL's path does not take the host with it.
_ENCODED_RUNS = (re.compile(r"[\w+%~-]{12,}=*"), re.compile(r"[\w+/%~-]{12,}=*"))
_HEX = re.compile(r"(?:[0-9a-fA-F]{2}){8,}")


def _named(text: str) -> Iterator[re.Match[str]]:
    lowered = text.lower()
    if any(word in lowered for word in _TELLING):
        for found in _NAMED.finditer(text):
            before = text[max(found.start() - 14, 0) : found.start()]
            is_name = found[0].startswith("secret:") and before.rstrip().endswith(("{{", "["))  # Of a saved secret.
            if not (is_name or _BOOKMARK.search(before)):
                yield found


def is_shaped(text: str) -> bool:
    return bool(_SHAPED.search(text))


def is_distinctive(value: str) -> bool:
    """Whether a value may be looked for on its own. A password such as "postgres" is in too much ordinary text."""
    return len(value) >= SHORTEST and not re.fullmatch(r"[A-Za-z_-]{,15}|[~.]?/.*", value)


def _unwrapped(text: str) -> str:
    """All that the text would be if any part of it were URL-, base64- or hex-encoded."""
    pieces = list({unquote(text), unquote_plus(text)} - {text})
    for run in _BASE64.findall(text):
        plain = run.translate(str.maketrans("-_", "+/", "\r\n"))
        # The run may begin with letters that are no part of the encoding, as in a URL's path.
        for start in range(4):
            with contextlib.suppress(binascii.Error):
                part = plain[start:]
                pieces.append(base64.b64decode(part[: -1 if len(part) % 4 == 1 else None] + "==").decode("latin-1"))
    pieces += [bytes.fromhex(run).decode("latin-1") for run in _HEX.findall(text)]
    return "\0".join(pieces)


class Secrets:
    """Known secrets are Deskhand's own, the environment's, and those that an agent has read. They stay in memory."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._own: dict[str, str] = {}
        self._read: dict[str, None] = {}
        self._lock = threading.Lock()
        self.without_saved: Callable[[str], str] = str
        """Masks those that the person has saved for sites."""
        for name, value in environment.items():
            if _SECRET_VARIABLE.search(name):
                self.know(value, f"the value of {name}")

    def know(self, value: str, what: str) -> None:
        if is_distinctive(value):
            self._own = self._own | {value: what}

    def learn_from(self, text: str) -> None:
        """Remember passwords and keys in what an agent has just read, to know them again with no name beside them."""
        for found in _named(text):
            if is_distinctive(value := found[found.lastindex or 0]):
                with self._lock:
                    self._read = dict.fromkeys([*self._read, value][-REMEMBERED:])

    def find(self, texts: Iterable[str]) -> str | None:
        """What kind of secret the texts hold, plainly or encoded. Never the secret itself."""
        text = "\0".join(texts)
        for _ in range(LAYERS):
            if kind := self._find_plain(text):
                return kind
            text = _unwrapped(text)
        return None

    def _find_plain(self, text: str) -> str | None:
        if own := next((what for value, what in self._own.items() if value in text), None):
            return own
        if shaped := _SHAPED.search(text):
            return _SHAPES[(shaped.lastindex or 1) - 1][0]
        if any(value in text for value in self._read):
            return "a password or key that an agent read on this computer"
        return "what looks like a password or key" if any(_named(text)) else None

    def mask_keys(self, text: str) -> str:
        """For a command that the person is to judge, where a mask could hide what it does. Only what cannot be a path
        or a program goes: a key of an issuer's shape, and Deskhand's own secrets.
        """
        for value in self._own:
            text = text.replace(value, MASK) if re.fullmatch(r"[\w-]{20,}", value) else text
        return _SHAPED.sub(lambda found: MASK if re.fullmatch(r"[\w.-]+", found[0]) else found[0], text)

    def mask(self, text: str) -> str:
        """The text without its secrets. Only the secret goes: what stands around it must stay readable to judge."""
        text = self.without_saved(text)
        for value in (*self._own, *self._read):
            text = text.replace(value, MASK)
        text = _SHAPED.sub(MASK, text)
        for found in reversed(list(_named(text))):
            start, end = found.span(found.lastindex or 0)
            text = text[:start] + MASK + text[end:]
        for encoded in _ENCODED_RUNS:
            text = encoded.sub(lambda run: MASK if self.find([run[0]]) else run[0], text)
        return text
