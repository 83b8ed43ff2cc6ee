"""A Word file from Markdown, with real headings, lists and tables, so that the person can go on working in it."""

import copy
import datetime
import io
import re
from typing import IO, Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Mm, Pt, RGBColor
from docx.table import _Row
from docx.text.paragraph import Paragraph

from deskhand.packs.files.converters.writers import markdown, result
from deskhand.packs.files.converters.writers.markdown import Node

PAPERS = {"a4": (Mm(210), Mm(297)), "letter": (Mm(215.9), Mm(279.4))}
INK, LINK, RULE, HEAD_FILL, CODE_FILL = "1F3864", "0B57B0", "B9B9B9", "E8EDF5", "F5F5F5"
# In twentieths of a point.
INDENT = 400
# In points.
TALLEST_PICTURE, LETTER, CELL_MARGINS = 600, 6.5, 12
ALIGNED = {"center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}
# What follows these in a paragraph's properties, whose order Word insists on.
_AFTER_SHADING = ("w:tabs", "w:bidi", "w:spacing", "w:ind", "w:contextualSpacing", "w:jc", "w:outlineLvl", "w:rPr")
_RIGHT_TO_LEFT = re.compile("([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?:[\\s.,:;!?]+[\u0590-\u08ff]*)*)")


def _element(name: str, *inside: Any, **attributes: object) -> Any:
    element = OxmlElement(f"w:{name}", {qn(f"w:{key}"): str(held) for key, held in attributes.items()})
    element.extend(inside)
    return element


def _borders(name: str, *sides: str, size: int = 4, space: int = 0) -> Any:
    return _element(name, *(_element(side, val="single", sz=size, space=space, color=RULE) for side in sides))


def _shading(fill: str) -> Any:
    return _element("shd", val="clear", color="auto", fill=fill)


def _set_styles(styles: Any) -> None:
    def styled(name: str, size: float, before: float, after: float, base: str | None = "Normal") -> Any:
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = base and styles[base], Pt(size)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
        return style

    normal = styled("Normal", 11, 0, 8, None)
    normal.font.name, normal.paragraph_format.line_spacing = "Calibri", 1.1
    for level, size in enumerate((20, 15, 12.5, 11, 11, 11), 1):
        styled(f"Heading {level}", size, 16 if level < 3 else 12, 6).font.color.rgb = RGBColor.from_string(INK)
    styled("Table Text", 10, 3, 3)
    styled("Table Heading", 10, 3, 3, "Table Text").font.bold = True
    (code := styled("Code", 9.5, 0, 10)).font.name = "Consolas"
    code.element.pPr.insert_element_before(_shading(CODE_FILL), *_AFTER_SHADING)
    (quote := styled("Quote", 11, 0, 8)).paragraph_format.left_indent = Pt(14)
    quote.element.pPr.insert_element_before(_borders("pBdr", "left", size=18, space=8), *_AFTER_SHADING)
    styles.add_style("Inline Code", WD_STYLE_TYPE.CHARACTER).font.name = "Consolas"
    link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER).font
    link.color.rgb, link.underline = RGBColor.from_string(LINK), True


def _column_widths(rows: list[list[Node]], room: float) -> list[float]:
    """Each column gets room for its longest word, and a share of the rest by how much it holds."""
    columns = [[cell["text"] for cell in column] for column in zip(*rows, strict=True)]
    least = [min(max(map(len, " ".join(texts).split()), default=1), 20) * LETTER + CELL_MARGINS for texts in columns]
    shares, rest = [min(max(map(len, texts)), 90) + 1 for texts in columns], room - sum(least)
    if rest < 0:
        return [width * room / sum(least) for width in least]
    return [width + rest * share / sum(shares) for width, share in zip(least, shares, strict=True)]


class Writer:
    def __init__(self, pictures: dict[str, bytes], paper: str) -> None:
        self.document: Any = docx.Document()
        self._pictures, section = pictures, self.document.sections[0]
        section.page_width, section.page_height = PAPERS[paper]
        section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Cm(2.4)
        self._width = (section.page_width - 2 * Cm(2.4)) / Pt(1)
        _set_styles(self.document.styles)
        self._styles = {style.name: style.style_id for style in self.document.styles}
        self._numbering, self._end = self.document.part.numbering_part.element, self.document.element.body.sectPr
        self._lists = 100
        self._follows_table = False

    def _paragraph(self, style: str = "Normal", *, rtl: bool = False) -> Any:
        self._end.addprevious(element := _element("p"))
        paragraph = self._dressed(Paragraph(element, self.document), style, rtl)
        if self._follows_table and not style.startswith("Heading"):
            paragraph.paragraph_format.space_before = Pt(10)
        self._follows_table = False
        return paragraph

    def _dressed(self, paragraph: Any, style: str, rtl: bool) -> Any:
        paragraph._p.style = self._styles[style]  # By its name, python-docx would look through all styles each time.
        if rtl:
            paragraph._p.pPr.append(_element("bidi"))
        return paragraph

    def _inline(self, paragraph: Any, node: Node, width: float, around: tuple[Node, ...] = ()) -> None:
        kinds = {one["type"] for one in (*around, node)}
        if node["type"] == "image":
            wide = min(node["width"], width, TALLEST_PICTURE * node["width"] / node["height"])
            shape = paragraph.add_run().add_picture(io.BytesIO(self._pictures[node["file"]]), width=Pt(wide))
            shape._inline.docPr.set("descr", node["text"])
            shape._inline.attrib.update({"distL": "0", "distR": "0"})
        elif node["type"] == "link":
            first = len(paragraph._p)
            for inner in node["children"]:
                self._inline(paragraph, inner, width, (*around, node))
            paragraph._p.append(link := _element("hyperlink", *paragraph._p[first:]))
            link.set(qn("r:id"), self.document.part.relate_to(node["address"], RELATIONSHIP_TYPE.HYPERLINK, True))
        elif node["children"]:
            for inner in node["children"]:
                self._inline(paragraph, inner, width, (*around, node))
        else:
            for number, text in enumerate(_RIGHT_TO_LEFT.split(node["text"])):
                if text:
                    self._run(paragraph.add_run(text), kinds, rtl=bool(number % 2))

    def _run(self, run: Any, kinds: set[str], *, rtl: bool) -> None:
        if style := "Hyperlink" if "link" in kinds else "Inline Code" if "code_inline" in kinds else None:
            run._r.style = self._styles[style]
        looks = {"bold": "strong" in kinds, "italic": "em" in kinds, "strike": "s" in kinds, "rtl": rtl}
        looks["superscript"] = "sup" in kinds
        looks |= {"cs_bold": rtl and looks["bold"], "cs_italic": rtl and looks["italic"]}
        for name in filter(looks.get, looks):
            setattr(run.font, name, True)

    def _new_list(self, node: Node, depth: int) -> int:
        """Each list has a definition of its own, so that it counts from its own start."""
        self._lists += 1
        is_ordered = node["type"] == "ordered_list"
        level = _element(
            "lvl",
            _element("start", val=node.get("start", 1)),
            _element("numFmt", val="decimal" if is_ordered else "bullet"),
            _element("lvlText", val=f"%{depth + 1}." if is_ordered else "•\u2013"[depth % 2]),
            _element("pPr", _element("ind", left=INDENT * (depth + 1) + 100, hanging=INDENT - 60)),
            ilvl=depth,
        )
        self._numbering.insert(0, _element("abstractNum", level, abstractNumId=self._lists))
        self._numbering.append(_element("num", _element("abstractNumId", val=self._lists), numId=self._lists))
        return self._lists

    def _list(self, node: Node, depth: int) -> None:
        number = self._new_list(node, depth := min(depth, 8))
        for item in node["children"]:
            paragraph, blocks = self._paragraph("List Paragraph", rtl=item["rtl"]), item["children"]
            paragraph._p.pPr.insert(1, _element("numPr", _element("ilvl", val=depth), _element("numId", val=number)))
            if blocks and blocks[0]["type"] == "paragraph":
                self._inline(paragraph, blocks.pop(0), self._width - 25 * (depth + 1))
            for block in blocks:
                self.block(block, depth=depth + 1)

    def _table(self, node: Node) -> None:
        rows = [row["children"] for row in node["children"]]
        widths = _column_widths(rows, self._width)
        if self._follows_table:  # Or Word would join the two.
            self._paragraph()
        table = self.document.add_table(1, len(widths), "Table Grid")
        sides = _borders("tblBorders", "top", "left", "bottom", "right", "insideH", "insideV")
        table._tbl.tblPr.insert_element_before(sides, "w:tblLayout", "w:tblLook")
        table._tbl.bidiVisual_val = node["rtl"] or None
        for column, cell, width in zip(table.columns, table.rows[0].cells, widths, strict=True):
            column.width = cell.width = Pt(width)
        table._tbl.remove(blank := table._tbl.tr_lst[0])
        for number, cells in enumerate(rows):
            table._tbl.append(row := copy.deepcopy(blank))
            row.get_or_add_trPr().extend([_element("tblHeader")] * (not number))
            for cell, held, width in zip(_Row(row, table).cells, cells, widths, strict=True):
                paragraph = self._dressed(cell.paragraphs[0], "Table Text" if number else "Table Heading", held["rtl"])
                paragraph.alignment = ALIGNED.get(held["align"])
                self._inline(paragraph, held, width - CELL_MARGINS)
                cell._tc.get_or_add_tcPr().extend([_shading(HEAD_FILL)] * (not number))
        self._follows_table = True

    def block(self, node: Node, style: str = "Normal", depth: int = 0) -> None:
        match node["type"]:
            case "bullet_list" | "ordered_list":
                self._list(node, depth)
            case "table":
                self._table(node)
            case "hr":
                self._paragraph()._p.pPr.insert(1, _borders("pBdr", "bottom"))
            case "root" | "blockquote":
                for inner in node["children"]:
                    self.block(inner, "Quote" if node["type"] == "blockquote" else style, depth)
            case kind:
                named = {"heading": f"Heading {node.get('level')}", "paragraph": style}.get(kind, "Code")
                paragraph = self._paragraph(named, rtl=node["rtl"] and named != "Code")
                if depth:
                    paragraph.paragraph_format.left_indent = Pt((INDENT * depth + 100) / 20)
                self._inline(paragraph, node, self._width - 25 * depth)

    def finish(self, title: str) -> bytes:
        if self._follows_table:
            self._paragraph()
        about, now = self.document.core_properties, datetime.datetime.now(datetime.UTC)
        about.title, about.author, about.comments, about.created, about.modified = title[:255], "", "", now, now
        # The template's preview is of another document, and it would open in Word's mode for old files.
        relations = self.document.part.package.rels
        for key in [key for key, relation in relations.items() if relation.reltype == RELATIONSHIP_TYPE.THUMBNAIL]:
            del relations[key]
        for setting in self.document.settings.element.iter(qn("w:compatSetting")):
            if setting.get(qn("w:name")) == "compatibilityMode":
                setting.set(qn("w:val"), "15")
        self.document.save(saved := io.BytesIO())
        return saved.getvalue()


def write(file: IO[bytes], text: str, paper: str) -> dict[str, Any]:
    writer = Writer(markdown.with_pictures(tree := markdown.parsed(text), file), paper)
    writer.block(tree)
    return result(writer.finish(markdown.title_of(tree)))
