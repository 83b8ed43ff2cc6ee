"""The arguments of one action on the desktop."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from deskhand.gate.arguments import Arguments
from deskhand.host.desktop import TEXT_LIMIT, Modifier
from deskhand.targeting.target import Target, Words

Text = Annotated[str, Field(max_length=TEXT_LIMIT, pattern=r"^[^\x00]*$")]
Distance = Annotated[float, Field(ge=-30_000, le=30_000)]
Kind = Literal[
    "click", "double_click", "type", "paste", "fill", "select", "key", "menu", "scroll", "drag", "wait",
    "accessibility_action",
]  # fmt: skip
TYPES = {"type_text": "type", "keyboard": "key", "shortcut": "key", "press": "key", "right_click": "click"}
MODIFIERS: dict[str, Modifier] = {
    "shift": "shift",
    **dict.fromkeys(("control", "ctrl"), "control"),
    **dict.fromkeys(("alt", "option", "opt"), "alt"),
    **dict.fromkeys(("meta", "command", "cmd", "super"), "meta"),
}
_NAMED = ("Enter", "Tab", "Escape", "Backspace", "Delete", "Home", "End", "PageUp", "PageDown")
KEYS = {
    **{name.lower(): name for name in (*_NAMED, *(f"F{number}" for number in range(1, 13)))},
    **{word + way.lower(): "Arrow" + way for way in ("Up", "Down", "Left", "Right") for word in ("", "arrow")},
    "return": "Enter",
    "esc": "Escape",
    "del": "Delete",
    "space": " ",
    "plus": "+",
}
KEYED_LIMIT = 500
# What each type cannot do without.
NEEDED = {"type": "text", "paste": "text", "select": "option", "fill": "values", "menu": "name"}


class Expect(Arguments):
    text: Words | None = None
    gone: Words | None = None


class Place(Arguments):
    x: Distance
    y: Distance


class Action(Target, Arguments):
    type: Kind
    text: Text | None = None
    clear: bool | None = None
    values: (
        Annotated[dict[Words, Text | bool | SkipJsonSchema[int] | float], Field(min_length=1, max_length=50)] | None
    ) = None
    option: Words | None = None
    key: Annotated[str, Field(min_length=1, max_length=60)] | None = None
    name: Words | None = None
    direction: Literal["down", "up", "left", "right"] | None = None
    x: Distance | None = None
    y: Distance | None = None
    expect: Expect | None = None
    modifiers: SkipJsonSchema[list[str]] = Field([], max_length=4)
    button: SkipJsonSchema[Literal["left", "right"]] = "left"
    click_count: SkipJsonSchema[Literal[1, 2, 3]] = 1
    pages: SkipJsonSchema[Annotated[float, Field(gt=0, le=1000)]] = 1
    start: SkipJsonSchema[Words | Place | None] = Field(None, alias="from")
    to: Words | SkipJsonSchema[Place] | None = None
    to_element_id: SkipJsonSchema[Words | None] = None
    to_query: SkipJsonSchema[Words | None] = None
    dx: SkipJsonSchema[Distance] = 0
    dy: SkipJsonSchema[Distance] = 0
    awaited: SkipJsonSchema[Literal["text", "element", "element_removed"] | None] = Field(None, alias="for")
    timeout_s: SkipJsonSchema[Annotated[float, Field(ge=0, le=600)] | None] = None

    @model_validator(mode="before")
    @classmethod
    def _as_spoken(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {"type" if name in ("action", "kind", "op") else name: value for name, value in given.items()}
        if isinstance(kind := given.get("type"), str):
            given |= {"type": TYPES.get(kind, kind)} | ({"button": "right"} if kind == "right_click" else {})
        for name in ("from", "to"):
            if isinstance(point := given.get(name), list) and len(point) == 2:
                given[name] = dict(zip("xy", point, strict=True))
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (needed := NEEDED.get(self.type)) and getattr(self, needed) is None:
            raise ValueError(f"A {self.type} action needs `{needed}`")
        if (self.x is None) != (self.y is None):
            raise ValueError("Give both `x` and `y`")
        placed = self.given or self.x is not None or self.start is not None
        if self.type in ("click", "double_click", "drag", "accessibility_action") and not placed:
            raise ValueError(f"A {self.type} action needs a target: `query`, `element_id` or `role`")
        if self.type == "drag" and not (self.to or self.to_element_id or self.to_query or self.dx or self.dy):
            raise ValueError("A drag action needs `to`: an element_id, words, or {x, y}")
        if self.type == "wait" and not (self.given or self.text or self.expect):
            raise ValueError("A wait action needs a target, `text` or `expect`")
        if self.type == "key" and not (self.key or 0 < len(self.text or "") <= KEYED_LIMIT):
            raise ValueError(f"A key action needs `key`, or up to {KEYED_LIMIT} characters of `text`")
        if self.type == "key" and self.key:
            self.chord()
        return self

    def chord(self) -> tuple[str, list[Modifier]]:
        """`ctrl+shift+s` as its key and its modifiers."""
        *held, key = re.split(r"\+(?=.)", self.key or "")
        held = [name.strip().lower() for name in (*self.modifiers, *held)]
        if unknown := [name for name in held if name not in MODIFIERS]:
            raise ValueError(f"{unknown[0][:40]!r} is not a modifier: use control, shift, alt or meta")
        if len(key) > 1 and (key := KEYS.get(re.sub(r"[\s_-]", "", key.lower()), "")) == "":
            raise ValueError("`key` is one character, or a name such as Enter, Tab, ArrowUp or F5. Use type for text")
        return key.lower() if held and len(key) == 1 else key, [MODIFIERS[name] for name in held]

    @property
    def is_shortcut(self) -> bool:
        key, held = self.chord() if self.key and not self.text else ("", [])
        return bool(set(held) - {"shift"}) and key != "Enter"

    @property
    def asked_seconds(self) -> float:
        """The waits that were asked for, which a call's usual time does not limit."""
        return (self.timeout_s or 0) + self.wait_s * ("wait_s" in self.model_fields_set)

    def element_ids(self) -> list[str]:
        places = [place for place in (self.start, self.to) if isinstance(place, str) and is_id(place)]
        return list(filter(None, (self.element_id, self.within_element_id, self.to_element_id, *places)))

    def texts(self) -> list[str]:
        return [text for text in (self.text, *(self.values or {}).values()) if isinstance(text, str)]

    def told(self) -> str:
        """For the person who is asked about it: all that was given, and whole."""
        given = self.model_dump(exclude_defaults=True, exclude={"type", "expect", "wait_s", "intent"}, by_alias=True)
        return " ".join([self.type, *(f"{name}={value!r}" for name, value in given.items())])


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"e\d+", text))
