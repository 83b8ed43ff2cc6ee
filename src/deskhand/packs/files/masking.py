"""A `.env` file as a model may see it."""

import io
from typing import BinaryIO

from deskhand.base.text import Encoding
from deskhand.gate.call import Call
from deskhand.gate.env_files import SIZE_LIMIT
from deskhand.workspace.protected import is_env_file


def viewed(call: Call, path: str, file: BinaryIO) -> BinaryIO:
    """Its secrets are masked before it is paged or searched, so that neither can give one away in pieces."""
    if not (is_env_file(path) and call.path_policy.confined):
        return file
    file.seek(0)
    encoding = Encoding.of(data := file.read(SIZE_LIMIT))
    text = data[len(encoding.mark) :].decode(encoding.codec, "replace")
    return io.BytesIO(encoding.mark + call.masked_file(path, text).encode(encoding.codec, "replace") + file.read())
