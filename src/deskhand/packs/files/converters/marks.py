"""How formatting that changes the meaning is shown in text."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

SYMBOL_FONTS = {name.lower(): name for name in ("Symbol", "Webdings", "Wingdings", "Wingdings 2", "Wingdings 3")}
_LOWERED = str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋")


def raised(text: str) -> str:
    return _inside(text, "^{}" if re.fullmatch(r"[-+\u2212]?\w+|\W+", text.strip()) else "^({})")


def lowered(text: str) -> str:
    return text.translate(_LOWERED) if re.fullmatch(r"[-+0-9\s]+", text) else _inside(text, "_({})")


def struck(text: str) -> str:
    return _inside(text, "~~{}~~")


def labelled(label: str, text: str) -> str:
    return f"[{label}: {text}]" if text else ""


def _inside(text: str, form: str) -> str:
    core = text.strip()
    return text.replace(core, form.format(core), 1) if core else text


def in_font(text: str, font: str | None) -> str:
    """A symbol font draws other letters than it is given: its m is µ."""
    if (name := SYMBOL_FONTS.get((font or "").strip("'\"").lower())) is None:
        return text
    from mammoth.docx.dingbats import dingbats

    codes = (code - 0xF000 if 0xF000 <= code <= 0xF0FF else code for code in map(ord, text))
    return "".join(chr(dingbats.get((name, code), code)) for code in codes)


class Look(NamedTuple):
    struck: bool = False
    shift: float = 0
    """Above the line if positive, and below it if negative."""
    label: str = ""
    """Such as "deleted" or "hidden"."""

    def on(self, text: str) -> str:
        text = raised(text) if self.shift > 0 else lowered(text) if self.shift < 0 else text
        text = struck(text) if self.struck else text
        return labelled(self.label, text) if self.label else text


def joined(runs: Iterable[tuple[Look, str]]) -> str:
    """Programs split text into runs at will, so neighbours that look alike are marked as one."""
    groups = itertools.groupby((run for run in runs if run[1]), lambda run: run[0])
    return "".join(look.on("".join(text for _, text in group)) for look, group in groups)


def table(rows: list[list[str]]) -> str:
    width = max(map(len, rows), default=0)
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] + [""] * (width - len(row)) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [*cells[:1], ["---"] * width, *cells[1:]]) if width else ""
