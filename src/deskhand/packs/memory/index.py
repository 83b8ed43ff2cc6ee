"""The search index of the day files. It holds nothing of its own, so it can be thrown away at any time.

It is a database apart, so that rebuilding and scrubbing it never hold up the journal.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from deskhand.base import words
from deskhand.base.database import Database
from deskhand.base.errors import Unavailable
from deskhand.packs.memory.dayfile import Entry, Importance, derived_id

# A change to the terms of a text needs a migration that empties these tables.
MIGRATIONS = (
    """
    CREATE TABLE files (name TEXT PRIMARY KEY, stamp INTEGER NOT NULL, problems TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE memories (
        row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, file TEXT NOT NULL, written_id TEXT NOT NULL,
        digest BLOB NOT NULL, day TEXT NOT NULL, time TEXT NOT NULL, importance TEXT NOT NULL,
        tags TEXT NOT NULL, source TEXT NOT NULL, updated TEXT NOT NULL, content TEXT NOT NULL
    );
    CREATE INDEX memories_by_file ON memories (file);
    CREATE INDEX memories_by_time ON memories (day, time);
    CREATE VIRTUAL TABLE terms USING fts5 (stems, tokenize = ascii);
    CREATE TABLE vectors (
        row INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE, model TEXT NOT NULL, vector BLOB NOT NULL
    );
    CREATE TABLE unscrubbed (since INTEGER)
    """,
)
# Scoring takes most of a search's time, so one pass scores no more than this many memories, the latest first.
SCORED = 1000
TERM_LIMIT = 32

# In each, ?1 and ?2 are the first day and the last, and ?3 is a full-text query.
# bm25 reads all of each term's holders to weigh it. With ?6 it is spared, and the shorter memory wins, as it would.
_SCORED = """
    SELECT row FROM (
        SELECT row, iif(?6, -1.0 / (length(content) + 300), bm25(terms)) * CASE importance
            WHEN 'low' THEN 0.9 WHEN 'high' THEN 1.1 WHEN 'critical' THEN 1.2 ELSE 1 END AS score
        FROM terms CROSS JOIN memories ON row = terms.rowid WHERE day BETWEEN ?1 AND ?2 AND terms MATCH ?3
        ORDER BY terms.rowid DESC LIMIT ?4
    ) ORDER BY score, row DESC LIMIT ?5"""
_OF_FEW = (
    "SELECT row FROM terms CROSS JOIN memories ON row = terms.rowid WHERE day BETWEEN ?1 AND ?2 AND terms MATCH ?3"
)
_OF_MANY = """SELECT row FROM memories INDEXED BY memories_by_time
    WHERE day BETWEEN ?1 AND ?2 AND (?3 = '' OR +row IN (SELECT rowid FROM terms WHERE terms MATCH ?3))"""
_NEWEST, _OLDEST = " ORDER BY day DESC, time DESC, row DESC LIMIT ?4", " ORDER BY day, time, row LIMIT ?4"
_AMONG = """SELECT row FROM memories WHERE row IN (SELECT value FROM json_each(?4))
    AND day BETWEEN ?1 AND ?2 AND (?3 = '' OR +row IN (SELECT rowid FROM terms WHERE terms MATCH ?3))"""

Order = Literal["relevance", "newest", "oldest"]


@dataclass(frozen=True)
class Filter:
    first_day: str = "0000"
    last_day: str = "9999-99"
    importance: Importance | None = None
    tags: Sequence[str] = ()

    def values(self, match: str = "") -> tuple[str, str, str]:
        parts = [*([f"({match})"] if match else []), *map(_phrase, _labels(self.importance, self.tags))]
        return self.first_day, self.last_day, " AND ".join(parts)


@dataclass(frozen=True)
class Reading:
    """What one file holds now."""

    stamp: int
    day: str
    entries: Collection[Entry]
    problems: Sequence[str] = ()


def _labels(importance: Importance | None, tags: Sequence[str]) -> list[str]:
    """Terms that no word can be, so that the full-text index does the filtering too."""
    return [*([f"¶{importance}"] if importance else []), *(f"§{words.plain(tag).encode().hex()}" for tag in tags)]


def _digest(entry: Entry) -> bytes:
    return hashlib.blake2b(ascii(vars(entry)).encode(), digest_size=12).digest()


def _phrase(term: str) -> str:
    """A term holds no ASCII punctuation, so nothing in it is query syntax."""
    return f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"'


def _opened(path: Path) -> Database:
    database = Database(path)
    try:
        database.migrate("memory", MIGRATIONS)
    except BaseException:
        database.close()
        raise
    return database


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Index:
    """Its methods block."""

    def __init__(self, path: Path) -> None:
        try:
            self.database = _opened(path)
        except (sqlite3.DatabaseError, Unavailable):  # Damaged, or written by a newer release.
            discard(path)
            self.database = _opened(path)
        self.stamps: dict[str, int] = dict(map(tuple, self.database.rows("SELECT name, stamp FROM files")))
        self.removals = 0
        self._scrub()

    def take_in(self, readings: Mapping[str, Reading | None]) -> None:
        """Make the index agree with some files. None stands for one that is gone."""
        with self.database.write(durable=False) as db:
            fresh: list[tuple[str, str, bytes, Entry]] = []
            for name, reading in readings.items():
                held = dict(map(tuple, db.execute("SELECT digest, row FROM memories WHERE file = ?", (name,))))
                if reading:
                    db.execute(
                        "REPLACE INTO files VALUES (?, ?, ?)", (name, reading.stamp, json.dumps(reading.problems))
                    )
                    digests = ((_digest(entry), entry) for entry in reading.entries)
                    fresh += [(name, reading.day, *pair) for pair in digests if held.pop(pair[0], None) is None]
                else:
                    db.execute("DELETE FROM files WHERE name = ?", (name,))
                if stale := [(row,) for row in held.values()]:
                    db.executemany("DELETE FROM memories WHERE row = ?", stale)
                    db.executemany("DELETE FROM terms WHERE rowid = ?", stale)
                    db.execute("INSERT INTO unscrubbed VALUES (1)")
            for name, day, digest, entry in fresh:  # Last, so that a memory moved to another file keeps its id.
                _insert(db, name, day, digest, entry)
        for name, reading in readings.items():
            if reading:
                self.stamps[name] = reading.stamp
            else:
                del self.stamps[name]
        self._scrub()

    def _scrub(self) -> None:
        """A deleted row's terms stay in the full-text index until that is merged, and its text in the log."""
        if self.database.row("SELECT 1 FROM unscrubbed"):
            self.removals += 1
            with self.database.write() as db:
                db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
                db.execute("DELETE FROM unscrubbed")
            self.database.scrub()

    def get(self, memory_id: str) -> sqlite3.Row | None:
        return self.database.row("SELECT * FROM memories WHERE id = ?", memory_id)

    def having_all(self, question: str, rows: Sequence[int]) -> set[int]:
        """Those of the rows that hold every telling word of the question."""
        match = " AND ".join(map(_phrase, words.wanted(question, lambda _: True)[:TERM_LIMIT]))
        return set(self._column(_AMONG, *Filter().values(match), json.dumps(rows))) if match else set()

    def fetch(self, rows: Sequence[int]) -> list[sqlite3.Row]:
        query = "SELECT memories.* FROM json_each(?) AS given JOIN memories ON row = given.value ORDER BY given.key"
        return self.database.rows(query, json.dumps(rows))

    def containing(self, parts: Sequence[str], limit: int) -> list[sqlite3.Row]:
        """The newest that hold each of the parts as it is spelled. Case is ignored for Latin letters."""
        query = """SELECT * FROM memories
            WHERE NOT EXISTS (SELECT 1 FROM json_each(?) WHERE NOT instr(lower(content), value))
            ORDER BY day DESC, time DESC, row DESC LIMIT ?"""
        return self.database.rows(query, json.dumps(parts), limit)

    def everything(self) -> list[sqlite3.Row]:
        return self.database.rows("SELECT * FROM memories ORDER BY day, time, row")

    def older(self, day: str, *, spare_important: bool) -> list[sqlite3.Row]:
        query = """SELECT file, written_id FROM memories
            WHERE day < ?1 AND updated < ?1 AND NOT (?2 AND importance IN ('high', 'critical'))"""
        return self.database.rows(query, day, spare_important)

    def most_important(self, limit: int) -> list[sqlite3.Row]:
        """The critical ones and then the high ones, each newest first."""
        levels = (Importance.CRITICAL, Importance.HIGH)
        return self.fetch(
            [row for one in levels for row in self.search("", Filter(importance=one), "newest", limit)][:limit]
        )

    def count(self) -> int:
        return int(self.database.rows("SELECT count(*) FROM memories")[0][0])

    def problems(self) -> list[str]:
        rows = self.database.rows("SELECT problems FROM files WHERE problems != '[]'")
        return [problem for (problems,) in rows for problem in json.loads(problems)]

    def passing(self, rows: Sequence[int], only: Filter) -> list[int]:
        passed = set(self._column(_AMONG, *only.values(), json.dumps(rows)))
        return [row for row in rows if row in passed]

    def search(self, question: str, only: Filter, order: Order, limit: int) -> list[int]:
        holders = cache(lambda term: self._matches(_phrase(term)))
        terms = sorted(words.wanted(question, lambda term: holders(term) > 0), key=holders)[:TERM_LIMIT]
        if question and not terms:
            return []
        anything = " OR ".join(map(_phrase, terms))
        if not terms or order != "relevance":
            *days, match = only.values(anything)
            query = _OF_FEW if match and self._matches(match) <= SCORED else _OF_MANY
            return self._column(query + (_OLDEST if order == "oldest" else _NEWEST), *days, match, limit)
        # Those with every term come first; then those with a rare one, however old; then the rest.
        rare = [term for at, term in enumerate(terms, 1) if sum(map(holders, terms[:at])) <= SCORED]
        passes = [" AND ".join(map(_phrase, terms)), anything]
        if 0 < len(rare) < len(terms):
            passes.insert(1, f"({' OR '.join(map(_phrase, rare))}) AND ({anything})")
        found: dict[int, None] = {}
        for match in dict.fromkeys(passes):
            if len(found) < limit:
                alike = match == passes[0] and not rare  # All hold the same terms, and those are common.
                found |= dict.fromkeys(self._column(_SCORED, *only.values(match), max(SCORED, limit), limit, alike))
        return list(found)[:limit]

    def _matches(self, match: str) -> int:
        """Counted only until they are too many to score."""
        return self._column(
            "SELECT count(*) FROM (SELECT 1 FROM terms WHERE terms MATCH ? LIMIT ?)", match, SCORED + 1
        )[0]

    def _column(self, query: str, *values: object) -> list[int]:
        return [row[0] for row in self.database.rows(query, *values)]


def _insert(db: sqlite3.Connection, name: str, day: str, digest: bytes, entry: Entry) -> None:
    copied = db.execute("SELECT 1 FROM memories WHERE id = ?", (entry.id,)).fetchone()
    row = db.execute(
        "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(derived_id(name, entry.id) if copied else entry.id, name, entry.id, digest, day, entry.time),
            *(entry.importance, json.dumps(entry.tags), entry.source, entry.updated),
            entry.content,
        ),
    ).lastrowid
    text = " ".join((*words.terms("\n".join((entry.content, *entry.tags))), *_labels(entry.importance, entry.tags)))
    db.execute("INSERT INTO terms (rowid, stems) VALUES (?, ?)", (row, text))
