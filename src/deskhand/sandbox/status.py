"""What `deskhand status` and `deskhand doctor` say about how commands are made undoable."""

from dataclasses import asdict
from typing import Any

from deskhand.base.settings import Profile, Settings
from deskhand.base.text import printable
from deskhand.journal.journal import Journal
from deskhand.sandbox.method import Methods


def undo_status(settings: Settings, methods: Methods, journal: Journal | None) -> dict[str, Any]:
    method = methods.usual(confined=settings.profile is not Profile.TRUSTED)
    status: dict[str, Any] = {"method": "record" if method.records else "compare", "why": method.why}
    if journal:
        building = [asdict(one) | {"root": printable(one.root)} for one in list(journal.baselines.building.values())]
        status |= {
            "history_bytes": journal.retention.kept,
            "budget_bytes": journal.retention.budget(),
            "baseline_bytes": journal.baselines.bytes_kept(),
        }
        status |= {"building": building, "keep_days": settings.undo.keep_days}
    return status
