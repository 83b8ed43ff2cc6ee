"""Calls over the relay's socket, from the SDK's client and from a bare pipe."""

import asyncio
import contextlib
import json

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from deskhand import daemon_connect
from deskhand.relay import TOOLS_CHANGED, encode
from support.disk import Sleeper, put, until
from support.installed import contract_of

CALLS = (
    ("read_file", {"path": "note.txt"}),
    ("read_file", {"path": "dot.png"}),
    ("read_file", {"path": "missing"}),
    ("read_file", {"length": "many"}),
    ("no_such_tool", {}),
)


def opened(served, **variables):
    (agent := served.agent(**variables)).ok("list_directory")
    return agent


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_text_pictures_and_errors_reach_the_sdks_client(served, era):
    put(served.work / "note.txt", 'Grüße \u2028 "\\ 🙂\n')
    Image.new("RGB", (2, 2)).save(served.work / "dot.png")
    stdio = StdioServerParameters(command=served.command, args=["mcp"], env=served.environment)

    async def each():
        async with Client(stdio, mode=era) as client:
            return [await client.call_tool(*call) for call in CALLS]

    results = asyncio.run(each())
    assert [result.is_error for result in results] == [False, False, True, True, True]
    assert "Grüße \u2028" in results[0].structured_content["content"] and results[1].content[1].type == "image"


@pytest.mark.parametrize(
    "params",
    [
        {"name": 7},
        {"name": "list_directory", "arguments": []},
        {"name": "list_directory", "_meta": "none"},
        {"name": "list_directory", "_meta": {"progressToken": []}},
        {"name": "list_directory", "_meta": {"io.modelcontextprotocol/protocolVersion": "1999-01-01"}},
        {"name": "read_file", "arguments": {"path": "a", "offset": 10**30}},
        {"name": "read_file", "arguments": {"path": "a", "offset": float("nan")}},
        {},
    ],
)
def test_a_malformed_call_is_refused_and_the_connection_goes_on(served, params):
    answer = (agent := served.agent()).ask("tools/call", **params).result(60)
    assert answer.get("isError") or answer["error"]["code"] in (-32600, -32602)
    agent.ok("list_directory")


def test_a_call_reports_progress_and_can_be_cancelled(served):
    agent, sleeper = opened(served.configure(profile="trusted", shell={"enabled": True})), Sleeper()
    call = agent.ask("tools/call", name="run_command", arguments={"command": str(sleeper)}, _meta={"progressToken": 7})
    until(lambda: any(message.get("params", {}).get("progressToken") == 7 for message in agent.notifications))
    assert sleeper.processes()
    agent.tell({"method": "notifications/cancelled", "params": {"requestId": call.id}})
    until(lambda: not sleeper.processes())
    agent.ok("list_directory")
    assert not call.done()


def test_a_call_ends_when_its_client_goes(served):
    agent, sleeper = opened(served.configure(profile="trusted", shell={"enabled": True})), Sleeper()
    agent.begin("run_command", command=str(sleeper))
    until(sleeper.processes)
    agent.process.kill()
    until(lambda: not sleeper.processes())


def test_a_token_revoked_between_calls_is_refused(served):
    agent = opened(served, DESKHAND_TOKEN=served.run("token", "new", "brief").strip())
    agent.ok("list_directory")
    served.run("token", "revoke", "brief")
    assert agent.refused("list_directory")["code"] == "unauthorized"


def test_each_call_belongs_to_the_conversation_that_it_names(served):
    agent = opened(served)
    before = len(served.control("GET", "sessions").json())
    for thread in ("one", "two", "one"):
        agent.ask("tools/call", name="list_directory", arguments={}, _meta={"threadId": thread}).result(60)
    assert len(served.control("GET", "sessions").json()) == before + 2


@pytest.mark.parametrize(
    ("content", "cause"), [("cut \ud83d", "half of an emoji"), (json.loads("[" * 300 + "]" * 300), "nested too deeply")]
)
def test_json_that_cannot_be_taken_is_refused_to_its_own_id_with_the_cause(served, content, cause):
    result = served.agent().begin("write_file", path="never.txt", content=content).result(60)
    assert contract_of(result)["retry"] == "fix_arguments" and cause in result["content"][0]["text"]
    assert not (served.work / "never.txt").exists()


@pytest.mark.parametrize(("padding", "most"), [(0, 5000), (500_000, 400)])
def test_a_client_that_never_reads_is_read_no_further_and_loses_no_answer(served, padding, most):
    put(served.work / "wide.txt", "w" * 20_000)
    client = {"name": "deaf", "version": "0"}
    opening = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    read = {"name": "read_file", "arguments": {"path": "wide.txt"}, "_meta": {"padding": "p" * padding}}
    with daemon_connect.connect(str(served.state)) as connection, connection.makefile("rb") as answers:
        connection.sendall(b'{"relay": "deaf"}\n' + encode({"id": "open", "method": "initialize", "params": opening}))
        answers.readline()
        connection.sendall(encode({"method": "notifications/initialized"}))
        connection.settimeout(2)
        sent = 0
        with contextlib.suppress(TimeoutError):
            while sent < most:
                connection.sendall(encode({"id": sent, "method": "tools/call", "params": read}))
                sent += 1
        assert 0 < sent < most
        served.agent().ok("list_directory")
        connection.settimeout(60)
        # The daemon is shared, and may only now notice that this test has other settings than an earlier one.
        replies = (line for line in map(json.loads, answers) if line != json.loads(TOOLS_CHANGED))
        assert {next(replies)["id"] for _ in range(sent)} == set(range(sent))
