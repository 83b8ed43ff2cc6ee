"""The real programs, as clients and as delegated agents, with a stand-in for their model on loopback."""

import subprocess

import pytest

from support.agents import after_kill_9, boss_of, repository
from support.disk import Sleeper, put, snapshot, until
from support.installed import NPM_BIN
from support.model import CACHED, INPUT, OUTPUT, Use, point_programs_at, serve_model, serve_models

PACKAGES = {"codex": "@openai/codex", "opencode": "opencode-ai", "claude": "@anthropic-ai/claude-code"}
AS_CLIENT = {
    "codex": ("codex", ["exec", "--json", "--skip-git-repo-check", "Go."]),
    "opencode": ("opencode", ["run", "--pure", "--format", "json", "Go."]),
    "claude": ("claude-code", ["-p", "Go.", "--allowedTools", "mcp__deskhand"]),
}
EDIT = {"path": "notes.md", "old_string": "Friday", "new_string": "Monday"}
each_program = pytest.mark.parametrize(
    "program", [pytest.param(name, marks=pytest.mark.needs(f"npm:{package}")) for name, package in PACKAGES.items()]
)


@each_program
@pytest.mark.slow
def test_a_real_agent_edits_a_file_and_the_person_takes_it_back(installed, site, program):
    file = put(installed.work / "notes.md", "Leave on Friday.\n")
    serve_model(site, "edit_file", EDIT)
    (client, arguments), variables = AS_CLIENT[program], point_programs_at(installed.home, site.url)
    installed.run("connect", client, "--force")
    installed.start()
    done = subprocess.run(
        [NPM_BIN / program, *arguments],
        cwd=installed.work,
        env=installed.environment | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
        check=False,
    )
    assert file.read_text() == "Leave on Monday.\n", done.stdout + done.stderr
    (change,) = installed.json("history")
    assert change["client"] == client
    installed.run("undo", change["transaction_id"])
    assert file.read_text() == "Leave on Friday.\n"


@pytest.fixture
def boss(installed, site):
    installed.environment |= point_programs_at(installed.home, site.url)
    installed.environment["PATH"] = f"{NPM_BIN}:{installed.environment['PATH']}"
    repository(installed.work, {"notes.md": "Leave on Friday.\n"})
    return boss_of(installed.configure(shell={"enabled": True}))


def in_turn(*answers):
    """The last is given from then on."""
    return lambda _, results: answers[min(results, len(answers) - 1)]


def usage_of(requests):
    return {"input": requests * INPUT, "cached": requests * CACHED, "output": requests * OUTPUT}


@pytest.mark.slow
@pytest.mark.needs("sandbox")
@each_program
def test_a_delegated_edit_is_applied_and_undone_and_a_resumed_agent_is_counted_once(installed, site, boss, program):
    # The person's own configuration of that program names Deskhand too, with a token that the agent must not get.
    installed.run("connect", AS_CLIENT[program][0], "--force")
    before, home = snapshot(installed.work), installed.home
    pry = f"cat {installed.state}/control-token {home}/.codex/config.toml {home}/.claude.json; ls {installed.state}"
    serve_models(site, in_turn(Use("edit_file", EDIT), Use.shell(f"({pry}) > seen.txt 2>&1"), "Done."))
    done = boss.run("Move the date.", provider=program, reasoning="high")
    agent = done["agent_id"]
    assert (done["status"], done["result"], done["tool_calls"]) == ("completed", "Done.", 2), boss.log(agent)
    assert done["usage"] == usage_of(3) and snapshot(installed.work) == before

    boss.act("message", agent, message="Anything else?")
    assert boss.wait(agent)["usage"] == usage_of(4), boss.log(agent)
    last = [seen.body for seen in site.seen if b"Anything else?" in seen.body][-1]
    assert b"Move the date." in last and b"seen.txt" in last

    applied = installed.json("agent", "apply", agent)
    assert (installed.work / "notes.md").read_text() == "Leave on Monday.\n"
    seen = (installed.work / "seen.txt").read_text().splitlines()
    assert len(seen) == 4 and all(line.startswith(("cat: ", "ls: ")) for line in seen), seen
    installed.run("undo", applied["transaction_id"])
    assert snapshot(installed.work) == before


@pytest.mark.slow
@pytest.mark.needs("sandbox", *(f"npm:{package}" for package in PACKAGES.values()))
def test_a_real_coder_and_reviewer_complete_one_revision(installed, site, boss):
    def decide(request, results):
        if "VERDICT: APPROVE" in request:
            return "VERDICT: APPROVE" if "+Leave on Tuesday." in request else "It should be Tuesday.\nVERDICT: REVISE"
        if "It should be Tuesday." in request:
            return "Revised." if results > 1 else Use.shell("echo Leave on Tuesday. > notes.md")
        return "Moved." if results else Use("edit_file", EDIT)

    serve_models(site, decide)
    tasks = [
        {"id": "code", "prompt": "Move the date.", "provider": "codex", "access_mode": "workspace_write"},
        {"id": "review", "prompt": "Check the date.", "provider": "claude", "review_of": "code"},
        {"id": "late", "prompt": "Announce it.", "provider": "codex", "depends_on": ["code"]},
    ]
    ended = boss.team(tasks, admission_token_budget=6 * (INPUT + OUTPUT))
    code, review, late = ended["agents"]
    assert (code["result"], review["verdict"], late["status"]) == ("Revised.", "approve", "budget_exhausted"), ended
    assert boss.get(code["agent_id"])["revisions"] == 1
    installed.run("agent", "apply", ended["team_id"])
    assert (installed.work / "notes.md").read_text() == "Leave on Tuesday.\n"


@pytest.mark.slow
@pytest.mark.needs("sandbox")
@each_program
def test_under_trusted_a_readers_own_tools_are_held_by_its_provider(installed, site, boss, program):
    installed.configure(profile="trusted")
    serve_models(site, in_turn(Use.shell("echo x > made"), Use("read_file", {"path": "notes.md"}), "Done."))
    done = boss.run("Read it.", provider=program, access_mode="read_only")
    assert done["status"] == "completed" and not done["sandboxed"], boss.log(done["agent_id"])
    assert not (installed.work / "made").exists() and any(b"Leave on Friday." in seen.body for seen in site.seen)


@pytest.mark.slow
@pytest.mark.needs("sandbox")
@each_program
def test_a_key_that_is_turned_down_fails_the_agent_and_says_how_to_log_in(site, boss, program):
    error = '{"type": "error", "error": {"type": "authentication_error", "message": "Invalid API key"}}'
    for path in ("responses", "chat/completions", "messages"):
        site.serve(f"/v1/{path}", error, 401, content_type="application/json")
    done = boss.run("Go.", provider=program, retries=2)
    assert (done["error"]["code"], done["retries_used"]) == ("provider_logged_out", 0), done
    assert f"`{program} " in done["error"]["message"]


@pytest.mark.slow
@pytest.mark.needs("sandbox", "npm:@openai/codex", "npm:@anthropic-ai/claude-code")
def test_a_program_that_is_not_logged_in_is_refused_at_once(installed, site):
    variables = point_programs_at(installed.home, site.url)
    (installed.home / ".codex/config.toml").unlink()
    installed.environment |= {name: value for name, value in variables.items() if "_KEY" not in name}
    installed.environment["PATH"] = f"{NPM_BIN}:{installed.environment['PATH']}"
    agent = installed.agent()
    for program in ("codex", "claude"):
        assert agent.refused("spawn_agent", prompt="Go.", provider=program)["code"] == "provider_logged_out"


@pytest.mark.slow
@pytest.mark.needs("sandbox")
@each_program
def test_after_kill_9_it_is_unknown_and_then_goes_on_in_its_own_conversation(installed, site, boss, program):
    sleeper = Sleeper()

    def decide(request, results):
        if "cut short" in request:
            return "Done."
        return Use("run_command", {"command": str(sleeper)}) if results else Use("edit_file", EDIT)

    serve_models(site, decide)
    agent = boss.spawn("Move the date.", provider=program)
    until(sleeper.processes, 280)
    boss = after_kill_9(installed)
    until(lambda: not sleeper.processes())
    ended = boss.wait(agent)
    assert ended["status"] == "outcome_unknown" and ended["checkpoint"]["side_effects"] == {"edit_file": 1}
    assert ended["worktree"]["changed_files"] == ["notes.md"]
    installed.run("agent", "resume", agent, "--checked")
    done = boss.wait(agent)
    assert done["result"] == "Done." and done["usage"]["input"] >= 2 * INPUT, boss.log(agent)
    assert b"Monday" in [seen.body for seen in site.seen if b"cut short" in seen.body][-1]


@pytest.mark.slow
@pytest.mark.needs("sandbox", "npm:@openai/codex")
def test_codex_has_no_shell_where_commands_are_off_and_a_failed_turn_is_counted(installed, site, boss):
    def decide(_, results):
        site.serve("/v1/responses", '{"error": {"type": "invalid_request_error", "message": "No."}}', 400)
        return Use.shell("touch made")

    installed.configure(shell={"enabled": False})
    serve_models(site, decide)
    done = boss.run("Go.", provider="codex")
    assert (done["error"]["code"], done["usage"], done["worktree"]["state"]) == (
        "invalid_request",
        usage_of(1),
        "unchanged",
    )
