from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import cast

from tukang.core.effects import Effect, effects
from tukang.core.gate import interrupted
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.errors import RunError
from tukang.events import Pending, Status, Stored
from tukang.messages import Message, Results, Usage
from tukang.runtime.cost import Meter
from tukang.tools.answers import AnswerType


class Run[Output = str]:
    """A run as it stood when it last stopped."""

    def __init__(self, state: State, answer: AnswerType | None = None) -> None:
        self._state, self._answer = state, answer
        self.id: str = state.started.run_id
        self.events: Sequence[Stored] = state.events
        if state.secrets:
            self.events = [masked(event) for event in state.events]
        self.usage: Usage = state.usage
        self.pending: list[Pending] = [masked(question) for question in state.pending]
        self.limit: str | None = state.limit or None
        """The limit or budget that made the model answer early, if one did."""
        finished = state.finished
        self.status: Status = finished.status if finished else "failed"
        self.error: str | None = (finished.error or None) if finished else "It has not reached its end."

    @property
    def cost(self) -> Decimal | None:
        """In US dollars at list prices, or None if a model's price is not known."""
        return Meter().total(self.events)

    @property
    def effects(self) -> list[Effect]:
        """What was really changed, refused or left unknown, from the journal and not from the answer."""
        return effects(self.events)

    @cached_property
    def output(self) -> Output:
        if self._state.finished and self.status == "done":
            text = self._state.finished.output
            return cast(Output, self._answer.read(text) if self._answer else text)
        waiting = ", ".join(f"{each.tool} ({each.reason}, id {each.id})" for each in self.pending)
        cause = self.error or (f"It waits for a decision on {waiting}." if waiting else "It can be resumed.")
        error = RunError(f"Run {self.id} has no output: its status is {self.status}. {cause}")
        error.run = self
        raise error

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation, in which every call has a result, even one that is still open."""
        if not self._state.open:
            return tuple(self._state.messages)
        ended = (call.result or interrupted(call) for call in self._state.open.values())
        return (*self._state.messages, Results(tuple(each.for_model() for each in ended)))

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status}>"
