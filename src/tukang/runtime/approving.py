"""Puts a question to the `approver=` function."""

import asyncio
import copy
import inspect
from collections.abc import Sequence

from msgspec.structs import replace

from tukang.confidential import log_failure
from tukang.core.calls import CallState
from tukang.core.decision import Decision
from tukang.core.masking import masked
from tukang.errors import UsageError
from tukang.events import Decided, Pending
from tukang.runtime.answers import decided, edit_problem
from tukang.runtime.host import Drives
from tukang.runtime.ordering import first_failure
from tukang.runtime.setup import Approver
from tukang.support.threads import in_thread

_MOST_EDITS = 10
_LISTEN_SECONDS = 0.25


async def ask_approver(driver: Drives, call: CallState, earlier: Sequence[CallState]) -> None:
    """Records its answer, if it has one and nobody else has decided meanwhile."""
    session, approver, question = driver.session, driver.setup.approver, call.waiting
    if approver is None or question is None or question.reason == "input":
        return
    await session.log.commit()
    asking = asyncio.create_task(_in_turn(driver, approver, call, earlier))
    try:
        while call.waiting and not (await asyncio.wait([asking], timeout=_LISTEN_SECONDS))[0]:
            await session.listen()
    except BaseException:
        asking.cancel()
        raise
    if asking.done():
        asking.result()
    elif inspect.iscoroutinefunction(approver):  # A thread cannot be stopped, so it keeps its turn.
        asking.cancel()


async def _in_turn(driver: Drives, approver: Approver, call: CallState, earlier: Sequence[CallState]) -> None:
    async with driver.session.reviewer:
        is_moot = first_failure(earlier) or any(
            each.decision and each.decision.verdict == "deny" for each in earlier
        )
        if is_moot or not call.waiting:
            return
        try:
            event = await _answer(driver, approver, call, call.waiting)
        except Exception as error:
            log_failure("The approver gave no usable answer, so the call stays pending.", error)
            return
        while event and call.waiting and not await driver.session.offer(event):
            pass


async def _answer(driver: Drives, approver: Approver, call: CallState, question: Pending) -> Decided | None:
    """An approver whose edit is refused is told why, until it repeats itself."""
    refused: list[str] = []
    while True:
        given = masked(replace(question, problem=refused[-1]) if refused else question)
        shown = copy.deepcopy(given)  # The approver cannot alter the record.
        is_async = inspect.iscoroutinefunction(approver)
        answer = approver(shown) if is_async else await in_thread(approver, shown)
        decision = _decision(question, await answer if inspect.isawaitable(answer) else answer)
        if shown != given and decision and decision.verdict == "approve" and decision.edit is None:
            raise UsageError("The approver changed the arguments in place. Return them, as an edit.")
        if decision is None:
            return None
        event = decided(driver.session.state.started, question, decision, "approver")
        if not (problem := await edit_problem(call, event, driver)):
            return event
        if problem in refused or len(refused) == _MOST_EDITS:
            raise UsageError(f"The approver's edit is refused. {problem}")
        refused.append(problem)


def _decision(question: Pending, answer: object) -> Decision | None:
    if answer is None or isinstance(answer, Decision):
        return answer
    if answer is False:
        return Decision("deny")
    if answer is not True and not isinstance(answer, dict):
        raise UsageError(
            f"An approver returns True, False, a dict of arguments, a Decision or None, not {answer!r}."
        )
    if answer == {} and question.arguments:
        raise UsageError(
            'An empty dict is no yes. To clear the arguments, return Decision("approve", edit={}).'
        )
    if question.reason == "unknown_outcome":
        return None  # A plain yes may come from one who never looked at the reason, and would send it twice.
    return Decision("approve", edit=answer if isinstance(answer, dict) else None)
