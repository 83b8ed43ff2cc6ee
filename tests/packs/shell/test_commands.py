import re

import pytest

from deskhand.processes import environment
from support.disk import Sleeper, put, until


def stubborn(sleeper):
    """Three sleepers: one ignores TERM, one leaves the session and loses its parent, and one is waited for."""
    detach = "perl -MPOSIX -e 'fork and exit; setsid; exec @ARGV'"
    return f"(trap '' TERM; exec {sleeper}) & {detach} {sleeper} >/dev/null 2>&1; echo begun; {sleeper}; true"


def test_the_first_reply_has_the_exit_code_and_both_streams(shell):
    done = shell.ok("run_command", command="echo out; echo err >&2; exit 3")
    assert (done["ok"], done["exit_code"], done["stdout"], done["stderr"]) == (False, 3, "out\n", "err\n")
    assert "job_id" not in done and "transaction_id" not in done


def test_stdin_is_empty_unless_given(shell):
    assert shell.ok("run_command", command="cat")["stdout"] == ""
    assert shell.ok("run_command", command="wc -c", stdin="é" * 200_000)["stdout"].strip() == "400000"


@pytest.mark.needs("git")
def test_an_editor_is_not_waited_for_unless_the_command_names_one(shell, monkeypatch):
    monkeypatch.delenv("GIT_EDITOR", raising=False)
    monkeypatch.setenv("VISUAL", "sleep 600 #")
    commit = "git -c user.name=A -c user.email=a@example.com {} commit --allow-empty"
    done = shell.ok("run_command", command=f"git init -q && {commit.format('')}", wait_s=20)
    assert done["exit_code"] == 1 and "-m" in done["stderr"]
    assert shell.ok("run_command", command=commit.format("-c core.editor='echo Words >'"))["ok"]


def test_cwd_and_variables_are_data(shell):
    (folder := shell.work / "a 'b' $c").mkdir()
    done = shell.ok("run_command", command='pwd; printf %s "$V"', cwd=folder.name, env={"V": "$(id) 'x'"})
    assert done["stdout"] == f"{folder}\n$(id) 'x'"


def test_the_login_shells_path_is_read_once_and_its_chatter_is_not(shell):
    put(shell.home / "tools/bin/greet", "#!/bin/sh\necho hello\n", 0o755)
    put(shell.home / ".bash_profile", "echo Welcome; echo x >> ~/logins; export PATH=~/tools/bin:$PATH\n")
    assert [shell.ok("run_command", command="greet")["stdout"] for _ in range(2)] == ["hello\n"] * 2
    assert (shell.home / "logins").read_text() == "x\n"


def test_a_login_shell_that_hangs_is_given_up_on(trusted, monkeypatch):
    monkeypatch.setattr(environment, "LOGIN_SECONDS", 0.3)
    put(trusted.home / ".bash_profile", f"{(sleeper := Sleeper())}\n")
    assert trusted.ok("run_command", command="echo hi")["stdout"] == "hi\n"
    assert sleeper.processes() == []


def test_deskhands_own_secrets_are_not_in_the_environment(shell, monkeypatch):
    monkeypatch.setenv("MCP_API_KEY", "marker")
    monkeypatch.setenv("DESKHAND_TOKEN", "marker")
    monkeypatch.setenv("PROJECT", "kept")
    printed = shell.ok("run_command", command="env")["stdout"]
    assert "PROJECT=kept" in printed and "marker" not in printed


def test_colour_that_was_forced_for_a_clients_terminal_is_not_forced_on_commands(trusted, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert trusted.ok("run_command", command='echo "${FORCE_COLOR-plain}"')["stdout"] == "plain\n"


def test_long_output_keeps_its_start_and_end_and_the_rest_is_read_by_handle(trusted):
    reply = trusted.begin("run_command", command="seq 30000").result()
    done = reply.data
    assert len(reply.text) <= 32 * 1024 and done["truncated"] and done["stdout"].endswith("\n30000\n")
    text, offset = re.match(r"(.*\n)\[[\d,]+ bytes left out.*since_offset=(\d+)]", done["stdout"], re.DOTALL).groups()
    page = {"truncated": True, "next_offset": int(offset)}
    while page.get("truncated"):
        page = trusted.ok("get_job_output", job_id=done["job_id"], stream="stdout", since_offset=page["next_offset"])
        text += page["stdout"]
    assert text == "".join(f"{n}\n" for n in range(1, 30001))


def test_a_stream_is_kept_to_16_mb(trusted):
    done = trusted.ok("run_command", command="echo first; yes | head -c 40000000; echo last")
    assert done["stdout"].startswith("first\n") and done["stdout"].endswith("y\nlast\n")
    assert sum(file.stat().st_size for file in (trusted.state / "jobs").iterdir()) < 16 * 1024**2 + 100
    middle = trusted.ok("get_job_output", job_id=done["job_id"], since_offset=20_000_000)
    assert "bytes are not kept" in middle["stdout"]


def test_bytes_that_are_not_text_break_nothing(trusted):
    assert trusted.ok("run_command", command=r"printf 'a\377\000b'")["stdout"] == "a\ufffd\0b"
    assert len(trusted.begin("run_command", command="head -c 300000 /dev/zero").result().text) <= 32 * 1024


@pytest.mark.needs("perl")
def test_a_timeout_ends_the_whole_tree(shell):
    call = shell.begin("run_command", command=stubborn(sleeper := Sleeper()), timeout_s=1.5)
    until(lambda: len(sleeper.processes()) == 3)
    done = call.result(30).data
    assert (done["ok"], done["timed_out"], done["stdout"], sleeper.processes()) == (False, True, "begun\n", [])


@pytest.mark.needs("perl")
def test_a_cancel_ends_the_whole_tree(shell):
    call = shell.begin("run_command", command=stubborn(sleeper := Sleeper()))
    until(lambda: len(sleeper.processes()) == 3)
    call.cancel()
    until(lambda: not sleeper.processes())


def test_a_command_that_outlasts_the_call_goes_on_as_a_job(shell):
    begun = shell.ok("run_command", command="until [ -e go ]; do sleep 0.02; done; echo done", wait_s=0.1)
    assert begun["status"] == "running" and "exit_code" not in begun
    shell.ok("write_file", path="go", content="")
    (job,) = shell.ok("wait_jobs", job_ids=[begun["job_id"]], return_output=True)["jobs"]
    assert (job["status"], job["stdout"]) == ("completed", "done\n")


def test_a_child_left_running_becomes_a_job(shell):
    done = shell.ok("run_command", command=f"nohup {(sleeper := Sleeper())} >/dev/null 2>&1 & echo started")
    assert (done["exit_code"], done["stdout"], done["status"]) == (0, "started\n", "running")
    until(sleeper.processes)
    assert shell.ok("stop_job", job_id=done["job_id"])["status"] == "killed"
    assert sleeper.processes() == []


def test_parallel_commands_run_together_and_answer_in_order(shell):
    commands = ["until [ -e b ]; do sleep 0.02; done; echo first", "touch b; echo second; false"]
    done = shell.ok("run_commands_parallel", commands=commands)
    assert [(result["stdout"], result["exit_code"]) for result in done["results"]] == [("first\n", 0), ("second\n", 1)]
    assert not done["ok"] and done["changes"] == {"created": ["b"]}
