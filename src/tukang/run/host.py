import time
from collections.abc import Iterator
from typing import Any

from tukang.errors import ModelError, ToolError
from tukang.events import CallEnded, Consulted
from tukang.messages import Request, Result, Results, User
from tukang.models.base import Model
from tukang.policy import Subject
from tukang.run.session import Session
from tukang.run.setup import Setup
from tukang.tools.encoding import well_formed


class RunHost:
    """What tools reach through `Context.host`."""

    def __init__(self, setup: Setup, session: Session, model: Model | None) -> None:
        self._setup, self._session, self._state, self._model = setup, session, session.state, model

    @property
    def context_tokens(self) -> int | None:
        return getattr(self._model, "context_tokens", None)

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        if self._model is None:
            raise ToolError("This tool needs a model, and a Toolbox has none.", "Do it yourself.")
        budget = self._setup.limits.tokens
        if budget and self._state.usage.total_tokens >= budget:
            raise ToolError(f"The budget of {budget} tokens is used up.", "Answer now.")
        began = time.monotonic()
        reply = await self._model.reply(Request([User(prompt)], instructions))
        self._session.record(Consulted(reply.usage, round(time.monotonic() - began, 6)))
        if reply.message.stop != "end" or not reply.message.text.strip():
            raise ModelError("The model's answer was empty, refused or cut off.", "bad_reply")
        return well_formed(reply.message.text)

    async def earlier_result(self, reference: str) -> str:
        for result in self._results_newest_first():
            if reference == result.call_id or (reference in (result.name, "") and not result.is_error):
                reference = result.call_id
                if reference not in self._state.memory.long_results:
                    return result.content
                break
        holder = self._state.memory.long_results.get(reference)
        own = holder in (None, self._session.run_id)
        for event in self._state.events if own else await self._session.journal.read(holder or ""):
            if isinstance(event, CallEnded) and event.call_id == reference and event.full:
                return event.full
        raise ToolError(f"No result {reference[:80]!r} is kept.", "Check the id, or make the call again.")

    def _results_newest_first(self) -> Iterator[Result]:
        yield from (
            event.for_model() for event in reversed(self._state.events) if isinstance(event, CallEnded)
        )
        for message in reversed(self._state.started.history):
            yield from reversed(message.results) if isinstance(message, Results) else ()

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        who, known = self._state.started, self._setup.tools.get(tool)
        risk, outward = (known.risk, known.outward and not vouched) if known else ("low", False)
        subject = Subject(tool, risk, arguments, outward, self._state.taint_seen, who.principal, who.roles)
        return self._setup.policy.decide(subject).effect == "allow"
