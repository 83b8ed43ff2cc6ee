"""The tokens that delegated agents have used. The agents pack writes the table, and a widget shows it too."""

import datetime
from typing import NamedTuple

from deskhand.base.database import Database


class Used(NamedTuple):
    day: str
    provider: str
    input: int
    cached: int
    output: int


def days_ago(count: int) -> str:
    return (datetime.date.today() - datetime.timedelta(count)).isoformat()


def latest(database: Database, days: int) -> list[Used]:
    if not database.row("SELECT 1 FROM sqlite_master WHERE name = 'agent_usage'"):
        return []
    query = "SELECT day, provider, input, cached, output FROM agent_usage WHERE day >= ?"
    return [Used(*row) for row in database.rows(query, days_ago(days - 1))]
