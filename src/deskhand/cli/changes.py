"""Seeing what agents changed, and taking it back."""

import os
import sys
from datetime import date
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.errors import Conflict
from deskhand.base.text import counted, shorten
from deskhand.base.times import iso, moment
from deskhand.terminal import Cell, Json, say, short

Since = Annotated[str | None, Parameter(help="Such as 10m, 2h, 1d or 2026-03-01T14:00.")]
Yes = Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask.")]
VERBS = (
    ("created", "restore", "green"),
    ("changed", "revert", "yellow"),
    ("moved", "move", "cyan"),
    ("deleted", "remove", "red"),
)


def history(
    *,
    limit: int = 50,
    client: str | None = None,
    session: str | None = None,
    path: Annotated[str | None, Parameter(help="Only the changes to this file or folder, across renames.")] = None,
    since: Since = None,
    as_json: Json = False,
) -> None:
    """List changes to files, newest first."""
    where = path and os.path.abspath(path)
    entries = terminal.control().get("history", limit=limit, client=client, session=session, path=where, since=since)
    if as_json:
        terminal.emit(entries)
    elif entries:
        terminal.table(["ID", "WHEN", "CLIENT", "SESSION", "WHAT"], map(_row, entries))
    elif client or session or since or path:
        print("No kept change fits. `deskhand history` alone lists them all.")
    else:
        print("No changes are kept. Those that agents make will appear here.")


def _row(entry: dict[str, Any]) -> list[Cell]:
    day, _, time = entry["at"][:16].partition("T")
    paths = ", ".join(map(short, entry["paths"][:2])) + (
        f" and {entry['path_count'] - 2} more" * (entry["path_count"] > 2)
    )
    what = (
        f"$ {entry['summary']}"
        if entry["origin"] == "command" and entry["tool"] != "turn"
        else entry.get("summary") or f"{entry['tool']} {paths}"
    )
    state = (
        entry["state"].replace("_", " ")
        if entry["state"] != "done"
        else ""
        if entry["undoable"]
        else "cannot be wholly undone"
        if "lost" in entry
        else "cannot be undone"
    )
    if entry["origin"] == "undo" and entry.get("summary") and paths:
        what += f": {paths}"
    what = shorten(" ".join(what.split()), 300) + (
        f"  ({counted(entry['path_count'], 'path')})" if entry["origin"] == "command" else ""
    )
    return [
        (entry["transaction_id"], "cyan"),
        time if day == date.today().isoformat() else f"{day[5:]} {time}",
        entry["client"],
        (entry["session"], "dim"),
        (f"{what}  [{state}]", "dim") if state else what,
    ]


def diff(transaction_id: str, /, *, as_json: Json = False) -> None:
    """Show what one change did, as a unified diff."""
    files = terminal.control().get("history", transaction_id, "diff")
    if as_json:
        terminal.emit(files)
        return
    lines: list[tuple[str, str]] = []
    for file in files:
        if "note" in file or not file["patch"]:
            lines.append((f"{file['verb']} {file['path']}" + (f": {file['note']}" if "note" in file else ""), "bold"))
        if file["patch"]:
            old, new = ("/dev/null" if file["verb"] == verb else file["path"] for verb in ("created", "deleted"))
            lines += [(f"--- {old}", "bold"), (f"+++ {new}", "bold")]
            lines += [(line, "") for line in file["patch"][:-1].split("\n")]
    if sys.stdout.isatty():
        terminal.patch(lines)
    else:
        sys.stdout.buffer.write("".join(f"{line}\n" for line, _ in lines).encode())


def undo(
    transaction_id: str | None = None,
    /,
    *,
    session: Annotated[str | None, Parameter(help="Take back all that one session did.")] = None,
    since: Since = None,
    to: Annotated[str | None, Parameter(help="Take back all that came after this change.")] = None,
    paths: Annotated[
        list[str] | None, Parameter(name="--path", negative=(), help="Only this file or folder. It may be repeated.")
    ] = None,
    except_paths: Annotated[
        list[str] | None, Parameter(name="--except", negative=(), help="Not this file or folder. It may be repeated.")
    ] = None,
    skip_conflicts: Annotated[bool, Parameter(help="Leave what was changed afterwards, and undo the rest.")] = False,
    force: Annotated[bool, Parameter(help="Also overwrite the later edits shown. That can itself be undone.")] = False,
    include_jobs: Annotated[bool, Parameter(help="Also take back the uncertain changes, which may be yours.")] = False,
    dry_run: Annotated[bool, Parameter(help="Only show what would change.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> int:
    """Take back one change, a session's changes, or all since a time. It shows them first, and asks on a terminal."""
    control = terminal.control()
    # A fixed time, so that the range does not slide while the person reads.
    fixed = since and iso(moment(since), exact=True)
    what: dict[str, Any] = {"transaction_id": transaction_id, "session": session, "since": fixed, "to": to}
    what |= {"include_jobs": include_jobs, "skip_conflicts": skip_conflicts, "force": force}
    what |= {
        "paths": list(map(os.path.abspath, paths or ())),
        "except_paths": list(map(os.path.abspath, except_paths or ())),
    }
    preview = control.send("POST", "undo", **what, preview=True)
    if not as_json:
        _show(preview)
    if dry_run or not preview["undone"]:
        if as_json:
            terminal.emit(preview)
        return 0 if dry_run or preview["ok"] else 1
    if preview["conflicts"] and not force:
        message = (
            f"Nothing was undone: {counted(len(preview['conflicts']), 'path')} changed afterwards. Add "
            "--skip-conflicts to undo the rest, or --force, which overwrites those edits and can itself be undone."
        )
        raise Conflict("undo_conflict", message, conflicts=preview["conflicts"])
    if terminal.interactive() and not (yes or as_json or preview["open_databases"]) and not terminal.confirm("Undo?"):
        print("Nothing was undone.")
        return 1
    done = control.send("POST", "undo", **what, expected=preview["undone"], conflicts_seen=preview["conflicts_seen"])
    if as_json:
        terminal.emit(done)
    else:
        _show_outcome(done, preview)
    return 0 if done["ok"] else 1


def _show_outcome(done: dict[str, Any], preview: dict[str, Any]) -> None:
    for path, why in done["not_restored"].items():
        if path not in preview["not_restored"]:
            say(("Did not come back: ", "yellow"), f"{short(path)} ({why})")
    again = f" To bring it back: deskhand undo {done['transaction_id']}" if done.get("transaction_id") else ""
    if not done["ok"]:
        say(("Not all of it could be undone.", "bold yellow"), " What did not come back is named above.", again)
    elif done["not_restored"] or done["uncertain"]:
        say(("Undone, except for what is named above.", "bold green"), again)
    else:
        say(("Undone.", "bold green"), again)


def _show(preview: dict[str, Any]) -> None:
    count = len(preview["undone"])
    print(f"Undoing {counted(count, 'change')} will:" if count else "There is nothing to undo.")
    if count and not (preview["changes"] or preview["git"]):
        print("  leave every file as it is now")
    for line in preview["git"]:
        where, _, words = line.rpartition(": ")
        say((f"  {'git':8}", "cyan"), f"{short(where)}: {words}")
    for key, verb, style in VERBS:
        for path in preview["changes"].get(key, ()):
            kept = " (your later edits stay)" * (path in preview["merged"])
            say((f"  {verb:8}", style), " -> ".join(map(short, path.split(" -> "))) + kept)
    if more := preview["changes"].get("more"):
        print(f"  and {more:,} more")
    for path in preview["conflicts"]:
        say(("Changed afterwards: ", "bold yellow"), short(path))
        for collision in preview["collisions"].get(path, ()):
            print(f"  at line {collision['line']}:")
            for label, key, style in (("now", "now", "green"), ("undo gives", "wanted", "red")):
                for line in collision[key].splitlines() or ["(nothing)"]:
                    say((f"    {label:11}", style), line)
    for path, why in preview["not_restored"].items():
        say(("Stays as it is: ", "yellow"), f"{short(path)} ({why})")
    for transaction_id, why in preview["left_out"].items():
        say(("Left out: ", "yellow"), f"part or all of {transaction_id}, since {why}.")
    for path in preview["uncertain"]:
        say(("May be your own work: ", "yellow"), short(path))
    if preview["uncertain"]:
        print("To take those back too, name them with --path, or add --include-jobs.")


def restore(
    path: str,
    /,
    *,
    before: Annotated[str, Parameter(help="The id of a change, from `deskhand history --path`.")],
    yes: Yes = False,
    as_json: Json = False,
) -> int:
    """Make one file as it was before a change. That can itself be undone."""
    question = f"Replace {short(os.path.abspath(path))} with its version before {before}?"
    if terminal.interactive() and not (yes or as_json) and not terminal.confirm(question):
        print("Nothing was restored.")
        return 1
    done = terminal.control().send("POST", "restore", path=os.path.abspath(path), before=before)
    if as_json:
        terminal.emit(done)
    elif done.get("transaction_id"):
        say(("Restored.", "bold green"), f" To take that back: deskhand undo {done['transaction_id']}")
    else:
        print("It is already as it was then.")
    return 0
