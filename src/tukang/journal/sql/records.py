"""Events and notes as rows."""

from collections.abc import Sequence

import msgspec

from tukang.core.notes import Note
from tukang.errors import JournalError, UsageError
from tukang.events import Stored
from tukang.journal.sql.database import Connection

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Stored).decode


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


def write_notes(connection: Connection, run: int, conversation: str, notes: Sequence[Note]) -> None:
    for note in notes:
        place = (conversation, note.topic, note.name)
        if note.value is None:
            connection.execute("DELETE FROM notes WHERE conversation = ? AND topic = ? AND name = ?", place)
        else:
            connection.execute(
                "INSERT INTO notes VALUES (?, ?, ?, ?, ?) ON CONFLICT (conversation, topic, name)"
                " DO UPDATE SET value = excluded.value, run = excluded.run",
                (*place, note.value, None if note.outlives_run else run),
            )


def read_notes(connection: Connection, conversation: str, topics: Sequence[str]) -> list[Note]:
    marks = ", ".join("?" * len(topics))
    query = f"SELECT topic, name, value, run FROM notes WHERE conversation = ? AND topic IN ({marks})"
    rows = connection.execute(query, (conversation, *topics))
    return [Note(topic, name, value, run is None) for topic, name, value, run in rows]
