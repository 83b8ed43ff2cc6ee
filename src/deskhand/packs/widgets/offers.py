"""A slot as the gate sees it: a pack of tools that are never core, or a pack that says why it has none."""

from collections.abc import Iterator
from typing import Any

from pydantic import model_serializer

from deskhand.base.errors import Conflict, Retry
from deskhand.base.text import compact
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.tool import Tool, ToolSet
from deskhand.packs.widgets.runner import Runner
from deskhand.packs.widgets.slot import Slot
from deskhand.widget import Widget


class Given(Result):
    values: dict[str, Any]

    @model_serializer
    def _as_given(self) -> dict[str, Any]:
        return self.values


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value


def _tool(slot: Slot, widget: Widget, name: str) -> Tool:
    action = widget._actions[name]
    effect = Effect.CHANGE_OWN_DATA if action.changes else Effect.READ
    effect |= Effect.NETWORK if action.network else Effect.READ

    async def prepare(call: Call, args: Arguments) -> Intent:
        given = args.model_dump(mode="json", exclude_none=True)
        addresses = (slot.options.get(k, each.default) for k, each in widget.options.items() if each.kind == "address")
        destination = " and ".join(filter(None, addresses)) or "the network"
        summary = f"{call.name}, at {destination}:\n{compact(given)}"
        return Intent(effect, summary, tuple(_texts(list(given.values()))), destination)

    def run(call: Call, args: Arguments) -> Given:
        if call.services.catalog.resolve(call.name) is not call.tool:  # The call may have waited for the person.
            raise Conflict("widget_changed", "The person changed the widget during this call.", retry=Retry.SAFE_RETRY)
        return Given(values=call.service(Runner).perform(slot, name, args, call))

    run.__name__, run.__doc__ = f"{slot.name}_{name}", action.run.__doc__ or widget.summary
    run.__annotations__ = {"args": action.arguments}
    return Tool(run, slot.name, effect, prepare=prepare if action.network else None, keywords=action.keywords)


def pack_of(slot: Slot) -> ToolSet:
    if not (slot.widget and slot.offered):
        return ToolSet(slot.name, slot.summary, off=slot.refusal)
    actions = [name for name, action in slot.widget._actions.items() if action.agents]
    return ToolSet(slot.name, slot.summary, tools=[_tool(slot, slot.widget, name) for name in actions])
