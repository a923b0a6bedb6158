"""The journal in PostgreSQL, for any number of machines."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from tukang.confidential import holds_secrets, scrub_error
from tukang.core.notes import TURN_LOCK
from tukang.errors import JournalError, MissingExtraError
from tukang.journal.sql.database import Connection
from tukang.journal.sql.erasing import IS_WHOLE
from tukang.journal.sql.journal import SQLJournal
from tukang.journal.sql.schema import POSTGRES, found_format, migrate
from tukang.support.threads import in_thread, spawn
from tukang.support.urls import postgres_options

try:
    import psycopg
except ImportError:
    raise MissingExtraError("A PostgreSQL journal", "postgres") from None

_SCHEMA = "tukang"
_WRITE_LOCK = int.from_bytes(b"tukang")
_MAX_CONNECTIONS = 8
_OWNERS = "CREATE TABLE owners (id TEXT PRIMARY KEY, token TEXT NOT NULL, expires TIMESTAMPTZ NOT NULL)"
_LEASE_END = "clock_timestamp() + make_interval(secs => ?)"


class PostgresJournal(SQLJournal):
    """Its tables are in the schema `tukang`.

    A run's owner renews a lease of `lease` seconds. Once that lapses another may take the run, and from
    then on the first can write nothing more to it.
    """

    is_shared = True

    @holds_secrets
    def __init__(self, url: str, *, key: str | None = None, lease: float = 5, timeout: float = 10) -> None:
        self._server = _Server(url, timeout)
        self._lease = lease
        self._lock = threading.Lock()
        self._tokens: dict[str, str] = {}
        self._renewing_in = 0
        super().__init__(self._server, key)

    async def acquire(self, run_id: str) -> bool:
        process = f"{self._server.identity}{os.getpid()}"
        with self._lock:
            if run_id in self._tokens:
                return False
            token = self._tokens[run_id] = f"{process} {os.urandom(4).hex()}"
            if self._renewing_in != os.getpid():  # A fork has no thread of ours.
                self._renewing_in, self._tokens = os.getpid(), {run_id: token}
                spawn(self._renew)
        taken = False
        try:
            taken = bool(
                await in_thread(
                    self._server.change,
                    f"INSERT INTO owners VALUES (?, ?, {_LEASE_END}) ON CONFLICT (id) DO UPDATE"
                    " SET token = excluded.token, expires = excluded.expires"
                    " WHERE owners.expires < clock_timestamp() OR starts_with(owners.token, ?)",
                    (run_id, token, self._lease, f"{process} "),  # Our own release may still be on its way.
                )
            )
        finally:
            if not taken:
                self._tokens.pop(run_id, None)
        return taken

    def release(self, run_id: str) -> Future[None]:
        token, released = self._tokens.pop(run_id, None), Future[None]()

        def delete() -> None:
            try:
                with contextlib.suppress(JournalError):  # The lease lapses by itself.
                    self._server.change("DELETE FROM owners WHERE id = ? AND token = ?", (run_id, token))
            finally:
                released.set_result(None)

        released.set_running_or_notify_cancel()  # It goes on, even if its waiter is cancelled.
        spawn(delete)
        return released

    def still_owns(self, connection: Connection, run_id: str) -> bool:
        """The row stays locked until the commit, so that a new owner reads what this one wrote."""
        query = "SELECT 1 FROM owners WHERE id = ? AND token = ? FOR KEY SHARE"
        return connection.execute(query, (run_id, self._tokens.get(run_id))).fetchone() is not None

    def owned(self, run_ids: Sequence[str]) -> set[str]:
        with self._server.reading() as connection:
            query = "SELECT id FROM owners WHERE id = ANY(?) AND expires > clock_timestamp()"
            return {run_id for (run_id,) in connection.execute(query, (list(run_ids),))}

    def tidy(self) -> None:
        """A process that died has left its leases, which name its run and its conversation."""
        self._server.change(
            "DELETE FROM owners WHERE"
            f" EXISTS (SELECT FROM runs WHERE runs.id = owners.id AND NOT ({IS_WHOLE})) OR"
            " starts_with(id, ?) AND NOT EXISTS (SELECT FROM runs WHERE conversation = substr(owners.id, ?))",
            (TURN_LOCK, len(TURN_LOCK) + 1),
        )

    def scrub(self) -> None:
        self.tidy()

    def _renew(self) -> None:
        while True:
            time.sleep(self._lease / 5)
            with self._lock:
                held = dict(self._tokens)
                if not held:
                    self._renewing_in = 0
                    return
            with contextlib.suppress(JournalError):  # It may be back before the leases lapse.
                self._server.change(
                    f"UPDATE owners SET expires = {_LEASE_END} WHERE id = ANY(?) AND token = ANY(?)",
                    (self._lease, list(held), list(held.values())),
                    urgent=True,
                )


class _Connection:
    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self.raw = raw

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> psycopg.Cursor[Any]:
        return self.raw.execute(sql.replace("?", "%s").encode(), parameters or None)

    def executemany(self, sql: str, parameters: Sequence[Sequence[Any]], /) -> None:
        """As one statement: in a pipeline, a client that freezes is not seen to be idle."""
        start, _, row = sql.partition(" VALUES ")
        for at in range(0, len(parameters), 500):
            rows = parameters[at : at + 500]
            self.execute(
                f"{start} VALUES {', '.join([row] * len(rows))}", [value for each in rows for value in each]
            )


class _Server:
    """Nothing outlasts a transaction, since a pooler may then give the connection to another program."""

    def __init__(self, url: str, timeout: float) -> None:
        given = postgres_options(url)
        self._password = str(given.get("password") or "")
        self.identity = os.urandom(6).hex()
        self._name = f"{given.get('dbname', '')} at {given.get('host', 'this machine')}"
        self._url, self._timeout = url, timeout
        self._settings = (
            f"SET LOCAL search_path = {_SCHEMA}; SET LOCAL lock_timeout = {int(timeout * 1000)};"
            " SET LOCAL synchronous_commit = on"
        )
        self._idle: dict[int, list[_Connection]] = {}  # By process: a fork must not use its parent's.
        self._turns = threading.Semaphore(_MAX_CONNECTIONS)
        weakref.finalize(self, _close, self._idle)
        with self.writing(True) as connection:
            [(has_schema, has_tables)] = connection.execute(
                "SELECT (SELECT true FROM pg_namespace WHERE nspname = ?),"
                " (SELECT true FROM pg_tables WHERE schemaname = ? AND tablename = 'journal')",
                (_SCHEMA, _SCHEMA),
            )
            if not has_tables:
                if not has_schema:
                    connection.execute(f"CREATE SCHEMA {_SCHEMA}")
                # With the token as a key, taking a run over waits for a write that is under way.
                connection.execute(f"{_OWNERS}; CREATE UNIQUE INDEX owners_by_token ON owners (token)")
            found = found_format(connection, self._name) if has_tables else 0
            migrate(connection, found, POSTGRES)

    def reading(self) -> contextlib.AbstractContextManager[_Connection]:
        return self._transaction(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {self._settings}")

    def writing(self, durable: bool) -> contextlib.AbstractContextManager[_Connection]:
        """Always durable, since the server can restart while we do not. A writer that freezes is cut off."""
        return self._transaction(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._settings};"
            " SET LOCAL idle_in_transaction_session_timeout = '3s';"
            f" SELECT pg_advisory_xact_lock({_WRITE_LOCK})",
            urgent=True,
        )

    def change(self, sql: str, parameters: Sequence[Any], urgent: bool = False) -> int:
        """One statement, outside the writers' turns. One message with its settings is one transaction."""
        with self._transaction("", urgent) as connection:
            script = f"{self._settings}; {sql.replace('?', '%s')}".encode()
            return psycopg.ClientCursor(connection.raw).execute(script, parameters).set_result(-1).rowcount

    @contextlib.contextmanager
    def _transaction(self, begin: str, urgent: bool = False) -> Iterator[_Connection]:
        idle, connection = self._idle.setdefault(os.getpid(), []), None
        with contextlib.nullcontext() if urgent else self._turns:
            try:
                connection = self._begin(idle, begin)
                yield connection
                if begin:
                    connection.execute("COMMIT")
                idle.append(connection)
                connection = None
            except psycopg.Error as error:
                cause = " ".join(str(error).split())
                cause = scrub_error(cause.replace(self._password, "…") if self._password else cause)
                raise JournalError(f"The journal in {self._name} cannot be used: {cause}") from None
            finally:
                if connection:
                    connection.raw.close()

    def _begin(self, idle: list[_Connection], begin: str) -> _Connection:
        while True:
            try:
                connection, is_new = idle.pop(), False
            except IndexError:
                connection, is_new = self._connect(), True
            try:
                connection.execute(begin)
                return connection
            except psycopg.Error:
                went_stale = connection.raw.broken and not is_new
                connection.raw.close()
                if not went_stale:
                    raise

    def _connect(self) -> _Connection:
        raw = psycopg.connect(
            self._url,
            autocommit=True,
            prepare_threshold=None,
            client_encoding="utf8",
            keepalives_idle=5,
            connect_timeout=max(2, int(self._timeout)),
            tcp_user_timeout=int(self._timeout * 1000),
        )
        return _Connection(raw)


def _close(idle: dict[int, list[_Connection]]) -> None:
    for connection in idle.get(os.getpid(), ()):
        connection.raw.close()
