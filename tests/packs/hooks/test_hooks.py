"""Each client's events, as its docs or its program give them, with the person working at the same time."""

import itertools
import json
import os
import shutil
import subprocess
import time

import pytest

from deskhand.packs.hooks import attribution, events
from deskhand.packs.hooks.pack import Hooks
from support.disk import put, snapshot

FIVE = "one\ntwo\nthree\nfour\nfive\n"


class Claude:
    def __init__(self, desk, client="claude-code", session="s1"):
        self.desk, self.client, self.session, self._ids = desk, client, session, itertools.count()

    def send(self, name, **more):
        sent = {"session_id": self.session, "cwd": str(self.desk.work), "hook_event_name": name} | more
        event = events.parse(self.client, sent)
        return self.desk.submit(self.desk.services.get(Hooks).answer(event, None)).result(60).to(event)

    def before(self, tool, **given):
        self.call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"t{next(self._ids)}"}
        return self.send("PreToolUse", **self.call)

    def after(self, name="PostToolUse", **more):
        return self.send(name, **self.call, **more)

    def use(self, tool, work, **given):
        assert self.before(tool, **given) == {}
        work()
        return self.after()

    def write(self, path, content):
        return self.use("Write", lambda: put(path, content), file_path=str(path), content=content)

    def refusal(self, tool, **given):
        return self.before(tool, **given).get("hookSpecificOutput", {}).get("permissionDecisionReason")


@pytest.fixture
def claude(desk):
    return Claude(desk)


def history(desk):
    return desk.control("GET", "history")


def undo_all(desk):
    return desk.control("POST", "undo", since="1h")


def test_a_turn_is_one_change_and_holds_nothing_that_the_person_did_between_its_calls(desk, claude):
    work = desk.work
    plan, notes = put(work / "plan.md", FIVE), put(work / "old/notes.md", "mine", 0o640)
    claude.send("UserPromptSubmit", prompt="Tidy\nup, with ghp_" + "a1" * 18)
    claude.write(plan, FIVE.replace("one", "1"))
    plan.write_text(plan.read_text().replace("five", "5"))
    put(work / "letter.md", "mine too")
    claude.write(work / "deep/er/new.md", "new")
    claude.use("Bash", lambda: shutil.rmtree(notes.parent), command="rm -rf old")
    (turn,) = history(desk)  # With no Stop, as when the person interrupts.
    assert (turn["summary"], turn["state"], turn["undoable"]) == ("Tidy up, with [secret]", "done", True)
    desk.control("POST", "undo", transaction_id=turn["transaction_id"])
    assert sorted(snapshot(work)) == ["letter.md", "old", "old/notes.md", "plan.md"]
    assert (plan.read_text(), notes.stat().st_mode & 0o777) == (FIVE.replace("five", "5"), 0o640)
    told = claude.send("UserPromptSubmit", prompt="Go on")["hookSpecificOutput"]["additionalContext"]
    assert "has undone" in told and str(plan) in told
    assert claude.send("UserPromptSubmit", prompt="And again") == {}


def test_each_prompt_begins_a_change_and_a_setting_leaves_it_out(desk, claude):
    for number, shown in enumerate((True, False)):
        desk.configure(hooks={"prompts": shown})
        claude.send("UserPromptSubmit", prompt=f"Write {number}")
        claude.write(desk.work / "plan.md", str(number))
        claude.send("Stop")
    assert [turn["summary"] for turn in history(desk)] == ["A turn", "Write 0"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_that_the_person_makes_while_they_are_asked_stays(desk, claude, end):
    plan = put(desk.work / "plan.md", text := FIVE.replace("\n", end))
    claude.before("Edit", file_path=str(plan), old_string="one\ntwo", new_string="1\ntwo")
    put(plan, text.replace("five", "5").replace("one", "1"))
    claude.after()
    undo_all(desk)
    assert plan.read_bytes().decode() == text.replace("five", "5")


def test_a_write_through_a_link_and_one_that_replaces_it_are_both_undone(desk, claude):
    (link := desk.work / "link").symlink_to(put(desk.work / "plan.md", "old"))
    before = snapshot(desk.work)
    claude.write(link, "through")
    claude.use("Write", lambda: put(desk.work / "draft", "over").rename(link), file_path=str(link), content="over")
    undo_all(desk)
    assert snapshot(desk.work) == before


@pytest.mark.parametrize("ending", ["Stop", "UserPromptSubmit", "PostToolUseFailure"])
def test_an_edit_that_never_ran_takes_nothing(desk, claude, ending):
    plan = put(desk.work / "plan.md", "old")
    claude.before("Write", file_path=str(plan), content="the agent's")
    plan.write_text("the person's")
    claude.after(ending)
    assert history(desk) == []


def test_calls_whose_end_is_never_heard_are_kept_where_they_are_plainly_the_agents(desk, claude):
    plan, notes, letter = (put(desk.work / name, "old") for name in ("plan.md", "notes.md", "letter.md"))
    claude.before("Write", file_path=str(plan), content="new")
    plan.write_text("new")
    claude.before("Bash", command="./tidy notes.md")
    notes.unlink()
    letter.write_text("the person's")
    claude.send("Stop")
    assert undo_all(desk)["uncertain"] == [str(letter)]
    assert [path.read_text() for path in (plan, notes, letter)] == ["old", "old", "the person's"]


def test_a_command_that_the_person_refused_takes_nothing(desk, claude):
    notes = put(desk.work / "notes.md", "old")
    claude.before("Bash", command="rm notes.md")
    claude.send("PermissionRequest", tool_name="Bash")
    notes.write_text("the person's")
    claude.send("Stop")
    undo_all(desk)
    assert notes.read_text() == "the person's"


def test_a_diff_says_which_files_may_be_the_persons(desk, claude):
    files = [put(desk.work / name, "old") for name in ("letter.md", "notes.md")]
    claude.use("Bash", lambda: [file.write_text("new") for file in files], command="echo new > notes.md")
    found = desk.control("GET", f"history/{history(desk)[0]['transaction_id']}/diff")
    assert [file.get("note") for file in found] == ["it may be the person's own work", None]


def test_an_interrupted_command_does_not_hold_up_an_undo(desk, claude):
    notes = put(desk.work / "notes.md", "old")
    claude.before("Bash", command="rm notes.md; make")
    notes.unlink()
    undo_all(desk)
    assert notes.read_text() == "old"


@pytest.mark.parametrize(
    ("command", "taken"),
    [
        ("cat notes.md | wc -l 2>/dev/null", []),
        ("sed -i s/a/b/ notes.md && echo done", ["notes.md"]),
        ("cat letter.md > notes.md", ["notes.md"]),
        ("sed -n 1p notes.md", []),
        ("sed -i s/a/b/ *.md", ["letter.md", "notes.md"]),
        ("make", ["letter.md", "notes.md"]),
        ("rm $(ls)", ["letter.md", "notes.md"]),
        ("cp ../drafts/* .", ["letter.md", "notes.md"]),
    ],
)
def test_a_plain_command_is_credited_only_with_what_it_names(desk, claude, command, taken):
    files = [put(desk.work / name, "old") for name in ("letter.md", "notes.md")]
    claude.use("Bash", lambda: [file.write_text("new") for file in files], command=command)
    undo_all(desk)
    assert [file.name for file in files if file.read_text() == "old"] == taken


def test_a_long_command_is_credited_only_with_what_it_plainly_writes(desk, claude, monkeypatch):
    monkeypatch.setattr(attribution, "BRIEF_SECONDS", 0)
    files = [put(desk.work / name, "old") for name in ("letter.md", "notes.md")]
    claude.use("Bash", lambda: [file.write_text("new") for file in files], command="./serve letter.md > notes.md")
    assert undo_all(desk)["uncertain"] == [str(files[0])]
    assert [file.read_text() for file in files] == ["new", "old"]


@pytest.mark.parametrize(
    ("command", "taken"),
    [
        ("cd app && make > log", ["log"]),
        ("mkdir -p app && touch app/log && make", ["log"]),
        ("cp -r app ../copy; make", []),
        ("cp log app/ && make", ["log"]),
        ("mv log app && make", ["log"]),
        ("rm -f app/*.o app/*.md && make", []),
        ("sed -i s/a/b/ app/log && cd app && make", ["log"]),
    ],
)
def test_a_long_command_is_not_credited_with_all_of_a_folder_that_it_names(desk, claude, monkeypatch, command, taken):
    monkeypatch.setattr(attribution, "BRIEF_SECONDS", 0)
    files = [put(desk.work / "app" / name, "old") for name in ("log", "notes.md")]
    claude.before("Bash", command=command)
    for file in files:
        file.write_text("new")
    claude.after(cwd=str(desk.work / ("app" if "cd" in command else "")))  # Claude Code's follows a `cd`.
    undo_all(desk)
    assert [file.name for file in files if file.read_text() == "old"] == taken


@pytest.mark.parametrize(
    "command", ["mv app lib", "cp -r app lib && rm -r app", "mkdir lib; mv app/* lib; rmdir app", "mv app/app/* app"]
)
def test_a_folder_that_is_plainly_moved_comes_back(desk, claude, command):
    put(desk.work / "app/app/notes.md", "old")
    put(desk.work / "app/setup.py", "old")
    before = snapshot(desk.work)
    claude.use("Bash", lambda: subprocess.run(["sh", "-c", command], cwd=desk.work, check=True), command=command)
    assert (undo_all(desk)["uncertain"], snapshot(desk.work)) == ([], before)


@pytest.mark.parametrize("mark", [".notes.md.swp", ".#notes.md", ".~lock.notes.md#", "~$notes.md"])
def test_a_file_that_is_open_in_an_editor_may_be_the_persons(desk, claude, mark):
    files = [put(desk.work / name, "old") for name in ("built.md", "notes.md", mark)]
    claude.use("Bash", lambda: [file.write_text("new") for file in files], command="make")
    assert sorted(undo_all(desk)["uncertain"]) == sorted(map(str, files[1:]))
    assert [file.read_text() for file in files] == ["old", "new", "new"]


@pytest.mark.parametrize(("command", "is_taken"), [("make", False), ("fmt notes.md", True), ("git checkout .", True)])
def test_a_file_that_the_person_has_been_saving_may_be_theirs(desk, claude, command, is_taken):
    files = built, notes, plan = [put(desk.work / name, "old") for name in ("built.md", "notes.md", "plan.md")]
    claude.send("UserPromptSubmit", prompt="Build it")
    claude.write(plan, "the agent's")
    notes.write_text("saved")
    os.utime(notes, (now := time.time(), now))  # The disk's clock is a tick behind.
    claude.use("Bash", lambda: [file.write_text("new") for file in files], command=command)
    assert undo_all(desk)["uncertain"] == [str(notes)] * (not is_taken)
    assert [file.read_text() for file in (built, plan, notes)] == ["old", "old", "saved" if is_taken else "new"]


@pytest.mark.parametrize("timing", [{}, {"duration_ms": 0}])
def test_what_is_saved_just_before_the_person_says_yes_is_theirs(desk, claude, monkeypatch, timing):
    monkeypatch.setattr(attribution, "ASKED_LAG_SECONDS", 0)
    monkeypatch.setattr(attribution, "UNTIMED_SECONDS", 0)
    monkeypatch.setattr(attribution, "LAG_SECONDS", 600)
    named, notes = (put(desk.work / name, "old") for name in ("named.md", "notes.md"))
    claude.before("Bash", command="./format named.md")
    claude.send("PermissionRequest", tool_name="Bash")
    notes.write_text("the person's")
    named.write_text("new")
    claude.after(**timing)
    assert (undo_all(desk)["uncertain"], named.read_text()) == ([str(notes)], "old")


def test_an_undo_that_takes_a_save_of_the_persons_names_it_and_can_be_undone(desk, claude):
    notes = put(desk.work / "notes.md", "old")
    claude.use("Bash", lambda: notes.write_text("the person's"), command="make")
    assert desk.control("POST", "undo", since="1h", preview=True)["changes"]["changed"] == [str(notes)]
    done = undo_all(desk)
    assert done["changes"]["changed"] == [str(notes)]
    desk.control("POST", "undo", transaction_id=done["transaction_id"])
    assert notes.read_text() == "the person's"


def test_what_changed_before_a_command_began_to_run_is_the_persons(desk, claude, monkeypatch):
    monkeypatch.setattr(attribution, "LAG_SECONDS", 0)
    notes = put(desk.work / "notes.md", "old")
    claude.before("Bash", command="./format notes.md")
    notes.write_text("the person's")
    claude.after(duration_ms=0)
    assert undo_all(desk)["uncertain"] == [str(notes)]


def test_what_a_background_command_writes_later_is_kept_as_uncertain(desk, claude):
    notes = put(desk.work / "notes.md", "old")
    claude.use("Bash", lambda: None, command="./watch", run_in_background=True)
    claude.send("Stop")
    notes.unlink()
    claude.send("SessionEnd")
    assert undo_all(desk)["uncertain"] == [str(notes)]
    desk.control("POST", "undo", since="1h", include_jobs=True)
    assert notes.read_text() == "old"


def test_a_patch_inside_a_command_is_kept_once(desk):
    codex, plan, gone = Claude(desk, "codex"), put(desk.work / "plan.md", FIVE), put(desk.work / "gone.md", "old\n")
    before = snapshot(desk.work)
    patch = "*** Begin Patch\n*** Update File: plan.md\n*** Move to: new/plan.md\n@@\n-one\n+1\n"
    patch += "*** Delete File: gone.md\n*** End Patch"
    codex.before("Bash", command=f"apply_patch <<E\n{patch}\nE")

    def work():
        put(desk.work / "new/plan.md", FIVE.replace("one", "1"))
        plan.unlink()
        gone.unlink()

    codex.use("apply_patch", work, command=patch)
    moved = desk.work / "new/plan.md"
    moved.write_text(moved.read_text() + "the person's")
    codex.send("Stop")
    moved.write_text(FIVE.replace("one", "1"))
    (turn,) = history(desk)
    assert desk.services.journal.records.tally(turn["transaction_id"])[0] == 4
    assert undo_all(desk)["uncertain"] == []
    assert snapshot(desk.work) == before


def test_cursor_sends_each_event_twice_and_is_answered_in_its_own_words(desk):
    plan = put(desk.configure(hidden=["**/.env"]).work / "plan.md", "old")
    common = {"cursor_version": "3", "conversation_id": "c", "workspace_roots": [str(desk.work)], "cwd": ""}

    def twice(name, **more):
        return [Claude(desk, client).send(name, **common, **more) for client in ("cursor", "claude-code")]

    call = {"tool_name": "Write", "tool_input": {"file_path": "plan.md", "content": "new"}, "tool_use_id": "a\nb"}
    twice("beforeSubmitPrompt", prompt="Plan it")
    assert twice("preToolUse", **call) == [{}, {}]
    plan.write_text("new")
    twice("postToolUse", **call)
    assert [answer["permission"] for answer in twice("beforeReadFile", file_path=".env")] == ["deny", "deny"]
    (turn,) = history(desk)
    assert (turn["client"], desk.services.journal.records.tally(turn["transaction_id"])[0]) == ("cursor", 1)


def test_hidden_and_protected_paths_and_a_pause_bind_the_file_tools(desk, claude):
    home, work = desk.configure(hidden=["**/.env"]).home, desk.work
    (work / "innocent").symlink_to(put(work / "app/.env", "KEY=opensesame"))
    for path in (
        "app/.env",
        "innocent",
        "~/.ssh/id_ed25519",
        "~/.deskhand/control-token",
        "~/.claude/.credentials.json",
    ):
        assert "is protected" in claude.refusal("Read", file_path=path), path
    for path in (".git/hooks/pre-commit", ".claude/settings.json", "~/.bashrc", "~/.claude/settings.json"):
        assert claude.refusal("Write", file_path=path, content=""), path
    assert "person hid" in claude.refusal("Grep", pattern="open.*me")
    assert not claude.refusal("Grep", pattern="open.*me", glob="*.py")
    assert not claude.refusal("Grep", pattern="something else")
    assert claude.refusal("Write", file_path=".claude/worktrees/fix/.claude/settings.json", content="")
    assert not claude.refusal("Write", file_path=".claude/worktrees/fix/plan.md", content="")
    assert not claude.refusal("Read", file_path=".git/hooks/pre-commit")
    assert not claude.refusal("Read", file_path=str(home / ".claude/skills/mine/SKILL.md"))
    assert not claude.refusal("Write", file_path=str(home / ".claude/plans/trip.md"), content="")
    desk.control("POST", "pause")
    assert "paused" in claude.refusal("Write", file_path="plan.md", content="")
    assert "paused" in claude.refusal("Bash", command="true")


def test_after_a_few_refusals_a_search_no_longer_tells_what_a_hidden_file_holds(desk, claude):
    put(desk.configure(hidden=["**/.env"]).work / ".env", "KEY=opensesame")
    guesses = ["KEY=a", "KEY=o", "KEY=op", "KEY=ope"]
    assert [bool(claude.refusal("Grep", pattern=guess)) for guess in guesses] == [False, True, True, True]
    (refusal,) = {claude.refusal("Grep", pattern=guess) for guess in ("KEY=open", "KEY=opex")}
    assert "person hid" in refusal
    assert not claude.refusal("Grep", pattern="KEY=open", glob="*.py")


def test_the_person_is_told_once_that_work_outside_the_workspaces_is_not_kept(desk, claude):
    answers = [claude.before("Write", file_path=str(desk.home / "loose.md"), content="") for _ in range(2)]
    assert ["cannot be undone" in answers[0].pop("systemMessage"), *answers] == [True, {}, {}]


def test_the_command_lets_work_go_on_when_deskhand_is_down_or_the_event_is_junk(installed):
    prompt = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(installed.work)})
    assert installed.run("hook", "claude-code", stdin=prompt).startswith('{"systemMessage":"Deskhand is not running')
    assert installed.run("hook", "codex", stdin='{"hook_event_name":"PreToolUse"}').startswith(
        "deskhand: Deskhand is not"
    )
    installed.start()
    assert (installed.run("hook", "gemini", stdin=prompt), installed.run("hook", "cursor", stdin=prompt)) == ("", "{}")
    for junk in ("", "[]", "[" * 100_000):
        assert "not understood" in installed.run("hook", "codex", stdin=junk)
    odd = {
        "hook_event_name": "PreToolUse",
        "tool_name": "Edit",
        "tool_input": {"file_path": 3},
        "cwd": [],
        "session_id": 1,
    }
    assert "permissionDecision" not in installed.run("hook", "codex", stdin=json.dumps(odd))


@pytest.mark.slow
def test_a_restart_while_the_person_is_asked_loses_neither_the_command_nor_its_turn(installed):
    def send(name, session="s", **more):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(installed.work)} | more
        return installed.run("hook", "claude-code", stdin=json.dumps(event))

    old, notes = put(installed.work / "old.md", "old"), put(installed.work / "notes.md", "old")
    call = {"tool_name": "Bash", "tool_input": {"command": "rm old.md"}, "tool_use_id": "t"}
    installed.start()
    for session in ("s", "other"):
        send("UserPromptSubmit", session, prompt="Tidy")
    send("PreToolUse", **call)
    installed.run("restart")
    old.unlink()
    notes.write_text("the person's")
    assert "was stopped during this turn" in send("PostToolUse", **call)
    assert send("Stop") == ""
    assert "was stopped during this turn" in send("Stop", "other")
    assert "was stopped during this turn" in send("PostToolUse", "unheard of", **call)
    (turn,) = installed.json("history")
    installed.run("undo", turn["transaction_id"])
    assert (turn["summary"], old.read_text(), notes.read_text()) == ("Tidy", "old", "the person's")
