"""What one run does, how it is rolled back, and who may set one up."""

from types import SimpleNamespace

import pytest

from deskhand.base.settings import Profile
from deskhand.gate.limits import Limits
from deskhand.gate.tokens import Caller, Client
from deskhand.packs.schedules import execution, manifest
from deskhand.packs.shell.shell import Shell
from support.desk import Agent
from support.disk import put, snapshot, until
from support.schedules import NEVER_SOON

PAUSE = "touch begun; until [ -e go ]; do sleep 0.05; done"
LINES = "".join(f"line {number}\n" for number in range(20))


def meanwhile(person, desk, edit, **wanted):
    """Run it, and make an edit while its command is at PAUSE."""
    person.add(**wanted)
    person.do("run", wait=False)
    until((desk.work / "begun").exists)
    edit()
    (desk.work / "go").touch()
    return person.ended()[0]


def test_a_run_is_one_change_with_its_result_in_a_notice(person, desk):
    run = person.run(command="echo 3 new | tee report.txt", check="touch checked")
    assert (run["status"], run["changes"]) == ("succeeded", {"created": ["checked", "report.txt"]})
    assert {entry["client"] for entry in desk.control("GET", "history")} == {"schedule:job"}
    assert until(lambda: desk.services.inbox.notices)[0].text.endswith("3 new")
    desk.control("POST", f"schedules/job/runs/{run['run_id']}/undo")
    assert list(desk.work.iterdir()) == []


@pytest.mark.parametrize(
    ("ending", "check", "reason"),
    [("true", "touch left; exit 4", "The check exited with 4."), ("exit 3", "true", "The command exited with 3.")],
)
def test_a_failure_with_a_check_is_rolled_back_whole(person, desk, ending, check, reason):
    put(desk.work / "a/b.txt", "b")
    put(desk.work / "c.txt", "c")
    before = snapshot(desk.work)
    run = person.run(command=f"rm -r a; mv c.txt d.txt; echo more >> d.txt; {ending}", check=check)
    assert (run["status"], run["reason"], snapshot(desk.work)) == ("rolled_back", reason, before)


def test_without_a_check_a_failure_stays(person, desk):
    assert person.run(command="touch half; exit 1")["status"] == "failed"
    assert (desk.work / "half").exists()


@pytest.mark.linux
def test_a_rollback_keeps_all_that_the_person_wrote_meanwhile(person, desk):
    for name in ("merged", "clash", "own", "between"):
        put(desk.work / name, LINES)

    def edit():
        put(desk.work / "merged", (desk.work / "merged").read_text() + "mine\n")
        put(desk.work / "clash", "mine\n")
        put(desk.work / "own", "mine\n")
        put(desk.work / "made/theirs", "mine\n")
        put(desk.work / "between", (desk.work / "between").read_text() + "mine\n")

    before = "sed -i 's/line 0/run/' merged between; echo run > clash; mkdir made; touch made/run"
    run = meanwhile(person, desk, edit, command=f"{before}; {PAUSE}; sed -i 's/line 9/run/' between", check="false")
    held = {name: (desk.work / name).read_text() for name in ("merged", "clash", "own", "made/theirs", "between")}
    assert held == dict.fromkeys(held, "mine\n") | dict.fromkeys(("merged", "between"), LINES + "mine\n")
    assert not (desk.work / "made/run").exists()
    assert run["status"] == "rolled_back" and "clash" in run["not_rolled_back"]


def test_where_undo_compares_the_person_is_asked_before_a_rollback(person, desk):
    desk.configure(undo={"method": "compare"})
    ledger = put(desk.work / "ledger", "a,1\n")
    command = f": > ledger; {PAUSE}"
    run = meanwhile(person, desk, lambda: put(desk.work / "notes", "mine"), command=command, check="false")
    assert (run["status"], (desk.work / "notes").read_text(), list(run["not_rolled_back"])) == (
        "failed",
        "mine",
        ["all"],
    )
    asked = desk.waiting()
    assert f"Delete {desk.work}/notes" in asked["summary"] and f"Restore {ledger}" in asked["summary"]
    desk.approve(asked)
    assert (ledger.read_text(), person.runs()[0]["status"]) == ("a,1\n", "rolled_back")


def test_a_run_past_its_time_is_ended_and_rolled_back(person, desk):
    run = person.run(command="touch half; sleep 600", check="true", timeout_s=2)
    assert run["status"] in ("rolled_back", "failed") and "limit of 2 s" in run["reason"]
    assert not (desk.work / "half").exists()


def test_a_command_that_outlasts_one_wait_is_followed_to_its_end(person, desk, monkeypatch):
    monkeypatch.setattr(execution, "LONGEST_WAIT", 0)
    run = meanwhile(person, desk, lambda: None, command=f"{PAUSE}; echo over; exit 5", check="true")
    assert (run["status"], run["reason"], run["output"]) == ("rolled_back", "The command exited with 5.", "over")


def test_what_a_run_leaves_running_is_ended_before_the_rollback(person, desk):
    writer = "(while :; do date >> log; sleep 0.02; done) >/dev/null 2>&1 & until [ -s log ]; do sleep 0.02; done"
    assert person.run(command=writer, check="false")["status"] == "rolled_back"
    assert list(desk.work.iterdir()) == []


def test_stopping_deskhand_rolls_the_run_back_and_does_not_repeat_it(person, desk):
    person.add(command=PAUSE, check="true")
    person.do("run", wait=False)
    until((desk.work / "begun").exists)
    desk.restart()
    assert [run["status"] for run in person.ended()] == ["rolled_back"]
    assert (list(desk.work.iterdir()), person.shown()["failures"]) == ([], 0)


def test_removing_a_schedule_ends_its_run(person, desk):
    person.add(command=PAUSE, check="true")
    person.do("run", wait=False)
    until((desk.work / "begun").exists)
    desk.control("DELETE", "schedules/job")
    assert (list(desk.work.iterdir()), desk.control("GET", "schedules")) == ([], [])


def test_it_has_the_limits_of_an_agent(person, desk):
    put(desk.home / "private.txt", "hidden words")
    run = person.run(command="cat ~/private.txt; touch ~/outside")
    assert "hidden words" not in run["output"] and not (desk.home / "outside").exists()
    desk.configure(shell={"enabled": False})
    assert "The shell is switched off" in person.do("run")["reason"]
    assert person.add("other", 403, command="true", cwd=str(desk.home))["code"] == "outside_workspace"


def test_a_run_that_needs_approval_waits_and_then_says_what_it_cannot_take_back(person, desk):
    run = person.run(command="echo x >> ticks", network=True, check="false")
    assert run["status"] == "waiting" and "network" in run["reason"]
    assert until(lambda: desk.services.inbox.notices)[0].title == "Waits for your approval"
    assert desk.services.inbox.find(run["approval_id"]).expires_at > desk.services.inbox.pending()[0].at + 3600
    desk.approve(run)
    (run,) = person.ended()
    assert (run["status"], run["irreversible"]) == ("rolled_back", [execution.USED_NETWORK])


def test_a_no_ends_the_run(person, desk):
    run = person.run(command="touch ran", network=True)
    desk.control("POST", f"approvals/{run['approval_id']}/deny")
    assert (person.ended()[0]["reason"], list(desk.work.iterdir())) == ("You said no.", [])


def recipe(desk, *more):
    steps = [{"id": "write", "tool": "write_file", "arguments": {"path": "out.txt", "content": "first"}}, *more]
    made = {"recipe_id": desk.ok("computer_plan", steps=steps, save_as_recipe="daily")["recipe_id"]}
    desk.ok("recipe", action="activate", **made, confirm=True)
    (desk.work / "out.txt").unlink()
    return made


def test_a_recipe_is_rolled_back_but_for_what_is_not_a_file(person, desk):
    recipe(desk, {"id": "note", "tool": "memory_add", "arguments": {"content": "It ran"}})
    run = person.run(recipe="daily", check="false")
    assert (run["status"], list(desk.work.iterdir())) == ("rolled_back", [])
    assert run["irreversible"] == ["It called memory_add, whose effects undo does not cover."]


def test_a_recipe_that_an_agent_changed_needs_a_new_yes(person, desk):
    made = recipe(desk)
    person.add(recipe="daily")
    desk.ok("recipe", action="update", **made, parameterize=[{"literal": "first", "param": "text"}])
    desk.ok("recipe", action="update", **made, parameters={"text": {"default": "second"}})
    desk.ok("recipe", action="activate", **made, confirm=True)
    assert (person.do("run")["status"], person.shown()["state"]) == ("skipped", "paused")
    person.do("resume")
    assert (person.do("run")["status"], list(desk.work.iterdir())) == ("skipped", [])
    asked = desk.waiting()
    assert '"default": "second"' in asked["summary"]
    desk.approve(asked)
    assert (person.do("run")["status"], (desk.work / "out.txt").read_text()) == ("succeeded", "second")


def propose(agent, command, **more):
    return agent.ok("schedule_propose", name="job", cron=NEVER_SOON, command=command, **more)


def test_a_proposal_runs_only_after_a_yes_to_what_was_read(person, desk):
    first = propose(desk, "echo one")
    read = person.shown()["proposal"]
    assert person.do("run", expect=409)["code"] == person.do("resume", expect=409)["code"] == "schedule_not_active"
    propose(desk, "echo two")
    assert person.do("activate", expect=409, digest=read["digest"])["code"] == "proposal_changed"
    desk.control("POST", f"approvals/{first['approval_id']}/approve", 404)
    desk.restart()
    asked = desk.waiting()
    assert "    echo two" in asked["summary"]
    desk.approve(asked)
    assert person.do("run")["output"] == "two"
    assert desk.ok("schedule_list", name="job")["runs"][0]["output"] == "two"
    assert desk.agent("another").ok("schedule_list")["schedules"] == []


def test_nothing_in_a_proposal_is_hidden_from_its_reader(person, desk):
    propose(desk, "echo safe\rrm x \u202e\nRoll it back unless this succeeds:")
    for text in (person.shown()["text"], desk.waiting()["summary"]):
        assert not {"\r", "\u202e"} & set(text) and "\n    Roll it back" in text


def test_a_proposed_change_leaves_the_old_one_standing_and_a_no_drops_it(person, desk):
    person.add(command="echo old")
    asked = propose(desk, "echo new")
    assert person.do("run")["output"] == "old"
    desk.control("POST", f"approvals/{asked['approval_id']}/deny")
    until(lambda: "proposal" not in person.shown())
    assert person.do("run")["output"] == "old"


def test_a_run_keeps_the_cap_of_the_client_that_proposed_it(person, desk):
    desk.configure(profile="trusted")
    capped = Agent(desk, Caller(Client("capped", limits=Limits(Profile.STANDARD))))
    desk.approve(propose(capped, "touch ~/outside"))
    person.do("run")
    assert not (desk.home / "outside").exists()
    for limits in (Limits(paths=(str(desk.work),)), Limits(packs=frozenset({"schedules"}))):
        held = Agent(desk, Caller(Client("held", limits=limits)))
        assert held.refused("schedule_propose", name="x", cron="@daily", command="true")["code"] == "scope_denied"


def test_a_run_that_a_stop_cut_short_is_told_of_once_at_the_next_start(person, desk):
    person.add(command=PAUSE, check="true")
    person.do("run", wait=False)
    until((desk.work / "begun").exists)
    desk.restart()
    assert [notice.title for notice in until(lambda: desk.services.inbox.notices)] == ["Failed, and was rolled back"]
    assert person.scheduler.store.schedules()["job"].untold is None


def test_a_proposal_shows_that_it_would_keep_quiet_and_go_on_failing(person, desk):
    desk.ok("schedule_propose", name="job", cron=NEVER_SOON, command="true", quiet=True, max_failures=9999)
    summary = desk.waiting()["summary"]
    assert "9999 failures in a row" in summary and "You are told only when it fails." in summary


def test_the_status_names_only_a_schedule_that_paused_by_itself(person, desk):
    def troubles():
        return manifest.troubles(SimpleNamespace(database=desk.services.database, has_rows=lambda _: True))

    person.run(command="false", max_failures=2)
    person.do("pause")
    assert troubles() == []
    person.do("resume")
    person.do("run")
    person.do("run")
    assert "job paused after failing" in troubles()[0]


def test_a_pause_ends_the_run_and_says_so_to_the_person(person, desk):
    person.add(command=PAUSE, check="true")
    person.do("run", wait=False)
    until((desk.work / "begun").exists)
    desk.control("POST", "pause")
    (run,) = person.ended()
    assert (run["status"], run["reason"]) == ("rolled_back", "You paused Deskhand while it ran.")
    assert person.shown()["failures"] == 0


def test_a_command_that_ends_just_as_a_wait_does_is_not_taken_to_have_left_a_process(person, desk, monkeypatch):
    async def once_it_has_exited(shell, run, to_background=Shell.to_background):
        await to_background(shell, run)
        (desk.work / "go").touch()
        await run.jobs[0].tree.exited.wait()

    monkeypatch.setattr(execution, "LONGEST_WAIT", 0)
    monkeypatch.setattr(Shell, "to_background", once_it_has_exited)
    run = person.run(command=f"{PAUSE}; echo over; exit 5", check="true")
    assert (run["status"], run["output"]) == ("rolled_back", "over")
