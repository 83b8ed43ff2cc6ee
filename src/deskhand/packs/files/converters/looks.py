"""The properties of Word's and PowerPoint's runs that change their meaning: struck, raised, lowered and hidden."""

import re
from typing import Any

from lxml import etree

from deskhand.packs.files.converters.marks import Look
from deskhand.packs.files.converters.numbering import by
from deskhand.packs.files.converters.package import attribute, child, is_on, name_of, sibling_of, value

LOOKS = ("strike", "dstrike", "vanish", "vertAlign", "position", "rFonts")
SHIFTS = {"superscript": 1, "subscript": -1}
ALIGNMENTS = {1: "superscript", 0: "baseline", -1: "subscript"}
# Word insists on this order of a run's properties. All others follow these.
ORDER = """rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid
    vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign""".split()  # noqa: SIM905


def _points(position: Any) -> float:
    """A bare number is in half points."""
    found = re.fullmatch(r"(-?\d+(?:\.\d+)?)(\w*)", attribute(position, "val") or "")
    return float(found[1]) * {"": 0.5, "mm": 2.83, "cm": 28.3, "in": 72}.get(found[2], 1) if found else 0


class Looks:
    """In Word they may come from a style."""

    def __init__(self, styles: Any) -> None:
        self._styles = by("styleId", styles, "style")
        self._known: dict[str | None, dict[str, Any]] = {None: {}}
        self._is_level: dict[Any, bool] = {None: False}

    def _of_style(self, name: str | None) -> dict[str, Any]:
        if name not in self._known:
            self._known[name], style = {}, self._styles.get(name or "")
            self._known[name] = self._of_style(value(style, "basedOn")) | self._own(style)
        return self._known[name]

    @staticmethod
    def _own(holder: Any) -> dict[str, Any]:
        properties = child(holder, "rPr")
        return {} if properties is None else {name_of(one): one for one in properties if name_of(one) in LOOKS}

    def properties(self, run: Any) -> dict[str, Any]:
        paragraph = next(run.iterancestors("{*}p"), None)
        styled = self._of_style(value(paragraph, "pPr/pStyle")) | self._of_style(value(run, "rPr/rStyle"))
        return styled | self._own(run)

    def _moved(self, run: Any, points: float) -> int:
        """Half a point is only tidying, and so is moving a whole paragraph, as beside a picture."""
        if abs(points) < 1:
            return 0
        if (paragraph := next(run.iterancestors("{*}p"), None)) not in self._is_level:
            assert paragraph is not None
            runs = (one for one in paragraph.iter("{*}r") if one.findtext("{*}t", "").strip())
            self._is_level[paragraph] = len({_points(self.properties(one).get("position")) for one in runs}) == 1
        return 0 if self._is_level[paragraph] else 1 if points > 0 else -1

    def of(self, run: Any) -> Look:
        if "drawingml" in run.tag:
            own = child(run, "rPr")
            height = float((attribute(own, "baseline") or "0").rstrip("%"))
            return Look(attribute(own, "strike") in ("sngStrike", "dblStrike"), (height > 0) - (height < 0))
        held = self.properties(run)
        shift = SHIFTS.get(attribute(held.get("vertAlign"), "val")) or self._moved(run, _points(held.get("position")))
        is_struck = is_on(held.get("strike")) or is_on(held.get("dstrike"))
        return Look(is_struck, shift, "hidden" * is_on(held.get("vanish")))

    def give(self, run: Any, look: Look) -> None:
        """Changes a run, which is in its paragraph, as far as it looks otherwise."""
        if (had := self.of(run)) == look:
            return
        if (own := child(run, "rPr")) is None:
            run.insert(0, own := sibling_of(run, "rPr"))
        if "drawingml" in run.tag:
            own.set("strike", "sngStrike" if look.struck else "noStrike")
            own.set("baseline", {1: "30000", 0: "0", -1: "-25000"}[int(look.shift)])
            return
        wanted: dict[str, str] = {}
        if had.struck != look.struck:
            wanted |= {"strike": str(int(look.struck)), "dstrike": "0"}
        if had.shift != look.shift:
            wanted |= {"vertAlign": ALIGNMENTS[int(look.shift)], "position": "0"}
        if had.label != look.label:
            wanted["vanish"] = str(int(bool(look.label)))
        etree.strip_elements(own, *("{*}" + name for name in wanted))
        styled = self.properties(run)
        for name, setting in wanted.items():
            if name in styled or setting not in ("0", "baseline"):
                earlier = ORDER[: ORDER.index(name)]
                own.insert(sum(name_of(one) in earlier for one in own), made := sibling_of(own, name))
                made.set(etree.QName(own, "val"), setting)
