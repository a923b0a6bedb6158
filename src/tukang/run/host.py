from typing import Any

from tukang.errors import ToolError
from tukang.events import CallEnded
from tukang.messages import Results
from tukang.policy import Subject
from tukang.run.session import Session
from tukang.run.setup import Setup


class RunHost:
    """What tools reach through `Context.host`."""

    def __init__(self, setup: Setup, session: Session) -> None:
        self._setup, self._session, self._state = setup, session, session.state

    async def earlier_result(self, call_id: str) -> str:
        session, state = self._session, self._state
        holder = state.memory.long_results.get(call_id, session.run_id)
        events = state.events if holder == session.run_id else await session.journal.read(holder)
        for event in reversed(events):
            if isinstance(event, CallEnded) and event.call_id == call_id:
                return event.full or event.content
        for message in state.started.history if holder == session.run_id else ():
            for result in message.results if isinstance(message, Results) else ():
                if result.call_id == call_id:
                    return result.content
        raise ToolError(f"No result with the id {call_id[:80]!r} is kept.", "Check the id, or call again.")

    def permits(self, tool: str, arguments: dict[str, Any]) -> bool:
        who, known = self._state.started, self._setup.tools.get(tool)
        risk, outward = (known.risk, known.outward) if known else ("low", False)
        subject = Subject(tool, risk, arguments, outward, self._state.taint_seen, who.principal, who.roles)
        return self._setup.policy.decide(subject).effect == "allow"
