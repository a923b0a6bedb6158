"""Records of format 1, which keep their bytes and hashes, as the events of today."""

import hashlib
import json
import re
from contextlib import suppress

from msgspec.structs import replace

from tukang.core.claims import digest_of
from tukang.core.notes import Note, notes_after
from tukang.core.state import State
from tukang.errors import JournalError
from tukang.events import CallEnded, Replied, Requested, Started, Stored
from tukang.journal.sql import labels, search
from tukang.journal.sql.database import Connection
from tukang.journal.sql.records import decode_event, write_notes

_GATEWAY_RUN = re.compile(r"(mcp-[0-9a-f]{12})-([0-9a-f]{24})-[0-9a-f]{12}")
# A named run whose name looks like this passes for one, which can only lead to more questions.
_UNNAMED_TOOLBOX_RUN = re.compile(r"[0-9a-f]{24}")
_RUNS_THAT_MATTER = """
SELECT number, id FROM runs WHERE prompt = '' AND status != 'pruned' AND (
    status != 'done' OR length(id) = 24 AND EXISTS (
        SELECT 1 FROM events WHERE run = number AND (body LIKE ? OR body LIKE ? OR body LIKE ?)
    )
) ORDER BY number
"""
_TAINT_OR_DOUBT = ('%"untrusted":true%', '%"outcome":"unknown"%', '%"approval":%')


def upgraded(event: Stored) -> Stored:
    """A client's run had an empty prompt, and its calls stood in replies that no model had made."""
    match event:
        case Started(prompt=""):
            return replace(event, source="client", conversation=_conversation(event))
        case Replied(model="", seconds=0.0, message=said) if said.calls:
            key = gateway[2] if (gateway := _GATEWAY_RUN.fullmatch(event.run_id)) else ""
            request = Requested(said.calls, "client", said.stop, said.text, run_id=event.run_id, at=event.at)
            return replace(request, key=key, model=said.origin, native=said.native)
        case CallEnded(full=full) if full:
            return replace(event, size=len(full), digest=hashlib.sha256(full.encode()).hexdigest()[:32])
    return event


def _conversation(started: Started) -> str:
    """As the gateway and the Toolbox name it."""
    if _UNNAMED_TOOLBOX_RUN.fullmatch(started.run_id):
        return f"toolbox-{hashlib.sha256(json.dumps(started.principal).encode()).hexdigest()[:24]}"
    return gateway[1] if (gateway := _GATEWAY_RUN.fullmatch(started.run_id)) else ""


def carry_over(connection: Connection) -> None:
    """Clients found their earlier runs by id, and took taint and doubts from them. Now those leave notes."""
    for number, run_id in list(connection.execute(_RUNS_THAT_MATTER, _TAINT_OR_DOUBT)):
        if _GATEWAY_RUN.fullmatch(run_id) or _UNNAMED_TOOLBOX_RUN.fullmatch(run_id):
            _leave_notes(connection, number, run_id)
    _index_labels(connection)
    for (bucket,) in list(connection.execute("SELECT DISTINCT bucket FROM starts")):
        connection.execute("UPDATE starts SET bucket = ? WHERE bucket = ?", (digest_of(bucket), bucket))
    for number, length in list(connection.execute("SELECT number, length FROM runs ORDER BY number")):
        search.index(connection, number, length)


def _index_labels(connection: Connection) -> None:
    query = "SELECT run, body FROM events WHERE position = 0 AND run > ? ORDER BY run LIMIT 200"
    number = 0
    while rows := list(connection.execute(query, (number,))):
        for number, body in rows:
            with suppress(JournalError):  # A damaged run is reported when it is read.
                if isinstance(first := decode_event(body, ""), Started):
                    labels.index(connection, number, first.labels)
                    labels.index_sources(connection, number, first)


def _leave_notes(connection: Connection, number: int, run_id: str) -> None:
    rows = list(connection.execute("SELECT body FROM events WHERE run = ? ORDER BY position", (number,)))
    state, notes = State(), list[Note]()
    with suppress(JournalError, KeyError):  # A damaged run is reported when it is read.
        for (body,) in rows:
            state.apply(event := upgraded(decode_event(body, run_id)))
            notes += notes_after(event, state)
    if state.memory.tainted_by:  # A gateway's run may have begun with it.
        notes.append(Note("taint", "", state.memory.tainted_by))
    if conversation := state.started.conversation:
        connection.execute("UPDATE runs SET conversation = ? WHERE number = ?", (conversation, number))
        write_notes(connection, number, conversation, notes)
