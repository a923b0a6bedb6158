"""What a call is held to from above: the budgets of its run and agents, and its parents' timeouts."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from tukang.core.calls import CallState
from tukang.core.limits import Limits
from tukang.core.refusals import facts_of, refusal
from tukang.events import CallEnded, CallStarted, Pending
from tukang.runtime.session import Session

Budgets = tuple[tuple[Limits, str], ...]
"""The limits in force, each with the sub-agent's call whose spending it bounds, or "" for the run's."""

_LOOK_SECONDS = 0.01
_timed_out: set[int] = set()
"""The calls, by identity, that wait only for their children to stop."""


def out_of_calls(session: Session, limits: Limits, thread: str, call: CallState) -> str:
    """The budget of calls, if it has none left for this one."""
    is_spent = limits.calls and session.state.spent[thread].starts + session.reserving >= limits.calls
    return f"the budget of {limits.calls} calls" if is_spent and not (call.children or call.is_midway) else ""


def over_budget(call: CallState, seen: CallStarted | Pending, budget: str) -> CallEnded:
    return refusal(call, "denied", f"Not run: {budget} is used up.", "Answer now.", **facts_of(seen, budget))


def too_late(
    session: Session, budgets: Budgets, call: CallState, seen: CallStarted | Pending
) -> CallEnded | None:
    """The result of a child that has no time left to start in."""
    state, above = session.state, call
    while _timed_out and above.terms.parent:
        if id(above := state.calls[above.terms.parent]) in _timed_out:
            return refusal(call, "interrupted", f"Not run: {above.call.name} timed out.", **facts_of(seen))
    if call.terms.origin == "script" and call.phase == "requested":  # A model is stopped between its steps.
        for limits, thread in budgets:
            if limits.seconds and state.spent[thread].seconds >= limits.seconds:
                return over_budget(call, seen, f"the budget of {limits.seconds:g} seconds")
    return None


@asynccontextmanager
async def winding_down(
    session: Session, call: CallState, children: Collection[asyncio.Task[Any]]
) -> AsyncIterator[None]:
    """Nothing more starts under the call. The block begins once no change is in flight there."""

    def is_changing(each: CallState) -> bool:
        is_an_agent = each.call.id in session.state.dialogues  # It changes things only by its own calls.
        return each.phase == "started" and each.may_have_happened and not is_an_agent

    _timed_out.add(id(call))
    try:
        while not all(task.done() for task in children) and (
            session.reserving or any(map(is_changing, session.state.tree(call)[1:]))
        ):
            await asyncio.wait(children, timeout=_LOOK_SECONDS)
        yield
    finally:
        _timed_out.discard(id(call))
