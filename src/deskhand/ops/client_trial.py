"""Testing a client's entry: it is started as the client would start it, and a tool is called through it."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deskhand import __version__
from deskhand.base.text import counted, shorten
from deskhand.daemon_connect import LABEL_VARIABLE
from deskhand.gate.catalog import DISCOVER
from deskhand.relay import encode

NAME = "deskhand-test"
SECONDS = 25
# An app started from the Dock or a launcher passes on little more, so an entry must not need more.
PASSED_ON, PATH = ("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR"), "/usr/bin:/bin"


@dataclass(frozen=True)
class Trial:
    ok: bool
    message: str


class _Failed(Exception):
    pass


def run(title: str, words: Sequence[Any], variables: Mapping[str, Any]) -> Trial:
    """This blocks."""
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {"PATH": PATH}
    environment |= {name: str(value) for name, value in variables.items()} | {LABEL_VARIABLE: "connection test"}
    with tempfile.TemporaryFile() as complaints:
        try:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": complaints}
            relay = subprocess.Popen(list(map(str, words)), env=environment, cwd="/", bufsize=0, **pipes)
        except (OSError, ValueError) as error:
            return Trial(False, f"{title}'s entry cannot be started: {error}.")
        (timer := threading.Timer(SECONDS, relay.kill)).start()
        with relay:
            try:
                tools = _converse(relay)
            except _Failed as failed:
                return Trial(False, f"{title}'s entry starts, but Deskhand answers: {failed}")
            except (OSError, ValueError, EOFError):
                complaints.seek(0)
                said = " ".join(complaints.read(4096).decode(errors="replace").split())
                why = f": {shorten(said, 300)}" if said else f" within {SECONDS} s."
                return Trial(False, f"{title}'s entry gave no answer{why}")
            finally:
                timer.cancel()
                relay.kill()
    proved = f"it started, its token was accepted, it listed {counted(tools, 'tool')} and answered a call"
    return Trial(True, f"The entry works: {proved}. {title} itself was not run.")


def _converse(relay: subprocess.Popen[Any]) -> int:
    """Gives the number of tools."""
    assert relay.stdin
    assert relay.stdout
    requests, answers = relay.stdin, relay.stdout

    def ask(method: str, **params: Any) -> Any:
        requests.write(encode({"id": method, "method": method, "params": params}))
        for answer in map(json.loads, answers):
            if answer.get("id") == method:
                if "error" in answer:
                    raise _Failed(answer["error"]["message"])
                return answer["result"]
        raise EOFError

    about = {"name": NAME, "version": __version__}
    ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
    requests.write(encode({"method": "notifications/initialized"}))
    tools = ask("tools/list")["tools"]
    if (result := ask("tools/call", name=DISCOVER, arguments={})).get("isError"):
        raise _Failed(result["content"][0]["text"].partition("\nerror_contract=")[0])
    return len(tools)
