"""What a service keeps: history, its gallery, groups and example bursts, in one SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ...models.decisions import Record
from ...models.tracking.group import Group
from ...signals.errors import InputError
from ..heard import Example

SCHEMA = 1
MAX_EXAMPLE_BYTES = 1 << 30  # over all groups

# The automatic checkpoint, which waits for the disk in the middle of a commit, is only a backstop.
_PRAGMAS = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=16000; PRAGMA journal_size_limit=67108864;
"""
_TABLES = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, time REAL NOT NULL,
    latest REAL NOT NULL, -- the latest time so far: a backlog comes out of order, and this still rises with the id
    source TEXT NOT NULL, decision TEXT NOT NULL, emitter TEXT, "group" INTEGER, mismatch INTEGER,
    repeat INTEGER NOT NULL, -- another sensor's hearing of the same transmission is shown instead
    record BLOB NOT NULL
);
CREATE INDEX by_time ON decisions (latest);
CREATE INDEX by_source ON decisions (source);
CREATE INDEX by_decision ON decisions (decision);
CREATE INDEX by_emitter ON decisions (emitter) WHERE emitter IS NOT NULL;
CREATE INDEX by_group ON decisions ("group") WHERE "group" IS NOT NULL;
CREATE INDEX by_mismatch ON decisions (mismatch) WHERE mismatch IS NOT NULL;
CREATE TABLE groups (id INTEGER PRIMARY KEY, facts BLOB NOT NULL, rows INTEGER NOT NULL, features BLOB NOT NULL);
CREATE TABLE examples (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, lead INTEGER, length INTEGER, samples BLOB);
CREATE INDEX by_owner ON examples (owner);
CREATE TABLE hearings (id INTEGER PRIMARY KEY, began REAL NOT NULL, transmission INTEGER, hearing BLOB NOT NULL);
CREATE INDEX by_beginning ON hearings (began, hearing);
CREATE INDEX by_transmission ON hearings (transmission) WHERE transmission IS NOT NULL;
CREATE TABLE receipts (run TEXT PRIMARY KEY, edges BLOB NOT NULL, time REAL NOT NULL);
"""


def group_owner(group_id: int) -> str:
    return f"group:{group_id}"


def emitter_owner(name: str) -> str:
    return f"emitter:{name}"


class Store:
    """A committed transaction survives the process being killed. One service at a time holds the file."""

    def __init__(self, folder: Path, keep_decisions: int) -> None:
        self._keep = keep_decisions
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = sqlite3.connect(folder / "lock", timeout=1, isolation_level=None)
            self._lock.execute("BEGIN EXCLUSIVE")
            self.db = sqlite3.connect(folder / "emitterwatch.db", isolation_level=None)
            self.db.executescript(_PRAGMAS)
            self._checkpointer = sqlite3.connect(folder / "emitterwatch.db", check_same_thread=False)
            if (version := self._one("PRAGMA user_version")) == 0:
                self.db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version={SCHEMA}; COMMIT;")
            elif version != SCHEMA:
                raise InputError(f"{folder}: its database has schema {version}; upgrade emitterwatch to open it")
        except (sqlite3.Error, OSError) as error:
            cause = "another service is using it" if "locked" in str(error) else str(error)
            raise InputError(f"cannot open the data folder {folder}: {cause}; choose one with --data-dir") from error
        self.next_id: int = (self._one("SELECT max(id) FROM decisions") or 0) + 1
        self._latest: float = self._one("SELECT max(latest) FROM decisions") or 0.0
        self._example_bytes: int = self._one("SELECT total(length(samples)) FROM examples")

    def _one(self, query: str, *values: Any) -> Any:
        return (self.db.execute(query, values).fetchone() or [None])[0]

    def close(self) -> None:
        for connection in (self._checkpointer, self.db, self._lock):
            connection.close()

    def checkpoint(self) -> None:
        """Move the log into the database. It waits for the disk, so call it from another thread."""
        self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN")
        with self.db:
            yield

    def get(self, key: str) -> bytes | None:
        return self._one("SELECT value FROM settings WHERE key = ?", key)

    def put(self, key: str, value: bytes) -> None:
        self.db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))

    def add_decisions(self, records: Sequence[Record], times: Sequence[float], texts: Sequence[bytes]) -> None:
        self._latest = latest = max(self._latest, *times)
        rows = [
            (r["id"], time, latest, r["source"], r["decision"], r["emitter"], r["group"], r["mismatch"] or None, text)
            for r, time, text in zip(records, times, texts, strict=True)
        ]
        self.db.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)", rows)

    def prune(self) -> None:
        """Drop the oldest decisions, a bounded number at a time so that the service never stalls."""
        oldest = self._one("SELECT min(id) FROM decisions") or self.next_id
        for table in ("hearings", "decisions"):
            self.db.execute(f"DELETE FROM {table} WHERE id < ?", (min(self.next_id - self._keep, oldest + 20_000),))

    def decisions(self, limit: int, before: int | None, since: float | None, **equal: Any) -> list[tuple[int, bytes]]:
        """Newest first. The keywords name columns. Each transmission comes once, unless a source is named."""
        first = 0 if since is None else self._one("SELECT id FROM decisions WHERE latest >= ? ORDER BY latest", since)
        if first is None:
            return []
        equal = {column: value for column, value in equal.items() if value is not None}
        # SQLite has no statistics here, so name the index of the rarest value.
        rarest = next((c for c in ("group", "mismatch", "emitter", "decision", "source") if c in equal), None)
        query = f"SELECT id, record FROM decisions {f'INDEXED BY by_{rarest}' if rarest else ''}"
        query += " WHERE id >= ? AND id < ? AND time >= ?" + " AND NOT repeat" * ("source" not in equal)
        query += "".join(f' AND "{column}" = ?' for column in equal)
        values = (first, before or self.next_id, since or 0, *equal.values(), limit)
        return self.db.execute(f"{query} ORDER BY id DESC LIMIT ?", values).fetchall()

    def save_group(self, group: Group) -> None:
        row = (group.id, orjson.dumps(group.facts()), len(group.features), np.array(group.features).tobytes())
        self.db.execute("INSERT OR REPLACE INTO groups VALUES (?, ?, ?, ?)", row)

    def delete_group(self, group_id: int) -> None:
        self.db.execute("DELETE FROM groups WHERE id = ?", (group_id,))
        self.delete_examples(group_owner(group_id))

    def merge_group(self, old_id: int, new_id: int) -> None:
        self.db.execute(
            """UPDATE decisions SET "group" = ?1, record = CAST(json_set(CAST(record AS TEXT), '$.group', ?1) AS BLOB)
            WHERE "group" = ?2""",
            (new_id, old_id),
        )

    def groups(self) -> list[Group]:
        groups = []
        for facts, rows, features in self.db.execute("SELECT facts, rows, features FROM groups"):
            groups.append(Group(**orjson.loads(facts)))
            groups[-1].features.extend(np.frombuffer(features, np.float32).reshape(rows, -1) if rows else [])
        return groups

    def add_example(self, owner: str, example: Example, most: int, vital: bool = True) -> None:
        """Keep the owner's latest `most`. Examples that are not `vital` may take only half the space."""
        if self._example_bytes > MAX_EXAMPLE_BYTES // (1 if vital else 2) and owner.startswith("group:"):
            return
        row = (owner, example.lead, example.length, example.samples.tobytes())
        self.db.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?)", row)
        self._example_bytes += example.samples.nbytes
        self.delete_examples(owner, keep=most)

    def delete_examples(self, owner: str, keep: int = 0) -> None:
        old = "SELECT id FROM examples WHERE owner = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
        self._example_bytes -= self._one(
            f"SELECT total(length(samples)) FROM examples WHERE id IN ({old})", owner, keep
        )
        self.db.execute(f"DELETE FROM examples WHERE id IN ({old})", (owner, keep))

    def move_examples(self, old_owner: str, new_owner: str) -> None:
        self.db.execute("UPDATE examples SET owner = ? WHERE owner = ?", (new_owner, old_owner))

    def examples(self, owner: str, most: int = -1) -> list[Example]:
        """The latest `most`, oldest first."""
        query = "SELECT samples, lead, length FROM examples WHERE owner = ? ORDER BY id DESC LIMIT ?"
        rows = self.db.execute(query, (owner, most)).fetchall()[::-1]
        return [Example(np.frombuffer(samples, np.complex64), lead, length) for samples, lead, length in rows]
