"""Whether each client's hooks are in place, trusted and heard from."""

import contextlib
import json
import os
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from deskhand.base.times import iso
from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.ops import client_apps, client_hooks
from deskhand.packs.hooks.pack import NOTE_SECONDS, pack

ASK_SECONDS = 15
# Where each keeps its conversations, from its own folder on.
CONVERSATIONS = {
    "claude-code": "projects/*/*.jsonl",
    "codex": "sessions/*/*/*/*.jsonl",
    "gemini": "tmp/*/chats/*",
    "cursor": "projects/*/agent-transcripts/*",
    "opencode": "../../.local/share/opencode/opencode.db*",
}
# A conversation that was open when the hooks came goes on without them, and one is written to after its last event.
GRACE_SECONDS = NOTE_SECONDS + 60


@pack.check("Hooks")
def hooks(context: CheckContext) -> list[Finding]:
    found = [finding for name in client_hooks.CLIENTS for finding in _of(context, name)]
    return found or [Finding(Verdict.OFF, "No client has them.", "Run `deskhand connect CLIENT --hooks`.")]


def _of(context: CheckContext, name: str) -> Iterator[Finding]:
    app, status = client_apps.named(name), client_hooks.status(context.state, name)
    title, repair = f"Hooks in {app.title}", f"Run `deskhand connect {name} --hooks`."
    heard_at = client_hooks.last_event(context.state, name)
    if status == "absent":
        return
    if status == "broken":
        yield Finding(Verdict.FAIL, "Some are missing, or lead to another Deskhand.", repair, "hooks_broken", title)
    elif setting := client_hooks.switched_off_by(name):
        yield Finding(Verdict.FAIL, f"It runs no hooks: {setting}.", "Remove that setting.", "hooks_disabled", title)
    elif name == "codex" and not _codex_trusts(context):
        fix = "In Codex, type /hooks and trust Deskhand's."
        yield Finding(Verdict.FAIL, "Codex skips them until you trust them.", fix, "hooks_untrusted", title)
    elif (used_at := _used_at(name)) > max(heard_at, client_hooks.installed_at(context.state, name)) + GRACE_SECONDS:
        detail = f"It was used at {iso(used_at)}, and Deskhand heard nothing."
        fix = f"Keep Deskhand running, then quit {app.title} and open it again."
        yield Finding(Verdict.WARN, detail, fix, "hooks_silent", title)
    elif heard_at:
        yield Finding(Verdict.OK, f"They last fired at {iso(heard_at)}.", title=title)
    else:
        fix = f"Quit {app.title}, open it again, and send a prompt."
        yield Finding(Verdict.WARN, "They are installed, and have not fired yet.", fix, "hooks_never_fired", title)


def _used_at(name: str) -> float:
    import glob

    pattern = f"{glob.escape(str(client_apps.own_folder(name)))}/{CONVERSATIONS[name]}"
    with contextlib.suppress(OSError):
        return max(map(os.path.getmtime, glob.iglob(pattern)), default=0)
    return 0


def _codex_trusts(context: CheckContext) -> bool:
    """Trust goes by a hash that only Codex can check. Without it, that some trust is on record must do."""
    if (program := context.find_program("codex")) and (listed := _codex_hooks(program)):
        return all(status in ("trusted", "managed") for status in listed)
    config = client_apps.own_folder("codex") / "config.toml"
    return config.exists() and b"hooks.json:pre_tool_use" in config.read_bytes()


def _codex_hooks(program: str) -> list[str]:
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "deskhand", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(Path.home())]}},
    ]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        contextlib.suppress(OSError, ValueError, KeyError, TypeError),
        subprocess.Popen([program, "app-server"], stdin=pipe, stdout=pipe, stderr=nowhere, cwd="/") as server,
    ):
        assert server.stdin and server.stdout
        (timer := threading.Timer(ASK_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
            server.stdin.flush()
            for answer in map(json.loads, server.stdout):
                if answer.get("id") == 2:
                    every = [hook for place in answer["result"]["data"] for hook in place["hooks"]]
                    return [hook["trustStatus"] for hook in every if client_hooks.is_ours(hook.get("command"))]
        finally:
            timer.cancel()
            server.terminate()
    return []
