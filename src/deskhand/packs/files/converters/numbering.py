"""The numbers that Word prints before clauses and the items of lists."""

import re
from collections import defaultdict
from typing import Any

from deskhand.packs.files.converters.package import attribute, value

ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def by(name: str, parent: Any, tag: str) -> dict[str, Any]:
    return {} if parent is None else {attribute(child, name): child for child in parent.iterfind("{*}" + tag)}


def numeral(number: int, form: str) -> str:
    if form.endswith("Letter") and 0 < number < 800:
        shown = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and 0 < number < 100:
        shown = ROMAN[number // 10].translate(str.maketrans("ivx", "xlc")) + ROMAN[number % 10]
    else:
        shown = {"decimalZero": f"{number:02}", "none": ""}.get(form, str(number))
    return shown.upper() if form.startswith("upper") else shown


class Numbering:
    """Word stores no clause's number, only how to count. In HTML each list would start again at 1."""

    def __init__(self, definitions: Any, styles: Any) -> None:
        self._lists, self._schemes = by("numId", definitions, "num"), by("abstractNumId", definitions, "abstractNum")
        self._styles = by("styleId", styles, "style")
        self._counts: dict[Any, dict[int, int]] = defaultdict(dict)
        self._restarted: set[Any] = set()

    def _inherited(self, paragraph: Any, name: str) -> Any:
        holders = [paragraph]
        style = self._styles.get(value(paragraph, "pPr/pStyle"))
        while style is not None and style not in holders:
            holders.append(style)
            style = self._styles.get(value(style, "basedOn"))
        return next(filter(None, (value(holder, f"pPr/numPr/{name}") for holder in holders)), None)

    def label(self, paragraph: Any) -> str | None:
        """Counts the paragraph, so it is asked once for each, in order."""
        listed = self._lists.get(self._inherited(paragraph, "numId"))
        scheme = self._schemes.get(value(listed, "abstractNumId"))
        if linked := value(scheme, "numStyleLink"):
            scheme = next((other for other in self._schemes.values() if value(other, "styleLink") == linked), None)
        depth = int(self._inherited(paragraph, "ilvl") or 0)
        levels, overrides = by("ilvl", scheme, "lvl"), by("ilvl", listed, "lvlOverride")
        for override in overrides.values():
            levels |= by("ilvl", override, "lvl")
        if (level := levels.get(str(depth))) is None:
            return None
        counts = {above: count for above, count in self._counts[scheme].items() if above <= depth}
        self._counts[scheme] = counts
        override = overrides.get(str(depth))
        if (restart := value(override, "startOverride")) and override not in self._restarted:
            self._restarted.add(override)
            counts[depth] = int(restart) - 1
        for above in range(depth + 1):
            counts.setdefault(above, int(value(levels.get(str(above)), "start") or 0) - (above == depth))
        counts[depth] += 1

        def counted(found: re.Match[str]) -> str:
            place = int(found[1]) - 1
            form = value(levels.get(str(place)), "numFmt") if level.find("{*}isLgl") is None else None
            return numeral(counts.get(place, 1), form or "decimal")

        return (
            None if value(level, "numFmt") == "bullet" else re.sub("%([1-9])", counted, value(level, "lvlText") or "")
        )
