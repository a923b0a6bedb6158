"""What becomes of a valid call that no rule denies: it starts, waits or ends. A function of facts alone."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.refusals import DENIED_HINT, UNKNOWN_HINT, confirmed, facts_of, refusal, told
from tukang.events import CallEnded, CallStarted, Pending, Started


class Facts(Struct):
    intent: CallStarted
    """The call as the policy saw it, with its ruling."""
    is_repeatable: bool
    was_denied: bool
    """A person denied the same call earlier in the conversation."""
    is_dry_run: bool
    holder: str = ""
    """The attempt in doubt that holds its business key."""
    over: tuple[str, ...] = ()
    """The limits that it would pass, and that a person may waive."""

    @property
    def is_in_doubt(self) -> bool:
        """This call, or the same one before it, may have happened, and is not safe to repeat."""
        return self.intent.in_doubt and not self.is_repeatable

    def need_a_person(self, call: CallState) -> bool:
        return (
            self.is_in_doubt
            or self.intent.effect == "ask"
            or bool(self.was_denied or self.over or call.question)
        )


class Binding(Struct):
    """What an approval is bound to, besides the arguments. It is looked up only if a person is needed."""

    definition: str
    parameters: dict[str, Any]
    state: str | None
    state_as_asked: str | None
    """After an edit: the state of what the unedited call would change."""
    now: float
    new_id: str
    new_deadline: float | None
    path: tuple[str, ...]
    self_approval: bool


def rehearsal(call: CallState, facts: Facts) -> CallEnded | None:
    """The result of a call that a dry run must not make."""
    intent = facts.intent
    if not facts.is_dry_run or (intent.risk == "low" and intent.effect != "ask"):
        return None
    if call.may_have_happened:
        return refusal(call, "dry_run", "This is a dry run.", **facts_of(intent))
    would = "have asked a person, and run if approved" if intent.effect == "ask" or facts.over else "have run"
    message = (
        f"Dry run: nothing was done. This call is valid and would {would}. Go on, and say so in the answer."
    )
    return CallEnded(outcome="dry_run", content=told("dry_run", message), **facts_of(intent))


def authorise(call: CallState, facts: Facts, bound: Binding) -> CallStarted | Pending:
    """For a call that needs a person: its intent if it has their approval, else the question."""
    if call.decision and _is_approved(call, facts, bound):
        return replace(facts.intent, approval=call.decision.id)
    if call.waiting and _still_describes(call.waiting, facts, bound, facts.intent, bound.state):
        return call.waiting
    rule = facts.intent.rule
    if facts.is_in_doubt:
        rule = "once only: this call was started before, and may have taken effect"
    elif facts.over:
        rule = f"over {facts.over[0]}"
    elif facts.was_denied and facts.intent.effect != "ask":
        rule = "a person denied the same call earlier"
    elif call.question and rule.startswith("default:"):
        rule = call.question.rule
    return Pending(
        **facts_of(facts.intent, rule),
        id=bound.new_id,
        reason="unknown_outcome" if facts.is_in_doubt else "approval",
        definition=bound.definition,
        expires=bound.new_deadline,
        state=bound.state,
        parameters=bound.parameters,
        path=bound.path,
        self_approval=bound.self_approval,
        holder=facts.holder,
        over=facts.over,
    )


def _is_approved(call: CallState, facts: Facts, bound: Binding) -> bool:
    assert call.decision and call.question
    if (used := call.started) and used.approval == call.decision.id:
        if facts.is_in_doubt:
            return False
        if call.phase == "suspended" and not facts.over:  # It goes on with what was approved, however late.
            return (call.question.definition, used.resolved) == (bound.definition, facts.intent.resolved)
    if call.decision.edit is not None:  # The reviewer wrote these arguments, so they need not match.
        return _still_describes(call.question, facts, bound, call.question, bound.state_as_asked)
    return _still_describes(call.question, facts, bound, facts.intent, bound.state)


def _still_describes(
    question: Pending, facts: Facts, bound: Binding, seen: CallStarted | Pending, state: str | None
) -> bool:
    return (
        (question.definition, question.arguments) == (bound.definition, seen.arguments)
        and (question.resolved, question.state) == (seen.resolved, state)
        and (not facts.is_in_doubt or (question.reason, question.holder) == ("unknown_outcome", facts.holder))
        and set(facts.over) <= set(question.over)
        and (question.expires is None or bound.now < question.expires)
    )


def answered(call: CallState, now: float) -> CallEnded | Pending | None:
    """The fate of a call that only an answer decides, and that is not checked again."""
    question, decision = call.question, call.decision
    if question is None or (question.reason != "input" and (not decision or decision.verdict == "approve")):
        return None
    facts = facts_of(question)
    if decision is None:
        if question.expires is None or now < question.expires:
            return question
        return refusal(call, "error", "Its deadline has passed.", "Tell the user.", **facts)
    note = f" Their words: {decision.reason}" if decision.reason else ""
    facts["rule"] = f"{decision.verdict} by {decision.by}"
    if decision.verdict == "answer":
        is_text = decision.written.startswith('"')
        content = msgspec.json.decode(decision.written) if is_text else decision.written
        return CallEnded(outcome="ok", content=content, is_json=not is_text, **facts)
    if decision.verdict == "confirm":
        return confirmed(decision, facts)
    if question.reason == "unknown_outcome":
        message = f"Its outcome is unknown, and a person chose not to run it again.{note}"
        return refusal(call, "unknown", message, UNKNOWN_HINT, **facts)
    words = "A person declined to give one." if question.reason == "input" else "A person denied this call."
    return refusal(call, "denied", words + note, DENIED_HINT, **facts)


def allows_self_approval(run: Started, question: Pending) -> bool:
    """Both the run's policy and that of the agent which asks must."""
    return run.self_approval and question.self_approval
