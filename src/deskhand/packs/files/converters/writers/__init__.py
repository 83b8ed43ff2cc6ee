"""Editing and making documents. Each writer takes a file, and gives the new one in `data` if it differs."""

import base64
from typing import Any


def result(data: bytes | None, *notes: str) -> dict[str, Any]:
    return {"data": data and base64.b64encode(data).decode(), "notes": [note for note in notes if note]}
