"""The gate's part in masking the secrets of `.env` files. Reading one, and starting a sandbox, also finds them."""

import contextlib
import os

from deskhand.base.errors import ToolError
from deskhand.base.text import compact
from deskhand.gate import env_files
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect

PATH_ARGUMENTS = ("path", "file_path", "source", "cwd")
WRITES = Effect.CHANGE_FILES | Effect.COMMAND | Effect.CONTROL_JOB


def prepare(call: Call) -> None:
    """Look at the `.env` files that a call is near, and refuse to write a mask in place of a value."""
    if not (call.intent.effect & WRITES and call.path_policy.confined):
        return
    if not call.tool.unmasks and (mask := env_files.MASK.search(compact(call.request.arguments))):
        raise env_files.refusal(mask[0])
    for text in filter(None, map(vars(call.args).get, PATH_ARGUMENTS)):
        with contextlib.suppress(ToolError, OSError):
            if os.path.isdir(path := call.path_policy.named(str(text))):
                call.services.env_secrets.look_in([path])
            call.services.env_secrets.learn([path])
