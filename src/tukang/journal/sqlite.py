"""The journal in one SQLite file, for any number of processes on one machine."""

import contextlib
import fcntl
import hashlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from tukang.confidential import JOURNAL_ID, protect
from tukang.errors import JournalError
from tukang.journal.sql.journal import SQLJournal
from tukang.journal.sql.schema import FORMAT, SQLITE, found_format, migrate

_ADVICE = {
    "BUSY": "is locked by another program, which has held it for {timeout:g} seconds. Close that and resume.",
    "FULL": "cannot be written: the disk is full. Free some space and resume.",
    "IOERR": "cannot be read or written ({error}). Check that the disk is not full or failing, and resume.",
    "READONLY": "cannot be written: it or its folder is read-only.",
    "CANTOPEN": "cannot be opened. Check that it is a file, and that you may write to it and its folder.",
    "CORRUPT": "is corrupt ({error}). Restore it from a backup, or move it aside to start a new one.",
    "NOTADB": "is corrupt, or is not a journal ({error}). Restore it from a backup, or name another file.",
}
_REBUILD = "\0rebuild"
"""Owned like a run while the file is rebuilt."""


class SQLiteJournal(SQLJournal):
    """`key` makes the hash chain unforgeable; the default is $TUKANG_AUDIT_KEY.

    `timeout` is how long to wait while another program has the file locked.
    """

    def __init__(self, path: str | os.PathLike[str], *, key: str | None = None, timeout: float = 10) -> None:
        self.path = Path(os.path.expanduser(path)).resolve()
        protect(self.path)
        self._file = _File(self.path, timeout)
        super().__init__(self._file, key)

    async def acquire(self, run_id: str) -> bool:
        return _owners.acquire(self.path, run_id)

    def release(self, run_id: str) -> None:
        _owners.release(self.path, run_id)

    def tidy(self) -> None:
        self._file.empty_log()

    def scrub(self) -> None:
        if not self._file.rebuild():
            raise JournalError(
                f"The runs are erased, but another program is reading {self.path}, so its log still holds"
                " their text. Ask again when that program is done."
            )

    def owned(self, run_ids: Sequence[str]) -> set[str]:
        taken = set()
        for run_id in run_ids:
            if _owners.acquire(self.path, run_id):
                self.release(run_id)
            else:
                taken.add(run_id)
        return taken


class _Connection(sqlite3.Connection):
    durable = False
    log_inode = 0


class _File:
    def __init__(self, path: Path, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._log_path, self._lost_log = f"{path}-wal", False
        self.idle: list[_Connection] = []
        _forks.add(self)
        weakref.finalize(self, _close, self.idle)  # At exit too, so that the log is folded into the file.
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never opened here if it exists: closing it would drop SQLite's locks.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._prepare()
        except OSError as error:
            raise JournalError(f"The journal {path} cannot be created: {error.strerror}.") from None

    def _prepare(self) -> None:
        with self.reading() as connection:
            is_ready = self._format(connection) == FORMAT
        self._make_private()
        if not is_ready:
            with self.writing(durable=True) as connection:
                migrate(connection, self._format(connection), SQLITE)
                connection.execute(f"PRAGMA application_id = {JOURNAL_ID}")
        deadline = time.monotonic() + self._timeout
        with self._transaction(None, None) as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL").fetchone()
                    return
                except sqlite3.OperationalError as error:  # This one statement does not wait for a lock.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.005)

    def _make_private(self) -> None:
        """A restored or copied file has whatever mode its maker gave it, and SQLite's own files follow it."""
        for suffix in ("", "-wal", "-shm", "-journal", "-owners"):
            try:
                if (mode := os.stat(path := f"{self._path}{suffix}").st_mode) & 0o077:
                    os.chmod(path, mode & 0o700)
            except FileNotFoundError:
                pass
            except OSError as error:
                raise JournalError(
                    f"Others can read {path}, and it cannot be made private: {error.strerror}."
                    " Use it as its owner."
                ) from None

    def _format(self, connection: sqlite3.Connection) -> int:
        if connection.execute("PRAGMA application_id").fetchone()[0] == JOURNAL_ID:
            return found_format(connection, str(self._path))
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise JournalError(
                f"{self._path} is another program's database, not a journal. Name another file."
            )
        return 0

    def empty_log(self) -> bool:
        with self._transaction(None, None) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def rebuild(self) -> bool:
        """Deleted rows are overwritten, but a row that once moved between pages can have left a copy."""
        while not _owners.acquire(self._path, _REBUILD):
            time.sleep(0.05)
        try:
            with self._transaction(None, None) as connection:
                connection.execute("VACUUM")
            return self.empty_log()
        finally:
            _owners.release(self._path, _REBUILD)

    def _begin(self, connection: _Connection, begin: str) -> None:
        """A rebuild is waited out, since that of a large file takes longer than the timeout."""
        while True:
            try:
                connection.execute(begin)
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if _owners.acquire(self._path, _REBUILD):
                    _owners.release(self._path, _REBUILD)
                    raise

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN", None)

    def writing(self, durable: bool) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN IMMEDIATE", durable)

    @contextlib.contextmanager
    def _transaction(self, begin: str | None, durable: bool | None) -> Iterator[sqlite3.Connection]:
        idle, connection = self.idle, None
        _forks.enter()
        try:
            try:
                connection = idle.pop()
            except IndexError:
                connection = self._connect()
            if durable is not None and durable != connection.durable:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.durable = durable
            if begin:
                self._begin(connection, begin)
            yield connection
            if begin:
                connection.execute("COMMIT")  # Unlike commit(), this is compiled only once.
            if durable is not None:
                self._check_log(connection)
            if len(idle) < 8:
                idle.append(connection)
                connection = None
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "_").split("_")[1]
            advice = _ADVICE.get(kind, "cannot be used: {error}.").format(error=error, timeout=self._timeout)
            raise JournalError(f"The journal {self._path} {advice}") from None
        finally:
            if connection:
                connection.close()
            _forks.leave()

    def _check_log(self, connection: _Connection) -> None:
        """Closing any descriptor of the file drops SQLite's locks, after which the log can be deleted."""
        try:
            inode = os.stat(self._log_path).st_ino
        except OSError:
            inode = 0
        connection.log_inode = connection.log_inode or inode
        if self._lost_log or connection.log_inode != inode:
            self._lost_log = True
            raise JournalError(
                f"The journal {self._path} was deleted, or its files were copied from within this process."
                " Restart the process and resume."
            )

    def _connect(self) -> _Connection:
        address = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
            uri=True,
        )
        connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -256"  # In KB. Any other connection's write empties it, so more is wasted.
        )
        return connection


def _close(connections: list[_Connection]) -> None:
    with contextlib.suppress(IndexError):  # Another thread may take the last one.
        while True:
            connections.pop().close()


class _ForkGuard:
    """No connection may be open across a fork.

    SQLite in the child would count on the parent's locks, and lose its writes once the parent is gone.
    """

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        self._transactions: list[None] = []

    def add(self, file: _File) -> None:
        with self._door:
            self._files.add(file)

    def enter(self) -> None:
        with self._door:
            self._transactions.append(None)

    def leave(self) -> None:
        self._transactions.pop()

    def close_all(self) -> None:
        self._door.acquire()
        while self._transactions:
            time.sleep(0.001)
        for file in self._files:
            _close(file.idle)

    def reopen(self) -> None:
        self._door.release()


class _Owners:
    """Owning a run is holding a lock on one byte of a side file. The system frees it when the owner dies.

    Such locks belong to a process and all go when it closes the file, so a process has one table of them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: dict[Path, tuple[int, set[str]]] = {}

    def acquire(self, journal: Path, run_id: str) -> bool:
        with self._lock:
            try:
                if journal not in self._files:
                    self._files[journal] = os.open(f"{journal}-owners", os.O_CREAT | os.O_RDWR, 0o600), set()
            except OSError as error:
                raise JournalError(f"The journal {journal} cannot be written: {error.strerror}.") from None
            descriptor, held = self._files[journal]
            if run_id in held:
                return False
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte_of(run_id))
            except OSError:
                return False
            held.add(run_id)
            return True

    def release(self, journal: Path, run_id: str) -> None:
        with self._lock:
            descriptor, held = self._files[journal]
            held.discard(run_id)
            if held:
                fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, _byte_of(run_id))
            else:
                os.close(self._files.pop(journal)[0])

    def forget(self) -> None:
        self._lock, self._files = threading.Lock(), {}


def _byte_of(run_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(run_id.encode(), digest_size=7).digest())


_forks, _owners = _ForkGuard(), _Owners()
os.register_at_fork(before=_forks.close_all, after_in_parent=_forks.reopen, after_in_child=_forks.reopen)
os.register_at_fork(after_in_child=_owners.forget)
