"""What has been read of one account, for searching offline. It can be deleted at any time. Its methods block."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskhand.base.database import Database
from deskhand.base.words import plain
from deskhand.packs.messenger.model import Chat, Message

# A message's `place` is its time in milliseconds with a count in the low bits. The index gives its matches in that
# order, so a search stops at the first page even if every message holds the word.
MIGRATIONS = (
    """
    CREATE TABLE messages (
        place INTEGER PRIMARY KEY, chat TEXT NOT NULL, id TEXT NOT NULL, words TEXT NOT NULL, UNIQUE (chat, id)
    );
    CREATE INDEX messages_by_chat ON messages (chat, place);
    CREATE TABLE bodies (place INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, body TEXT NOT NULL);
    CREATE VIRTUAL TABLE pieces USING fts5 (keys, content='', columnsize=0, detail=none, tokenize='ascii');
    CREATE TABLE chats (id TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE notes (body TEXT NOT NULL)
    """,
)
LOW_BITS = 16
MESSAGE_LIMIT = 250_000
# The index narrows a search down, and the words themselves decide.
SEARCH = """
    SELECT chat, body FROM pieces CROSS JOIN messages ON messages.place = pieces.rowid CROSS JOIN bodies USING (place)
    WHERE pieces MATCH ? AND pieces.rowid >= ?
        AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE NOT instr(messages.words, value))
    ORDER BY pieces.rowid DESC LIMIT ?
"""
# To SQLite's `ascii` tokenizer all that is not ASCII is a letter, so this keeps punctuation inside a key.
_AS_LETTERS = {code: 0xE000 + code for code in range(128) if not chr(code).isalnum() and chr(code) != " "}


def _place(moment: float) -> int:
    return min(max(round(moment * 1000), 0), 2**46) << LOW_BITS


def _folded(text: str) -> str:
    return plain(text.replace("\0", " "))


def _pieces(words: str, *lengths: int) -> set[str]:
    """Each word's runs of these lengths. SQLite's own trigrams would leave a search for two letters to a scan."""
    return {
        word[start : start + length]
        for word in set(words.translate(_AS_LETTERS).split(" "))
        for length in lengths
        for start in range(len(word) - length + 1)
    }


def _chat_key(chat_id: str) -> str:
    return "chat" + chat_id.encode().hex()


def _keys(chat_id: str, words: str) -> str:
    """What a message is indexed under. Taking it out of the index needs the same keys, so this cannot change."""
    return " ".join([_chat_key(chat_id), *_pieces(words, 1, 2, 3)])


class LocalCopy:
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._database.migrate("messenger", MIGRATIONS)

    def close(self) -> None:
        self._database.close()

    def notes(self) -> dict[str, Any]:
        row = self._database.row("SELECT body FROM notes")
        return dict(json.loads(row[0])) if row else {}

    def note(self, notes: dict[str, Any]) -> None:
        self._database.run("REPLACE INTO notes (rowid, body) VALUES (1, ?)", json.dumps(notes))

    def chats(self) -> list[Chat]:
        return [
            Chat.model_validate_json(row[0]) for row in self._database.rows("SELECT body FROM chats ORDER BY rowid")
        ]

    def keep_chats(self, chats: Sequence[Chat]) -> None:
        rows = [(c.id, json.dumps(c.model_dump() | {"peer": c.peer and c.peer.model_dump()})) for c in chats]
        with self._database.write(durable=False) as db:
            db.execute("DELETE FROM chats")
            db.executemany("INSERT INTO chats VALUES (?, ?)", rows)

    def count(self) -> int:
        return int(self._database.rows("SELECT count(*) FROM messages")[0][0])

    def keep(self, chat_id: str, messages: Sequence[Message], *, whole: tuple[float, float] | None = None) -> None:
        """Store messages, and give each the transcript that was made of it earlier.

        `whole` is a stretch of time of which these are all the messages: others inside it have been deleted.
        """
        with self._database.write(durable=False) as db:
            if whole:
                present = {message.id for message in messages}
                inside = db.execute(
                    "SELECT id FROM messages WHERE chat = ? AND place >= ? AND place < ?",
                    (chat_id, _place(whole[0] + 0.001), _place(whole[1])),
                )
                for (message_id,) in inside.fetchall():
                    if message_id not in present:
                        _forget(db, chat_id, message_id)
            for message in messages:
                _keep(db, chat_id, message)

    def forget(self, chat_id: str, message_ids: Sequence[str]) -> None:
        with self._database.write() as db:
            for message_id in message_ids:
                _forget(db, chat_id, message_id)

    def trim(self, limit: int = MESSAGE_LIMIT) -> None:
        oldest = self._database.rows("SELECT chat, id FROM messages ORDER BY place DESC LIMIT -1 OFFSET ?", limit)
        with self._database.write(durable=False) as db:
            for chat_id, message_id in oldest:
                _forget(db, chat_id, message_id)

    def search(self, query: str, chat_id: str | None, since: float, count: int) -> list[Message]:
        """Newest first, those that hold every word of the query, whole or inside a longer one."""
        if not (terms := _folded(query).split()):
            return []
        keys = {piece for term in terms for piece in _pieces(term, min(len(term), 3))}
        match = " ".join(f'"{key}"' for key in (*keys, *([_chat_key(chat_id)] if chat_id else ())))
        rows = self._database.rows(SEARCH, match, _place(since), json.dumps(terms, ensure_ascii=False), count)
        return [Message.model_validate_json(body).model_copy(update={"chat_id": chat}) for chat, body in rows]


def _keep(db: sqlite3.Connection, chat_id: str, message: Message) -> None:
    stored = db.execute(
        "SELECT body FROM messages JOIN bodies USING (place) WHERE chat = ? AND id = ?", (chat_id, message.id)
    ).fetchone()
    if stored and message.transcript is None and message.attached("voice"):
        message.transcript = json.loads(stored[0]).get("transcript")
    body = json.dumps(message.model_dump(exclude_none=True), separators=(",", ":"), ensure_ascii=False)
    if stored and stored[0] == body:
        return
    _forget(db, chat_id, message.id)
    first, words = _place(message.at), _folded(message.words)
    (place,) = db.execute(
        "SELECT coalesce(max(place) + 1, ?1) FROM messages WHERE place BETWEEN ?1 AND ?2",
        (first, first + 2**LOW_BITS - 1),
    ).fetchone()
    db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", (place, chat_id, message.id, words))
    db.execute("INSERT INTO bodies VALUES (?, ?)", (place, body))
    db.execute("INSERT INTO pieces (rowid, keys) VALUES (?, ?)", (place, _keys(chat_id, words)))


def _forget(db: sqlite3.Connection, chat_id: str, message_id: str) -> None:
    if row := db.execute(
        "SELECT place, words FROM messages WHERE chat = ? AND id = ?", (chat_id, message_id)
    ).fetchone():
        db.execute("INSERT INTO pieces (pieces, rowid, keys) VALUES ('delete', ?, ?)", (row[0], _keys(chat_id, row[1])))
        db.execute("DELETE FROM messages WHERE place = ?", (row[0],))
