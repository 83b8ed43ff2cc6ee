import contextlib
import os
from collections.abc import AsyncIterator
from typing import BinaryIO

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.files import documents, manifest


class Converters:
    def read(self, file: BinaryIO, path: str) -> tuple[str, tuple[bytes, str] | None] | None:
        """For a diff: all of a document's text, every sheet included, or a picture."""
        if (kind := documents.kind_of(os.pread(file.fileno(), 1024, 0), path)) is None:
            return None
        first = documents.convert(file, kind, path, page=None, sheet=None)
        if kind == "image" and first.image:
            return "", (first.image.data, first.image.media_type)
        texts = [first.text]
        for sheet in [name for name in first.facts.get("sheets") or () if name != first.facts.get("sheet")][
            :SHEETS_READ
        ]:
            texts.append(f"[{sheet}]\n" + documents.convert(file, kind, path, page=None, sheet=sheet).text)
        return "\n".join(texts), None


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Converters]:
    services.read_document = (converters := Converters()).read
    yield converters


SHEETS_READ = 10
pack = Pack.of(manifest, lifespan=_running)
