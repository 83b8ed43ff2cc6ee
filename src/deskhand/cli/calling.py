"""The two ways to reach the tools from the command line: one call, or MCP for a client."""

import json
import subprocess
import sys
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid, Stage
from deskhand.cli import config
from deskhand.ops.control_client import from_contract
from deskhand.packs.messenger.switches import Switches
from deskhand.terminal import Json, Verbatim


def call(tool: str, arguments: Verbatim = "{}", /, *, as_json: Json = True) -> int:
    """Run a tool as an agent would, and print its result as JSON.

    Parameters
    ----------
    tool:
        Such as read_file. `deskhand call tool_discover` lists them.
    arguments:
        A JSON object, or - to read one from standard input.
    """
    try:
        given = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        message = f"""The arguments are not JSON: {error}. Write one object, such as '{{"path": "notes.md"}}'."""
        raise Invalid("invalid_arguments", message, stage=Stage.VALIDATE) from None
    answer = terminal.control().send("POST", "call", tool=tool, arguments=given)
    if "error" in answer:
        raise from_contract(answer["error"], 400 if answer["error"]["stage"] == "validate" else 500)
    terminal.emit(answer["result"])
    return 1 if answer["result"].get("ok") is False else 0


def mcp(
    *,
    health_check: Annotated[
        bool, Parameter(help="Do a handshake as a client would, print the result and exit.")
    ] = False,
    switches: Switches | None = None,
    as_json: Json = True,
) -> int:
    """Serve MCP on standard input and output. Clients run this; it starts Deskhand unless you stopped it."""
    flags = switches.words() if switches else []
    if not health_check:
        from deskhand import relay

        return relay.run(switches.options() if switches else {})
    from deskhand.ops.clients import command
    from deskhand.relay import encode

    config.settings_file().current()  # With broken settings the handshake works, and every call is refused.

    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "health-check", "version": "1"},
    }
    requests: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    done = subprocess.run([*command(), *flags], input=b"".join(map(encode, requests)), capture_output=True, check=False)
    answers = {answer.get("id"): answer for answer in map(json.loads, done.stdout.splitlines())}
    opening, tools = answers.get(1, {}).get("result", {}), answers.get(2, {}).get("result", {}).get("tools", [])
    if not tools:
        reason = (
            answers.get(1, {}).get("error", {}).get("message")
            or opening.get("instructions")
            or done.stderr.decode(errors="replace")
        )
        terminal.emit({"ok": False, "error": reason})
        return 1 if "error" in answers.get(1, {}) else 3
    terminal.emit(
        {
            "ok": True,
            "version": opening["serverInfo"]["version"],
            "protocol": opening["protocolVersion"],
            "tools": len(tools),
        }
    )
    return 0
