"""`deskhand conformance`."""

import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.base.state import replace_file
from deskhand.terminal import Json

STYLES = {"pass": "green", "fail": "bold red", "not run": "yellow"}


def conformance(
    *,
    live: Annotated[
        bool, Parameter(help="Also try the sandbox and undo, read from your apps and devices, and write a report.")
    ] = False,
    only: Annotated[
        Literal["browser", "desktop", "sandbox", "undo"] | None, Parameter(help="Run one contract alone.")
    ] = None,
    report: Annotated[
        Path | None, Parameter(help="Write the report, which holds nothing private, to this file or folder.")
    ] = None,
    safari: Annotated[bool, Parameter(help="Also run the browser contract in your Safari.")] = False,
    strict: Annotated[bool, Parameter(help="Fail if something could not be run.")] = False,
    as_json: Json = False,
) -> int:
    """Check that the browser, the desktop tools, the sandbox and undo work here, on samples."""
    from deskhand.conformance import lab
    from deskhand.conformance import report as reports

    parts = {only} if only else {"browser", "desktop", *["sandbox", "undo"] * live}
    parts |= {*["safari"] * safari, *["machine"] * live}
    path = _place_for(report, reports.BEGINS) if report or live else None
    if not as_json:
        windows = " Sample windows will open; leave the keyboard alone." * bool(parts & {"browser", "desktop"})
        print(f"This takes about a minute.{windows}", file=sys.stderr)
    for ending in (signal.SIGHUP, signal.SIGTERM):  # So that the samples are removed, as after Ctrl-C.
        signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
    rows = lab.run(parts)
    if path:
        replace_file(path, json.dumps(reports.of(rows), indent=2).encode() + b"\n")
    counts = {result: sum(row.result == result for row in rows) for result in STYLES}
    ok = bool(counts["pass"]) and not (counts["fail"] or (strict and counts["not run"]))
    if as_json:
        terminal.emit({"ok": ok, "checks": rows} | ({"report": str(path)} if path else {}))
    else:
        terminal.table(
            ["AREA", "RESULT", "CHECK"], ([row.area, (row.result, STYLES[row.result]), row.told] for row in rows)
        )
        print(f"\n{counts['pass']} passed, {counts['fail']} failed, {counts['not run']} not run.")
        if path:
            print(f"A report to attach to a bug is in {path}. It holds nothing private, and was not sent anywhere.")
    return 0 if ok else 1


def _place_for(given: Path | None, begins: bytes) -> Path:
    """Settled before the checks, so that a minute's results are not lost to a mistyped path."""
    path = (given.expanduser() if given else Path("." if os.access(".", os.W_OK) else tempfile.gettempdir())).resolve()
    if path.is_dir():
        path /= time.strftime("deskhand-conformance-%Y%m%d-%H%M%S.json")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise Invalid("invalid_path", f"{path.parent} is not a folder that the report can be written in.")
    if path.exists() and not (path.is_file() and _start_of(path, len(begins)) in (begins, b"")):
        raise Invalid("already_exists", f"{path} holds something else, and is left as it is. Name another file.")
    return path


def _start_of(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return file.read(length)
