"""`deskhand conformance`."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from deskhand import terminal
from deskhand.terminal import Json

STYLES = {"pass": "green", "fail": "bold red", "not run": "yellow"}


def conformance(
    *,
    live: Annotated[bool, Parameter(help="Also read from this machine's own apps and devices.")] = False,
    only: Annotated[Literal["browser", "desktop"] | None, Parameter(help="Run one contract alone.")] = None,
    safari: Annotated[bool, Parameter(help="Also run the browser contract in your Safari.")] = False,
    strict: Annotated[bool, Parameter(help="Fail if something could not be run.")] = False,
    as_json: Json = False,
) -> int:
    """Check that the browser and desktop tools work here, on sample pages and windows."""
    import asyncio

    from deskhand.conformance import lab

    if not as_json:
        print("This takes under a minute. Sample windows will open; leave the keyboard alone.", file=sys.stderr)
    browsers = [*["deskhand"] * (only != "desktop"), *["safari"] * safari]
    rows = asyncio.run(lab.run(browsers, with_desktop=only != "browser", with_live=live))
    counts = {result: sum(row.result == result for row in rows) for result in STYLES}
    ok = bool(counts["pass"]) and not (counts["fail"] or (strict and counts["not run"]))
    if as_json:
        terminal.emit({"ok": ok, "checks": rows})
    else:
        terminal.table(
            ["AREA", "RESULT", "CHECK"], ([row.area, (row.result, STYLES[row.result]), row.told] for row in rows)
        )
        print(f"\n{counts['pass']} passed, {counts['fail']} failed, {counts['not run']} not run.")
    return 0 if ok else 1
