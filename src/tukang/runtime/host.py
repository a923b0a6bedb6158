import time
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from tukang.errors import ModelError, ToolError
from tukang.events import CallEnded, Consulted, Started, Stored
from tukang.messages import Request, Result, Results, User
from tukang.models.base import Model, spec_of
from tukang.policy.provenance import extras
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed


class RunHost:
    """What tools reach through `Context.host`."""

    def __init__(self, setup: Setup, session: Session, model: Model | None) -> None:
        self._setup, self._session, self._state, self._model = setup, session, session.state, model

    @property
    def context_tokens(self) -> int | None:
        return self._setup.limits.context_tokens or getattr(self._model, "context_tokens", None)

    async def ask_model(self, prompt: str, instructions: str = "") -> str:
        if self._model is None:
            raise ToolError("This tool needs a model, and a Toolbox has none.", "Do it yourself.")
        budget = self._setup.limits.tokens
        if budget and self._state.usage.total_tokens >= budget:
            raise ToolError(f"The budget of {budget} tokens is used up.", "Answer now.")
        began = time.monotonic()
        reply = await self._model.reply(Request([User(prompt)], instructions))
        seconds = round(time.monotonic() - began, 6)
        self._session.record(Consulted(reply.usage, seconds, reply.model or spec_of(self._model)))
        if reply.message.stop != "end" or not reply.message.text.strip():
            raise ModelError("The model's answer was empty, refused or cut off.", "bad_reply")
        return well_formed(reply.message.text)

    async def earlier_result(self, reference: str) -> str:
        events: Sequence[Stored] = self._state.events
        named = (r.call_id for r in _results(events) if reference in (r.name, "") and not r.is_error)
        call_id = reference if reference in self._state.call_ids else next(named, reference)
        holder = self._state.memory.long_results.get(call_id, self._session.run_id)
        if holder != self._session.run_id:
            events = await self._session.journal.read(holder)
        for result in _results(events):
            if result.call_id == call_id:
                return result.content
        raise ToolError(f"No result {reference[:80]!r} is kept.", "Check the id, or make the call again.")

    def permits(self, tool: str, arguments: dict[str, Any], *, vouched: bool = False) -> bool:
        known = self._setup.tools.get(tool)
        risk, outward = (known.risk, known.outward and not vouched) if known else ("low", False)
        added = extras(known.parameters, arguments) if known and (outward or risk != "low") else ()
        subject = self._state.subject(tool, risk, arguments, outward, added)
        return self._setup.policy.decide(subject).effect == "allow"


def _results(events: Sequence[Stored]) -> Iterator[Result]:
    """A run's results at their fullest, newest first, and then those that it inherited."""
    for event in reversed(events):
        if isinstance(event, CallEnded):
            yield replace(event.for_model(), content=event.full or event.content)
        for message in reversed(event.history) if isinstance(event, Started) else ():
            yield from reversed(message.results) if isinstance(message, Results) else ()
