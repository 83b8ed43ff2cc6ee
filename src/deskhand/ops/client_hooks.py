"""Putting Deskhand's hooks into a client's settings, and taking them out. The person's other hooks stay."""

import contextlib
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

from deskhand import hook_relay
from deskhand.base.errors import Invalid
from deskhand.base.state import State, replace_file
from deskhand.ops import client_apps, installation
from deskhand.ops.client_files import ClientFile, Unreadable

Status = Literal["absent", "installed", "broken"]
SECONDS = 60
RELAY = "src/deskhand/hook_relay.py"
_CLAUDE = "Bash|Write|Edit|MultiEdit|NotebookEdit"
_GEMINI = "run_shell_command|write_file|replace"
_CURSOR = "Shell|Write|Edit|Delete"
_OPENCODE = "bash|write|edit|multiedit|patch|apply_patch|read|grep|glob|list"
# Each client's file in its own folder, and each event with the tools that it is wanted for.
CLIENTS: dict[str, tuple[str, dict[str, str]]] = {
    "claude-code": (
        "settings.json",
        dict.fromkeys(("UserPromptSubmit", "Stop", "SessionEnd"), "")
        | {"PreToolUse": f"{_CLAUDE}|Read|Grep|Glob"}
        | dict.fromkeys(("PermissionRequest", "PostToolUse", "PostToolUseFailure"), _CLAUDE),
    ),
    "codex": (
        "hooks.json",
        dict.fromkeys(("UserPromptSubmit", "Stop"), "")
        | {"PreToolUse": "Bash|apply_patch|view_image"}
        | dict.fromkeys(("PermissionRequest", "PostToolUse"), "Bash|apply_patch"),
    ),
    "gemini": (
        "settings.json",
        dict.fromkeys(("BeforeAgent", "AfterAgent", "Notification", "SessionEnd"), "")
        | {"BeforeTool": f"^({_GEMINI}|read_file|read_many_files|grep_search|search_file_content|glob|list_directory)$"}
        | {"AfterTool": f"^({_GEMINI})$"},
    ),
    "cursor": (
        "hooks.json",
        dict.fromkeys(("beforeSubmitPrompt", "beforeReadFile", "stop", "sessionEnd"), "")
        | {"preToolUse": f"{_CURSOR}|Read|Grep"}
        | dict.fromkeys(("postToolUse", "postToolUseFailure"), _CURSOR),
    ),
    "opencode": ("plugins/deskhand.js", {}),
}
TRUST = "Codex skips a hook until you trust it: type /hooks there, and trust Deskhand's."


def path_of(name: str) -> Path:
    if name not in CLIENTS:
        raise Invalid("no_hooks", f"Deskhand has hooks for {', '.join(CLIENTS)}. For others, use `deskhand run`.")
    return client_apps.own_folder(name) / CLIENTS[name][0]


def _relay() -> list[str]:
    """A client waits for this at each event. `site` and the command's own script would double the wait."""
    if installed := installation.Installation.of_this_copy():
        current = installation.Version(installed.launcher.parent)
        return [str(current.python), "-IS", str(current.source / RELAY)]
    return [sys.executable, "-IS", hook_relay.__file__]


def command(state: State, name: str) -> str:
    """The same after an update, since Codex's trust goes by it."""
    is_usual = str(state.folder) == os.path.realpath(os.path.expanduser("~/.deskhand"))
    moved = [] if is_usual else ["env", f"DESKHAND_HOME={state.folder}"]
    # A broken installation exits with 2, which a client takes for a refusal of every prompt and call.
    return shlex.join([*moved, *_relay(), "hook", name]) + " || exit 1"


def is_ours(words: Any) -> bool:
    pattern = rf"deskhand(/hook_relay\.py)?'? hook ({'|'.join(CLIENTS)})\b"
    return isinstance(words, str) and re.search(pattern, words) is not None


def _plugin(state: State) -> bytes:
    source = Path(__file__).with_name("opencode_plugin.js").read_text("utf-8")
    return source.replace("@TOOLS@", _OPENCODE).replace('"@COMMAND@"', json.dumps(command(state, "opencode"))).encode()


def _entry(state: State, name: str, tools: str) -> dict[str, Any]:
    matcher = {"matcher": tools} if tools else {}
    if name == "cursor":
        return {"command": command(state, name), "timeout": SECONDS, **matcher}
    timeout = SECONDS * 1000 if name == "gemini" else SECONDS
    return matcher | {"hooks": [{"type": "command", "command": command(state, name), "timeout": timeout}]}


def _without_ours(entry: Any) -> Any:
    """None if nothing else is left of it."""
    if not isinstance(entry, dict):
        return entry
    if not isinstance(inner := entry.get("hooks"), list) or not inner:
        return None if is_ours(entry.get("command")) else entry
    return entry | {"hooks": kept} if (kept := list(filter(_without_ours, inner))) else None


def _listed(file: ClientFile) -> list[Any]:
    if not isinstance(file.value or [], list):
        raise Unreadable(file.path, "one of its events does not hold a list of hooks")
    return list(file.value or [])


def install(state: State, name: str, *, dry_run: bool = False) -> bool:
    """Gives whether anything had to change."""
    path = path_of(name)
    for event in CLIENTS[name][1]:
        _listed(ClientFile(path, "hooks", event))
    if status(state, name) == "installed" or dry_run:
        return status(state, name) != "installed"
    path.parent.mkdir(parents=True, exist_ok=True)
    if name == "opencode":
        replace_file(path, _plugin(state), 0o644)
    elif name == "cursor" and not path.exists():
        replace_file(path, b'{\n  "version": 1\n}\n', 0o644)
    for event, tools in CLIENTS[name][1].items():
        if (wanted := _entry(state, name, tools)) not in (listed := _listed(file := ClientFile(path, "hooks", event))):
            # After the others: Codex keeps its trust in each by its place.
            file.save([*filter(None, map(_without_ours, listed)), wanted], is_secret=False)
    _stamp(state, name).unlink(missing_ok=True)
    note_event(state, f"{name}.installed")
    return True


def remove(name: str, *, dry_run: bool = False) -> bool:
    """Gives whether there were any."""
    if name not in CLIENTS or not (path := path_of(name)).exists():
        return False
    if name == "opencode":
        if not dry_run:
            path.unlink()
        return True
    found = False
    for event in ClientFile(path, "hooks").entries:
        listed = (file := ClientFile(path, "hooks", event)).value
        if (
            isinstance(listed, list)
            and (kept := [one for one in map(_without_ours, listed) if one is not None]) != listed
        ):
            found = True
            if not dry_run:
                file.save(kept or None, is_secret=False)
    return found


def status(state: State, name: str) -> Status:
    if name == "opencode":
        path = path_of(name)
        return "absent" if not path.exists() else "installed" if path.read_bytes() == _plugin(state) else "broken"
    with contextlib.suppress(Unreadable):
        if remove(name, dry_run=True):
            wanted = CLIENTS[name][1].items()
            whole = all(
                _entry(state, name, tools) in _listed(ClientFile(path_of(name), "hooks", e)) for e, tools in wanted
            )
            return "installed" if whole else "broken"
    return "absent"


def lead_to(state: State, name: str) -> bool:
    """Whether its hooks are for this state folder, even if they name a copy of Deskhand that has moved."""
    if (found := status(state, name)) != "broken":
        return found == "installed"
    text, own = path_of(name).read_text("utf-8", "replace"), command(state, name)
    return f"DESKHAND_HOME={state.folder}" in text if own.startswith("env ") else "DESKHAND_HOME=" not in text


def switched_off_by(name: str) -> str | None:
    """The client's own setting that keeps all its hooks from running."""
    with contextlib.suppress(Unreadable):
        if name == "claude-code" and ClientFile(path_of(name), "hooks").tree.get("disableAllHooks"):
            return "disableAllHooks is on"
        if name == "gemini" and ClientFile(path_of(name), "hooksConfig", "enabled").value is False:
            return "hooksConfig.enabled is false"
        if name == "codex" and ClientFile(path_of(name).with_name("config.toml"), "features", "hooks").value is False:
            return "features.hooks is false"
    return None


def _stamp(state: State, name: str) -> Path:
    return state.folder / "hooks" / name


def note_event(state: State, name: str) -> None:
    state.subfolder("hooks").joinpath(name).touch()


def last_event(state: State, name: str) -> float:
    return path.stat().st_mtime if (path := _stamp(state, name)).exists() else 0


def installed_at(state: State, name: str) -> float:
    return last_event(state, f"{name}.installed")
