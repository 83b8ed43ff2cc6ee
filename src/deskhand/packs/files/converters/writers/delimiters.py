"""Which sign parts the fields of a CSV text."""

import re
from collections import Counter

NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas"}
SAMPLED = 20_000
_DECIMAL = re.compile(r"\s*[-+]?[$€£¥]?\s?\d[\d. ]*,\d+\s?[^\d,]{0,4}|\s*-?[$€£¥]?\d{1,3}(,\d{3})+(\.\d+)?")


def _is_one_field(text: str) -> bool:
    """Its commas are those of a sentence or of a number."""
    return not re.search(r",(?! )", text) or bool(_DECIMAL.fullmatch(text))


def chosen(text: str) -> tuple[str, str]:
    """The delimiter, and a note if another would do as well."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text[:SAMPLED]).splitlines() if line.strip()]
    lines = (lines[:-1] or lines) if len(text) > SAMPLED else lines
    widths = {sign: Counter(line.count(sign) for line in lines if sign in line) for sign in NAMES}
    # How many rows have it, and how many of those agree on their length.
    fit = {sign: (counts.total(), max(counts.values(), default=0)) for sign, counts in widths.items()}
    other = max("\t;", key=fit.__getitem__)
    parts_most = fit[other][0] * 2 > len(lines) and any(re.search(f"{other}(?! )", line) for line in lines)
    if parts_most and all(_is_one_field(field) for line in lines for field in line.split(other)):
        return other, ""
    best, second, _ = sorted("\t,;", key=lambda sign: (fit[sign], sign == "\t", max(widths[sign], default=0)))[::-1]
    if not fit[best][0]:
        return ",", ""
    if fit[second] == fit[best]:
        doubt = f"{NAMES[second]} would fit too"
    elif best == "," and all(map(_DECIMAL.fullmatch, lines)):
        second, doubt = ";", "each line could be one number"
    else:
        return best, ""
    return best, f"It was split at {NAMES[best]}, but {doubt}. If that is wrong, begin with the line `sep={second}`."
