"""Checkouts of, and applying to, the kinds of repository that are more than plain files."""

import pytest

from support.agents import do, git, repository, sh
from support.disk import put, snapshot

pytestmark = pytest.mark.needs("sandbox", "git")
FILES = {"in/kept": "1\n", "out/edited": "2\n", "out/removed": "3\n"}


def apply(desk, agent, expect=200):
    return desk.control("POST", f"agents/{agent['agent_id']}/apply", expect)


def test_what_is_written_in_a_submodule_is_reported_and_kept(desk, boss, repo):
    for name in ("used", "unused"):
        repository(repo / name, FILES)
    git(repo, "add", "used", "unused")
    git(repo, "commit", "-qm", "Submodules")
    tasks = [{"id": "a", "prompt": do(sh("echo 1 > used/new"))}, {"id": "b", "prompt": do(), "depends_on": ["a"]}]
    team = boss.team(tasks, access_mode="workspace_write")
    assert team["tasks"]["a"]["worktree"]["left_out"] == ["used"] == apply(desk, team["tasks"]["b"])["left_out"]
    assert desk.refused("agent_action", action="despawn", team_id=team["team_id"])["code"] == "unapplied_changes"


def test_work_outside_a_sparse_checkout_waits_until_it_is_widened(desk, boss):
    repo = repository(desk.work, FILES)
    git(repo, "sparse-checkout", "set", "in")
    done = boss.run(do(sh("echo 4 > out/edited; mv out/removed in/moved")))
    refusal = apply(desk, done, 409)
    assert refusal["sparse"] == ["out/removed", "out/edited"] and "dirty" not in refusal
    assert "git sparse-checkout add" in refusal["message"] and not git(repo, "status", "--short")
    git(repo, "sparse-checkout", "add", "out")
    apply(desk, done)
    assert git(repo, "status", "--short").splitlines() == [" M out/edited", " D out/removed", "?? in/moved"]


def test_a_partial_clone_has_a_checkout_only_if_it_has_every_file(desk, boss):
    git(origin := repository(desk.home / "origin", FILES), "config", "uploadpack.allowFilter", "true")
    git(desk.work, "clone", "--filter=blob:none", "--sparse", f"file://{origin}", ".")
    assert "partial clone" in desk.refused("spawn_agent", prompt="Go.", git_isolation="required")["message"]
    git(desk.work, "sparse-checkout", "disable")
    done = boss.run(do(sh("rm in/kept")))
    git(desk.work, "checkout", "--orphan", "unborn")
    assert apply(desk, done)["files"] == ["in/kept"]


def test_files_get_the_line_endings_that_their_attributes_ask_for_unless_binary(desk, boss):
    attributes = "*.bat text=auto eol=crlf\nraw.bat -text\n"
    repo = repository(desk.work, {".gitattributes": attributes} | {f"{name}.bat": f"{name}\r\n" for name in "abc"})
    script = r"""
        echo 1 >> a.bat; git checkout -q a.bat; printf '\0\n' > b.bat; mv c.bat moved.bat; echo raw > raw.bat
    """
    assert "a.bat" not in apply(desk, boss.run(do(sh(script))))["files"]
    assert [(repo / f"{name}.bat").read_bytes() for name in ("b", "moved", "raw")] == [b"\0\n", b"c\r\n", b"raw\n"]


def test_a_file_that_git_converts_is_not_taken_for_the_persons_change(desk, boss):
    repo = repository(desk.work, {".gitattributes": "*.c ident\n*.ps1 working-tree-encoding=UTF-16LE\n*.up filter=up"})
    git(repo, "config", "filter.up.clean", "tr A-Z a-z")
    names = ["a.c", "b.ps1", "c.up"]
    for name, content in zip(names, (b"$Id: 1 $\n", "b\n".encode("utf-16-le"), b"C\n"), strict=True):
        (repo / name).write_bytes(content)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Converted")
    done, before = boss.run(do(sh(f"echo more | tee -a {' '.join(names)}"))), snapshot(repo)
    refusal = apply(desk, done, 409)
    assert refusal["filtered"] == names and "dirty" not in refusal and snapshot(repo) == before
    git(repo, "apply", put(desk.home / "patch", desk.control("GET", f"agents/{done['agent_id']}/diff")["diff"]))
    assert (repo / "b.ps1").read_text("utf-16-le") == "b\nmore\n"


def test_a_workspace_inside_a_repository_stays_when_its_last_file_goes(desk, boss):
    repo = repository(desk.home / "whole", {"part/deep/file": ""})
    desk.configure(workspaces=[str(repo / "part")])
    apply(desk, boss.run(do(sh("rm -r deep"))))
    assert list((repo / "part").iterdir()) == []
