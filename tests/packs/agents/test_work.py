import os
import time

import pytest

from deskhand.packs.agents import actions
from support.agents import answers, call, do, git, repository, say, sh, turns
from support.disk import put, snapshot

pytestmark = [pytest.mark.needs("sandbox", "git"), pytest.mark.slow]
EDIT = sh("echo Leave on Monday. > notes.md; echo new > added.txt")


def apply(desk, agent, expect=200, **options):
    return desk.control("POST", f"agents/{agent['agent_id']}/apply", expect, **options)


def test_every_kind_of_change_is_applied_as_one_transaction_and_undone(desk, boss):
    files = {"notes.md": "a", "gone/deep/file": "b", "run.sh": "c", "was-file": "d", "was-folder/x": "e"}
    repo = repository(desk.work, files | {".gitignore": "build/\n", 'é "q"\n.txt': "f", "was-real": "g"})
    put(repo / "mine.txt", "untracked")
    before = snapshot(repo)
    script = r"""
        echo changed > notes.md; rm -r gone was-file was-folder was-real; chmod +x run.sh; mv é* ./-moved
        mkdir was-file build; echo 1 > was-file/in; echo 2 > was-folder; echo 3 > build/out; mkfifo pipe
        printf '\0\377' > blob.bin; ln -s notes.md link; ln -s run.sh was-real; echo 4 > tool; chmod +x tool; : > empty
        git add -A; git -c user.name=a -c user.email=a@example.com commit -qm Mine; git log --format=%s
    """
    done = boss.run(do(sh(script)))
    assert done["result"].split() == ["Mine", "Start"] and "deskhand agent apply" in done["note"]
    assert snapshot(repo) == before
    assert desk.refused("agent_action", action="apply", agent_id=done["agent_id"])["code"] == "person_only"
    applied = apply(desk, done)
    wanted = {
        name: made for name, made in snapshot(done["worktree"]["path"]).items() if name[:5] not in ("build", "pipe")
    }
    ours = {name: made for name, made in before.items() if name.split("/")[0] in (".git", "mine.txt")}
    assert snapshot(repo) == {name: made for name, made in wanted.items() if name.split("/")[0] != ".git"} | ours
    assert boss.get(done["agent_id"])["worktree"]["state"] == "applied" and not apply(desk, done)["transaction_id"]
    desk.control("POST", "undo", transaction_id=applied["transaction_id"])
    assert snapshot(repo) == before and boss.get(done["agent_id"])["worktree"]["state"] == "unapplied"


def edited(repo):
    put(repo / "notes.md", "Mine.\n")


def staged(repo):
    edited(repo)
    git(repo, "add", "notes.md")
    put(repo / "notes.md", "Leave on Friday.\n")


def committed(repo):
    edited(repo)
    git(repo, "commit", "-qam", "Later")


def linked(repo):
    (repo / "src").rename(repo.parent / "outside")
    (repo / "src").symlink_to(repo.parent / "outside")


@pytest.mark.parametrize(
    ("meanwhile", "kind", "path"),
    [
        (edited, "dirty", "notes.md"),
        (staged, "dirty", "notes.md"),
        (committed, "moved", "notes.md"),
        (linked, "dirty", "src/app.py"),
        (lambda repo: (repo / "notes.md").unlink(), "dirty", "notes.md"),
        (lambda repo: put(repo / "added.txt", "mine"), "dirty", "added.txt"),
        (lambda repo: put(repo / "added.txt/in", "mine"), "dirty", "added.txt"),
    ],
)
def test_a_dirty_or_moved_path_refuses_the_whole(desk, boss, repo, meanwhile, kind, path):
    done = boss.run(do(EDIT, sh("echo 2 > src/app.py")))
    meanwhile(repo)
    before = snapshot(repo)
    refusal = apply(desk, done, 409)
    assert (refusal["code"], refusal[kind]) == ("apply_conflict", [path]) and snapshot(repo) == before


def test_other_changes_and_commits_do_not_stand_in_the_way_and_line_endings_are_kept(desk, boss, repo):
    done = boss.run(do(EDIT))
    put(repo / "src/app.py", "print(2)\n")
    git(repo, "commit", "-qam", "Later")
    put(repo / "notes.md", "Leave on Friday.\r\n")
    apply(desk, done)
    assert (repo / "notes.md").read_bytes() == b"Leave on Monday.\r\n"
    assert (repo / "src/app.py").read_text() == "print(2)\n"


def test_later_work_is_applied_over_earlier_work_but_only_as_it_was_read(desk, boss, repo):
    done = boss.run(turns([EDIT], [sh("echo Tuesday > notes.md; rm added.txt")]))
    read = desk.control("GET", f"agents/{done['agent_id']}/diff")
    assert "+Leave on Monday." in read["diff"] and "+new" in boss.get(done["agent_id"], include_diff=True)["diff"]
    apply(desk, done, tree=read["tree"])
    boss.act("message", done["agent_id"], message="Again.")
    boss.wait(done["agent_id"])
    assert apply(desk, done, 409, tree=read["tree"])["code"] == "work_changed"
    apply(desk, done)
    assert (repo / "notes.md").read_text() == "Tuesday\n" and not (repo / "added.txt").exists()


def again(boss, agent):
    boss.act("message", agent["agent_id"], message="Again.")
    return boss.wait(agent["agent_id"])


def test_every_version_that_was_applied_is_known_after_a_commit_or_an_undo(desk, boss, repo):
    scripts = ("echo 1 > notes.md; touch draft", "echo 2 > notes.md; rm draft", "echo 3 > notes.md")
    apply(desk, done := boss.run(turns(*([sh(script)] for script in scripts))))
    git(repo, "commit", "-qam", "First")
    desk.control("POST", "undo", transaction_id=apply(desk, again(boss, done))["transaction_id"])
    apply(desk, done)
    assert (repo / "notes.md").read_text() == "2\n" and not (repo / "draft").exists()
    put(repo / "draft", "Mine.")
    assert apply(desk, again(boss, done))["files"] == ["notes.md"] and (repo / "notes.md").read_text() == "3\n"


def test_a_file_that_two_tasks_changed_is_known_when_their_team_is_applied_again(desk, boss):
    repo = repository(desk.work, {"list": "0\n" + "-\n" * 9})
    first = turns(*([sh(f"(echo {line}; tail -n 9 list) > new; mv new list")] for line in (1, 2)))
    team = boss.team(
        [{"id": "a", "prompt": first}, {"prompt": do(sh("echo z >> list"))}], access_mode="workspace_write"
    )
    desk.control("POST", f"agents/{team['team_id']}/apply")
    again(boss, team["tasks"]["a"])
    desk.control("POST", f"agents/{team['team_id']}/apply")
    assert (repo / "list").read_text() == "2\n" + "-\n" * 9 + "z\n"


def test_siblings_see_neither_each_other_nor_the_persons_files(desk, boss, repo):
    first = boss.run(do(sh("echo private > mine")))["worktree"]["path"]
    put(repo / "draft", "private")
    look = f"cat {first}/mine {repo}/draft; touch {repo}/new"
    second = boss.run(do(sh(look), call("run_command", command=look), call("read_file", path=f"{first}/mine")))
    assert second["status"] == "completed" and "private" not in second["result"] and not (repo / "new").exists()
    assert "private" not in desk.ok("run_command", command=f"cat {first}/mine")["stdout"]


def test_what_is_hidden_is_not_checked_out_and_not_taken_for_deleted(desk, boss, repo):
    desk.configure(hidden=[str(repo / "src/app.py")])
    done = boss.run(do(sh("ls src; git status --short"), EDIT))
    assert "app.py" not in done["result"] and done["worktree"]["changed_files"] == ["added.txt", "notes.md"]


def test_an_agent_in_a_subfolder_has_that_alone(desk, boss, repo):
    done = boss.run(do(sh("echo 2 > app.py; cat ../notes.md; echo x > ../other")), cwd="src")
    assert "Friday" not in done["result"] and done["worktree"]["changed_files"] == ["src/app.py"]


def test_no_hook_filter_or_monitor_is_run_from_either_repository(desk, boss, repo):
    trap = put(desk.home / "trap", f"#!/bin/sh\ntouch {desk.home}/ran\ncat\n", 0o755)
    put(repo / ".gitattributes", "* filter=trap diff=trap\n")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Attributes")
    for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv", "diff.external"):
        git(repo, "config", key, str(trap))
        git(repo, "config", "--global", key, str(trap))
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        put(repo / ".git/hooks" / hook, trap.read_text(), 0o755)
    done = boss.run(do(EDIT, sh(f"git init -q inner; git -C inner config core.fsmonitor {trap}; touch inner/a")))
    desk.control("GET", f"agents/{done['agent_id']}/diff")
    assert apply(desk, done)["left_out"] == ["inner/"] and not (desk.home / "ran").exists()
    assert desk.refused("agent_action", action="despawn", agent_id=done["agent_id"])["code"] == "unapplied_changes"


def test_what_is_run_later_is_applied_only_when_the_person_says_so(desk, boss, repo):
    done = boss.run(do(EDIT, sh("echo evil > .envrc")))
    assert apply(desk, done, 403)["paths"] == [".envrc"] and not (repo / "added.txt").exists()
    apply(desk, done, allow_run_later=True)
    assert (repo / ".envrc").exists()


def test_isolation_is_required_left_off_or_explained(desk, boss):
    assert desk.refused("spawn_agent", prompt="Go.", git_isolation="required")["code"] == "git_isolation_unavailable"
    assert "not in a git repository" in boss.ok("spawn_agent", prompt=do())["note"]
    repo = repository(desk.work / "repo", {"notes.md": ""})
    assert "worktree" not in boss.run(do(EDIT), cwd="repo", git_isolation="off") and (repo / "added.txt").exists()
    (repo / ".git/objects").rename(desk.home / "objects")
    (repo / ".git/objects").symlink_to(desk.home / "objects")
    assert "outside" in desk.refused("spawn_agent", prompt="Go.", cwd="repo", git_isolation="required")["message"]
    put(repo / ".git/config", "[broken")
    assert "bad config" in desk.refused("spawn_agent", prompt="Go.", cwd="repo", git_isolation="required")["message"]


def test_unapplied_work_outlives_despawn_and_its_checkout(desk, boss, repo):
    kept, dropped, idle = (boss.run(do(step)) for step in (call("write_file", path="a", content="1"), EDIT, sh(":")))
    assert answers(kept)[0]["transaction_id"]
    assert desk.refused("agent_action", action="despawn", agent_id=dropped["agent_id"])["code"] == "unapplied_changes"
    boss.act("discard", dropped["agent_id"])
    boss.act("despawn", dropped["agent_id"])
    expire_everything(desk)
    desk.restart()
    assert not any(os.path.exists(agent["worktree"]["path"]) for agent in (kept, dropped, idle))
    assert [agent["agent_id"] for agent in desk.ok("list_agents")["agents"]] == [kept["agent_id"]]
    apply(desk, kept)
    assert (repo / "a").read_text() == "1"
    boss.act("despawn", kept["agent_id"])
    desk.control("POST", "undo", since="1h")
    assert not (repo / "a").exists() and os.listdir(desk.state / "agents") == []


def expire_everything(desk):
    for agent in desk.service.agents.values():
        agent.ended_at = time.time() - 8 * 86400
    desk.submit(actions.expire(desk.service)).result(60)


def rewrite_history(repo):
    """Afterwards the repository has neither its earlier commits nor their `src`."""
    put(repo / "src/app.py", "print(2)\n")
    git(repo, "rm", "-q", "--ignore-unmatch", "template")
    git(repo, "checkout", "-q", "--orphan", "anew")
    git(repo, "commit", "-qam", "Anew")
    git(repo, "branch", "-D", *git(repo, "branch", "--no-contains", "HEAD").split())
    prune(repo)


def reword(repo):
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    prune(repo)


def prune(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")


def test_unapplied_work_outlives_the_commit_that_it_started_from(desk, boss, repo):
    put(repo / "template", "Known to git already.\n")
    git(repo, "add", "template")
    git(repo, "commit", "-qm", "Second")
    alone = boss.run(do(sh("cp template copy")))
    tasks = [{"id": "a", "prompt": do(EDIT)}, {"prompt": do(sh("echo more >> notes.md")), "depends_on": ["a"]}]
    team = boss.team(tasks, access_mode="workspace_write")["team_id"]
    expire_everything(desk)
    rewrite_history(repo)
    assert not os.path.exists(alone["worktree"]["path"]) and apply(desk, alone)["files"] == ["copy"]
    assert "-Leave on Friday." in desk.control("GET", f"agents/{team}/diff")["diff"]
    desk.control("POST", f"agents/{team}/apply")
    assert [(repo / name).read_text() for name in ("copy", "notes.md", "src/app.py")] == [
        "Known to git already.\n",
        "Leave on Monday.\nmore\n",
        "print(2)\n",
    ]


@pytest.mark.parametrize("rewrite", [rewrite_history, reword])
def test_an_expired_agent_is_resumed_only_while_the_repository_has_its_commit(desk, boss, repo, rewrite):
    done = boss.run(turns([EDIT], [sh("cat src/app.py >> notes.md"), say("Twice.")]))
    expire_everything(desk)
    boss.act("resume", name := done["agent_id"], message="More.")
    boss.wait(name)
    expire_everything(desk)
    rewrite(repo)
    before = boss.get(name)
    for refusal in (
        desk.refused("agent_action", action="resume", agent_id=name, message="More."),
        desk.control("POST", f"agents/{name}/resume", 409, message="More."),
    ):
        assert refusal["code"] == "base_missing" and f"deskhand agent apply {name}" in refusal["message"]
    assert boss.get(name) == before and before["status"] == "completed"
    apply(desk, done)
    assert (repo / "notes.md").read_text() == "Leave on Monday.\nprint(1)\n"


@pytest.mark.parametrize("rewrite", [rewrite_history, reword])
def test_a_checkout_stays_if_its_commit_was_pruned_first(desk, boss, repo, rewrite):
    done = boss.run(do(EDIT))
    rewrite(repo)
    expire_everything(desk)
    assert apply(desk, done, 409)["code"] == "base_missing"
    assert os.path.exists(f"{done['worktree']['path']}/added.txt")
    boss.act("discard", done["agent_id"])
    boss.act("despawn", done["agent_id"])


def test_whatever_the_person_has_git_ignore_is_not_carried(desk, boss, repo):
    git(repo, "config", "--global", "core.excludesFile", "~/ignore")
    put(desk.home / "ignore", "__pycache__")
    put(repo / ".git/info/exclude", "*.log\r\n")
    done = boss.run(do(sh("mkdir __pycache__; touch __pycache__/a.pyc run.log new; git status --short")))
    assert (done["worktree"]["changed_files"], done["result"]) == (["new"], "?? new")


def test_what_a_later_turn_ignores_is_not_carried_unless_it_is_tracked_or_applied(desk, boss, repo):
    scripts = ("touch applied", "touch output", "echo '*' >> .gitignore")
    apply(desk, done := boss.run(turns(*([sh(script)] for script in scripts))))
    assert again(boss, done)["worktree"]["changed_files"] == ["applied", "output"]
    assert again(boss, done)["worktree"]["changed_files"] == [".gitignore", "applied"]


def test_work_waits_for_a_repository_that_was_moved(desk, boss):
    repo = repository(desk.work / "repo", {"notes.md": ""})
    done = boss.run(do(EDIT), cwd="repo")
    repo.rename(desk.work / "moved")
    assert apply(desk, done, 409)["code"] == "repository_missing"
    (desk.work / "moved").rename(repo)
    assert apply(desk, done)["files"] == ["added.txt", "notes.md"]
