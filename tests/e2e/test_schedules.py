"""Schedules through the real command and the dashboard."""

import psutil
import pytest
from playwright.sync_api import expect

from deskhand import daemon_connect
from deskhand.base.database import Database
from support.dashboard import dashboard, open_page, serious_faults
from support.disk import put, until

pytestmark = pytest.mark.slow


def statuses(installed, name):
    return [run["status"] for run in installed.json("schedule", "runs", name)]


@pytest.mark.linux
def test_a_kill_repeats_no_run_and_its_rollback_keeps_later_edits(installed):
    work, command = installed.work, "echo half >> ledger; touch one; sleep 600"
    ledger = put(work / "ledger", "a,1\n")
    (work / "inbox").mkdir()
    installed.configure(shell={"enabled": True}, supervisor={"enabled": False})
    installed.run("schedule", "add", "file", "--on-file", "inbox/*", "--command", command, "--check", "true")
    installed.run("schedule", "add", "timed", "--cron", "0 3 1 1 *", "--command", "echo x >> ticks; sleep 600")
    installed.run("stop")
    # Its clock is put back, so that a time was missed.
    database = Database(installed.state / "deskhand.db")
    database.run("UPDATE schedules SET body = json_set(body, '$.covered_until', 1e9)")
    database.close()
    put(work / "inbox/a.txt", "x")
    daemon = psutil.Process(installed.start()["pid"])
    until(lambda: (work / "one").exists() and (work / "ticks").exists() and (work / "ticks").read_text(), 60)
    daemon.kill()
    until(lambda: not daemon_connect.is_running(str(installed.state)))
    put(work / "notes", "mine")
    installed.start()
    until(lambda: (statuses(installed, "file"), statuses(installed, "timed")) == (["rolled_back"], ["failed"]), 60)
    assert (ledger.read_text(), (work / "notes").read_text(), (work / "ticks").read_text()) == ("a,1\n", "mine", "x\n")
    assert "not repeated" in installed.run("schedule", "runs", "timed") and not (work / "one").exists()


def test_a_proposal_is_activated_and_its_run_reviewed_on_the_page(browser, installed):
    put(installed.work / "ledger.csv", "a,1\n")
    installed.configure(shell={"enabled": True})
    wanted = {"name": "tidy", "cron": "0 3 29 2 *", "command": "echo '<b>b,2</b>' >> ledger.csv"}
    installed.agent().ok("schedule_propose", **wanted)
    assert "only proposed" in installed.run("schedule", "run", "tidy", expect=2)
    assert "--digest" in installed.run("schedule", "activate", "tidy", expect=2)
    with dashboard(browser, installed) as page:
        open_page(page, "Schedules")
        expect(page.get_by_role("group", name="What is proposed for tidy")).to_contain_text(wanted["command"])
        page.get_by_role("button", name="Activate tidy").click()
        page.get_by_role("button", name="Open tidy").click()
        assert "succeeded" in installed.run("schedule", "run", "tidy")
        page.get_by_role("button", name="Open the run of").click()
        expect(page.locator("ins")).to_have_text("+<b>b,2</b>")
        assert serious_faults(page) == []
        page.get_by_role("button", name="Undo this run").click()
        page.get_by_role("dialog").get_by_role("button", name="Undo").click()
        until(lambda: (installed.work / "ledger.csv").read_text() == "a,1\n")


def test_the_list_of_runs_says_what_was_undone_and_what_stayed(installed):
    installed.configure(shell={"enabled": True})
    add = ("schedule", "add", "job", "--cron", "0 0 29 2 *", "--command", "echo run | tee one two")
    assert "up to 12h" in installed.run(*add, "--timeout", "13h", expect=2)
    installed.run(*add)
    run = installed.json("schedule", "run", "job")
    put(installed.work / "two", "mine")
    installed.run("schedule", "undo", "job", run["run_id"])
    assert "You undid it. Some of its changes were not taken back." in installed.run("schedule", "runs", "job")
