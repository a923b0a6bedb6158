"""Checks one call against its tool, the policy and the fold, and so gathers the facts for the gate."""

import hashlib
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tukang.confidential import REMOVED, log_failure, scrub_error
from tukang.core import gate
from tukang.core.calls import CallState, fingerprint
from tukang.core.claims import Reservation, digest_of
from tukang.core.context import Context
from tukang.core.masking import masker
from tukang.core.refusals import DENIED_HINT, EDITED, message_of, refusal
from tukang.core.state import State
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted, Decided, Outcome
from tukang.policy import Ruling, Subject
from tukang.runtime.setup import Setup
from tukang.support.threads import awaited
from tukang.tools.encoding import as_stored, encode
from tukang.tools.registry import unknown_tool
from tukang.tools.shortening import PAGER
from tukang.tools.tool import AnyTool
from tukang.tools.validation import Arguments
lazy from tukang.policy.provenance import Found, extras
lazy from tukang.policy.results import FromTool
lazy from tukang.policy.words import user_wrote


class Cleared(Struct):
    """A call that is valid, and that no rule denies."""

    tool: AnyTool
    values: dict[str, Any]
    subject: dict[str, Any]
    """The arguments as rules see them."""
    context: Context
    facts: gate.Facts
    is_edited: bool
    timeout: float
    sources: frozenset[FromTool]
    """Those that the policy names, for which the result is to be read."""
    wanted: Reservation | None = None


class Checks:
    def __init__(self, setup: Setup, state: State) -> None:
        self._setup, self._state = setup, state
        self.searching = False
        """The model has been given the tool that searches the others."""

    async def objection(self, call: CallState, edit: Decided, context: Context) -> str:
        """Why the call could not run with these arguments, if it could not."""
        checked = await self.check(CallState(call.call, call.terms, edit=edit), context)
        return message_of(checked) if isinstance(checked, CallEnded) else ""

    async def check(self, call: CallState, context: Context) -> CallEnded | Cleared:
        try:
            tool = self._find(call)
            arguments = self._arguments(call, tool)
        except Exception as error:
            return self.stopped(call, "invalid", self._hidden(call.call.name) or error)
        seen: dict[str, Any] = {"tool": tool.name, "arguments": arguments.shown, "risk": tool.risk}
        subject = tool.defaults | arguments.shown | arguments.values  # An alias is among those shown.
        if self._state.memory.open_calls and self._is_open_elsewhere(call, tool, arguments.shown):
            message = "Not sent again: the same call from an earlier turn has no result yet."
            return refusal(call, "waiting", message, "Tell the user that it still waits.", **seen)
        timeout = self._setup.limits.timeout
        if tool.resolve:
            try:
                subject |= (resolved := await awaited(tool.resolve(arguments.values, context), timeout))
                seen["resolved"] = as_stored(resolved)
            except Exception as error:
                return self.stopped(call, "denied", error, **seen, rule=f"the guard of {tool.name}")
        try:
            if tool.once:
                seen["once"] = digest_of(tool.once(subject))
        except Exception as error:
            return self.stopped(call, "denied", error, **seen, rule=f"once= of {tool.name}")
        earlier_key, was_denied = self._recalled(tool, arguments.shown)
        context = replace(
            context, idempotency_key=earlier_key or call.key or _key(context.run_id, call, tool, seen)
        )
        if (ruling := await self._rule_on(call, tool, subject, context, seen)).effect == "deny":
            denial = ToolError(f"Denied by policy: {ruling.rule}.", DENIED_HINT)
            return self.stopped(call, "denied", denial, **seen, rule=ruling.rule)
        seen |= {"call_id": call.call.id, "parent": call.terms.parent, "rule": ruling.rule}
        in_doubt = call.may_have_happened or earlier_key is not None
        intent = CallStarted(key=context.idempotency_key, in_doubt=in_doubt, **seen)
        is_dry_run = call.terms.dry_run or self._state.started.dry_run or self._setup.policy.dry_run
        facts = gate.Facts(intent, tool.repeatable, was_denied, is_dry_run)
        terms = (call.edit is not None, tool.timeout or timeout, self._setup.policy.sources)
        return Cleared(tool, arguments.values, subject, context, facts, *terms)

    def _is_open_elsewhere(self, call: CallState, tool: AnyTool, arguments: dict[str, Any]) -> bool:
        earlier, own = self._state.memory.open_calls, self._state.started.run_id
        marks = {
            fingerprint(tool.name, arguments),
            fingerprint(call.call.name, call.call.replayable_object()),
        }
        return call.call.id not in earlier and any(
            not marks.isdisjoint(each.fingerprints)
            for call_id, each in earlier.items()
            if each.run_id != own or call_id in self._state.open
        )

    def _recalled(self, tool: AnyTool, arguments: dict[str, Any]) -> tuple[str | None, bool]:
        """Of the same call earlier in the conversation: its key if it is in doubt, and if it was denied."""
        memory = self._state.memory
        if not (memory.uncertain or memory.denied):
            return None, False
        marks = [fingerprint(name, arguments) for name in (tool.name, *tool.former_names)]
        return next(filter(None, map(memory.uncertain.get, marks)), None), not memory.denied.isdisjoint(marks)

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
        if tool := setup.tool(name):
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
        tool, who = self._setup.tool(name), self._state.started
        if tool and not self._setup.policy.may_ever_call(name, tool.risk, who.principal, who.roles):
            return ToolError(f"{name} is not among your tools.", DENIED_HINT)
        return None

    def stopped(self, call: CallState, outcome: Outcome, error: Exception, **facts: Any) -> CallEnded:
        if not isinstance(error, ToolError):
            log_failure(f"Checking a call to {call.call.name} raised.", error, masker(self._state.secrets))
            error = ToolError(scrub_error(f"Not run: checking it raised {type(error).__name__}: {error}"))
        edited = f"{EDITED} " if call.started and call.edit is not None else ""
        return refusal(call, outcome, edited + error.message, error.hint, **facts)

    async def _rule_on(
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
        if tool.allowed and (own := await _own_ruling(tool, subject, context, self._setup.limits.timeout)):
            return own
        known = (context.principal, context.roles, self._state.memory.prompts, seen.get("extras", ()))
        shown = Subject(tool.name, tool.risk, subject, outward, taint, *known, context)
        if sources := self._setup.policy.sources:
            shown = replace(shown, found=Found(self._state, sources))
        ruling = await self._setup.policy.rule_on(shown, self._setup.limits.timeout)
        seen["effect"] = ruling.effect
        return ruling

    def _is_vouched(self, destination: str) -> bool:
        memory = self._state.memory
        is_url = destination.startswith(("http://", "https://"))
        return destination in memory.vouched or (is_url and user_wrote(destination, memory.prompts))


def _key(run_id: str, call: CallState, tool: AnyTool, seen: dict[str, Any]) -> str:
    if tool.once and not tool.once_for:  # With a window, the same business key is a new effect each time.
        return str(seen["once"])
    edit = "" if call.edit is None else fingerprint("", call.edit.edit or {})
    return hashlib.sha256(f"{run_id}\0{call.call.id}\0{edit}".encode()).hexdigest()[:32]


async def _own_ruling(
    tool: AnyTool, subject: dict[str, Any], context: Context, timeout: float
) -> Ruling | None:
    try:
        if tool.allowed and not await awaited(tool.allowed(subject, context), timeout):
            return Ruling("deny", f"allowed= of {tool.name}")
    except Exception as error:
        return Ruling("deny", scrub_error(f"allowed= of {tool.name} raised {type(error).__name__}: {error}"))
    return None
