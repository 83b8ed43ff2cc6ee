from pathlib import Path

import pytest

from deskhand.packs.agents.running.prompts import verdict
from support.agents import do, git, say, sh, turns
from support.disk import put, until

pytestmark = [pytest.mark.needs("sandbox", "git"), pytest.mark.slow]
WRITES = {"access_mode": "workspace_write"}
APPROVE, REVISE = say("Good.\n**VERDICT: APPROVE**"), say("Add a full stop.\nVERDICT: REVISE")


def task(name, *steps, **options):
    return {"id": name, "prompt": do(*steps, say(name)), **options}


def statuses(ended):
    return {name: task["status"] for name, task in ended["tasks"].items()}


def test_patches_are_carried_forward_from_one_pinned_base_and_applied_together(desk, boss, repo):
    tasks = [
        task("last", sh("cat a b c notes.md > all"), depends_on=["b", "c"]),
        task("a", sh("echo a > a")),
        task("b", sh("echo b > b; ls c"), depends_on=["a"]),
        task("c", sh("echo c > c; echo more >> a"), depends_on=["a"]),
    ]
    team = boss.ok("spawn_agents", tasks=tasks, **WRITES)["team_id"]
    put(repo / "notes.md", "Later.\n")
    git(repo, "commit", "-qam", "Later")
    ended = boss.wait_team(team)
    assert ended["success"] and "No such file" in ended["tasks"]["b"]["result"] and "conflicts" not in ended["team"]
    assert len({each["worktree"]["path"] for each in ended["agents"]}) == 4
    applied = desk.control("POST", f"agents/{team}/apply")
    assert (
        applied["files"] == ["a", "all", "b", "c"] and (repo / "all").read_text() == "a\nmore\nb\nc\nLeave on Friday.\n"
    )
    boss.act("despawn", team)
    assert desk.ok("list_agents")["agents"] == []


def chain(boss, *scripts):
    """Tasks that each build on the one before. Gives the team's id, and theirs."""
    tasks = [task(f"t{at}", sh(script), depends_on=[f"t{at - 1}"][:at]) for at, script in enumerate(scripts)]
    ended = boss.team(tasks, **WRITES)
    return ended["team_id"], *(ended["tasks"][each["id"]]["agent_id"] for each in tasks)


@pytest.mark.parametrize("applied", [0, -1], ids=["the team", "the last task"])
def test_discarded_work_does_not_come_in_with_what_built_on_it(desk, boss, repo, applied):
    ids = chain(boss, "echo a > a; echo Never. > notes.md", "echo b > b")
    boss.act("discard", ids[1])
    put(repo / "notes.md", "Mine.\n")
    assert "Never" not in desk.control("GET", f"agents/{ids[applied]}/diff")["diff"]
    for _ in range(2):
        assert desk.control("POST", f"agents/{ids[applied]}/apply")["files"] == ["b"]
    assert not (repo / "a").exists() and (repo / "notes.md").read_text() == "Mine.\n"


def test_work_that_needs_what_was_discarded_is_refused(desk, boss, repo):
    team, first, last = chain(boss, "echo a > a", "echo more >> a; echo b > b")
    boss.act("discard", first)
    for name in (team, last):
        assert "discarded" in desk.control("POST", f"agents/{name}/apply", 409)["message"]
    assert desk.control("POST", f"agents/{first}/apply", 400)["code"] == "nothing_to_apply"
    assert not git(repo, "status", "--short")


def test_work_that_was_applied_before_it_was_discarded_stays(desk, boss, repo):
    team, first, *_ = chain(boss, "echo a > a", "echo b > b", "echo c > c")
    desk.control("POST", f"agents/{first}/apply")
    boss.act("discard", first)
    desk.control("POST", f"agents/{team}/apply")
    assert git(repo, "status", "--short").split()[1::2] == ["a", "b", "c"]


@pytest.mark.parametrize(("path", "state"), [("later", "applied"), ("b", "unapplied")])
def test_a_dependency_that_changed_afterwards_counts_as_applied_only_if_that_was(desk, boss, repo, path, state):
    _, first, last = chain(boss, "echo a > a", "echo b > b")
    put(Path(boss.get(first)["worktree"]["path"], path), "Afterwards.\n")
    desk.control("POST", f"agents/{last}/apply")
    assert (repo / "a").exists() and (repo / "b").read_text() == "b\n" and (repo / path).exists()
    assert boss.get(first)["worktree"]["state"] == state


def test_a_reviewer_sends_work_back_and_what_depends_on_it_waits_for_approval(desk, boss, repo):
    tasks = [
        {"id": "code", "prompt": turns([sh("printf Monday > notes.md")], [sh("printf . >> notes.md"), ["echo"]])},
        {"id": "review", "review_of": "code", "prompt": turns([REVISE], [sh("cat notes.md"), ["echo"], APPROVE])},
        task("after", sh("cp notes.md copy"), depends_on=["code"]),
    ]
    ended = boss.team(tasks, **WRITES)
    assert ended["success"] and "> Add a full stop." in ended["tasks"]["code"]["result"]
    review = ended["tasks"]["review"]
    assert review["verdict"] == "approve" and review["result"].startswith("Monday.") and "+Monday." in review["result"]
    desk.control("POST", f"agents/{ended['tasks']['after']['agent_id']}/apply")
    assert (repo / "copy").read_text() == (repo / "notes.md").read_text() == "Monday."


@pytest.mark.parametrize(
    ("review", "wanted"),
    [(REVISE, ["quality_failed", "completed", "skipped"]), (say("Looks fine."), ["completed", "failed", "skipped"])],
)
def test_work_that_is_never_approved_is_no_success(desk, boss, review, wanted):
    tasks = [
        task("code"),
        {"id": "review", "review_of": "code", "prompt": do(review)},
        task("after", depends_on=["code"]),
    ]
    ended = boss.team(tasks, max_revisions=1)
    assert list(statuses(ended).values()) == wanted and (ended["outcome"], ended["success_count"]) == ("failed", 0)
    assert boss.get(ended["tasks"]["code"]["agent_id"])["revisions"] == (review is REVISE)


@pytest.mark.parametrize(
    "tasks",
    [
        [task("a", depends_on=["b"]), task("b", depends_on=["a"])],
        [task("a", depends_on=["a"])],
        [task("a", depends_on=["nobody"])],
        [task("a"), task("a")],
        [task("a"), task("b", review_of="a"), task("c", review_of="b")],
        [task("a"), task("b", depends_on=["a"]), task("review", review_of="a", depends_on=["b"])],
    ],
)
def test_a_graph_that_could_never_finish_is_refused(desk, tasks):
    assert desk.refused("spawn_agents", tasks=tasks)["code"] == "invalid_graph"


def test_completion_is_kept_apart_from_success(desk, boss):
    tasks = [task("good"), task("bad", ["fail", "no"]), task("slow", ["until", "go"], ["fail", "no"])]
    team = boss.ok("spawn_agents", tasks=tasks)["team_id"]

    def wait(mode, **options):
        waited = boss.wait_team(team, mode=mode, **options)
        return [waited[name] for name in ("condition_met", "success", "timed_out", "quorum_possible", "outcome")]

    assert wait("any") == [True, True, False, True, "running"]
    assert wait("majority", timeout_s=0) == [False, False, True, True, "running"]
    put(desk.work / "go")
    assert wait("majority") == [False, False, False, False, "partial_failure"]
    assert wait("all") == [True, False, False, False, "partial_failure"]


@pytest.mark.parametrize("budget", [{"admission_tool_call_budget": 1}, {"team_timeout_s": 1}])
def test_a_budget_stops_admissions_and_lets_what_runs_finish(desk, boss, budget):
    tasks = [task("first", sh(":"), ["until", "go"]), task("second")]
    team = boss.ok("spawn_agents", tasks=tasks, max_parallel=1, **budget)["team_id"]
    until(lambda: desk.ok("list_agents", status_filter="budget_exhausted")["agents"], 60)
    put(desk.work / "go")
    assert statuses(boss.wait_team(team)) == {"first": "completed", "second": "budget_exhausted"}


def test_a_token_budget_needs_a_provider_that_counts(desk):
    assert desk.refused("spawn_agents", tasks=[task("a")], admission_token_budget=9)["code"] == "usage_not_reported"


def test_the_team_shares_its_retries_and_can_be_retried_whole(boss):
    flaky = [{"id": name, "prompt": turns([["fail", f"503 {name}"]], [say("ok")])} for name in "ab"]
    ended = boss.team([*flaky, task("after", depends_on=["a", "b"])], max_team_retries=1)
    assert sorted(statuses(ended).values()) == ["completed", "failed", "skipped"]
    boss.act("retry", ended["team_id"])
    assert boss.wait_team(ended["team_id"])["success"]


@pytest.mark.parametrize(
    ("policy", "success", "applies"), [("advisory", True, 409), ("review", True, 409), ("fail", False, 200)]
)
def test_tasks_that_change_one_file_side_by_side_are_reported(desk, boss, repo, policy, success, applies):
    ended = boss.team([task(name, sh(f"echo {name} > notes.md")) for name in "ab"], conflict_policy=policy, **WRITES)
    assert ended["team"]["conflicts"] == [{"tasks": ["a", "b"], "files": ["notes.md"]}] and ended["success"] is success
    assert ended["team"].get("needs_review", False) is (policy == "review")
    desk.control("POST", f"agents/{ended['team_id']}/apply", applies)


def test_patches_that_do_not_fit_together_fail_what_depends_on_them(boss, repo):
    tasks = [*(task(name, sh(f"echo {name} > notes.md")) for name in "ab"), task("both", depends_on=["a", "b"])]
    assert boss.team(tasks, **WRITES)["tasks"]["both"]["error"]["code"] == "dependency_conflict"


def test_teams_share_the_limits_and_a_blocked_task_holds_no_other_up(desk, boss):
    desk.agents(provider_limits=["scripted=2"])
    clipboard = {"resources": [{"kind": "clipboard"}]}
    first = boss.ok("spawn_agents", tasks=[task("holder", ["hang"], **clipboard)])["team_id"]
    tasks = [task("blocked", **clipboard), task("passes", ["hang"]), task("third"), task("other", provider="second")]
    second = boss.ok("spawn_agents", tasks=tasks)["team_id"]
    waiting = boss.wait_team(second, mode="any")
    assert statuses(waiting) == {"blocked": "queued", "passes": "running", "third": "queued", "other": "completed"}
    assert waiting["tasks"]["blocked"]["queue"] == {"position": 1, "reason": "resource_claimed"}
    assert waiting["tasks"]["third"]["queue"] == {"position": 2, "reason": "provider_limit"}
    desk.agents(queue_limit=2)
    for tool, arguments in ("spawn_agent", {"prompt": "Go."}), ("spawn_agents", {"tasks": [task("one")]}):
        refusal = desk.refused(tool, **arguments)
        assert refusal["code"] == "admission_queue_full" and "agents.queue_limit" in refusal["message"]
    message = {"action": "message", "agent_id": waiting["tasks"]["passes"]["agent_id"], "message": "Also this."}
    for _ in range(5):  # A message to one that is under way needs no place in the queue.
        boss.ok("agent_action", **message)
    assert desk.refused("agent_action", **message)["code"] == "message_queue_full" and len(desk.service.agents) == 5
    boss.act("cancel", first)
    assert boss.wait_team(second, mode="majority")["success"] and boss.wait_team(first)["outcome"] == "cancelled"


def test_a_file_that_changes_while_its_agent_waits_keeps_it_from_starting(desk, boss):
    put(desk.work / "plan.md", "one")
    claim = {"kind": "file", "id": "plan.md", "expected_revision": desk.ok("read_file", path="plan.md")["revision"]}
    writer = boss.spawn(do(["until", "go"], sh("echo two > plan.md")))
    late = boss.spawn(do(sh("touch ran")), resources=[claim])
    put(desk.work / "go")
    assert boss.wait(writer)["status"] == "completed" and boss.wait(late)["error"]["code"] == "file_revision_conflict"
    assert not (desk.work / "ran").exists()
    assert desk.refused("spawn_agent", prompt="Go.", resources=[claim])["code"] == "file_revision_conflict"


@pytest.mark.parametrize(
    ("review", "approves"),
    [
        ("The edge cases hold. VERDICT: APPROVE", True),
        ("Good.\r\n## Final verdict: __Approved__ ✅\r\n", True),
        ("VERDICT: REVISE - the year is lost.", False),
        ("> VERDICT: REVISE\nThat is mended.\n\n**Verdict:**\nAPPROVE", True),
        ("VERDICT: APPROVE once the year is kept", None),
        ("I cannot give VERDICT: APPROVE", None),
    ],
)
def test_a_verdict_is_read_as_models_write_it(review, approves):
    assert verdict(review) is approves


def test_a_teams_work_that_did_not_succeed_is_named_and_not_said_to_be_gone(desk, boss, repo):
    bad = task("bad", sh("touch bad"), ["fail", "odd"])
    failed = boss.team([bad], **WRITES)
    refusal = desk.control("POST", f"agents/{failed['team_id']}/apply", 400)
    assert f"deskhand agent apply {failed['tasks']['bad']['agent_id']}" in refusal["message"]
    mixed = boss.team([bad, task("good", sh("touch good"))], **WRITES)
    applied = desk.control("POST", f"agents/{mixed['team_id']}/apply")
    assert (applied["files"], applied["unapplied"]) == (["good"], [mixed["tasks"]["bad"]["agent_id"]])


def test_work_that_was_turned_down_is_resumed_with_its_review(boss):
    tasks = [
        {"id": "code", "prompt": turns([], [["echo"]])},
        {"id": "review", "review_of": "code", "prompt": turns([REVISE], [APPROVE])},
    ]
    ended = boss.team(tasks, max_revisions=0)
    boss.act("resume", ended["tasks"]["code"]["agent_id"])
    ended = boss.wait_team(ended["team_id"])
    assert ended["success"] and "> Add a full stop." in ended["tasks"]["code"]["result"]
