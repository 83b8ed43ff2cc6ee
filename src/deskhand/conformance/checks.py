"""What a check has to work with, and what comes of one."""

import errno
import os
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from deskhand.base.errors import Retry, ToolError, Unavailable
from deskhand.base.text import shorten
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.reply import Reply
from deskhand.gate.tokens import Caller, Client
from deskhand.sandbox import trial

REACTED, CONFIRMED = "page_reacted", "confirmed"
PACKAGE = Path(__file__).parents[1]


class Broken(Exception):
    """The contract was not kept."""

    seen: object = None


def require(holds: object, seen: object) -> None:
    if not holds:
        fault = Broken(f"Saw: {seen}")
        fault.seen = seen
        raise fault


@dataclass
class Agent:
    gate: Gate

    async def reply(self, tool: str, /, **arguments: Any) -> Reply:
        return await self.gate.call(Request(Caller(Client("conformance")), tool, arguments))

    async def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        return (await self.reply(tool, **arguments)).data

    async def refusal(self, tool: str, /, **arguments: Any) -> ToolError:
        try:
            result = await self.call(tool, **arguments)
        except ToolError as error:
            return error
        raise Broken(f"It was not refused. Saw: {result}")


def click(query: str, **more: Any) -> dict[str, Any]:
    return {"type": "click", "query": query} | more


def outcomes(result: dict[str, Any]) -> list[str]:
    """Each action's outcome, or its error's code."""
    return [action["error"]["code"] if "error" in action else action["outcome"] for action in result["actions"]]


@dataclass(frozen=True)
class Row:
    area: str
    check: str
    result: Literal["pass", "fail", "not run"]
    detail: str = ""
    causes: tuple[str, ...] = ()
    """Errors' codes and kinds. These and the places hold nothing of the person's, and `detail` may."""
    places: tuple[str, ...] = ()

    @classmethod
    def of_error(cls, area: str, check: str, error: Exception) -> "Row":
        """What the machine lacks, or has not granted, says nothing about the contract."""
        lacking = isinstance(error, Unavailable) and error.retry is Retry.WAIT_FOR_USER
        lacking &= not _is_broken_sandbox(error)
        said = str(error) if isinstance(error, Broken) else getattr(error, "message", repr(error))
        chain: list[BaseException] = [error]
        while (cause := chain[-1].__cause__) and cause not in chain:
            chain.append(cause)
        causes = tuple(word for one in chain for word in _causes(one))
        places = tuple(place for one in chain for place in _places(one))
        return cls(area, check, "not run" if lacking else "fail", shorten(said, 800), causes, places)

    @property
    def told(self) -> str:
        return f"{self.check}: {self.detail}" if self.detail else self.check


def _is_broken_sandbox(error: BaseException) -> bool:
    return isinstance(error, ToolError) and error.code == "sandbox_unavailable" and trial.MISSING not in error.message


def _causes(error: BaseException) -> list[str]:
    words = [error.code if isinstance(error, ToolError) else type(error).__name__]
    if _is_broken_sandbox(error):
        words += [fault for fault in (trial.DOES_NOT_START, *trial.FAULTS) if fault in str(error)]
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        words.append(errno.errorcode[error.errno])
    if isinstance(error, Broken) and isinstance(seen := error.seen, dict):
        words += outcomes(seen) if isinstance(seen.get("actions"), list) else []
        words += [f"exit_code {seen['exit_code']}"] if isinstance(seen.get("exit_code"), int) else []
        words += [name for number, name in errno.errorcode.items() if os.strerror(number) in str(seen.get("stderr"))]
    return words


def _places(error: BaseException) -> list[str]:
    frames = ((Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__))
    return [f"{path.relative_to(PACKAGE)}:{line}" for path, line in frames if path.is_relative_to(PACKAGE)]


def title_of(check: Callable[..., Any]) -> str:
    words = check.__name__.replace("_", " ")
    return words[0].upper() + words[1:]


async def judge(area: str, title: str, work: Awaitable[object]) -> Row:
    try:
        said = await work
    except Exception as error:  # One surprise must not hide the other results.
        return Row.of_error(area, title, error)
    return Row(area, title, "pass", said if isinstance(said, str) else "")
