"""That the checks of the sandbox and of undo can fail, and that a failure's report holds nothing private."""

import asyncio
import errno
import json
import platform

import pytest

from deskhand.base.errors import ToolError
from deskhand.conformance import report, sandbox, undo
from deskhand.conformance.checks import judge, require

LIMITS = [check for check in sandbox.CHECKS if "cannot" in check.__name__ or "out" in check.__name__.split("_")]
LIMITS += [sandbox.nothing_outside_the_workspace_can_be_written]


def by_name(check):
    return check.__name__


def row_of(desk, check, kind=sandbox.Project):
    (outside := desk.home / "outside").mkdir()
    return desk.submit(judge("", "", check(kind(desk.gate, desk.work, outside)))).result(120)


@pytest.mark.parametrize("check", LIMITS, ids=by_name)
def test_with_no_sandbox_each_limit_is_found_broken(desk, check):
    row = row_of(desk.configure(profile="trusted", shell={"enabled": True}), check)
    assert (row.result, row.causes[0]) == ("fail", "Broken"), row


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("check", undo.CHECKS, ids=by_name)
def test_undo_keeps_the_contract_by_comparing_as_on_a_mac(desk, check):
    row = row_of(desk.configure(shell={"enabled": True}, undo={"method": "compare"}), check)
    assert row.result == "pass", row


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("check", undo.CHECKS, ids=by_name)
def test_an_undo_that_only_says_it_is_done_is_found_out(desk, check):
    class Idle(sandbox.Project):
        async def call(self, tool, /, **arguments):
            return arguments if tool == "file_transaction_undo" else await super().call(tool, **arguments)

    row = row_of(desk.configure(shell={"enabled": True}), check, Idle)
    assert row.result == "fail" and row.places[1].startswith("conformance/undo.py:"), row


def test_a_report_says_what_failed_and_where_and_repeats_no_message(monkeypatch):
    private = "/Users/private/Private diary.txt on private.local"

    async def passes():
        return private

    async def breaks():
        actions = [
            {"outcome": "confirmed", "target": private},
            {"error": {"code": "stale_element", "message": private}},
        ]
        require(False, {"actions": actions, "exit_code": 1, "stderr": f"cat: {private}: Operation not permitted"})

    async def is_refused():
        raise ToolError("os_error", private) from PermissionError(errno.EACCES, private, private)

    async def crashes():
        raise KeyError(private)

    monkeypatch.setattr(platform, "release", lambda: "6.1.0-private-build")
    rows = [asyncio.run(judge("Area", "Check", check())) for check in (passes, breaks, is_refused, crashes)]
    made = report.of(rows)
    assert all(private in row.detail for row in rows) and "private" not in json.dumps(made).lower()
    assert [row.get("causes") for row in made["checks"]] == [
        None,
        ("Broken", "confirmed", "stale_element", "exit_code 1", "EPERM"),
        ("os_error", "PermissionError", "EACCES"),
        ("KeyError",),
    ]
    assert all(place.startswith("conformance/checks.py:") for row in rows for place in row.places)
    assert json.dumps(made, indent=2).encode().startswith(report.BEGINS)
