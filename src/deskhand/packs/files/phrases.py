"""A phrase as someone types it, and as a document may hold it."""

import re
import unicodedata

# Word processors put the others in place of the first.
ALIKE = ("'\u2018\u2019", '"\u201c\u201d\u201e', "-\u2010\u2011", " \xa0\u202f", "\xb5\u03bc")
_CLASSES = {letter: f"[{letters}]" for letters in ALIKE for letter in letters}
_LOWERED = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))


def _either_form(letter: str) -> str:
    forms = dict.fromkeys(unicodedata.normalize(form, letter) for form in ("NFC", "NFD"))
    return _CLASSES.get(letter) or (re.escape(letter) if len(forms) == 1 else f"(?:{'|'.join(map(re.escape, forms))})")


def as_typed(phrase: str) -> str:
    """The pattern for an edit. read_file puts an empty line between paragraphs, so any number of breaks are alike."""
    lines = re.split(r"(?:\r?\n)+", unicodedata.normalize("NFC", phrase))
    return r"\n+".join("".join(map(_either_form, line)) for line in lines)


def as_printed(phrase: str) -> str:
    """The pattern for a search. A PDF breaks its lines anywhere, and inside words."""
    pieces = []
    for token in re.findall(r" +|[^\W\d]+|.", phrase, re.S):
        if token[0] == " ":
            pieces.append(r"(?:[^\S\n]+\n?|\n)[^\S\n]*")
        elif token in _LOWERED:
            pieces.append(f"[{token}{_LOWERED[token]}]")
        elif token[0].isalpha():
            pieces.append(r"(?:-\n|\xad)?".join([token[:2], *token[2:]]))
        else:
            pieces.append(_CLASSES.get(token, re.escape(token)) + r"\n?" * (token == "-"))
    return "".join(pieces)
