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
