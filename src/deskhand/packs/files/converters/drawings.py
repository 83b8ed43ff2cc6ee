"""What Word and PowerPoint share: charts, diagrams and equations, as text."""

from typing import Any

from deskhand.packs.files.converters import marks
from deskhand.packs.files.converters.package import (
    Package,
    attribute,
    child,
    children,
    is_on,
    name_of,
    target_id,
    value,
)

POINTS_SHOWN = 200
# Each kind of element in an equation, by the names of its parts.
LAYOUTS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim} ",
    "limUpp": "{e}^{lim} ",
    "bar": "bar({e})",
}


def words_in(element: Any) -> str:
    lines = ("".join(line.itertext("{*}t", with_tail=False)) for line in element.iter("{*}p"))
    return " ".join(" ".join(lines).split())


def graphic(package: Package, part: str, frame: Any) -> str | None:
    """A chart's figures or a diagram's words, on one line. None if the frame holds neither."""
    chart, diagram = frame.find(".//{*}chart"), frame.find(".//{*}relIds")
    if chart is None and diagram is None:
        return None
    relation = package.relations(part).get(target_id(chart) or attribute(diagram, "dm"))
    if relation and relation.target in package:
        root = package.xml(relation.target)
        if said := words_in(root) if chart is None else _figures(root):
            return marks.labelled("diagram" if chart is None else "chart", said)
    return "[chart or diagram, not read]"


def _figures(chart: Any) -> str:
    def points(series: Any, *names: str) -> dict[str, str]:
        holders = [holder for name in names for holder in children(series, name)]
        found = [point for holder in holders for point in holder.iter("{*}pt")]
        return {point.get("idx"): point.findtext("{*}v", "") for point in found}

    said = [words_in(title) for title in chart.iter("{*}title")]
    for series in chart.iter("{*}ser"):
        labels, figures = points(series, "cat", "xVal"), points(series, "val", "yVal")
        pairs = [f"{labels[at]} = {figure}" if at in labels else figure for at, figure in figures.items()]
        more = [f"and {len(pairs) - POINTS_SHOWN:,} more, left out"] * (len(pairs) > POINTS_SHOWN)
        name = " ".join(text for holder in children(series, "tx") for text in holder.itertext("{*}v", with_tail=False))
        said.append(f"{name}: " * bool(name) + ", ".join(pairs[:POINTS_SHOWN] + more))
    return "; ".join(filter(None, said))


def equation(element: Any) -> str:
    """On one line, as it would be typed: (a+b)/2."""
    if element is None or (name := name_of(element)).endswith("Pr"):
        return ""

    def grouped(part: str) -> str:
        text = equation(child(element, part))
        return text if len(text) < 2 or text.isdigit() else f"({text})"

    def setting(key: str, usual: str) -> str:
        return usual if (found := value(element, f"{name}Pr/{key}")) is None else str(found)

    if name == "t":
        return element.text or ""
    if name in LAYOUTS:
        layout = "binom({num}, {den})" if setting("type", "") == "noBar" else LAYOUTS[name]
        return layout.format(**{part: grouped(part) for part in ("e", "num", "den", "sub", "sup", "lim")})
    if name == "d":
        inside = setting("sepChr", "|").join(map(equation, children(element, "e")))
        return setting("begChr", "(") + inside + setting("endChr", ")")
    if name == "rad":
        degree = "" if is_on(child(element, "radPr/degHide")) else equation(child(element, "deg"))
        return f"root({degree}, {equation(child(element, 'e'))})" if degree else "√" + grouped("e")
    if name == "nary":
        bounds = "".join(sign + grouped(part) for sign, part in (("_", "sub"), ("^", "sup")) if grouped(part))
        return f"{setting('chr', '∫')}{bounds} {equation(child(element, 'e'))}"
    if name == "acc":
        return grouped("e") + setting("chr", "\u0302")
    between = {"m": "; ", "eqArr": "; ", "mr": ", ", "func": " "}.get(name, "")
    text = between.join(filter(None, map(equation, element)))
    return f"[{text}]" if name == "m" else text
