import pytest

from support.disk import snapshot, until
from support.installed import http

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}},
}


def knock(served, query="", token=None, **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    return http("POST", f"{served.url}/mcp{query}", json=HELLO, headers=headers).status_code


def test_host_and_origin_are_checked_before_the_token(served):
    assert knock(served, token=served.token) == 200
    assert knock(served, Host="rebound.test") == knock(served, token=served.token, Host="rebound.test") == 421
    assert knock(served, Origin="https://site.test") == knock(served, token=served.token, Origin="null") == 403


def test_a_key_in_the_address_must_be_one_right_key_and_a_header_wins(served):
    key = f"ApiKey={served.token}"
    assert knock(served, f"?{key}") == knock(served, "?ApiKey=wrong", served.token) == 200
    assert {knock(served, query) for query in ("", "?ApiKey=", "?ApiKey=wrong", f"?{key}&{key}")} == {401}
    assert knock(served, f"?{key}", "wrong") == 401


def test_a_token_is_in_no_file_and_dies_when_revoked(served):
    token = served.run("token", "new", "brief").strip()
    assert knock(served, f"?ApiKey={token}") == 200
    assert not [path for path, (_, content) in snapshot(served.state).items() if token.encode() in (content or b"")]
    served.run("token", "revoke", "brief")
    assert knock(served, token=token) == 401


def test_tokens_and_settings_that_a_command_changes_are_security_events(served):
    def events():
        return {(event["kind"], event["detail"]) for event in served.control("GET", "security-events").json()}

    served.run("token", "new", "noted")
    served.run("token", "revoke", "noted")
    assert {("token_issued", "noted"), ("token_revoked", "noted")} <= events()
    served.run("config", "add", "web.allow", "noted.test")
    until(lambda: ("setting_changed", 'web.allow = ["noted.test"]') in events())


def test_no_auth_is_for_this_computer_alone(served):
    served.configure(allow_no_auth=True)
    assert knock(served) == 200
    assert knock(served, Forwarded="for=203.0.113.9") == knock(served, token="wrong") == 401


def test_failed_logins_are_limited_and_lock_out_no_client(served):
    served.configure(rate_limit_per_minute=2)
    assert [knock(served, token="wrong") for _ in range(3)][-1] == 429
    assert knock(served, token=served.token) == 200


@pytest.mark.parametrize("path", ["approvals", "settings", "events"])
def test_an_agents_token_and_port_do_not_reach_the_control_api(served, path):
    agent = {"Authorization": f"Bearer {served.token}"}
    assert http("GET", f"{served.control_url}/api/{path}", headers=agent).status_code == 401
    person = {"Authorization": f"Bearer {(served.state / 'control-token').read_text()}"}
    assert http("GET", f"{served.url}/api/{path}", headers=person).status_code == 404
    assert http("GET", f"{served.control_url}/api/{path}", headers=person | {"Origin": served.url}).status_code == 403


def test_a_ticket_gives_the_token_once(served):
    ticket = {"Authorization": f"Bearer {served.control('POST', 'tickets').json()['ticket']}"}
    assert [http("POST", f"{served.control_url}/ticket", headers=ticket).status_code for _ in range(2)] == [200, 401]


def test_health_answers_while_the_settings_are_broken(served):
    (served.state / "settings.toml").write_text("profile = ")
    assert http("GET", f"{served.url}/health").json()["ok"]
    assert served.agent().refused("list_directory")["code"] == "invalid_settings"
    served.run("mcp", "--health-check", expect=2)
