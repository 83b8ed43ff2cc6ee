"""What a client's own file tools may not touch: what is hidden, and what is protected. All of it blocks."""

import contextlib
import os
import re
from collections.abc import Iterator

from deskhand.base.errors import Refused, Retry, ToolError
from deskhand.base.paths import within
from deskhand.base.settings import MIB
from deskhand.gate.services import Services
from deskhand.ops import client_apps
from deskhand.packs.hooks.events import Event, Use
from deskhand.workspace import descriptors
from deskhand.workspace.policy import DELEGATED, PathPolicy

# In a client's own folder: where its tools keep plans, notes and long output, and the instructions that they read.
WORKING = ("plans", "projects", "todos", "tasks", "memories", "agent-memory", "tmp", "tool-output", "worktrees")
INSTRUCTIONS = ("skills", "commands", "agents", "rules", "plugins", "extensions", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
# Claude Code keeps checkouts of a project inside its `.claude`. Each is judged as the project is.
WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")
SEARCHED_FILES, SEARCH_SECONDS = 1000, 0.2
# Each refusal tells that a pattern occurs in a hidden file, so a conversation gets only this many.
TELLING_REFUSALS = 3


def require_allowed(services: Services, event: Event) -> None:
    policy = services.path_policy(services.settings.last_good())
    for path in event.paths:
        for form in {path, os.path.realpath(path)}:
            if not _is_its_own(event, form, policy):
                policy.require_visible(form)
                if event.use is Use.EDIT:
                    policy.require_unguarded(WORKTREE.sub("", form))


def _is_its_own(event: Event, path: str, policy: PathPolicy) -> bool:
    if not policy.workspace_of(path) and within(path, f"{policy.home}/{DELEGATED}/run"):
        return True  # The copy of that folder which it has under `deskhand run --sandbox`.
    folders = [str(client_apps.own_folder(event.client)), f"{policy.home}/.local/share/{event.client}"]
    names = WORKING if event.use is Use.EDIT else (*WORKING, *INSTRUCTIONS)
    return any(within(path, f"{os.path.realpath(folder)}/{name}") for folder in folders for name in names)


def require_no_hidden_match(services: Services, event: Event, refusals: int) -> None:
    """A hook cannot take lines out of a search's result, so one that would show a hidden file's does not run."""
    if not (policy := services.path_policy(services.settings.last_good())).hides_in_workspaces:
        return
    from wcmatch import glob

    concealed, looks = services.runner.surveyor.survey(policy, policy.workspaces).concealed, refusals < TELLING_REFUSALS
    top, only = os.path.realpath((event.paths or [event.cwd])[0]), event.text("glob", "include", "include_pattern")
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE | glob.NEGATE | glob.NEGATEALL
    files = (file for path in concealed if within(path, top) for file in _files(path))
    for count, file in enumerate(files):
        is_searched = not only or glob.globmatch(os.path.relpath(file, top), only, flags=flags)
        if is_searched and (not looks or count > SEARCHED_FILES or _may_match(event.text("pattern"), file)):
            message = "This search takes in a file that the person hid. Narrow it to other folders, or with a glob."
            raise Refused("protected_path", message, retry=Retry.NEVER_RETRY)


def _files(path: str) -> Iterator[str]:
    yield from [path] if os.path.isfile(path) else ()
    yield from (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)


def _may_match(pattern: str, path: str) -> bool:
    import regex

    with contextlib.suppress(OSError, ToolError, regex.error), descriptors.open_file(path) as file:
        text, flags = file.read(MIB + 1).decode(errors="replace"), regex.IGNORECASE | regex.MULTILINE | regex.DOTALL
        return len(text) > MIB or pattern in text or bool(regex.search(pattern, text, flags, timeout=SEARCH_SECONDS))
    return True
