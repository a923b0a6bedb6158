from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

from tukang.core.effects import Effect, effects
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.core.status import Status, status_of
from tukang.errors import RunError
from tukang.events import Pending, Stored
from tukang.journal import Journal
from tukang.journal.base import no_such_run
from tukang.messages import Message, Usage
from tukang.runtime.cost import Meter
from tukang.runtime.folding import read_state
from tukang.tools.answers import AnswerType


class Run[Output = str]:
    """A run as it stood when it was read, or when it last stopped."""

    def __init__(self, state: State, answer: AnswerType | None = None, has_owner: bool = False) -> None:
        self._answer, self._finished, self._secrets = answer, state.finished, state.secrets
        self._legacy, self._has_open_calls = state.legacy(), bool(state.open)
        self.id: str = state.started.run_id
        self.events: Sequence[Stored] = list(map(masked, state.events) if state.secrets else state.events)
        self.usage: Usage = state.spent[""].usage
        self.pending: list[Pending] = [masked(question) for question in state.pending]
        self.limit: str | None = state.dialogue.limit or None
        """The limit or budget that made the model answer early, if one did."""
        self.status: Status = status_of(state.standing, has_owner)
        self.error: str | None = state.finished.error if state.finished and self.status == "failed" else None

    @property
    def cost(self) -> Decimal | None:
        """In US dollars at list prices, or None if a model's price is not known."""
        return Meter().total(self.events)

    @property
    def effects(self) -> list[Effect]:
        """What was really changed, refused or left unknown, from the journal and not from the answer."""
        return effects(State(self.events).calls)

    @cached_property
    def output(self) -> Output:
        """The answer. Unless the run is done, this raises an error that says why there is none."""
        if self._finished and self.status == "done":
            text = self._finished.output
            return cast(Output, self._answer.read(text) if self._answer else text)
        waiting = ", ".join(f"{each.tool} ({each.reason}, id {each.id})" for each in self.pending)
        cause = self.error or (f"It waits for a decision on {waiting}." if waiting else "It can be resumed.")
        error = RunError(f"Run {self.id} has no output: its status is {self.status}. {cause}")
        error.run = self
        raise error

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation, in which every call has a result, even one that is still open."""
        return self._legacy.history

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status}>"


async def as_it_stands(journal: Journal, state: State) -> Run[Any]:
    """For a run that somebody else may be working on."""
    if state.standing != "running":
        return Run(state)
    run_id = state.started.run_id
    # An owner that has just left has written the end first.
    return Run(
        state, None, await journal.has_owner(run_id) or bool(await journal.read(run_id, len(state.events)))
    )


async def load(journal: Journal, run_id: str) -> Run[Any]:
    if not (state := await read_state(journal, run_id)).events:
        raise no_such_run(run_id)
    return await as_it_stands(journal, state)
