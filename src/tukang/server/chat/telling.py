"""A turn's events as the things that a chat shows. Each protocol is a `View` of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from tukang.core.state import State
from tukang.events import (
    Arguments,
    CallEnded,
    Decided,
    Event,
    Pending,
    Piece,
    Progress,
    Stored,
    Text,
    Thinking,
)
from tukang.messages import Call


class Use(Struct, frozen=True):
    """A call. Its id comes from its place, since arguments stream before the model's own id is known."""

    id: str
    tool: str
    by: Use | None
    """The call that began the sub-agent which makes this one."""


class Reply(Struct):
    id: str
    by: Use | None
    is_main: bool
    """Neither a sub-agent nor a script makes it."""
    text: str = ""
    calls: dict[Use, str] = {}
    """With their arguments. Like `text`, as far as they have been shown."""

    def use(self, index: int, tool: str) -> Use:
        return Use(f"{self.id}-{index}", tool, self.by)


class View:
    """Shows nothing. A protocol overrides what it can show."""

    def begin(self, reply: Reply) -> None: ...
    def text(self, reply: Reply, delta: str) -> None: ...
    def thinking(self, reply: Reply, delta: str) -> None: ...
    def arguments(self, reply: Reply, use: Use, delta: str) -> None:
        """The first piece is that of a call which `reply.calls` lacks."""

    def replied(self, reply: Reply) -> None: ...
    def retract(self, reply: Reply) -> None:
        """What was streamed of it is not what the model said in the end."""

    def note(self, kind: str, id: str, use: Use | None, data: dict[str, Any]) -> None:
        """Progress, or a wait. It replaces the note with the same id."""

    def decided(self, use: Use, call: Call, question: Pending, decision: Decided) -> None: ...
    def result(self, use: Use, event: CallEnded, is_declined: bool) -> None: ...


class Teller:
    def __init__(self, view: View, past: Iterable[Stored] = ()) -> None:
        self.view, self.state = view, State()
        self.uses: dict[str, Use] = {}
        """By the journal's call id."""
        self._drafts: dict[str, Reply] = {}
        self._counts = Counter[str]()
        self._heard: set[str] | None = None
        """After joining midway: the dialogues whose next reply will be heard from its start."""
        for event in past:
            self.tell(event)

    def go_live(self) -> None:
        self._heard = set() if self.state.standing == "running" else None

    def tell(self, event: Event) -> None:
        if isinstance(event, Progress):
            use = self.uses.get(event.call_id or event.parent)
            data = {"text": event.text, "done": event.done, "total": event.total}
            self.view.note("progress", f"{use.id if use else event.run_id}-progress", use, data)
        elif isinstance(event, (Text, Thinking, Arguments)):
            if event.text and (self._heard is None or event.parent in self._heard):
                self._piece(self._draft(event.parent), event)
        elif isinstance(event, Piece):
            self._retract(event.parent)
        else:
            self.state.apply(event)
            self._stored(event)
            if self._heard is not None and event.type in ("result", "delegated", "joined", "reply"):
                self._heard.add(event.parent)

    def _stored(self, event: Stored) -> None:
        if event.type == "reply":
            self._whole(event.parent, event.message.text, event.message.calls)
        elif event.type == "requested":
            self._whole(event.parent, "", event.calls)
        elif event.type == "pending":
            self._waiting(event, "waiting")
        elif event.type == "decision" and not event.finding and event.call_id in self.state.open:
            question, call = self.state.questions[event.id], self.state.calls[event.call_id].call
            self._waiting(question, event.verdict, event.by)
            self.view.decided(self.uses[event.call_id], call, question, event)
        elif event.type == "result":
            ended = self.state.calls[event.call_id]
            if ended.question and ended.question.id not in self.state.decisions:
                self._waiting(ended.question, "closed")
            is_declined = bool(ended.decision and event.outcome == "denied" and not ended.started)
            self.view.result(self.uses[event.call_id], event, is_declined)
        elif event.type in ("finished", "resumed"):
            self.drop_drafts()

    def _waiting(self, question: Pending, status: str, by: str | None = None) -> None:
        use = self.uses[question.call_id]
        data = {"status": status, "by": by, "question": question.id, "reason": question.reason}
        data |= {"tool": question.tool, "text": question.text}
        more = {"arguments": question.arguments, "schema": question.parameters, "expires": question.expires}
        self.view.note("waiting", f"{use.id}-waiting", use, data | more)

    def _draft(self, parent: str) -> Reply:
        if parent not in self._drafts:
            stem = self.uses[parent].id if parent else self.state.started.run_id
            by = self.uses.get(self.state.thread_of(parent))
            self._drafts[parent] = Reply(f"{stem}-{self._counts[parent]}", by, not parent)
            self.view.begin(self._drafts[parent])
        return self._drafts[parent]

    def _piece(self, reply: Reply, piece: Text | Thinking | Arguments) -> None:
        if isinstance(piece, Text):
            self.view.text(reply, piece.text)
            reply.text += piece.text
        elif isinstance(piece, Thinking):
            self.view.thinking(reply, piece.text)
        else:
            self.view.arguments(reply, use := reply.use(piece.index, piece.tool), piece.text)
            reply.calls[use] = reply.calls.get(use, "") + piece.text

    def _whole(self, parent: str, text: str, calls: Sequence[Call]) -> None:
        """Sends what the pieces left out. Only the journal is sure: a request may have been tried again."""
        reply = self._draft(parent)
        whole = {reply.use(index, call.name): call.arguments for index, call in enumerate(calls)}
        fits = all(use in whole and whole[use].startswith(sent) for use, sent in reply.calls.items())
        if not (fits and text.startswith(reply.text)):
            self._retract(parent)
            reply = self._draft(parent)
        if rest := text.removeprefix(reply.text):
            self._piece(reply, Text(rest))
        for index, (call, use) in enumerate(zip(calls, whole, strict=True)):
            self._piece(
                reply, Arguments(call.arguments.removeprefix(reply.calls.get(use, "")), call.name, index)
            )
            self.uses[call.id] = use
        self._counts[parent] += 1
        self.view.replied(self._drafts.pop(parent))

    def _retract(self, parent: str) -> None:
        if reply := self._drafts.pop(parent, None):
            self.view.retract(reply)

    def drop_drafts(self) -> None:
        for parent in list(self._drafts):
            self._retract(parent)
