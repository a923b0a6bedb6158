"""After an attempt that failed: tries it again if that is safe, or finds out what became of it."""

import asyncio
import random
import time

from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.claims import holder_of
from tukang.core.refusals import UNKNOWN_HINT, confirmed, facts_of, failure, message_of
from tukang.events import CallEnded, Suspended
from tukang.runtime import workers
from tukang.runtime.checks import Cleared
from tukang.runtime.reconciling import Doubt, reconcile
from tukang.runtime.session import Session

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0


async def recover(
    session: Session, call: CallState, cleared: Cleared, ending: CallEnded, may_pass: bool, may_rerun: bool
) -> None:
    """Records the call's result, unless it is to run again. `may_pass` says that the fault need not last."""
    if may_pass and (retry := _retry(call, cleared, ending)):
        session.record(retry)
        return
    if ending.outcome == "error" and call.suspended and call.suspended.in_doubt:
        message = f"{message_of(ending)} An earlier try may have taken effect."
        ending = replace(ending, outcome="unknown", content=failure(message, UNKNOWN_HINT))
    intent, finding = cleared.facts.intent, None
    doubt = Doubt(session.run_id, workers.STOPPED, holder_of(session.run_id, call.call.id, call.attempts))
    try:
        finding = await reconcile(session, call, cleared, doubt) if ending.outcome == "unknown" else None
    except asyncio.CancelledError:
        session.record(ending)
        raise
    if finding is None:
        has_stopped = ending.worker and not workers.is_running_here(intent.key)
        session.record(replace(ending, worker=workers.STOPPED) if has_stopped else ending)
    elif finding.verdict == "confirm":
        session.record(replace(confirmed(finding, facts_of(intent)), seconds=ending.seconds))
    elif not may_rerun:
        message = message_of(ending).partition(" Its outcome is unknown")[0]
        content = failure(f"{message} It did not take effect.", "Try another way, or tell the user.")
        session.record(replace(ending, outcome="error", content=content, worker=None))


def _retry(call: CallState, cleared: Cleared, ending: CallEnded) -> Suspended | None:
    tool, intent = cleared.tool, cleared.facts.intent
    is_safe = tool.repeatable or (ending.outcome == "error" and not intent.in_doubt)
    would_overlap = tool.risk != "low" and not tool.is_async and workers.is_running_here(intent.key)
    if call.retries >= tool.retries or not is_safe or would_overlap:
        return None
    pause = min(_FIRST_PAUSE * 2 ** min(call.retries, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)
    return Suspended(
        call_id=call.call.id,
        tool=tool.name,
        parent=intent.parent,
        on="time",
        until=time.time() + pause,
        problem=message_of(ending),
        in_doubt=tool.risk != "low" and (ending.outcome == "unknown" or intent.in_doubt),
        worker=ending.worker,
    )
