"""`deskhand doctor` and `deskhand logs`. Both work while the daemon does not."""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from deskhand import terminal
from deskhand.base.errors import Invalid, ToolError
from deskhand.base.state import State, replace_file
from deskhand.base.text import counted, visible
from deskhand.cli import public
from deskhand.ops import health
from deskhand.ops import logs as log_files
from deskhand.ops.control_client import Control
from deskhand.terminal import Json, say, with_commands

if TYPE_CHECKING:
    from deskhand.outbound.secrets import Secrets

MARKS = (("ok", "green"), ("off", "dim"), ("warn", "bold yellow"), ("fail", "bold red"))
DAEMON_SECONDS = 30
BUNDLE_BEGINS = b'{\n  "made_at": '


def doctor(
    *,
    local_only: public.LocalOnly = False,
    support_bundle: Annotated[
        list[str] | None,
        Parameter(
            consume_multiple=(0, 1),
            allow_repeating=False,
            help="Also write a report to share, to this path or one here. It holds no secret, setting or content.",
        ),
    ] = None,
    as_json: Json = False,
) -> int:
    """Check everything that Deskhand needs, and say how to mend what is wrong. It changes nothing."""
    with terminal.progress("Checking"):
        report = _examine(State(), local_only)
    bundle = report.pop("bundle")
    if support_bundle is not None:
        report["support_bundle"] = str(_save(bundle, support_bundle[0] if support_bundle else "."))
    if as_json:
        terminal.emit(report)
    else:
        _show(report)
    return int(report["exit_code"])


def _save(bundle: dict[str, Any], place: str) -> Path:
    if (path := Path(place).expanduser().resolve()).is_dir() or place.endswith("/"):
        path /= time.strftime("deskhand-support-%Y%m%d-%H%M%S.json")
    elif os.path.exists(place) and not path.is_file():
        raise Invalid("invalid_path", f"{place} is neither a file nor a folder.")
    elif path.exists() and not _is_bundle_or_empty(path):
        raise Invalid("already_exists", f"{place} holds something else, and is left as it is. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, json.dumps(bundle, indent=2).encode() + b"\n")
    return path


def _is_bundle_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(BUNDLE_BEGINS)) in (BUNDLE_BEGINS, b"")


def _examine(state: State, local_only: bool) -> dict[str, Any]:
    """In the daemon if it answers: its environment and its macOS grants are the ones that count."""
    if health.answer(state):
        with contextlib.suppress(ToolError):
            return dict(Control(state, DAEMON_SECONDS).get("health", local_only=local_only))
    import asyncio

    from deskhand.base.manifest import manifests
    from deskhand.base.settings_file import SettingsFile
    from deskhand.gate.checks import CheckContext
    from deskhand.gate.loader import failure, imported
    from deskhand.ops import doctor

    packs, not_loaded = [], {}
    for manifest in manifests():
        try:
            packs.append(imported(manifest))
        except Exception as error:
            not_loaded[manifest.name] = failure(manifest, error)
    context = CheckContext(state, SettingsFile(state).or_defaults())
    report = asyncio.run(doctor.examine(context, packs, not_loaded, local_only=local_only))
    return report | {"bundle": doctor.bundle(report, context)}


def _show(report: dict[str, Any]) -> None:
    from rich.text import Text

    grid, rows = [], report["checks"]
    for row in rows:
        quiet = row["verdict"] in ("ok", "off")
        words = visible(f"{row['detail']} {row.get('fix', '') if quiet else ''}".strip())
        detail = Text.assemble(*with_commands(words), style="dim" if row["verdict"] == "off" else "")
        grid.append([Text(row["verdict"], dict(MARKS)[row["verdict"]]), Text(visible(row["title"])), detail])
    terminal.columns(grid)
    print()
    # Below the table and unwrapped, so that a command can be copied whole.
    for row in rows:
        if row["verdict"] in ("warn", "fail"):
            say((f"{row['title']}: ", dict(MARKS)[row["verdict"]]), *with_commands(row.get("fix", "")))
    failed, warned = (sum(row["verdict"] == verdict for row in rows) for verdict in ("fail", "warn"))
    summary = f"{counted(failed, 'check')} failed" if failed else "No check failed"
    say((summary + (f", with {counted(warned, 'warning')}." if warned else "."), "bold"))
    if report["checked_in"] == "command":
        say(("The daemon did not answer, so these describe this command's own process.", "dim"))
    if path := report.get("support_bundle"):
        say("The support bundle is in ", (path, "cyan"), ". Nothing was sent anywhere.")


def logs(
    name: Literal["server", "crash", "cloudflared", "ngrok", "audit", "update"] = "server",
    /,
    *,
    lines: Annotated[
        int, Parameter(name=("--lines", "-n"), validator=validators.Number(gte=1, lte=log_files.MOST_LINES))
    ] = 100,
    list_: Annotated[bool, Parameter(name="--list")] = False,
    as_json: Json = False,
) -> None:
    """Print the end of a log, with secrets masked.

    Parameters
    ----------
    name:
        Which log. The default is server.
    lines:
        How many lines. The default is 100.
    list_:
        Show each log's size and limit instead.
    """
    state = State()
    if list_:
        _list(state, as_json)
        return
    found = _tail(state, name, lines)
    if as_json:
        terminal.emit({"name": name, "lines": found})
    elif found:
        print("\n".join(map(visible, found)))
    else:
        terminal.aside(f"The {name} log is empty.")


def _list(state: State, as_json: bool) -> None:
    from deskhand.base.settings_file import SettingsFile

    listed = log_files.listing(state, SettingsFile(state).or_defaults())
    if as_json:
        terminal.emit(listed)
        return
    rows: list[list[terminal.Cell]] = [
        [log["name"], "" if log["bytes"] is None else log_files.size(log["bytes"]), log["limit"]] for log in listed
    ]
    terminal.table(["Log", "Size", "Limit"], rows)


def _tail(state: State, name: log_files.Name, lines: int) -> list[str]:
    """Through the daemon if it answers, since it knows more secrets than this command can."""
    with contextlib.suppress(ToolError):
        return list(
            map(_secrets(state).mask, Control(state, health.HEALTH_SECONDS).get("logs", name, lines=lines)["lines"])
        )
    return log_files.tail(state, name, lines, _secrets(state).mask)


def _secrets(state: State) -> "Secrets":
    from deskhand.ops.public import token_file
    from deskhand.outbound.secrets import Secrets

    secrets = Secrets(os.environ)
    for path in (state.folder / "control-token", token_file(state)):
        with contextlib.suppress(OSError):
            secrets.know(path.read_text(errors="replace").strip(), path.name)
    return secrets
