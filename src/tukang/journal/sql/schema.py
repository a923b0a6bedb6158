"""The tables. A new journal gets those of format 1, and then each migration, as an old one does."""

from tukang.errors import JournalError
from tukang.journal.sql.database import Connection
lazy from tukang.journal.sql import format_1

FORMAT = 2
SQLITE = {"integer": "INTEGER", "real": "REAL", "bytes": "BLOB", "compact": " WITHOUT ROWID"}
POSTGRES = {"integer": "BIGINT", "real": "DOUBLE PRECISION", "bytes": "BYTEA", "compact": ""}
_STEPS = {
    1: """
CREATE TABLE runs (
    number {integer} PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, length INTEGER NOT NULL,
    keyed BOOLEAN NOT NULL, seal {bytes} NOT NULL, started {real} NOT NULL, updated {real} NOT NULL,
    principal TEXT, prompt TEXT NOT NULL
);
CREATE INDEX runs_unfinished ON runs (number) WHERE status IN ('running', 'ready');
CREATE TABLE events (
    run {integer} NOT NULL, position INTEGER NOT NULL, body TEXT NOT NULL, hash {bytes} NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, run {integer} NOT NULL, position INTEGER NOT NULL, call_id TEXT NOT NULL,
    waiting BOOLEAN NOT NULL
);
CREATE INDEX questions_waiting ON questions (run, position) WHERE waiting;
CREATE TABLE starts (bucket TEXT NOT NULL, expires {real} NOT NULL);
CREATE INDEX starts_by_bucket ON starts (bucket, expires);
CREATE TABLE journal (format INTEGER NOT NULL, runs {integer} NOT NULL);
INSERT INTO journal VALUES (1, 0)
""",
    2: """
ALTER TABLE events ADD COLUMN salt {bytes};
ALTER TABLE runs ADD COLUMN due {real};
ALTER TABLE runs ADD COLUMN conversation TEXT;
DROP INDEX runs_unfinished;
CREATE INDEX runs_unfinished ON runs (number) WHERE status IN ('submitted', 'running', 'ready');
CREATE INDEX runs_halted ON runs (status, number) WHERE status IN ('paused', 'failed', 'cancelled');
CREATE INDEX runs_by_principal ON runs (principal, number) WHERE principal IS NOT NULL;
CREATE INDEX runs_due ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX runs_by_conversation ON runs (conversation, number) WHERE conversation IS NOT NULL;
CREATE TABLE labels (label {bytes} NOT NULL, run {integer} NOT NULL, PRIMARY KEY (label, run)){compact};
CREATE INDEX labels_by_run ON labels (run);
CREATE TABLE search (
    run {integer} NOT NULL, reach INTEGER NOT NULL, tools TEXT NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (run, reach)
);
CREATE TABLE rests_on (earlier {integer} NOT NULL, run {integer} NOT NULL, PRIMARY KEY (earlier, run));
CREATE TABLE wholes (
    run {integer} NOT NULL, call_id TEXT NOT NULL, part INTEGER NOT NULL, size INTEGER NOT NULL,
    salt {bytes} NOT NULL, hash {bytes} NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (run, call_id, part)
);
CREATE TABLE notes (
    conversation TEXT NOT NULL, topic TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, run {integer},
    PRIMARY KEY (conversation, topic, name)
);
CREATE INDEX notes_by_run ON notes (run) WHERE run IS NOT NULL;
CREATE TABLE claims (
    key TEXT PRIMARY KEY, run_id TEXT NOT NULL, call_id TEXT NOT NULL, attempt INTEGER NOT NULL,
    state TEXT NOT NULL, arguments TEXT NOT NULL, principal TEXT NOT NULL, idempotency_key TEXT NOT NULL,
    worker TEXT NOT NULL, lasts {real}, expires {real}, holder TEXT NOT NULL
){compact};
CREATE TABLE amounts (
    bucket TEXT NOT NULL, expires {real} NOT NULL, amount TEXT NOT NULL, holder TEXT NOT NULL
);
CREATE INDEX amounts_by_bucket ON amounts (bucket, expires);
CREATE INDEX amounts_by_holder ON amounts (holder);
CREATE TABLE totals (bucket TEXT PRIMARY KEY, amount TEXT NOT NULL){compact}
""",
}


def found_format(connection: Connection, name: str) -> int:
    found = connection.execute("SELECT format FROM journal").fetchone()
    if not found or not isinstance(found[0], int) or found[0] < 1:
        raise JournalError(f"The journal {name} is corrupt: it names no format. Restore it from a backup.")
    if found[0] > FORMAT:
        raise JournalError(
            f"The journal {name} has format {found[0]}, and this release reads up to {FORMAT}."
            " Upgrade tukang."
        )
    return found[0]


def migrate(connection: Connection, found: int, dialect: dict[str, str]) -> None:
    """From format `found`, which is 0 for an empty database. No record is rewritten."""
    for number in range(found + 1, FORMAT + 1):
        for statement in _STEPS[number].format(**dialect).split(";"):
            connection.execute(statement)
        connection.execute("UPDATE journal SET format = ?", (number,))
    if found == 1:
        format_1.carry_over(connection)
