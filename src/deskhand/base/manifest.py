"""What Deskhand knows of a pack without importing it. A pack's `__init__.py` holds its manifest, and nothing else."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deskhand.base.database import Database
    from deskhand.base.settings import Settings
    from deskhand.base.state import State

PACKS = "deskhand.packs"


@dataclass(frozen=True)
class Facts:
    """What a manifest's conditions may look at."""

    settings: "Settings"
    state: "State"
    database: "Database"

    def has_rows(self, *tables: str) -> bool:
        made = {row[0] for row in self.database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return any(self.database.row(f"SELECT 1 FROM {table} LIMIT 1") for table in made.intersection(tables))


@dataclass(frozen=True)
class Manifest:
    package: str
    summary: str
    modules: tuple[str, ...] = ()
    """Imported on first use, after the module `pack`, to add tools, routes and checks to it."""
    tools: tuple[str, ...] = ()
    """The first word of each of its tools' names, such as `browser` for `browser_do`."""
    routes: tuple[str, ...] = ()
    """The first part of each of its control routes."""
    settings: tuple[str, ...] = ()
    """Its sections, each as `module:Class`. A module that begins with a dot is in the pack."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """Its commands' help, by name. Each is the `cyclopts.App` of that name in its module `cli`."""
    gpt_actions: tuple[str, ...] = ()
    """Its tools that a GPT gets as actions. All packs together may name 30."""
    uninstall: str = ""
    """As `module:function`: gives the steps that take away what the pack has put outside the state folder."""
    has_resources: bool = False
    """It has MCP resources or prompts."""
    reads_documents: bool = False
    """It sets `Services.read_document`, so showing a diff loads it."""
    is_on: Callable[[Facts], bool] = lambda _: True
    """False where none of its tools can be on offer."""
    is_listed: Callable[[Facts], bool] = lambda _: False
    """It has a tool in the core list, so listing tools loads it."""
    has_instructions: Callable[[Facts], bool] = lambda _: False
    """It has something to add to the server's instructions, so a client's handshake loads it."""
    has_work: Callable[[Facts], bool] = lambda _: False
    """It has timers or old records to see to, so it is loaded in the background with no call. This may block."""
    troubles: Callable[[Facts], list[str]] = lambda _: []
    """What went wrong while nobody was looking, as sentences for `deskhand status`. Keep it to one quick read."""
    is_in_use: Callable[[Facts], bool] = lambda _: True
    """False while its page would be empty. The dashboard's menu then folds it away."""

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def page(self) -> Path | None:
        """Its folder `page`, which scripts name /packs/NAME/. Its page.js exports a dashboard page, or a list."""
        folder = Path(importlib.import_module(self.package).__path__[0], "page")
        return folder if folder.is_dir() else None

    def find(self, reference: str) -> Any:
        return pkgutil.resolve_name(self.package + reference if reference.startswith(".") else reference)


@functools.cache
def manifests() -> tuple[Manifest, ...]:
    """Of all the packs, in the order in which their tools are listed."""
    return tuple(importlib.import_module(f"{PACKS}.{name}").manifest for name in importlib.import_module(PACKS).NAMES)
