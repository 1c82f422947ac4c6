"""Opening a data folder."""

import fcntl
import os
import sqlite3
from pathlib import Path

from ...signals.errors import InputError
from ..runtime.errors import StoreError
from . import schema
from .connection import Connection
from .decisions import DecisionTable
from .deliveries import DeliveryTables
from .edits import EditTable
from .examples import ExampleTable
from .receptions import ReceptionTable
from .state import StateTables
from .timeline import Timeline

FILE = "emitterwatch.db"


class Store:
    """One SQLite file, which one service at a time holds. An older schema is migrated as it is opened."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._db = db = Connection(folder / FILE)
            if (version := db.one("PRAGMA user_version")) == 0:
                with db.transaction():
                    db.script(f"{schema.TABLES}PRAGMA user_version={schema.VERSION};")
            elif version < schema.VERSION:
                from .migrations import migrate

                migrate(db, version)
            elif version > schema.VERSION:
                raise InputError(f"{folder}: its database has schema {version}; upgrade emitterwatch to open it")
            self.decisions, self.examples, self.timeline = DecisionTable(db), ExampleTable(db), Timeline(db)
            self.receptions, self.state, self.edits = ReceptionTable(db), StateTables(db), EditTable(db)
            self.deliveries = DeliveryTables(db)
        except (StoreError, sqlite3.Error, OSError) as error:
            cause = "another service is using it" if isinstance(error, BlockingIOError) else str(error)
            raise InputError(f"cannot open the data folder {folder}: {cause}; choose one with --data-dir") from error
        self.transaction, self.after_commit, self.checkpoint = db.transaction, db.after_commit, db.checkpoint

    def close(self) -> None:
        self._db.close()
        os.close(self._lock)
