"""Checkouts of, and applying to, the kinds of repository that are more than plain files."""

import pytest

from support.agents import do, git, repository, sh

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
