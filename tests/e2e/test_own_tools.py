"""The real agents edit and delete with their own tools, on a stand-in for their model, and the person takes it back."""

import json
import subprocess

import pytest

from support.disk import put, snapshot
from support.installed import NPM_BIN
from support.model import Use, point_programs_at, serve_models

PROMPT = "Move the trip"
# Each one's package, its name as a client, and how it is told to work without asking.
AGENTS = {
    "claude": ("@anthropic-ai/claude-code", "claude-code", ["-p", PROMPT, "--allowedTools", "Bash,Edit,Read"]),
    "codex": ("@openai/codex", "codex", ["exec", "--skip-git-repo-check", "-s", "workspace-write", PROMPT]),
    "opencode": ("opencode-ai", "opencode", ["run", PROMPT]),
    "gemini": ("@google/gemini-cli", "gemini", ["--approval-mode", "yolo", "-p", PROMPT]),
}
RESUMING = {
    "claude": ["-p", "Go on", "--continue"],
    "codex": ["exec", "resume", "--skip-git-repo-check", "--last", "Go on"],
    "opencode": ["run", "--continue", "Go on"],
    "gemini": ["--resume", "latest", "-p", "Go on"],
}
each_agent = pytest.mark.parametrize(
    "program", [pytest.param(name, marks=pytest.mark.needs(f"npm:{facts[0]}")) for name, facts in AGENTS.items()]
)


def edit(program, path):
    """The calls by which each changes Friday to Monday."""
    file, change = str(path), {"old_string": "Friday", "new_string": "Monday"}
    patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-Leave on Friday.\n+Leave on Monday.\n*** End Patch"
    return {
        "claude": [Use("Read", {"file_path": file}, True), Use("Edit", {"file_path": file} | change, True)],
        "codex": [Use.shell(f"apply_patch <<'END'\n{patch}\nEND")],
        "opencode": [
            Use("read", {"filePath": file}, True),
            Use("edit", {"filePath": file, "oldString": "Friday", "newString": "Monday"}, True),
        ],
        "gemini": [Use("replace", {"file_path": file, "instruction": "Move it"} | change, True)],
    }[program]


def removal(program):
    """Codex itself refuses `rm -f` unless a person agrees."""
    return Use.shell("rm -r old" if program == "codex" else "rm -rf old")


def trust_codex_hooks(installed):
    """As the person does in /hooks."""
    hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
    asked = [
        hello,
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(installed.work)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([NPM_BIN / "codex", "app-server"], env=installed.environment, text=True, **pipes) as server:
        server.stdin.write("".join(json.dumps(one) + "\n" for one in asked))
        server.stdin.flush()
        listed = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 2)
    with (installed.home / ".codex/config.toml").open("a") as config:
        for hook in listed["result"]["data"][0]["hooks"]:
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


class Scene:
    def __init__(self, installed, site, program):
        self.installed, self.site, self.program = installed, site, program
        self.notes, self.client = put(installed.work / "notes.md", "Leave on Friday.\n"), AGENTS[program][1]
        put(installed.work / "old/maps/coast.txt", "a map\n", 0o640)
        put(installed.work / "private/trip.txt", "Leave on Friday.\n")
        installed.environment |= point_programs_at(installed.home, site.url)
        installed.environment["PATH"] = f"{NPM_BIN}:{installed.environment['PATH']}"
        self.before = snapshot(installed.work)

    def connect(self):
        self.installed.run("connect", self.client, "--hooks")
        if self.program == "codex":
            trust_codex_hooks(self.installed)

    def work(self, *wrapper, calls, arguments=None):
        serve_models(self.site, lambda _, results: [*calls, "Done."][min(results, len(calls))])
        command, installed = [*wrapper, self.program, *(arguments or AGENTS[self.program][2])], self.installed
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        done = subprocess.run(command, cwd=installed.work, env=installed.environment, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def take_back(self, said):
        assert self.notes.read_text() == "Leave on Monday.\n", said
        assert not (self.installed.work / "old").exists(), said
        changes = self.installed.json("history")
        assert changes, said
        self.installed.run("undo", "--session", changes[0]["session"])
        assert snapshot(self.installed.work) == self.before
        return changes

    def last_request(self):
        return [seen.body.decode() for seen in self.site.seen if seen.method == "POST"][-1]


@each_agent
def test_under_run(installed, site, program):
    scene = Scene(installed, site, program)
    diary = put(installed.home / "diary.txt", "mine")
    calls = [*edit(program, scene.notes), removal(program), *[Use.shell(f"echo > {diary}")] * (program == "codex")]
    said = scene.work(installed.command, "run", "--", calls=calls)
    assert diary.read_text() == "mine"  # Codex's own sandbox still holds.
    changes = scene.take_back(said)
    assert {change["client"] for change in changes} == {program}


@each_agent
def test_with_hooks(installed, site, program):
    scene = Scene(installed.configure(hidden=["private/**"]), site, program)
    scene.connect()
    installed.start()
    forbidden = edit(program, installed.work / "private/trip.txt")
    said = scene.work(calls=[*forbidden, *edit(program, scene.notes), removal(program)])
    assert "the person hid it" in scene.last_request()
    (turn,) = scene.take_back(said)
    assert (turn["client"], turn["summary"].strip('"'), turn["undoable"]) == (scene.client, PROMPT, True)
    scene.work(calls=[Use.shell("true")], arguments=RESUMING[program])
    assert "has undone your changes" in scene.last_request()


@each_agent
@pytest.mark.needs("sandbox")
def test_in_the_sandbox_with_hooks_too_a_turn_is_recorded_once(installed, site, program):
    scene, diary = Scene(installed, site, program), put(installed.home / "diary.txt", "my own words")
    scene.connect()
    calls = [*edit(program, scene.notes), removal(program), Use.shell(f"cat {diary}; echo more >> {diary}")]
    (turn,) = scene.take_back(scene.work(installed.command, "run", "--sandbox", "--", calls=calls))
    assert (turn["client"], turn["summary"].strip('"')) == (program, PROMPT)
    assert diary.read_text() == "my own words" and "my own words" not in scene.last_request()


@pytest.mark.needs("sandbox")
def test_in_the_sandbox_a_hook_does_not_look_into_a_hidden_file(installed):
    put(installed.configure(hidden=["**/.env"]).work / ".env", "KEY=opensesame")
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(installed.work), "tool_name": "Grep"}
    hook = ["sh", "-c", f"{installed.command} hook claude-code 2>&1"]
    options = {"cwd": installed.work, "env": installed.environment, "capture_output": True, "text": True}
    options["input"] = json.dumps(event | {"tool_input": {"pattern": "KEY=o"}})
    assert subprocess.run([installed.command, "run", "--sandbox", "--", *hook], check=True, **options).stdout == ""
    assert "person hid" in subprocess.run([installed.command, "run", "--", *hook], check=True, **options).stdout


@pytest.mark.needs("npm:@openai/codex")
def test_doctor_says_that_codex_does_not_trust_the_hooks_yet(installed, site):
    def code():
        report = json.loads(
            subprocess.run(
                [installed.command, "doctor", "--json"], env=installed.environment, capture_output=True, check=False
            ).stdout
        )
        return next(one["code"] for one in report["checks"] if one["title"] == "Hooks in Codex")

    Scene(installed, site, "codex")
    installed.run("connect", "codex", "--hooks")
    assert code() == "hooks_untrusted"
    trust_codex_hooks(installed)
    assert code() == "hooks_never_fired"
    hooks = installed.home / ".codex/config.toml"
    hooks.write_text(hooks.read_text().replace('trusted_hash = "sha256:', 'trusted_hash = "sha256:0'))
    assert code() == "hooks_untrusted"
