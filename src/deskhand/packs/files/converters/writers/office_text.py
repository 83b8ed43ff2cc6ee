"""Replacing text in a Word or PowerPoint file.

A paragraph's text lies in runs, each with its own formatting, and a phrase may span several. Only the words that differ
are replaced, so the others keep their runs.
"""

import bisect
import copy
import datetime
import difflib
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from lxml import etree

from deskhand.base.errors import Invalid, NotFound
from deskhand.packs.files import splice
from deskhand.packs.files.converters import marks, slides
from deskhand.packs.files.converters.package import Package, attribute, child, children, is_on, name_of, sibling_of
from deskhand.packs.files.converters.writers import limits, result
from deskhand.packs.files.phrases import as_typed

SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": ""}
# Not part of what is shown, or a story of its own.
PASSED = {"pPr", "rPr", "del", "moveFrom", "rt", "drawing", "pict", "object", "AlternateContent", "oMath", "fld"}
PASSED |= {"endParaRPr", "lstStyle", "sdtPr", "tblPr", "sectPr"}
SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Segment(NamedTuple):
    element: Any
    """Holds text, or is a tab, a break or a symbol; or is a paragraph, for that paragraph's end."""
    text: str


def _segments(parent: Any) -> Iterator[Segment]:
    for element in parent:
        if (name := name_of(element)) == "t":
            font = child(parent, "rPr/rFonts")
            yield Segment(element, marks.in_font(element.text or "", attribute(font, "ascii")))
        elif name == "sym":
            yield Segment(element, marks.in_font(chr(int(attribute(element, "char"), 16)), attribute(element, "font")))
        elif name in SIGNS:
            yield Segment(element, SIGNS[name])
        elif name not in PASSED:
            yield from _segments(element)
            if name == "p" and child(element, "pPr/rPr/del") is None:
                yield Segment(element, "\n")


class Story:
    """Paragraphs that follow one another: a body, a cell of a slide's table, a text box, a note."""

    def __init__(self, part: str, root: Any) -> None:
        self.part, self.segments = part, [segment for segment in _segments(root) if segment.text]
        self.starts = [0, *itertools.accumulate(len(segment.text) for segment in self.segments)]
        self.text = "".join(segment.text for segment in self.segments)
        # For older programs, a text box is written a second time.
        self.is_copy = any(
            child(fallback.getparent(), "Choice") is not None for fallback in root.iterancestors("{*}Fallback")
        )

    def at(self, position: int) -> int:
        return bisect.bisect_right(self.starts, position) - 1


class Change(NamedTuple):
    start: int
    end: int
    text: str


def _changes(start: int, found: str, old: str, new: str) -> list[Change]:
    """`found` is `old` as the document has it, perhaps with other quotes or spaces. What is not changed stays so."""
    old, new = (re.sub(r"(\r?\n)+", "\n", text) for text in (old, new))
    have, before, after = (re.findall(r"\w+|\n+|.", text, re.S) for text in (found, old, new))
    before = before if len(before) == len(have) else have
    places = list(itertools.accumulate(map(len, have), initial=start))
    changes: list[Change] = []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, before, after, len(have) > 2000).get_opcodes():
        if kind == "equal":
            continue
        change = Change(places[a], places[b], "".join(after[c:d]))
        # Two changes with only a space between them read better as one, when tracked.
        if changes and change.start - changes[-1].end == 1 and before[a - 1] == " " and kind != "replace":
            change = Change(changes[-1].start, change.end, changes.pop().text + have[a - 1] + change.text)
        changes.append(change)
    return changes


class Editor:
    def __init__(self, package: Package, author: str | None) -> None:
        """With `author`, changes are tracked."""
        self._package, self._author, main = package, author, package.main
        self._is_word = name_of(package.xml(main)) == "document"
        if self._is_word:
            self._parts = [main, *package.related(main, "header", "footer", "footnotes", "endnotes")]
        elif name_of(package.xml(main)) != "presentation":
            raise Invalid("binary_file", "That is no Word or PowerPoint file. For a workbook, use edit_sheet.")
        elif author:
            raise Invalid("invalid_arguments", "PowerPoint has no tracked changes. Leave `track_changes` out.")
        else:
            shown = slides.slides_of(package)
            self._parts = [part for slide in shown for part in (slide, *package.related(slide, "notesSlide"))]
        taken = (attribute(one, "id") or "" for part in self._parts for one in package.xml(part).iter("{*}*"))
        self._ids = itertools.count(max((int(one) for one in taken if one.isdigit()), default=0) % 2**30 + 1)
        self._changed: set[str] = set()
        self._ends_now: dict[Any, Any] = {}
        """For a paragraph that the present change has split, its second half."""
        self._now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _stories(self) -> list[Story]:
        holders = ("body", "hdr", "ftr", "footnote", "endnote", "txbxContent") if self._is_word else ("txBody",)
        tags = ["{*}" + name for name in holders]
        return [Story(part, root) for part in self._parts for root in self._package.xml(part).iter(*tags)]

    def replace(self, old: str, new: str, expected: int) -> None:
        limits.require_storable(new)
        stories, pattern = self._stories(), re.compile(as_typed(old))
        # The last paragraph's end cannot be replaced.
        found = [(story, match) for story in stories for match in pattern.finditer(story.text[:-1])]
        counted = [(story, match) for story, match in found if not story.is_copy]
        if len(counted) != expected:
            raise self._mismatch(stories, counted, old)
        for story, match in reversed(found):
            for change in reversed(_changes(match.start(), match[0], old, new)):
                self._apply(story, change)
                self._changed.add(story.part)

    def _mismatch(self, stories: list[Story], found: list[tuple[Story, re.Match[str]]], old: str) -> Exception:
        if found:
            around = [repr(story.text[max(one.start() - 30, 0) : one.end() + 30]) for story, one in found[:5]]
            return splice.wrong_count(len(found), ", ".join(around))
        missing = splice.not_found("".join(story.text for story in stories if not story.is_copy), old)
        reason = re.sub(r" at line \d+\.", " this.", missing.message, count=1)
        return NotFound(
            missing.code, f"Give the words without the marks and list numbers that read_file adds. {reason}"
        )

    def _mark(self, like: Any, name: str) -> Any:
        said = {"id": str(next(self._ids)), "author": self._author or "", "date": self._now}
        return like.makeelement(etree.QName(like, name), {etree.QName(like, key).text: said[key] for key in said})

    def _run_like(self, like: Any, properties: Any) -> Any:
        run = sibling_of(like, "r")
        if properties is not None:
            run.append(own := copy.deepcopy(properties))
            own.tag = etree.QName(like, "rPr")
        return run

    def _set_text(self, element: Any, text: str) -> None:
        element.text = text
        if self._is_word:
            element.set(SPACE, "preserve")

    def _end_run(self, element: Any, keep: int | None = None) -> Any:
        """Ends its run after an element, or `keep` of its letters, and gives that run. The rest goes to a new one."""
        if name_of(run := element.getparent()) != "r":  # A slide's line break is in no run.
            return element
        rest = list(element.itersiblings())
        if keep is not None and name_of(element) == "t" and keep < len(element.text):
            rest.insert(0, tail := sibling_of(element, "t"))
            self._set_text(tail, element.text[keep:])
            self._set_text(element, element.text[:keep])
        if rest:
            run.addnext(later := self._run_like(run, child(run, "rPr")))
            later.extend(rest)
        return run

    def _isolated(self, element: Any, start: int, end: int) -> Any:
        """A run that holds those letters of an element and nothing else. What comes before them stays where it was."""
        run = self._end_run(element, end)
        if start:
            return self._end_run(element, start).getnext()
        earlier = element.getprevious()
        if run is not element and earlier is not None and name_of(earlier) != "rPr":
            return self._end_run(earlier).getnext()
        return run

    def _apply(self, story: Story, change: Change) -> None:
        """Changes are applied from the last, so that the segments before each still hold."""
        runs, ends, self._ends_now = [], [], {}
        for index in (
            range(story.at(change.end - 1), story.at(change.start) - 1, -1) if change.end > change.start else ()
        ):
            element, begins = story.segments[index].element, story.starts[index]
            if name_of(element) == "p":
                ends.append(element)
            else:
                runs.append(self._isolated(element, max(change.start - begins, 0), change.end - begins))
        for control in story.segments[story.at(change.start)].element.iterancestors("{*}sdt"):
            # Word would put back the value that it is bound to, or still treat it as a prompt.
            for properties in children(control, "sdtPr"):
                etree.strip_elements(properties, "{*}dataBinding", "{*}showingPlcHdr")
        if change.text:
            self._insert(story, change, runs)
        for run in runs:
            self._delete(run)
        for paragraph in ends:
            self._join(paragraph)

    def _insert(self, story: Story, change: Change, replaced: list[Any]) -> None:
        """New text looks like what it replaces, or else like what it follows."""
        index = story.at(change.start - 1) if change.start else None
        earlier = None if index is None else story.segments[index].element
        if replaced:
            is_one_line = "\n" not in story.text[change.start : change.end]
            model, after = replaced[-1], replaced[0 if is_one_line else -1]
        elif index is not None and name_of(earlier) != "p":
            model = after = self._end_run(earlier, change.start - story.starts[index])
        else:  # At the start of a paragraph.
            following = story.segments[story.at(change.start)].element
            paragraph = following if name_of(following) == "p" else next(following.iterancestors("{*}p"))
            model, after = None if following is paragraph else following.getparent(), None
        if after is None:
            paragraph.insert(child(paragraph, "pPr") is not None, place := sibling_of(paragraph, "r"))
        else:
            after.addnext(place := sibling_of(after, "r"))
        if self._author and name_of(place.getparent()) in ("ins", "moveTo"):  # Insertions do not nest.
            self._lift(place)
        for piece in re.split("(\n)", change.text):
            if piece == "\n":
                self._split(place)
            elif piece:
                place.addprevious(self._new_run(place, child(model, "rPr"), piece))
        place.getparent().remove(place)

    def _new_run(self, like: Any, properties: Any, text: str) -> Any:
        run = self._run_like(like, properties)
        etree.strip_elements(run, "{*}rPrChange")
        for font in children(run, "rPr/rFonts"):
            if (attribute(font, "ascii") or "").lower() in marks.SYMBOL_FONTS:
                font.getparent().remove(font)
        for piece in filter(None, re.split("(\t)", text)) if self._is_word else [text]:
            run.append(element := sibling_of(run, "tab" if piece == "\t" and self._is_word else "t"))
            if name_of(element) == "t":
                self._set_text(element, piece)
        if not self._author:
            return run
        (insertion := self._mark(run, "ins")).append(run)
        return insertion

    def _lift(self, element: Any) -> None:
        """Out of the link or tracked insertion that holds it, which is split in two around it."""
        holder, rest = element.getparent(), list(element.itersiblings())
        if name_of(holder) not in ("ins", "moveTo", "hyperlink", "smartTag"):
            raise Invalid("invalid_arguments", "That text is in a field or a form, where no paragraph can begin.")
        holder.addnext(element)
        if rest:
            element.addnext(later := holder.makeelement(holder.tag, holder.attrib))
            later.extend(rest)
            if name_of(later) in ("ins", "moveTo"):
                later.set(etree.QName(later, "id"), str(next(self._ids)))

    def _mark_end(self, paragraph: Any, name: str) -> None:
        if (properties := child(paragraph, "pPr")) is None:
            paragraph.insert(0, properties := sibling_of(paragraph, "pPr"))
        if (end := child(properties, "rPr")) is None:
            last = sum(name_of(one) not in ("sectPr", "pPrChange") for one in properties)
            properties.insert(last, end := sibling_of(paragraph, "rPr"))
        end.insert(child(end, "ins") is not None, self._mark(paragraph, name))

    def _split(self, place: Any) -> None:
        """Begins a new paragraph, like this one, at an element."""
        while name_of(paragraph := place.getparent()) != "p":
            self._lift(place)
        paragraph.addnext(later := sibling_of(paragraph, "p"))
        if (properties := child(paragraph, "pPr")) is not None:
            later.append(copy.deepcopy(properties))
            etree.strip_elements(properties, "{*}sectPr", "{*}ins", "{*}del", "{*}pPrChange")
        later.extend([place, *place.itersiblings()])
        self._ends_now[paragraph] = later
        if self._author:
            self._mark_end(paragraph, "ins")

    def _delete(self, run: Any) -> None:
        if not self._author:
            run.getparent().remove(run)
            return
        run.addprevious(deletion := self._mark(run, "del"))
        deletion.append(run)
        for text in children(run, "t"):
            text.tag = etree.QName(text, "delText")

    def _join(self, paragraph: Any) -> None:
        """Takes a paragraph's end away."""
        while paragraph in self._ends_now:
            paragraph = self._ends_now[paragraph]
        later = next((one for one in paragraph.itersiblings() if not name_of(one).endswith(("Start", "End"))), None)
        if later is None or name_of(later) != "p" or child(paragraph, "pPr/sectPr") is not None:
            raise Invalid("invalid_arguments", "That edit would join two cells or sections. Edit each by itself.")
        if self._author:
            self._mark_end(paragraph, "del")
            return
        own = [one for one in paragraph if name_of(one) not in ("pPr", "endParaRPr")]
        # It looks like the first, unless nothing is left of that one, or the second ends a section.
        keeps_look = any(name_of(one) == "r" or len(one) for one in own) and child(later, "pPr/sectPr") is None
        properties = child(paragraph if keeps_look else later, "pPr")
        rest = [one for one in later if name_of(one) != "pPr"]
        paragraph[:] = [one for one in (properties, *own, *rest) if one is not None]
        later.getparent().remove(later)

    def saved(self) -> bytes | None:
        for part in self._changed:
            self._package.keep(part)
        return self._package.saved()


def edit(file: IO[bytes], edits: list[tuple[str, str, int]], author: str | None) -> dict[str, Any]:
    editor = Editor(package := Package(file), author)
    for number, (old, new, expected) in enumerate(edits):
        with splice.numbered(number, len(edits)):
            editor.replace(old, new, expected)
    settings = package.related_xml(package.main, "settings")
    is_untracked = not author and is_on(child(settings, "trackRevisions"))
    untracked = (
        "Track Changes is on in it, and this edit was not tracked. Pass `track_changes` for that." * is_untracked
    )
    data = editor.saved()
    return result(data, *([untracked, limits.signature_note(package)] if data else []))
