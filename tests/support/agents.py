"""Delegating to the scripted agent, and a repository for it to work in."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from deskhand import daemon_connect
from support.disk import put, until
from support.installed import contract_of


def install_scripted_agent(home):
    """Gives the settings that make it the default provider."""
    source = Path(__file__).with_name("scripted_agent.py").read_text()
    program = put(home / "programs/scripted/agent", f"#!{os.path.realpath(sys.executable)} -IS\n{source}", 0o755)
    variants = {"scripted": "", "second": "", "forgetful": " --forgetful", "stranger": " --logged-out"}
    return {"provider": "scripted", "acp": [f"{name}={program}{flag}" for name, flag in variants.items()]}


def turns(*each):
    return "DO " + json.dumps(each)


def do(*steps):
    return turns(steps)


def sh(command):
    return ["sh", command]


def say(text):
    return ["say", text]


def call(tool, /, **arguments):
    return ["call", tool, arguments]


def answers(agent):
    """What each of its calls gave."""
    assert agent["status"] == "completed", agent
    return [json.loads(line) for line in agent["result"].splitlines()]


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True, text=True, check=True).stdout


def repository(folder, files):
    for name, content in files.items():
        put(folder / name, content)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    return folder


class Boss:
    """The agent that delegates, over a desk or a pipe. The person says yes whenever they are asked."""

    def __init__(self, agent, approve, patience=80):
        self.agent, self._approve, self._patience = agent, approve, patience

    def ok(self, tool, /, **arguments):
        if tool.startswith("spawn") or arguments.get("action") in ("retry", "resume", "message"):
            return self._approve(tool, **arguments)
        return self.agent.ok(tool, **arguments)

    def spawn(self, prompt, **options):
        return self.ok("spawn_agent", prompt=prompt, **options)["agent_id"]

    def get(self, agent_id, **options):
        return self.agent.ok("get_agent", agent_id=agent_id, result_mode="full", **options)

    def wait(self, agent_id):
        assert not self.agent.ok("wait_agents", agent_ids=[agent_id], timeout_s=self._patience)["timed_out"], self.log(
            agent_id
        )
        return self.get(agent_id)

    def run(self, prompt, **options):
        return self.wait(self.spawn(prompt, **options))

    def act(self, action, name, **options):
        return self.ok("agent_action", action=action, **{f"{name.partition('_')[0]}_id": name}, **options)

    def log(self, agent_id):
        return self.get(agent_id, include_logs=True, tail_lines=200)["logs"]

    def until_logged(self, agent_id, text):
        until(lambda: text in self.log(agent_id), 60)

    def team(self, tasks, **options):
        """Gives how it ended, with its tasks by id."""
        return self.wait_team(self.ok("spawn_agents", tasks=tasks, **options)["team_id"])

    def wait_team(self, team_id, **options):
        waited = self.agent.ok("wait_agents", team_id=team_id, **{"timeout_s": self._patience} | options)
        return waited | {"tasks": {task["task_id"]: task for task in waited["agents"]}, "team_id": team_id}


def boss_of(installed):
    pipe = installed.agent()

    def approve(tool, /, **arguments):
        result = pipe.begin(tool, **arguments).result(90)
        if not result.get("isError"):
            return result["structuredContent"]
        assert "approval_id" in contract_of(result), result
        installed.control("POST", f"approvals/{contract_of(result)['approval_id']}/approve")
        return pipe.ok(tool, **arguments)

    return Boss(pipe, approve, patience=280)


def after_kill_9(installed):
    """Kill the daemon, and give a boss on the next."""
    psutil.Process(installed.json("status")["server"]["pid"]).kill()
    until(lambda: not daemon_connect.is_running(str(installed.state)))
    return boss_of(installed)
