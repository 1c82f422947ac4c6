"""The connection to a data folder's SQLite file."""

import os
import sqlite3
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..runtime.errors import StoreError

# The automatic checkpoint, which waits for the disk in the middle of a commit, is only a backstop.
_PRAGMAS = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=16000; PRAGMA journal_size_limit=67108864;
"""


def make_private(path: Path) -> None:
    """Create a database's file if need be, and close it and its log to other users, whatever the folder's mode."""
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        if file.exists() and (facts := file.stat()).st_uid == os.geteuid():
            file.chmod(stat.S_IMODE(facts.st_mode) & 0o700)


class Connection:
    """A committed transaction survives the process being killed. Every failure is a StoreError."""

    def __init__(self, path: Path) -> None:
        make_private(path)
        self.path = path
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(_PRAGMAS)
        self._checkpointer = sqlite3.connect(path, check_same_thread=False)
        self.on_rollback: list[Callable[[], None]] = []  # undo what was counted in memory during this transaction
        self._on_commit: list[Callable[[], None]] = []

    def rows(self, query: str, *values: Any) -> list[Any]:
        return _checked(lambda: self._db.execute(query, values).fetchall())

    def one(self, query: str, *values: Any) -> Any:
        return next((row[0] for row in self.rows(query, *values)), None)

    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        _checked(lambda: self._db.executemany(statement, rows))

    def script(self, statements: str) -> None:
        """Statements that each end a line with `;`, within the open transaction, which `executescript` would end."""
        statement = ""
        for line in statements.splitlines(keepends=True):
            if sqlite3.complete_statement(statement := statement + line):
                self.rows(statement)
                statement = ""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.on_rollback, self._on_commit = [], []
        self.rows("BEGIN")
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            for undo in reversed(self.on_rollback):
                undo()
            _checked(self._db.rollback)
            raise
        for effect in self._on_commit:
            effect()

    def after_commit(self, *effects: Callable[[], None]) -> None:
        """Have these run if the open transaction commits."""
        self._on_commit += effects

    def copy_to(self, path: Path) -> None:
        """The copy appears whole and on the disk, or not at all."""
        (partial := path.with_name(f"{path.name}.partial")).unlink(missing_ok=True)
        make_private(partial)
        try:
            self.rows("VACUUM INTO CAST(? AS TEXT)", os.fsencode(partial))
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def checkpoint(self) -> None:
        """Move the log into the database. It waits for the disk, so call it from another thread."""
        _checked(lambda: self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall())

    def close(self) -> None:
        self._checkpointer.close()
        self._db.close()


def _checked(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except sqlite3.Error as error:
        raise StoreError(str(error)) from error
