"""The gate's part in masking saved secrets and those of `.env` files. Reading such a file also finds them."""

import asyncio
import contextlib
import os

from deskhand.base.errors import Invalid, ToolError
from deskhand.base.text import compact
from deskhand.gate import env_files
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.gate.services import Services

PATH_ARGUMENTS = ("path", "file_path", "source", "cwd")
WRITES = Effect.CHANGE_FILES | Effect.COMMAND | Effect.CONTROL_JOB


async def learn_saved(services: Services) -> None:
    """The person's commands change them without the daemon."""
    if services.saved_secrets.is_stale:
        await asyncio.to_thread(services.saved_secrets.refresh)


def conceal(error: ToolError, services: Services) -> None:
    concealer = services.saved_secrets.distinctive
    error.message, error.details = concealer.text(error.message), concealer.within(error.details)


def prepare(call: Call) -> None:
    """Look at the `.env` files that a call is near, and refuse to write a mask in place of a value."""
    if call.intent.effect & WRITES and (masks := call.services.saved_secrets.distinctive.masks):
        given = compact(call.request.arguments)
        if shown := next((one for one in masks if one in given), None):
            message = f"{shown} is a mask for a saved secret, which cannot be written. Edit around it."
            raise Invalid("masked_value", message)
    if not (call.intent.effect & WRITES and call.path_policy.confined):
        return
    if not call.tool.unmasks and (mask := env_files.MASK.search(compact(call.request.arguments))):
        raise env_files.refusal(mask[0])
    for text in filter(None, map(vars(call.args).get, PATH_ARGUMENTS)):
        with contextlib.suppress(ToolError, OSError):
            if os.path.isdir(path := call.path_policy.named(str(text))):
                call.services.env_secrets.look_in([path])
            call.services.env_secrets.learn([path])
