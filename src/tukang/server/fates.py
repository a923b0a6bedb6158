"""What became of a question: who decided it, and how its call went on."""

import time
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from tukang.core.calls import CallState, fingerprint
from tukang.core.gate import allows_self_approval
from tukang.core.masking import masked
from tukang.core.state import State
from tukang.events import CallEnded, CallStarted, Decided, Pending, Stored, Verdict
from tukang.server.tokens import Caller

Stage = Literal["waiting", "decided", "running", "asked_again", "ended", "cancelled", "failed"]
_VERDICTS: dict[str, list[Verdict]] = {
    "approval": ["approve", "deny"],
    "unknown_outcome": ["approve", "deny", "confirm"],
    "input": ["answer", "deny"],
}


class Waiting(Pending, frozen=True, kw_only=True, tag="pending"):
    principal: str | None
    prompt: str


class Attempt(Struct):
    run_id: str
    at: float
    key: str


class Fate(Struct, omit_defaults=True):
    """`verdicts` are those open to the caller now, and `barred` says why there are no more.

    `because` says why this question came back, or at the stage asked_again why `successor` did.
    `attempt` is the one that may have happened. `by` cancelled the run.
    """

    call: Waiting
    stage: Stage
    verdicts: list[Verdict]
    barred: str = ""
    because: str = ""
    decision: Decided | None = None
    result: CallEnded | None = None
    successor: str = ""
    attempt: Attempt | None = None
    by: str = ""


def as_waiting(question: Pending, principal: str | None, prompt: str) -> Waiting:
    return Waiting(**structs.asdict(question), principal=principal, prompt=prompt)


def fate_of(state: State, question_id: str, caller: Caller) -> Fate:
    question = state.questions[question_id]
    call, decision = state.calls[question.call_id], state.decisions.get(question_id)
    asked = [each for each in state.questions.values() if each.call_id == question.call_id]
    place = asked.index(question)
    started = masked(state.started)
    fate = Fate(as_waiting(masked(question), started.principal, started.prompt), "decided", [])
    fate.decision = decision and masked(decision)
    if question is not asked[-1]:
        fate.stage, fate.successor = "asked_again", asked[-1].id
        fate.because = _because(question, masked(asked[place + 1]))
        return fate
    fate.stage, fate.result = _stage(state, call), call.result and masked(call.result)
    fate.because = _because(asked[place - 1], masked(question)) if place else ""
    if state.is_being_cancelled or state.standing == "cancelled":
        fate.by = next(each.by for each in (state.steered, state.finished) if each)
    if call.started and call.result and call.result.outcome == "unknown":
        fate.attempt = Attempt(question.run_id, call.started.at, call.started.key)
    if fate.stage == "waiting":
        fate.verdicts, fate.barred = _open_to(caller, state, question)
    return fate


def _stage(state: State, call: CallState) -> Stage:
    if call.result:
        return "ended"
    if state.is_being_cancelled or state.standing == "cancelled":
        return "cancelled"
    if call.waiting:
        return "waiting"
    if state.standing == "failed":
        return "failed"
    return "decided" if call.phase == "decided" else "running"


def _open_to(caller: Caller, state: State, question: Pending) -> tuple[list[Verdict], str]:
    is_own = caller.name == state.started.principal
    if not (caller.has("review") or (question.reason == "input" and is_own and caller.has("start"))):
        return [], "Your token lacks the review role, so it cannot decide."
    if question.reason == "input":
        if question.expires is not None and time.time() >= question.expires:
            return [], "Its deadline has passed."
    elif is_own and not allows_self_approval(state.started, question):
        return ["deny"], "You started this run, so the policy needs someone else to approve."
    return _VERDICTS[question.reason], ""


def _because(old: Pending, new: Pending) -> str:
    if new.problem:
        return f"The edit was refused. {new.problem}"
    if new.reason == "input":
        return "The tool ran, and asks for a value."
    if new.reason == "unknown_outcome" and (old.reason, old.holder) != (new.reason, new.holder):
        return "It was started, and its outcome is unknown."
    causes = (
        (old.expires is not None and new.at >= old.expires, "The approval had expired."),
        (old.definition != new.definition, "The tool has changed since it was asked about."),
        (old.arguments != new.arguments, "Its arguments are no longer those that were asked about."),
        (old.resolved != new.resolved, "What it refers to has changed since it was asked about."),
        (old.state != new.state, "What it would change has changed since it was asked about."),
        (not set(new.over) <= set(old.over), f"It would now pass a limit: {', '.join(new.over)}."),
        (new.reason == "unknown_outcome", "It was started again, and its outcome is unknown."),
    )
    return next((words for holds, words in causes if holds), "The earlier decision no longer covers it.")


def attempt_in_doubt(question: Pending, state: State, events: Iterable[Stored]) -> Attempt | None:
    """The latest start of this call, or of the same one before it. `events` may be those of other runs."""
    mark = fingerprint(question.tool, question.arguments)
    own = state.calls[question.call_id].started
    starts = [
        each
        for each in events
        if isinstance(each, CallStarted)
        and each.at <= question.at
        and (
            (own and each.key == own.key)
            or (question.once and each.once == question.once)
            or fingerprint(each.tool, each.arguments) == mark
        )
    ]
    last = max(starts, key=lambda each: each.at, default=None)
    return Attempt(last.run_id, last.at, last.key) if last else None
