"""What a call must reserve before it starts, and what it is told when it cannot."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from tukang.core.calls import CallState, fingerprint
from tukang.core.claims import Claim, Quota, digest_of
from tukang.core.refusals import facts_of, refusal, told
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted
from tukang.journal.base import whole_text
from tukang.policy import Policy
from tukang.policy.matching import value_at
from tukang.policy.results import is_a_models
from tukang.runtime.session import Session
from tukang.tools.encoding import as_stored
from tukang.tools.tool import AnyTool

_AMOUNT = re.compile(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_DIGITS = 40
_PASSED_ON = ("is_json", "untrusted", "computed", "secrets", "images", "documents")


def quotas_of(
    tool: AnyTool, policy: Policy, subject: dict[str, Any], principal: str | None
) -> Iterator[Quota]:
    """Raises a ToolError if a limit cannot be kept for these arguments."""
    if tool.rate:
        yield Quota(
            digest_of(f"{tool.name} {tool.rate.seconds}"), tool.rate, f"rate_limit={tool.rate.text!r}"
        )
    for limit in policy.limits and policy.limits_on(tool.name):
        bucket = f"{limit.tool} {limit.rate.seconds}" + f" {principal!r}" * limit.per_principal
        shares = [""]
        if limit.per:
            values = _items(as_stored({"": value_at(subject, limit.per)})[""])
            if not values or None in values or "" in values:
                raise ToolError(f"Not run: {limit!r} needs a value for {limit.per}.", f"Give {limit.per}.")
            shares = sorted({f" per {fingerprint(limit.per, {'': value})}" for value in values})
        amount = amount_of(value_at(subject, limit.sum)) if limit.sum else None
        if limit.sum and amount is None:
            message = f"Not run: {limit!r} needs {limit.sum} to be a number that is not negative."
            raise ToolError(message, f"Correct {limit.sum}, or tell the user.")
        for share in shares:
            name = bucket + share + f" sum {limit.sum}" * bool(limit.sum)
            yield Quota(digest_of(name), limit.rate, repr(limit), amount, limit.over == "ask")


def _items(value: Any) -> list[Any]:
    """A call counts against each, or every new list would have a cap of its own."""
    return [each for item in value for each in _items(item)] if isinstance(value, list) else [value]


def amount_of(value: Any) -> Decimal | None:
    """Exactly as it was written, if it is a number from zero up, of a size that can be summed."""
    is_scalar = isinstance(value, (int, float, Decimal, str))
    if not (is_scalar and _AMOUNT.fullmatch(text := str(value))):
        return None
    amount = Decimal(text)
    return amount if amount.adjusted() < _DIGITS and int(amount.as_tuple().exponent) >= -_DIGITS else None


def over_limit(call: CallState, intent: CallStarted, quota: Quota, wait: float | None) -> CallEnded:
    message = f"Not run: the rate limit of {quota.rate.text} for {intent.tool} is used up."
    if quota.amount is not None:
        message = f"Not run: {quota.amount} more would pass the limit of {quota.rate.text} for {intent.tool}."
    hint = "Do not split it up to get around this. Tell the user that it was not done."
    if wait is not None:
        hint = f"Try again in {math.ceil(wait)} seconds, or tell the user that it was not done."
    return refusal(call, "denied", message, hint, **facts_of(intent, quota.rule))


async def repeated(
    session: Session, call: CallState, intent: CallStarted, own: Claim, first: Claim
) -> CallEnded:
    """The result of a call whose key another holds, and that neither waits for it nor is in doubt."""
    facts = facts_of(intent, "once")
    is_theirs = own.principal == first.principal
    which = f"call {first.call_id} of run {first.run_id}" if is_theirs else "a call for another principal"
    which = which if first.principal else "a call that has been erased"
    if first.arguments not in ("", own.arguments):
        message = f"Not run: this may happen only once, and {which} has the same key with other arguments."
        return refusal(
            call, "denied", message, "Do not try again with other arguments. Tell the user.", **facts
        )
    if first.state != "done":
        message = f"Not run: this may happen only once, and {which} is still under way."
        return refusal(call, "denied", message, "Tell the user that it is in hand.", **facts)
    message = f"This was done before, by {which}, and was not done again."
    if not (is_theirs and (result := await _result_of(session, first))):
        content = told("already_done", f"{message} Its result is not available.")
        return CallEnded(outcome="duplicate", content=content, **facts)
    content = told("already_done", message, result=await whole_text(session.journal, result))
    facts |= {name: getattr(result, name) for name in _PASSED_ON}
    return CallEnded(outcome="duplicate", content=content, **facts)


async def _result_of(session: Session, first: Claim) -> CallEnded | None:
    state = await session.state_of(first.run_id)
    call = state.calls.get(first.call_id)
    is_theirs = digest_of(state.started.principal) == first.principal  # Another's call may have confirmed it.
    if not (call and call.result and is_theirs) or state.is_erased:
        return None
    return replace(call.result, computed=is_a_models(state, call.result))
