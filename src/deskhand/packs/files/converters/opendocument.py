"""OpenDocument text and slides as Markdown."""

import re
from collections.abc import Iterator
from typing import Any

from deskhand.packs.files.converters import marks
from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable, wanted_pages
from deskhand.packs.files.converters.numbering import numeral
from deskhand.packs.files.converters.package import Package, attribute, child, children, name_of

NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "": "none"}
# Definitions, and what is read from elsewhere.
UNSEEN = ("tracked-changes", "forms", "sequence-decls", "notes", "title", "desc", "ruby-text", "binary-data")
REPEATS = 100
Run = tuple[marks.Look, str]


def require_open(package: Package) -> None:
    if "META-INF/manifest.xml" in package and b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise Unreadable("it has a password")


def count(element: Any, name: str) -> int:
    return int(attribute(element, name) or 1)


class Text:
    """Reads the text in a part. `roots` hold its styles."""

    def __init__(self, package: Package, *roots: Any) -> None:
        self._package = package
        self._styles: dict[str, Any] = {}
        self._lists: dict[str, Any] = {}
        self._known: dict[str | None, dict[str, str]] = {None: {}}
        self._changes: dict[str, Any] = {}
        self._controls: dict[str, Any] = {}
        self._counts: dict[str, dict[int, int]] = {}
        self._inserting = False
        for root in roots:
            self.learn(root)

    def learn(self, root: Any) -> None:
        self._styles |= {attribute(style, "name"): style for style in root.iter("{*}style")}
        self._lists |= {attribute(style, "name"): style for style in root.iter("{*}list-style")}
        for headings in root.iter("{*}outline-style"):
            self._lists[""] = headings
        self._changes |= {attribute(region, "id"): region for region in root.iter("{*}changed-region")}
        self._controls |= {attribute(one, "id"): one for form in root.iter("{*}form") for one in form}

    def properties(self, name: str | None) -> dict[str, str]:
        if name not in self._known:
            self._known[name], style = {}, self._styles.get(name or "")
            holders = children(style, "text-properties") + children(style, "drawing-page-properties")
            holders += children(style, "table-properties") + children(style, "paragraph-properties")
            own = {key.rpartition("}")[2]: held for holder in holders for key, held in holder.items()}
            self._known[name] = self.properties(attribute(style, "parent-style-name")) | own
        return self._known[name]

    @property
    def authors(self) -> list[str]:
        return sorted({region.findtext(".//{*}creator") or "someone" for region in self._changes.values()})

    def _run(self, text: str, properties: dict[str, str]) -> Run:
        position = properties.get("text-position", "0").split()[0]
        shift = {"super": 1.0, "sub": -1.0}.get(position) or float(position.rstrip("%"))
        label = "hidden" if properties.get("display") == "none" else "inserted" if self._inserting else ""
        look = marks.Look(properties.get("text-line-through-style", "none") != "none", shift, label)
        return look, marks.in_font(text, (properties.get("font-name") or "").rstrip("1") or None)

    def marked(self, text: str, style: str | None) -> str:
        return marks.joined([self._run(text, self.properties(style))])

    def _runs(self, element: Any, around: dict[str, str]) -> Iterator[Run]:
        properties = around | self.properties(attribute(element, "style-name"))
        yield self._run(re.sub("[ \t\r\n]+", " ", element.text or ""), properties)
        for inner in element:
            if (name := name_of(inner)) in ("s", "tab", "line-break"):
                gap = {"s": " " * min(count(inner, "c"), REPEATS), "tab": "\t", "line-break": "\n"}[name]
                yield self._run(gap, properties)
            elif (said := self._special(inner)) is not None:
                yield marks.Look(), said
            elif name and name not in UNSEEN:
                yield from self._runs(inner, properties)
            yield self._run(re.sub("[ \t\r\n]+", " ", inner.tail or ""), properties)

    def _special(self, element: Any) -> str | None:
        """What stands for something that is not just text. None for anything else."""
        match name_of(element):
            case "change-start" | "change-end" as edge:
                if child(self._changes.get(attribute(element, "change-id")), "insertion") is not None:
                    self._inserting = edge == "change-start"
                return ""
            case "change":
                deletion = child(self._changes.get(attribute(element, "change-id")), "deletion")
                return marks.labelled("deleted", " ".join(self.line(gone) for gone in children(deletion, "p")))
            case "note":
                return marks.labelled("note", " ".join(self.blocks(child(element, "note-body"))))
            case "annotation":
                return marks.labelled("comment", " ".join(self.blocks(element)))
            case "frame" | "custom-shape":
                return "\n".join(self._frame(element))
            case "control":
                return self._control(self._controls.get(attribute(element, "control")))
            case "fieldmark":
                return self._field(element)
        return None

    @staticmethod
    def _control(control: Any) -> str:
        if control is None:
            return ""
        if name_of(control) in ("checkbox", "radio"):
            is_set = (
                attribute(control, "current-state") == "checked" or attribute(control, "current-selected") == "true"
            )
            return f"[{'x' if is_set else ' '}] {attribute(control, 'label') or ''}".rstrip()
        chosen = [attribute(one, "label") or "" for one in control if attribute(one, "current-selected") == "true"]
        return marks.labelled("field", attribute(control, "current-value") or ", ".join(chosen))

    @staticmethod
    def _field(field: Any) -> str:
        """A Word form's field, as LibreOffice keeps it."""
        given = [(attribute(one, "name"), attribute(one, "value")) for one in field]
        if "CHECKBOX" in (attribute(field, "type") or ""):
            return "[x]" if ("Checkbox_Checked", "true") in given else "[ ]"
        entries = [str(held) for name, held in given if name == "Dropdown_ListEntry"]
        return "".join(entries[int(dict(given).get("Dropdown_Selected", 0)) :][:1])

    def line(self, paragraph: Any, style: str | None = None) -> str:
        text = marks.joined(self._runs(paragraph, self.properties(style)))
        addresses = dict.fromkeys(attribute(link, "href") or "#" for link in paragraph.iter("{*}a"))
        return text + "".join(f" ({one})" for one in addresses if not one.startswith("#") and one not in text)

    def _frame(self, frame: Any) -> Iterator[str]:
        if attribute(frame, "class") == "page-number":
            return
        if (embedded := child(frame, "object")) is not None or child(frame, "object-ole") is not None:
            yield self._object((attribute(embedded, "href") or "").removeprefix("./").rstrip("/") + "/content.xml")
        elif child(frame, "image") is not None and child(frame, "table") is None:
            yield f"![{frame.findtext('{*}title') or frame.findtext('{*}desc') or ''}](image)"
        elif attribute(frame, "class") == "title" and (title := " ".join(" ".join(self.blocks(frame)).split())):
            yield "# " + title
        else:
            yield from self.blocks(frame)

    def _object(self, part: str) -> str:
        root = self._package.xml(part) if part in self._package else None
        if root is not None and name_of(root) == "math":
            return marks.labelled("equation", root.findtext(".//{*}annotation") or " ".join(root.itertext()))
        if (chart := child(root, "body/chart")) is not None:
            titles = [self.line(line) for title in chart.iter("{*}title") for line in children(title, "p")]
            return "\n".join(["[chart]", *titles, *map(self._table, chart.iter("{*}table"))])
        return "[embedded object, not read]"

    def _table(self, table: Any) -> str:
        rows = []
        for row in table.iter("{*}table-row"):
            if next(row.iterancestors("{*}table")) is table:
                cells = [(" ".join(self.blocks(cell)), count(cell, "number-columns-repeated")) for cell in row]
                rows.append([text for text, times in cells for _ in range(min(times, REPEATS))])
                rows += [rows[-1]] * (min(count(row, "number-rows-repeated"), REPEATS) - 1)
        return marks.table(rows)

    def _number(self, style: str, depth: int, item: Any) -> str | None:
        """Counts an item of a list, or a heading, and gives what is printed before it. None for a bullet."""
        levels = {count(level, "level"): level for level in self._lists.get(style, ())}
        if (level := levels.get(depth)) is None or attribute(level, "num-format") is None:
            return None
        counts = self._counts[style] = {at: n for at, n in self._counts.get(style, {}).items() if at <= depth}
        counts[depth] = int(attribute(item, "start-value") or counts.get(depth, count(level, "start-value") - 1) + 1)
        shown = range(max(depth - count(level, "display-levels"), 0) + 1, depth + 1)
        forms = {at: NUMERALS.get(attribute(levels.get(at), "num-format"), "decimal") for at in shown}
        number = ".".join(filter(None, (numeral(counts.get(at, 1), form) for at, form in forms.items())))
        return number and (attribute(level, "num-prefix") or "") + number + (attribute(level, "num-suffix") or "")

    def _list(self, listed: Any, style: str, depth: int) -> Iterator[str]:
        style = attribute(listed, "style-name") or style
        goes_on = attribute(listed, "continue-numbering") == "true" or attribute(listed, "continue-list")
        if depth == 1 and not goes_on:
            self._counts.pop(style, None)
        for item in listed:
            is_first = name_of(item) == "list-item"
            for inner in item:
                if name_of(inner) == "list":
                    yield from self._list(inner, style, depth + 1)
                    continue
                for text in [self.line(inner)] if name_of(inner) == "h" else self.blocks([inner]):
                    before = self._number(style, depth, item) if is_first else " "
                    if self.properties(attribute(inner, "style-name")).get("enable-numbering") == "false":
                        before = ""
                    before = "- " if before is None else before and before + " "
                    heading = "#" * min(count(inner, "outline-level"), 6) + " " if name_of(inner) == "h" else ""
                    yield f"{heading or '  ' * (depth - 1)}{before}{text}"
                    is_first = False

    def blocks(self, parent: Any) -> Iterator[str]:
        for element in () if parent is None else parent:
            name = name_of(element)
            if name == "h":
                depth = count(element, "outline-level")
                number = attribute(element, "is-list-header") != "true" and self._number("", depth, element)
                text = (text := self.line(element).strip()) and f"{'#' * min(depth, 6)} {number or ''} {text}"
                text = text.replace("#  ", "# ", 1)
            elif name == "p":
                text = self.line(element)
            elif name == "list":
                text = "\n".join(self._list(element, "?", 1))
            elif name == "table":
                text = self._table(element)
            elif name in UNSEEN or name.endswith("-source"):
                continue
            elif (said := self._special(element)) is not None:
                text = said
            else:
                yield from self.blocks(element)
                continue
            if text.strip():
                yield text.rstrip()


def read(package: Package, ask: Ask) -> Document:
    require_open(package)
    content, styles = package.xml("content.xml"), [package.xml("styles.xml")] if "styles.xml" in package else []
    text = Text(package, *styles, content)
    if (body := child(content, "body/text")) is not None:
        blocks = list(text.blocks(body))
        for root in styles:
            margins = Text(package, root)
            for margin in children(root, "master-styles/master-page/*"):
                said = " ".join(" ".join(margins.blocks(margin)).split())
                if (said := marks.labelled(f"page {name_of(margin).partition('-')[0]}", said)) not in blocks[-9:]:
                    blocks += [said] * bool(said)
        if text.authors:
            blocks.append(f"[tracked changes by {', '.join(text.authors)} are not yet accepted]")
        return Document.of("\n\n".join(blocks))
    pages = children(content, "body/*/page")

    def piece(number: int) -> Piece:
        page = pages[number - 1]
        notes = marks.labelled("notes", "\n".join(text.blocks(child(page, "notes"))))
        hidden = ", hidden" * (text.properties(attribute(page, "style-name")).get("visibility") == "hidden")
        said = "\n\n".join(filter(None, [*text.blocks(page), notes]))
        return Piece(f"[slide {number}{hidden}]\n{said}\n", {"slide": number})

    return Document(map(piece, wanted_pages(ask, len(pages), "slide")), {"pages": len(pages)})
