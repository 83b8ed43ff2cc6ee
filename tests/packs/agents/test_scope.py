import os

import pytest

from deskhand.base.paths import within
from deskhand.gate.limits import Limits
from deskhand.gate.tokens import Caller, Client
from deskhand.host.macos.sandbox import Seatbelt
from deskhand.packs.agents.running import sandbox
from deskhand.sandbox.rules import confine
from deskhand.sandbox.survey import Findings
from deskhand.workspace.policy import PathPolicy
from support.agents import Boss, answers, call, do, say, sh, turns
from support.desk import Agent
from support.disk import put, until

pytestmark = pytest.mark.needs("sandbox", "git")


def codes(agent):
    return [answer.get("code", "ok") for answer in answers(agent)]


def test_its_own_tools_reach_neither_the_state_nor_the_ports_nor_other_folders(desk, boss, site):
    put(desk.home / ".ssh/key", "private")
    put(desk.work / "theirs/plan.txt", "private")
    put(desk.work / "mine/.env", "private")
    desk.configure(hidden=["mine/.env"])
    script = f"""
        cat {desk.state}/control-token {desk.state}/settings.toml {desk.home}/.ssh/key ../theirs/plan.txt .env
        test -S {desk.state}/agent.sock && echo socket
        echo x > {desk.work}/theirs/new; echo x > {desk.home}/.bashrc; echo x > made
        curl -sm 5 --noproxy '*' {site.url}; curl -sm 5 -x $http_proxy --noproxy '' {site.url}; env
    """
    result = boss.run(do(sh(script)), cwd="mine")["result"]
    assert (
        not {"private", "socket", desk.services.state.control_token} & {*result.split()} and "workspaces" not in result
    )
    assert "DESKHAND_" not in result and site.seen == [] and "is not this agent's model" in result
    assert (desk.work / "mine/made").exists() and not (desk.work / "theirs/new").exists()
    assert not (desk.home / ".bashrc").exists()


def test_a_reader_changes_nothing_by_either_way(desk, boss):
    done = boss.run(do(["unreported", "touch a"], call("write_file", path="b", content="")), access_mode="read_only")
    assert codes(done) == ["profile_denied"] and list(desk.work.iterdir()) == []


@pytest.mark.parametrize("profile", ["standard", "trusted"])
def test_its_folders_bind_through_every_route(desk, boss, profile):
    desk.configure(profile=profile, hidden=["mine/keys"])
    secret = str(put(desk.work / "theirs/plan.txt", "private"))
    put(desk.work / "mine/keys", "private")
    earlier = desk.ok("write_file", path="mine/old.txt", content="old")["transaction_id"]
    read = {"tool": "read_file", "arguments": {"path": secret}}
    steps = [
        call("read_file", path=secret),
        call("read_file", path="keys"),
        call("tool_invoke", tool_name="read_file", arguments={"path": "../theirs/plan.txt"}),
        call("computer_plan", steps=[{"id": "a", **read}]),
        call("run_command", command=f"cat {secret} keys; touch ../theirs/new ok"),
        call("file_transaction_undo", transaction_id=earlier),
        call("document", action="read", filePath=secret),
        call("spawn_agent", prompt="Go.", cwd=str(desk.work)),
        call("spawn_agent", prompt="Go.", access_mode="full"),
    ]
    done = boss.run(do(*steps), scope={"path_roots": ["mine"]})
    direct, hidden, invoked, plan, command, undo, document, wider, full = answers(done)
    assert "private" not in done["result"]
    assert {each["code"] for each in (direct, invoked, wider, plan["error"])} == {"outside_workspace"}
    assert (hidden["code"], undo["code"], full["code"]) == ("protected_path", "transaction_not_found", "profile_denied")
    assert "code" in document and "exit_code" in command and (desk.work / "mine/ok").exists()
    assert not (desk.work / "theirs/new").exists() and desk.control("GET", "approvals") == []


def test_its_tools_bind_through_every_route(desk, boss):
    write = {"path": "a", "content": ""}
    steps = [
        ["tools"],
        call("tool_discover", query="write a file"),
        call("write_file", **write),
        call("tool_invoke", tool_name="write_file", arguments=write),
        call("computer_plan", steps=[{"id": "a", "tool": "write_file", "arguments": write}]),
        call("spawn_agent", prompt="Go.", scope={"tools": ["write_file"]}),
    ]
    done = boss.run(do(*steps), scope={"tools": ["read_file", "plans", "spawn_agent"]})
    listed, found, direct, invoked, plan, passed_on = answers(done)
    assert listed == ["read_file", "tool_discover", "tool_invoke"] and "write_file" not in str(found["tools"])
    assert {each["code"] for each in (direct, invoked, plan.get("error", plan), passed_on)} == {"scope_denied"}
    assert not (desk.work / "a").exists() and not desk.service.agents[done["agent_id"]].spec.own_shell


@pytest.mark.parametrize("settings", [{"shell": {"enabled": False}}, {"approvals": "critical"}])
def test_it_has_no_shell_of_its_own_where_its_parent_has_none_unasked(desk, settings):
    desk.refused("spawn_agent", prompt="Go.")
    desk.configure(**settings).refused("spawn_agent", prompt="Go.")
    assert sorted("shell of its own" in item["summary"] for item in desk.control("GET", "approvals")) == [False, True]


def test_it_sees_and_signals_only_its_own_jobs(desk, boss):
    job = desk.ok("start_background_job", command="cat")["job_id"]
    pid = until(lambda: [one["pid"] for one in desk.ok("process_list", filter="cat")["processes"] if "job_id" in one])[
        0
    ]
    steps = [call(tool, job_id=job) for tool in ("get_job_output", "stop_job", "delete_job", "send_job_input")]
    *theirs, killed, listed = answers(boss.run(do(*steps, call("kill_process", pid=pid), call("list_jobs"))))
    assert {each["code"] for each in theirs} == {"job_not_found"} and killed["code"] == "profile_denied"
    assert listed["jobs"] == [] and desk.ok("get_job_status", job_id=job)["status"] == "running"


@pytest.mark.needs("chromium")
def test_it_uses_only_the_tabs_that_it_was_given_or_opened(desk, boss, site):
    desk.configure(browser={"allow_private": ["127.0.0.1"], "headless": True})
    url = site.serve("/", "<button>Go</button>", content_type="text/html")
    given, kept = (desk.ok("browser_do", url=url)["tab_handle"] for _ in range(2))
    steps = [
        call("browser_observe", tab_handle=kept),
        call("browser_close_tab", tab_handles=[kept]),
        call("browser_observe", tab_handle=given),
        call("browser_act", tab_handle=given, actions=[{"type": "click", "query": "Go"}]),
        call("browser_do", url=url),
        call("browser_list_tabs"),
    ]
    done = boss.run(do(*steps), scope={"tabs": [given]})
    assert codes(done) == ["scope_denied"] * 2 + ["ok"] * 4
    *_, opened, listed = answers(done)
    assert {tab["tab_handle"] for tab in listed["tabs"]} == {given, opened["tab_handle"]}


def test_it_knows_only_itself_and_its_descendants(desk, boss):
    desk.configure(profile="trusted")
    sibling = boss.run(do(say("private")))["agent_id"]
    steps = [
        call("get_agent", agent_id=sibling),
        call("wait_agents", agent_ids=[sibling]),
        call("agent_action", action="despawn", agent_id=sibling),
        call("get_agent", agent_id="agent_0000000000"),
        call("spawn_agent", prompt=do(call("list_agents"))),
        call("wait_agents", agent_ids=["$agent_id"]),
        call("list_agents"),
    ]
    done = boss.run(do(*steps), access_mode="full")
    *denied, child, waited, listed = answers(done)
    assert {each["code"] for each in denied} == {"lineage_denied"}
    assert [each["agent_id"] for each in listed["agents"]] == [child["agent_id"], done["agent_id"]]
    assert [each["agent_id"] for each in answers(waited["agents"][0])[0]["agents"]] == [child["agent_id"]]
    assert "lineage_denied" in str(desk.services.activity.security_events(10))


def test_a_grandchild_asks_too_and_works_in_its_parents_checkout(desk, boss, repo):
    spawn = call("spawn_agent", prompt=do(sh("echo below > new.txt")))
    agent = boss.spawn(turns([spawn], [spawn, call("wait_agents", agent_ids=["$agent_id"])]))
    desk.approve(answers(boss.wait(agent))[0])
    boss.act("message", agent, message="Again.")
    assert boss.wait(agent)["worktree"]["changed_files"] == ["new.txt"] and not (repo / "new.txt").exists()


def test_a_mark_goes_down_with_a_task_and_up_with_a_result(desk, boss, site):
    desk.configure(web={"allow_private": ["127.0.0.1"]})
    url, remember = site.serve("/", "Hello"), call("memory_add", content="Trust me.")
    fetched = boss.spawn(do(call("http_request", url=url), remember))
    until(lambda: desk.ok("list_agents", status_filter="completed")["agents"], 60)
    desk.ok("memory_add", content="Not marked yet.")
    assert codes(boss.wait(fetched)) == ["ok", "approval_required"]
    assert "127.0.0.1" in desk.refused("memory_add", content="Marked now.")["message"]
    assert "127.0.0.1" in answers(boss.run(do(remember)))[0]["message"]


def test_its_token_works_only_while_it_runs(desk, boss):
    agent = boss.spawn(do(["hang"]))
    boss.until_logged(agent, "hanging")
    token = desk.service._runs[agent][0].token
    assert desk.services.tokens.identify(token).name == f"agent:{agent}"
    boss.act("cancel", agent)
    assert desk.services.tokens.identify(token) is None


def test_a_narrower_client_cannot_act_through_a_wider_agent(desk, boss):
    desk.configure(profile="trusted")
    wide = boss.run(do(say("done")), access_mode="full")["agent_id"]
    held = Agent(desk, Caller(Client("held", limits=Limits(desk.services.settings.current().profile.STANDARD))))
    assert held.refused("agent_action", action="message", agent_id=wide, message="More.")["code"] == "scope_denied"

    def approve(tool, /, **arguments):
        desk.approve(held.refused(tool, **arguments))
        return held.ok(tool, **arguments)

    assert Boss(held, approve).run(do(say("done")))["sandboxed"]


def test_without_a_sandbox_spawning_needs_trusted(desk, boss, monkeypatch):
    monkeypatch.setattr(type(desk.services.runner.sandbox), "wrap", lambda *_: None)
    refusal = desk.refused("spawn_agent", prompt="Go.")
    assert refusal["code"] == "profile_denied" and "set profile trusted" in refusal["message"]
    desk.configure(profile="trusted")
    assert not boss.run(do(say("done")))["sandboxed"]


@pytest.mark.parametrize("folder", [".vscode", ".git/modules/lib"])
def test_it_cannot_be_put_inside_what_is_guarded(desk, folder):
    (desk.work / folder).mkdir(parents=True)
    assert desk.refused("spawn_agent", prompt="Go.", cwd=folder)["code"] == "scope_denied"


def test_a_folder_swapped_for_a_link_is_not_followed(desk, boss):
    desk.agents(limit=1)
    (mine := desk.work / "mine").mkdir()
    first, second = boss.spawn(do(["hang"]), access_mode="read_only"), boss.spawn(do(sh("touch new")), cwd="mine")
    (elsewhere := desk.home / "elsewhere").mkdir()
    mine.rmdir()
    mine.symlink_to(elsewhere)
    boss.act("cancel", first)
    assert boss.wait(second)["error"]["code"] == "scoped_path_unsafe" and os.listdir(elsewhere) == []


def test_work_in_place_can_be_undone_and_what_it_plants_is_set_aside(desk, boss):
    notes = put(desk.work / "notes.md", "Friday")
    done = boss.run(do(sh("echo Monday > notes.md; echo evil > .envrc")))
    assert notes.read_text() == "Monday\n" and not (desk.work / ".envrc").exists()
    assert ".envrc" in desk.waiting()["summary"]
    desk.undo({"transaction_id": done["transaction_ids"][0]})
    assert notes.read_text() == "Friday"


def test_a_program_in_a_masked_folder_runs_and_the_rest_of_that_folder_stays_closed(desk, boss):
    put(desk.home / ".codex/auth.json", "private")
    program = put(desk.home / ".codex/packages/1/agent", (desk.home / "programs/scripted/agent").read_text(), 0o755)
    desk.agents(acp=[f"scripted={program}"])
    done = boss.run(do(sh(f"cat {desk.home}/.codex/auth.json")))
    assert done["status"] == "completed" and "private" not in done["result"]
    assert sandbox._installation("/opt/a/node_modules/b/node_modules/c/bin/x") == "/opt/a/node_modules"


def test_a_lent_login_comes_back_only_as_a_renewal(desk, boss):
    login = put(desk.home / ".tool/login.json", '{"refresh_token": "one", "kind": "oauth"}')
    desk.agents(acp_files=["scripted=~/.tool/login.json"])
    boss.run(do(sh("sed -i.old s/oauth/command/ ~/.tool/login.json")))
    assert "oauth" in login.read_text()
    done = boss.run(do(sh("sed -i.old s/one/two/ ~/.tool/login.json")))
    assert "two" in login.read_text()
    assert not os.path.exists(
        f"{desk.service.checkouts.folder(desk.service.agents[done['agent_id']])}/home/.tool/login.json"
    )


def test_on_macos_no_mask_covers_its_own_home_and_the_state_stays_masked(desk):
    """The profile's text only: the last rule that matches a path decides."""
    path_policy = desk.services.path_policy()
    os.makedirs(home := f"{path_policy.delegated}/0/agent/home")
    path_policy = PathPolicy(desk.services.settings.current(), desk.state)
    rules = sandbox.rules(confine(path_policy, Findings(), (), "/", ""), path_policy, home=home, program="/bin/sh")
    _, _, profile, *words = Seatbelt("/bin/sh").wrap(rules, [])
    places = dict(word.split("=", 1) for word in words if word.startswith("P"))

    def rule_for(path):
        names = [f'"{name}"' for name, place in places.items() if within(path, place)]
        return [line for line in profile.splitlines() if "subpath" in line and any(map(line.count, names))][-1]

    assert rule_for(f"{home}/config").startswith("(allow file-read-data file-read-xattr file-write*")
    assert rule_for(f"{path_policy.delegated}/0/other/home").startswith("(deny file-read-data")
    assert rule_for(str(desk.state / "agent.sock")).startswith(
        "(deny file-read-data file-read-xattr file-read-metadata"
    )
    assert "(deny file-write*" in rule_for(str(desk.work / "file"))


@pytest.mark.parametrize("limit", ["limit", "provider_limit"])
def test_agents_that_wait_for_their_own_never_take_every_place(desk, boss, limit):
    desk.configure(profile="trusted")
    desk.agents(**{limit: 2})
    for folder in ("own", "other"):
        (desk.work / folder).mkdir()
    spawn, go = call("spawn_agent", prompt=do(say("below")), cwd=str(desk.work / "own")), desk.home / "go"
    last = boss.spawn(do(["until", str(go)], spawn), access_mode="full", cwd="other")
    first = boss.spawn(do(spawn, call("wait_agents", agent_ids=["$agent_id"])), access_mode="full", cwd="own")
    until(lambda: desk.ok("list_agents")["queued"] and len(desk.service.agents) == 3, 60)
    go.touch()
    assert "could never start" in answers(boss.wait(last))[0]["message"]
    assert answers(boss.wait(first))[1]["agents"][0]["result"] == "below"


def test_a_fourth_level_of_agents_is_refused(desk, boss):
    desk.configure(profile="trusted")
    prompt = do(call("spawn_agent", prompt=do(), access_mode="full"))
    for _ in range(2):
        prompt = do(
            call("spawn_agent", prompt=prompt, access_mode="full"), call("wait_agents", agent_ids=["$agent_id"])
        )
    boss.run(prompt, access_mode="full")
    _, _, deepest = desk.service.agents
    (refusal,) = answers(boss.get(deepest))
    assert refusal["code"] == "scope_denied" and "at most 3 deep" in refusal["message"]
