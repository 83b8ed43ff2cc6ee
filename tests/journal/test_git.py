"""After any undo a repository is sound, and all that the person made in it still works."""

import os
import random
import subprocess

import pytest

from support.disk import put, snapshot

pytestmark = [pytest.mark.needs("git"), pytest.mark.slow]
STATE = "git for-each-ref; git symbolic-ref -q HEAD; git ls-files -s; git stash list; git status --short; cat a b"


@pytest.fixture(params=[pytest.param("auto", marks=pytest.mark.linux), "compare"])
def repo(desk, request):
    put(desk.home / ".gitconfig", "[user]\nname=t\nemail=t@example.com\n[init]\ndefaultBranch=main\n[gc]\nauto=0\n")
    person(desk, "git init -q; for n in 1 2 3; do echo $n | tee a b; git add .; git commit -qm $n; done")
    return desk.configure(profile="trusted", shell={"enabled": True}, undo={"method": request.param})


def person(desk, script, check=True):
    done = subprocess.run(["bash", "-ec", script], cwd=desk.work, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def run(desk, command):
    done = desk.ok("run_command", command=command)
    assert done["ok"], done
    return done


def assert_sound(desk):
    person(desk, "git fsck --no-dangling --strict; git log --all --reflog -p >/dev/null; git status")


@pytest.mark.parametrize("meanwhile", ["", "touch a; git status", "git pack-refs --all"])
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("for n in 4 5; do echo $n > a; git commit -qam $n; done", "main goes back 2 commits"),
        ("git reset -q --hard HEAD~2", "main gets 2 commits back"),
        (
            "git switch -qc topic HEAD~; echo x > c; git add c; git commit -qm c; git rebase -q main",
            "HEAD goes back to main",
        ),
        (
            "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
            "main goes back to",
        ),
        ("git tag -am v1 v1; git branch -m other", "tag v1 is removed"),
        ("echo x > a; git stash -q", "the stash is removed"),
    ],
)
def test_an_undo_gives_the_earlier_state_and_speaks_git(repo, command, words, meanwhile):
    person(repo, "git gc -q")
    before = person(repo, STATE)
    done = run(repo, command)
    after = person(repo, STATE) if not meanwhile else None
    person(repo, meanwhile)
    undone = repo.undo(done)
    assert f".: {words}" in str(undone["git"]) and ".git" not in str(undone["changes"])
    assert person(repo, STATE) == before
    assert_sound(repo)
    repo.undo(undone)
    assert after in (None, person(repo, STATE))
    assert_sound(repo)


@pytest.mark.parametrize(
    "use",
    [
        "git merge -q up/main; echo mine > b; git commit -qam mine",
        "git tag mine up/main",
        "git branch mine up/main; git gc -q",
    ],
)
def test_undoing_a_fetch_leaves_what_the_person_built_on_it(repo, use):
    person(repo, "git clone -q . ../up; (cd ../up; echo up > a; git commit -qam up); git remote add up ../up")
    done = run(repo, "git fetch -q up")
    person(repo, use)
    mine = person(repo, "git for-each-ref refs/heads refs/tags")
    assert repo.undo(done)["git"][-1] == ".: up/main is removed"
    assert person(repo, "git for-each-ref") == mine
    assert_sound(repo)


def test_the_persons_commit_on_top_is_a_conflict_and_what_they_staged_stays(repo):
    done = run(repo, "echo agent > a; git commit -qam agent")
    person(repo, "echo mine > b; git add b")
    undone = repo.undo(done)
    assert person(repo, "git status --short; git log -1 --format=%s") == "M  b\n3\n"
    again = repo.undo(undone)
    person(repo, "git commit -qm mine")
    refusal = repo.refused("file_transaction_undo", transaction_id=done["transaction_id"])
    assert again["ok"] and refusal["conflicts"] == [str(repo.work / ".git/refs/heads/main")]


@pytest.mark.parametrize("use", ["git switch -q topic", "git worktree add -q ../tree topic"])
def test_a_branch_that_the_person_has_checked_out_stays(repo, use):
    done = run(repo, "git branch topic")
    person(repo, use)
    assert "topic is checked out" in str(repo.undo(done)["not_restored"])
    person(repo, "git rev-parse topic")


def test_the_persons_stash_outlasts_even_a_forced_undo(repo):
    done = run(repo, "echo agent > a; git stash -q")
    person(repo, "echo mine > b; git stash -q")
    repo.undo(done, force=True)
    assert person(repo, "git stash pop -q; cat b") == "mine\n"


def test_a_dropped_stash_comes_back_beside_a_later_one(repo):
    person(repo, "for n in s1 s2; do echo $n > a; git stash -qm $n; done")
    done = run(repo, "git stash drop -q stash@{1}")
    person(repo, "echo s3 > a; git stash -qm s3")
    assert repo.undo(done)["ok"]
    assert person(repo, "for n in 0 1 2; do git show stash@{$n}:a; done 2>&1").split() == ["s3", "s2", "s1"]


def test_a_stash_that_the_person_dropped_stays_dropped(repo):
    person(repo, "for n in s1 s2; do echo $n > a; git stash -qm $n; done; echo unsaved > a")
    done = run(repo, "git stash -q")
    person(repo, "git stash drop -q stash@{1}")
    repo.undo(done, force=True)
    assert person(repo, "git stash list | wc -l; git show stash:a; cat a").split() == ["1", "s1", "unsaved"]


@pytest.mark.parametrize("work", ["git commit -q --allow-empty -m mine", "echo staged > p; git add p; echo later > p"])
@pytest.mark.parametrize("command", ["git worktree add -q --detach copy", "git clone -q . copy"])
def test_a_checkout_that_the_person_has_worked_in_stays_whole(repo, command, work):
    done = run(repo, command)
    before = person(repo, f"cd copy; {work}; git status --short; git log --oneline; ls")
    assert repo.refused("file_transaction_undo", transaction_id=done["transaction_id"])["code"] == "undo_conflict"
    repo.undo(done, skip_conflicts=True)
    assert person(repo, "cd copy; git status --short; git log --oneline; ls") == before


@pytest.mark.parametrize(
    ("command", "work"),
    [
        ("echo 4 > a; git commit -qam 4", "GIT_SEQUENCE_EDITOR='sed -i.bak s/^pick/edit/' git rebase -qi HEAD~"),
        ("git switch -qc old HEAD~", "echo mine > c; git add c; git commit -qm mine"),
    ],
)
def test_what_is_checked_out_is_not_moved_from_under_the_person(repo, command, work):
    done = run(repo, command)
    person(repo, work)
    assert repo.refused("file_transaction_undo", transaction_id=done["transaction_id"])["code"] == "undo_conflict"


def test_a_commits_diff_speaks_git(repo):
    done = run(repo, "echo 4 > a; git commit -qam 4")
    files = repo.control("GET", f"history/{done['transaction_id']}/diff")
    assert [file.get("note") for file in files] == [None, "main moves, the index changes, 3 files of objects"]


def test_a_ref_is_not_sent_back_to_a_commit_that_the_person_has_pruned(repo):
    done = run(repo, "git reset -q --hard HEAD~")
    person(repo, "rm -f .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert not repo.undo(done, force=True)["ok"]
    assert_sound(repo)


def test_a_repository_that_an_agent_made_goes_whole_unless_the_person_has_committed_in_it(repo):
    before, done = snapshot(repo.work), run(repo, "git clone -q --no-hardlinks . copy")
    person(repo, "cd copy; touch a; git status; git fetch -q")
    undone = repo.undo(done)
    assert snapshot(repo.work) == before
    repo.undo(undone)
    person(repo, "git -C copy commit -q --allow-empty -m mine")
    repo.undo(done, force=True)
    assert person(repo, "cd copy; git fsck; git log -1 --format=%s") == "mine\n"


AGENTS = (
    *("echo {n} > new{n}", "sed -i.bak 's/^agent {k}.*/agent {k} {n}/' shared; rm shared.bak", "git add -A"),
    *("git commit -qam agent{n}", "git branch agent{n}", "git tag agent{n}", "git gc -q", "git status", "rm -f new*"),
)
PERSONS = (
    *("echo {n} > mine{n}", "sed -i.bak 's/^person {k}.*/& mine{n}/' shared; rm shared.bak", "git status"),
    *("git commit -q --allow-empty -m mine{n}; git tag mine{n}", "git branch mine{n}", "git pack-refs --all"),
)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_random_undos_lose_nothing_of_the_persons_and_can_be_undone(repo, seed):
    chance, made = random.Random(seed), []
    put(repo.work / "shared", "".join(f"{who} {k}\n" for k in range(4) for who in ("agent", "person")))
    person(repo, "git add .; git commit -qm shared")

    def persons():
        return person(repo, "git for-each-ref 'refs/*/mine*'; grep -H . mine* || :; grep ^person shared")

    def files():
        return {name: what for name, what in snapshot(repo.work).items() if not name.startswith(".git")}

    for n in range(24):
        turn, values = chance.random(), {"n": n, "k": chance.randrange(4)}
        if turn < 0.1:
            made.append(repo.ok("write_file", path=f"new{chance.randrange(3)}", content=str(n)))
        elif turn < 0.5 or not made:
            done = repo.ok("run_command", command=chance.choice(AGENTS).format(**values))
            made += [done] if "transaction_id" in done else []
        elif turn < 0.8:
            person(repo, chance.choice(PERSONS).format(**values))
        else:
            what = chance.choice(
                [{"transaction_id": (one := chance.choice(made)["transaction_id"])}, {"to": one}, {"since": "1h"}]
            )
            what |= chance.choice([{}, {"skip_conflicts": True}, {"skip_conflicts": True, "except_paths": ["shared"]}])
            mine, before = persons(), (files(), person(repo, "git for-each-ref; git ls-files -s"))
            call = repo.begin("file_transaction_undo", **what)
            error = call.exception(60)
            assert error is None or error.code in ("undo_conflict", "already_undone", "nothing_to_undo"), error
            assert persons() == mine
            assert_sound(repo)
            if error is None and "transaction_id" in (undone := call.result().data) and chance.random() < 0.5:
                if undone["changes"] or "git" in undone:
                    repo.undo(undone)
                assert (files(), person(repo, "git for-each-ref; git ls-files -s")) == before
