"""A book as Markdown, in reading order."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from deskhand.packs.files.converters import hypertext, marks
from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable
from deskhand.packs.files.converters.package import Package, child, children


def _sheets(package: Package, beside: str, addresses: list[str], seen: set[str]) -> Iterator[str]:
    """Each after those that it imports."""
    for address in addresses:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(beside), unquote(address)))
        if name in package and name not in seen:
            seen.add(name)
            sheet = package.read(name).decode("utf-8-sig", "replace")
            yield from _sheets(package, name, re.findall(r"""@import\s*(?:url\()?["']?([^"');\s]+)""", sheet), seen)
            yield sheet


def _chapter(package: Package, name: str, ask: Ask) -> str:
    page = hypertext.parsed(package.read(name))
    links = [link for link in page.find_all("link", href=True) if link.get_attribute_list("rel") == ["stylesheet"]]
    sheets = _sheets(package, name, [str(link["href"]) for link in links], set())
    return hypertext.markdown(page, plain=ask.plain, sheets=sheets)


def read(package: Package, ask: Ask) -> Document:
    index = child(package.xml("META-INF/container.xml"), "rootfiles/rootfile").get("full-path")
    book = package.xml(index)
    addresses = {item.get("id"): unquote(item.get("href", "")) for item in children(book, "manifest/item")}
    chapters = [
        posixpath.normpath(posixpath.join(posixpath.dirname(index), addresses.get(entry.get("idref"), "")))
        for entry in children(book, "spine/itemref")
    ]
    if "META-INF/encryption.xml" in package:  # Fonts alone are often scrambled, and that hides no text.
        locked = {unquote(one.get("URI", "")) for one in package.xml("META-INF/encryption.xml").iter("{*}*")}
        if locked.intersection(chapters):
            raise Unreadable("it is locked with DRM")

    def pieces() -> Iterator[Piece]:
        for tag, label in (("title", "title"), ("creator", "author")):
            if said := ", ".join(filter(None, (one.text for one in book.iterfind("{*}metadata//{*}" + tag)))):
                yield Piece(marks.labelled(label, said) + "\n")
        for chapter in chapters:
            if chapter not in package:
                yield Piece(f"\n[{chapter} is missing from the book]\n")
            elif text := _chapter(package, chapter, ask):
                yield Piece(f"\n{text}\n")

    return Document(pieces())
