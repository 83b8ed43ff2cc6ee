"""Each client's events in one shape, and each answer in that client's words."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class Moment(Enum):
    PROMPT = auto()
    BEFORE = auto()
    ASKING = auto()
    """The client asks the person whether a tool may run."""
    AFTER = auto()
    FAILED = auto()
    STOP = auto()
    END = auto()


class Use(Enum):
    SHELL = auto()
    EDIT = auto()
    READ = auto()
    SEARCH = auto()


_MOMENTS = {
    Moment.PROMPT: ("userpromptsubmit", "beforeagent", "beforesubmitprompt"),
    Moment.BEFORE: ("pretooluse", "beforetool", "beforereadfile"),
    Moment.ASKING: ("permissionrequest", "notification"),
    Moment.AFTER: ("posttooluse", "aftertool"),
    Moment.FAILED: ("posttoolusefailure",),
    Moment.STOP: ("stop", "afteragent"),
    Moment.END: ("sessionend",),
}
_USES = {
    Use.SHELL: ("bash", "shell", "run_shell_command"),
    Use.EDIT: ("write", "edit", "multiedit", "notebookedit", "delete", "apply_patch", "patch", "write_file", "replace"),
    Use.READ: ("read", "read_file", "read_many_files", "view_image", "glob", "list", "list_directory"),
    Use.SEARCH: ("grep", "grep_search", "search_file_content"),
}
MOMENTS = {name: moment for moment, names in _MOMENTS.items() for name in names}
USES = {name: use for use, names in _USES.items() for name in names}
PATH_NAMES = ("file_path", "filePath", "notebook_path", "absolute_path", "path", "dir_path")
PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


@dataclass
class Event:
    client: str
    name: str
    moment: Moment
    conversation: str
    cwd: str
    prompt: str = ""
    tool: str = ""
    use: Use | None = None
    given: dict[str, Any] = field(default_factory=dict)
    call_id: str = ""
    seconds: float | None = None
    """How long the tool itself ran, where the client says."""
    goes_on: bool = False
    """The command was left running."""

    def text(self, *names: str) -> str:
        return _text(self.given, *names)

    @property
    def key(self) -> str:
        """What pairs the event before a call with the one after. Gemini gives calls no id."""
        return self.call_id or json.dumps([self.tool, self.command, self.paths])

    @property
    def command(self) -> str:
        words = self.given.get("command")
        return shlex.join(map(str, words)) if isinstance(words, list) else self.text("command")

    @property
    def patch(self) -> str:
        return self.text("patchText", "patch", "command", "input") if "patch" in self.tool.lower() else ""

    @property
    def paths(self) -> list[str]:
        named = PATCHED.findall(self.patch) or [self.text(*PATH_NAMES)]
        listed = self.given.get("include") if self.tool == "read_many_files" else None
        return [self.resolved(path) for path in (listed if isinstance(listed, list) else named) if _is_path(path)]

    def resolved(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, os.path.expanduser(path)))


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def _text(values: dict[str, Any], *names: str) -> str:
    return next((value for name in names if isinstance(value := values.get(name), str) and value), "")


def parse(client: str, sent: dict[str, Any]) -> Event | None:
    """None for an event that is of no concern."""
    client = "cursor" if "cursor_version" in sent else client  # It also runs Claude Code's hooks, with its own fields.
    moment, tool = MOMENTS.get((name := _text(sent, "hook_event_name")).lower()), _text(sent, "tool_name")
    if moment is None or (name == "Notification" and sent.get("notification_type") != "ToolPermission"):
        return None
    given = sent["tool_input"] if isinstance(sent.get("tool_input"), dict) else {}
    if name == "beforeReadFile":
        tool, given = "Read", {"file_path": sent.get("file_path")}
    roots = sent["workspace_roots"] if isinstance(sent.get("workspace_roots"), list) else ()
    cwd = next((path for path in (_text(sent, "cwd"), *roots) if _is_path(path) and path.startswith("/")), "/")
    event = Event(client, name, moment, _text(sent, "conversation_id", "session_id"), cwd, _text(sent, "prompt"), tool)
    event.use, event.given, event.call_id = USES.get(tool.lower()), given, _text(sent, "tool_use_id")
    if event.use is Use.SHELL and _is_path(folder := event.text("workdir", "cwd", "dir_path", "working_directory")):
        event.cwd = event.resolved(folder)
    event.cwd = os.path.realpath(event.cwd)
    if isinstance(milliseconds := sent.get("duration_ms"), int | float):
        event.seconds = milliseconds / 1000
    response = sent["tool_response"] if isinstance(sent.get("tool_response"), dict) else {}
    event.goes_on = bool(
        given.get("run_in_background") or given.get("is_background") or response.get("backgroundTaskId")
    )
    if moment is Moment.AFTER and response.get("error"):
        event.moment = Moment.FAILED
    return event


@dataclass
class Answer:
    """There is no way to say yes: in Claude Code that would skip the question that it has for the person."""

    refusal: str = ""
    for_agent: str = ""
    for_person: str = ""

    def to(self, event: Event) -> dict[str, Any]:
        if event.client == "cursor":
            said = {"user_message": self.refusal or self.for_person, "additional_context": self.for_agent}
            said |= {"permission": "deny", "agent_message": self.refusal} if self.refusal else {}
            return {name: text for name, text in said.items() if text}
        output: dict[str, Any] = {"systemMessage": self.for_person} if self.for_person else {}
        specific = {"additionalContext": self.for_agent} if self.for_agent else {}
        if self.refusal and event.client == "gemini":
            output |= {"decision": "deny", "reason": self.refusal}
        elif self.refusal:
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": self.refusal}
        return output | ({"hookSpecificOutput": {"hookEventName": event.name} | specific} if specific else {})
