"""Long results, stored apart from their events and in parts, so that a page costs only its own length."""

import os

from msgspec.structs import replace

from tukang.events import CallEnded, Stored
from tukang.journal.sql.chain import SALT_BYTES, Chain, Head, altered
from tukang.journal.sql.database import Connection

_PART = 16_384


def write(connection: Connection, chain: Chain, run: int, call_id: str, text: str) -> None:
    rows = []
    for part, at in enumerate(range(0, len(text), _PART)):
        place, salt = (run, call_id, part, len(text)), os.urandom(SALT_BYTES)
        body = text[at : at + _PART].encode()
        rows.append((*place, salt, _hash(chain, place, salt, body), body))
    connection.executemany("INSERT INTO wholes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def read(
    connection: Connection, chain: Chain, head: Head, call_id: str, start: int, end: int
) -> tuple[str, int] | None:
    query = "SELECT size FROM wholes WHERE run = ? AND call_id = ? AND part = 0"
    if not (found := connection.execute(query, (head.number, call_id)).fetchone()):
        return None
    size = found[0]
    start, end = min(start, size), min(end, size)
    parts = range(start // _PART, -(-end // _PART))
    query = "SELECT salt, hash, body FROM wholes WHERE run = ? AND call_id = ? AND part >= ? AND part < ?"
    rows = list(connection.execute(f"{query} ORDER BY part", (head.number, call_id, parts.start, parts.stop)))
    if len(rows) != len(parts) or not all(
        isinstance(body, bytes) and _hash(chain, (head.number, call_id, part, size), salt, body) == stored
        for part, (salt, stored, body) in zip(parts, rows, strict=True)
    ):
        raise altered(head, f"the result of {call_id} was changed")
    skipped = parts.start * _PART
    return b"".join(body for _, _, body in rows).decode()[start - skipped : end - skipped], size


def _hash(chain: Chain, place: tuple[int, str, int, int], salt: bytes, body: bytes) -> bytes:
    return chain.link(repr(place).encode() + salt, body)


def filled_in(connection: Connection, chain: Chain, head: Head, event: Stored) -> Stored:
    if not isinstance(event, CallEnded) or not event.size or event.full:
        return event
    whole = read(connection, chain, head, event.call_id, 0, event.size)
    if whole is None or whole[1] != event.size:
        raise altered(head, f"the result of {event.call_id} is missing")
    return replace(event, full=whole[0])
