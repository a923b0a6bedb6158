"""The hash chain that shows a changed, removed or reordered record."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tukang.errors import JournalError, UsageError
from tukang.events import Stored

KEY_VARIABLE = "TUKANG_AUDIT_KEY"

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Stored).decode


class Head(NamedTuple):
    """A run's row. Its seal covers the rest, so that cutting off the last events shows too."""

    number: int
    id: str
    status: str
    length: int
    keyed: bool
    seal: bytes


HEAD_COLUMNS = ", ".join(Head._fields)


def encode_event(event: Stored) -> bytes:
    """Read back at once, since one record that cannot be read would cost its whole run."""
    try:
        _decode(body := _encode(event))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(
            f"A {event.type} event was not recorded, as it could not be read back: {error}"
        ) from None
    return body


def decode_event(body: str | bytes, run_id: str) -> Stored:
    try:
        event: Stored = _decode(body)
    except (ValueError, TypeError, RecursionError) as error:
        raise JournalError(f"Run {run_id!r} holds a record that cannot be read: {error}") from None
    return event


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

    def verified(
        self, head: Head, rows: Iterable[tuple[int, str | bytes, bytes]]
    ) -> tuple[list[Stored], bytes]:
        """A run's events and their last hash, from its rows in order. Raises if anything was altered."""
        if head.keyed and not self.keyed:
            raise JournalError(f"Run {head.id!r} was recorded with a key. Set {KEY_VARIABLE} to it.")
        if self.keyed and not head.keyed:  # Or else anyone could forge a run, by leaving the key out.
            raise JournalError(
                f"Run {head.id!r} was recorded without a key. To trust it, unset {KEY_VARIABLE}."
            )
        events: list[Stored] = []
        last = b""
        for position, body, stored_hash in rows:
            if position != len(events):
                raise self._altered(head, f"record {len(events)} is missing")
            last = self.link(last, body if isinstance(body, bytes) else str(body).encode())
            if last != stored_hash:
                wrong_key = f", or {KEY_VARIABLE} is not its key" if self.keyed and not events else ""
                raise self._altered(head, f"record {position} was changed{wrong_key}")
            events.append(decode_event(body, head.id))
        if len(events) != head.length:
            raise self._altered(head, f"it should have {head.length} records, and has {len(events)}")
        if self.seal(last, head.number, head.id, head.status, head.length) != head.seal:
            raise self._altered(head, "its entry was changed, or its last records were removed")
        return events, last

    def _altered(self, head: Head, how: str) -> JournalError:
        return JournalError(f"Run {head.id!r} is not as it was recorded: {how}. Restore it from a backup.")
