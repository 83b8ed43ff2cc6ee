"""The journal's tables. A migration that has been released is never edited."""

MIGRATIONS = (
    """
    CREATE TABLE transactions (
        id TEXT PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, state TEXT NOT NULL,
        tool TEXT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL, summary TEXT NOT NULL,
        irreversible TEXT, stage INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
        roots TEXT NOT NULL DEFAULT '[]', background INTEGER NOT NULL DEFAULT 0, long_lived INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX transactions_by_time ON transactions (at);
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY AUTOINCREMENT, transaction_id TEXT NOT NULL REFERENCES transactions ON DELETE CASCADE,
        path BLOB NOT NULL, source BLOB, before TEXT, after TEXT, in_place INTEGER NOT NULL,
        unattended INTEGER NOT NULL, undone INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX steps_by_transaction ON steps (transaction_id);
    CREATE TABLE undos (
        undo_id TEXT NOT NULL REFERENCES transactions ON DELETE CASCADE,
        step_id INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE, PRIMARY KEY (undo_id, step_id)
    ) WITHOUT ROWID;
    CREATE INDEX undos_by_step ON undos (step_id);
    CREATE TABLE overlaps (
        one TEXT NOT NULL REFERENCES transactions ON DELETE CASCADE,
        other TEXT NOT NULL REFERENCES transactions ON DELETE CASCADE, PRIMARY KEY (one, other)
    ) WITHOUT ROWID;
    CREATE INDEX overlaps_by_other ON overlaps (other);
    CREATE TABLE baselines (root BLOB PRIMARY KEY, used_at REAL NOT NULL);
    CREATE TABLE baseline_entries (
        root BLOB NOT NULL REFERENCES baselines ON DELETE CASCADE, path BLOB NOT NULL,
        signature INTEGER, node TEXT NOT NULL, PRIMARY KEY (root, path)
    ) WITHOUT ROWID
    """,
    "CREATE TABLE pins (holder TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (holder, digest)) WITHOUT ROWID",
    """
    ALTER TABLE transactions ADD COLUMN recorded INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE transactions ADD COLUMN quiet INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN position INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN metadata_only INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN in_cache INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN elsewhere INTEGER NOT NULL DEFAULT 0;
    DROP INDEX steps_by_transaction;
    CREATE INDEX steps_in_order ON steps (transaction_id, position);
    CREATE TABLE clock (latest INTEGER NOT NULL);
    INSERT INTO clock VALUES (0);
    CREATE TABLE log_cursors (
        transaction_id TEXT NOT NULL REFERENCES transactions ON DELETE CASCADE, lane INTEGER NOT NULL,
        cursor TEXT NOT NULL, PRIMARY KEY (transaction_id, lane)
    ) WITHOUT ROWID;
    ALTER TABLE baselines ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
    UPDATE baselines SET bytes = (
        SELECT coalesce(sum(json_extract(node, '$[2]')), 0) FROM baseline_entries e
        WHERE e.root = baselines.root AND json_extract(node, '$[4]') IS NOT NULL
    )
    """,
    """
    CREATE INDEX steps_by_path ON steps (path, position);
    CREATE INDEX moves_by_path ON steps (path, position) WHERE source IS NOT NULL;
    CREATE INDEX moves_by_source ON steps (source, position) WHERE source IS NOT NULL;
    ALTER TABLE transactions ADD COLUMN forgotten TEXT;
    ALTER TABLE transactions ADD COLUMN scope TEXT;
    ALTER TABLE clock ADD COLUMN trusted REAL NOT NULL DEFAULT 0;
    ALTER TABLE clock ADD COLUMN jumped_to REAL;
    UPDATE clock SET trusted = (SELECT coalesce(max(at), 0) FROM transactions);
    CREATE TABLE notices (session TEXT PRIMARY KEY, at REAL NOT NULL, paths TEXT NOT NULL)
    """,
)
