"""What the runs of one client's conversation leave for each other.

Each note follows from an event, and is committed with it. A later run takes in those that bear on its
calls as an event of its own, so that its fold stands alone.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from tukang.core.calls import CallState, fingerprint
from tukang.core.state import State
from tukang.events import CallEnded, CallStarted, Memory, Pending, Requested, Stored
from tukang.messages import Call


class Note(Struct, frozen=True):
    topic: str
    name: str
    value: str | None
    """None removes the note."""
    outlives_run: bool = True


def open_call(key: str) -> str:
    """The topic whose value is the run in which a call with that key is open."""
    return f"open {key}"


def long_result(call_id: str) -> str:
    """The topic whose value is the run that holds the whole result."""
    return f"long {call_id}"


def topics_for(calls: Sequence[Call]) -> list[str]:
    about_tools = {f"{kind} {call.name}" for call in calls for kind in ("doubt", "denied")}
    return ["taint", "paging", *(topic for topic in about_tools if topic.isprintable())]


def recalled(notes: Iterable[Note]) -> Memory:
    memory = Memory()
    for note in notes:
        kind, value = note.topic.partition(" ")[0], note.value or ""
        if kind == "taint":
            memory.tainted_by = value
        elif kind == "doubt":
            memory.uncertain[note.name.partition(" ")[0]] = value
        elif kind == "denied":
            memory.denied.add(note.name)
        elif kind == "paging":
            call_id, _, memory.long_results[call_id] = value.partition(" ")
    return memory


def notes_after(event: Stored, state: State) -> Iterator[Note]:
    """`state` has the event in it."""
    if isinstance(event, Requested) and event.memory and event.memory.tainted_by:
        yield Note("taint", "", state.memory.tainted_by)
    elif isinstance(event, Pending | CallStarted):
        yield from _while_open(event, state.calls[event.call_id])
    elif isinstance(event, CallEnded):
        yield from _once_ended(event, state.calls[event.call_id], state.memory)


def _while_open(event: Pending | CallStarted, call: CallState) -> Iterator[Note]:
    if call.terms.key and (call.question or call.may_have_happened):
        yield Note(open_call(call.terms.key), "", event.run_id, outlives_run=False)
    if isinstance(event, CallStarted) and call.may_have_happened:  # A kill would leave no time to write it.
        yield _doubt(event, event.key)
    if isinstance(event, CallStarted) and event.approval:
        yield Note(f"denied {event.tool}", fingerprint(event.tool, event.arguments), None)


def _once_ended(event: CallEnded, call: CallState, memory: Memory) -> Iterator[Note]:
    if call.terms.key and (call.question or call.may_have_happened):
        yield Note(open_call(call.terms.key), "", None)
    if (intent := call.started) and intent.risk != "low":
        yield _doubt(intent, memory.uncertain.get(fingerprint(intent.tool, intent.arguments)))
    if event.outcome == "denied" and (denied := fingerprint(event.tool, event.arguments)) in memory.denied:
        yield Note(f"denied {event.tool}", denied, "")
    if event.untrusted and not call.terms.tainted_by:
        yield Note("taint", "", memory.tainted_by)
    if event.size:
        yield Note(long_result(event.call_id), "", event.run_id, outlives_run=False)
        yield Note("paging", "", f"{event.call_id} {event.run_id}", outlives_run=False)


def _doubt(intent: CallStarted, key: str | None) -> Note:
    """Named by its key too, so that the same call's end in another process does not settle this one."""
    return Note(f"doubt {intent.tool}", f"{fingerprint(intent.tool, intent.arguments)} {intent.key}", key)
