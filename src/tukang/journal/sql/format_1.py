"""Records of format 1, which keep their bytes and hashes, as the events of today."""

import hashlib
import re
from contextlib import suppress

from msgspec.structs import replace

from tukang.core.notes import notes_after
from tukang.core.state import State
from tukang.errors import JournalError
from tukang.events import CallEnded, Replied, Requested, Started, Stored
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event, write_notes

_GATEWAY_RUN = re.compile(r"(mcp-[0-9a-f]{12})-([0-9a-f]{24})-[0-9a-f]{12}")


def upgraded(event: Stored) -> Stored:
    """A client's run had an empty prompt, and its calls stood in replies that no model had made."""
    gateway = _GATEWAY_RUN.fullmatch(event.run_id)
    match event:
        case Started(prompt=""):
            return replace(event, source="client", conversation=gateway[1] if gateway else "")
        case Replied(model="", seconds=0.0, message=message) if message.calls:
            stamp = {"run_id": event.run_id, "at": event.at, "secrets": event.secrets}
            key = gateway[2] if gateway else ""
            return replace(Requested(message.calls, "client", message.stop, message.text, key=key), **stamp)
        case CallEnded(full=full) if full:
            return replace(event, size=len(full), digest=hashlib.sha256(full.encode()).hexdigest()[:32])
    return event


def carry_over(connection: Connection) -> None:
    """A gateway found its unsettled calls by their runs' ids. Now they leave notes."""
    query = "SELECT number, id FROM runs WHERE status NOT IN ('done', 'pruned') AND substr(id, 1, 4) = 'mcp-'"
    for number, run_id in list(connection.execute(f"{query} ORDER BY number")):
        rows = list(connection.execute("SELECT body FROM events WHERE run = ? ORDER BY position", (number,)))
        state = State()
        with suppress(JournalError, KeyError):  # A damaged run is reported when it is read.
            for (body,) in rows if _GATEWAY_RUN.fullmatch(run_id) else ():
                state.apply(event := upgraded(decode_event(body, run_id)))
                write_notes(connection, number, state.started.conversation, list(notes_after(event, state)))
