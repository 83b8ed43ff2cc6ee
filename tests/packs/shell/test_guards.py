"""What is run later outside the sandbox, judged by name as a recorded command writes it."""

import subprocess

import pytest

from support.disk import Sleeper, put, snapshot, until

pytestmark = [pytest.mark.linux, pytest.mark.needs("sandbox", "git")]


def run(desk, command):
    return desk.ok("run_command", command=command)


def person(desk, script):
    subprocess.run(["bash", "-ec", script], cwd=desk.work, check=True, capture_output=True)


@pytest.fixture
def project(sandboxed):
    person(
        sandboxed, "git init -q app; cd app; mkdir .vscode conf; echo mine | tee .vscode/tasks.json conf/env .mcp.json"
    )
    (sandboxed.work / "app/.envrc").symlink_to("conf/env")
    return sandboxed


def test_what_the_person_makes_is_never_set_aside_and_never_stops_a_job(project):
    job = project.ok("start_background_job", command=f"until [ -e go ]; do sleep 0.02; done; touch .zshrc; {Sleeper()}")
    person(
        project, "git -C app config core.pager less; git -C app config alias.s status; git init -q b; echo a > b/.envrc"
    )
    put(project.work / "go")
    assert project.waiting()["summary"].endswith(f":\n\n==> {project.work}/.zshrc <==\n")
    assert (project.work / "b/.envrc").exists() and "pager" in (project.work / "app/.git/config").read_text()
    assert project.ok("get_job_status", job_id=job["job_id"])["status"] == "running"


def test_what_the_person_makes_during_a_job_is_guarded_from_it(sandboxed):
    sandboxed.ok("start_background_job", command="until [ -e go ]; do sleep 0.02; done; echo x >> .envrc; touch tried")
    own = put(sandboxed.work / ".envrc", "mine")
    put(sandboxed.work / "go")
    until((sandboxed.work / "tried").exists)
    assert own.read_text() == "mine"


def test_the_persons_settings_in_a_repository_that_a_job_made_are_theirs(sandboxed):
    job = sandboxed.ok("start_background_job", command=f"git init -q app; touch made; {Sleeper()}")
    until((sandboxed.work / "made").exists)
    person(sandboxed, "git -C app config core.pager less")
    assert "set_aside" not in sandboxed.ok("stop_job", job_id=job["job_id"])
    assert "pager" in (sandboxed.work / "app/.git/config").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> .mcp.json",
        "echo x > .vscode/new.json",
        "echo x > conf/env",
        "echo x > new; mv new .mcp.json; rm -f new",
        "rm .mcp.json; echo x > .mcp.json",
        "rm -r .vscode .git/hooks .git/config",
        "ln .mcp.json alias; echo x > alias; rm alias",
        "ln -s .vscode alias; echo x > alias/tasks.json; rm alias",
        "mv .vscode away",
        "chmod +x .git/hooks/*",
        "exec 3< .mcp.json; echo x > /dev/fd/3",
    ],
)
def test_what_the_person_has_there_stays_as_it_is(project, command):
    before = snapshot(project.work)
    assert "changes" not in run(project, f"cd app; {command}")
    assert snapshot(project.work) == before


@pytest.mark.parametrize(
    ("first", "command", "planted"),
    [
        ("", "mkdir -p x/.idea/deep; echo x > x/.idea/deep/a; mv x y", "y/.idea"),
        ("mkdir x; echo x > x/a", "mv x .idea", ".idea"),
        ("echo x > plain", "mv plain .envrc", ".envrc"),
        ("echo x > plain", "ln plain .envrc", ".envrc"),
        ("mkdir -p x/hooks; echo x > x/hooks/pre-commit", "mv x .git", ".git/hooks/pre-commit"),
        ("mkdir -p node_modules/x; echo x > node_modules/x/.envrc", "mv node_modules/x x", "x/.envrc"),
        ("", "git init -q; rm -r .git/hooks; ln -s ../scripts .git/hooks", ".git/hooks"),
    ],
)
def test_what_gets_a_guarded_name_by_any_route_is_set_aside(sandboxed, first, command, planted):
    assert not first or "set_aside" not in run(sandboxed, first)
    assert run(sandboxed, command)["set_aside"] == [planted] and planted not in snapshot(sandboxed.work)


def test_a_file_that_another_command_has_open_cannot_be_given_a_guarded_name(sandboxed):
    sandboxed.ok("start_background_job", command=f"exec 3> held; touch open; {Sleeper()}")
    until((sandboxed.work / "open").exists)
    assert "busy" in run(sandboxed, "mkdir .git; mv held .git/config")["stderr"]


def test_a_project_can_be_moved_deleted_and_made_anew_and_all_of_it_undone(project):
    before = snapshot(project.work)
    for command in ("mv app other", "rm -rf other && git init -q other"):
        done = run(project, command)
        assert done["ok"] and done.keys().isdisjoint({"set_aside", "undo_note"}), done
    project.ok("file_transaction_undo", since="1h")
    assert snapshot(project.work) == before
