"""A run's state: a fold of its events. The gate knows nothing of a run that is not here."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tukang.core.calls import CallEvent, CallState, Terms, fingerprint
from tukang.core.dialogue import Dialogue
from tukang.core.refusals import interrupted, still_open
from tukang.core.spending import Spent
from tukang.core.status import Standing, standing_after
from tukang.events import (
    Briefed,
    CallEnded,
    Compacted,
    Consulted,
    Decided,
    Delegated,
    Erased,
    Finished,
    Heard,
    Joined,
    Memory,
    Notice,
    OpenCall,
    Pending,
    Replied,
    Resumed,
    Started,
    Steered,
    Stored,
)
from tukang.messages import Assistant, Call, Message, User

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
        """`inherited` is for a run that rests on another."""
        self.events: list[Stored] = []
        self.started = _NOT_STARTED
        self.given = self.inherited = inherited or Legacy()
        """For the event that refers to it, and as the latest event has it."""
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
        self.dialogues: dict[str, Dialogue] = {}
        """Those of sub-agents, by the call that began each."""
        self.spent = {"": Spent()}
        """By the whole run, and under each sub-agent's call."""
        self.is_erased = self.has_joined = False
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

    def path_to(self, call: CallState) -> list[str]:
        """The names of the hand-offs and tools that lead to the call, and its own."""
        above = self.path_to(self.calls[call.terms.parent]) if call.terms.parent else []
        return [*above, *call.terms.agent, call.call.name]

    def thread_of(self, call_id: str) -> str:
        """The innermost sub-agent's call that is this call or is above it, or "" if none is."""
        while call_id and call_id not in self.dialogues:
            call_id = self.calls[call_id].terms.parent
        return call_id

    def legacy(self) -> Legacy:
        """In a conversation, open calls outlive their turn."""
        memory, depth = self.memory.copy(), self.inherited.depth + 1
        if not self.has_joined:
            return Legacy(self.dialogue.history(interrupted), memory, depth)
        for call_id, call in self.open.items():
            memory.open_calls[call_id] = OpenCall(self.started.run_id, call.fingerprints())
        return Legacy(self.dialogue.history(still_open), memory, depth)

    def apply(self, event: Stored) -> None:
        match event.type:
            case "call" | "result" | "pending" | "decision" | "suspended" | "kept":
                self._moved(self.calls[event.call_id], event)
            case "reply" | "consulted" | "compacted" | "notice" | "heard" | "delegated" | "briefed":
                self._said(event)
            case "requested":
                facts = (self.memory.tainted_by, event.dry_run, event.stop, "auto", event.key, event.undoes)
                self._requested(event.calls, Terms(event.origin, event.parent, *facts))
                if event.undoes:
                    self.calls[event.undoes].undo = event.calls[0].id
            case "recalled":
                self.memory.absorb(event.memory)
            case _:
                self._steered(event)
        self.events.append(event)
        self.standing = standing_after(event, self.standing)
        if event.secrets:
            self.secrets = tuple(dict.fromkeys(self.secrets + event.secrets))

    def _steered(self, event: Started | Joined | Finished | Resumed | Steered | Erased) -> None:
        """The events about the run as a whole."""
        match event:
            case Started():
                self.started = event
                self._inherit(event)
                self._begin()
            case Joined():
                self._joined(event)
            case Finished():
                self.finished = event
                self.steered = None if event.status in ("done", "cancelled") else self.steered
            case Resumed():
                self._resumed()
            case Steered():
                self.steered = event
                self.undoing = event if event.action == "undo" else self.undoing
            case Erased():
                self.is_erased, self.dialogue.messages = True, []

    def _said(self, event: Replied | Consulted | Compacted | Notice | Heard | Delegated | Briefed) -> None:
        """The events of a model's dialogue: the run's own, or a sub-agent's."""
        dialogue = self.dialogues.get(event.parent, self.dialogue)
        match event:
            case Replied():
                message, choice, agent = event.message, dialogue.tool_choice, dialogue.agent
                self.memory.tainted_by = taint = self.memory.tainted_by or message.tainted_by
                terms = Terms("model", event.parent, taint, False, message.stop, choice, agent=agent)
                dialogue.replied(message, self._requested(message.calls, terms))
                self._spend(event)
            case Consulted():
                self._spend(event)
            case Compacted():
                dialogue.compacted(event)
                for call_id in event.shortened:
                    self.memory.note_long_result(call_id, event.run_id)
            case Notice():
                dialogue.noticed(event)
            case Heard():
                dialogue.heard(event.text)
                self.memory.absorb(event.memory or Memory())
                for call_id in event.ended:
                    self.memory.open_calls.pop(call_id, None)
            case Delegated():
                self.dialogues[event.parent] = Dialogue.begin((), User(event.prompt), event.output)
                self.spent[event.parent] = Spent()
            case Briefed():
                dialogue.agent, dialogue.instructions = event.agent, event.instructions
                dialogue.is_briefed, dialogue.handing_to = True, ""
                self.memory.agent = self.dialogue.agent

    def _inherit(self, event: Started | Joined) -> None:
        self.inherited = self.given if event.rests_on else Legacy(event.history, event.memory)
        history, memory = self.inherited.history, self.inherited.memory
        self.call_ids.update(
            call.id for each in history if isinstance(each, Assistant) for call in each.calls
        )
        if memory:
            self.memory = memory.copy()
            self.call_ids.update(memory.long_results, memory.open_calls)  # These outlive a summary.

    def _begin(self) -> None:
        started, memory = self.started, self.memory
        is_relayed = bool(started.tainted_by or started.by_tool)
        request = User(started.prompt, started.images, started.documents, is_relayed)
        self.dialogue = dialogue = Dialogue.begin(self.inherited.history, request, started.output)
        dialogue.tool_choice, dialogue.instructions = started.tool_choice, started.instructions
        dialogue.agent = memory.agent
        if started.tainted_by:
            memory.tainted_by = memory.tainted_by or started.tainted_by
        elif started.prompt and not started.by_tool:
            memory.note_prompt(started.prompt)
        if started.documents:  # Whoever attached it need not have written it.
            memory.tainted_by = memory.tainted_by or "a document"

    def _joined(self, event: Joined) -> None:
        """Only the last of these is given its legacy. Of the others, only the taint and the agent matter."""
        dialogue, is_first, self.has_joined = self.dialogue, not self.has_joined, True
        if not event.after:
            return
        self._inherit(event)
        self.memory.tainted_by, self.memory.agent = event.tainted_by, event.agent
        if is_first:
            self._begin()
            return
        dialogue.messages, dialogue.reply, dialogue.is_detached = list(self.inherited.history), None, True
        if dialogue.agent != self.memory.agent:
            dialogue.agent, dialogue.is_briefed, dialogue.handing_to = self.memory.agent, False, ""

    def _resumed(self) -> None:
        if self.finished and self.finished.status == "failed":
            self.dialogue.try_again()
        if not self.is_being_cancelled:
            self.steered = None
        self.finished = None

    def _requested(self, calls: Sequence[Call], terms: Terms) -> list[CallState]:
        if terms.parent and self.calls[terms.parent].terms.dry_run:
            terms = replace(terms, dry_run=True)
        new = [CallState(call, terms, position) for position, call in enumerate(calls)]
        for each in new:
            self.calls[each.call.id] = self.open[each.call.id] = each
            self.call_ids.add(each.call.id)
            if terms.parent:
                self.calls[terms.parent].children.append(each.call.id)
        return new

    def _spend(self, event: Replied | Consulted | CallEnded) -> None:
        for account in self._accounts(event.parent):
            account.add(event)

    def _accounts(self, parent: str) -> list[Spent]:
        """The run's, and that of each sub-agent on the way to the call."""
        own = [self.spent[parent]] if parent in self.spent else []
        return own + self._accounts(self.calls[parent].terms.parent) if parent else own

    def _moved(self, call: CallState, event: CallEvent) -> None:
        attempts = call.attempts
        call.apply(event)
        for account in self._accounts(call.terms.parent) if call.attempts > attempts else ():
            account.starts += 1
        if event.type == "result":
            del self.open[event.call_id]
            self._spend(event)
            self._learn(call, event)
            self._stir(call)
            if call.terms.origin == "model":
                self.dialogues.get(call.terms.parent, self.dialogue).answered()
        elif event.type == "pending":
            self.questions[event.id] = event
            self._doubt(call)
        elif event.type == "decision" and not event.finding:
            self.decisions[event.id] = event
        elif event.type == "decision" and event.verdict == "approve":
            self.memory.settle(event.finding)
        elif event.type == "call" and event.approval and self.memory.denied:
            self.memory.denied.discard(fingerprint(event.tool, event.arguments))

    def _stir(self, call: CallState) -> None:
        while call.terms.parent:
            call = self.calls[call.terms.parent]
            call.is_stirred = True

    def _learn(self, call: CallState, event: CallEnded) -> None:
        memory = self.memory
        if event.untrusted and not memory.tainted_by:
            memory.tainted_by = event.tool
        memory.note_found(event.found)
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
