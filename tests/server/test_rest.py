import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from openapi_spec_validator import validate

from deskhand.gate.catalog import Catalog
from deskhand.packs import packs
from deskhand.server.rest import openapi
from support import reference
from support.disk import Sleeper, until


@pytest.fixture
def rest(desk):
    headers = {"Authorization": f"Bearer {desk.services.tokens.issue('script')}"}

    def request(tool, expect=200, /, *, method="POST", body=None, **arguments):
        path = tool if tool.startswith("/") else f"/api/v2/{tool}"
        content = json.dumps(arguments) if body is None else body
        response = desk.http(method, f"http://127.0.0.1{path}", content=content, headers=headers)
        assert response.status_code == expect, response.text
        return response.json() if expect == 200 else response.json()["error"]

    return request


def test_a_call_takes_the_gate_and_each_failure_has_its_status(desk, rest):
    write = {"path": "a.txt", "content": "a", "idempotency_key": "the-same-key"}
    assert rest("write_file", **write)["transaction_id"] == desk.control("GET", "history")[0]["transaction_id"]
    assert rest("write_file", **write)["idempotent_replay"]
    assert rest("write_file", 409, **write | {"content": "b"})["code"] == "idempotency_key_conflict"
    assert rest("write_file", 400, path="a.txt")["retry"] == "fix_arguments"
    assert rest("write_file", 403, path=str(desk.home / "a"), content="")["outcome"] == "not_executed"
    assert rest("read_file", 404, path="none.txt")["code"] == "not_found"
    assert rest("read_fiel", 404)["code"] == "unknown_tool"
    assert rest("read_file", 405, method="GET")["code"] == "wrong_method"
    assert desk.http("POST", "http://127.0.0.1/api/v2/read_file").status_code == 401
    assert desk.http("GET", "http://127.0.0.1/openapi.json").status_code == 401


@pytest.mark.linux
def test_what_the_computer_lacks_is_not_a_server_fault(desk, rest):
    desk.configure(profile="trusted")
    assert rest("desktop_snapshot", 424)["retry"] == "wait_for_user"


@pytest.mark.parametrize("body", [b"[]", b"{", b'"path"', b"\xff\xfe{\x00}\x00", b'{"limit": NaN}', b"[" * 100_000])
def test_a_body_that_is_no_json_object_is_refused(rest, body):
    assert rest("list_directory", 400, body=body)["code"] == "invalid_arguments"


@pytest.mark.parametrize("body", [b"", b"\xef\xbb\xbf{}\r\n"])
def test_an_empty_body_and_a_byte_order_mark_are_fine(rest, body):
    assert rest("list_directory", body=body)["entries"] == []


def test_memory_and_skills_are_read_only_by_every_route_and_show_no_paths(desk, rest):
    for name, text in (("tidy", "---\nname: tidy\ndescription: Tidy up\n---\nDo it."), ("broken", "---\nname: [")):
        (desk.work / "skills" / name).mkdir(parents=True)
        (desk.work / "skills" / name / "SKILL.md").write_text(text)
    desk.configure(skills={"folders": [str(desk.work / "skills")]}, memory={"model": ""})
    kept = desk.ok("memory_add", content="The kettle is blue")["memory_id"]
    add = {"content": "The kettle is red"}
    for tool, arguments in (
        ("memory_add", add),
        ("memory_delete", {"memory_id": kept, "confirm": True}),
        ("skill_register", {"path": "skills/tidy"}),
        ("skill_get", {"path": "skills/tidy"}),
        ("tool_invoke", {"tool_name": "memory_add", "arguments": add}),
    ):
        assert rest(tool, 403, **arguments)["code"] == "mcp_only"
    assert "mcp_only" in json.dumps(rest("computer_plan", steps=[{"id": "a", "tool": "memory_add", "arguments": add}]))
    assert [memory["memory_id"] for memory in rest("memory_search", query="kettle")["memories"]] == [kept]
    assert "memory_add" not in [tool["name"] for tool in rest("tool_discover", query="remember")["tools"]]
    shown = [rest("skill_list"), rest("skill_get", name="tidy"), rest("skill_get", 400, name="broken")]
    assert str(desk.home) not in json.dumps(shown)
    assert str(desk.home) in json.dumps([desk.ok("skill_list"), desk.ok("skill_get", name="tidy")])


def test_the_description_is_valid_and_holds_what_the_client_may_call(desk, rest):
    validate(json.loads((reference.DOCS / "openapi.json").read_text()))
    paths = rest("/openapi.json", method="GET")["paths"]
    assert ["/api/v2/" + name in paths for name in ("write_file", "tasks_add", "run_command", "memory_add")] == [
        *(True, True),
        *(False, False),
    ]


def test_the_description_defines_only_what_it_refers_to():
    text = reference.openapi()
    assert set(json.loads(text)["components"]["schemas"]) == set(re.findall(r'"#/components/schemas/(.+?)"', text))
    assert openapi.document([], "https://desk.test")["paths"] == {}


def test_the_subset_keeps_to_what_a_gpt_takes(rest):
    validate(actions := openapi.actions(Catalog(packs()).tools.values(), "https://desk.test"))
    assert len(actions["paths"]) == len(openapi.ACTIONS) <= 30
    assert "$ref" not in json.dumps(actions)
    assert max(len(path["post"]["description"]) for path in actions["paths"].values()) <= 300
    invoke = rest("/openapi-actions.json", method="GET")["paths"]["/api/v2/tool_invoke"]["post"]["requestBody"]
    assert invoke["content"]["application/json"]["schema"]["properties"]["arguments"]["type"] == "string"
    assert rest("tool_invoke", tool_name="tasks_add", arguments='{"title": "Milk"}')["ok"]


def test_hanging_up_ends_the_command_and_a_huge_body_is_refused_unread(served):
    sleeper = Sleeper()
    served.configure(profile="trusted", shell={"enabled": True})

    def send(connection, body, length):
        head = f"POST /api/v2/run_command HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {served.token}\r\n"
        connection.sendall(f"{head}Content-Length: {length}\r\n\r\n{body}".encode())

    with socket.create_connection(address := ("127.0.0.1", int(served.url.rpartition(":")[2]))) as connection:
        send(connection, body := json.dumps({"command": str(sleeper)}), len(body))
        until(sleeper.processes)
    until(lambda: not sleeper.processes())
    with socket.create_connection(address, 30) as connection:
        send(connection, "", 1 << 40)
        assert b" 413 " in connection.recv(100)


@pytest.mark.slow
def test_generated_requests_find_no_server_fault(installed):
    """With no shell, no allowed host, no display and no program on PATH, in a scratch home."""
    installed.environment["PATH"] = ""
    base = f"http://127.0.0.1:{installed.configure(memory={'model': ''}).start()['port']}"
    token = installed.run("token", "new", "fuzzer").strip()
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{base}/openapi.json", "--no-color"]
    command += ["--header", f"Authorization: Bearer {token}", "--seed", "1", "--generation-database", "none"]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--phases",
        "fuzzing",
        "--max-examples",
        "25",
    ]
    # These wait for the person, or for another program.
    command += ["--exclude-operation-id-regex", "^ask_|^wait_"]
    done = subprocess.run(command, cwd=installed.home, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert len(installed.control("GET", "usage").json()["tools"]) > 60
