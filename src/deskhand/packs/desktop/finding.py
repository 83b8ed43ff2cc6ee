"""Looking for files in the system's index."""

import asyncio
import os
import re
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import ToolError
from deskhand.base.text import json_size
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.desktop.desktop import Desktop
from deskhand.packs.desktop.pack import pack

WALKED_LIMIT = 5000


class Search(Arguments):
    query: Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")]
    max_results: Annotated[int, Field(ge=1, le=500)] = 50
    offset: Annotated[int, Field(ge=0)] = 0


class Found(Result):
    paths: list[str]
    source: str
    truncated: bool | None = None
    next_offset: int | None = None


@pack.tool(effect=Effect.READ, keywords="mdfind locate index find files whole computer")
async def spotlight_search(call: Call, args: Search) -> Found:
    """Find files in the system's index: by name and content with Spotlight, by name on Linux."""
    path_policy = call.path_policy
    folders = path_policy.workspaces or [path_policy.base]
    indexed = await call.service(Desktop).machine.search(args.query, folders if path_policy.confined else [])
    if indexed is None:
        paths = [path for folder in folders for path in await _on_disk(call, folder, args.query)]
    else:
        paths = await asyncio.to_thread(lambda: [path_policy.shown(path) for path in indexed if _may_see(call, path)])
    paths, result, max_bytes = (
        sorted(set(paths)),
        Found(paths=[], source="disk" if indexed is None else "index"),
        call.max_bytes,
    )
    for path in paths[args.offset : args.offset + args.max_results]:
        if (max_bytes := max_bytes - json_size(path) - 1) < 0:
            break
        result.paths.append(path)
    if (end := args.offset + len(result.paths)) < len(paths):
        result.truncated, result.next_offset = True, end
    return result


def _may_see(call: Call, path: str) -> bool:
    """An index knows of files that are hidden, or gone."""
    try:
        return bool(call.path_policy.readable(path, follow=False))
    except (ToolError, OSError):
        return False


async def _on_disk(call: Call, folder: str, query: str) -> list[str]:
    """Names that hold every word. The longest word narrows the walk."""
    words = query.casefold().replace("/", " ").split() or [query]
    paths: list[str] = []
    asked = {"pattern": max(re.split(r"[*?[{\s]", " ".join(words)), key=len) or "*", "path": folder, "limit": 1000}
    while len(paths) < WALKED_LIMIT:
        found = (await call.invoke("find_files", asked)).data
        paths += [entry["path"] for entry in found["entries"]]
        if not found["page"]["has_more"]:
            break
        asked |= {"cursor": found["page"]["next_cursor"]}
    return [path for path in paths if all(word in os.path.basename(path).casefold() for word in words)]
