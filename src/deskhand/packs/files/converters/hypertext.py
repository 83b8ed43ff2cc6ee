"""The HTML of a book, a mail or a Word file as Markdown."""

from collections.abc import Iterable

from bs4 import BeautifulSoup

from deskhand.base.markup import markdown_of
from deskhand.packs.files.converters import css, marks


def parsed(html: str | bytes) -> BeautifulSoup:
    return BeautifulSoup(html, "lxml")


def markdown(page: BeautifulSoup, *, plain: bool, sheets: Iterable[str] | None = ()) -> str:
    """`sheets` are the style sheets that it links to. None is for a page that has no styles at all."""
    own = [style.get_text() for style in page.find_all("style") if style.get("media") != "print"]
    for unseen in page.find_all(("head", "script", "style")):
        unseen.extract()
    if sheets is not None:
        css.write_out(page, [*sheets, *own])
    for footer in page.find_all("footer"):
        footer.name = "div"
    for low in page.find_all("sub"):
        low.replace_with(marks.lowered(low.get_text()))
    for picture in page.find_all("img"):
        picture["src"] = "image"  # It may hold the whole picture.
    for inline in page.find_all(("b", "strong", "i", "em", "a")) if plain else ():
        if inline.parent and not (address := str(inline.get("href", "#"))).startswith("#"):
            inline.parent.append(f" ({address})")
        inline.name = "span"
    return markdown_of(page, escape_asterisks=False)
