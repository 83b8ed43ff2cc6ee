"""From what was typed to one chat or person, or to the candidates. Nothing is ever guessed."""

import difflib
import re
from collections.abc import Sequence
from typing import TypeVar

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.text import shorten
from deskhand.base.words import plain
from deskhand.packs.messenger.model import Chat, Person

Named = TypeVar("Named", Chat, Person)
CANDIDATES = 10


def exactly(typed: str, known: Sequence[Named]) -> list[Named]:
    """What looks like an id is never taken for a name, or a stranger could name a chat after one that has gone."""
    by_id = [each for each in known if each.id == typed.strip()]
    if by_id or is_id(typed):
        return by_id or [each for each in known if _is_alone_with(each, typed.strip())]
    return [each for each in known if plain(each.name) == plain(typed) != ""]


def _is_alone_with(chat: Chat | Person, person_id: str) -> bool:
    """On Matrix a direct chat keeps that name when others join it."""
    return (
        isinstance(chat, Chat) and chat.peer is not None and chat.peer.id == person_id and (chat.member_count or 2) <= 2
    )


def _live(found: list[Named]) -> list[Named]:
    """A chat that has been replaced leaves its name to its successor."""
    ids = {each.id for each in found}
    return [each for each in found if not (isinstance(each, Chat) and each.replaced_by in ids - {each.id})] or found


def is_id(typed: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{5,}|-[0-9]+|[!@]\S+:\S+|![\w-]{40,}", typed.strip()))


def as_words(words: str) -> str:
    """A pattern for them, whole. Scripts from Thai on have no spaces, so there a word may touch the next."""
    letter = r"[^\W\u0e00-\U0010ffff]"
    return rf"(?<!{letter}){re.escape(words)}(?!{letter})"


def resolve(typed: str, known: Sequence[Named], noun: str, *, whole_words: bool = False) -> Named:
    """By id, by whole name, or by a part of one name alone. `whole_words` keeps a message for Ann out of Planning."""
    wanted = plain(typed)
    partly = (
        []
        if not wanted or is_id(typed) or wanted.isdecimal()
        else [each for each in known if wanted in plain(each.name)]
    )
    shown = repr(shorten(typed, 80))
    found = (exact := exactly(typed, known)) or partly
    if whole_words:  # One who reads may want either.
        found = _live(found)
    if len(found) == 1:
        if exact or not whole_words or re.search(as_words(wanted), plain(found[0].name)):
            return found[0]
        message = (
            f"There is no {noun} {shown}. The candidate has that only inside a word, and may not be the one meant."
        )
        raise NotFound(f"{noun}_not_found", message, candidates=_candidates(found))
    if found:
        message = f"{shown} fits {len(found)} {noun}s. Give the id of one of the candidates."
        raise Invalid(f"ambiguous_{noun}", message, candidates=_candidates(found))
    raise unknown(typed, known, noun)


def unknown(typed: str, known: Sequence[Named], noun: str) -> NotFound:
    wanted, shown = plain(typed), repr(shorten(typed, 80))
    nearest = sorted(known, key=lambda each: -difflib.SequenceMatcher(None, wanted, plain(each.name)[:80]).ratio())
    message = f"There is no {noun} {shown}. The candidates are the nearest names."
    return NotFound(f"{noun}_not_found", message, candidates=_candidates(nearest[: CANDIDATES // 2]))


def _candidates(found: Sequence[Named]) -> list[dict[str, str]]:
    return [
        {"id": each.id, "title" if isinstance(each, Chat) else "name": shorten(each.name, 80)}
        | ({"replacedBy": shorten(each.replaced_by, 255)} if isinstance(each, Chat) and each.replaced_by else {})
        for each in found[:CANDIDATES]
    ]


def is_listed(chat: Chat, recipients: Sequence[str], chats: Sequence[Chat]) -> bool:
    """Anyone can name a chat as they like, so a name that two chats have allows neither."""
    return not recipients or any(
        [each.id for each in _live(exactly(entry, chats))] == [chat.id] for entry in recipients
    )
