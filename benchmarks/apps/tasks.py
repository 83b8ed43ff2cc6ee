"""What the apps share: a task, its verdict, and starting a server with nothing of the person's."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.screen import end

INSTALLED = Path(os.environ.get("APPS", Path(__file__).parent / ".installed"))
CHECK_SECONDS = 8


@dataclass
class Task:
    name: str
    arguments: dict
    done: Callable[[dict], object]
    """Given the reply. It asks the app's own data, unless the task is to read something."""
    tool: str = "browser_do"

    def attempt(self, agent):
        """The verdict and the reply. Nothing is tried twice."""
        result = agent.begin(self.tool, **self.arguments).result(300)
        reply = result.get("structuredContent") or {"ok": False, "error": result["content"][0]["text"]}
        holds = eventually(lambda: self.done(reply), CHECK_SECONDS if reply.get("ok", True) else 1)
        if reply.get("tab_handle") and self.arguments.get("url"):
            agent.begin("browser_close_tab", tab_handle=reply["tab_handle"]).result(60)
        if not reply.get("ok", True):
            return "not done", reply
        claimed = any(one["outcome"] == "confirmed" for one in reply.get("actions", ()) if one["type"] != "wait")
        return "done" if holds else "FALSELY CONFIRMED" if claimed else "not done", reply


def on_page(name, url, actions, done):
    return Task(name, {"url": url, "actions": actions}, done)


def eventually(holds, seconds):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(LookupError, OSError):
            if holds():
                return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)


def clean(home, **more):
    return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"} | more


def run(home, *command, **options):
    done = subprocess.run(command, cwd=home, env=clean(home), capture_output=True, text=True, check=False, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def serving(home, port, *command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=home, env=clean(home), start_new_session=True, **quiet, **options) as server:
        try:
            assert eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, 120), command
            yield f"http://127.0.0.1:{port}"
        finally:
            end(server)


def click(query, **more):
    return {"type": "click", "query": query, **more}


def double_click(query, **more):
    return {"type": "double_click", "query": query, **more}


def type_(query, text, **more):
    return {"type": "type", "query": query, "text": text, **more}


def fill(values, **more):
    return {"type": "fill", "values": values, **more}


def select(query, option, **more):
    return {"type": "select", "query": query, "option": option, **more}


def key(name):
    return {"type": "key", "key": name}


def keys(text):
    return {"type": "key", "text": text}


def wait(text, seconds=30):
    return {"type": "wait", "for": "text", "text": text, "timeout_s": seconds}


READ = {"type": "read"}


def text_of(reply):
    return reply["actions"][-1]["data"]["text"]
