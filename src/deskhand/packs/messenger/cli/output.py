"""The messenger's results, for a person to read."""

from typing import Any

from deskhand import terminal
from deskhand.terminal import say

Json = dict[str, Any]
STYLES = {"done": "green", "failed": "red", "unknown": "yellow"}
# Columns come in this order, and the last that a table has is the one that wraps.
COLUMNS = (
    *("id", "at", "type", "role", "unread", "lastAt", "lastSeenAt", "chatId", "personId", "messageId"),
    *("match", "action", "consent", "status", "person", "name", "title", "values", "excerpt"),
)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return str(value.get("name") or value.get("title") or ", ".join(f"{key}={value[key]}" for key in value))
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)


def _when(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _message(message: Json) -> None:
    who = "" if "scheduledFor" in message else message.get("sender") or message.get("senderId", "")
    marks = [flag for flag in ("edited", "forwarded") if message.get(flag)]
    marks += ["could not be decrypted"] * bool(message.get("encrypted"))
    marks += [f"FAILED: {message['failed']}"] if "failed" in message else []
    marks += [f"{emoji} {count}" for emoji, count in message.get("reactions", {}).items()]
    place = message.get("chat") or message.get("chatId")
    heading = "  ".join(
        filter(None, [place, _when(message.get("scheduledFor") or message["at"]), message["id"], *marks])
    )
    say((f"{who}  " if who else "", "bold"), (heading, "dim"))
    held = [f"[{' '.join(filter(None, (each['type'], each.get('name'))))}]" for each in message.get("attachments", ())]
    poll = message.get("poll", {})
    options = [f"  {option['text']}: {option['votes']}" for option in poll.get("options", ())]
    # Indented, so that no message can pass for the heading of another.
    for part in filter(None, [message["text"], *held, message.get("transcript"), poll.get("question"), *options]):
        say("  " + part.replace("\n", "\n  "))


def _items(items: list[Json]) -> None:
    if not items:
        print("Nothing.")
    elif "messages" in items[0]:
        for thread in items:
            say(("\n" * (thread is not items[0]) + thread["title"], "bold cyan"), (f"  {thread['id']}", "dim"))
            if thread["messages"]:  # Otherwise the note says that it was not read.
                _items(thread["messages"])
    elif "text" in items[0]:
        for message in items:
            _message(message)
    else:
        columns = [column for column in COLUMNS if any(column in item for item in items)]
        cells = [[_text(item.get(column, "")) for column in columns] for item in items]
        timed = [column == "at" or column.endswith("At") for column in columns]
        rows = ([_when(cell) if time else cell for cell, time in zip(row, timed, strict=True)] for row in cells)
        terminal.table(list(map(_heading, columns)), map(list, rows))


def _heading(key: str) -> str:
    return "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in key)


def show(result: Json) -> None:
    if "items" in result:
        _items(result["items"])
    elif "message" in result:
        _items([*result["before"], result["message"], *result["after"]])
    else:
        facts = {
            _heading(key).capitalize(): _text(value)
            for key, value in result.items()
            if key not in ("ok", "note", "unsent")
        }
        for key, value in facts.items():
            say((key.ljust(max(map(len, facts)) + 2), "dim"), value or ("any" if key == "Recipients" else "none"))
        if not facts:
            print("Done.")
    for message in result.get("unsent", ()):
        _message(message)
    if result.get("hasMore"):
        say((f"There is more: --page {result['page'] + 1}", "dim"))
    if result.get("note"):
        say((result["note"], "yellow"))


def candidates(found: list[Json]) -> str:
    return "".join(f"\n  {'  '.join(each.values())}" for each in found)


def log(entries: list[Json]) -> None:
    if not entries:
        print("Nothing has been sent.")
        return
    terminal.table(
        ["WHEN", "CLIENT", "STATUS", "WHAT"],
        (
            [
                _when(entry["at"]),
                entry["client"],
                (
                    f"failed: {entry['detail']}" if entry["status"] == "failed" else entry["status"],
                    STYLES.get(entry["status"], ""),
                ),
                " ".join(entry["summary"].split()),
            ]
            for entry in entries
        ),
    )
