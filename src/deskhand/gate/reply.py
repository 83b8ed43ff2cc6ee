"""A tool's result as it is sent: one JSON object, within the size that the settings allow."""

import base64
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.base.text import compact, json_size, printable, truncate
from deskhand.gate.arguments import Image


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
        cls, data: dict[str, Any], limit: int, image: Image | None = None, media: tuple[Image, ...] = ()
    ) -> "Reply":
        """Tools page their own results. This is the last resort for one that still comes out too large."""
        text = compact(data)
        while (excess := len(text.encode()) - limit) > 0:
            data = _shrunk(data, excess + 200) | {"truncated": True}
            data.setdefault("note", "The reply was cut to fit. Ask for less at a time.")
            text = compact(data)
        return cls(data, text, image, media)


def _shrunk(value: Any, excess: int) -> Any:
    if isinstance(value, str):
        return truncate(value, json_size(value) - excess)
    if isinstance(value, dict) and value:
        largest = max(value, key=lambda name: json_size(value[name]))
        shrunk = _shrunk(value[largest], excess)
        return (
            value | {largest: shrunk} if shrunk != value[largest] else {k: v for k, v in value.items() if k != largest}
        )
    if isinstance(value, list) and len(value) > 1:
        return value[: min(len(value) - 1, max(len(value) * (json_size(value) - excess) // json_size(value), 1))]
    return [_shrunk(value[0], excess)] if isinstance(value, list) and value else value


def bound_error(error: ToolError, limit: int) -> None:
    """An error can quote arguments and file names, which can be long and need not be text."""
    error.message = truncate(printable(error.message), limit // 2)
    while json_size(error.details) > limit // 3:
        error.details = _shrunk(error.details, json_size(error.details) - limit // 4)
