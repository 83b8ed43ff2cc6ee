"""A Word file as Markdown. Mammoth drops what it has no HTML for, so that is first rewritten as plain text."""

import io
import re
import zipfile
from typing import Any

import mammoth
from lxml import etree

from deskhand.packs.files.converters import drawings, hypertext, marks
from deskhand.packs.files.converters.looks import ALIGNMENTS, Looks
from deskhand.packs.files.converters.model import Ask, Document
from deskhand.packs.files.converters.numbering import Numbering
from deskhand.packs.files.converters.package import Package, attribute, child, children, is_on, name_of, value

STYLES = "comment-reference => span\nbr[type='page'] => br:fresh\nbr[type='column'] => br:fresh"
TRACKED = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
# Noncharacters, which no document holds. They stand around labelled text until its neighbours have been joined to it.
OPEN, CLOSE = "\ufdd0", "\ufdd1"
TABLE_PARTS = ("table", "thead", "tbody", "tr", "th", "td")


def add(parent: Any, path: str) -> Any:
    """Puts new elements, each inside the last, at the start of `parent`, and gives the innermost."""
    for name in path.split("/"):
        parent.insert(0, parent.makeelement(etree.QName(parent, name)))
        parent = parent[0]
    return parent


def run_of(like: Any, text: str) -> Any:
    add(run := like.makeelement(etree.QName(like, "r")), "t").text = text
    return run


def label(element: Any, name: str) -> None:
    element.addprevious(run_of(element, f"{OPEN}{name}: "))
    element.addnext(run_of(element, f"{CLOSE}{name}{CLOSE}"))


def with_labels(text: str) -> str:
    text = re.sub(f"{CLOSE}([a-z ]+){CLOSE}{OPEN}\\1: ", "", text)
    text = re.sub(f"{OPEN}[a-z ]+: {CLOSE}[a-z ]+{CLOSE}", "", text)
    return re.sub(f"{CLOSE}[a-z ]+{CLOSE}", "]", text).replace(OPEN, "[")


def write_numbers(part: Any, numbering: Numbering) -> None:
    for paragraph in list(part.iter("{*}p")):
        if (properties := child(paragraph, "pPr")) is None:
            continue
        is_gone = any(child(properties, f"rPr/{gone}") is not None for gone in ("del", "moveFrom"))
        if (number := "" if is_gone else numbering.label(paragraph)) is not None:
            add(paragraph, "r/t").text = number and number + " "
            unlisted = add(properties, "numPr")
            for name in ("numId", "ilvl"):
                add(unlisted, name).set(etree.QName(unlisted, "val"), "0")


def write_changes(part: Any) -> set[str]:
    """Shows both sides of each tracked change, and gives their authors."""
    authors = set()
    for change in list(part.iter(*("{*}" + name for name in TRACKED))):
        authors.add(attribute(change, "author") or "someone")
        if name_of(change.getparent()).endswith("Pr"):  # Of a row or a paragraph's end, which would be left out.
            change.getparent().remove(change)
        else:
            label(change, TRACKED[name_of(change)])
            change.tag = etree.QName(change, "ins")
    for text in part.iter("{*}delText"):
        text.tag = etree.QName(text, "t")
    return authors


def write_looks(part: Any, looks: Looks) -> None:
    runs = [(run, held) for run in part.iter(etree.QName(part, "r").text) if (held := looks.properties(run))]
    for run, held, look in [(run, held, looks.of(run)) for run, held in runs if children(run, "t")]:
        for text in children(run, "t"):
            text.text = marks.in_font(text.text or "", attribute(held.get("rFonts"), "ascii"))
        properties = add(run, "rPr") if child(run, "rPr") is None else child(run, "rPr")
        if look.struck:
            add(properties, "strike")
        if look.shift:
            add(properties, "vertAlign").set(etree.QName(run, "val"), ALIGNMENTS[int(look.shift)])
        if look.label:
            label(run, look.label)


def write_forms(part: Any) -> None:
    for choices in list(part.iter("{*}ddList")):
        entries = [attribute(entry, "val") for entry in children(choices, "listEntry")]
        chosen = int(value(choices, "result") or value(choices, "default") or 0)
        if 0 <= chosen < len(entries) and (run := next(choices.iterancestors("{*}r"), None)) is not None:
            run.addprevious(run_of(run, entries[chosen]))
    for control in part.iter("{*}sdt"):
        if is_on(child(control, "sdtPr/showingPlcHdr")) and child(control, "sdtPr/checkbox") is None:
            for run in [run for content in children(control, "sdtContent") for run in content.iter("{*}r")]:
                if child(run, "t") is not None:
                    label(run, "not filled in")


def make_plain(package: Package, name: str) -> None:
    part = package.xml(name)
    # A choice comes again as its fallback, where a chart is only a picture.
    for alternatives in list(part.iter("{*}AlternateContent")):
        if (choice := child(alternatives, "Choice")) is not None and child(alternatives, "Fallback") is None:
            choice.tag = etree.QName(choice, "Fallback")
    # `rt` is the reading that is printed over a Japanese word.
    etree.strip_elements(part, "{*}Choice", "{*}rt", "{*}rPrChange", "{*}pPrChange")
    etree.strip_tags(part, "{*}fldSimple", "{*}dir", "{*}bdo", "{*}ruby", "{*}rubyBase", "{*}oMathPara", "{*}customXml")
    for gap in part.iter("{*}cr", "{*}ptab"):
        gap.tag = etree.QName(part, "br")
    for box in list(part.iter("{*}txbxContent")):
        for shape in box.xpath("ancestor::*[local-name() = 'drawing' or local-name() = 'pict'][1]"):
            shape.addnext(holder := part.makeelement(etree.QName(part, "pict")))
            holder.append(box)
    for formula in list(part.iter("{*}oMath")):
        typed = marks.labelled("equation", drawings.equation(formula))
        formula.clear()
        formula.tag, formula.text = etree.QName(part, "t"), typed
    for drawing in list(part.iter("{*}drawing")):
        if said := drawings.graphic(package, name, drawing):
            drawing.addprevious(text := part.makeelement(etree.QName(part, "t")))
            text.text = said
    for embedded in list(part.iter("{*}object", "{*}altChunk")):
        holder = part.makeelement(etree.QName(part, "r" if name_of(embedded) == "object" else "p"))
        holder.append(run_of(part, "[embedded object, not read]"))
        embedded.addprevious(holder)


def read(package: Package, ask: Ask) -> Document:
    main = package.main
    styles, definitions = (package.related_xml(main, kind) for kind in ("styles", "numbering"))
    margins = {name: kind for kind in ("header", "footer") for name in package.related(main, kind)}
    looks, authors = Looks(styles), set()
    texts = [main, *package.related(main, "footnotes", "endnotes", "comments")]
    for name in (*texts, *margins):
        make_plain(package, name)
        write_numbers(part := package.xml(name), Numbering(definitions, styles))
        authors |= write_changes(part)
        write_looks(part, looks)
        write_forms(part)
    for style in () if styles is None else list(styles):  # Mammoth needs only names, and is slow to read the rest.
        style[:] = children(style, "name")
    with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy:
        parsed = {*texts, *package.related(main, "styles", "numbering")}
        for name in parsed:
            copy.writestr(name, etree.tostring(package.xml(name)))
        for name in set(package.names()) - parsed:
            if name.endswith((".rels", "[Content_Types].xml")):
                copy.writestr(name, package.read(name))
    unread = mammoth.images.img_element(lambda image: {"src": "image"})
    html = mammoth.convert_to_html(rewritten, convert_image=unread, style_map=STYLES, include_embedded_style_map=False)
    page = hypertext.parsed(html.value)
    nested = [one for one in page.find_all(TABLE_PARTS) if len(one.find_parents("table")) > (one.name != "table")]
    for inner in nested:
        inner.append({"tr": "; ", "th": "|", "td": "|"}.get(inner.name, ""))  # Markdown nests no tables.
        inner.name = "span"
    remarks = [marks.labelled(f"page {kind}", drawings.words_in(package.xml(name))) for name, kind in margins.items()]
    if authors:
        remarks.append(f"[tracked changes by {', '.join(sorted(authors))} are not yet accepted]")
    body = hypertext.markdown(page, plain=ask.plain, sheets=None)
    return Document.of(with_labels("\n\n".join([body, *filter(None, dict.fromkeys(remarks))])))
