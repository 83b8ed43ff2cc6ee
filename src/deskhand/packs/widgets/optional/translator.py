"""Translation, by a LibreTranslate server. What is translated is not kept."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from deskhand.base.words import plain
from deskhand.packs.widgets.items import Item
from deskhand.packs.widgets.optional.answers import Answer, read
from deskhand.widget import Arguments, Context, Form, Input, Option, Widget, pick

widget = Widget(
    "translator",
    "Translator",
    "Translate text into another language, with your own LibreTranslate server or a key for the public one.",
    level="opt_in",
    options={
        "key": Option("API key, if the server wants one", kind="secret"),
        "server": Option("Server", "https://libretranslate.com", kind="address"),
    },
)
# The public server takes 2,000 characters at a time. A piece ends with a sentence, or else with a word.
PIECE = re.compile(r".{1,2000}\Z|.{0,1998}(?:[\n。\uff01\uff1f]|[.!?]\s)|.{0,1999}\s|.{2000}", re.DOTALL)
LanguageName = Annotated[str, Field(min_length=2, max_length=40)]


class Language(Answer):
    code: str
    name: str


class Languages(Answer):
    known: list[Language]


class Detected(Answer):
    language: str


class Translation(Answer):
    text: str = Field(alias="translatedText")
    detected: Detected | None = Field(None, alias="detectedLanguage")


def _languages(context: Context) -> list[Item]:
    known = read(Languages, {"known": context.fetch("server", "languages")}).known
    return [{"id": language.code, "title": language.name} for language in known]


def _code(known: list[Item], given: str) -> str:
    coded = [language for language in known if plain(language["id"]) == plain(given)]
    return str((coded[0] if coded else pick(known, given, "language", exact=len(given) < 4))["id"])


@widget.action(network=True)
def languages(context: Context, args: Arguments) -> Item:
    """The languages that the server knows."""
    return {"languages": _languages(context)}


class Translate(Arguments):
    text: Annotated[str, Field(min_length=1, max_length=10_000)]
    target: LanguageName
    """A language's code or English name, such as es or Spanish."""
    source: LanguageName = "auto"


@widget.action(network=True, keywords="language")
def translate(context: Context, args: Translate) -> Item:
    """Translate a text."""
    known, key = _languages(context), context.option("key")
    source, target = "auto" if args.source == "auto" else _code(known, args.source), _code(known, args.target)
    text, how = "", {"target": target, "format": "text"} | ({"api_key": key} if key else {})
    for piece in PIECE.findall(args.text):
        if words := piece.rstrip():
            answer = read(Translation, context.fetch("server", "translate", body={"q": words, "source": source} | how))
            text, source = text + answer.text, answer.detected.language if answer.detected else source
        text += piece[len(words) :]
    return {"text": text, "source": source, "target": target}


@widget.card
def card(context: Context) -> Iterator[Form]:
    yield Form(
        "Translate", "translate", [Input("text", "Text to translate", lines=3), Input("target", "Into", "English")]
    )
