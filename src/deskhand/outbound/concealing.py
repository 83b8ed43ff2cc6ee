"""Finding saved secrets in text, however a site has spelled them, and putting their names in their place."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from html.entities import codepoint2name
from typing import Any

REFERENCE = re.compile(r"\{\{\s*secret:\s*([\w.-]{1,64})\s*\}\}")
"""What an agent writes."""
# The start of a secret is looked for where a text may have been cut: before an ellipsis, or at the end of a long one.
PIECE, CUT_LENGTH = 4, 100
PERCENT = "%(?:25){0,3}"
BACKSLASH = rf"(?:\\|{PERCENT}5c)"


def mask_of(name: str) -> str:
    return f"[secret:{name}]"


def _character(one: str) -> str:
    """Plain, or escaped as in an address, HTML, JSON or Markdown. One of those is often carried in another."""
    if one.isascii() and one.isalnum():
        return one
    units, named = one.encode("utf-16-be").hex(), codepoint2name.get(ord(one), "apos" if one == "'" else None)
    entities = "|".join(filter(None, (named, f"#0*{ord(one)}", f"#x0*{ord(one):x}")))
    forms = [
        "".join(f"{PERCENT}{byte:02x}" for byte in one.encode()),
        f"&(?:amp;){{0,3}}(?:{entities});",
        "".join(f"{BACKSLASH}u{units[at : at + 4]}" for at in range(0, len(units), 4)),
        *([r"\s+", r"\+", f"{PERCENT}2b", f"{BACKSLASH}[nrt]"] if one.isspace() else []),
        re.escape(one),
    ]
    return f"{BACKSLASH}{{0,3}}(?:{'|'.join(forms)})"


def _spelled(value: str) -> str:
    """Each escaping doubles the backslashes, so a run of them is taken as one."""
    pieces = re.findall(r"\\+|.", value, re.DOTALL)
    return "".join(
        f"(?:{BACKSLASH}|&#92;|&#x5c;){{1,{8 * len(one)}}}" if one[0] == "\\" else _character(one) for one in pieces
    )


def _encoded(value: str) -> Iterator[str]:
    """In hex, and at each of the three places that it can have in base64, as after a user's name."""
    yield (data := value.encode()).hex()
    for shift in range(3):
        whole = base64.b64encode(bytes(shift) + data).decode()
        if len(core := whole[(shift * 4 + 2) // 3 : (shift + len(data)) * 4 // 3]) >= 7:
            yield re.sub(r"[+/]", r"(?:[+/_-]|%2[bf])", core) + r"[\w+/-]?=*"


class Concealer:
    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        """Each is a name and a value."""
        self._secrets = sorted(set(secrets), key=lambda pair: -len(pair[1]))
        spelled = ("|".join([_spelled(value), *_encoded(value)]) for _, value in self._secrets)
        self._pattern = re.compile("|".join(f"({forms})" for forms in spelled), re.IGNORECASE)
        self.masks = {mask_of(name) for name, _ in self._secrets}

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def found(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each one's name, start and end."""
        for match in self._pattern.finditer(text) if self else ():
            yield self._secrets[(match.lastindex or 1) - 1][0], *match.span()

    def text(self, text: str) -> str:
        if not self:
            return text
        text = self._pattern.sub(lambda match: mask_of(self._secrets[(match.lastindex or 1) - 1][0]), text)
        *cut, last = text.split("…")
        return "…".join(
            [*map(self._without_start, cut), self._without_start(last) if len(last) >= CUT_LENGTH else last]
        )

    def _without_start(self, text: str) -> str:
        for name, value in self._secrets:
            tail = text[-len(value) :].lower()
            at = tail.find(value[:PIECE].lower())
            while at >= 0:
                if value.lower().startswith(tail[at:]):
                    return text[: at - len(tail)] + mask_of(name)
                at = tail.find(value[:PIECE].lower(), at + 1)
        return text

    def within(self, value: Any, spared: Collection[str] = ()) -> Any:
        """All the text in a result, but for that under the `spared` keys at its top."""
        if not self:
            return value
        if isinstance(value, dict):
            return {name: one if name in spared else self.within(one) for name, one in value.items()}
        if isinstance(value, list):
            return list(map(self.within, value))
        return self.text(value) if isinstance(value, str) else value
