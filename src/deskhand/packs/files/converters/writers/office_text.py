"""Replacing text in a Word or PowerPoint file.

A paragraph's text lies in runs, each with its own formatting, and a phrase may span several. Only the words that differ
are replaced, so the others keep their runs.
"""

import bisect
import copy
import datetime
import functools
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from lxml import etree

from deskhand.base.errors import Invalid, NotFound
from deskhand.packs.files import splice
from deskhand.packs.files.converters import marks, slides
from deskhand.packs.files.converters.looks import Looks
from deskhand.packs.files.converters.package import (
    Package,
    attribute,
    child,
    children,
    is_on,
    name_of,
    sibling_of,
    value,
)
from deskhand.packs.files.converters.writers import limits, links, result
from deskhand.packs.files.converters.writers.changes import PLAIN, Change, Comparison, Letter, Piece, has_marks, marked
from deskhand.packs.files.phrases import as_typed

SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": ""}
# Not part of what is shown, or a story of its own.
PASSED = {"pPr", "rPr", "del", "moveFrom", "rt", "drawing", "pict", "object", "AlternateContent", "oMath", "fld"}
PASSED |= {"endParaRPr", "lstStyle", "sdtPr", "tblPr", "sectPr"}
EMPHASIS = ("b", "i", "u", "color", "highlight")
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

    def run_at(self, position: int) -> Any:
        """None for a paragraph's end, or a slide's line break."""
        run = self.segments[self.at(position)].element.getparent()
        return run if name_of(run) == "r" else None

    def comparison(self, looks: Looks) -> Comparison:
        """It holds until the story is changed."""

        @functools.cache
        def letter_in(run: Any) -> Letter:
            if run is None:
                return Letter()
            own = child(run, "rPr")
            emphasis = (
                attribute(own, name) or (child(own, name) is not None and (value(own, name) or "1"))
                for name in EMPHASIS
            )
            return Letter(looks.of(run), tuple(emphasis))

        return Comparison(self.text, lambda position: letter_in(self.run_at(position)))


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
        self._looks = Looks(package.related_xml(main, "styles") if self._is_word else None)
        self._links = links.found_in(package, self._parts)
        self._ends_now: dict[Any, Any] = {}
        """For a paragraph that the present change has split, its second half."""
        self._now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _stories(self) -> list[Story]:
        holders = ("body", "hdr", "ftr", "footnote", "endnote", "txbxContent") if self._is_word else ("txBody",)
        tags = ["{*}" + name for name in holders]
        return [Story(part, root) for part in self._parts for root in self._package.xml(part).iter(*tags)]

    def replace(self, old: str, new: str, expected: int) -> None:
        limits.require_storable(new)
        stories = self._stories()
        compared = {story: story.comparison(self._looks) for story in stories}
        # Marks such as the ^ of 10^6 are taken as marks only if the document does not have them as text.
        for before in ([(old, PLAIN)], marked(old))[: 1 + has_marks(old)]:
            pattern = re.compile(as_typed("".join(text for text, _ in before)))
            # The last paragraph's end cannot be replaced.
            found = [(story, match) for story in stories for match in pattern.finditer(story.text[:-1])]
            if found := [(story, match) for story, match in found if compared[story].bears(match.start(), before)]:
                break
        counted = [(story, match) for story, match in found if not story.is_copy]
        if len(counted) != expected:
            raise self._mismatch(stories, counted, old)
        changes = []
        for story, match in found:
            takes_marks = compared[story].is_marked(*match.span()) and not has_marks(match[0])
            after = marked(new) if takes_marks else [(new, PLAIN)]
            changes += [(story, change) for change in compared[story].changes(*match.span(), before, after)]
        for story, change in reversed(changes):
            self._apply(story, change)
            self._changed.add(story.part)

    def follow_links(self) -> list[str]:
        now = links.found_in(self._package, self._parts)
        return list(dict.fromkeys(links.follow(self._package, self._links, now, tracked=bool(self._author))))[:5]

    def _mismatch(self, stories: list[Story], found: list[tuple[Story, re.Match[str]]], old: str) -> Exception:
        if found:
            around = [repr(story.text[max(one.start() - 30, 0) : one.end() + 30]) for story, one in found[:5]]
            return splice.wrong_count(len(found), ", ".join(around))
        missing = splice.not_found("".join(story.text for story in stories if not story.is_copy), old)
        reason = re.sub(r" at line \d+\.", " this.", missing.message, count=1)
        return NotFound(
            missing.code,
            f"Give the words without the marks for bold, links and lists that read_file adds. {reason}",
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
        if any(piece.text for piece in change.pieces):
            self._insert(story, change, runs)
        for run in runs:
            self._delete(run)
        for paragraph in ends:
            self._join(paragraph)

    def _insert(self, story: Story, change: Change, replaced: list[Any]) -> None:
        """New text has the font of what it replaces, or else of what it follows."""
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
        made: list[tuple[Any, Piece]] = []
        for piece in change.pieces:
            like = story.run_at(piece.like) if piece.like is not None else model
            properties = child(self._level_with(like, piece), "rPr")
            for text in re.split("(\n)", piece.text):
                if text == "\n":
                    self._split(place)
                elif text:
                    place.addprevious(run := self._new_run(place, properties, text))
                    made.append((run[0] if self._author else run, piece))
        place.getparent().remove(place)
        for run, piece in made:
            self._looks.give(run, piece.look)

    def _level_with(self, run: Any, piece: Piece) -> Any:
        """Raised and lowered text is often smaller too, so other text takes its size from the nearest on the line."""
        if run is None or (shift := self._looks.of(run).shift) in (0, piece.look.shift):
            return run
        paragraph = next(run.iterancestors("{*}p"))
        runs = [one for one in paragraph.iter("{*}r") if one is run or child(one, "t") is not None]
        at = runs.index(run) if run in runs else 0
        return next((one for one in runs[:at][::-1] + runs[at:] if self._looks.of(one).shift != shift), run)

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
    followed, data = editor.follow_links(), editor.saved()
    return result(data, *([untracked, *followed, limits.signature_note(package)] if data else []))
