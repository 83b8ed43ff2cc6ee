"""Answering agents, steering them and pausing them."""

import time
import uuid
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.text import counted
from deskhand.terminal import Json, Verbatim, report, say


def dashboard(
    *,
    print_url: Annotated[bool, Parameter(help="Print its address instead. It holds your token.")] = False,
    as_json: Json = False,
) -> None:
    """Open the dashboard in your browser."""
    import webbrowser

    control = terminal.control()
    address = f"http://127.0.0.1:{control.port}/"
    if not (print_url or as_json) and webbrowser.open(control.dashboard_once()):
        print("The dashboard is open in your browser.")
    elif as_json:
        terminal.emit({"url": f"{address}#token={control.token}"})
    else:
        print(f"{address}#token={control.token}")


def approvals(*, as_json: Json = False) -> None:
    """List what waits for your answer: approvals, questions and requests for access."""
    items = terminal.control().get("approvals")
    if as_json:
        terminal.emit(items)
        return
    for item in items:
        say((item["approval_id"], "bold cyan"), f"  {item['kind']} from {item['client']} ({item['tool']})")
        if item["chat"]:
            say(("  " + item["chat"], "dim"))
        if item["reason"]:
            say(("  " + item["reason"], "yellow"))
        say("\n".join(f"  | {line}" for line in item["summary"].split("\n")))
        how = {"question": "answer {} TEXT", "choice": "answer {} CHOICE"}.get(item["kind"], "approve {}")
        options = f"Choices: {' / '.join(item['choices'])}. " * (item["kind"] == "choice")
        how += " [--for-session]" * bool(item["for_session"])
        say((f"  {options}deskhand {how.format(item['approval_id'])}, or deskhand deny {item['approval_id']}\n", "dim"))
    if not items:
        print("Nothing waits for you.")


def approve(
    approval_id: str,
    /,
    *,
    for_session: Annotated[bool, Parameter(help="Also to this kind of question, until that session ends.")] = False,
    as_json: Json = False,
) -> None:
    """Say yes. An approval covers that exact call, once, for five minutes; a request changes a setting."""
    item = terminal.control().send("POST", "approvals", approval_id, "approve", for_session=for_session)
    sentences = {
        "approval": "Approved. If the agent has stopped waiting, tell it to repeat the call.",
        "request": "Granted: " + item["summary"].partition("\n")[0].removesuffix(":"),
    }
    if for_session:
        sentences["approval"] += (
            f" For this session: {'; '.join(item['for_session'])}. `deskhand withdraw {item['session']}` ends that."
        )
    report(item, sentences.get(item["kind"], "Done."), as_json)


def deny(approval_id: str, /, *, as_json: Json = False) -> None:
    """Say no."""
    report(terminal.control().send("POST", "approvals", approval_id, "deny"), "Denied.", as_json)


def answer(approval_id: str, text: Verbatim, /, *, as_json: Json = False) -> None:
    """Answer an agent's question, or pick one of its choices."""
    report(terminal.control().send("POST", "approvals", approval_id, "answer", text=text), "Answered.", as_json)


def sessions(*, as_json: Json = False) -> None:
    """List the sessions that have called lately."""
    found = terminal.control().get("sessions")
    if as_json or not found:
        report(found, "No session has called lately.", as_json)
        return

    def doing(session: dict[str, Any]) -> str:
        minutes = int(time.time() - session["last_seen_at"]) // 60
        idle = f"idle {counted(minutes, 'minute')}" if minutes else "idle"
        idle += f", after {session['last_tool']}"
        mark = f"; has read {session['marked_by']}" if session["marked_by"] else ""
        mark += "".join(f"; {allowed['title'].lower()}" for allowed in session["allowed"])
        return ("; ".join(f"{call['tool']} {call['summary']}" for call in session["running"]) or idle) + mark

    terminal.table(
        ["SESSION", "CLIENT", "STEERING", "NOW"],
        (
            [(s["session_id"], "cyan"), f"{s['client']} {s['label'] or ''}", s["lifecycle_state"], doing(s)]
            for s in found
        ),
    )


def steer(session_id: str, text: Verbatim, /, *, as_json: Json = False) -> None:
    """Send one session a message. It arrives in the running call's result, or in place of the next call."""
    sent = terminal.control().send(
        "POST", "sessions", session_id, "steer", text=text, client_instruction_id=str(uuid.uuid4())
    )
    report(sent, "Sent. The agent gets it before it does anything more through Deskhand.", as_json)


def withdraw(session_id: str, /, *, as_json: Json = False) -> None:
    """Take back every yes that you gave for the rest of a session."""
    report(terminal.control().send("POST", "sessions", session_id, "withdraw"), "It must ask again.", as_json)


def unmark(session_id: str, /, *, as_json: Json = False) -> None:
    """Forget that a session has read content from the web, so that it is not asked on that account."""
    report(
        terminal.control().send("DELETE", "sessions", session_id, "mark"), "The session is no longer marked.", as_json
    )


def pause(*, as_json: Json = False) -> None:
    """Stop all tools at once: cancel running calls, freeze jobs, and refuse new calls."""
    report(terminal.control().send("POST", "pause"), "Paused. `deskhand resume` lets agents go on.", as_json)


def resume(*, as_json: Json = False) -> None:
    """End a pause."""
    report(terminal.control().send("POST", "resume"), "Resumed.", as_json)


def activity(
    *,
    limit: int = 50,
    security: Annotated[bool, Parameter(help="Show security events instead.")] = False,
    usage: Annotated[bool, Parameter(help="Show daily totals instead.")] = False,
    erase: Annotated[
        bool, Parameter(help="Erase calls, totals and security events. Changes can still be undone.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List recent calls."""
    control = terminal.control()
    if erase:
        report(control.send("DELETE", "activity"), "Erased.", as_json)
        return
    rows = (
        control.get("usage")["days"]
        if usage
        else control.get("security-events" if security else "activity", limit=limit)
    )
    if as_json or not rows:
        report(rows, "Nothing is recorded.", as_json)
        return
    columns = (
        ("day", "calls", "problems")
        if usage
        else ("at", "kind", "client", "detail")
        if security
        else ("at", "client", "tool", "outcome", "duration_ms", "summary")
    )
    terminal.table(
        [column.replace("_", " ") for column in columns],
        (
            [time.strftime("%m-%d %H:%M:%S", time.localtime(row[c])) if c == "at" else str(row[c]) for c in columns]
            for row in rows
        ),
    )
