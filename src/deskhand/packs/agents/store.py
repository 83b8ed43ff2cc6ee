"""The pack's tables: agents and teams, their side effects, and tokens by day. All of it blocks."""

import datetime
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from deskhand.base.database import Database
from deskhand.base.errors import Outcome
from deskhand.base.state import State
from deskhand.packs.agents.records import Agent, Team, Usage
from deskhand.shared.agent_usage import days_ago, latest

log = logging.getLogger(__name__)
R = TypeVar("R", Agent, Team)

MIGRATIONS = (
    "CREATE TABLE agent_records (id TEXT PRIMARY KEY, body TEXT NOT NULL, seal TEXT NOT NULL);"
    "CREATE TABLE agent_effects (id INTEGER PRIMARY KEY,"
    " agent TEXT NOT NULL REFERENCES agent_records ON DELETE CASCADE, tool TEXT NOT NULL, arguments TEXT NOT NULL,"
    " state TEXT NOT NULL);"
    "CREATE INDEX agent_effects_by_agent ON agent_effects (agent, state);"
    "CREATE TABLE agent_usage (day TEXT NOT NULL, provider TEXT NOT NULL, input INTEGER NOT NULL,"
    " cached INTEGER NOT NULL, output INTEGER NOT NULL, PRIMARY KEY (day, provider))",
)
USAGE_DAYS = 90


@dataclass(frozen=True)
class Effects:
    """How often each tool took effect, and how often it may have."""

    done: dict[str, int]
    unknown: dict[str, int]


class Store:
    def __init__(self, database: Database, state: State) -> None:
        database.migrate("agents", MIGRATIONS)
        self._database, self._state = database, state

    def load(self, kind: type[R]) -> dict[str, R]:
        found: dict[str, R] = {}
        query = "SELECT * FROM agent_records WHERE id GLOB ? ORDER BY rowid"
        for name, body, seal in self._database.rows(query, f"{kind.__name__.lower()}_*"):
            try:
                found[name] = record = kind.model_validate_json(body)
            except ValidationError:
                log.error("The record of %s cannot be read", name)
                continue
            if isinstance(record, Agent) and seal != self._state.keyed_hash(name, body):
                record.damaged = True
        return found

    def save(self, bodies: Iterable[tuple[str, str]], usage: Iterable[tuple[str, Usage]] = ()) -> None:
        """Tokens are counted with the record that holds their running total, so that none is counted twice."""
        today = datetime.date.today().isoformat()
        with self._database.write() as db:
            db.executemany(
                "INSERT INTO agent_records VALUES (?, ?, ?)"
                " ON CONFLICT DO UPDATE SET body = excluded.body, seal = excluded.seal",
                [(name, body, self._state.keyed_hash(name, body)) for name, body in bodies],
            )
            db.executemany(
                "INSERT INTO agent_usage VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
                " input = input + excluded.input, cached = cached + excluded.cached, output = output + excluded.output",
                [(today, provider, used.input, used.cached, used.output) for provider, used in usage],
            )

    def delete(self, name: str) -> None:
        self._database.run("DELETE FROM agent_records WHERE id = ?", name)

    def intend(self, agent_id: str, tool: str, arguments: object) -> int:
        row = (agent_id, tool, self._state.keyed_hash(tool, arguments))
        with self._database.write() as db:
            return db.execute("INSERT INTO agent_effects VALUES (NULL, ?, ?, ?, 'unknown')", row).lastrowid or 0

    def record_outcome(self, intent: int, outcome: Outcome) -> None:
        if outcome is Outcome.NOT_EXECUTED:
            self._database.run("DELETE FROM agent_effects WHERE id = ?", intent)
        elif outcome is Outcome.COMPLETED:
            self._database.run("UPDATE agent_effects SET state = 'done' WHERE id = ?", intent)

    def acknowledge(self, agent_id: str) -> None:
        """What is unknown has been seen to: by the agent, which finished its turn, or by the person."""
        self._database.run("UPDATE agent_effects SET state = 'seen' WHERE agent = ? AND state = 'unknown'", agent_id)

    def effects(self, agent_id: str) -> Effects:
        query = "SELECT state = 'unknown', tool, count(*) FROM agent_effects WHERE agent = ? GROUP BY 1, 2"
        rows = self._database.rows(query, agent_id)
        return Effects(*({tool: count for doubt, tool, count in rows if doubt == wanted} for wanted in (False, True)))

    def days(self, count: int) -> dict[str, Usage]:
        """The latest days, oldest first, the quiet ones included."""
        totals = {days_ago(back): Usage() for back in reversed(range(count))}
        for used in latest(self._database, count):
            if used.day in totals:
                totals[used.day] += Usage(input=used.input, cached=used.cached, output=used.output)
        return totals

    def forget_old_usage(self) -> None:
        self._database.run("DELETE FROM agent_usage WHERE day < ?", days_ago(USAGE_DAYS))
