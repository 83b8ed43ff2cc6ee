import contextlib
import subprocess
import time

import pytest

from deskhand.base.database import Database
from deskhand.packs.shell import records
from deskhand.packs.shell.settings import JobSettings
from support.disk import Sleeper, until


def start(desk, command, **options):
    return desk.ok("start_background_job", command=str(command), **options)["job_id"]


def test_a_job_that_ends_at_once_keeps_its_output_and_code_across_a_restart(shell):
    job_id = start(shell, "echo a; echo b; echo c >&2; exit 7")
    assert not shell.ok("wait_jobs", job_ids=[job_id])["ok"]
    shell.restart()
    done = shell.ok("get_job_output", job_id=job_id, tail_lines=1)
    assert (done["status"], done["exit_code"], done["stdout"], done["stderr"]) == ("failed", 7, "b\n", "c\n")


def test_a_prompt_on_a_terminal_is_waited_for_and_answered(shell):
    job_id = start(shell, "test -t 0 && read -p 'Name? ' name </dev/tty && echo hello $name", tty=True)
    assert shell.ok("get_job_output", job_id=job_id, wait_for=r"Name\? ")["matched"]
    sent = shell.ok("send_job_input", job_id=job_id, text="world\n")
    answer = shell.ok("get_job_output", job_id=job_id, since_offset=sent["next_offset"], wait_for="hello.*\n")
    assert answer["stdout"] == "world\nhello world\n"


def test_control_c_reaches_the_command_on_its_terminal(shell):
    job_id = start(shell, "trap 'echo caught; exit 0' INT; echo ready; while :; do sleep 0.05; done", tty=True)
    shell.ok("get_job_output", job_id=job_id, wait_for="ready")
    shell.ok("send_job_input", job_id=job_id, text="\x03")
    (job,) = shell.ok("wait_jobs", job_ids=[job_id], return_output=True)["jobs"]
    assert job["status"] == "completed" and "caught" in job["stdout"]


@pytest.mark.parametrize("tty", [False, True])
def test_input_can_be_ended(trusted, tty):
    job_id = start(trusted, "tr a-z A-Z", tty=tty)
    trusted.ok("send_job_input", job_id=job_id, text="quiet", eof=True)
    assert trusted.ok("wait_jobs", job_ids=[job_id], return_output=True)["jobs"][0]["stdout"].endswith("QUIET")
    assert trusted.refused("send_job_input", job_id=job_id, text="more")["code"] == "input_closed"


def test_a_wait_that_runs_out_says_so_and_leaves_the_job_running(trusted):
    job_id = start(trusted, Sleeper())
    assert trusted.ok("get_job_output", job_id=job_id, wait_for="never", timeout_s=0.1)["matched"] is False
    waited = trusted.ok("wait_jobs", job_ids=[job_id], timeout_s=0.1)
    assert (waited["ok"], waited["timed_out"], waited["jobs"][0]["status"]) == (False, True, "running")


@pytest.mark.parametrize(("limit", "status"), [("timeout_s", "timeout"), ("no_output_timeout_s", "stalled")])
def test_a_job_is_ended_at_its_limit(trusted, limit, status):
    job_id = start(trusted, Sleeper(), **{limit: 0.2})
    assert trusted.ok("wait_jobs", job_ids=[job_id])["jobs"][0]["status"] == status


def test_a_job_is_deleted_only_once_it_has_ended(trusted):
    job_id = start(trusted, Sleeper())
    assert [job["job_id"] for job in trusted.ok("list_jobs", status_filter="running")["jobs"]] == [job_id]
    assert trusted.refused("delete_job", job_id=job_id)["code"] == "job_running"
    trusted.ok("stop_job", job_id=job_id, signal="SIGKILL")
    trusted.ok("delete_job", job_id=job_id)
    assert trusted.refused("get_job_status", job_id=job_id)["code"] == "job_not_found"
    assert list((trusted.state / "jobs").iterdir()) == []


@pytest.mark.parametrize(
    ("count", "age", "size", "kept"), [(205, 0, 0, 200), (3, 8 * 86_400, 0, 0), (40, 0, 32 * 1024**2, 32)]
)
def test_finished_jobs_expire_by_count_age_and_size(home, count, age, size, kept):
    with contextlib.closing(Database(home / "test.db")) as database:
        jobs, facts = records.JobRecords(database, home), {"client": "", "command": "", "cwd": "", "sandboxed": False}
        jobs.save(records.JobRecord(job_id="running", started_at=0, **facts))
        for number in range(count):
            at = time.time() - age - number
            ended = {"status": "completed", "started_at": at, "ended_at": at, "output_bytes": size}
            jobs.save(records.JobRecord(job_id=str(number), **ended, **facts))
        jobs.expire(JobSettings())
        assert [job.job_id for job in jobs.newest()] == [*map(str, range(kept)), "running"]


@pytest.mark.needs("sandbox")
def test_below_trusted_only_a_jobs_processes_are_killed(sandboxed):
    job_id = start(sandboxed, sleeper := Sleeper())
    pid = until(sleeper.processes)[0].pid
    listed = sandboxed.ok("process_list", filter=str(sleeper))["processes"]
    assert {"pid": pid, "job_id": job_id}.items() <= next(p for p in listed if p["pid"] == pid).items()
    assert sandboxed.ok("kill_process", pid=pid)["ended"]
    with subprocess.Popen(str(Sleeper()).split()) as other:
        assert sandboxed.refused("kill_process", pid=other.pid)["code"] == "profile_denied"
        assert sandboxed.configure(profile="trusted").ok("kill_process", pid=other.pid)["ended"]


def test_a_secret_in_a_command_line_is_masked_in_the_lists(trusted):
    start(trusted, f"{(sleeper := Sleeper())}; : --password=correct9horse")
    until(sleeper.processes)
    for listed in (trusted.ok("list_jobs"), trusted.ok("process_list", filter=str(sleeper))):
        assert "--password=[secret]" in str(listed) and "horse" not in str(listed)


def test_a_pause_uses_up_no_timeout(trusted):
    job = trusted.ok("start_background_job", command="touch begun; read line", timeout_s=2)
    until((trusted.work / "begun").exists)
    trusted.control("POST", "pause")
    time.sleep(2.2)
    trusted.control("POST", "resume")
    trusted.ok("send_job_input", job_id=job["job_id"], text="\n")
    assert trusted.ok("wait_jobs", job_ids=[job["job_id"]])["jobs"][0]["status"] == "completed"


def test_output_is_kept_to_its_setting_and_reads_the_same_after_that_changes(trusted):
    job_id = start(trusted.configure(jobs={"stream_bytes": 2000}), "seq 5000")
    trusted.ok("wait_jobs", job_ids=[job_id])
    assert (trusted.state / "jobs" / f"{job_id}.stdout").stat().st_size < 2100
    first = trusted.ok("get_job_output", job_id=job_id)["stdout"]
    assert first.startswith("1\n2\n") and first.endswith("4999\n5000\n") and "2500" not in first
    assert trusted.configure(jobs={}).ok("get_job_output", job_id=job_id)["stdout"] == first
