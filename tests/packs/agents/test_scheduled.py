"""A schedule whose work is a delegated agent's."""

from support.agents import call, do, say, sh
from support.disk import put, snapshot, until
from support.schedules import Person


def test_its_answer_is_the_result_and_nobody_is_asked(desk):
    run = Person(desk).run(prompt=do(say("Three files changed.")))
    assert (run["status"], run["output"]) == ("succeeded", "Three files changed.")
    assert until(lambda: [one for one in desk.services.inbox.notices if one.text == "Three files changed."])


def test_a_failed_check_takes_back_what_it_did_by_its_shell_and_by_tools(desk):
    put(desk.work / "kept.txt", "old")
    before = snapshot(desk.work)
    work = do(sh("echo new > kept.txt"), call("write_file", path="made.txt", content="x"))
    run = Person(desk).run(prompt=work, check="false")
    assert (run["status"], run["changes"]) == ("rolled_back", {"created": ["made.txt"], "changed": ["kept.txt"]})
    assert snapshot(desk.work) == before


def test_stopping_the_run_or_deskhand_ends_the_agent(desk):
    (person := Person(desk)).add(prompt=do(sh("touch begun; sleep 600")), check="true")
    for count, end in enumerate((lambda: person.do("stop"), desk.restart), 1):
        person.do("run", wait=False)
        until((desk.work / "begun").exists)
        until(lambda: "agent_id" in person.runs()[0])
        end()
        assert person.ended(count)[0]["status"] == "rolled_back" and not (desk.work / "begun").exists()
        assert all(agent.status.finished for agent in desk.service.agents.values())
