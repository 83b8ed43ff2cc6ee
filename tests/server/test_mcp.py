import asyncio
import contextlib
import json
import subprocess

import httpx2
import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support.disk import Sleeper, until
from support.installed import NPM_BIN

ERAS = ["legacy", "2026-07-28"]


@contextlib.asynccontextmanager
async def connected(served, way, era, token=None, **options):
    token = token or served.token
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as web:
        variables = served.environment | {"DESKHAND_TOKEN": token}
        stdio = StdioServerParameters(command=served.command, args=["mcp"], env=variables)
        server = stdio if way == "stdio" else streamable_http_client(f"{served.url}/mcp", http_client=web)
        async with Client(server, mode=era, **options) as client:
            yield client


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("way", ["stdio", "http"])
def test_a_16_mb_file_is_written_and_history_names_the_token(served, way, era):
    async def write():
        async with connected(served, way, era) as client:
            listed = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            assert (listed["read_file"], listed["write_file"]) == (True, False)
            return await client.call_tool("write_file", {"path": f"{way}{era}", "content": "x" * 16_000_000})

    result = asyncio.run(write())
    assert json.loads(result.content[0].text) == result.structured_content
    assert (served.work / f"{way}{era}").stat().st_size == 16_000_000
    assert served.control("GET", "history").json()[0]["client"] == "tester"


@pytest.mark.parametrize("version", ["2025-06-18", "2025-11-25"])
def test_the_handshake_keeps_the_version_and_names_the_workspace(served, version):
    greeting = served.agent(version).greeting
    assert greeting["protocolVersion"] == version and str(served.work) in greeting["instructions"]


def test_a_long_call_reports_progress_and_a_cancel_ends_its_command(served):
    agent, sleeper = served.configure(profile="trusted", shell={"enabled": True}).agent(), Sleeper()
    call = agent.ask("tools/call", name="run_command", arguments={"command": str(sleeper)}, _meta={"progressToken": 7})
    until(lambda: any(message.get("params", {}).get("progressToken") == 7 for message in agent.notifications))
    assert sleeper.processes()
    agent.tell({"method": "notifications/cancelled", "params": {"requestId": call.id}})
    until(lambda: not sleeper.processes())


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    ("chosen", "content", "runs"), [(True, {"answer": True}, True), (True, {}, False), (False, {"answer": True}, False)]
)
def test_a_clients_form_approves_only_with_an_explicit_yes_where_the_person_chose_it(
    served, era, chosen, content, runs
):
    served.configure(profile="trusted", shell={"enabled": True}, approvals="critical")
    served.run("connect", "cursor", "--force", "--approve-in-client" if chosen else "--no-approve-in-client")
    token = json.loads((served.home / ".cursor/mcp.json").read_text())["mcpServers"]["deskhand"]["env"][
        "DESKHAND_TOKEN"
    ]
    (made := served.work / "made").unlink(missing_ok=True)
    shown = []

    async def form(_, params):
        shown.append(params.message)
        return types.ElicitResult(action="accept", content=content)

    async def call():
        async with connected(served, "stdio", era, token, elicitation_callback=form) as client:
            await client.call_tool("list_directory", {})  # Not only a connection's first call may ask.
            return await client.call_tool("run_command", {"command": "touch made"})

    assert (not asyncio.run(call()).is_error) == made.exists() == runs
    assert ["touch made" in message for message in shown] == [True] * chosen


OLD = ("server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams")
NEW = (
    "tools-list",
    "resources-list",
    "prompts-list",
    "caching",
    "http-header-validation",
    "sep-2164-resource-not-found",
)


@pytest.mark.needs("npm:@modelcontextprotocol/conformance", "npm:conformance-next")
@pytest.mark.parametrize(
    ("package", "flags"),
    [
        *(("@modelcontextprotocol/conformance", name) for name in (*OLD, "dns-rebinding-protection")),
        *(("conformance-next", f"{name} --spec-version 2026-07-28") for name in NEW),
    ],
)
def test_the_official_conformance_scenarios_pass(served, package, flags):
    served.configure(allow_no_auth=True)
    program = NPM_BIN.parent / package / "dist/index.js"
    command = ["node", program, "server", "--url", f"{served.url}/mcp", "--scenario", *flags.split()]
    done = subprocess.run(command, cwd=served.home, env=served.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and " 0 failed" in done.stdout and "Passed: 0/" not in done.stdout, (
        done.stdout + done.stderr
    )


def test_geminis_own_argument_is_dropped_and_every_schema_suits_a_strict_client(installed):
    def open_ended(schema):
        parts = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
        needed = {"array": {"items"}, "object": {"properties", "additionalProperties"}}.get(str(schema.get("type")))
        return bool(needed and needed.isdisjoint(schema)) or any(map(open_ended, parts))

    agent = installed.configure(tools="full", shell={"enabled": True}).agent()
    assert agent.ok("write_file", path="a.txt", content="one", wait_for_previous=True)["ok"]
    assert [
        tool["name"] for tool in agent.ask("tools/list").result(60)["tools"] if open_ended(tool["inputSchema"])
    ] == []
