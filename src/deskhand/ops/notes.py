"""The small records that Deskhand keeps about its own running. Standard library only.

Each is written again in due course, so one that is damaged counts as absent: it must never stand in the way of a start,
a stop or a recovery. A record that holds something of the person's is not one of these.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.base.state import State

Test = Callable[[Any], bool]


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < 2**34


def _port(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**16


def _list_of(test: Test) -> Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


def _turn(value: Any) -> bool:
    fields = {"session": _text, "summary": _text, "transaction?": _text, "commands": _list_of(_text), "at": _number}
    return isinstance(value, dict) and all(_holds(value, *field) for field in fields.items())


def _visit(value: Any) -> bool:
    fields = {"client": _text, "name": _text, "version": _text, "at": _number}
    return isinstance(value, dict) and all(_holds(value, *field) for field in fields.items())


# A field whose name ends in "?" may be left out. Others may be there too, from a later version.
FIELDS: dict[str, dict[str, Test]] = {
    "daemon": {"pid": _number, "port?": _port, "control_port?": _port},
    "ports": {"port?": _port, "control_port?": _port},
    "recovery": {"at": _number, "cause": _text, "result": _text, "next_at?": _number},
    "recovery-attempts": {"at": _list_of(_number)},
    "restart": {"at": _number, "result": _text, "message": _text},
    "service": {"command": _list_of(_text)},
    "turns": {"turns": _list_of(_turn)},
    "visits": {"visits": _list_of(_visit)},
    "installation": {"source": _text},
    "check": {"at": _number, "newest": _text},
    "update": {"at": _number, "steps": _list_of(_text)}
    | dict.fromkeys(("id", "state_folder", "source", "old", "old_version", "result"), _text),
}


def read(state: State, name: str) -> dict[str, Any]:
    with contextlib.suppress(ToolError):
        record = state.read(name)
        if all(_holds(record, *field) for field in FIELDS[name].items()):
            return record
    return {}


def _holds(record: dict[str, Any], field: str, test: Test) -> bool:
    return test(record[key]) if (key := field.removesuffix("?")) in record else field.endswith("?")
