"""Work that runs by the calendar or when a file arrives, with an agent's limits.

The `registry` holds the schedules. The `scheduler` starts runs when `triggers` say so, by a `cron` rule or for
`arrivals`. An `execution` makes one run's calls through the gate, and `rollback` takes back a run that failed.
`records` is what is stored.
"""

from deskhand.base.manifest import Facts, Manifest


def _troubles(facts: Facts) -> list[str]:
    query = "SELECT name FROM schedules WHERE json_extract(body, '$.paused') LIKE 'It failed%'"
    names = [name for (name,) in facts.database.rows(query)] if facts.has_rows("schedules") else []
    return [f"The schedule {name} paused after failing. See `deskhand schedule runs {name}`." for name in names[:5]]


manifest = Manifest(
    __name__,
    "Propose work that runs by the calendar or when a file arrives.",
    modules=("checks", "control", "tools"),
    tools=("schedule",),
    routes=("schedules",),
    commands={"schedule": "Run a command, a recipe or an agent by the calendar, or when a file arrives."},
    troubles=_troubles,
    has_work=lambda facts: facts.has_rows("schedules"),
    is_in_use=lambda facts: facts.has_rows("schedules"),
)
