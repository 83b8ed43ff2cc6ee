"""Delegated agents through the installed command and the dashboard, with the scripted agent as their provider."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from support.agents import after_kill_9, boss_of, call, do, git, install_scripted_agent, repository, say, sh, turns
from support.dashboard import dashboard, open_page, serious_faults, toasted
from support.disk import Sleeper, put, until

pytestmark = pytest.mark.needs("sandbox", "git")
HOSTILE = "<img src=x onerror=alert(1)><b>bold"
expect.set_options(timeout=20_000)


@pytest.fixture
def boss(installed):
    repository(installed.work, {"notes.md": "Friday\n"})
    agents = install_scripted_agent(installed.home) | {"limit": 3}
    # The programs that the dashboard would otherwise find and ask are stood in for too.
    agents["acp"] += [f"{name}=not-installed" for name in ("codex", "claude", "opencode")]
    return boss_of(installed.configure(agents=agents, shell={"enabled": True}))


def test_after_kill_9_nothing_runs_on_and_each_agent_is_judged_by_what_is_known(installed, boss):
    sleeper, append = Sleeper(), call("write_file", path="notes.md", content="Monday\n", mode="append")
    between = boss.spawn(turns([append, ["hang"]], [say("Done.")]))
    during = boss.spawn(do(sh(str(sleeper))))
    silently = boss.spawn(do(["unreported", "touch new"], ["hang"]))
    queued = boss.spawn(do(say("Done.")))
    until(sleeper.processes, 60)
    for agent, last in ((between, "hanging"), (during, "shell"), (silently, "hanging")):
        boss.until_logged(agent, last)
    boss = after_kill_9(installed)
    until(lambda: not sleeper.processes())
    statuses = [boss.wait(agent)["status"] for agent in (between, during, silently, queued)]
    assert statuses == ["interrupted", "outcome_unknown", "outcome_unknown", "completed"]
    assert "--checked" in installed.run("agent", "resume", during, expect=1)
    assert "Use `resume`" in installed.run("agent", "retry", between, expect=1)
    installed.run("agent", "resume", between)
    assert boss.wait(between)["result"] == "Done." and "1 file, unapplied" in installed.run("agent")
    assert "\n Friday\n+Monday\n" in installed.run("agent", "diff", between)
    put(installed.work / "notes.md", "Mine\n")
    assert "Nothing was applied" in installed.run("agent", "apply", between, expect=2)
    put(installed.work / "notes.md", "Friday\n")
    assert "deskhand undo tx_" in installed.run("agent", "apply", between)
    assert (installed.work / "notes.md").read_text() == "Friday\nMonday\n"


@pytest.mark.slow
def test_the_terminal_shows_a_team_and_gives_a_patch_that_git_takes(installed, boss):
    code = {"id": "code", "prompt": do(sh(r"printf 'caf\351\n' > latin.txt; printf '\0\1' > blob"))}
    review = {"id": "review", "review_of": "code", "prompt": do(say("VERDICT: APPROVE"))}
    ended = boss.team([code, review], access_mode="workspace_write")
    team, shown = ended["team_id"], installed.run("agent", "show", ended["team_id"])
    assert all(part in shown for part in (ended["agents"][0]["agent_id"], "2 files, unapplied", "Verdict: approve"))
    assert "had already ended" in installed.run("agent", "cancel", team)
    assert "not the id" in installed.run("agent", "show", "summary", expect=1)
    diff = subprocess.run(
        [installed.command, "agent", "diff", team], env=installed.environment, capture_output=True, check=True
    )
    git(installed.work, "apply", "--3way", put(installed.home / "work.patch", diff.stdout))
    assert [(installed.work / name).read_bytes() for name in ("latin.txt", "blob")] == [b"caf\xe9\n", b"\0\1"]


@pytest.mark.needs("chromium", "npm:axe-core")
def test_the_dashboard_shows_a_team_and_applies_its_work_after_the_diff(installed, boss, browser):
    lesson = dict.fromkeys(("trigger_context", "mistake_pattern", "preferred_action"), HOSTILE)
    tasks = [
        {
            "id": "code",
            "role": "coder",
            "prompt": do(sh(f"echo '{HOSTILE}' > notes.md"), say(f"LESSON: {json.dumps(lesson)}")),
        },
        {"id": "review", "review_of": "code", "prompt": do(say(f"{HOSTILE}\nVERDICT: APPROVE"))},
    ]
    boss.team(tasks, title=HOSTILE, access_mode="workspace_write")
    with dashboard(browser, installed) as page:
        open_page(page, "Agents")
        page.get_by_role("group", name="Tasks").get_by_role("button", name="review").click()
        expect(page.get_by_role("group", name="Log")).to_contain_text(HOSTILE)
        for absent in ("Apply", "Forget"):
            expect(page.get_by_role("button", name=absent)).to_have_count(0)
        expect(page.get_by_text("unapplied", exact=True)).to_be_visible()
        page.get_by_role("button", name="Review", exact=True).click()
        expect(page.locator("ins")).to_have_text(f"+{HOSTILE}")
        page.get_by_label("Model").select_option("large")
        expect(page.locator(".choosing code").first).to_be_visible()
        assert serious_faults(page) == [] and page.locator("main img, main b").count() == 0
        page.get_by_role("button", name="Apply").click()
        toasted(page, "Applied 1 file")
        expect(page.locator("ins")).to_have_count(0)
        page.get_by_role("button", name="Approve", exact=True).click()
        expect(page.get_by_role("button", name="Switch off")).to_be_visible()
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved.")).to_be_visible()
        page.get_by_role("button", name="Forget").click()
        expect(page.get_by_text("No agents yet")).to_be_visible()
    assert (installed.work / "notes.md").read_text() == HOSTILE + "\n"
    assert installed.json("agent", "providers")["default"]["model"] == "large"


@pytest.mark.needs("chromium")
def test_a_long_log_is_read_from_its_first_line(installed, boss, browser):
    boss.wait(boss.spawn(do(say("\n".join(f"n{number}." for number in range(350))))))
    with dashboard(browser, installed) as page:
        open_page(page, "Agents")
        page.get_by_role("button", name="Open").click()
        expect(log := page.get_by_role("group", name="Log")).to_contain_text("n349.")
        expect(log).not_to_contain_text("n0.")
        (earlier := page.get_by_role("button", name="Show earlier lines")).click()
        expect(log).to_contain_text("n0.")
        expect(earlier).to_be_hidden()


@pytest.mark.needs("chromium")
def test_an_open_diff_follows_more_work_and_what_is_left_out_is_named_and_can_be_discarded(installed, boss, browser):
    first, second = [sh("echo Monday > notes.md")], [sh("echo Sunday > notes.md; git init -q inner; touch inner/a")]
    boss.wait(agent := boss.spawn(turns(first, second), access_mode="workspace_write"))
    with dashboard(browser, installed) as page:
        open_page(page, "Agents")
        page.get_by_role("button", name="Review", exact=True).click()
        expect(page.locator("ins")).to_have_text("+Monday")
        installed.control("POST", f"agents/{agent}/resume", message="More")
        expect(page.locator("ins")).to_have_text("+Sunday", timeout=60_000)
        expect(page.get_by_text("Left out")).to_have_count(2)
        page.get_by_role("button", name="Apply").click()
        toasted(page, "Applied 1 file.*Left out.*inner/")
        expect(page.get_by_text("applied", exact=True)).to_be_visible()
        page.get_by_role("button", name="Open").click()
        page.get_by_role("button", name="Discard").click()
        page.get_by_role("dialog").get_by_role("button", name="Discard").click()
        page.get_by_role("button", name="Forget").click()
        expect(page.get_by_text("No agents yet")).to_be_visible()
    assert (installed.work / "notes.md").read_text() == "Sunday\n"
