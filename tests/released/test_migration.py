"""A database is backed up before it is migrated, and a kill at any point of that loses nothing."""

import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

from emitterwatch.service.store.database import FILE, Store

# Opens a data folder, and is killed once SQLite has done so many hundred steps, even within one statement.
KILLED = """
import os, pathlib, sqlite3, sys
from emitterwatch.service.store import database, migrations

def connect(*arguments, real=sqlite3.connect, **options):
    connection = real(*arguments, **options)
    connection.set_progress_handler(step, 100)
    return connection

def step():
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), 9)

sqlite3.connect, left = connect, int(sys.argv[2])
database.Store(pathlib.Path(sys.argv[1]))
print(int(sys.argv[2]) - left)
"""


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def contents(path):
    tables = query(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {table: query(path, f"SELECT * FROM {table}") for (table,) in tables}


def test_a_kill_at_any_point_of_a_migration_loses_nothing(stored, tmp_path):
    def opened(name, steps):
        folder = shutil.copytree(stored / "data", tmp_path / name)
        return folder, subprocess.run([sys.executable, "-P", "-c", KILLED, folder, str(steps)], capture_output=True)

    original = contents(shutil.copytree(stored / "data", tmp_path / "original") / FILE)
    whole, result = opened("whole", 10**9)
    expected, steps, stages = contents(whole / FILE), int(result.stdout), set()
    for share in range(1, 11):
        folder, result = opened(str(share), steps * share // 11)
        assert result.returncode == -signal.SIGKILL
        backup = folder / f"{FILE}.schema-1"
        stages.add(backup.exists())
        assert contents(folder / FILE) in (original, expected)
        Store(folder).close()
        assert (contents(folder / FILE), contents(backup)) == (expected, original)
        assert (query(backup, "PRAGMA user_version"), stat.S_IMODE(backup.stat().st_mode)) == ([(1,)], 0o600)
    assert stages == {False, True}


def test_a_migrated_database_has_the_tables_of_a_new_one(data_folder, tmp_path):
    def layout(folder):
        Store(folder).close()
        columns = "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
        indexed = "SELECT m.name, m.tbl_name, c.name FROM sqlite_master m, pragma_index_info(m.name) c"
        return sorted(query(folder / FILE, columns)), sorted(query(folder / FILE, indexed))

    assert layout(data_folder) == layout(tmp_path / "new")
