"""A run's state: a fold of its events. The gate knows nothing of a run that is not here."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from tukang.core.calls import CallEvent, CallState, Terms, fingerprint
from tukang.core.dialogue import Dialogue
from tukang.core.status import Standing, standing_after
from tukang.events import (
    CallEnded,
    CallStarted,
    Compacted,
    Consulted,
    Decided,
    Erased,
    Finished,
    Kept,
    Memory,
    Notice,
    Pending,
    Recalled,
    Replied,
    Requested,
    Resumed,
    Started,
    Steered,
    Stored,
    Suspended,
)
from tukang.messages import Assistant, Call, Message, Usage, User

_TOOLS_KEPT_LOADED = 40
_NOT_STARTED = Started("")


class Legacy(Struct, frozen=True):
    """What a run hands on to the one that continues its conversation."""

    history: tuple[Message, ...] = ()
    memory: Memory | None = None
    depth: int = 0
    """How many runs must be read to get it."""


class State:
    def __init__(self, events: Iterable[Stored] = (), inherited: Legacy | None = None) -> None:
        """`inherited` is for a run whose start rests on another run."""
        self.events: list[Stored] = []
        self.started = _NOT_STARTED
        self.inherited = inherited or Legacy()
        self.standing: Standing = "running"
        self.finished: Finished | None = None
        self.steered: Steered | None = None
        """A person's request that no owner has acted on yet."""
        self.undoing: Steered | None = None
        """Once this is asked for, the model is not asked again."""
        self.dialogue = Dialogue(User(""), [])
        self.memory = Memory()
        self.secrets: tuple[str, ...] = ()
        """The values of secret arguments."""
        self.calls: dict[str, CallState] = {}
        self.open: dict[str, CallState] = {}
        self.call_ids: set[str] = set()
        """Those of the inherited history too."""
        self.questions: dict[str, Pending] = {}
        self.decisions: dict[str, Decided] = {}
        self.usage = Usage()
        self.starts = 0
        self.seconds = self._worked_until = 0.0
        self.is_erased = False
        for event in events:
            self.apply(event)

    @property
    def pending(self) -> list[Pending]:
        return [question for call in self.open.values() if (question := call.waiting)]

    @property
    def is_being_cancelled(self) -> bool:
        return self.steered is not None and self.steered.action == "cancel"

    def tree(self, call: CallState) -> list[CallState]:
        """The call, and all that are under it."""
        return [call, *(each for child in call.children for each in self.tree(self.calls[child]))]

    def is_held_up(self, call: CallState, now: float) -> bool:
        """It waits on its children, and nothing under it can move."""
        if call.waits_on != "children" or call.is_stirred:
            return False
        return all(
            each.phase in ("ended", "requested")
            or each.waits_on == "children"
            or (each.waiting and now < (each.waiting.expires or math.inf))
            for each in self.tree(call)
        ) and any(each.waiting for each in self.tree(call))

    def legacy(self) -> Legacy:
        return Legacy(self.dialogue.history(), self.memory.copy(), self.inherited.depth + 1)

    def apply(self, event: Stored) -> None:  # noqa: C901 (one case for each event)
        match event:
            case CallStarted() | CallEnded() | Pending() | Decided() | Suspended() | Kept():
                self._moved(self.calls[event.call_id], event)
            case Replied():
                message, dialogue = event.message, self.dialogue
                terms = Terms("model", "", self.memory.tainted_by, False, message.stop, dialogue.tool_choice)
                dialogue.replied(message, self._requested(message.calls, terms))
                self._spent(event)
            case Requested():
                taint = self.memory.tainted_by
                terms = Terms(
                    event.origin,
                    event.parent,
                    taint,
                    event.dry_run,
                    event.stop,
                    "auto",
                    event.key,
                    event.undoes,
                )
                if event.undoes:
                    self.calls[event.undoes].undo = event.calls[0].id
                self._requested(event.calls, terms)
            case Recalled():
                self.memory.absorb(event.memory)
            case Started():
                self._started(event)
            case Finished():
                self.finished = event
                self.steered = None if event.status in ("done", "cancelled") else self.steered
            case Resumed():
                self._resumed()
            case Steered():
                self.steered = event
                self.undoing = event if event.action == "undo" else self.undoing
            case Consulted():
                self._spent(event)
            case Compacted():
                self.dialogue.compacted(event)
                for call_id in event.shortened:
                    self.memory.note_long_result(call_id, event.run_id)
            case Notice():
                self.dialogue.noticed(event)
            case Erased():
                self.is_erased, self.dialogue.messages = True, []
        self.events.append(event)
        self.standing = standing_after(event, self.standing)
        if event.secrets:
            self.secrets = tuple(dict.fromkeys(self.secrets + event.secrets))

    def _started(self, event: Started) -> None:
        self.started = event
        if not event.rests_on:
            self.inherited = Legacy(event.history, event.memory)
        history, memory = self.inherited.history, self.inherited.memory
        self.dialogue = Dialogue.begin(history, event.prompt, event.images, event.output)
        self.dialogue.tool_choice = event.tool_choice
        self.call_ids = {call.id for each in history if isinstance(each, Assistant) for call in each.calls}
        if memory:
            self.memory = memory.copy()
            self.call_ids.update(memory.long_results)  # These can be read even after a summary.
        if event.tainted_by:
            self.memory.tainted_by = self.memory.tainted_by or event.tainted_by
        elif event.prompt and not event.by_tool:
            self.memory.note_prompt(event.prompt)

    def _resumed(self) -> None:
        if self.finished and self.finished.status == "failed":
            self.dialogue.try_again()
        if not self.is_being_cancelled:
            self.steered = None
        self.finished = None

    def _requested(self, calls: Sequence[Call], terms: Terms) -> list[CallState]:
        new = [CallState(call, terms, position) for position, call in enumerate(calls)]
        for each in new:
            self.calls[each.call.id] = self.open[each.call.id] = each
            self.call_ids.add(each.call.id)
            if terms.parent:
                self.calls[terms.parent].children.append(each.call.id)
        return new

    def _spent(self, event: Replied | Consulted | CallEnded) -> None:
        """Work that overlaps counts once, and a wait not at all."""
        self.seconds += max(0.0, min(event.seconds, event.at - self._worked_until))
        self._worked_until = event.at
        if not isinstance(event, CallEnded):
            self.usage += event.usage

    def _moved(self, call: CallState, event: CallEvent) -> None:
        attempts = call.attempts
        call.apply(event)
        self.starts += call.attempts - attempts
        if isinstance(event, CallEnded):
            del self.open[event.call_id]
            self._spent(event)
            self._learn(call, event)
            self._stir(call)
            if call.terms.origin == "model":
                self.dialogue.answered()
        elif isinstance(event, Pending):
            self.questions[event.id] = event
            self._doubt(call)
        elif isinstance(event, Decided) and not event.finding:
            self.decisions[event.id] = event
        elif isinstance(event, Decided) and event.verdict == "approve":
            self.memory.settle(event.finding)
        elif isinstance(event, CallStarted) and event.approval and self.memory.denied:
            self.memory.denied.discard(fingerprint(event.tool, event.arguments))

    def _stir(self, call: CallState) -> None:
        while call.terms.parent:
            call = self.calls[call.terms.parent]
            call.is_stirred = True

    def _learn(self, call: CallState, event: CallEnded) -> None:
        memory = self.memory
        if event.untrusted and not memory.tainted_by:
            memory.tainted_by = event.tool
        if event.links:
            memory.vouched.update(event.links)
        if event.size:
            memory.note_long_result(event.call_id, event.run_id, replacing=True)
        if event.loaded:
            others = [name for name in memory.loaded if name not in event.loaded]
            memory.loaded = [*others, *event.loaded][-_TOOLS_KEPT_LOADED:]
        if event.outcome in ("unknown", "confirmed"):
            self._doubt(call)
        elif event.outcome in ("ok", "duplicate") and memory.uncertain and call.started:
            memory.settle(call.started.key)
        elif event.outcome == "denied" and call.decision and call.decision.verdict == "deny":
            memory.denied.add(fingerprint(event.tool, event.arguments))

    def _doubt(self, call: CallState) -> None:
        if (intent := call.started) and call.may_have_happened:
            self.memory.uncertain[fingerprint(intent.tool, intent.arguments)] = intent.key
            if intent.worker:
                told = call.result.worker if call.result else None
                self.memory.workers[intent.key] = intent.worker if told is None else told
