"""A Word file as Markdown. Mammoth drops what it has no HTML for, so that is first rewritten as plain text."""

import io
import json
import re
import sys
import zipfile
from collections import defaultdict
from typing import Any

import mammoth
from bs4 import BeautifulSoup
from lxml import etree  # type: ignore[import-untyped]

from deskhand.base.markup import markdown_of

OLE = b"\xd0\xcf\x11\xe0"
STYLES = "comment-reference => span\nbr[type='page'] => br:fresh\nbr[type='column'] => br:fresh"
ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
TEXT_PARTS = ("document", "footnotes", "endnotes", "comments", "hdr", "ftr")


def attribute(element: Any, name: str) -> Any:
    """Strict and ordinary files differ in their namespace, so it is taken from the element."""
    return None if element is None else element.get(etree.QName(element, name))


def value(element: Any, path: str) -> Any:
    """The `val` at a path such as pPr/pStyle."""
    return None if element is None else attribute(element.find("{*}" + path.replace("/", "/{*}")), "val")


def by(name: str, parent: Any, tag: str) -> dict[str, Any]:
    return {} if parent is None else {attribute(child, name): child for child in parent.iterfind("{*}" + tag)}


def add(parent: Any, path: str) -> Any:
    """Puts new elements, each inside the last, at the start of `parent`, and gives the innermost."""
    for name in path.split("/"):
        parent.insert(0, parent.makeelement(etree.QName(parent, name)))
        parent = parent[0]
    return parent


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


def write_numbers(part: Any, numbering: Numbering) -> None:
    for paragraph in list(part.iter("{*}p")):
        properties = paragraph.find("{*}pPr")
        if properties is None or any(properties.find("{*}rPr/{*}" + gone) is not None for gone in ("del", "moveFrom")):
            continue
        if (label := numbering.label(paragraph)) is not None:
            add(paragraph, "r/t").text = label + " "
            unlisted = add(properties, "numPr")
            for name in ("numId", "ilvl"):
                add(unlisted, name).set(etree.QName(unlisted, "val"), "0")


def text_of(element: Any) -> str:
    lines = ("".join(paragraph.itertext("{*}t", with_tail=False)) for paragraph in element.iter("{*}p"))
    return " ".join(" ".join(lines).split())


def make_plain(part: Any) -> None:
    # A choice comes again as its fallback. `rt` is the reading that is printed over a Japanese word.
    etree.strip_elements(part, "{*}Choice", "{*}rt")
    etree.strip_tags(part, "{*}fldSimple", "{*}dir", "{*}bdo", "{*}ruby", "{*}rubyBase", "{*}oMathPara")
    for gap in part.iter("{*}cr", "{*}ptab"):
        gap.tag = etree.QName(part, "br")
    for box in list(part.iter("{*}txbxContent")):
        for shape in box.xpath("ancestor::*[local-name() = 'drawing' or local-name() = 'pict'][1]"):
            shape.addnext(holder := part.makeelement(etree.QName(part, "pict")))
            holder.append(box)
    for equation in list(part.iter("{*}oMath")):
        symbols = " ".join(equation.itertext("{*}t", with_tail=False))
        equation.clear()
        equation.tag = etree.QName(part, "t")
        equation.text = f"[equation, without its layout: {symbols}]"
    for drawing in list(part.iter("{*}drawing")):
        if drawing.find(".//{*}chart") is not None or drawing.find(".//{*}relIds") is not None:
            add(drawing, "t").text = "[chart or diagram, not read]"


def read_word(data: bytes) -> dict[str, Any]:
    if data.startswith(OLE):
        return {"error": "it has a password, or is in Word's old format. Save it as .docx with no password"}
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = {
        name: etree.fromstring(archive.read(name))
        for name in archive.namelist()
        if re.fullmatch(r"word/[^/]+\.xml", name)
    }
    remarks = []
    with zipfile.ZipFile(plain := io.BytesIO(), "w") as rewritten:
        for name in set(archive.namelist()) - parts.keys():
            if name.endswith((".xml", ".rels")):  # Pictures are never opened.
                rewritten.writestr(name, archive.read(name))
        for name, part in parts.items():
            if (role := etree.QName(part).localname) in TEXT_PARTS:
                make_plain(part)
                write_numbers(part, Numbering(parts.get("word/numbering.xml"), parts.get("word/styles.xml")))
                if any(True for _ in part.iter("{*}ins", "{*}del", "{*}moveTo")):
                    remarks.append("[tracked changes are shown as if accepted]")
            if role in ("hdr", "ftr") and (margin := text_of(part)):
                remarks.append(f"[page {'header' if role == 'hdr' else 'footer'}: {margin}]")
            rewritten.writestr(name, etree.tostring(part))
    unread = mammoth.images.img_element(lambda image: {"src": "image"})
    page = BeautifulSoup(mammoth.convert_to_html(plain, convert_image=unread, style_map=STYLES).value, "lxml")
    for inner in page.select("table table, table table :is(thead, tbody, tr, th, td)"):  # Markdown nests no tables.
        inner.append({"tr": "; ", "th": "|", "td": "|"}.get(inner.name, ""))
        inner.name = "span"
    body = markdown_of(page, escape_asterisks=False)
    return {"text": "\n\n".join([body, *dict.fromkeys(remarks)]) + "\n"}


if __name__ == "__main__":
    json.dump(read_word(sys.stdin.buffer.read()), sys.stdout)
