import subprocess

import pytest

from support.disk import put, snapshot, until
from support.widgets import card, switch_on

pytestmark = pytest.mark.needs("git")


def git(folder, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run(["git", "-C", folder, *identity, *map(str, words)], check=True, capture_output=True)


@pytest.fixture
def clone(desk):
    put((origin := desk.home / "origin") / "a.txt", "one")
    for words in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "First")):
        git(origin, *words)
    switch_on(desk, "git")
    return lambda name: git(desk.work, "clone", origin, name) or desk.work / name


def test_uncommitted_and_unpushed_work_is_found_on_any_branch(desk, clone):
    for name in ("clean", "node_modules/lib", "secret"):
        clone(name)
    put((dirty := clone("group/dirty one")) / "a.txt", "two")
    put(dirty / "new\nfile")
    ahead = clone("ahead")
    for words in (("switch", "-c", "idea"), ("commit", "--allow-empty", "-m", "Idea"), ("switch", "main")):
        git(ahead, *words)
    git(desk.work, "init", "empty")
    (desk.work / "broken/.git").mkdir(parents=True)
    result = desk.configure(hidden=["secret"]).ok("git_status")
    found = {one["name"]: one for one in result["repositories"]}
    assert (sorted(found), result["checked"]) == (["ahead", "broken", "dirty one"], 5)
    assert [found["dirty one"][count] for count in ("changed", "untracked", "unpushed")] == [1, 1, 0]
    assert (found["ahead"]["branch"], found["ahead"]["unpushed"]) == ("main", 1)
    assert "not a git repository" in found["broken"]["problem"]
    parts = until(lambda: card(desk, "git")["parts"])
    assert [part.get("value") for part in parts] == ["Unpushed", "Unknown", "Uncommitted", None]


def test_stashed_work_and_a_rebase_or_merge_under_way_are_not_clean(desk, clone):
    put((stashed := clone("stashed")) / "a.txt", "two")
    git(stashed, "stash")
    git(clone("rebasing"), "-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD")
    git(desk.home / "origin", "commit", "--allow-empty", "-m", "Second")
    git(merging := clone("merging"), "reset", "HEAD~")
    git(merging, "merge", "--no-ff", "--no-commit", "origin/main")
    found = {one["name"]: (one["stashed"], one.get("in_progress")) for one in desk.ok("git_status")["repositories"]}
    assert found == {"merging": (0, "merge"), "rebasing": (0, "rebase"), "stashed": (1, None)}
    parts = until(lambda: card(desk, "git")["parts"])[:3]
    assert [part["detail"].split(" · ")[1] for part in parts] == [
        "merge in progress",
        "rebase in progress",
        "1 stashed",
    ]
    assert {part["value"] for part in parts} == {"Uncommitted"}


def test_a_bare_repository_has_no_changed_files_and_its_worktree_has_its_own(desk, clone):
    git(folder := clone("project"), "config", "core.bare", "true")
    git(folder, "worktree", "add", "topic")
    put(folder / "topic/a.txt", "two")
    assert [(one["name"], one["changed"]) for one in desk.ok("git_status")["repositories"]] == [("topic", 1)]


def test_a_workspace_inside_a_repository_is_said_to_be_unchecked(desk, clone):
    put((part := clone("whole") / "part") / "new")
    result = desk.configure(workspaces=[str(part)]).ok("git_status")
    assert result["checked"] == 0 and f"{part} is inside a repository" in result["note"]
    assert "note" not in desk.configure(workspaces=[str(part), str(desk.work)]).ok("git_status")


def test_looking_runs_nothing_of_the_repositorys_and_changes_nothing(desk, clone):
    folder = clone("trap")
    program = put(desk.home / "program", f"#!/bin/sh\ntouch {desk.home}/ran\ncat", 0o755)
    put(folder / ".gitattributes", "* filter=a=b.c")
    put(folder / "a.txt", "two")
    put(folder / ".git/hooks/post-index-change", program.read_text(), 0o755)
    for key in ("core.fsmonitor", "filter.a=b.c.clean"):
        git(folder, "config", key, program)
    before = snapshot(folder)
    assert desk.ok("git_status")["repositories"][0]["changed"] == 1
    assert not (desk.home / "ran").exists() and snapshot(folder) == before
    git(folder, "-c", "core.fsmonitor=false", "diff")
    assert (desk.home / "ran").exists()
