"""What the runs of one conversation leave for each other.

Each note follows from an event, and is committed with it. A later run takes in those that bear on its
calls as an event of its own, so that its fold stands alone.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from tukang.core.calls import CallState, fingerprint
from tukang.core.claims import digest_of
from tukang.core.state import State
from tukang.events import CallEnded, CallStarted, Decided, Memory, Pending, Recalled, Stored


class Note(Struct, frozen=True):
    topic: str
    name: str
    value: str | None
    """None removes the note."""
    outlives_run: bool = True


HEAD, OWNER, QUEUE = "head", "owner", "queue"
"""An agent's conversation: its latest turn, a digest of its principal, and when each waiting turn came."""

TURN_LOCK = "\tconversation "
"""With a conversation's name, what its current turn owns. No run has such an id."""

GUARDED = "guard-"
"""Begins the name of a Guard's conversation."""


def found(mark: str) -> str:
    """The topic that has a note once a guarded tool has given that value."""
    return f"found {mark}"


def open_call(key: str) -> str:
    """The topic whose value is the run in which a call with that key is open."""
    return f"open {key}"


def long_result(call_id: str) -> str:
    """The topic whose value is the run that holds the whole result."""
    return f"long {call_id}"


def topics_for(tools: Iterable[str]) -> list[str]:
    about_tools = {f"{kind} {tool}" for tool in tools for kind in ("doubt", "denied")}
    return ["taint", "paging", *(topic for topic in about_tools if topic.isprintable())]


def recalled(notes: Iterable[Note], state: State, callers_taint: str) -> Memory | None:
    """What the run does not know yet. Of its own calls, it knows more than their notes do."""
    known, new = state.memory, Memory("" if state.memory.tainted_by else callers_taint)
    for note in notes:
        kind, value = note.topic.partition(" ")[0], note.value or ""
        mark, _, key = note.name.partition(" ")
        if kind == "taint" and not known.tainted_by:
            new.tainted_by = value
        elif kind == "doubt" and mark not in known.uncertain and not _is_own(key, state):
            new.uncertain[mark], new.workers[key] = key, value
        elif kind == "denied" and mark not in known.denied:
            new.denied.add(mark)
        elif kind == "paging" and not known.long_results:
            call_id, _, new.long_results[call_id] = value.partition(" ")
    return None if new == Memory() else new


def _is_own(key: str, state: State) -> bool:
    return any(call.started and call.started.key == key for call in reversed(state.calls.values()))


def notes_after(event: Stored, state: State) -> Iterator[Note]:
    """`state` has the event in it, unless that is an intent."""
    if state.started.source == "agent":
        yield from _of_turn(event, state)
    elif isinstance(event, Recalled) and event.memory.tainted_by:
        yield Note("taint", "", state.memory.tainted_by)
    elif isinstance(event, (Pending, CallStarted)):
        yield from _while_open(event, state.calls[event.call_id])
    elif isinstance(event, Decided) and event.finding and event.verdict == "approve":
        yield Note(f"doubt {event.tool}", f"{event.fingerprint} {event.finding}", None)
    elif isinstance(event, CallEnded):
        yield from _once_ended(event, state.calls[event.call_id], state.memory)
        if event.found and state.started.conversation.startswith(GUARDED):
            yield from (Note(found(mark), mark, "", outlives_run=False) for mark in event.found)


def _of_turn(event: Stored, state: State) -> Iterator[Note]:
    if event.type == "started":
        yield Note(QUEUE, event.run_id, repr(event.at), outlives_run=False)
    elif event.type == "joined":
        yield from (Note(HEAD, "", event.run_id), Note(OWNER, "", digest_of(state.started.principal)))
    if event.type == "joined" or (event.type == "finished" and not state.has_joined):
        yield Note(QUEUE, event.run_id, None)


def _while_open(event: Pending | CallStarted, call: CallState) -> Iterator[Note]:
    if call.terms.key and (isinstance(event, Pending) or event.risk != "low"):
        yield Note(open_call(call.terms.key), "", event.run_id, outlives_run=False)
    if isinstance(event, CallStarted) and event.risk != "low":  # A kill would leave no time to write it.
        yield _doubt(event, event.worker)
    if isinstance(event, CallStarted) and event.approval:
        yield Note(f"denied {event.tool}", fingerprint(event.tool, event.arguments), None)


def _once_ended(event: CallEnded, call: CallState, memory: Memory) -> Iterator[Note]:
    intent = call.started
    if call.terms.key and (call.question or (intent and intent.risk != "low")):
        yield Note(open_call(call.terms.key), "", None)
    if intent and intent.risk != "low":
        is_in_doubt = fingerprint(intent.tool, intent.arguments) in memory.uncertain
        yield _doubt(intent, memory.workers.get(intent.key, "") if is_in_doubt else None)
    if event.outcome == "denied" and (denied := fingerprint(event.tool, event.arguments)) in memory.denied:
        yield Note(f"denied {event.tool}", denied, "")
    if event.untrusted and not call.terms.tainted_by:
        yield Note("taint", "", memory.tainted_by)
    if event.size:
        yield Note(long_result(event.call_id), "", event.run_id, outlives_run=False)
        yield Note("paging", "", f"{event.call_id} {event.run_id}", outlives_run=False)


def _doubt(intent: CallStarted, worker: str | None) -> Note:
    """Named by its key too, so that the same call's end in another process does not settle this one."""
    return Note(f"doubt {intent.tool}", f"{fingerprint(intent.tool, intent.arguments)} {intent.key}", worker)
