"""A PowerPoint file by slide: its text, tables, charts, notes and comments."""

from collections.abc import Iterator
from typing import Any

from deskhand.packs.files.converters import drawings, marks
from deskhand.packs.files.converters.model import Ask, Document, Piece, wanted_pages
from deskhand.packs.files.converters.numbering import numeral
from deskhand.packs.files.converters.package import Package, attribute, child, children, is_true, name_of, target_id

NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}


def slides_of(package: Package) -> list[str]:
    """Their parts, in the order in which they are shown."""
    relations = package.relations(package.main)
    return [relations[target_id(slide)].target for slide in children(package.xml(package.main), "sldIdLst/sldId")]


def role_of(shape: Any) -> str | None:
    holder = child(shape, "nvSpPr/nvPr/ph")
    return None if holder is None else str(holder.get("type", "body"))


class Slide:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part, self._relations = package, part, package.relations(part)

    def _runs(self, paragraph: Any) -> Iterator[tuple[marks.Look, str]]:
        for run in paragraph:
            if (name := name_of(run)) in ("r", "fld"):
                properties, text = child(run, "rPr"), run.findtext("{*}t", "")
                text = marks.in_font(text, attribute(child(properties, "latin"), "typeface"))
                symbols = attribute(child(properties, "sym"), "typeface")
                text = "".join(marks.in_font(one, symbols) if "\uf000" <= one <= "\uf0ff" else one for one in text)
                shift = float((attribute(properties, "baseline") or "0").rstrip("%"))
                yield marks.Look(attribute(properties, "strike") in ("sngStrike", "dblStrike"), shift), text
            elif name == "br":
                yield marks.Look(), "\n"
            elif name == "m":
                yield marks.Look(label="equation"), drawings.equation(run)

    def text(self, body: Any) -> str:
        lines: list[str] = []
        counts: dict[int, int] = {}
        for paragraph in children(body, "p"):
            if not (text := marks.joined(self._runs(paragraph))).strip():
                continue
            depth, counter = int(attribute(child(paragraph, "pPr"), "lvl") or 0), child(paragraph, "pPr/buAutoNum")
            counts = {above: count for above, count in counts.items() if above < depth + (counter is not None)}
            if counter is not None:
                counts[depth] = counts.get(depth, int(counter.get("startAt", 1)) - 1) + 1
                text = f"{numeral(counts[depth], NUMERALS.get(counter.get('type', '')[:7], 'decimal'))}. {text}"
            elif depth or child(paragraph, "pPr/buChar") is not None:
                text = "- " + text
            links = (self._relations.get(target_id(link)) for link in paragraph.iter("{*}hlinkClick"))
            addresses = dict.fromkeys(link.target for link in links if link and link.kind == "hyperlink")
            lines.append("  " * min(depth, 8) + text + "".join(f" ({one})" for one in addresses if one not in text))
        return "\n".join(lines)

    def blocks(self, tree: Any) -> Iterator[str]:
        for shape in sorted(tree, key=lambda shape: role_of(shape) not in ("title", "ctrTitle")):
            name, about = name_of(shape), child(shape, "*/cNvPr")
            if name == "grpSp":
                text = "\n\n".join(self.blocks(shape))
            elif name == "AlternateContent":
                text = next(filter(None, ("\n\n".join(self.blocks(choice)) for choice in shape)), "")
            elif name == "pic":
                text = f"![{' '.join((attribute(about, 'descr') or '').split())}](image)"
            elif name == "graphicFrame":
                text = self._frame(shape)
            elif (role := role_of(shape)) in ("sldNum", "sldImg"):
                continue
            elif (text := self.text(child(shape, "txBody"))) and role in ("title", "ctrTitle"):
                text = "# " + " ".join(text.split())
            if text:
                yield marks.labelled("hidden", text) if is_true(attribute(about, "hidden")) else text

    def _frame(self, frame: Any) -> str:
        if (table := frame.find(".//{*}tbl")) is None:
            return drawings.graphic(self._package, self._part, frame) or "[embedded object, not read]"
        rows = [children(row, "tc") for row in children(table, "tr")]
        return marks.table([[self.text(child(cell, "txBody")) for cell in row] for row in rows])

    def remarks(self) -> Iterator[str]:
        for part in self._package.related(self._part, "notesSlide"):
            bodies = [shape for shape in self._package.xml(part).iter("{*}sp") if role_of(shape) in ("body", None)]
            notes = (Slide(self._package, part).text(child(shape, "txBody")) for shape in bodies)
            yield marks.labelled("notes", "\n".join(filter(None, notes)))
        for part in self._package.related(self._part, "comments"):
            for comment in children(self._package.xml(part), "cm"):
                yield marks.labelled("comment", comment.findtext("{*}text") or drawings.words_in(comment))


def read(package: Package, ask: Ask) -> Document:
    parts = slides_of(package)

    def piece(number: int) -> Piece:
        slide, root = Slide(package, parts[number - 1]), package.xml(parts[number - 1])
        blocks = [block for tree in children(root, "cSld/spTree") for block in slide.blocks(tree)]
        hidden = "" if is_true(root.get("show", "1")) else ", hidden"
        text = "\n\n".join(filter(None, [*blocks, *slide.remarks()]))
        return Piece(f"[slide {number}{hidden}]\n{text}\n", {"slide": number})

    return Document(map(piece, wanted_pages(ask, len(parts), "slide")), {"pages": len(parts)})
