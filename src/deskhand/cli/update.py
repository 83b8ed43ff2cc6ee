"""`deskhand update`."""

import contextlib
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from deskhand import __version__, terminal
from deskhand.base.errors import Invalid, Refused, ToolError
from deskhand.base.state import State
from deskhand.terminal import Json, say, with_commands

if TYPE_CHECKING:
    from deskhand.ops.updates import Record


def update(
    *,
    check: Annotated[bool, Parameter(help="Only say whether there is a newer release.")] = False,
    source: Annotated[str | None, Parameter(help="A folder or address to take the release from, this once.")] = None,
    force: Annotated[
        bool, Parameter(help="Drop changes to Deskhand's own files. The signature is still checked.")
    ] = False,
    rollback: Annotated[bool, Parameter(help="Go back to the version before the last update.")] = False,
    restore_data: Annotated[
        bool, Parameter(help="With --rollback: also put back the database from before that update.")
    ] = False,
    yes: Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask.")] = False,
    as_json: Json = False,
) -> int:
    """Install the newest signed release beside this one, and go back if it is not healthy."""
    if (rollback and (check or source or force)) or (restore_data and not rollback):
        raise Invalid("usage", "--restore-data goes with --rollback, and that with no --check, --source or --force.")
    asks = not (yes or as_json) and terminal.interactive()
    try:
        if check:
            report = _check(source)
        elif rollback:
            report = _roll_back(restore_data, asks=asks, yes=yes, quiet=as_json)
        else:
            report = _install(source, force, asks=asks, quiet=as_json)
    except ToolError as error:
        report = {"exit_code": 1, "message": error.message, "error": error.contract | {"message": error.message}}
    if as_json:
        terminal.emit({"ok": report["exit_code"] == 0} | report)
    else:
        say(*with_commands(report["message"]))
    return int(report["exit_code"])


def _check(source: str | None) -> dict[str, Any]:
    from deskhand.ops import updates

    with terminal.progress("Looking for a release"):
        found = updates.check(source)
    message = f"Deskhand {found['version']} is the newest release."
    if found["available"]:
        message = f"Deskhand {found['available']} is signed and follows your {found['version']}. Run `deskhand update`."
    if ends := updates.would_end(State()) if found["available"] else []:
        message += f" Just now that would end {updates.in_words(ends)}."
    blocked = f" {found['blocked']}" if found["blocked"] else ""
    return found | {"ends": ends, "exit_code": 2 if blocked else 0, "message": message + blocked}


def _warn(ends: list[str], loss: str = "", *, asks: bool, quiet: bool) -> None:
    from deskhand.ops import updates

    warning = (f"Deskhand restarts, which ends {updates.in_words(ends)}. " * bool(ends) + loss).strip()
    if warning and not quiet:
        say((warning, "yellow"))
    if warning and asks and not terminal.confirm("Go on?"):
        raise Refused("declined", "Nothing was changed.")


def _install(source: str | None, force: bool, *, asks: bool, quiet: bool) -> dict[str, Any]:
    from deskhand.ops import updates

    ends = updates.would_end(state := State())
    if ends and (refused := updates.refusal()):
        refused.message += f"\nThat ends {updates.in_words(ends)}."
        raise refused
    if ends and (force or updates.is_unfinished() or updates.check(source)["available"]):
        _warn(ends, asks=asks, quiet=quiet)
    return _follow(updates.begin(state, source, force=force), quiet=quiet)


def _roll_back(restore_data: bool, *, asks: bool, yes: bool, quiet: bool) -> dict[str, Any]:
    from deskhand.ops import backups, updates

    state, loss = State(), ""
    earlier, backup = (None, None) if updates.is_unfinished() else updates.way_back(state)
    ends = updates.would_end(state)
    # The older version's trial has the last word, but it comes after the stop, which would end this work for nothing.
    if ends and earlier and backup and not restore_data and backups.is_outgrown(state, backup):
        why = updates.needs_old_database(earlier.manifest.version, __version__)
        raise Refused("database_newer", f"{why} Nothing was changed.")
    if restore_data and backup:
        day = f"{backup.name[:4]}-{backup.name[4:6]}-{backup.name[6:8]}"
        loss = f"The database goes back to {day}, and later changes can no longer be undone. Your files stay."
        if not (asks or yes):
            raise Refused("not_confirmed", f"{loss} Add --yes to agree.")
    _warn(ends, loss, asks=asks, quiet=quiet)
    return _follow(updates.begin_rollback(state, restore_data=restore_data), quiet=quiet)


def _follow(record: "Record", *, quiet: bool) -> dict[str, Any]:
    from deskhand.ops import updates
    from deskhand.ops.updates import Result, Step

    told = 0
    try:
        with contextlib.ExitStack() as spinner:
            for record in updates.follow():
                spinner.close()
                for step in () if quiet else record.steps[told:]:
                    say((Step(step).text, "dim"))
                told = len(record.steps)
                spinner.enter_context(terminal.progress(f"Updating to {record.new_version or 'the newest release'}"))
    except KeyboardInterrupt:
        terminal.aside("The update goes on. `deskhand logs update` shows how far it is.")
        raise
    if record.result in (Result.UPDATED, Result.CURRENT):
        return record.described() | {"exit_code": 0}
    advice = (
        "Run `deskhand update` to recover." if Result(record.result).needs_recovery else "See `deskhand logs update`."
    )
    return record.described() | {"exit_code": 1, "message": f"{record.message} {advice}"}
