"""Work that runs by the calendar or when a file arrives, with an agent's limits.

The `scheduler` decides when, from a `cron` rule or from `arrivals`. An `execution` makes one run's calls through the
gate, and `rollback` takes back a run that failed. `records` is what is stored.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Propose work that runs by the calendar or when a file arrives.",
    modules=("checks", "control", "tools"),
    tools=("schedule",),
    routes=("schedules",),
    commands={"schedule": "Run a command, a recipe or an agent by the calendar, or when a file arrives."},
    has_work=lambda facts: facts.has_rows("schedules"),
    is_in_use=lambda facts: facts.has_rows("schedules"),
)
