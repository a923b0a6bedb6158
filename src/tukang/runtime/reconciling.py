"""Asks a tool's `reconcile=` what became of an attempt, before a person is asked."""

import asyncio
import time

from msgspec import Struct
from msgspec.structs import replace

from tukang.confidential import log_failure, scrub
from tukang.core.calls import CallState, fingerprint
from tukang.core.claims import Claim, Reservation
from tukang.core.decision import Decision
from tukang.core.masking import masker
from tukang.events import CallEnded, Decided
from tukang.runtime import workers
from tukang.runtime.checks import Cleared
from tukang.runtime.session import Session
from tukang.support.argument_text import excerpt, well_formed
from tukang.support.threads import awaited, in_thread

_POLL_SECONDS = 0.02


class Doubt(Struct, frozen=True):
    """An attempt whose outcome is not known."""

    run_id: str
    worker: str
    holder: str = ""
    is_foreign: bool = False
    """It was made for another principal, so what is said of it is not shown."""


async def reconcile(session: Session, call: CallState, cleared: Cleared, doubt: Doubt) -> Decided | None:
    """Records the finding, unless it cannot tell, raises or hangs, or the attempt may be running."""
    tool, intent = cleared.tool, cleared.facts.intent
    if not (tool.reconcile and await _has_stopped(doubt.worker, intent.key, cleared.timeout)):
        return None
    await asyncio.sleep(tool.reconcile_after)  # A request that was on its way has time to land.
    context = replace(cleared.context, kept=await _kept(session, doubt.run_id, intent.key))
    try:
        answer = await awaited(in_thread(tool.reconcile, dict(cleared.subject), context), cleared.timeout)
        if answer is not None and not (isinstance(answer, Decision) and answer.edit is None):
            raise TypeError(f'Return Decision("confirm"), Decision("approve") or None, not {answer!r:.80}.')
    except Exception as error:
        log_failure(f"reconcile= of {tool.name} gave no answer.", error, masker(session.state.secrets))
        return None
    if answer is None or answer.verdict not in ("confirm", "approve"):
        return None
    reason = "" if doubt.is_foreign else excerpt(scrub(well_formed(answer.reason)), 1000)
    finding = Decided("", call.call.id, tool.name, answer.verdict, "reconcile", reason, parent=intent.parent)
    mark = fingerprint(tool.name, intent.arguments)
    finding = replace(finding, finding=intent.key, once=intent.once, holder=doubt.holder, fingerprint=mark)
    session.record(finding)
    return finding


async def unless_overtaken(session: Session, confirmation: CallEnded, holder: str) -> CallEnded:
    """If a later attempt has the key by now, the effect is that one's, to report and to undo."""
    if not confirmation.once:
        return confirmation
    probe = Claim(confirmation.once, "", "", 0, "unknown", "", "", "", "", None)
    now = (await session.journal.obstacles(Reservation("", claim=probe))).claim
    is_overtaken = now and now.attempt and now.holder != holder and now.state in ("running", "done")
    return replace(confirmation, outcome="duplicate") if is_overtaken else confirmation


async def _has_stopped(worker: str, key: str, patience: float) -> bool:
    deadline = time.monotonic() + patience + 10 * _POLL_SECONDS
    while workers.may_be_running(worker, key):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


async def _kept(session: Session, run_id: str, key: str) -> str | None:
    state = await session.state_of(run_id)
    attempts = [each for each in state.calls.values() if each.started and each.started.key == key]
    # Without a worker, it was made before the tool could reconcile, so that it kept nothing proves nothing.
    is_on_record = attempts and attempts[-1].started and attempts[-1].started.worker and not state.is_erased
    return attempts[-1].kept if is_on_record else None
