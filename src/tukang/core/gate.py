"""Decides what becomes of one call, without running it: refused, asked about, or cleared."""

import hashlib
import math
import os
import time
from typing import Any

import msgspec
from msgspec.structs import replace

from tukang.confidential import REMOVED, log_failure, scrub_error
from tukang.core.context import Context, Host
from tukang.core.masking import masker
from tukang.core.state import OpenCall, fingerprint
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted, Decided, Outcome, Pending
from tukang.journal import Quota
from tukang.messages import Assistant
from tukang.policy import Ruling
from tukang.policy.matching import truth
from tukang.policy.provenance import extras, user_wrote
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.tools.encoding import as_stored, encode, failure
from tukang.tools.registry import unknown_tool
from tukang.tools.shortening import PAGER
from tukang.tools.tool import AnyTool

UNKNOWN_HINT = "Do not assume either way, and do not repeat it. Check if you can, or tell the user."
DENIED_HINT = "Do not try to get around this. Go on without it, and tell the user."


class Checked(msgspec.Struct):
    """A call that is valid, and that no rule denies."""

    tool: AnyTool
    values: dict[str, Any]
    context: Context
    facts: dict[str, Any]
    ruling: Ruling
    in_doubt: bool


class Cleared(msgspec.Struct):
    tool: AnyTool
    values: dict[str, Any]
    context: Context
    intent: CallStarted
    edited: bool


def refusal(call: OpenCall, outcome: Outcome, message: str, hint: str = "", **facts: Any) -> CallEnded:
    """A result for a call that does not run now. It never denies what an earlier start may have done."""
    if call.may_have_happened:
        outcome, hint = "unknown", UNKNOWN_HINT
        message = f"This call was started earlier and may have taken effect. It was not run again. {message}"
    facts = {"call_id": call.call.id, "tool": call.call.name} | facts
    return CallEnded(outcome=outcome, content=failure(message, hint), **facts)


def facts_of(event: CallStarted | Pending) -> dict[str, Any]:
    names = ("call_id", "tool", "arguments", "resolved", "risk", "outward", "tainted_by", "effect", "rule")
    return {name: getattr(event, name) for name in (*names, "extras")}


def over_quota(call: OpenCall, intent: CallStarted, quota: Quota, wait: float) -> CallEnded:
    message = f"Not run: the rate limit of {quota.rate.text} for {intent.tool} is used up."
    hint = f"Try again in {math.ceil(wait)} seconds, or tell the user that it was not done."
    return refusal(call, "denied", message, hint, **facts_of(intent) | {"rule": quota.rule})


def interrupted(call: OpenCall) -> CallEnded:
    return refusal(call, "interrupted", "The run was interrupted before this call had a result.")


def skipped(call: OpenCall, earlier: CallEnded) -> CallEnded:
    fate = {
        "unknown": "has an unknown outcome",
        "denied": "was denied",
        "error": "failed",
        "ok": "fell short",
    }
    message = (
        f"Not run: it comes after the call to {earlier.tool[:128]} in the same reply, which"
        f" {fate.get(earlier.outcome, 'did not run')}."
    )
    return refusal(call, "interrupted", message, "Send it again only if it is still right without that.")


class Gate:
    def __init__(self, setup: Setup, session: Session, host: Host, searching: bool) -> None:
        self._setup, self._session, self._state = setup, session, session.state
        self._host, self._searching = host, searching

    def judge(self, call: OpenCall, position: int) -> CallEnded | Pending | Cleared:
        if call.decision and call.decision.verdict != "approve":
            return self._declined(call)
        if not isinstance(checked := self._check(call, position), CallEnded):
            try:
                return self._authorise(call, checked)
            except Exception as error:
                return self._stopped(call, "denied", error, **checked.facts)
        if call.question and call.has_fresh_edit:  # It was recorded where the policy was not at hand.
            problem = msgspec.json.decode(checked.content)["message"]
            return replace(call.question, id=os.urandom(6).hex(), problem=problem, expires=self._deadline())
        return checked

    def objection(self, call: OpenCall, edit: Decided) -> str:
        """Why the call could not run with these arguments, if it could not."""
        checked = self._check(OpenCall(call.call, edit), 0)
        return msgspec.json.decode(checked.content)["message"] if isinstance(checked, CallEnded) else ""

    def _check(self, call: OpenCall, position: int) -> CallEnded | Checked:
        try:
            tool = self._find(call, position)
            text = call.call.arguments if call.edit is None else call.edit.written or encode(call.edit.edit)
            limits = self._setup.limits
            if len(text) * 4 > limits.argument_bytes and len(text.encode()) > limits.argument_bytes:
                raise ToolError(
                    f"The arguments are over the limit of {limits.argument_bytes} bytes.", "Send less."
                )
            arguments = tool.validate(text, limits.argument_depth)
            if tool.risk != "low" and REMOVED in (encode(arguments.shown) if "\\u" in text else text):
                raise ToolError(
                    f"Not run: {REMOVED} stands for a value hidden from you, and must not be written.",
                    "Leave that part as it is, by changing only the text around it, or tell the user.",
                )
        except Exception as error:
            return self._stopped(call, "invalid", self._hidden(call.call.name) or error)
        facts = {"call_id": call.call.id, "tool": tool.name, "arguments": arguments.shown, "risk": tool.risk}
        subject = tool.defaults | arguments.shown | arguments.values  # An alias is among those shown.
        if tool.resolve:
            try:
                subject |= (resolved := tool.resolve(arguments.values))
                facts["resolved"] = as_stored(resolved)
            except Exception as error:
                return self._stopped(call, "denied", error, **facts, rule=f"the guard of {tool.name}")
        return self._rule_on(call, tool, arguments.values, subject, facts)

    def _find(self, call: OpenCall, position: int) -> AnyTool:
        state, setup, name = self._state, self._setup, call.call.name
        reply = state.messages[-1]
        assert isinstance(reply, Assistant)
        if reply.stop != "end":
            cause = "cut off before its end" if reply.stop == "cut" else "stopped by a refusal or a filter"
            raise ToolError(f"Not run: your reply was {cause}.", "Send the call again, whole, or shorter.")
        if state.tool_choice == "none":
            raise ToolError("Not run: tools are off for this reply.", "Answer without calling a tool.")
        if state.tool_choice not in ("auto", "required", name):
            raise ToolError(
                f"Not run: only {state.tool_choice} may be called now.", f"Call {state.tool_choice}."
            )
        if position >= setup.limits.calls_per_reply:
            limit = setup.limits.calls_per_reply
            raise ToolError(f"Not run: over the limit of {limit} calls in one reply.", "Send it in the next.")
        if tool := setup.tools.get(name):
            return tool
        if name == PAGER and state.memory.long_results:
            return setup.catalogue.pager
        if self._searching and name == setup.catalogue.searcher.name:
            return setup.catalogue.searcher
        raise unknown_tool(name, setup.catalogue.visible(state.started.principal, state.started.roles))

    def _hidden(self, name: str) -> ToolError | None:
        """The errors in its arguments would describe a tool that this principal is not shown."""
        tool, who = self._setup.tools.get(name), self._state.started
        if tool and not self._setup.policy.may_ever_call(name, tool.risk, who.principal, who.roles):
            return ToolError(f"{name} is not among your tools.", DENIED_HINT)
        return None

    def _stopped(self, call: OpenCall, outcome: Outcome, error: Exception, **facts: Any) -> CallEnded:
        if not isinstance(error, ToolError):
            log_failure(f"Checking a call to {call.call.name} raised.", error, masker(self._state.secrets))
            error = ToolError(scrub_error(f"Not run: checking it raised {type(error).__name__}: {error}"))
        edited = "A reviewer changed the arguments. " if call.started and call.edit is not None else ""
        return refusal(call, outcome, edited + error.message, error.hint, **facts)

    def _rule_on(
        self,
        call: OpenCall,
        tool: AnyTool,
        values: dict[str, Any],
        subject: dict[str, Any],
        facts: dict[str, Any],
    ) -> CallEnded | Checked:
        state, policy = self._state, self._setup.policy
        who = state.started
        uncertain = state.memory.uncertain
        earlier_key = uncertain.get(fingerprint(tool.name, facts["arguments"])) if uncertain else None
        key = earlier_key or self._key(call)
        context = Context(
            who.run_id, call.call.id, key, self._session.deps, who.principal, who.roles, self._host
        )
        vouched = tool.destination and self._is_vouched(str(subject.get(tool.destination)))
        facts["outward"] = outward = tool.outward and not vouched
        facts["tainted_by"] = state.taint_seen
        if state.taint_seen and (outward or tool.risk != "low"):
            facts["extras"] = extras(tool.parameters, facts["arguments"])
        if tool.name not in self._setup.tools:
            ruling = Ruling("allow", "default: paging and search show only what is allowed")
        elif own := _own_ruling(tool, subject, context):
            ruling = own
        else:
            ruling = policy.decide(
                state.subject(tool.name, tool.risk, subject, outward, facts.get("extras", ()))
            )
            facts["effect"] = ruling.effect
        facts["rule"] = ruling.rule
        if ruling.effect == "deny":
            return self._stopped(
                call, "denied", ToolError(f"Denied by policy: {ruling.rule}.", DENIED_HINT), **facts
            )
        in_doubt = not tool.repeatable and (call.may_have_happened or earlier_key is not None)
        return Checked(tool, values, context, facts, ruling, in_doubt)

    def _authorise(self, call: OpenCall, checked: Checked) -> CallEnded | Pending | Cleared:
        tool, context, asks = checked.tool, checked.context, checked.ruling.effect == "ask"
        if (self._state.started.dry_run or self._setup.policy.dry_run) and (tool.risk != "low" or asks):
            return _rehearsed(call, checked.ruling, checked.facts)
        approval = ""
        if checked.in_doubt or asks or call.question:
            target = _state_of(tool, checked.facts["arguments"])
            if not (call.decision and _is_approved(call, checked, target)):
                return self._question(call, checked, target)
            approval, context = call.decision.id, replace(context, approved_state=target)
        intent = CallStarted(**checked.facts, approval=approval, key=context.idempotency_key)
        return Cleared(tool, checked.values, context, intent, call.edit is not None)

    def _is_vouched(self, destination: str) -> bool:
        memory = self._state.memory
        is_url = destination.startswith(("http://", "https://"))
        return destination in memory.vouched or (is_url and user_wrote(destination, memory.prompts))

    def _key(self, call: OpenCall) -> str:
        edit = "" if call.edit is None else fingerprint("", call.edit.edit or {})
        return hashlib.sha256(f"{self._session.run_id}\0{call.call.id}\0{edit}".encode()).hexdigest()[:32]

    def _question(self, call: OpenCall, checked: Checked, target: str | None) -> Pending:
        tool, facts, in_doubt = checked.tool, checked.facts, checked.in_doubt
        if call.waiting and _still_describes(call.waiting, checked, facts, target):
            return call.waiting
        if in_doubt:
            facts["rule"] = "once only: this call was started before, and may have taken effect"
        elif call.question and facts["rule"].startswith("default:"):
            facts["rule"] = call.question.rule
        return Pending(
            **facts,
            id=os.urandom(6).hex(),
            reason="unknown_outcome" if in_doubt else "approval",
            definition=tool.digest,
            expires=self._deadline(),
            state=target,
            parameters=tool.parameters,
        )

    def _deadline(self) -> float | None:
        lifetime = self._setup.policy.approval_expires
        return lifetime and time.time() + lifetime

    def _declined(self, call: OpenCall) -> CallEnded:
        assert call.decision and call.question
        note = f" Their words: {call.decision.reason}" if call.decision.reason else ""
        facts: dict[str, Any] = facts_of(call.question) | {
            "rule": f"{call.decision.verdict} by {call.decision.by}"
        }
        if call.decision.verdict == "confirm":
            message = f"A person confirmed that this call took effect. Its result is not known.{note}"
            return CallEnded(
                outcome="confirmed", content=encode({"status": "ok", "message": message}), **facts
            )
        if call.question.reason == "unknown_outcome":
            message = f"Its outcome is unknown, and a person chose not to run it again.{note}"
            return refusal(call, "unknown", message, UNKNOWN_HINT, **facts)
        return refusal(call, "denied", f"A person denied this call.{note}", DENIED_HINT, **facts)


def _own_ruling(tool: AnyTool, subject: dict[str, Any], context: Context) -> Ruling | None:
    try:
        if tool.allowed and not truth(tool.allowed(subject, context)):
            return Ruling("deny", f"allowed= of {tool.name}")
    except Exception as error:
        return Ruling("deny", scrub_error(f"allowed= of {tool.name} raised {type(error).__name__}: {error}"))
    return None


def _rehearsed(call: OpenCall, ruling: Ruling, facts: dict[str, Any]) -> CallEnded:
    if call.may_have_happened:
        return refusal(call, "dry_run", "This is a dry run.", **facts)
    would = "have asked a person, and run if approved" if ruling.effect == "ask" else "have run"
    message = (
        f"Dry run: nothing was done. This call is valid and would {would}. Go on, and say so in the answer."
    )
    return CallEnded(outcome="dry_run", content=encode({"status": "dry_run", "message": message}), **facts)


def _state_of(tool: AnyTool, arguments: dict[str, Any]) -> str | None:
    if tool.state is None:
        return None
    return encode(tool.state(tool.defaults | arguments | tool.validate(encode(arguments)).values))


def _is_approved(call: OpenCall, checked: Checked, target: str | None) -> bool:
    assert call.decision and call.question
    tool, facts = checked.tool, checked.facts
    if call.started and call.started.approval == call.decision.id and not tool.repeatable:
        return False  # Used up.
    if call.decision.edit is not None:  # The reviewer wrote these arguments, so they need not match.
        if call.question.definition != tool.digest:
            return False
        facts, target = facts_of(call.question), _state_of(tool, call.question.arguments)
    return _still_describes(call.question, checked, facts, target)


def _still_describes(question: Pending, checked: Checked, facts: dict[str, Any], target: str | None) -> bool:
    return (
        (question.definition, question.arguments) == (checked.tool.digest, facts["arguments"])
        and (question.resolved, question.state) == (facts.get("resolved", {}), target)
        and (question.reason == "unknown_outcome" or not checked.in_doubt)
        and (question.expires is None or time.time() < question.expires)
    )
