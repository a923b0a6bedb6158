"""What happens in a run. A journal stores these, so a field may be added but never changed."""

from tukang.events.calls import (
    CallEnded,
    CallStarted,
    Decided,
    Kept,
    Origin,
    Outcome,
    Pending,
    Requested,
    Suspended,
    Verdict,
)
from tukang.events.dialogue import Briefed, Compacted, Consulted, Delegated, Heard, Notice, Replied
from tukang.events.memory import Memory, OpenCall
from tukang.events.pieces import Arguments, Progress, RequestFailed, Text, Thinking
from tukang.events.run import Ending, Erased, Finished, Joined, Recalled, Resumed, Started, Steered

__all__ = [
    "Arguments", "Briefed", "CallEnded", "CallStarted", "Compacted", "Consulted", "Decided", "Delegated",
    "Ending", "Erased", "Event", "Finished", "Heard", "Joined", "Kept", "Memory", "Notice", "OpenCall",
    "Origin", "Outcome", "Pending", "Piece", "Progress", "Recalled", "Replied", "RequestFailed",
    "Requested", "Resumed", "Started", "Steered", "Stored", "Suspended", "Text", "Thinking", "Verdict",
]  # fmt: skip

Stored = (
    Started
    | Joined
    | Heard
    | Delegated
    | Briefed
    | Resumed
    | Steered
    | Replied
    | Requested
    | Recalled
    | Consulted
    | Compacted
    | Notice
    | Pending
    | Decided
    | CallStarted
    | Kept
    | Suspended
    | CallEnded
    | Finished
    | Erased
)
Piece = Text | Thinking | Arguments | Progress | RequestFailed
Event = Stored | Piece
