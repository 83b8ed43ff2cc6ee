"""What a widget's author imports. The names in `__all__` are Deskhand's whole public Python API.

A widget is data, actions on that data, and a card that shows it. Its functions are plain, and run in worker threads.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from deskhand.base.errors import Invalid
from deskhand.base.text import shorten
from deskhand.base.words import plain
from deskhand.gate.arguments import Arguments

__all__ = ["Arguments", "Button", "Context", "Form", "Input", "Option", "Problem", "Row", "Text", "Widget", "pick"]

NAME = r"[a-z][a-z0-9]{1,23}"
VERSION = r"[0-9]{1,6}(\.[0-9]{1,6}){0,3}"
CANDIDATES = 20
Level = Literal["visible", "opt_in", "blocked"]
Tone = Literal["", "good", "warn", "bad"]
F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound=Mapping[str, Any])


class Context(Protocol):
    """The first argument of each of a widget's functions."""

    @property
    def data(self) -> dict[str, Any]:
        """The widget's own JSON. Changes are saved together if a function that may change things returns."""

    def option(self, name: str) -> str: ...

    def fetch(
        self,
        server: str,
        path: str,
        *,
        query: Mapping[str, str | int | float] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """JSON from the server that an option of the kind `address` names. A body makes it a POST."""

    def notify(self, title: str, text: str = "") -> None:
        """Tell the person, once the data is saved."""

    def wake_at(self, when: float | None) -> None:
        """Have the widget's `wake` function run at a Unix time, or as soon after it as Deskhand runs."""


class Problem(Invalid):
    """Raise it to refuse, with a sentence that says what to do instead. Nothing is saved."""

    def __init__(self, message: str, *, code: str = "invalid_arguments", **details: Any) -> None:
        super().__init__(code, message, **details)


def _word_patterns(reference: str) -> list[re.Pattern[str]]:
    """A word may be cut short, but a number may not: invoice 1 is not invoice 12."""
    words = filter(None, (word.strip(".,;:!?\"'()\u00bf\u00a1\u3002") for word in reference.split()))
    return [re.compile(rf"(?<![a-z0-9\u0370-\u052f]){re.escape(word)}(?!(?<=\d)\d)") for word in words]


def _holds(title: str, words: Iterable[re.Pattern[str]]) -> bool:
    """In their order, with any others between."""
    at = 0
    for word in words:
        if not (found := word.search(title, at)):
            return False
        at = found.end()
    return True


def pick(items: Iterable[M], reference: str, kind: str, *, by: str = "title", exact: bool = False) -> M:
    """The one item that has this `id` or title or, unless `exact`, these words in its title. It never guesses.

    Use `exact` to remove something: a repeated call must not go on to the next best match.
    """
    items, wanted = list(items), plain(reference)
    found = (
        [item for item in items if item.get("id") == reference.strip()]
        or [item for item in items if item[by] == reference and not exact]
        or [item for item in items if plain(item[by]) == wanted]
    )
    words = _word_patterns(wanted)
    close = found or [item for item in items if words and _holds(plain(item[by]), words)]
    if len(close) == 1 and (found or not exact):
        return close[0]
    quoted = repr(shorten(reference, 80))
    shown = [{key: item[key] for key in ("id", by, "done") if key in item} for item in (close or items)[:CANDIDATES]]
    if len(close) > 1:
        message = f"{quoted} fits {len(close)} of the {kind}s. Name one of the candidates by its id."
        raise Problem(message, code="ambiguous_reference", candidates=shown)
    error = Problem(f"No {kind} has the id or {by} {quoted}.", code="not_found", candidates=shown or None)
    error.status = 404
    raise error


@dataclass(frozen=True)
class Option:
    """A value that only the person sets. A secret is kept in the keychain; an address is one that `fetch` may use."""

    label: str
    default: str = ""
    _: KW_ONLY
    kind: Literal["text", "address", "secret"] = "text"
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Text:
    text: str
    _: KW_ONLY
    style: Literal["", "quiet", "large", "code"] = ""


@dataclass(frozen=True)
class Button:
    """Calls one of the widget's actions, or opens an http, https or mailto `url`."""

    label: str
    action: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    url: str = ""
    confirm: str = ""
    """A question to put to the person first."""


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    value: str = ""
    _: KW_ONLY
    lines: int = 1
    choices: Sequence[str] = ()
    required: bool = True


@dataclass(frozen=True)
class Form:
    """Calls an action with `arguments` and what was typed. A `text` in its result is shown under the form."""

    label: str
    action: str
    inputs: Sequence[Input]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    partial: bool = False
    """Its action leaves alone what it is not given, so only the inputs that the person changed are sent."""


@dataclass(frozen=True)
class Row:
    title: str
    detail: str = ""
    _: KW_ONLY
    value: str = ""
    tone: Tone = ""
    ends_at: float | None = None
    """A Unix time to count down to."""
    checked: bool = False
    on_check: Button | None = None
    """Gives the row a checkbox. Its action should set the opposite of `checked`, by naming that state."""
    buttons: Sequence[Button] = ()
    inside: "Sequence[Text | Row | Button | Form]" = ()
    """Shown when the row is opened."""


@dataclass(frozen=True)
class _Action:
    run: Callable[[Any, Any], Any]
    arguments: type[Arguments]
    changes: bool
    network: bool
    agents: bool
    keywords: str


def _plain_function(function: F) -> F:
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} must be a plain function, not an async one")
    return function


class Widget:
    """`level` says what agents get: `visible`; `opt_in`, once the person shows it; or `blocked`, never.

    A widget that uses the network or the person's files is not `visible`.
    """

    def __init__(
        self,
        name: str,
        title: str,
        summary: str,
        *,
        level: Level = "visible",
        version: str = "1.0",
        options: Mapping[str, Option] | None = None,
    ) -> None:
        self.name, self.title, self.summary, self.level, self.version = name, title, summary, level, version
        self.options = dict(options or {})
        self._actions: dict[str, _Action] = {}
        self._hooks: dict[str, Callable[[Any], Any]] = {}
        self._refresh_seconds = 0.0
        if not re.fullmatch(NAME, name):
            raise ValueError("A widget's name has 2 to 24 small letters and digits, and begins with a letter")
        if not re.fullmatch(VERSION, version):
            raise ValueError("A version is numbers with dots between them, such as 1.2")
        if level not in ("visible", "opt_in", "blocked"):
            raise ValueError("A level is visible, opt_in or blocked")
        if level == "visible" and any(option.kind == "address" for option in self.options.values()):
            raise ValueError("A widget that uses the network has the level opt_in or blocked")

    def action(
        self, *, changes: bool = False, network: bool = False, agents: bool = True, keywords: str = ""
    ) -> Callable[[F], F]:
        """Make `def add(context, args: Model) -> dict` the tool NAME_add, which its docstring describes.

        Only with `changes` is the data saved, and only with `network` does `fetch` work. Without `agents` it is no
        tool at all, and only the person's click runs it. A last underscore in its name is dropped.
        """

        def add(function: F) -> F:
            model = inspect.get_annotations(_plain_function(function), eval_str=True).get("args", Arguments)
            name = function.__name__.removesuffix("_")
            if not (isinstance(model, type) and issubclass(model, Arguments)):
                raise TypeError(f"The `args` of {name} must be annotated with a subclass of Arguments")
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,38}", name) or len(inspect.signature(function).parameters) != 2:
                raise TypeError(f"{name} must have a short name in small letters, and take (context, args)")
            self._actions[name] = _Action(function, model, changes, network, agents, keywords)
            return function

        return add

    def card(self, function: F) -> F:
        """`def card(context)` returns or yields the card's parts. It changes nothing and fetches nothing."""
        self._hooks["card"] = _plain_function(function)
        return function

    def wake(self, function: F) -> F:
        """`def wake(context)` runs at the time last given to `wake_at`, and may change the data."""
        self._hooks["wake"] = _plain_function(function)
        return function

    def refresh(self, *, minutes: float) -> Callable[[F], F]:
        """`def refresh(context)` fetches what the card shows. It runs this often, and only while the card is open."""

        def add(function: F) -> F:
            self._hooks["refresh"], self._refresh_seconds = _plain_function(function), minutes * 60
            return function

        return add
