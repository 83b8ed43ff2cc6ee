"""Which repositories in the workspaces have work that is not committed, or not pushed."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.base.text import printable, shorten
from deskhand.packs.widgets.items import Item, Paged, on_card, page
from deskhand.packs.widgets.runner import Run
from deskhand.processes import git
from deskhand.widget import Row, Text, Widget
from deskhand.workspace import descriptors, protected
from deskhand.workspace.policy import PathPolicy

widget = Widget("git", "Git status", "Which Git repositories have uncommitted or unpushed work.", level="opt_in")
DEPTH, FOLDER_LIMIT, SECONDS = 4, 20_000, 30
UNCOMMITTED = ("changed", "untracked", "conflicts", "stashed")
COUNTS = (*UNCOMMITTED, "unpushed")
# What git leaves in its folder while it waits for the person.
UNDER_WAY = (
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
)


class Git:
    """Git in one repository, with all switched off by which its configuration could run a program."""

    def __init__(self, program: str, folder: str, deadline: float) -> None:
        self._program, self._folder, self._deadline = program, folder, deadline
        self._settings: dict[str, str] = {}
        for key in self.output("config", "-z", "--name-only", "--list").split("\0"):
            if key.startswith("filter."):
                driver = key.rpartition(".")[0]
                self._settings |= {f"{driver}.clean": "", f"{driver}.process": "", f"{driver}.required": "false"}

    def output(self, *words: str) -> str:
        variables = {
            "GIT_CEILING_DIRECTORIES": os.path.dirname(self._folder),
            "GIT_WORK_TREE": self._folder,
            "GIT_CONFIG_COUNT": str(len(self._settings)),
        }
        for number, (key, value) in enumerate(self._settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        seconds = max(self._deadline - time.monotonic(), 0)
        (
            done := git.run(self._program, *words, cwd=self._folder, variables=variables, seconds=seconds)
        ).check_returncode()
        return os.fsdecode(done.stdout)


def _state(repository: Git) -> Item:
    # Looking into a submodule's files would run git there, under that one's configuration.
    words = ("status", "--porcelain=v2", "--branch", "-z", "--no-renames", "-unormal", "--ignore-submodules=dirty")
    lines = repository.output(*words).split("\0")
    head = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    inner = repository.output("rev-parse", "--absolute-git-dir").removesuffix("\n")
    # A linked worktree shares the configuration of its bare repository, and has files all the same.
    is_bare = repository.output("config", "--bool", "--default=false", "core.bare") == "true\n"
    kinds = [] if is_bare and not os.path.exists(f"{inner}/commondir") else [line[:1] for line in lines]
    has_remote = bool(repository.output("remote"))
    tips = ("--branches",) if head["branch.oid"] == "(initial)" else ("--branches", "HEAD")
    return {
        "branch": printable(head["branch.head"]),
        "changed": kinds.count("1"),
        "untracked": kinds.count("?"),
        "conflicts": kinds.count("u"),
        "stashed": int(repository.output("rev-list", "-g", "--count", "--ignore-missing", "refs/stash", "--")),
        "in_progress": next((what for name, what in UNDER_WAY if os.path.exists(f"{inner}/{name}")), None),
        "unpushed": int(repository.output("rev-list", "--count", *tips, "--not", "--remotes", "--")),
        "behind": -int(head["branch.ab"].split()[1]) if "branch.ab" in head else None,
        "has_remote": has_remote,
    }


def _look(program: str, folder: str, deadline: float) -> Item:
    try:
        state = _state(Git(program, folder, deadline))
    except subprocess.TimeoutExpired:
        return {"problem": "Git did not answer in time."}
    except subprocess.CalledProcessError as error:
        return {"problem": shorten(error.stderr.decode(errors="replace").strip().partition("\n")[0], 200)}
    except OSError as error:
        return {"problem": f"{error.strerror}."}
    return state | {"clean": not any(state[fact] for fact in (*COUNTS, "in_progress"))}


def _repositories(path_policy: PathPolicy) -> tuple[list[str], bool]:
    """And whether the search came to its end."""
    found: list[str] = []
    looked = 0
    for top in path_policy.workspaces:
        with contextlib.closing(descriptors.walk(top, lambda _: None)) as folders:
            for folder, entries in folders:
                if (looked := looked + 1) > FOLDER_LIMIT:
                    return sorted(set(found)), False
                if any(entry.name == ".git" for entry in entries) and not path_policy.conceals(folder):
                    found.append(folder)
                deep = folder[len(top) :].count("/") >= DEPTH
                entries[:] = [
                    entry
                    for entry in entries
                    if not deep
                    and entry.is_dir(follow_symlinks=False)
                    and not (entry.name.startswith(".") or protected.is_rebuildable(folder, entry.name))
                    and not path_policy.conceals(os.path.join(folder, entry.name))
                ]
    return sorted(set(found)), True


def _survey(context: Run) -> tuple[list[Item], str | None]:
    if not (program := context.services.find_program("git")):
        raise Unavailable("program_missing", "Git is not installed.")
    path_policy, deadline = (
        context.call.path_policy if context.call else context.services.path_policy(),
        time.monotonic() + SECONDS,
    )
    folders, whole = _repositories(path_policy)
    with ThreadPoolExecutor(4) as pool:
        states = list(pool.map(lambda folder: _look(program, folder, deadline), folders))
    found = [
        {"name": printable(os.path.basename(folder)), "path": printable(folder)} | state
        for folder, state in zip(folders, states, strict=True)
    ]
    notes = [] if whole else [f"Only the first {FOLDER_LIMIT:,} folders were searched."]
    for top in path_policy.workspaces:
        around = next((str(above) for above in Path(top).parents if os.path.exists(above / ".git")), None)
        if around and top not in folders and around not in folders:
            notes.append(f"{printable(top)} is inside a repository that begins above it, which was not checked.")
    return found, " ".join(notes) or None


class Status(Paged):
    include_clean: bool = False


@widget.action(keywords="repositories repos uncommitted unpushed dirty")
def status(context: Run, args: Status) -> dict[str, Any]:
    """The repositories in the workspaces that have uncommitted or unpushed work. Nothing is fetched."""
    found, note = _survey(context)
    wanted = [one for one in found if args.include_clean or not one.get("clean")]
    return page(context, "repositories", wanted, args) | {"checked": len(found), "note": note}


@widget.refresh(minutes=1)
def refresh(context: Run) -> None:
    found, note = _survey(context)
    context.data.update(repositories=found, note=note)


@widget.card
def card(context: Run) -> Iterator[Row | Text]:
    if (found := context.data.get("repositories")) is None:
        return
    for one in on_card(context, pending := [one for one in found if not one.get("clean")]):
        if "problem" in one:
            yield Row(one["name"], one["problem"], value="Unknown", tone="bad")
            continue
        facts = [one["branch"], *(f"{one[count]} {count}" for count in COUNTS if one.get(count))]
        facts += [f"{one['in_progress']} in progress"] if one.get("in_progress") else []
        value = (
            "Uncommitted"
            if any(one.get(fact) for fact in (*UNCOMMITTED, "in_progress"))
            else "Unpushed"
            if one["has_remote"]
            else "No remote"
        )
        yield Row(one["name"], " · ".join(facts), value=value, tone="warn")
    summary = (
        f"{len(found) - len(pending)} of {len(found)} committed and pushed."
        if found
        else "No repository is in a workspace."
    )
    yield Text(f"{summary} {context.data['note'] or ''}", style="quiet")
