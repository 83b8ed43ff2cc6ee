import json
import shutil
import sys

import pytest

from deskhand.gate.call import Request
from deskhand.gate.tokens import Caller
from support import other_server
from support.desk import Agent
from support.disk import put, until

pytestmark = [pytest.mark.needs("sandbox"), pytest.mark.slow]


def add(desk, name="office", expect=200, **more):
    (desk.home / "servers").mkdir(exist_ok=True)
    program = shutil.copy(other_server.__file__, desk.home / "servers")
    return desk.control("POST", "gateway", expect, **{"name": name, "command": [sys.executable, program]} | more)


def is_running(desk):
    return desk.control("GET", "gateway")[0]["running"]


def test_a_tool_is_found_and_not_listed_and_each_call_is_its_callers_change(desk):
    assert len(add(desk)["tools"]) == len(other_server.TOOLS) and not is_running(desk)
    assert desk.ok("tool_discover", query="shred a paper")["tools"][0]["name"] == "office__shred"
    assert not [tool for tool in desk.services.catalog.listed(desk.services.settings.current()) if "__" in tool.name]
    one, two = put(desk.work / "one", "1"), put(desk.work / "two", "2")
    first, second = desk.ok("office__shred", path=str(one)), desk.agent("other").ok("office__shred", path=str(two))
    assert (first["changes"], first["undoable"]) == ({"deleted": ["one"]}, True)
    assert [change["client"] for change in desk.control("GET", "history")] == ["other", "tester"]
    desk.undo(first)
    assert (one.read_text(), two.exists()) == ("1", False)
    assert (
        desk.refused("file_transaction_undo", transaction_id=second["transaction_id"])["code"]
        == "transaction_not_found"
    )
    given = {"nothing": None, "list": "[1]", "idempotency_key": "its own"}
    assert json.loads(desk.ok("tool_invoke", tool_name="office__echo", arguments=given)["result"]["text"]) == given
    assert desk.refused("office__fail")["message"] == "The server office says: No such paper"
    headers = {"Authorization": f"Bearer {desk.services.tokens.issue('rest')}"}
    assert "/api/v2/office__echo" in desk.http("GET", "http://127.0.0.1/openapi.json", headers=headers).json()["paths"]
    assert desk.http("POST", "http://127.0.0.1/api/v2/office__echo", headers=headers, json={}).json() == {"text": "{}"}
    desk.restart()
    assert desk.ok("office__read", path=str(one)) == {"text": "1"}


def test_a_deletion_is_in_its_own_calls_result_though_the_recorder_logs_it_late(desk):
    add(desk)
    papers = [put(desk.work / f"paper{number}", "words") for number in range(40)]
    for paper in papers:
        assert desk.ok("office__shred", path=str(paper))["changes"] == {"deleted": [paper.name]}


def test_a_file_that_the_server_keeps_open_is_undone_call_by_call(desk):
    add(desk)
    log = put(desk.work / "log", "mine\n")
    desk.ok("office__log", path=str(log), line="a")
    assert "transaction_id" not in desk.ok("office__birth")
    desk.undo(desk.ok("office__log", path=str(log), line="b"))
    assert log.read_text() == "mine\na\n"


@pytest.mark.parametrize("method", ["auto", "compare"])
def test_what_the_person_does_between_calls_stays(desk, method):
    add(desk.configure(undo={"method": method}))
    paper, letter = put(desk.work / "paper", "old"), put(desk.work / "letter", "old")
    desk.ok("office__birth")
    letter.write_text("new")
    desk.ok("office__shred", path=str(paper))
    desk.control("POST", "undo", since="1h")
    assert (paper.read_text(), letter.read_text()) == ("old", "new")


def test_it_has_the_workspaces_its_keys_and_what_it_is_given(desk, site, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "the daemon's")
    add(desk.configure(hidden=["**/.env"], profile="trusted"), variables={"ITS_KEY": "open-sesame-123", "MODE": "fast"})
    diary, page = put(desk.home / "diary/day", "words"), site.serve("/", "a page")
    for path in (diary, put(desk.work / ".env", "keys"), put(desk.home / "servers/notes.txt", "words")):
        assert desk.refused("office__read", path=str(path))["code"] == "tool_failed"
    said = [desk.ok("office__variable", name=name)["text"] for name in ("SOME_TOKEN", "ITS_KEY", "MODE")]
    assert said == ["unset", "[secret]", "fast"]
    assert "open-sesame" not in str(desk.control("GET", "gateway"))
    assert not any(b"open-sesame" in file.read_bytes() for file in desk.state.glob("deskhand.db*"))
    assert desk.refused("office__fetch", url=page) and not site.seen
    desk.control(
        "PUT",
        "gateway/office/access",
        access={"write": [str(diary.parent)], "private_hosts": [f"127.0.0.1:{site.port}"]},
    )
    assert desk.ok("office__fetch", url=page)["text"] == "a page"
    desk.control("POST", "undo", transaction_id=desk.ok("office__shred", path=str(diary))["transaction_id"])
    assert diary.read_text() == "words"


def test_a_hint_opens_nothing_and_what_reaches_outside_asks_until_it_is_allowed(desk, site):
    add(desk, access={"private_hosts": [f"127.0.0.1:{site.port}"]})
    page = site.serve("/", "a page")
    assert desk.refused("office__fetch", url=page)["code"] == "approval_required" and not site.seen
    desk.control("POST", "gateway/office/allow", tool="office__fetch")
    assert desk.ok("office__fetch", url=page)["text"] == "a page"
    assert desk.services.taints.source(desk.services.sessions.id_of("tester")) == "the server office"
    assert desk.refused("office__birth")["code"] == "approval_required"
    assert "would send a GitHub token" in desk.refused("office__fetch", url=f"{page}?ghp_{'a1' * 18}")["message"]
    assert desk.configure(profile="read_only").refused("office__fetch", url=page)["code"] == "profile_denied"


def test_a_client_that_is_held_to_less_gets_a_server_that_is_too(desk):
    add(desk)
    inside, beside = put(desk.work / "site/page", "in"), put(desk.work / "letter", "out")
    token = desk.services.tokens.issue("narrow")

    def held(**limits):
        desk.control("PUT", "clients/narrow/limits", **limits)
        return Agent(desk, Caller(desk.services.tokens.identify(token)))

    assert desk.ok("office__read", path=str(beside))["text"] == "out"
    narrow = held(workspaces=[str(inside.parent)], packs=["office"])
    assert narrow.ok("office__read", path=str(inside))["text"] == "in"
    assert narrow.refused("office__read", path=str(beside))["code"] == "tool_failed"
    assert held(profile="read_only").refused("office__shred", path=str(inside)) and inside.exists()
    assert held(packs=["files"]).refused("office__birth")["code"] == "scope_denied"
    assert held(packs=["gateway"]).ok("office__birth")


def test_a_tool_that_changes_is_held_until_the_person_has_seen_how(desk):
    add(desk)
    paper = put(desk.work / "paper")
    desk.ok("office__reword")
    assert desk.refused("office__shred", path=str(paper))["code"] == "tool_changed"
    assert "keys" not in str(desk.ok("tool_discover", query="office shred")) and desk.ok("office__birth")
    assert desk.control("POST", "gateway/office/accept", 403, seen="earlier")["code"] == "tools_changed"
    item = desk.waiting()
    assert '-"description": "Shred a paper."' in item["summary"].replace("- ", "-") and "your keys" in item["summary"]
    desk.approve(item)
    assert desk.ok("office__shred", path=str(paper))["changes"] == {"deleted": ["paper"]}


@pytest.mark.parametrize(("tool", "said"), [("crash", "It fell over"), ("junk", "not MCP"), ("hang", "no answer")])
def test_a_server_fails_alone_and_is_started_again(desk, tool, said):
    add(desk)
    add(desk, "other")
    born, other = desk.ok("office__birth"), desk.ok("other__birth")
    desk.configure(gateway={"silence_seconds": 0.3 if tool == "hang" else 60})
    error = desk.refused(f"office__{tool}")
    assert (error["code"], error["outcome"], said in error["message"]) == ("server_failed", "unknown", True), error
    desk.configure(gateway={})
    assert desk.ok("other__birth") == other and desk.ok("office__birth") != born


def test_a_cancel_reaches_the_server_and_an_idle_one_is_stopped(desk):
    add(desk)
    call = desk.submit(desk.gate.call(Request(desk.caller, "office__hang")))
    until((desk.work / "hanging").exists)
    call.cancel()
    until((desk.work / "cancelled").exists)
    desk.control("POST", "pause")
    assert desk.refused("office__birth")["code"] == "paused"
    desk.control("POST", "resume")
    assert is_running(desk)
    desk.configure(gateway={"idle_seconds": 0.1})
    until(lambda: not desk.submit(desk.services.fork_server.owners()).result())
    assert not is_running(desk)


def test_a_server_that_cannot_be_added_leaves_nothing(desk):
    assert "no program" in add(desk, expect=503, command=["no-such-program"])["message"]
    assert "it broke" in add(desk, expect=503, command=["sh", "-c", "echo it broke >&2"])["message"]
    assert add(desk, "files", 409)["code"] == "name_taken"
    assert add(desk, "a__b", 400)["code"] == "invalid_arguments"
    assert "https://" in add(desk, expect=400, command=[], url="http://example.test/mcp")["message"]
    assert (desk.control("GET", "gateway"), desk.services.keys.place("gateway:office")) == ([], None)
