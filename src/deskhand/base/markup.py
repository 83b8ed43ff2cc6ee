"""HTML as Markdown, mended where the converter alone would change the meaning. It is slow to import."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

BLOCKS = ("main", "aside", "header", "figure", "details", "summary", "address", "form", "fieldset", "legend")
# Spans are followed only this far across, so that a small page cannot become a huge one.
COLUMNS = 100
# No page can give an attribute this name.
SKIPPED = "columns skipped"


def markdown_of(page: BeautifulSoup, **options: Any) -> str:
    for element in page.find_all(BLOCKS):
        element.name = "div"
    for element in page.find_all("strike"):
        element.name = "del"
    options |= {"heading_style": "ATX", "bullets": "-", "escape_underscores": False, "table_infer_header": True}
    return _Converter(**options).convert_soup(page).strip()


def _arrange(table: Tag) -> None:
    """A table that only lays the page out becomes blocks. In any other, each cell keeps its column."""
    lays_out = table.get("role") == "presentation" or table.find("table")
    for group in (table, *table.find_all(("thead", "tbody", "tfoot"), recursive=False)):
        free = [0.0] * COLUMNS  # For each column, the row from which no cell above reaches into it.
        for number, row in enumerate(group.find_all("tr", recursive=False)):
            column = 0
            for cell in row.find_all(("td", "th"), recursive=False):
                if lays_out:
                    row.name = cell.name = "div"
                    continue
                start = column
                while column < COLUMNS and free[column] > number:
                    column += 1
                cell[SKIPPED] = " |" * (column - start)
                end = min(column + (_span(cell, "colspan") or 1), COLUMNS)
                free[column:end] = [number + (_span(cell, "rowspan") or float("inf"))] * (end - column)
                column = end


def _span(cell: Tag, name: str) -> int:
    found = re.match(r"\s*([0-9]{1,5})", str(cell.get(name)))
    return int(found[1]) if found else 1


class _Converter(MarkdownConverter):
    def process_tag(self, node: Tag, parent_tags: set[str]) -> Any:
        if node.name == "table":
            _arrange(node)
        return super().process_tag(node, parent_tags)  # type: ignore[misc]

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        cell = super().convert_td(el, text.replace("|", r"\|"), parent_tags)  # type: ignore[misc]
        return f"{el.get(SKIPPED, '')}{cell}"

    def convert_footer(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """An article's or a quotation's gives its date or source. A site's is left out."""
        return f"\n\n{text.strip()}\n\n" if parent_tags & {"article", "blockquote", "figure"} else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Or 10³ would read as 103."""
        plain = el.a or re.fullmatch(r"[-+\u2212]?\w+|\W+", text.strip())
        return text.strip() and (f"^{text}" if plain else f"^({text})")

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        return text.strip() and "\n\n" + "\n".join((fence, text.strip("\n"), fence)) + "\n\n"

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "" if el.get("type") != "checkbox" else "[x]" if el.has_attr("checked") else "[ ]"

    def convert_option(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return text + " "

    convert_th = convert_td
    convert_button = convert_label = convert_option
