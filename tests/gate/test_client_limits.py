import socket

import pytest

from deskhand.gate.tokens import Caller
from support.desk import Agent
from support.disk import put


def test_a_token_is_held_to_its_profile_packs_and_workspaces(desk):
    inside, beside = put(desk.work / "site/page.md", "in"), put(desk.work / "letter.md", "out")
    tokens = desk.services.tokens
    tokens.issue("narrow")
    desk.control("PUT", "clients/narrow/limits", profile="read_only", packs=["files"], workspaces=[str(inside.parent)])
    narrow = Agent(desk, Caller(tokens.identify(tokens.issue("narrow", replace=True))))
    assert narrow.ok("read_file", path="page.md")
    assert narrow.refused("read_file", path=str(beside))["code"] == "outside_workspace"
    assert narrow.refused("write_file", path="page.md", content="")["code"] == "profile_denied"
    assert narrow.refused("tool_invoke", tool_name="skill_list")["code"] == "scope_denied"
    assert {one["name"] for one in narrow.ok("tool_discover")["packs"] if one.get("tools")} == {"files"}
    assert desk.ok("read_file", path=str(beside))
    assert narrow.caller.client.is_valid()
    desk.control("PUT", "clients/narrow/limits")
    assert not narrow.caller.client.is_valid() and desk.control("GET", "clients")["limits"] == {}


def test_a_limit_opens_nothing_and_names_what_there_is(desk):
    (desk.home / "other").mkdir()
    assert (
        desk.control("PUT", "clients/cli/limits", 400, workspaces=[str(desk.home / "other")])["code"]
        == "outside_workspace"
    )
    assert "files, shell" in desk.control("PUT", "clients/cli/limits", 400, packs=["flies"])["message"]
    assert "stdio" in desk.control("PUT", "clients/nobody/limits", 404, profile="read_only")["message"]


def test_a_connected_client_is_told_of_its_limits_and_the_agent_port_can_be_off(installed):
    port, agent = installed.start()["port"], installed.agent()
    assert "write_file" in str(agent.ask("tools/list").result(60))
    installed.run("limit", "stdio", "--profile", "read_only")
    assert "the read_only profile; the packs files" in installed.run("limit", "stdio", "--pack", "files")
    assert "write_file" not in str(agent.ask("tools/list").result(60))
    installed.run("token", "new", "http")
    installed.run("limit", "http", "--workspace", installed.work)
    assert installed.json("token", "list")[0]["limits"]["workspaces"] == [str(installed.work)]
    assert "no limits" in installed.run("limit", "stdio", "--clear")
    installed.configure(agent_port=False)
    assert "agent port off" in installed.run("restart")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert installed.json("status")["ok"] and installed.agent().ok("write_file", path="a", content="")


def test_switching_the_agent_port_off_refuses_requests_at_once(desk):
    headers = {"Authorization": f"Bearer {desk.services.tokens.issue('http')}"}
    assert desk.http("POST", "http://127.0.0.1/mcp", headers=headers).status_code == 204
    desk.configure(agent_port=False)
    assert desk.http("POST", "http://127.0.0.1/mcp", headers=headers).json()["error"]["code"] == "agent_port_off"


@pytest.mark.needs("sandbox")
def test_a_client_that_is_held_to_a_folder_does_not_reach_others_jobs(desk):
    (site := desk.configure(shell={"enabled": True}).work / "site").mkdir()
    job, token = desk.ok("start_background_job", command="cat"), desk.services.tokens.issue("narrow")
    desk.control("PUT", "clients/narrow/limits", workspaces=[str(site)])
    narrow = Agent(desk, Caller(desk.services.tokens.identify(token)))
    assert narrow.refused("get_job_output", job_id=job["job_id"])["code"] == "job_not_found"
