"""What the browser tools are given. Rare fields are accepted and left out of the schema, which every call pays for."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema as Rare

from deskhand.base.errors import Invalid
from deskhand.gate.arguments import Arguments, added
from deskhand.gate.call import Call
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.tab import Tab
from deskhand.targeting.target import Target, Words

FILL_LIMIT = 100
Selector = Annotated[str, Field(min_length=1, max_length=4000)]
Seconds = Annotated[float, Field(ge=0, le=600)]
Typed = Annotated[str, Field(max_length=1_000_000)]
Side = Annotated[int, Field(ge=100, le=8000)]
Url = Annotated[str, Field(max_length=16_384)]
Pointing = Literal["click", "double_click", "right_click", "hover", "drag", "scroll"]
Reading = Literal["wait", "extract", "read", "scan"]
Kind = Literal[
    Pointing, "type", "fill", "select", "key", "upload", "dialog", Reading, "post", "back", "forward", "reload",
    "resize", "save_pdf",
]  # fmt: skip
_KINDS = {"type_text": "type", "paste": "type", "keyboard": "key", "shortcut": "key", "press": "key"}
_KINDS |= {"dblclick": "double_click", "coordinate_click": "click", "wait_for": "wait"}
_KINDS |= {"go_back": "back", "go_forward": "forward", "refresh": "reload"}
NAMES = ["deskhand", "chrome", "safari"]
_BROWSERS = {"deskhand": "deskhand", "chromium": "deskhand", "own": "deskhand", "safari": "safari"}
_BROWSERS |= {"chrome": "chrome", "google chrome": "chrome"}
TRAVELS = {"back": -1, "reload": 0, "forward": 1}
LOOKING = (*get_args(Reading), "scroll", "resize", "save_pdf", *TRAVELS)


def _browser(name: str) -> str:
    if name.strip().lower() not in _BROWSERS:
        raise ValueError("It is deskhand, chrome or safari")
    return _BROWSERS[name.strip().lower()]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _fields(given: Any) -> Any:
    """As a list of fields, a list of selectors, or selectors by name."""
    if isinstance(given, dict) and "selector" not in given:
        if "fields" in given:
            return _fields(given["fields"])
        return [{"name": name} | (one if isinstance(one, dict) else {"selector": one}) for name, one in given.items()]
    return [{"name": one, "selector": one} if isinstance(one, str) else one for one in _listed(given)]


class InBrowser(Arguments):
    browser: Annotated[str, AfterValidator(_browser), WithJsonSchema({"type": "string", "enum": NAMES})] | None = None


class InTab(InBrowser):
    tab_handle: Words | None = None
    window_index: Rare[Annotated[int, Field(ge=1)]] = 1
    tab_index: Rare[Annotated[int, Field(ge=1)] | None] = None

    async def tab(self, call: Call) -> Tab:
        return await call.service(Browsers).meant(
            call, self.browser, self.tab_handle, self.window_index, self.tab_index
        )


class Extraction(Arguments):
    name: Words = "value"
    selector: Selector | None = None
    attr: Words | None = None
    all: bool = False
    max_items: Rare[Annotated[int, Field(ge=1, le=10_000)]] = 100


Extractions = Annotated[list[Extraction], BeforeValidator(_fields), Field(max_length=50)]


class Expectation(Arguments):
    text: Words | None = None
    gone: Annotated[Words | bool, WithJsonSchema({"type": "string"})] | None = None
    """Text that goes."""
    selector: Selector | None = None
    url_change: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.gone or self.selector or self.url_change):
            raise ValueError("Give text, gone, selector or url_change")
        return self


class Place(Target, Arguments):
    """A target on a page."""

    selector: Selector | None = None
    frame: Rare[Words | None] = None

    @property
    def given(self) -> bool:
        return super().given or bool(self.selector)

    @property
    def described(self) -> str:
        return " ".join(filter(None, [self.selector, super().described]))


class Action(Place):
    type: Kind
    text: Typed | None = None
    clear: bool = True
    values: (
        Annotated[
            dict[Words, bool | Typed | int | float | list[Words]],
            Field(max_length=FILL_LIMIT),
            WithJsonSchema({"type": "object"}),
        ]
        | None
    ) = None
    """fill: {label: text, option or boolean}. Dates are YYYY-MM-DD."""
    option: Annotated[Words | list[Words], WithJsonSchema({"type": "string"})] | None = None
    key: Words | None = None
    modifiers: Rare[Annotated[list[Words], BeforeValidator(_listed)] | None] = None
    x: float | None = None
    y: float | None = None
    dx: float = 0
    dy: float = 0
    to_query: Words | None = None
    to_element_id: Rare[Words | None] = None
    to_selector: Rare[Selector | None] = None
    for_: (
        Literal["selector", "text", "element_removed", "url_change", "network_idle", "dom_stable", "new_tab"] | None
    ) = Field(None, alias="for")
    timeout_s: Seconds | None = None
    required: Rare[bool] = True
    fields: Extractions | None = None
    offset: Rare[Annotated[int, Field(ge=0)]] = 0
    item_selector: Selector | None = None
    key_field: Rare[Words | None] = None
    max_items: Rare[Annotated[int, Field(ge=1, le=10_000)]] = 100
    max_steps: Rare[Annotated[int, Field(ge=1, le=200)]] = 20
    path: (
        Annotated[
            Annotated[list[str], Field(min_length=1, max_length=20)],
            BeforeValidator(_listed),
            WithJsonSchema({"type": "string"}),
        ]
        | None
    ) = None
    decision: Literal["accept", "dismiss"] | None = None
    prompt_text: Typed | None = None
    expect: Expectation | None = None
    width: Rare[Side | None] = added(None)
    height: Rare[Side | None] = added(None)

    @model_validator(mode="before")
    @classmethod
    def _other_spellings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        others = {"action": "type", "kind": "type", "op": "type", "css_selector": "selector", "paths": "path"}
        given = {others.get(name, name): value for name, value in given.items() if value is not None}
        if isinstance(kind := given.get("type"), str):
            given["type"] = kind = _KINDS.get(kind.lower(), kind.lower())
        if "value" in given:
            given.setdefault("option" if kind == "select" else "text", given.pop("value"))
        if kind in ("click", "double_click", "right_click", "hover") and "text" in given:
            given.setdefault("text_match", given.pop("text"))
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        placed = self.given or self.point is not None
        destined = self.to_query or self.to_element_id or self.to_selector or self.dx or self.dy
        needs: dict[str, tuple[object, str]] = {
            **dict.fromkeys(("click", "double_click", "right_click", "hover"), (placed, "a target, or x and y")),
            "drag": (placed and destined, "a target, and to_query, to_element_id, or dx and dy"),
            "type": (self.text is not None, "text"),
            "post": (self.text, "text"),
            "fill": (self.values or (self.given and self.text is not None), "values"),
            "select": (self.given and self.option is not None, "a target and an option"),
            "key": (self.key or self.text, "a key, or text to type at the focus"),
            "resize": (self.width or self.height, "a width and a height"),
            "extract": (self.fields or self.selector, "fields"),
            "scan": (self.item_selector, "an item_selector"),
            "upload": (self.path, "a path"),
            "dialog": (self.decision, "a decision"),
        }
        if self.type == "wait" and self.for_ in ("selector", "text", "element_removed"):
            needs["wait"] = (self.given or self.text, "the selector or text to wait for")
        if not (need := needs.get(self.type, (True, "")))[0]:
            raise ValueError(f"{self.type} needs {need[1]}")
        try:
            self.keystroke  # noqa: B018
        except Invalid as error:
            raise ValueError(error.message.removesuffix(".")) from None
        return self

    @property
    def point(self) -> tuple[float, float] | None:
        return None if self.x is None or self.y is None else (self.x, self.y)

    @property
    def keystroke(self) -> Key:
        return Key.parse(self.key or "Enter", self.modifiers)

    @property
    def typed(self) -> list[str]:
        """The agent's own text that would reach the page."""
        texts = [
            self.prompt_text,
            None if self.type == "wait" else self.text,
            *(self.values or {}).values(),
            self.option,
        ]
        return [text for text in texts if isinstance(text, str)]
