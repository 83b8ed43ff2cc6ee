"""The pack, and its tools."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from deskhand.base import paging
from deskhand.base.errors import Refused
from deskhand.base.text import truncate
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.catalog import DISCOVER, INVOKE, REPLY
from deskhand.gate.effect import CHANGES, Effect
from deskhand.gate.pack import Pack
from deskhand.gate.reply import CutReplies
from deskhand.gate.tool import Tool, ToolSet
from deskhand.packs.discovery import manifest
from deskhand.packs.discovery.ranking import rank

pack = Pack.of(manifest)
# A catalog can hold many more widgets than an index should name.
OFF_IN_INDEX = 20


class Discover(Arguments):
    query: Annotated[str, Field(max_length=1000)] = ""
    limit: Annotated[int, Field(ge=1)] = 8
    include_schema: bool = False
    cursor: str | None = None


class Found(BaseModel):
    name: str
    description: str
    why: str
    arguments: str | None = None
    input_schema: dict[str, Any] | None = None


class PackIndex(BaseModel):
    name: str
    summary: str
    tools: list[str] | None
    off: str | None


class Discovered(Result):
    tools: list[Found]
    packs: list[PackIndex] | None = None
    switched_off: dict[str, str] | None = None
    page: paging.Page | None = None


def _remedy(closed: Refused) -> str:
    return closed.message + (f" The person can run `{closed.suggestion.command}`." if closed.suggestion else "")


def _why_off(other: ToolSet) -> str:
    return _remedy(other.off()) if other.off else ""


@pack.tool(effect=Effect.READ, core=True, uses_catalog=True)
async def tool_discover(call: Call, args: Discover) -> Discovered:
    """Find more tools by plain words, such as "rename a file". With no query, an index of all packs."""
    catalog = call.services.catalog
    known, offered = catalog.tools, catalog.offered
    closed = {name: catalog.closed(tool, call.settings) for name, tool in known.items()}
    if not args.query.strip():
        index = [
            PackIndex(
                name=other.name,
                summary=other.summary,
                tools=[tool.name for tool in other.tools if tool.name in known and not closed[tool.name]] or None,
                off=next((_remedy(refusal) for tool in other.tools if (refusal := closed.get(tool.name))), None),
            )
            for other in (*catalog.packs, *offered)
            if other is not pack and other.tools and not other.off
        ]
        off = [other for other in offered if other.off][:OFF_IN_INDEX]
        index += [PackIndex(name=each.name, summary=each.summary, tools=None, off=_why_off(each)) for each in off]
        return Discovered(tools=[], packs=index)
    # A pack that has no tools just now is ranked among them, so that whoever asks for it learns where it is.
    candidates: list[Tool | ToolSet] = [tool for tool in known.values() if tool.name not in (DISCOVER, INVOKE, REPLY)]
    ranked = rank(args.query, [*candidates, *(other for other in offered if other.off)])
    found = []
    for tool, why in ranked:
        if isinstance(tool, Tool) and not closed[tool.name]:
            found.append(entry := Found(name=tool.name, description=tool.description, why=why))
            if args.include_schema:
                entry.input_schema = tool.input_schema
            else:
                names = (name for name in tool.input_schema["properties"] if name != "idempotency_key")
                entry.arguments = ", ".join(
                    n + ("" if n in tool.input_schema.get("required", ()) else "?") for n in names
                )
    (start,) = paging.position(args.cursor, int) if args.cursor else (0,)
    tools, page = paging.take(list(enumerate(found, 1))[start:], args.limit, call.max_bytes, paging.cursor_at)
    remedies = {}
    for best, _ in ranked[:3]:
        if isinstance(best, ToolSet):
            remedies[best.name] = _why_off(best)
        elif refusal := closed[best.name]:
            remedies[best.pack] = _remedy(refusal)
    return Discovered(tools=tools, switched_off=remedies or None, page=page)


class Invoke(Arguments):
    tool_name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@pack.tool(effect=Effect.READ, may=CHANGES | Effect.NETWORK, core=True)
async def tool_invoke(call: Call, args: Invoke) -> Result:
    """Run any tool that tool_discover names."""
    raise AssertionError("The gate unwraps this call, so that the tool that it names takes every step itself")


class CutReply(Arguments):
    reply_id: str
    offset: Annotated[int, Field(ge=0)] = 0


class Part(Result):
    text: str
    """A part of the reply's JSON."""
    next_offset: int | None = None


@pack.tool(effect=Effect.READ, private=True)
async def tool_reply(call: Call, args: CutReply) -> Part:
    """The whole of a reply that was cut to fit, in pages. The call is not run again."""
    whole = call.service(CutReplies).text(call.session.id, args.reply_id)
    text = truncate(whole[args.offset :], call.max_bytes)
    return Part(text=text, next_offset=end if (end := args.offset + len(text)) < len(whole) else None)
