# ruff: noqa: RUF001
"""Typography for Chinese and Japanese prose. Korean sets spaces and punctuation as Latin text does, and is left."""

import re
import unicodedata
from collections.abc import Callable

from deskhand.packs.documents.settings import DocumentSettings
from deskhand.packs.documents.text import prose

_CJK = (
    r"\u2e80-\u2fdf\u3005\u3007\u3041-\u3096\u3099-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3105-\u312f\u31f0-\u31ff"
    r"\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
_LATIN = rf"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f{prose.WORDLIKE}"
_CLOSING, _OPENING, _MARKS = "）】」』》", "（【「『《", "，。！？：；、"
_WIDE = str.maketrans(",.!?:;", "，。！？：；")
_HAS_CJK = re.compile(f"[{_CJK}]")
REPEATS = 3


def _spacing(text: str) -> str:
    return re.sub(f"(?<=[{_CJK}])(?=[{_LATIN}])|(?<=[{_LATIN}])(?=[{_CJK}])", " ", text)


def _punctuation(text: str) -> str:
    marks = "(?:[!?]+|[,;]|(?<!:):(?![:=/\\\\]))"
    # A dot before a letter starts a name or an ending, as in .NET, and one beside another is part of an ellipsis.
    stop = rf"\.(?! ?\.|[{_LATIN}])"
    touching = f"(?<=[{_CJK}{_CLOSING}])(?:{marks}|{stop})|(?<=[^\\s!?]){marks}(?=[{_CJK}])"
    # After a quotation, unless the sentence around it is a Latin one.
    touching += f"|(?<=[{_CJK}{_MARKS}][”’])(?:{marks}|{stop})(?! *[{_LATIN}])"
    return re.sub(touching, lambda found: found[0].translate(_WIDE), text)


def _width(text: str) -> str:
    return re.sub("[０-９Ａ-Ｚａ-ｚ]+", lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _around_cjk(pattern: str, opening: str, closing: str, text: str) -> str:
    return re.sub(pattern, lambda found: opening + found[1] + closing if _HAS_CJK.search(found[1]) else found[0], text)


def _brackets(text: str) -> str:
    text = _around_cjk(r"\(([^()\n]+)\)", "（", "）", text)
    return _around_cjk(rf"\[([^\[\]\n{prose.OPAQUE}]+)\]", "【", "】", text)


def _dashes(text: str) -> str:
    side = f"[{_CJK}{_CLOSING}{_OPENING}]"
    # Before a Latin word it may be an option, as in --force.
    return re.sub(f"(?<={side}) ?--(?![->{_LATIN}])(?: (?=\\S))?|(?<=[{_LATIN}]) ?-- ?(?={side})", "——", text)


def _quotes(text: str, marks: str) -> str:
    """A mark that follows a Latin letter or a digit opens nothing: it is an apostrophe or a prime."""

    def paired(found: re.Match[str]) -> str:
        near = found.string[max(found.start() - 1, 0) : found.end() + 1]
        pair = marks[:2] if found[0][0] == '"' else marks[2:]
        return pair[0] + found[1] + pair[1] if _HAS_CJK.search(near) else found[0]

    text = re.sub(rf'(?<![{_LATIN}])"([^"\n]+)"', paired, text)
    return re.sub(rf"(?<![{_LATIN}])'((?:[^'\n]|(?<=[A-Za-z])'(?=[A-Za-z]))+)'(?![{_LATIN}])", paired, text)


def _ellipses(text: str) -> str:
    return re.sub(r"\.(?: \.){2,}", "...", text)


def _repeats(text: str) -> str:
    return re.sub(rf"([！？。])\1{{{REPEATS},}}", r"\1" * REPEATS, text)


def _spaces(text: str) -> str:
    """Not at the ends of a line, where they indent or break it, nor beside the bar of a table."""
    word = f"[{_CJK}{_LATIN}]"
    text = re.sub(f"(?<=[{_CJK}]) {{2,}}(?={word})|(?<={word}) {{2,}}(?=[{_CJK}])", " ", text)
    wide = f"[{_MARKS}{_CLOSING}{_OPENING}]"
    return re.sub(f"(?<={wide}) +(?={word}|{wide})|(?<={word}) +(?={wide})", "", text)


def transformed(text: str, kind: str, settings: DocumentSettings) -> str:
    steps: list[Callable[[str], str]] = [_spacing] if kind == "cjk-spacing" else [_punctuation]
    if kind == "cjk-format":
        marks = "“”‘’" if settings.cjk_quotes == "curly" else "「」『』"
        rules: dict[str, Callable[[str], str]] = {
            "width": _width,
            "ellipses": _ellipses,
            "brackets": _brackets,
            "quotes": lambda text: _quotes(text, marks),
            "dashes": _dashes,
            "punctuation": _punctuation,
            "repeats": _repeats,
            "spaces": _spaces,
            "spacing": _spacing,
        }
        steps = [rule for name, rule in rules.items() if name not in settings.cjk_skip]

    def in_turn(block: str) -> str:
        for step in steps:
            block = step(block)
        return block

    return prose.rewritten(text, in_turn, _HAS_CJK)
