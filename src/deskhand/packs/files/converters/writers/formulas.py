"""Formulas as a workbook stores them, and which of them an edit makes stale. Nothing here calculates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.package import children
from deskhand.packs.files.converters.sheets.addresses import Area
from deskhand.packs.files.converters.sheets.xlsx import Workbook

LENGTH = 8192
# Functions that came after Excel 2007 are stored with a prefix, and are #NAME? without it.
PREFIXES = dict.fromkeys(("FILTER", "SORT"), "_xlfn._xlws.") | dict.fromkeys(
    """ACOT ACOTH AGGREGATE ARABIC ARRAYTOTEXT BASE BETA.DIST BETA.INV BINOM.DIST BINOM.INV BITAND BITLSHIFT BITOR
    BITRSHIFT BITXOR CEILING.MATH CEILING.PRECISE CHISQ.DIST CHISQ.DIST.RT CHISQ.INV CHISQ.INV.RT CHISQ.TEST CHOOSECOLS
    CHOOSEROWS COMBINA CONCAT CONFIDENCE.NORM CONFIDENCE.T COT COTH COVARIANCE.P COVARIANCE.S CSC CSCH DAYS DECIMAL DROP
    EXPAND EXPON.DIST F.DIST F.DIST.RT F.INV F.INV.RT F.TEST FLOOR.MATH FLOOR.PRECISE FORECAST.ETS FORECAST.LINEAR
    FORMULATEXT GAMMA GAMMA.DIST GAMMA.INV GAUSS HSTACK HYPGEOM.DIST IFNA IFS ISFORMULA ISOWEEKNUM LOGNORM.DIST
    LOGNORM.INV MAXIFS MINIFS MODE.MULT MODE.SNGL MUNIT NEGBINOM.DIST NORM.DIST NORM.INV NORM.S.DIST NORM.S.INV
    NUMBERVALUE PDURATION PERCENTILE.EXC PERCENTILE.INC PERCENTRANK.EXC PERCENTRANK.INC PERMUTATIONA PHI POISSON.DIST
    QUARTILE.EXC QUARTILE.INC RANDARRAY RANK.AVG RANK.EQ REGEXEXTRACT REGEXREPLACE REGEXTEST RRI SEC SECH SEQUENCE SHEET
    SHEETS SKEW.P SORTBY STDEV.P STDEV.S SWITCH T.DIST T.DIST.2T T.DIST.RT T.INV T.INV.2T T.TEST TAKE TEXTAFTER
    TEXTBEFORE TEXTJOIN TEXTSPLIT TOCOL TOROW UNICHAR UNICODE UNIQUE VALUETOTEXT VAR.P VAR.S VSTACK WEIBULL.DIST
    WRAPCOLS WRAPROWS XLOOKUP XMATCH XOR Z.TEST""".split(),  # noqa: SIM905
    "_xlfn.",
)
# What these read cannot be told from their text.
INDIRECT = ("INDIRECT", "OFFSET", "CELL", "ANCHORARRAY")
# The fewest and the most arguments of the common functions.
ARGUMENTS = {
    name: limits
    for limits, names in {
        (0, 0): "FALSE NA NOW PI RAND TODAY TRUE",
        (0, 1): "COLUMN ROW SHEET SHEETS",
        (1, 1): "ABS DAY EXP INT ISBLANK ISERROR ISNUMBER ISTEXT LEN LN LOWER MONTH NOT SQRT TRIM UPPER VALUE YEAR",
        (1, 2): "LEFT LOG RIGHT",
        (2, 2): "COUNTIF EDATE EOMONTH IFERROR IFNA MOD POWER ROUND ROUNDDOWN ROUNDUP TEXT",
        (2, 3): "AVERAGEIF FIND IF MATCH SEARCH SUMIF",
        (2, 4): "INDEX",
        (2, 255): "CHOOSE COUNTIFS IFS SUBTOTAL",
        (3, 3): "DATE MID TIME",
        (3, 4): "HLOOKUP SUBSTITUTE VLOOKUP",
        (3, 6): "XLOOKUP",
        (3, 255): "AVERAGEIFS MAXIFS MINIFS SUMIFS TEXTJOIN",
    }.items()
    for name in names.split()
}
# These make one value of many.
AGGREGATES = set(
    """AND AVERAGE CONCAT COUNT COUNTA INDEX LARGE MATCH MAX MEDIAN MIN OR PERCENTILE PRODUCT QUARTILE SMALL STDEV
    STDEV.P STDEV.S SUM SUMSQ TEXTJOIN VAR VAR.P VAR.S XLOOKUP XMATCH""".split()  # noqa: SIM905
)
# These take one value, so a range in them means each of its cells.
OF_ONE_VALUE = {name for name, limits in ARGUMENTS.items() if limits in ((1, 1), (1, 2))}
OF_ONE_VALUE |= {"IF", "IFERROR", "IFNA", "MOD", "POWER", "ROUND", "TEXT", "FIND", "SEARCH", "MID", "SUBSTITUTE", "ROW"}
_QUOTED = r"""(?P<text>"(?:[^"]|"")*")|(?P<columns>\[(?:[^\[\]']|'.|\[(?:[^\]']|'.)*\])*\])"""
_SHEET = r"(?:(?P<sheet>'(?:[^']|'')+'|[\w.]+(?::[\w.]+)?)!)?"
_CELL = r"\$?[A-Za-z]{1,3}\$?\d+"
_AREA = rf"(?P<area>{_CELL}(?::{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?\d+:\$?\d+)(?![\w.(!\[])"
_TOKEN = re.compile(
    rf"{_QUOTED}|(?!{_CELL}:){_SHEET}(?:{_AREA}|(?P<name>[\w.\\]+)(?P<call>\()?)|(?P<range>{_CELL}(?::{_CELL})?)|(?P<other>\S)"
)


def _is_reference(token: re.Match[str]) -> bool:
    name = token["name"] or ""
    is_name = re.match(r"[^\W\d]", name) and not token["call"] and name.upper() not in ("TRUE", "FALSE")
    return bool(token["area"] or token["range"] or token["columns"] or is_name)


def _tokens(text: str) -> list[re.Match[str]]:
    """An array of constants or an error counts as one number."""

    def simple(found: re.Match[str]) -> str:
        return "0" if found["constant"] else found[0]

    constant = r"""\{(?:[^{}"]|"[^"]*")*\}|(?:[\w.]+!)?#[A-Za-z][A-Za-z/0]*[!?]?"""
    return list(
        _TOKEN.finditer(
            re.sub(rf"{_QUOTED}|'(?:[^']|'')+'!(?!#)|(?P<constant>(?:'[^']+'!)?(?:{constant}))", simple, text)
        )
    )


def _miscounted(name: str, count: int) -> bool:
    from openpyxl.utils import FORMULAE

    fewest, most = ARGUMENTS.get(name, (name in FORMULAE or name in AGGREGATES, 255))
    return not fewest <= count <= most


def _slip(text: str) -> str:
    """What is wrong with the order of its parts, if anything."""
    calls: list[tuple[str, int]] = []  # Each open bracket's function, and its commas so far.
    last = None
    for token in _tokens(text):
        sign, name = token["other"], (token["name"] or "").upper()
        follows_value = last is not None and (last["other"] in (")", "%") or not (last["other"] or last["call"]))
        if last and follows_value and sign in (None, "("):
            is_apart = token.start() > last.end()
            overlap = is_apart and (_is_reference(last) or last["other"] == ")") and (_is_reference(token) or sign)
            if not (overlap or token["columns"] or (last["columns"] and not is_apart)):
                return f"lacks an operator before {token[0]}"
        if token["call"] and name != "LOG10" and re.fullmatch(rf"[\d.].*|{_CELL}", name):
            return f"lacks an operator after {name}"
        if token["call"] or sign == "(":
            calls.append((name, 0))
        elif sign == ",":
            if not calls:
                return "has a comma outside a function"
            calls[-1] = calls[-1][0], calls[-1][1] + 1
        elif sign == ")" and calls and last:
            name, commas = calls.pop()
            count = 0 if last["call"] or last["other"] == "(" else commas + 1
            if _miscounted(name, count) if name else not count:
                return f"gives {name or 'a bracket'} the wrong number of arguments"
        last = token
    return ""


def needs_array(text: str) -> bool:
    """Whether it works on each cell of a range and then sums up, as SUM(B2:B4*C2:C4) does."""
    tokens, calls = _tokens(text), list[str]()
    for at, token in enumerate(tokens):
        if token["call"] or token["other"] == "(":
            calls.append(re.sub(r"^(_XL\w+\.)+", "", (token["name"] or "").upper()))
        elif token["other"] == ")":
            del calls[-1:]
        elif calls and _is_reference(token) and ":" in (token["area"] or token["range"] or ":"):
            beside = {one["other"] for one in tokens[max(at - 1, 0) : at + 2]}
            is_each = beside & {*"+-*/^&=<>%"} or calls[-1] in OF_ONE_VALUE or not calls[-1]
            if is_each and (AGGREGATES.intersection(calls) or {"SUMPRODUCT", "IF"} <= {*calls}):
                return True
    return False


def stored(formula: str, place: str) -> str:
    """Without its =. Excel takes a workbook with one malformed formula for damaged, so the usual slips are refused."""
    shape = "".join(token["other"] or "x" + (token["call"] or "") for token in _TOKEN.finditer(formula[1:]))
    shape = re.sub(r"\{[^{}()]*\}|#x(/x)?[!?]?", "x", shape)
    depth = 0
    for sign in shape:
        depth += {"(": 1, ")": -1}.get(sign, 0) if depth >= 0 else 0
    names = {token["name"].upper() for token in _TOKEN.finditer(formula) if token["call"]}
    faults = {
        "has a semicolon. Write formulas in English, with commas": ";" in shape,
        "has a bracket or a quote that is not closed": depth or re.search(r"""["'\[\]{}]""", shape),
        "is not a whole formula": not shape
        or re.search(r"^[*/^&=<>,]|[-+*/^&=<>:]($|[*/^&),])|==|[^-+*/^&=<>:,()%x]", shape),
        f"is longer than {LENGTH:,} characters": len(formula) > LENGTH,
        "uses LET, LAMBDA or [@…], which are stored in another form. Write it without": names & {"LET", "LAMBDA"}
        or "[@" in formula,
    }
    if fault := next((fault for fault, holds in faults.items() if holds), None) or _slip(formula[1:]):
        raise Invalid("invalid_formula", f"The formula for {place} {fault}. To store it as text, set `as_text`.")

    def prefixed(token: re.Match[str]) -> str:
        prefix = token["call"] and PREFIXES.get(token["name"].upper())
        return prefix + token[0].upper() if prefix else token[0]

    return _TOKEN.sub(prefixed, formula[1:])


class Formula(NamedTuple):
    sheet: str
    fills: Area
    """Its cell, or all those of an array."""
    text: str


class Dependencies:
    def __init__(self, book: Workbook) -> None:
        self._sheets = [name.casefold() for name in book.parts]
        self._names: dict[str, list[str]] = defaultdict(list)
        for name in children(book.root, "definedNames/definedName"):
            self._names[name.get("name").casefold()].append(name.text or "")
        self._tables = {
            table.get("displayName", "").casefold(): (sheet.casefold(), area)
            for sheet, part in book.parts.items()
            for table in map(book.package.xml, book.package.related(part, "table"))
            if (area := Area.of(table.get("ref", "")))
        }

    def _sheets_in(self, prefix: str | None, own: str) -> list[str]:
        first, _, last = (
            (prefix or own).removeprefix("'").removesuffix("'").replace("''", "'").casefold().partition(":")
        )
        if first in self._sheets and last in self._sheets:
            start, end = sorted(map(self._sheets.index, (first, last)))
            return self._sheets[start : end + 1]
        return [first]

    def read_by(self, text: str, own: str, seen: frozenset[str] = frozenset()) -> Iterator[tuple[str, Area] | None]:
        """The areas that a formula reads. None stands for any cell at all."""
        last_end = -1
        for token in _TOKEN.finditer(text):
            name = (token["name"] or "").casefold()
            if area := Area.of(token["area"] or token["range"] or ""):
                yield from ((sheet, area) for sheet in self._sheets_in(token["sheet"], own))
            elif token["other"] == ":" or (token["call"] and name.rpartition(".")[2].upper() in INDIRECT):
                yield None
            elif name in self._tables:
                yield self._tables[name]
            elif token["columns"] and token.start() != last_end:  # Of the table that it is in.
                yield from (table for table in self._tables.values() if table[0] == own.casefold())
            elif name in self._names and name not in seen:
                for meaning in self._names[name]:
                    # A name with a relative address means another cell in each formula.
                    is_relative = any(one["area"] and one["area"].count("$") < 2 for one in _TOKEN.finditer(meaning))
                    yield from [None] if is_relative else self.read_by(meaning, own, seen | {name})
            last_end = token.end()

    def stale(self, formulas: list[Formula], changed: Iterable[tuple[str, int, int]]) -> set[int]:
        """The places in the list of those that read a changed cell, themselves or through others."""
        # An area is filed under the one to four squares of its own size that it touches, so a cell has few to look in.
        filed: dict[tuple[Any, ...], list[tuple[Area, int]]] = defaultdict(list)
        sizes: set[tuple[int, int]] = set()
        reads_anything = []
        for number, formula in enumerate(formulas):
            for read in set(self.read_by(formula.text, formula.sheet)):
                if read is None:
                    reads_anything.append(number)
                    continue
                sheet, area = read
                sizes.add(size := ((area.bottom - area.top).bit_length(), (area.right - area.left).bit_length()))
                for row in {area.top >> size[0], area.bottom >> size[0]}:
                    for column in {area.left >> size[1], area.right >> size[1]}:
                        filed[sheet, size, row, column].append((area, number))
        pending, stale = [(sheet.casefold(), row, column) for sheet, row, column in changed], set[int]()

        def spoil(number: int) -> None:
            if number not in stale:
                stale.add(number)
                sheet, fills, _ = formulas[number]
                pending.extend((sheet.casefold(), *cell) for cell in fills.cells())

        for number in reads_anything:
            spoil(number)
        while pending:
            sheet, row, column = pending.pop()
            for size in sizes:
                if waiting := filed.get(key := (sheet, size, row >> size[0], column >> size[1])):
                    for area, number in waiting:
                        if area.holds(row, column):
                            spoil(number)
                    filed[key] = [entry for entry in waiting if entry[1] not in stale]
        return stale
