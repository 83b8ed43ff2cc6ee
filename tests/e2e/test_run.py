"""`deskhand run`, as a shell and a terminal see it."""

import contextlib
import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios

import pytest

from support.disk import Sleeper, put, snapshot, until, waiting_for

pytestmark = pytest.mark.linux
sandboxed = pytest.param(["--sandbox"], marks=pytest.mark.needs("sandbox"), id="sandbox")
both_ways = pytest.mark.parametrize("flags", [pytest.param([], id="plain"), sandboxed])


@contextlib.contextmanager
def running(installed, script, *flags, **options):
    command = [installed.command, "run", *flags, "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=installed.work, env=installed.environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run(installed, script, *flags, given=""):
    pipe = subprocess.PIPE
    with running(installed, script, *flags, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        return (*process.communicate(given, timeout=60), process.returncode)


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self, installed, cwd):
        self._ours, theirs = pty.openpty()
        self.resize(24, 80)
        environment, self._shown = (
            installed.environment | {"PS1": "ready> ", "TERM": "dumb", "D": installed.command},
            "",
        )
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._shell = subprocess.Popen(["setsid", "-c", "bash", "--norc", "-i"], cwd=cwd, env=environment, **streams)
        os.close(theirs)

    def resize(self, rows, columns):
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys, *, then):
        os.write(self._ours, keys.encode())
        while then not in self._shown:
            assert select.select([self._ours], [], [], 60)[0], self._shown
            self._shown += os.read(self._ours, 4096).decode()
        before, _, self._shown = self._shown.partition(then)
        return before

    def close(self):
        os.close(self._ours)
        self._shell.wait(20)


INTERACTIVE = """
import os, select, signal, sys
def say(*words): os.write(1, " ".join(map(str, words)).encode() + b"\\n")
signal.signal(signal.SIGINT, lambda *_: say("interrupted"))
signal.signal(signal.SIGWINCH, lambda *_: say("size", *os.get_terminal_size()))
say("begun", os.isatty(0), *os.get_terminal_size(os.open("/dev/tty", os.O_RDWR)))
def read():
    while not select.select([0], [], [], 0.05)[0]:
        pass  # Python would not handle a signal that came just before it began to wait.
    return os.read(0, 100).decode().strip()
while (line := read()) != "bye":
    os.kill(os.getpid(), signal.SIGSTOP) if line == "rest" else open(line, "w").close()
    say("did", line)
sys.exit(5)
"""


@both_ways
def test_it_keeps_the_terminal_its_size_its_keys_and_job_control(installed, flags):
    put(installed.work / "program.py", INTERACTIVE)
    with contextlib.closing(Terminal(installed, installed.work)) as terminal:
        terminal.type(f"$D run {' '.join(flags)} -- {sys.executable} program.py\n", then="begun True 80 24")
        terminal.resize(30, 100)
        terminal.type("", then="size 100 30")
        terminal.type("\x03", then="interrupted")
        assert "interrupted" not in terminal.type("one\n", then="did one")
        terminal.type("rest\n", then="Stopped")
        terminal.type("fg\n", then="did rest")
        if not flags:
            terminal.type("\x1a", then="Stopped")
            terminal.type("", then="ready> ")
            terminal.type("fg\n", then="program.py")
        terminal.type("two\n", then="did two")
        terminal.type("bye\n", then="ready> ")
        terminal.type("echo code$?\n", then="code5")
    installed.run("undo", "--since", "1h")
    assert os.listdir(installed.work) == ["program.py"]


@both_ways
def test_streams_signals_and_the_way_it_ends_pass_through(installed, flags):
    assert run(installed, "cat; echo oops >&2; exit 7", *flags, given="typed") == ("typed", "oops\n", 7)
    assert run(installed, "kill -KILL $$", *flags)[2] == -signal.SIGKILL
    script = "trap 'echo told > told; exit 3' TERM; echo begun; while :; do sleep 0.05; done"
    with running(installed, script, *flags, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 3
    assert [change["paths"] for change in installed.json("history")] == [[str(installed.work / "told")]]


def test_the_programs_own_flags_and_bytes_are_not_deskhands(installed):
    command = [installed.command, "run", "--", "printf", "%s|", "--help", "--version", "--json", "--", b"\xff"]
    said = subprocess.check_output(command, cwd=installed.work, env=installed.environment)
    assert said == b"--help|--version|--json|--|\xff|"


def test_what_the_person_does_meanwhile_stays_and_a_run_can_be_undone_as_it_goes(installed):
    work = installed.work
    plan, notes = put(work / "plan.md", "one\ntwo\nthree\nfour\nfive\n"), put(work / "notes.md", "mine")
    script = f"exec 3>>log; echo a >&3; sed -i s/one/1/ plan.md; {waiting_for('go', 'echo b >&3; rm -r notes.md')}"
    with running(installed, f"echo begun; {script}", "--label", "tidy", stdout=subprocess.PIPE) as process:
        process.stdout.readline()  # Deskhand has started, however long that took.
        until((work / "go.begun").exists)
        plan.write_text(plan.read_text().replace("five", "5"))
        put(work / "new.md", "mine too")
        first = until(lambda: installed.json("history"))[0]
        installed.run("undo", first["transaction_id"], "--path", plan)
        assert plan.read_text() == "one\ntwo\nthree\nfour\n5\n"
        put(installed.home / "go")
        assert process.wait(30) == 0
    second, _, _ = installed.json("history")
    assert (second["client"], sorted(second["paths"])) == ("tidy", [str(work / "log"), str(notes)])
    installed.run("undo", second["transaction_id"])
    assert ((work / "log").read_text(), notes.read_text()) == ("a\n", "mine")
    installed.run("undo", "--session", second["session"])
    assert sorted(os.listdir(work)) == ["new.md", "notes.md", "plan.md"]


def test_a_pause_ends_a_change_and_a_child_that_is_left_behind_is_still_recorded(installed):
    later = f"until [ -e ../go ]; do sleep 0.02; done; touch second; exec {(sleeper := Sleeper())}"
    script = f"touch first; ({later}) >&- 2>&- &"
    assert run(installed, script)[2] == 0
    put(installed.home / "go")
    try:
        until(lambda: [change["state"] for change in installed.json("history")] == ["done", "done"], 60)
        assert sleeper.processes()
    finally:
        for process in until(sleeper.processes):
            process.kill()
    assert [change["paths"] for change in installed.json("history")] == [
        [str(installed.work / name)] for name in ("second", "first")
    ]


@both_ways
def test_the_program_and_its_history_outlive_a_crash_a_stop_and_a_start(installed, flags):
    installed.configure(supervisor={"enabled": False})
    names = ["before", "crashed", "restarted", "stopped"]
    for name in names:
        put(installed.work / name, name)
    before, pipe = snapshot(installed.work), subprocess.PIPE
    with running(
        installed, 'while read name; do rm "$name"; echo gone; done', *flags, stdin=pipe, stdout=pipe
    ) as process:

        def remove(name):
            print(name, file=process.stdin, flush=True)
            assert process.stdout.readline() == "gone\n"

        remove("before")
        os.kill(json.loads((installed.state / "daemon.json").read_text())["pid"], signal.SIGKILL)
        remove("crashed")
        installed.start()
        remove("restarted")
        until(lambda: sum(change["path_count"] for change in installed.json("history")) == 3)
        installed.run("stop")
        remove("stopped")
        process.stdin.close()
        assert process.wait(30) == 0
    installed.start()
    assert not os.listdir(installed.work)
    changes = installed.json("history")
    assert {change["client"] for change in changes} == {"sh"}
    installed.run("undo", "--session", changes[0]["session"])
    assert snapshot(installed.work) == before


@pytest.mark.needs("sandbox")
def test_the_sandbox_holds_it_to_the_workspaces_and_the_hosts_that_it_is_given(installed, site):
    installed.configure(hidden=["**/.env"])
    installed.environment |= {"SOME_TOKEN": "kept back", "OTHER_TOKEN": "given"}
    diary, page = put(installed.home / "diary", "my words"), site.serve("/", "a page")
    put(installed.work / ".env", "my keys")
    fetch = f"{sys.executable} -c 'import urllib.request as r; print(r.urlopen(\"{page}\").read())'"
    script = f"cat {diary} .env ~/.deskhand/control-token; echo > {diary}; echo $SOME_TOKEN $OTHER_TOKEN; {fetch}"
    assert run(installed, script, "--sandbox", "--env", "OTHER_TOKEN")[0] == "given\n"
    assert (diary.read_text(), site.seen) == ("my words", [])
    assert "a page" in run(installed, fetch, "--sandbox", "--host", f"127.0.0.1:{site.port}")[0]
    run(installed, "mkdir .vscode; echo planted > .vscode/tasks.json", "--sandbox")
    assert not (installed.work / ".vscode/tasks.json").exists()
    installed.configure(profile="trusted")  # Deskhand's own tools are no way out either.
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    reading = {"name": "read_file", "arguments": {"path": str(diary)}}
    lines = [{"id": 1, "method": "initialize", "params": hello}, {"id": 2, "method": "tools/call", "params": reading}]
    put(installed.work / "asked", "".join(json.dumps({"jsonrpc": "2.0"} | line) + "\n" for line in lines))
    asking = """cat asked; until grep -qs '"id":2' /tmp/said; do sleep 0.05; done"""
    script = f"({asking}) | {installed.command} mcp > /tmp/said; cat /tmp/said"
    assert "outside_workspace" in run(installed, script, "--sandbox")[0]


@pytest.mark.needs("sandbox")
def test_a_sandbox_of_its_own_works_and_is_recorded(installed):
    notes = put(installed.work / "notes.md", "mine")
    assert run(installed, 'bwrap --ro-bind / / --bind "$PWD" "$PWD" --unshare-user rm notes.md') == ("", "", 0)
    installed.run("undo", "--since", "1h")
    assert notes.read_text() == "mine"


def test_when_comparing_a_brief_program_is_undone_as_a_command_is(installed):
    notes = put(installed.configure(undo={"method": "compare"}).work / "notes.md", "mine")
    assert run(installed, "rm notes.md")[2] == 0
    (change,) = installed.json("history")
    installed.run("undo", change["transaction_id"])
    assert notes.read_text() == "mine"


def test_outside_a_workspace_it_offers_to_open_the_project(installed):
    put((project := installed.home / "project") / ".git/HEAD")
    (project / "src").mkdir()
    assert "is not a workspace" in installed.run("run", "--", "true", expect=2)
    assert "no such program" in installed.run("run", "--", "no-such-program", expect=127)
    with contextlib.closing(Terminal(installed, project / "src")) as terminal:
        terminal.type("$D run -- touch made\n", then="Open it to agents?")
        terminal.type("n\n", then="Nothing was run")
        terminal.type("$D run -- touch made; echo code$?\n", then="Open it to agents?")
        terminal.type("\n", then="code0")
    assert installed.json("history")[0]["paths"] == [str(project / "src/made")]
    assert str(project) in installed.json("status")["workspaces"]
