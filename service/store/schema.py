"""The database's tables."""

VERSION = 2

EMITTER_TABLES = """
CREATE TABLE emitters (id TEXT PRIMARY KEY, facts BLOB NOT NULL);
CREATE TABLE templates (model TEXT, emitter TEXT, template BLOB NOT NULL, PRIMARY KEY (model, emitter));
CREATE TABLE activity (emitter TEXT PRIMARY KEY, last_seen REAL, heard_at REAL, bursts INTEGER, longest_pause_s REAL);
CREATE TABLE edits (id INTEGER PRIMARY KEY, facts BLOB NOT NULL);
CREATE TABLE uploads (file BLOB PRIMARY KEY, bundle BLOB NOT NULL); -- by the digest of the file that it replaces
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY, output TEXT NOT NULL, key TEXT NOT NULL, time REAL NOT NULL,
    body BLOB, -- NULL once it has been delivered
    UNIQUE (output, key)
);
CREATE TABLE announced (emitter TEXT PRIMARY KEY, reading BLOB NOT NULL);
CREATE TABLE live_examples (
    id INTEGER PRIMARY KEY, emitter TEXT NOT NULL, -- the id of the template that it fitted
    time REAL NOT NULL, carrier_hz REAL NOT NULL, snr_db REAL NOT NULL, size INTEGER NOT NULL, burst BLOB NOT NULL
);
CREATE INDEX by_template ON live_examples (emitter, time, carrier_hz, snr_db, size);
"""
TABLES = f"""{EMITTER_TABLES}
CREATE TABLE settings (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, time REAL NOT NULL,
    latest REAL NOT NULL, -- the latest time so far: a backlog comes out of order, and this still rises with the id
    source TEXT NOT NULL, decision TEXT NOT NULL,
    emitter TEXT, -- its id
    "group" INTEGER, mismatch INTEGER,
    repeat INTEGER NOT NULL, -- another sensor's reception of the same transmission is shown instead
    record BLOB NOT NULL
);
CREATE INDEX by_time ON decisions (latest);
CREATE INDEX by_source ON decisions (source);
CREATE INDEX by_decision ON decisions (decision);
CREATE INDEX by_emitter ON decisions (emitter) WHERE emitter IS NOT NULL;
CREATE INDEX by_group ON decisions ("group") WHERE "group" IS NOT NULL;
CREATE INDEX by_mismatch ON decisions (mismatch) WHERE mismatch IS NOT NULL;
CREATE TABLE groups (id INTEGER PRIMARY KEY, facts BLOB NOT NULL, rows INTEGER NOT NULL, features BLOB NOT NULL);
CREATE TABLE examples (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, lead INTEGER, length INTEGER, samples BLOB,
    rate_hz REAL, centre_hz REAL, snr_db REAL, carrier REAL, precut INTEGER,
    shift_hz REAL, bandwidth_hz REAL, lasting INTEGER, began_at REAL
);
CREATE INDEX by_owner ON examples (owner);
CREATE TABLE receptions (id INTEGER PRIMARY KEY, began REAL NOT NULL, transmission INTEGER, reception BLOB NOT NULL);
CREATE INDEX by_beginning ON receptions (began, reception);
CREATE INDEX by_transmission ON receptions (transmission) WHERE transmission IS NOT NULL;
CREATE TABLE receipts (run TEXT PRIMARY KEY, edges BLOB NOT NULL, time REAL NOT NULL);
"""
