"""The hash chain that shows a changed, removed or reordered record.

A record's hash covers a salt as well as its body. To erase it, the body loses its content and the salt goes,
so the hash that stays tells nothing. A later record, in the intact chain, vouches for what is left.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from tukang.errors import JournalError
from tukang.events import Erased, Stored
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event
lazy from tukang.journal.sql import format_1

KEY_VARIABLE = "TUKANG_AUDIT_KEY"
SALT_BYTES = 16
ERASED = b""
"""In place of the salt. A record of format 1 has None there."""

Row = tuple[int, bytes | None, str | bytes, bytes]
"""Position, salt, body and hash."""


class Head(NamedTuple):
    """A run's row. Its seal covers the rest, so that cutting off the last events shows too."""

    number: int
    id: str
    status: str
    length: int
    keyed: bool
    seal: bytes


HEAD_COLUMNS = ", ".join(Head._fields)


def head_of(connection: Connection, run_id: str) -> Head | None:
    row = connection.execute(f"SELECT {HEAD_COLUMNS} FROM runs WHERE id = ?", (run_id,)).fetchone()
    return Head(*row) if row else None


def rows_of(connection: Connection, head: Head, start: int = 0) -> list[Row]:
    query = "SELECT position, salt, body, hash FROM events WHERE run = ? AND position >= ? ORDER BY position"
    return list(connection.execute(query, (head.number, start)))


class Chain:
    def __init__(self, key: str | None) -> None:
        self.keyed = bool(key)
        secret = hashlib.blake2b(key.encode()).digest() if key else b""
        self._blank = hashlib.blake2b(key=secret, digest_size=32)

    def link(self, previous: bytes, body: bytes) -> bytes:
        digest = self._blank.copy()
        digest.update(previous)
        digest.update(body)
        return digest.digest()

    def seal(self, last: bytes, number: int, run_id: str, status: str, length: int) -> bytes:
        return self.link(last, f"seal {number} {status} {length} {run_id}".encode())

    def proof(self, rows: Sequence[Row]) -> str:
        digest = b"erased"
        for _, _, body, stored_hash in rows:
            digest = self.link(digest + stored_hash, _bytes(body))
        return digest.hex()

    def verified(self, connection: Connection, head: Head, start: int = 0) -> tuple[list[Stored], bytes]:
        """A run's events from `start`, and their last hash. Raises if any of them was altered."""
        self._check_key(head)
        first = max(0, min(start, head.length) - 1)
        rows = rows_of(connection, head, first)
        if first and any(salt == ERASED for _, salt, _, _ in rows):
            first, rows = 0, rows_of(connection, head)
        events: list[Stored] = []
        last, unproven = b"", False
        for expected, (position, salt, body, stored_hash) in enumerate(rows, first):
            if position != expected:
                raise altered(head, f"record {expected} is missing")
            is_anchor = first and position == first  # Only its hash is needed.
            if salt != ERASED and not is_anchor and not self._fits(last, salt, body, stored_hash):
                wrong_key = f", or {KEY_VARIABLE} is not its key" if self.keyed and not position else ""
                raise altered(head, f"record {position} was changed{wrong_key}")
            last, event = stored_hash, decode_event(body, head.id)
            is_proof = isinstance(event, Erased) and unproven and event.proof == self.proof(rows[:position])
            unproven = salt == ERASED or (unproven and not is_proof)
            if position >= start:
                events.append(format_1.upgraded(event) if salt is None else event)
        if unproven:
            raise altered(head, "records were emptied, or changed after they were erased")
        self._check_seal(head, first + len(rows), last)
        return events, last

    def _fits(self, previous: bytes, salt: bytes | None, body: str | bytes, stored_hash: bytes) -> bool:
        if salt is not None and (not isinstance(salt, bytes) or len(salt) != SALT_BYTES):
            return False
        return self.link(previous + (salt or b""), _bytes(body)) == stored_hash

    def _check_key(self, head: Head) -> None:
        if head.keyed and not self.keyed:
            raise JournalError(f"Run {head.id!r} was recorded with a key. Set {KEY_VARIABLE} to it.")
        if self.keyed and not head.keyed:  # Or else anyone could forge a run, by leaving the key out.
            raise JournalError(
                f"Run {head.id!r} was recorded without a key. To trust it, unset {KEY_VARIABLE}."
            )

    def _check_seal(self, head: Head, length: int, last: bytes) -> None:
        if length != head.length:
            raise altered(head, f"it should have {head.length} records, and has {length}")
        if self.seal(last, head.number, head.id, head.status, head.length) != head.seal:
            raise altered(head, "its entry was changed, or its last records were removed")


def altered(head: Head, how: str) -> JournalError:
    return JournalError(f"Run {head.id!r} is not as it was recorded: {how}. Restore it from a backup.")


def _bytes(body: object) -> bytes:
    return body if isinstance(body, bytes) else str(body).encode()
