import contextlib

from deskhand.base.database import Database
from deskhand.base.manifest import Facts
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.packs.schedules.pack import pack
from deskhand.packs.schedules.records import Store


@pack.check("Schedules")
def schedules(context: CheckContext) -> Finding:
    known = []
    if context.state.database.exists():
        with contextlib.closing(Database(context.state.database)) as database:
            if Facts(context.settings, context.state, database).has_rows("schedules"):
                known = list(Store(database).schedules().values())
    if failing := [one.name for one in known if one.paused and one.failures]:
        fix = f"See `deskhand schedule runs {failing[0]}`, and then resume it."
        detail = f"Paused after failing: {', '.join(failing[:5])}."
        return Finding(Verdict.WARN, detail, fix, "schedule_failing", button=Button("Open", page="schedules"))
    if not (active := sum(one.state == "active" for one in known)):
        return Finding(Verdict.OFF, "None is active.", "See `deskhand schedule add --help`.")
    return Finding(Verdict.OK, f"{active:,} active. They run while Deskhand does.")
