"""The arguments of `app`. They are flat, and each action says which it uses."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from deskhand.gate.arguments import Arguments

Line = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00\r\n]*$")]
# A request is one argument of a program, and those have a limit.
Body = Annotated[str, Field(max_length=20_000, pattern=r"^[^\x00]*$")]


def _listed(given: Any) -> Any:
    return (
        [part.strip() for part in given.replace(";", ",").split(",") if part.strip()]
        if isinstance(given, str)
        else given
    )


Address = Annotated[str, Field(max_length=320, pattern=r"^[^\s@<>,;\x00]+@[^\s@<>,;\x00]+$")]
Addresses = Annotated[list[Address], BeforeValidator(_listed), Field(max_length=100)]


class EventFields(Arguments):
    title: Line | None = None
    start: Line | None = None
    """2026-03-01T14:00, with an offset or in `timezone`. A date alone is all day."""
    end: Line | None = None
    """An hour after the start by default. For all day, the last day."""
    timezone: Line | None = None
    """Such as Europe/Madrid. This computer's by default."""
    calendar: Line | None = None
    location: Line | None = None
    notes: Body | None = None
    recurrence: Line | None = None
    """Such as FREQ=WEEKLY;BYDAY=MO;COUNT=10."""


class AppArguments(EventFields):
    app: Line
    action: Line = "capabilities"
    query: Line | None = None
    exact: bool = False
    item_id: Line | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 10
    path: str | None = None
    body: Body | None = None
    folder: Line | None = None
    account: Line | None = None
    mailbox: Line | None = None
    sender: Line | None = None
    to: Addresses = Field([])
    cc: Addresses = Field([])
    attachments: list[str] = Field([], max_length=20)
    date_from: Line | None = None
    date_to: Line | None = None
    events: list[EventFields] = Field([], max_length=50)
    """To create several at once."""
    series: bool = False
    """Needed to update an event that repeats: every occurrence changes."""
    list_name: Line | None = None
    include_completed: bool = False
    timeout_s: Annotated[float, Field(gt=0, le=300)] = 20
