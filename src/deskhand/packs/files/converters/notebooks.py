"""A Jupyter notebook's cells and their output. A plot is given as a picture when it is asked for."""

import base64
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable

PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
OUTPUT_SHOWN = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"data:image/[\w+]+;base64,[A-Za-z0-9+/=]+")


def _text(held: Any) -> str:
    return "".join(held or ())


def _output(bundle: dict[str, Any], ask: Ask) -> str:
    if text := _text(bundle.get("text/markdown") or bundle.get("text/latex")):
        return text
    text = _text(bundle.get("text/plain"))
    if "text/html" in bundle and re.fullmatch(r"(<[^\n]*>)?", text):  # The plain form only names the object.
        from deskhand.packs.files.converters import hypertext

        text = hypertext.markdown(hypertext.parsed(_text(bundle["text/html"])), plain=ask.plain)
    unread = [kind for kind in bundle if not kind.startswith("text/")]
    return "\n".join(filter(None, [text, *(f"[{kind}, not read]" for kind in unread)]))


def read(file: IO[bytes], ask: Ask) -> Document:
    try:
        notebook = json.load(file)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
    except (ValueError, LookupError):
        raise Unreadable("it is not a whole notebook") from None
    pictures: list[str] = []

    def shown(bundle: dict[str, Any]) -> str:
        if kind := next((kind for kind in PICTURES if kind in bundle), None):
            pictures.append(_text(bundle[kind]))
            return f"[picture {len(pictures)}: read it with page={len(pictures)}]"
        return _output(bundle, ask)

    def parts(number: int, cell: dict[str, Any]) -> Iterator[str]:
        yield f"[cell {number}, {cell.get('cell_type')}]"
        yield _INLINE_PICTURE.sub("image", _text(cell.get("source") or cell.get("input")))
        yield from map(shown, (cell.get("attachments") or {}).values())
        for output in cell.get("outputs") or ():
            failure = "ename" in output and "\n".join(
                output.get("traceback") or [f"{output['ename']}: {output['evalue']}"]
            )
            text = _COLOUR.sub("", failure or _text(output.get("text")) or shown(output.get("data") or {}))
            if len(text) > OUTPUT_SHOWN and not ask.whole:
                half, left_out = OUTPUT_SHOWN // 2, len(text) - OUTPUT_SHOWN
                text = f"{text[:half]}\n[{left_out:,} characters left out. search_files looks in them]\n{text[-half:]}"
            yield "[output]\n" + text

    texts = ["\n".join(part.rstrip("\n") for part in parts(*cell) if part) + "\n" for cell in enumerate(cells, 1)]
    facts = {"pages": len(pictures) or None}
    if not ask.page or (ask.page == 1 and not pictures):
        return Document(map(Piece, texts), facts)
    if ask.page > len(pictures):
        raise Unreadable(f"it has no picture {ask.page}, only {len(pictures)}")
    from deskhand.packs.files.converters import images

    plot = images.read(io.BytesIO(base64.b64decode(pictures[ask.page - 1])), Ask())
    return Document([Piece(f"[picture {ask.page}: see the image]\n")], plot.facts | facts, plot.picture)
