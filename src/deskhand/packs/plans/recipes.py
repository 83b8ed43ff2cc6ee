"""Recipes as they are kept, and the moves between their states."""

import threading
import time
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from deskhand.base.database import Database
from deskhand.base.errors import Conflict, Invalid, NotFound, Retry
from deskhand.base.events import Events
from deskhand.base.text import shorten
from deskhand.packs.plans.parameters import Parameter

MIGRATIONS = ("CREATE TABLE recipes (id TEXT PRIMARY KEY, name TEXT NOT NULL, body TEXT NOT NULL)",)
RECIPE_LIMIT, RECIPE_BYTES = 1000, 1_000_000
Name = Annotated[str, Field(max_length=120, pattern=r"^[^\x00-\x1f]*$")]


class Status(StrEnum):
    DRAFT = "draft"
    ACTIVE = "active"
    PAUSED = "paused"


class Recipe(BaseModel):
    model_config = ConfigDict(defer_build=True)

    recipe_id: str
    name: str
    summary: str = ""
    status: Status = Status.DRAFT
    parameters: dict[str, Parameter] = {}
    plan: dict[str, Any]
    client: str
    mark: str | None = None
    """What its author had read from outside. Whoever runs it is marked too, until the person has reviewed it."""
    held: bool = False
    """The person paused it, so only they set it going again."""
    created_at: float = Field(default_factory=time.time)
    last_run_at: float | None = None
    last_run_ok: bool | None = None

    def require(self, status: Status, doing: str) -> None:
        if self.status is not status:
            advice = {Status.DRAFT: " Inspect it, and activate it.", Status.PAUSED: " Resume it."}.get(self.status, "")
            message = f"{self.name} is {'a ' * (self.status is Status.DRAFT)}{self.status}, so it cannot {doing}."
            raise Conflict(f"recipe_not_{status}", message + advice, retry=Retry.FIX_ARGUMENTS)


class Recipes:
    def __init__(self, database: Database, events: Events) -> None:
        database.migrate("recipes", MIGRATIONS)
        self._database, self._events, self._changing = database, events, threading.Lock()
        self.results: dict[str, dict[str, Any]] = {}
        """What the person's last run of each gave. It may be private, so it stays in memory."""

    def all(self) -> list[Recipe]:
        rows = self._database.rows("SELECT body FROM recipes ORDER BY name COLLATE NOCASE, id")
        return [Recipe.model_validate_json(row["body"]) for row in rows]

    def get(self, reference: str) -> Recipe:
        """By its id, or by a name that only one has."""
        rows = self._database.rows("SELECT id, body FROM recipes WHERE id = ? OR name = ?", reference, reference)
        rows = [row for row in rows if row["id"] == reference] or rows
        if not rows:
            raise NotFound("recipe_not_found", f"There is no recipe {shorten(reference, 80)!r}. List them.")
        if len(rows) > 1:
            ids = [row["id"] for row in rows]
            raise Invalid("ambiguous_recipe", f"Several have that name. Give one of: {', '.join(ids)}.", candidates=ids)
        return Recipe.model_validate_json(rows[0]["body"])

    def save(self, recipe: Recipe) -> None:
        self._database.run(
            "REPLACE INTO recipes VALUES (?, ?, ?)", recipe.recipe_id, recipe.name, recipe.model_dump_json()
        )
        self._events.publish("recipes")

    def require_room(self, size: int) -> None:
        if size > RECIPE_BYTES or self._database.rows("SELECT count(*) FROM recipes")[0][0] >= RECIPE_LIMIT:
            raise Invalid("recipe_limit", f"At most {RECIPE_LIMIT} recipes are kept, of 1 MB each. Nothing ran.")

    def change(self, reference: str, edit: Callable[[Recipe], None]) -> Recipe:
        with self._changing:
            edit(recipe := self.get(reference))
            self.save(recipe)
        return recipe

    def delete(self, reference: str) -> Recipe:
        with self._changing:
            self._database.run("DELETE FROM recipes WHERE id = ?", (recipe := self.get(reference)).recipe_id)
        self.results.pop(recipe.recipe_id, None)
        self._events.publish("recipes")
        return recipe
