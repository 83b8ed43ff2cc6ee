"""What draws on a workbook's cells besides formulas: the lists of drop-downs, and the figures that charts keep."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from deskhand.packs.files.converters.package import Package, child, children, sibling_of
from deskhand.packs.files.converters.sheets import numbers
from deskhand.packs.files.converters.sheets.addresses import Area, address

Place = tuple[int, int]
Values = Callable[[str, Place], Any]
"""A cell's number or text, by its sheet. None if it is empty or a formula."""
LONGEST_LIST, CHOICES_SHOWN = 10_000, 10


def _source(reference: str, own: str = "") -> tuple[str, Area] | None:
    sheet, _, cells = reference.strip().rpartition("!")
    name = sheet.removeprefix("'").removesuffix("'").replace("''", "'") or own
    return (name, area) if (area := Area.of(cells)) else None


def _text(held: Any) -> str:
    return held if isinstance(held, str) else numbers.plain(held)


def _choices(listed: str, sheet: str, values: Values) -> list[str]:
    """Empty if they cannot be told without calculating."""
    if listed.startswith('"'):
        return [choice.strip() for choice in listed[1:-1].replace('""', '"').split(",")]
    if not (source := _source(listed, sheet)) or source[1].size > LONGEST_LIST:
        return []
    return [_text(held) for place in source[1].cells() if (held := values(source[0], place)) is not None]


def outside_lists(book: Any, root: Any, sheet: str, changed: set[Place], values: Values) -> Iterator[str]:
    """`book` and `root` are the XML of the workbook and of the sheet."""
    names = {one.get("name").casefold(): one.text or "" for one in children(book, "definedNames/definedName")}
    for rule in root.iter("{*}dataValidation"):
        if rule.get("type") != "list" or (formula := child(rule, "formula1")) is None:
            continue
        areas = filter(None, map(Area.of, (rule.get("sqref") or rule.findtext("{*}sqref", "")).split()))
        near = ((area, area.cells() if area.size < len(changed) else changed) for area in areas)
        places = sorted({one for area, some in near for one in some if one in changed and area.holds(*one)})
        listed = "".join(formula.itertext()).strip()
        if places and (choices := _choices(names.get(listed.casefold(), listed), sheet, values)):
            allowed = {choice.casefold() for choice in choices}
            held = ((place, values(sheet, place)) for place in places)
            if odd := [place for place, one in held if one is not None and _text(one).casefold() not in allowed]:
                more = f" and {len(odd) - 1:,} more" * (len(odd) > 1)
                shown = ", ".join(choices[:CHOICES_SHOWN]) + ", …" * (len(choices) > CHOICES_SHOWN)
                yield f"Set, but not in the drop-down's list ({shown[:300]}): {address(*odd[0])}{more}."


def _refresh(cache: Any, area: Area, held: dict[Place, Any]) -> None:
    points = {int(point.get("idx")): point for point in children(cache, "pt")}
    for point in points.values():
        cache.remove(point)
    for (row, column), one in held.items():
        points.pop(index := row - area.top + column - area.left, None)
        if one is not None and not (isinstance(one, str) and cache.tag.endswith("numCache")):
            points[index] = sibling_of(cache, "pt", idx=str(index))
            points[index].append(figure := sibling_of(cache, "v"))
            figure.text = _text(one)
    at = len(cache) - len(children(cache, "extLst"))
    cache[at:at] = [points[index] for index in sorted(points)]


def refresh_charts(package: Package, changed: dict[str, set[Place]], values: Values) -> None:
    """A preview draws a chart from the copy of its cells that it keeps. A result that is not known is left out."""
    for part in filter(re.compile(r"xl/charts/chart[^/]*\.xml").fullmatch, package.names()):
        for cache in list(package.xml(part).iter("{*}numCache", "{*}strCache", "{*}multiLvlStrCache")):
            pieces = re.findall(r"(?:'[^']*'|[^,()'])+", cache.getparent().findtext("{*}f", ""))
            sources = [source for source in map(_source, pieces) if source]
            held = {
                place: values(sheet, place)
                for sheet, area in sources
                for place in changed.get(sheet, ())
                if area.holds(*place)
            }
            if not held:
                continue
            area = sources[0][1]
            if len(sources) == 1 and "multi" not in cache.tag and (area.top == area.bottom or area.left == area.right):
                _refresh(cache, area, held)
            else:  # A spreadsheet program makes it again.
                cache.getparent().remove(cache)
            package.keep(part)
