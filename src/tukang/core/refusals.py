"""The results of calls that do not run, in words for the model."""

from typing import Any

import msgspec

from tukang.confidential import scrub
from tukang.core.calls import CallState
from tukang.events import CallEnded, CallStarted, Decided, Outcome, Pending, Suspended
from tukang.support.argument_text import excerpt, well_formed

UNKNOWN_HINT = "Do not assume either way, and do not repeat it. Check if you can, or tell the user."
DENIED_HINT = "Do not try to get around this. Go on without it, and tell the user."
EDITED = "A reviewer changed the arguments."

_JUDGED = ("arguments", "resolved", "risk", "outward", "tainted_by", "effect", "rule", "extras", "once")
_FATES = {
    "unknown": "has an unknown outcome",
    "denied": "was denied",
    "error": "failed",
    "ok": "fell short",
    "waiting": "still waits",
}


def told(status: str, message: str, **more: str) -> str:
    texts = {name: well_formed(text) for name, text in {"message": message, **more}.items()}
    return msgspec.json.encode({"status": status, **texts}).decode()


def failure(message: str, hint: str = "") -> str:
    message, hint = (excerpt(scrub(str(text)), 4000) for text in (message, hint))
    return told("error", message, hint=hint)


def message_of(result: CallEnded) -> str:
    """The words of a `failure`."""
    return str(msgspec.json.decode(result.content)["message"])


def facts_of(event: CallStarted | Pending, rule: str = "") -> dict[str, Any]:
    """What the policy saw of a call, for the next event about it, which another rule may have caused."""
    facts = {name: getattr(event, name) for name in ("call_id", "tool", "parent", *_JUDGED)}
    return facts | {"rule": rule} if rule else facts


def refusal(call: CallState, outcome: Outcome, message: str, hint: str = "", **facts: Any) -> CallEnded:
    """A result for a call that does not run now. It never denies what an earlier start may have done."""
    if call.may_have_happened:
        outcome, hint = "unknown", UNKNOWN_HINT
        message = f"This call was started earlier and may have taken effect. It was not run again. {message}"
    elif call.awaits_input:
        outcome, facts["incomplete"] = "error", True
        message = f"This call ran, but no value came for it. {message}"
    elif call.answer:
        outcome, facts["incomplete"] = "error", True
        message = f"This call ran up to its question, and could not go on with the answer. {message}"
    facts = {"call_id": call.call.id, "tool": call.call.name, "parent": call.terms.parent} | facts
    return CallEnded(outcome=outcome, content=failure(message, hint), **facts)


def confirmed(decision: Decided, facts: dict[str, Any]) -> CallEnded:
    who = "A check" if decision.finding else "A person"
    note = (
        f" {'It says' if decision.finding else 'Their words'}: {decision.reason}" if decision.reason else ""
    )
    message = f"{who} confirmed that this call took effect. Its result is not known.{note}"
    facts["rule"] = f"confirm by {decision.by}"
    return CallEnded(outcome="confirmed", content=told("ok", message), **facts)


def interrupted(call: CallState) -> CallEnded:
    return refusal(call, "interrupted", "The run was interrupted before this call had a result.")


def still_open(call: CallState) -> CallEnded:
    """What a later turn's model sees in place of the result."""
    need = "It waits for a person."
    if call.may_have_happened:
        need = "It was cut off, and may have taken effect."
    elif call.awaits_input:
        need = "It has run, and waits for an answer."
    message = f"This call has no result yet. {need} You will be told when it has one. Do not send it again."
    return CallEnded(
        call_id=call.call.id, tool=call.call.name, outcome="ok", content=told("waiting", message)
    )


def put_off(intent: CallStarted) -> Suspended:
    """For a call whose intent is on record, but whose tool was never started."""
    return Suspended(
        call_id=intent.call_id, tool=intent.tool, parent=intent.parent, on="time", in_doubt=intent.in_doubt
    )


def skipped(call: CallState, earlier: CallEnded) -> CallEnded:
    message = (
        f"Not run: it comes after the call to {earlier.tool[:128]} in the same reply, which"
        f" {_FATES.get(earlier.outcome, 'did not run')}."
    )
    return refusal(call, "interrupted", message, "Send it again only if it is still right without that.")


def unanswered(call: CallState, question: Pending) -> CallEnded:
    """For a client that cannot wait."""
    facts = facts_of(question)
    if question.reason == "unknown_outcome":
        message = "The same call has an unknown outcome, so running it again needs a person's approval."
        return refusal(call, "unknown", message, UNKNOWN_HINT, **facts)
    if question.reason == "input":
        return refusal(call, "error", "It cannot be waited for here.", "Tell the user.", **facts)
    message = f"Not run: this call needs a person's approval ({question.rule})."
    return refusal(call, "denied", message, "Tell the user that approval is needed.", **facts)
