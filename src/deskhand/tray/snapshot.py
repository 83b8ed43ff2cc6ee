"""What the app knows of the daemon, and the few words that it shows of it. Nothing here needs Qt."""

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

Json = dict[str, Any]


class Connection(Enum):
    STOPPED = "stopped"
    ANSWERING = "answering"
    SILENT = "silent"
    """It runs, and does not answer or answers with an error."""


class Mood(Enum):
    STOPPED = "Stopped"
    IDLE = "Idle"
    WORKING = "Working"
    PAUSED = "Paused"
    ATTENTION = "Needs attention"


@dataclass(frozen=True)
class Snapshot:
    """When the daemon goes silent its last lists stay, and are shown as stale. They are never shown as empty."""

    connection: Connection = Connection.STOPPED
    problem: str = ""
    status: Json = field(default_factory=dict)
    public: Json = field(default_factory=dict)
    approvals: list[Json] = field(default_factory=list)
    sessions: list[Json] = field(default_factory=list)
    activity: list[Json] = field(default_factory=list)
    tabs: list[Json] = field(default_factory=list)

    @property
    def answering(self) -> bool:
        return self.connection is Connection.ANSWERING

    @property
    def running_calls(self) -> list[Json]:
        calls = (call | {"client": session["client"]} for session in self.sessions for call in session["running"])
        return (
            sorted((call for call in calls if not call.get("waiting")), key=lambda call: call["at"])
            if self.answering
            else []
        )

    @property
    def concern(self) -> str | None:
        if self.connection is Connection.SILENT:
            return self.problem
        if self.approvals:
            return f"Waiting for your answer: {len(self.approvals)}"
        if self.status.get("settings_error"):
            return "The settings have a fault, so every call is refused"
        if self.public.get("problem") or (self.public.get("last_exit") and not self.public.get("tunnel_running")):
            return "The public address is closed"
        if any(session["group"] == "attention" and session["live"] for session in self.sessions):
            return "A message has not reached its session"
        return None

    @property
    def mood(self) -> Mood:
        if self.connection is Connection.STOPPED:
            return Mood.STOPPED
        if self.concern:
            return Mood.ATTENTION
        if self.status.get("paused"):
            return Mood.PAUSED
        return Mood.WORKING if self.running_calls else Mood.IDLE

    @property
    def headline(self) -> str:
        return (self.mood is Mood.ATTENTION and self.concern) or f"Deskhand is {self.mood.value.lower()}"


def update_words(status: Json) -> str:
    if (last := status["last"]) and last["result"] == "running":
        return f"Updating from {status['version']}"
    known = (
        f"{status['available']} is available" if status["available"] else "up to date" if status["checked_at"] else ""
    )
    return f"Version {status['version']}" + (f": {known}" if known else "")


def glimpse(call: Json) -> str:
    """A call, for a screen that others may see: a site with no path, a file with no folder, a command's program."""
    tool, summary = call["tool"], call["summary"]
    if site := re.match(r"https?://(?:[^/?#\s]*@)?([^/?#\s]+)", summary):
        about = site[1]
    elif tool.startswith(("run_command", "start_background_job")):
        program = re.match(r"(?:cd \S+ && |\w+=[^\s'\"]* )*([\w./~+-]+)(?: |$)", summary)
        about = program[1].rpartition("/")[2] if program else ""
    elif tool.endswith(("_file", "_path", "_directory")):
        about = summary.rpartition("/")[2]
    else:
        about = ""
    words = tool.replace("_", " ").capitalize()
    return f"{words}: {about}" if about else words
