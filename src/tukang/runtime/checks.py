"""Gathers the facts about one call, from its tool, the policy and the fold, and puts them to the gate."""

import hashlib
import os
import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tukang.confidential import REMOVED, log_failure, scrub_error
from tukang.core import gate
from tukang.core.calls import CallState, fingerprint
from tukang.core.context import Context
from tukang.core.masking import masker
from tukang.core.refusals import DENIED_HINT, facts_of, message_of, refusal
from tukang.core.state import State
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted, Decided, Outcome, Pending
from tukang.policy import Ruling, Subject
from tukang.policy.matching import truth
from tukang.policy.provenance import extras, user_wrote
from tukang.runtime.setup import Setup
from tukang.tools.encoding import as_stored, encode
from tukang.tools.registry import unknown_tool
from tukang.tools.shortening import PAGER
from tukang.tools.tool import AnyTool
from tukang.tools.validation import Arguments


class Cleared(Struct):
    """A call that is valid, and that no rule denies."""

    tool: AnyTool
    values: dict[str, Any]
    context: Context
    facts: gate.Facts
    is_edited: bool


class Checks:
    def __init__(self, setup: Setup, state: State) -> None:
        self._setup, self._state = setup, state
        self.searching = False
        """The model has been given the tool that searches the others."""

    async def judge(self, call: CallState, context: Context) -> CallEnded | Pending | Cleared:
        if call.question and (fate := gate.answered(call, time.time())):
            return fate
        if isinstance(cleared := await self.check(call, context), CallEnded):
            if call.question and call.phase == "decided" and call.edit is call.decision:
                # The edit was recorded where the policy was not at hand.
                problem = message_of(cleared)
                return replace(call.question, id=_new_id(), problem=problem, expires=self._deadline())
            return cleared
        facts = cleared.facts
        if facts.is_dry_run and (rehearsed := gate.rehearsal(call, facts)):
            return rehearsed
        if not facts.need_a_person(call):
            return cleared
        try:
            bound = self._binding(call, cleared)
        except Exception as error:
            return self._stopped(call, "denied", error, **facts_of(facts.intent))
        if isinstance(verdict := gate.authorise(call, facts, bound), Pending):
            return verdict
        facts.intent, cleared.context = verdict, replace(cleared.context, approved_state=bound.state)
        return cleared

    async def objection(self, call: CallState, edit: Decided, context: Context) -> str:
        """Why the call could not run with these arguments, if it could not."""
        checked = await self.check(CallState(call.call, call.terms, edit=edit), context)
        return message_of(checked) if isinstance(checked, CallEnded) else ""

    async def check(self, call: CallState, context: Context) -> CallEnded | Cleared:
        try:
            tool = self._find(call)
            arguments = self._arguments(call, tool)
        except Exception as error:
            return self._stopped(call, "invalid", self._hidden(call.call.name) or error)
        seen: dict[str, Any] = {"tool": tool.name, "arguments": arguments.shown, "risk": tool.risk}
        subject = tool.defaults | arguments.shown | arguments.values  # An alias is among those shown.
        if tool.resolve:
            try:
                subject |= (resolved := tool.resolve(arguments.values))
                seen["resolved"] = as_stored(resolved)
            except Exception as error:
                return self._stopped(call, "denied", error, **seen, rule=f"the guard of {tool.name}")
        memory = self._state.memory
        mark = fingerprint(tool.name, arguments.shown) if memory.uncertain or memory.denied else ""
        earlier_key = memory.uncertain.get(mark)
        context = replace(context, idempotency_key=earlier_key or _key(context.run_id, call))
        if (ruling := self._rule_on(call, tool, subject, context, seen)).effect == "deny":
            denial = ToolError(f"Denied by policy: {ruling.rule}.", DENIED_HINT)
            return self._stopped(call, "denied", denial, **seen, rule=ruling.rule)
        facts = gate.Facts(
            CallStarted(
                call_id=call.call.id,
                parent=call.terms.parent,
                rule=ruling.rule,
                key=context.idempotency_key,
                **seen,
            ),
            tool.repeatable,
            not tool.repeatable and (call.may_have_happened or earlier_key is not None),
            mark in memory.denied,
            call.terms.dry_run or self._state.started.dry_run or self._setup.policy.dry_run,
        )
        return Cleared(tool, arguments.values, context, facts, call.edit is not None)

    def _find(self, call: CallState) -> AnyTool:
        setup, terms, name, who = self._setup, call.terms, call.call.name, self._state.started
        if terms.stop != "end":
            cause = "cut off before its end" if terms.stop == "cut" else "stopped by a refusal or a filter"
            raise ToolError(f"Not run: your reply was {cause}.", "Send the call again, whole, or shorter.")
        if (choice := terms.tool_choice) == "none":
            raise ToolError("Not run: tools are off for this reply.", "Answer without calling a tool.")
        if choice not in ("auto", "required", name):
            raise ToolError(f"Not run: only {choice} may be called now.", f"Call {choice}.")
        if call.position >= (limit := setup.limits.calls_per_reply):
            raise ToolError(f"Not run: over the limit of {limit} calls in one reply.", "Send it in the next.")
        if tool := setup.tools.get(name):
            return tool
        if name == PAGER and self._state.memory.long_results:
            return setup.catalogue.pager
        if self.searching and name == setup.catalogue.searcher.name:
            return setup.catalogue.searcher
        raise unknown_tool(name, setup.catalogue.visible(who.principal, who.roles))

    def _arguments(self, call: CallState, tool: AnyTool) -> Arguments:
        text = call.call.arguments if call.edit is None else call.edit.written or encode(call.edit.edit)
        limits = self._setup.limits
        if call.call.is_oversize or limits.is_oversize(text):
            raise ToolError(
                f"The arguments are over the limit of {limits.argument_bytes} bytes.", "Send less."
            )
        arguments = tool.validate(text, limits.argument_depth)
        if tool.risk != "low" and REMOVED in (encode(arguments.shown) if "\\u" in text else text):
            raise ToolError(
                f"Not run: {REMOVED} stands for a value hidden from you, and must not be written.",
                "Leave that part as it is, by changing only the text around it, or tell the user.",
            )
        return arguments

    def _hidden(self, name: str) -> ToolError | None:
        """The errors in its arguments would describe a tool that this principal is not shown."""
        tool, who = self._setup.tools.get(name), self._state.started
        if tool and not self._setup.policy.may_ever_call(name, tool.risk, who.principal, who.roles):
            return ToolError(f"{name} is not among your tools.", DENIED_HINT)
        return None

    def _stopped(self, call: CallState, outcome: Outcome, error: Exception, **facts: Any) -> CallEnded:
        if not isinstance(error, ToolError):
            log_failure(f"Checking a call to {call.call.name} raised.", error, masker(self._state.secrets))
            error = ToolError(scrub_error(f"Not run: checking it raised {type(error).__name__}: {error}"))
        edited = "A reviewer changed the arguments. " if call.started and call.edit is not None else ""
        return refusal(call, outcome, edited + error.message, error.hint, **facts)

    def _rule_on(
        self, call: CallState, tool: AnyTool, subject: dict[str, Any], context: Context, seen: dict[str, Any]
    ) -> Ruling:
        """Adds to `seen` what the policy is told."""
        vouched = tool.destination and self._is_vouched(str(subject.get(tool.destination)))
        seen["outward"] = outward = tool.outward and not vouched
        seen["tainted_by"] = taint = call.terms.tainted_by
        if taint and (outward or tool.risk != "low"):
            seen["extras"] = extras(tool.parameters, seen["arguments"])
        if tool.name not in self._setup.tools:
            return Ruling("allow", "default: paging and search show only what is allowed")
        if tool.allowed and (own := _own_ruling(tool, subject, context)):
            return own
        known = (context.principal, context.roles, self._state.memory.prompts, seen.get("extras", ()))
        ruling = self._setup.policy.decide(Subject(tool.name, tool.risk, subject, outward, taint, *known))
        seen["effect"] = ruling.effect
        return ruling

    def _is_vouched(self, destination: str) -> bool:
        memory = self._state.memory
        is_url = destination.startswith(("http://", "https://"))
        return destination in memory.vouched or (is_url and user_wrote(destination, memory.prompts))

    def _binding(self, call: CallState, cleared: Cleared) -> gate.Binding:
        tool = cleared.tool
        state = as_asked = _state_of(tool, cleared.facts.intent.arguments)
        if call.question and call.decision and call.decision.edit is not None:
            as_asked = (
                _state_of(tool, call.question.arguments) if call.question.definition == tool.digest else None
            )
        return gate.Binding(
            tool.digest, tool.parameters, state, as_asked, time.time(), _new_id(), self._deadline()
        )

    def _deadline(self) -> float | None:
        lifetime = self._setup.policy.approval_expires
        return lifetime and time.time() + lifetime


def _new_id() -> str:
    return os.urandom(6).hex()


def _key(run_id: str, call: CallState) -> str:
    edit = "" if call.edit is None else fingerprint("", call.edit.edit or {})
    return hashlib.sha256(f"{run_id}\0{call.call.id}\0{edit}".encode()).hexdigest()[:32]


def _own_ruling(tool: AnyTool, subject: dict[str, Any], context: Context) -> Ruling | None:
    try:
        if tool.allowed and not truth(tool.allowed(subject, context)):
            return Ruling("deny", f"allowed= of {tool.name}")
    except Exception as error:
        return Ruling("deny", scrub_error(f"allowed= of {tool.name} raised {type(error).__name__}: {error}"))
    return None


def _state_of(tool: AnyTool, arguments: dict[str, Any]) -> str | None:
    if tool.state is None:
        return None
    return encode(tool.state(tool.defaults | arguments | tool.validate(encode(arguments)).values))
