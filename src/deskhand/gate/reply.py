"""A tool's result as it is sent: one JSON object, within the size that the settings allow."""

import base64
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import NotFound, Stage, ToolError
from deskhand.base.state import new_id
from deskhand.base.text import compact, json_size, printable, truncate
from deskhand.gate.arguments import Image

SMALL_FIELD = 300
KEPT_REPLIES, KEPT_BYTES = 16, 1024 * 1024
ASK_FOR_LESS = "The reply was cut to fit. Ask for less at a time."
READ_ON = "The reply was cut to fit. To read all of it, give its reply_id to tool_reply, through tool_invoke."


@dataclass(frozen=True)
class Reply:
    data: dict[str, Any]
    text: str
    image: Image | None = None
    media: tuple[Image, ...] = ()

    @property
    def whole(self) -> dict[str, Any]:
        """With the image inside, for the ways in that carry only JSON."""

        def inside(one: Image) -> dict[str, str]:
            return {"media_type": one.media_type, "data": base64.b64encode(one.data).decode()}

        media = {"media": list(map(inside, self.media))} if self.media else {}
        return self.data | media | ({"image": inside(self.image)} if self.image else {})

    @classmethod
    def bounded(
        cls,
        data: dict[str, Any],
        limit: int,
        image: Image | None = None,
        media: tuple[Image, ...] = (),
        keep: Callable[[dict[str, Any]], str] | None = None,
    ) -> "Reply":
        """Tools page their own results. This is the last resort for one that still comes out too large.

        `keep` stores the whole of such a result, and gives its id.
        """
        if len((text := compact(data)).encode()) > limit:
            said: dict[str, Any] = {"reply_id": keep(data), "note": READ_ON} if keep else {"note": ASK_FOR_LESS}
            if isinstance(own := data.get("note"), str):
                said["note"] += " " + truncate(own, limit // 4)
            said["truncated"] = True
            data = {name: value for name, value in data.items() if name not in said}
            while (excess := json_size(data) + json_size(said) - limit) > 0:
                data = _shrunk(data, excess + 20)
            text = compact(data := small_first(data | said))
        return cls(data, text, image, media)


class CutReplies:
    """The whole of the last replies that were cut, in memory only, each for the session that got it."""

    def __init__(self) -> None:
        self._texts: OrderedDict[tuple[str, str], str] = OrderedDict()

    def keep(self, session_id: str, data: dict[str, Any]) -> str:
        self._texts[session_id, reply_id := new_id("r")] = Reply.bounded(data, KEPT_BYTES).text
        if len(self._texts) > KEPT_REPLIES:
            self._texts.popitem(last=False)
        return reply_id

    def text(self, session_id: str, reply_id: str) -> str:
        if (key := (session_id, reply_id)) not in self._texts:
            raise NotFound("reply_not_found", "That reply is no longer kept. If the call only reads, repeat it.")
        self._texts.move_to_end(key)
        return self._texts[key]


def small_first(data: dict[str, Any]) -> dict[str, Any]:
    """The bulk goes last, so that a client that cuts a reply's end leaves the fields that say how to go on."""

    def size(field: tuple[str, Any]) -> int:
        value = field[1]
        return max(json_size(value) if isinstance(value, dict | list) else len(str(value)), SMALL_FIELD)

    return dict(sorted(data.items(), key=size))


def _shrunk(value: Any, excess: int) -> Any:
    if isinstance(value, str):
        return truncate(value, json_size(value) - excess)
    if isinstance(value, dict) and value:
        largest = max(value, key=lambda name: json_size(value[name]))
        shrunk = _shrunk(value[largest], excess)
        if shrunk == value[largest]:
            return {name: field for name, field in value.items() if name != largest}
        is_shorter = not isinstance(shrunk, dict) and len(shrunk) < len(value[largest])
        return (_without_next(value) if is_shorter else value) | {largest: shrunk}
    if isinstance(value, list) and len(value) > 1:
        return value[: min(len(value) - 1, max(len(value) * (json_size(value) - excess) // json_size(value), 1))]
    return [_shrunk(value[0], excess)] if isinstance(value, list) and value else value


def _without_next(data: dict[str, Any]) -> dict[str, Any]:
    """Going on from where the whole page ended would skip what was cut."""
    return {
        name: _without_next(field) if name == "page" and isinstance(field, dict) else field
        for name, field in data.items()
        if not name.startswith("next_")
    }


def bound_error(error: ToolError, limit: int) -> None:
    """An error can quote arguments and file names, which can be long and need not be text."""
    if error.stage is not Stage.STEERING:  # The person's words are given only once.
        error.message = truncate(printable(error.message), limit // 2)
    while json_size(error.details) > limit // 3:
        error.details = _shrunk(error.details, json_size(error.details) - limit // 4)
