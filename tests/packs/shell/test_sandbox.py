import os
import shlex
import socket
import subprocess
import sys

import pytest

from deskhand.host import programs
from support.disk import Sleeper, put, snapshot, until

pytestmark = pytest.mark.needs("sandbox")
GIT = "git -c user.name=test -c user.email=test@example.com"


def run(desk, command, **options):
    return desk.ok("run_command", command=command, **options)


def test_writes_land_only_in_workspaces_and_a_private_temp(sandboxed):
    put(sandboxed.home / ".config/git/ignore", "old")
    assert run(sandboxed, 'touch inside "$TMPDIR/scratch" "$XDG_CACHE_HOME/cached"')["ok"]
    for outside in ("~/new", "~/.config/git/ignore", "../new"):
        done = run(sandboxed, f"echo new > {outside}")
        assert not done["ok"] and "`workspaces`" in done["note"]
    assert not (sandboxed.home / "new").exists() and (sandboxed.home / ".config/git/ignore").read_text() == "old"


@pytest.mark.parametrize(
    "path", [".ssh/id_ed25519", ".deskhand/marker", "Documents/diary.txt", "work/app/.env", ".claude.json"]
)
def test_secrets_hidden_files_and_the_persons_other_folders_cannot_be_read(sandboxed, path):
    sandboxed.configure(hidden=["**/.env"])
    put(sandboxed.home / ".gitconfig", "# visible\n")
    put(sandboxed.home / path, "private")
    done = run(sandboxed, f"cat ~/.gitconfig ~/{path}; ln ~/{path} hard; ln -s ~/{path} soft; cat hard soft")
    assert done["stdout"] == "# visible\n"


def test_a_hidden_file_cannot_be_moved_out_from_under_its_rule(sandboxed):
    sandboxed.configure(hidden=["config/keys.txt"])
    put(sandboxed.work / "config/keys.txt", "private")
    run(sandboxed, "mv config moved; mv config/keys.txt keys.txt")
    assert run(sandboxed, "cat moved/keys.txt keys.txt config/keys.txt")["stdout"] == ""


def test_the_desktop_and_other_programs_secrets_are_not_in_the_environment(sandboxed, monkeypatch):
    for name in ("DISPLAY", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "GITHUB_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "marker")
    assert "marker" not in run(sandboxed, "env")["stdout"]


@pytest.mark.needs("curl")
def test_there_is_no_network_and_the_reply_names_the_way_to_it(sandboxed, site):
    done = run(sandboxed, f"curl -sS {site.serve('/', 'page')}")
    assert not done["ok"] and "network=true" in done["note"] and site.seen == []


@pytest.mark.needs("curl")
@pytest.mark.parametrize("place", [".agent.sock", "work/app.sock"])
def test_a_socket_that_something_outside_listens_on_is_not_reached(sandboxed, place):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(sandboxed.home / place))
        listener.listen()
        assert run(sandboxed, f"curl -m 2 --unix-socket ~/{place} http://localhost/")["exit_code"] == 7


CONNECT = """import socket, sys, time, os
while not os.path.exists("ready"):
    open("waiting", "w").close()
    time.sleep(0.01)
client = socket.socket(socket.AF_UNIX)
client.connect(sys.argv[1])
print(client.getblocking(), client.recv(9))
"""
SERVE = """import os, socket
os.chdir("run")
(server := socket.socket(socket.AF_UNIX)).bind("app.sock")
server.listen()
open("../ready", "w").close()
server.accept()[0].send(b"served")
"""


@pytest.mark.linux
@pytest.mark.usefixtures("with_python")
@pytest.mark.parametrize("by", ["the person", "another job"])
def test_a_socket_that_is_opened_while_a_command_runs_is_reached_only_if_it_is_the_sessions(sandboxed, by):
    (sandboxed.work / "run").mkdir()
    (sandboxed.work / "link").symlink_to("run/app.sock")
    python = shlex.quote(sys.executable)
    job = sandboxed.ok("start_background_job", command=f"{python} {put(sandboxed.work / 'client.py', CONNECT)} link")
    until((sandboxed.work / "waiting").exists)
    with socket.socket(socket.AF_UNIX) as listener:
        if by == "the person":
            listener.bind(str(sandboxed.work / "run/app.sock"))
            listener.listen()
            put(sandboxed.work / "ready")
        else:
            assert run(sandboxed, f"{python} {put(sandboxed.work / 'server.py', SERVE)}")["ok"]
        sandboxed.ok("wait_jobs", job_ids=[job["job_id"]])
    said = str(sandboxed.ok("get_job_output", job_id=job["job_id"]))
    assert ("ConnectionRefusedError" if by == "the person" else "served") in said


@pytest.mark.needs("git", "make", "npm")
@pytest.mark.usefixtures("with_python")
def test_ordinary_work_just_runs(sandboxed):
    put(sandboxed.work / "Makefile", "built:\n\ttouch built\n")
    put(sandboxed.work / "package.json", '{"scripts": {"test": "node -e 1"}}')
    put(sandboxed.work / "test_sum.py", "def test_sum(tmp_path):\n    assert tmp_path.exists()\n")
    for command in (
        f"git init -q && git add . && {GIT} commit -qm first && git switch -qc topic && git status",
        f"echo more >> Makefile && {GIT} stash -q && git log",
        "make",
        "npm test",
        f"{shlex.quote(sys.executable)} -m pytest -q",
    ):
        done = run(sandboxed, command)
        assert done["ok"] and "set_aside" not in done, done


@pytest.mark.needs("git")
@pytest.mark.usefixtures("method")
def test_an_existing_repositorys_hooks_and_config_stay_as_they_are(sandboxed):
    subprocess.run(["git", "init", "-q", sandboxed.work], check=True)
    before = snapshot(sandboxed.work)
    assert run(sandboxed, "git config core.fsmonitor ./run")["set_aside"] == [".git/config"]
    run(sandboxed, "echo x > .git/hooks/pre-commit; mv .git/hooks .git/old; mv .git other")
    assert snapshot(sandboxed.work) == before


@pytest.mark.needs("git")
@pytest.mark.usefixtures("method")
def test_what_a_command_plants_is_set_aside_until_the_person_puts_it_back(sandboxed):
    done = run(sandboxed, "git init -q; git config core.fsmonitor ./run; echo x | tee .git/hooks/pre-commit .envrc")
    assert sorted(done["set_aside"]) == [".envrc", ".git/config", ".git/hooks/pre-commit"]
    assert not (sandboxed.work / ".envrc").exists() and not (sandboxed.work / ".git/hooks/pre-commit").exists()
    config = (sandboxed.work / ".git/config").read_text()
    assert "fsmonitor" not in config and "repositoryformatversion" in config
    sandboxed.approve(sandboxed.waiting())
    assert (sandboxed.work / ".envrc").read_text() == "x\n"


def test_leaving_the_sandbox_asks_every_time_and_shows_the_command(sandboxed):
    arguments = {"command": "touch ~/outside", "unconfined": True}
    sandboxed.refused("run_command", **arguments)
    assert "touch ~/outside" in sandboxed.waiting()["summary"] and not (sandboxed.home / "outside").exists()
    assert "Remote effects cannot be undone" in sandboxed.approved("run_command", **arguments)["undo_note"]
    assert (sandboxed.home / "outside").exists()
    assert sandboxed.refused("run_command", **arguments)["code"] == "approval_required"


@pytest.mark.linux
@pytest.mark.parametrize("stand_in", [None, "/bin/false"], ids=["missing", "not working"])
def test_with_no_working_sandbox_nothing_runs(sandboxed, monkeypatch, stand_in):
    monkeypatch.setattr(programs, "find", lambda *_: stand_in)
    refusal = sandboxed.refused("run_command", command="touch ran")
    assert (
        refusal["code"] == "sandbox_unavailable"
        and ("user namespaces" if stand_in else "apt install") in refusal["message"]
    )
    assert snapshot(sandboxed.work) == {}


@pytest.mark.linux
@pytest.mark.parametrize(("name", "method"), [(".env", "compare"), (".envrc", "compare")])
def test_a_job_is_stopped_when_a_file_that_it_is_kept_from_is_saved_anew(sandboxed, name, method):
    sandboxed.configure(hidden=["**/.env"], undo={"method": method})
    put(sandboxed.work / name, "old")
    job = sandboxed.ok("start_background_job", command=f"touch begun; {Sleeper()}")
    until((sandboxed.work / "begun").exists)
    for _ in range(2):  # The second takes the first's inode number.
        put(sandboxed.home / "draft", "new").replace(sandboxed.work / name)
    (ended,) = sandboxed.ok("wait_jobs", job_ids=[job["job_id"]])["jobs"]
    assert ended["status"] == "killed" and name in ended["note"] and (sandboxed.work / name).read_text() == "new"


@pytest.mark.linux
def test_what_a_job_plants_does_not_wait_for_its_end_and_once_put_back_is_the_persons(sandboxed):
    again = "until [ -e go ]; do sleep 0.02; done; echo y >&3; echo y > .envrc; touch tried"
    job = sandboxed.ok("start_background_job", command=f"exec 3> .envrc; echo x >&3; {again}; {Sleeper()}")
    request = sandboxed.waiting()
    assert not (sandboxed.work / ".envrc").exists()
    sandboxed.approve(request)
    put(sandboxed.work / "go")
    until((sandboxed.work / "tried").exists)
    assert sandboxed.ok("get_job_status", job_id=job["job_id"])["status"] == "running"
    assert (sandboxed.work / ".envrc").read_text() == "x\n"


@pytest.mark.needs("git")
def test_git_that_the_sandbox_is_in_the_way_of_says_why(sandboxed):
    run(sandboxed, f"git init -qb main && {GIT} commit -q --allow-empty -m first")
    assert "`git config`" in run(sandboxed, "echo '[user]' >> .git/config")["note"]
    sandboxed.configure(hidden=["**/.env"])
    put(sandboxed.work / ".env")
    assert "`hidden`" in run(sandboxed, "git add -A")["note"]


@pytest.mark.needs("git")
@pytest.mark.usefixtures("method")
def test_a_new_repository_keeps_its_submodule(sandboxed):
    make = f"git init -q lib && {GIT} -C lib commit -q --allow-empty -m first && git init -q app && cd app"
    done = run(sandboxed, f"{make} && git -c protocol.file.allow=always submodule -q add ../lib")
    assert done["ok"] and "set_aside" not in done, done


@pytest.mark.linux
def test_a_sandbox_is_not_used_again_once_a_file_that_it_hides_has_been_saved_anew(sandboxed):
    sandboxed.configure(hidden=["**/.env"])
    put(sandboxed.work / ".env", "private")
    for _ in range(3):
        assert run(sandboxed, "cat .env")["stdout"] == ""
        put(sandboxed.home / "draft", "private").replace(sandboxed.work / ".env")


def test_a_hidden_file_that_appears_between_commands_is_hidden(sandboxed):
    sandboxed.configure(hidden=["**/.env"])
    run(sandboxed, "mkdir old")
    put(sandboxed.work / "old/.env", "private")
    put(sandboxed.home / "new/deep/.env", "private").parents[1].rename(sandboxed.work / "new")
    assert run(sandboxed, "cat old/.env new/deep/.env")["stdout"] == ""


@pytest.mark.linux
def test_sessions_do_not_share_a_sandbox_and_a_command_cannot_harm_its_init(sandboxed):
    # Outside a namespace of its own, the next command would end every process of whoever runs the tests.
    assert run(sandboxed, "readlink /proc/self/ns/pid")["stdout"].strip() not in ("", os.readlink("/proc/self/ns/pid"))
    run(sandboxed, "echo mine > /dev/shm/note; kill -9 -1; kill -STOP 1; kill -9 1")
    assert (
        run(sandboxed, "cat /dev/shm/note; cat /proc/1/environ /proc/1/mem; echo x > /proc/1/mem")["stdout"] == "mine\n"
    )
    assert sandboxed.agent("other").ok("run_command", command="cat /dev/shm/note")["stdout"] == ""


@pytest.mark.linux
@pytest.mark.parametrize("first", ["old", None], ids=["saved anew", "made meanwhile"])
def test_a_recorded_job_goes_on_and_cannot_reach_a_hidden_file_that_the_person_saves(sandboxed, first):
    sandboxed.configure(hidden=["config/keys"])
    (sandboxed.work / "config").mkdir()
    if first:
        put(sandboxed.work / "config/keys", first)
    tries = "cat config/keys; echo x >> config/keys; ln config/keys a; mv config/keys b; mv config c; cat a b c/keys"
    call = sandboxed.begin(
        "run_command", command=f"touch begun; until [ -e go ]; do sleep 0.02; done; {tries}; echo end"
    )
    until((sandboxed.work / "begun").exists)
    for _ in range(2):
        put(sandboxed.home / "draft", "private").replace(sandboxed.work / "config/keys")
    put(sandboxed.work / "go")
    assert call.result(60).data["stdout"] == "end\n" and (sandboxed.work / "config/keys").read_text() == "private"


@pytest.mark.linux
def test_where_reads_are_judged_a_command_still_reads_its_own_files_and_not_its_init(sandboxed):
    sandboxed.configure(hidden=["*.pem"])
    command = "echo own > a.pem; cat a.pem <(echo piped); ls . > /dev/null; head -c5 /proc/self/comm; cat /proc/1/maps"
    assert run(sandboxed, command)["stdout"] == "own\npiped\nhead\n"


@pytest.mark.linux
def test_when_comparing_a_job_is_stopped_by_a_new_hidden_file(sandboxed):
    sandboxed.configure(hidden=["**/.env"], undo={"method": "compare"})
    job = sandboxed.ok("start_background_job", command=f"touch begun; {Sleeper()}")
    until((sandboxed.work / "begun").exists)
    put(sandboxed.work / ".env", "private")
    assert sandboxed.ok("wait_jobs", job_ids=[job["job_id"]])["jobs"][0]["status"] == "killed"


def test_the_home_folder_shows_toolchains_and_what_the_person_adds_with_one_click(sandboxed, monkeypatch):
    home = sandboxed.home
    closed = [".env", ".bashrc", ".config/tool/token", ".local/share/app/key", "Library/Mail.x/a", "tools/notes"]
    shown = [".gitconfig", ".cargo/bin/a", "tools/sdk/lib/a", "Library/pnpm/a", ".local/bin/a", "apps/x/lib/a"]
    for name in (*closed, *shown, "tools/sdk/bin/run", "apps/x/bin/run"):
        put(home / name, "# planted").chmod(0o755)
    (home / ".local/bin/x").symlink_to(home / "apps/x/bin/run")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/Library/pnpm:{home}/tools/sdk/bin:{os.environ['PATH']}")
    assert run(sandboxed, f"cd; grep -ls planted {' '.join(closed + shown)}; true")["stdout"].split() == shown
    assert "shell.readable" in run(sandboxed, "cat ~/.config/tool/token")["note"]
    assert "note" not in run(sandboxed, "cat ~/.config/absent/token")
    sandboxed.approve(sandboxed.waiting())
    assert run(sandboxed, "cat ~/.config/tool/token")["stdout"] == "# planted"


@pytest.mark.parametrize(
    "command",
    [
        "echo 'wrong display name' >&2; false",
        "echo 'rm: Operation not permitted on this order' >&2; false",
        "exec 3<>/dev/tcp/127.0.0.1/1 || echo 'localhost:1: Connection refused' >&2; false",
        "touch a; chmod 0 a; echo 'a: Permission denied' >&2; false",
        "cat ~/nothing/here",
    ],
)
@pytest.mark.linux
def test_the_sandbox_is_not_blamed_for_other_failures(sandboxed, command):
    assert "note" not in run(sandboxed, command)


@pytest.mark.needs("git")
def test_a_worktree_whose_repository_is_closed_names_the_folder_to_open(sandboxed):
    make = (
        f"git init -q main && cd main && {GIT} commit -q --allow-empty -m first && git worktree add -q ../work/linked"
    )
    subprocess.run(make, shell=True, cwd=sandboxed.home, check=True)
    assert f"config add workspaces {sandboxed.home}/main" in run(sandboxed, "git status", cwd="linked")["note"]
    sandboxed.approve(sandboxed.waiting())
    assert run(sandboxed, f"{GIT} commit --allow-empty -m second", cwd="linked")["ok"]


@pytest.mark.usefixtures("with_python")
@pytest.mark.parametrize(
    ("setting", "value", "command"),
    [
        ("memory_mb", 100, f"{shlex.quote(sys.executable)} -c 'import time; a = b\"x\" * 300_000_000; time.sleep(60)'"),
        ("processes", 16, "for n in $(seq 30); do sleep 60 & done; wait"),
        ("temp_mb", 8, "head -c 40000000 /dev/zero > $TMPDIR/big; sleep 60"),
    ],
)
def test_a_command_that_takes_too_much_is_stopped_and_the_next_one_runs(sandboxed, setting, value, command):
    sandboxed.configure(shell={"enabled": True, setting: value})
    done = run(sandboxed, command)
    assert not done["ok"] and f"shell.{setting}" in done["note"]
    assert run(sandboxed, "sleep 1.5; rm -f $TMPDIR/big")["ok"]


@pytest.mark.linux
def test_commands_go_first_when_memory_runs_out(shell):
    assert run(shell, "cat /proc/self/oom_score_adj")["stdout"] == "1000\n"
