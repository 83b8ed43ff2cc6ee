"""Running every pack's checks, and the two forms of what they found: a report, and a bundle that is safe to share."""

import asyncio
import dataclasses
import inspect
import logging
import platform
import time
from collections.abc import Mapping, Sequence
from typing import Any

from deskhand import __version__
from deskhand.base import origin
from deskhand.base.errors import ToolError
from deskhand.base.text import printable, shorten
from deskhand.base.times import iso
from deskhand.gate.checks import Button, Check, CheckContext, Finding, Verdict
from deskhand.gate.pack import Pack
from deskhand.ops import notes, public, supervision

log = logging.getLogger(__name__)
CHECK_SECONDS = 15
# What `--local-only` leaves out.
PUBLIC = frozenset({"system.endpoint", "system.unused_grants", "system.sleep"})
FIRST = "system"


async def examine(
    context: CheckContext, packs: Sequence[Pack], not_loaded: Mapping[str, str], *, local_only: bool = False
) -> dict[str, Any]:
    """`not_loaded` says why each of the other packs is missing."""
    ordered = sorted(packs, key=lambda pack: pack.name != FIRST)
    checks = {f"{pack.name}.{check.run.__name__}": check for pack in ordered for check in pack.checks}
    checks |= {f"{name}.loads": _not_loaded(name, why) for name, why in not_loaded.items()}
    checks = {name: check for name, check in checks.items() if not (local_only and name in PUBLIC)}
    found = await asyncio.gather(*(_run(check, context) for check in checks.values()))
    rows = [
        _row(name, check, finding)
        for (name, check), findings in zip(checks.items(), found, strict=True)
        for finding in findings
    ]
    failed = {row["id"] for row in rows if row["verdict"] == Verdict.FAIL}
    local_ok, mode, address = not failed - PUBLIC, context.settings.public.mode, public.endpoint(context.settings)
    judged = {"ok": not failed & PUBLIC} if mode != "none" and not local_only else {}
    return {
        "ok": not failed,
        "exit_code": 1 if failed else 0,
        "health": "healthy" if not failed else "degraded" if local_ok else "failed",
        "local_ok": local_ok,
        "public_endpoint": {"mode": mode} | ({"url": address.url} if address else {}) | judged,
        "checked_in": "daemon" if context.services else "command",
        "versions": await asyncio.to_thread(versions),  # The first time, it runs `uname`.
        "checks": rows,
    }


def _not_loaded(name: str, why: str) -> Check:
    finding = Finding(Verdict.FAIL, why, "Mend what it names, or install Deskhand again.", "pack_broken")
    return Check(f"The {name} pack", lambda _: finding)


async def _run(check: Check, context: CheckContext) -> list[Finding]:
    """One check's fault never hides the others, and never passes for a good result."""
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            blocks = not inspect.iscoroutinefunction(check.run)
            found = await (asyncio.to_thread(check.run, context) if blocks else check.run(context))
    except TimeoutError:
        detail = f"The check did not finish in {CHECK_SECONDS} s."
        return [Finding(Verdict.WARN, detail, "Run `deskhand doctor` again.", "check_timed_out")]
    except Exception as error:
        if context.services:
            log.exception("The check %s failed", check.title)
        why = error.message if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
        detail, see = f"The check could not be made: {shorten(why, 300)}", Button("View the log", log="server")
        return [Finding(Verdict.WARN, detail, "See `deskhand logs`.", "check_broke", button=see)]
    return [found] if isinstance(found, Finding) else list(found)


def _row(name: str, check: Check, finding: Finding) -> dict[str, Any]:
    button = finding.button and {key: value for key, value in dataclasses.asdict(finding.button).items() if value}
    texts = {"title": finding.title or check.title, "detail": finding.detail, "fix": finding.fix, "code": finding.code}
    row = {"id": name, "verdict": finding.verdict} | {key: printable(text) for key, text in texts.items() if text}
    return row | ({"button": button} if button else {})


def versions() -> dict[str, str]:
    """This blocks: naming the system runs a program and reads Python's own file."""
    return {
        "deskhand": __version__,
        "installed_by": origin.kind(),
        "python": platform.python_version(),
        "system": platform.platform(),
    }


def bundle(report: dict[str, Any], context: CheckContext) -> dict[str, Any]:
    """Built from a list of what may go in: versions, fixed words and counts. No text of a finding is, since that can
    name a folder, a host or an account.
    """
    from deskhand.ops import updates

    def only(record: dict[str, Any] | None, *keys: str) -> dict[str, Any] | None:
        return {key: record[key] for key in keys if key in record} if record else None

    return {
        "made_at": iso(time.time()),
        **(only(report, "versions", "health", "local_ok", "checked_in") or {}),
        "checks": [only(row, "id", "verdict", "code") for row in report["checks"]],
        "recent_recoveries": len(supervision.recent_attempts(context.state)),
        "last_recovery": only(supervision.last_recovery(context.state), "at", "cause", "result"),
        "last_restart": only(notes.read(context.state, supervision.RESTART), "at", "result"),
        "last_update": only(updates.status()["last"], "at", "old_version", "new_version", "result", "steps"),
    }
