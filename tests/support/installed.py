"""The installed command, driven from outside as a person and a client would."""

import concurrent.futures
import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import tomlkit

from deskhand.base.state import State
from deskhand.ops import lifecycle

COMMAND = str(Path(sys.executable).with_name("deskhand"))
NPM_BIN = Path(__file__).parents[1] / "programs/node_modules/.bin"
NOBODY = "claims-to-be-someone"


def write_settings(path, settings):
    """A key such as `shell_enabled` is given as a nested table: `shell={"enabled": True}`."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(tomlkit.dumps(settings))
    draft.replace(path)


def contract_of(result):
    assert result.get("isError"), result
    return json.loads(result["content"][0]["text"].rpartition("\nerror_contract=")[2])


class Pipe:
    """JSON-RPC to `deskhand mcp`, with none of the SDK in between."""

    def __init__(self, command, environment, version="2025-11-25", capabilities=None, name=NOBODY):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.notifications, self._answers, self._numbers = [], {}, itertools.count()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        client = {"name": name, "version": "0"}
        self.greeting = self.ask(
            "initialize", protocolVersion=version, capabilities=capabilities or {}, clientInfo=client
        ).result(60)
        self.tell({"method": "notifications/initialized"})

    def _read(self):
        for message in map(json.loads, self.process.stdout):
            if "method" in message or message["id"] not in self._answers:
                self.notifications.append(message)
            else:
                self._answers.pop(message["id"]).set_result(message.get("result", message))

    def tell(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, /, **params):
        answer = concurrent.futures.Future()
        answer.id = next(self._numbers)
        self._answers[answer.id] = answer
        self.tell({"id": answer.id, "method": method, "params": params})
        return answer

    def begin(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def ok(self, tool, /, **arguments):
        result = self.begin(tool, **arguments).result(300)
        assert "structuredContent" in result, result
        return result["structuredContent"]

    def refused(self, tool, /, **arguments):
        return contract_of(self.begin(tool, **arguments).result(60))

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait(10)
        self._reader.join()
        self.process.stdout.close()


class Installed:
    """A scratch home with one workspace, and a daemon of its own once something starts one."""

    def __init__(self, home, command=COMMAND):
        self.home, self.work, self.state, self.command = home, home / "work", home / ".deskhand", command
        self.work.mkdir(parents=True)
        self.environment = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        self.environment["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        self._settings, self._pipes = {"workspaces": [str(self.work)], "port": 0, "dialogs": False}, []
        self.configure()

    def configure(self, **settings):
        self._settings |= settings
        write_settings(self.state / "settings.toml", self._settings)
        return self

    def run(self, *words, expect=0, stdin=""):
        command = [self.command, *map(str, words)]
        done = subprocess.run(command, input=stdin, env=self.environment, capture_output=True, text=True, check=False)
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    def json(self, *words, expect=0):
        return json.loads(self.run(*words, "--json", expect=expect))

    def start(self):
        return self.json("start")["server"]

    def agent(self, version="2025-11-25", capabilities=None, name=NOBODY, **variables):
        self._pipes.append(Pipe([self.command, "mcp"], self.environment | variables, version, capabilities, name))
        return self._pipes[-1]

    def control(self, method, path, /, **body):
        port = json.loads((self.state / "daemon.json").read_text())["control_port"]
        headers = {"Authorization": f"Bearer {(self.state / 'control-token').read_text()}"}
        return http(method, f"http://127.0.0.1:{port}/api/{path}", headers=headers, json=body or None)

    def close(self):
        for pipe in self._pipes:
            pipe.close()
        lifecycle.stop(State(self.state))  # As `deskhand stop` does, without starting Python for it.


def http(method, url, **options):
    return httpx2.request(method, url, trust_env=False, verify=False, timeout=30, **options)
