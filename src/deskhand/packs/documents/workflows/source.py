"""Editing YAML where it stands. Each edit is a splice, and is read back before it counts."""

import re
from collections.abc import Sequence
from typing import Any

from deskhand.base.differences import changed_blocks
from deskhand.packs.documents.text.edits import Edit, applied
from deskhand.packs.documents.workflows import spelling, tree
from deskhand.packs.documents.workflows.tree import Node, Shape, Unpatchable

Path = Sequence[str | int]
# A new key goes before these, where people look for it, and not under their long lists.
LAST_KEYS = ("jobs", "steps")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _same(one: Any, other: Any) -> bool:
    return repr(one) == repr(other)  # To Python, 1 equals True.


def _last(node: Node) -> Node:
    return _last(node.items[-1]) if node.items else node


class Source:
    def __init__(self, text: str) -> None:
        self._unended = not text.endswith("\n")
        self._text = text + "\n" * self._unended
        self.root = tree.parse(self._text)
        self._last_value = _last(self.root).data()
        nested = (item for item in self.root.items if item.shape is Shape.MAPPING and not item.style)
        self._step = next((self._column(item.start) - self._column(self.root.start) for item in nested), 2)

    @property
    def text(self) -> str:
        """A file that had no final line break gets none, unless a new last value needs it."""
        if not self._unended:
            return self._text
        cut, as_it_was = self._text.removesuffix("\n"), _same(_last(self.root).data(), self._last_value)
        return cut if as_it_was or _same(tree.parse(cut).data(), self.root.data()) else self._text

    def find(self, path: Path) -> Node | None:
        """Looks through aliases on the way, and at the end."""
        node = self.root
        for step in path:
            if (place := node.place_of(step)) is None:
                return None
            node = node.items[place].target or node.items[place]
        return node

    def set(self, path: Path, value: Any) -> None:
        """Makes the mappings on the way. Of a collection that is there, only what differs is touched."""
        if (old := self.find(path)) and _same(old.data(), value):
            return None
        *above, last = path
        parent = self.find(above)
        if parent is None or parent.data() is None:
            return self.set(above, {str(last): value})
        if (place := parent.place_of(last)) is None and parent.shape is not Shape.MAPPING:
            what = f"a list of {len(parent.items)}" if parent.shape is Shape.SEQUENCE else "a single value"
            raise Unpatchable(f"{dotted(above)} is {what}, so it has no {last!r}.")
        parent = self._own(above)
        if place is None:
            bulk = (place for place, key in enumerate(parent.keys) if place and key.text in LAST_KEYS)
            return self.add(above, next(bulk, len(parent.items)), value, str(last))
        old = parent.items[place]
        if old.shape is Shape.MAPPING and isinstance(value, dict) and value:
            for name, item in value.items():
                self.set([*path, name], item)
            for key in old.keys:
                if key.text not in value:
                    self.remove([*path, key.text])
        elif old.shape is Shape.SEQUENCE and isinstance(value, list) and value:
            self._set_items(path, old.data(), value)
        else:
            self._replace(path, value)
        return None

    def add(self, path: Path, place: int, value: Any, key: str | None = None) -> None:
        """Put an item into a list, or a new key into a mapping, at a place."""
        parent = self._own(path)
        wanted, locked = self._data(path)
        if key is None:
            locked.insert(place, value)
        else:
            later = {name: locked.pop(name) for name in list(locked)[place:]}
            locked.update({key: value} | later)
        if not parent.items and (key or isinstance(value, dict)):
            return self._replace(path, locked)
        quote = parent.items[-1].style if key is None and parent.items and parent.items[-1].style in "'\"" else ""
        if parent.style:
            name = f"{spelling.key(key, flow=True)}: " if key else ""
            edit = self._added_in_flow(parent, place, name + spelling.inline(value, flow=True, quote=quote))
        else:
            column = self._column(parent.start)
            if key is not None:
                entry = spelling.block({key: value}, column, self._step)
            else:
                gap = self._gap(parent)
                item = spelling.block(value, column + 1 + gap, self._step)
                entry = "-" + " " * gap + (item if spelling.is_block(value) else spelling.inline(value, quote=quote))
            edit = self._added_in_block(parent, place, " " * column + entry + "\n", spelling.is_block(value))
        return self._make([edit], wanted)

    def remove(self, path: Path, *, keep_comments: bool = False) -> None:
        """With `keep_comments`, those on lines of their own between a key and its first entry stay."""
        *above, last = path
        if not (parent := self.find(above)) or (place := parent.place_of(last)) is None:
            return None
        parent = self._own(above)
        wanted, locked = self._data(above)
        del locked[str(last) if parent.keys else place]
        if not locked:
            return self._replace(above, locked)
        final = place == len(parent.items) - 1
        start = self._entry(parent, place)
        if not parent.style and not self._text[self._line_start(start) : start].strip():
            start, end = self._line_start(start), self._line_end(parent.items[place].end) + 1
            if self._is_spaced(parent):
                start, end = (start - 1, end) if self._text[start - 2 : start] == "\n\n" else (start, end)
                end += place == 0 and self._text[end : end + 1] == "\n" and self._text[start] != "\n"
        elif final:
            start, end = parent.items[place - 1].end, parent.items[place].end
        else:
            end = self._entry(parent, place + 1)
        comments = self._comments_under(parent, place) if keep_comments and self._text[start - 1] == "\n" else []
        if comments and place and _last(parent.items[place - 1]).style in ("|", ">"):  # Which would take them in.
            comments = [" " * self._column(parent.start) + line.lstrip() for line in comments]
        return self._make([Edit(start, end, "".join(f"{line}\n" for line in comments))], wanted)

    def make_keys(self, path: Path) -> None:
        """Turn a block list of names into keys with no values, each where it stands."""
        wanted, locked = self._data(path[:-1])
        parent, node = self._own(path[:-1]), self._own(path)
        locked[path[-1]] = dict.fromkeys(item.text for item in node.items)
        margin = " " * self._step * (self._column(node.start) == self._column(parent.start))
        edits = [
            Edit(self._entry(node, place), item.end, f"{margin}{self._text[item.outer : item.end]}:")
            for place, item in enumerate(node.items)
        ]
        self._make(edits, wanted)

    def move(self, path: Path, origin: int, destination: int) -> None:
        """An item of a list goes with the comments right above it. The lines between items stay where they are."""
        parent = self._own(path)
        wanted, locked = self._data(path)
        locked.insert(destination, locked.pop(origin))
        spans = [
            (item.outer, item.end) if parent.style else (self._lead(parent, place), self._line_end(item.end))
            for place, item in enumerate(parent.items)
        ]
        texts = [self._text[start:end] for start, end in spans]
        texts.insert(destination, texts.pop(origin))
        self._make([Edit(*span, text) for span, text in zip(spans, texts, strict=True)], wanted)

    def _set_items(self, path: Path, old: list[Any], new: list[Any]) -> None:
        for a, b, c, d in reversed(list(changed_blocks(list(map(repr, old)), list(map(repr, new))))):
            paired = min(b - a, d - c)
            for offset in range(d - c):
                if offset < paired:
                    self.set([*path, a + offset], new[c + offset])
                else:
                    self.add(path, a + offset, new[c + offset])
            for _ in range(b - a - paired):
                self.remove([*path, a + paired])

    def _own(self, path: Path) -> Node:
        """The node at a path. An alias on the way is spelled out first, so that others who share it do not change."""
        node = self.root
        for depth, step in enumerate(path, 1):
            node = node.items[node.place_of(step) or 0]
            if node.target:
                self._replace(path[:depth], node.target.data())
                return self._own(path)
        return node

    def _data(self, path: Path) -> tuple[Any, Any]:
        """All the data, and the part of it that is at a path."""
        locked = whole = self.root.data()
        for step in path:
            locked = locked[int(step) if isinstance(locked, list) else str(step)]
        return whole, locked

    def _replace(self, path: Path, value: Any) -> None:
        *above, last = path
        parent = self._own(above)
        old = parent.items[place := parent.place_of(last) or 0]
        wanted, locked = self._data(above)
        locked[str(last) if parent.keys else place] = value
        anchor = f"&{old.anchor} " if old.anchor else ""
        quote = old.style if old.style in ("'", '"') else ""
        one_line = anchor + spelling.inline(value, flow=bool(parent.style), quote=quote)
        was_block = old.style in ("|", ">") or (bool(old.items) and not old.style)
        lines = isinstance(value, str) and ("\n" in value or old.style in ("|", ">"))
        # A short list in place of a single value stays on its line, as people write `needs`.
        short = isinstance(value, list) and not was_block and not any(map(spelling.is_block, value))
        if parent.style or not (was_block or lines or (spelling.is_block(value) and not short)):
            empty = (" " if self._text[old.outer - 1] in ":-" else ": ") if old.outer == old.end else ""
            edits = [Edit(old.outer, old.end, empty + one_line)]
        else:
            edits = self._as_block(parent, place, value, anchor)
        self._make(edits, wanted)

    def _as_block(self, parent: Node, place: int, value: Any, anchor: str) -> list[Edit]:
        """Replace a value where the old or the new takes lines of its own. The comment on its first line stays."""
        old, text, column = parent.items[place], self._text, self._column(parent.start)
        start = text.index(":", parent.keys[place].end) + 1 if parent.keys else self._entry(parent, place) + 1
        head, below = spelling.after_colon(value, column, self._step)
        if old.style in ("|", ">"):
            body = re.compile(r"\n( +)\S").search(text, old.start, old.end)
            if scalar := spelling.literal(value, len(body[1]) if body else column + self._step):
                folds = old.style == ">" and "\n" not in value.rstrip("\n")
                head, below = " " + scalar[0].replace("|", ">" if folds else "|"), scalar[1]
        if old.style in ("|", ">") or (old.items and not old.style):
            comment = re.search(r"\s+#.*", text[start : self._line_end(start)]) if parent.keys else None
        else:
            comment = re.match(r"\s+#.*", text[old.end : self._line_end(old.end)])
        first = (" " + anchor.strip() if anchor else "") + head + (comment[0] if comment else "")
        comments = "".join(f"\n{line}" for line in self._comments_under(parent, place))
        # Under a block scalar's header they would be part of it.
        return [Edit(start, self._line_end(old.end), first + ("" if head.startswith(" |") else comments) + below)]

    def _comments_under(self, parent: Node, place: int) -> list[str]:
        """The lines of comment between a key and the first entry of its block collection."""
        if not parent.keys or (node := parent.items[place]).style or not node.items:
            return []
        lines = self._text[parent.keys[place].end : node.start].split("\n")[1:]
        return [line for line in lines if line.lstrip().startswith("#")]

    def _added_in_flow(self, parent: Node, place: int, entry: str) -> Edit:
        if not parent.items:
            return Edit(parent.start + 1, parent.start + 1, entry)
        beside = self._entry(parent, min(place, len(parent.items) - 1))
        margin = self._text[self._line_start(beside) : beside]
        gap = " " if margin.strip() else "\n" + margin
        if place < len(parent.items):
            return Edit(beside, beside, f"{entry},{gap}")
        end = parent.items[-1].end
        if gap != " " and (rest := re.fullmatch(r"(,?)(\s*(?:#.*)?)", self._text[end : self._line_end(end)])):
            return Edit(end, self._line_end(end), f",{rest[2]}{gap}{entry}{rest[1]}")
        return Edit(end, end, f",{gap}{entry}")

    def _added_in_block(self, parent: Node, place: int, lines: str, is_collection: bool) -> Edit:
        blank = "\n" * (is_collection and self._is_spaced(parent))
        if place < len(parent.items):
            at = self._lead(parent, place)
            if not self._text.endswith("\n\n", 0, at):
                return Edit(at, at, lines + blank)
            return Edit(at, at, lines + "\n") if is_collection else Edit(at - 1, at - 1, lines)
        return Edit(at := self._line_end(parent.end) + 1, at, blank + lines)

    def _entry(self, parent: Node, place: int) -> int:
        """Where an entry starts: at its key, or its dash."""
        if parent.keys or parent.style:
            return (parent.keys or parent.items)[place].outer
        if place == 0:
            return parent.start
        dash = re.compile(r"^ *-", re.MULTILINE).search(self._text, parent.items[place - 1].end)
        assert dash
        return dash.end() - 1

    def _lead(self, parent: Node, place: int) -> int:
        """The start of an entry's line, or of the comments right above it."""
        start = self._line_start(self._entry(parent, place))
        floor = parent.items[place - 1].end if place else 0
        while start and (above := self._line_start(start - 1)) >= floor:
            if not self._text[above:start].lstrip().startswith("#"):
                break
            start = above
        return start

    def _gap(self, parent: Node) -> int:
        """The spaces after a list's dashes."""
        between = self._text[parent.start + 1 : parent.items[0].outer]
        return len(between) if between and not between.strip(" ") else 1

    def _is_spaced(self, parent: Node) -> bool:
        """Whether blank lines part its entries, and these are more than single values."""
        leads = [self._lead(parent, place) for place in range(1, len(parent.items))]
        apart = bool(leads) and all(self._text[lead - 2 : lead] == "\n\n" for lead in leads)
        return apart and all(item.items for item in parent.items)

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self._text.index("\n", position)

    def _column(self, position: int) -> int:
        return position - self._line_start(position)

    def _make(self, edits: list[Edit], wanted: Any) -> None:
        root = tree.parse(text := applied(self._text, edits))
        if not _same(root.data(), wanted):
            raise Unpatchable("The way that this part is written cannot be patched safely. Use `document` write.")
        self._text, self.root = text, root
