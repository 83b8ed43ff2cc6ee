"""Everyday git in the sandbox, in repositories that track files which are run later."""

import subprocess

import pytest

from deskhand.sandbox.guards.git_config import sift
from support.disk import Sleeper, put, snapshot, until

pytestmark = [pytest.mark.needs("sandbox", "git"), pytest.mark.usefixtures("method")]
TASKS = "app/.vscode/tasks.json"
# main and other differ in their editor settings, and bare has none.
PROJECT = """git init -q app; cd app; echo 1 > a; git add .; git commit -qm one; git branch bare
mkdir .vscode; echo main > .vscode/tasks.json; git add .; git commit -qm editor
git switch -qc other; echo other > .vscode/tasks.json; echo 2 > a; mkdir .devcontainer; echo box > .devcontainer/a
git add .; git commit -qm two; git switch -q main"""
# No guarded path is written until git checks the commit out.
FORGE = """git switch -qc forged; blob=$(echo made-up | git hash-object -w --stdin)
git update-index --cacheinfo 100644,$blob,.vscode/tasks.json; git commit -qm forged; git switch -qf main"""


def person(desk, script, cwd=""):
    done = subprocess.run(["bash", "-ec", script], cwd=desk.work / cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run(desk, command, cwd="app"):
    done = desk.ok("run_command", command=f"set -e; {command}", cwd=cwd)
    assert done["ok"], done
    return done


def questions(desk):
    return desk.control("GET", "approvals")


def text(desk, path=TASKS):
    return (desk.work / path).read_text().strip() if (desk.work / path).exists() else None


@pytest.fixture
def project(sandboxed):
    put(sandboxed.home / ".gitconfig", "[user]\nname=T\nemail=t@example.invalid\n[init]\ndefaultBranch=main\n")
    person(sandboxed, PROJECT)
    return sandboxed


@pytest.mark.parametrize(
    ("command", "tasks"),
    [
        ("git switch other", "other"),
        ("git switch other; sleep 0.6; git switch main", "main"),
        ("git switch bare", None),
        ("git merge other", "other"),
        ("echo 1 > b; git add b; git commit -qm b; git rebase other", "other"),
        ("git reset --hard other; git gc -q", "other"),
        ("git worktree add -q ../linked other; git -C ../linked diff --exit-code", "main"),
    ],
)
def test_moving_among_the_persons_commits_finishes_and_asks_nothing(project, command, tasks):
    before = snapshot(project.work / "app/.vscode")
    done = run(project, command)
    assert (text(project), person(project, "git status --short", "app"), questions(project)) == (tasks, "", [])
    assert "set_aside" not in done
    project.undo(done)
    assert snapshot(project.work / "app/.vscode") == before and person(project, "git status --short", "app") == ""


def test_a_merge_and_a_conflict_of_the_persons_versions_are_left_as_git_made_them(project):
    lines = "printf '%s\\n' {} 2 3 4 {} > .vscode/tasks.json; git commit -qam edit"
    branches = {"start": ("x", 5), "end": (1, "y"), "clash": ("z", 5)}
    script = "; ".join(f"git switch -qc {name} main; {lines.format(*ends)}" for name, ends in branches.items())
    person(project, f"{lines.format(1, 5)}; {script}; git switch -q end", "app")
    run(project, "git merge -q start")
    assert text(project).split() == ["x", "2", "3", "4", "y"]
    project.ok("run_command", command="git merge clash", cwd="app")
    assert "<<<<<<<" in text(project) and questions(project) == []
    assert project.refused("write_file", path=TASKS, content="by hand\n")["code"] == "protected_path"
    assert "+by hand" in project.waiting()["summary"]
    project.approve(project.waiting())
    run(project, "git commit -qam merged")
    assert person(project, "git show HEAD:.vscode/tasks.json", "app") == "by hand\n"


def test_a_conflict_with_what_an_agent_made_up_is_never_committed_as_the_persons_version(project):
    run(project, FORGE)
    project.ok("run_command", command="git switch -q other; git merge forged", cwd="app")
    assert text(project) in ("main", "other")
    run(project, "git commit -qam merged")
    assert "made-up" in person(project, "git show HEAD:.vscode/tasks.json", "app")


@pytest.mark.parametrize(
    "commands",
    [
        ("git stash -qu", "git stash pop -q"),
        ("git switch -q bare", "git switch -q main"),
        ("git mv .vscode/tasks.json a2", "git reset -q --hard"),
    ],
)
def test_what_git_takes_away_it_can_bring_back(project, commands):
    put(project.work / "app/.vscode/launch.json", "untracked")
    for command in commands:
        run(project, command)
    assert (text(project), text(project, "app/.vscode/launch.json"), questions(project)) == ("main", "untracked", [])


def test_a_clone_and_a_pull_from_the_persons_repository_bring_its_settings(project):
    run(project, "git clone -q app copy", cwd="")
    person(project, "git merge -q other", "app")
    run(project, "git pull -q", cwd="copy")
    assert (text(project, "copy/.vscode/tasks.json"), questions(project)) == ("other", [])
    assert person(project, "git status --short", "copy") == ""


def test_the_persons_uncommitted_settings_survive_a_stash_and_a_commit(project):
    put(project.work / TASKS, "unsaved")
    for command in ("git stash -q", "git stash pop -q", "git commit -qam all", "git switch other", "git switch main"):
        run(project, command)
    assert (text(project), questions(project)) == ("unsaved", [])


@pytest.mark.parametrize(
    "commands",
    [
        [f"{FORGE}; git switch -q forged"],
        [FORGE, "git merge -q forged"],
        [FORGE, "git gc -q; git branch -m forged innocent", "git reset -q --hard innocent"],
        [f"git clone -q . /tmp/x; (cd /tmp/x; {FORGE}); git pull -q /tmp/x forged"],
        [FORGE, "git clone -q . ../copy; git branch -qD forged; git pull -q ../copy origin/forged"],
    ],
)
def test_what_an_agent_commits_waits_for_a_yes_and_git_does_not_notice(project, commands):
    done = [run(project, command) for command in commands]
    assert done[-1]["set_aside"] == [TASKS] and text(project) == "main"
    assert person(project, "git status --short", "app") == ""
    run(project, "echo 3 > a; git commit -qam next")
    assert person(project, "git show --name-only --format=", "app") == "a\n"
    (asked,) = questions(project)
    assert "+made-up" in asked["summary"]
    project.approve(asked)
    assert text(project) == "made-up" and person(project, "git status --short", "app") == ""
    put(project.work / TASKS, "edited")
    assert person(project, "git status --short", "app") == " M .vscode/tasks.json\n"


def test_a_file_that_waits_does_not_block_a_switch_and_is_the_persons_again_afterwards(project):
    run(project, f"{FORGE}; git switch -q forged")
    run(project, "git switch -q other")
    assert text(project) == "other"
    put(project.work / TASKS, "edited")
    assert person(project, "git status --short", "app") == " M .vscode/tasks.json\n"


def test_a_commit_that_is_not_checked_out_is_shown_to_the_person(project):
    run(project, FORGE)
    asked = project.waiting()
    assert "in a commit" in asked["summary"] and "made-up" in asked["summary"]
    project.approve(asked)
    assert "set_aside" not in run(project, "git switch -q forged") and text(project) == "made-up"


def test_a_clone_from_elsewhere_is_clean_and_commits_no_deletion(project):
    done = run(project, "git clone -q --bare app /tmp/far.git; git clone -q /tmp/far.git copy", cwd="")
    assert done["set_aside"] == ["copy/.vscode"] and person(project, "git status --short", "copy") == ""
    run(project, "echo 5 > a; git add -A; git commit -qam change", cwd="copy")
    assert person(project, "git show --name-only --format=", "copy") == "a\n"
    assert "set_aside" in run(project, "git switch -q other", cwd="copy")
    assert person(project, "git status --short", "copy") == "" and text(project, "copy/.vscode/tasks.json") is None
    project.approve(project.waiting())
    assert text(project, "copy/.vscode/tasks.json") == "other" and person(project, "git status --short", "copy") == ""
    for branch in ("bare", "other"):
        run(project, f"git switch -q {branch}", cwd="copy")
        assert person(project, "git status --short", "copy") == ""


def test_settings_that_run_nothing_are_kept_and_the_persons_own_stay(project):
    person(project, "git init -q --bare far.git; git -C app config core.editor 'vim -u \"a b\"'")
    command = "git config user.name Me; git remote add origin ../far.git; git push -qu origin main; git branch -m trunk"
    assert "set_aside" not in run(project, command)
    config = person(project, "git config --local -l", "app").splitlines()
    assert {"user.name=Me", "branch.trunk.remote=origin", 'core.editor=vim -u "a b"'} <= set(config)


def test_a_submodule_is_added_to_the_persons_repository(project):
    person(project, "git init -q lib; git -C lib commit -q --allow-empty -m first")
    done = run(project, "git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib")
    assert "set_aside" not in done and "lib" in person(project, "git submodule status", "app")
    assert person(project, "git status --short; git config submodule.lib.active", "app") == "true\n"


def test_other_settings_and_hooks_wait_in_one_question_that_shows_them(project):
    person(project, "git config core.editor vim", "app")
    run(project, "git config core.editor ./run; git config core.hooksPath .husky/_; git config user.name Me")
    run(project, "git status; printf 'make lint' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    assert person(project, "git config --local --get-regexp 'editor|hookspath|name'", "app").split() == [
        *("core.editor", "vim", "user.name", "Me")
    ]
    assert text(project, "app/.git/hooks/pre-commit") is None
    (asked,) = questions(project)
    assert all(part in asked["summary"] for part in ("editor = ./run", "hooksPath = .husky/_", "make lint"))
    project.approve(asked)
    assert person(project, "git config core.editor; git config core.hooksPath", "app") == "./run\n.husky/_\n"
    assert text(project, "app/.git/hooks/pre-commit") == "make lint"


def test_a_repository_is_deleted_and_comes_back(project):
    before = snapshot(project.work)
    done = run(project, "rm -rf app", cwd="")
    assert snapshot(project.work) == {}
    project.undo(done)
    assert snapshot(project.work) == before


def test_a_command_that_keeps_planting_a_hook_is_stopped(project):
    command = "git status; while true; do echo $RANDOM > .git/hooks/pre-push; sleep 0.05; done"
    done = project.ok("run_command", command=command, cwd="app")
    assert "kept writing app/.git/hooks/pre-push" in done["note"] and text(project, "app/.git/hooks/pre-push") is None


def test_what_git_writes_among_the_persons_files_does_not_stay_until_the_command_ends(project):
    run(project, FORGE)
    call = project.begin("run_command", command=f"git switch -q forged; touch done; {Sleeper()}", cwd="app")
    until(lambda: (project.work / "app/done").exists() and text(project) == "main")
    call.cancel()


def test_file_tools_leave_refs_to_git(project):
    assert project.refused("write_file", path="app/.git/refs/heads/x", content="0")["code"] == "protected_path"


@pytest.mark.parametrize(
    "config",
    [
        "[core]\nfsmonitor = ./x\n",
        "[core] pager = ./x\n",
        "[include]\npath = ../x\n",
        "[user]\nname = a\\\n[core]\npager = ./x\n",
        '[remote "o"]\nurl = ext::./x\n',
        '[remote "o"]\nurl = ./x\n',
        '[branch "main"]\npushRemote = ./x\n',
        '[submodule "s"]\nupdate = !./x\n',
        "[core]\nworktree = ./x\n",
        "[alias]\nname = !./x\n",
        "[user]\nname = a\r[core]\rpager = ./x\n",
    ],
)
def test_a_setting_that_could_run_something_is_never_kept(config):
    kept, withheld = sift(config.encode(), b"", "/work/.git", lambda _: True)
    assert b"./x" not in kept and b"./x" in withheld
