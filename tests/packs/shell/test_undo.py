import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand import host
from support.disk import Sleeper, put, snapshot, until, waiting_for

pytestmark = pytest.mark.usefixtures("method")
GIT = "git -c user.name=test -c user.email=test@example.com"
PATHS = st.lists(st.sampled_from(["a", "b", "'c d'"]), min_size=1, max_size=2).map("/".join)
FORMS = (
    *("echo one > {0}", "echo two > {0}", "echo more >> {0}", "rm -rf {0}", "mkdir -p {0}", "chmod 700 {0}"),
    *("mv -f {0} {1}", "cp -RP {0} {1}", "ln -sf {1} {0}", "ln {0} {1}", "rm -rf {0}; echo file > {0}"),
    "rm -rf {0}; mkdir -p {0}/inner",
    "touch -r {0} stamp && echo ONE > {0} && touch -r stamp {0}",
)
COMMANDS = st.lists(st.builds(str.format, st.sampled_from(FORMS), PATHS, PATHS), min_size=1, max_size=3).map("; ".join)


@settings(max_examples=40)
@given(commands=st.lists(COMMANDS, min_size=2, max_size=5), at_once=st.booleans())
def test_any_sequence_of_commands_undone_restores_the_tree(trusted, commands, at_once):
    root = Path(tempfile.mkdtemp(dir=trusted.home))
    put(root / "a/a", "one\n", 0o755)
    put(root / "c d", "one\n")
    (root / "b/b").mkdir(0o750, parents=True)
    (root / "b/a").symlink_to("../c d")
    trusted.configure(workspaces=[str(root)])
    agent, states, made = trusted.agent(root.name), [snapshot(root)], []
    for command in commands:
        if transaction_id := agent.ok("run_command", command=command).get("transaction_id"):
            made.append(transaction_id)
            states.append(snapshot(root))
        assert snapshot(root) == states[-1], "a change went unrecorded"
    if at_once:
        agent.ok("file_transaction_undo", since="1h")
    else:
        for transaction_id in reversed(made):
            assert snapshot(root) == states.pop()
            agent.ok("file_transaction_undo", transaction_id=transaction_id)
    assert snapshot(root) == states[0]


def test_the_reply_lists_what_changed_even_when_the_command_fails(shell):
    for name in ("gone.txt", "edited.txt", "run.sh"):
        put(shell.work / name, "old")
    before = snapshot(shell.work)
    done = shell.ok("run_command", command="rm gone.txt; echo new > edited.txt; chmod +x run.sh; mkdir empty; false")
    assert done["changes"] == {"created": ["empty/"], "changed": ["edited.txt", "run.sh"], "deleted": ["gone.txt"]}
    shell.undo(done)
    assert snapshot(shell.work) == before


def test_a_command_that_timed_out_is_undone(shell):
    file = put(shell.work / "a.txt", "old")
    done = shell.ok("run_command", command=f"rm a.txt; {Sleeper()}", timeout_s=0.7)
    assert done["timed_out"] and not file.exists()
    shell.undo(done)
    assert file.read_text() == "old"


@pytest.mark.needs("git")
def test_a_repository_comes_back_with_its_ignored_files_and_nested_repositories(trusted):
    put(trusted.work / ".gitignore", "local.db\nnested\n")
    put(trusted.work / "local.db", "ignored")
    assert trusted.ok("run_command", command=f"git init -q . && git init -q nested && git add . && {GIT} commit -qm 1")
    before = snapshot(trusted.work)
    done = trusted.ok("run_command", command="git clean -qffdx && rm -rf .git")
    assert set(snapshot(trusted.work)) == {".gitignore"} and len(str(done)) < 600
    trusted.undo(done)
    assert snapshot(trusted.work) == before


def test_hard_links_come_back_as_one_file(trusted):
    os.link(put(trusted.work / "a", "shared"), trusted.work / "b")
    trusted.undo(trusted.ok("run_command", command="rm a b"))
    assert (trusted.work / "a").samefile(trusted.work / "b")


def test_the_persons_edit_between_commands_is_credited_to_neither(trusted):
    trusted.ok("run_command", command="touch first")
    put(trusted.work / "own.txt")
    trusted.ok("run_command", command="touch second")
    trusted.ok("file_transaction_undo", since="1h")
    assert set(snapshot(trusted.work)) == {"own.txt"}


def test_a_tools_edit_during_a_command_is_not_the_commands(trusted):
    call = trusted.begin("run_command", command=waiting_for("go", "touch late"))
    until((trusted.work / "go.begun").exists)
    trusted.agent("other").ok("write_file", path="folder/edit.txt", content="other's")
    put(trusted.home / "go")
    done = call.result().data
    assert done["changes"] == {"created": ["go.begun", "late"]}
    trusted.undo(done)
    assert set(snapshot(trusted.work)) == {"folder", "folder/edit.txt"}


def test_a_job_that_timed_out_was_a_task_and_is_rewound(trusted):
    job = trusted.ok("start_background_job", command=f"touch made; {Sleeper()}", timeout_s=0.5)
    trusted.ok("wait_jobs", job_ids=[job["job_id"]])
    assert (trusted.work / "made").exists()
    trusted.ok("file_transaction_undo", since="1h")
    assert snapshot(trusted.work) == {}


def test_files_that_a_command_left_unreadable_do_not_hold_up_its_undo(trusted):
    put(trusted.work / "a", "old")
    before = snapshot(trusted.work)
    trusted.undo(trusted.ok("run_command", command="touch b; chmod 000 a b"))
    assert snapshot(trusted.work) == before


def test_extended_attributes_come_back_with_a_file(trusted):
    disk, file = host.new_disk(), put(trusted.work / "film.mov", "frames")
    with open(file) as opened:
        disk.set_attributes(opened.fileno(), {"user.xdg.tags": b"family"})
    trusted.undo(trusted.ok("run_command", command="rm film.mov"))
    assert disk.attributes(str(file)) == {"user.xdg.tags": b"family"}


def test_only_the_named_paths_are_undone(trusted):
    done = trusted.ok("run_command", command="mkdir docs; touch docs/a b")
    trusted.control("POST", "undo", transaction_id=done["transaction_id"], paths=[str(trusted.work / "docs")])
    assert set(snapshot(trusted.work)) == {"b"}
    assert trusted.ok("history")["transactions"][0]["state"] == "partly_undone"
