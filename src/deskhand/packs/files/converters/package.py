"""A document that is a zip of XML parts: Office's, OpenDocument's and EPUB's."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from deskhand.packs.files.converters.model import Unreadable

SAFELY = {"resolve_entities": False, "no_network": True}


def name_of(element: Any) -> str:
    """Its tag with no namespace. Strict and ordinary Office files differ only there."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Any, name: str) -> Any:
    """In whichever namespace it is."""
    if element is None:
        return None
    return next((held for key, held in element.items() if key.rpartition("}")[2] == name), None)


def child(element: Any, path: str) -> Any:
    """The first element at a path such as pPr/pStyle."""
    return None if element is None else element.find("{*}" + path.replace("/", "/{*}"))


def children(element: Any, path: str) -> list[Any]:
    return [] if element is None else list(element.iterfind("{*}" + path.replace("/", "/{*}")))


def value(element: Any, path: str) -> Any:
    return attribute(child(element, path), "val")


def sibling_of(element: Any, name: str, **attributes: str) -> Any:
    """A new element in the same namespace."""
    return element.makeelement(etree.QName(element, name), attributes)


def is_true(text: str | None) -> bool:
    return text in ("1", "true", "on")


def is_on(switch: Any) -> bool:
    """For an element such as <strike/>, which is on unless it says otherwise."""
    return switch is not None and is_true(attribute(switch, "val") or "1")


def target_id(element: Any) -> Any:
    """Its r:id, which a plain `id` may stand beside."""
    return None if element is None else next((held for key, held in element.items() if key.endswith("}id")), None)


class Relation(NamedTuple):
    kind: str
    target: str
    """A part's name, or an outside address."""


class Package:
    def __init__(self, file: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(file)
        # Names are compared in any case, and some writers use backslashes.
        self._entries = {entry.filename.replace("\\", "/").lower(): entry for entry in self._archive.infolist()}
        self._trees: dict[str, Any] = {}
        self._relations: dict[str, dict[str, Relation]] = {}
        self._changed: dict[str, bytes | None] = {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def names(self) -> list[str]:
        return self._archive.namelist()

    def open(self, name: str) -> IO[bytes]:
        if name not in self:
            raise Unreadable(f"it is damaged: its part {name} is missing")
        if self._entries[name.lower()].flag_bits & 1:
            raise Unreadable("it has a password")
        return self._archive.open(self._entries[name.lower()])

    def read(self, name: str) -> bytes:
        with self.open(name) as part:
            return part.read()

    def xml(self, name: str) -> Any:
        """The part's root. It is parsed once, so changes to it add up."""
        if name not in self._trees:
            with self.open(name) as part:
                self._trees[name] = etree.parse(part, etree.XMLParser(huge_tree=True, **SAFELY)).getroot()
        return self._trees[name]

    def stream(self, name: str, *tags: str) -> Iterator[Any]:
        """Those elements of a large part, each dropped when the next is asked for."""
        with self.open(name) as part:
            for _, element in etree.iterparse(part, tag=["{*}" + tag for tag in tags], huge_tree=True, **SAFELY):
                yield element
                element.clear()
                if (earlier := element.getprevious()) is not None and earlier.tag == element.tag:
                    element.getparent().remove(earlier)

    @staticmethod
    def relations_part(name: str) -> str:
        folder, base = posixpath.split(name)
        return posixpath.join(folder, "_rels", base + ".rels")

    def relations(self, name: str) -> dict[str, Relation]:
        if name in self._relations:
            return self._relations[name]
        found = self._relations[name] = {}
        for link in children(self.xml(part), "Relationship") if (part := self.relations_part(name)) in self else ():
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), target.replace("\\", "/")))
                target = target.lstrip("/") if target.lstrip("/") in self else unquote(target).lstrip("/")
            found[link.get("Id")] = Relation(link.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, name: str, *kinds: str) -> list[str]:
        return [target for kind, target in self.relations(name).values() if kind in kinds and target in self]

    def related_xml(self, name: str, kind: str) -> Any:
        return next(map(self.xml, self.related(name, kind)), None)

    @property
    def main(self) -> str:
        usual = [name for name in ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml") if name in self]
        if not (found := self.related("", "officeDocument") or usual):
            raise Unreadable("it is a zip archive with no document in it. Name it .zip to have it listed")
        return found[0]

    def keep(self, name: str) -> None:
        """Have what was done to a part's tree saved."""
        tree = self.xml(name).getroottree()
        self._changed[name.lower()] = etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True)

    def remove(self, name: str) -> None:
        self._changed[name.lower()] = None

    def saved(self) -> bytes | None:
        """The package with its changes, and every other part as it was. None if there are no changes."""
        if not self._changed:
            return None
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
            copy.comment = self._archive.comment
            for key, entry in self._entries.items():
                if (data := self._changed[key] if key in self._changed else self.read(key)) is not None:
                    same = zipfile.ZipInfo(entry.filename, entry.date_time)
                    same.compress_type, same.external_attr = entry.compress_type, entry.external_attr
                    copy.writestr(same, data)
        return saved.getvalue()
