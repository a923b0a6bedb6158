"""Which recorded calls another policy would decide differently. No model or tool runs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.effects import fate
from tukang.core.limits import Limits
from tukang.core.state import State
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted, Pending
from tukang.policy import Policy, Subject
from tukang.policy.provenance import Found, extras
from tukang.runtime.simulating import Attempt, Ledger, Treatment
from tukang.runtime.undoing import undo_policy
from tukang.support.threads import wait_for
from tukang.tools.encoding import encode
from tukang.tools.keys import key_maker
from tukang.tools.tool import AnyTool, Tool, Traits

Judged = Pending | CallStarted | CallEnded
_OF_THE_TOOL = ("once", "rate_limit=")


class Rejudged(Struct):
    call: Judged
    now: Treatment
    was: Treatment

    @property
    def differs(self) -> bool:
        return self.now.effect != self.was.effect


def replay(states: Iterable[State], policy: Policy, tools: Mapping[str, AnyTool]) -> Iterator[Rejudged]:
    """Rules see the recorded JSON, or typed values for a tool that is among `tools`.

    Calls that meet a limit or a key come last, in the order of time, since they bear on each other.
    """
    known = dict(tools)
    held: list[tuple[Attempt, Rejudged]] = []
    for state, earlier in _with_earlier(states, policy):
        for event, is_last in _judgements(state):
            call = state.calls[event.call_id]
            tool = known.get(event.tool) or known.setdefault(event.tool, stand_in(event.tool, {}))
            subject = replace(
                subject_of(state, event, tool), found=Found(state, policy.sources, event, earlier)
            )
            rules = undo_policy(policy, state) if call.terms.undoes else policy
            ruling = wait_for(rules.rule_on(subject, Limits().timeout))
            recorded = _stopped_by(call, event) if is_last else None
            was = recorded or Treatment(event.effect, event.rule)
            each = Rejudged(event, Treatment(ruling.effect, ruling.rule), was)
            is_counted = is_last and ruling.effect != "deny"
            if is_counted and recorded and event.tool not in tools and recorded.rule.startswith(_OF_THE_TOOL):
                each.now = recorded  # By an option of its tool, of which this policy says nothing.
            elif is_counted and (tool.once or tool.rate or policy.limits_on(tool.name)):
                held.append((_attempt(state, call, event, tool, subject), each))
                continue
            yield each
    ledger = Ledger(policy)
    for attempt, each in sorted(held, key=lambda pair: pair[0].at):
        each.now = ledger.treat(attempt, each.now)
        yield each


def _with_earlier(states: Iterable[State], policy: Policy) -> Iterator[tuple[State, frozenset[str]]]:
    """With what the policy's sources gave in the turns before each, as far as those are replayed too."""
    by_run: dict[str, frozenset[str]] = {}
    for state in states:
        joins = (event.after for event in state.events if policy.sources and event.type == "joined")
        earlier = by_run.get(next(joins, state.started.after) or "", frozenset())
        yield state, earlier
        if policy.sources and ((own := Found(state, policy.sources).marks) or earlier):
            by_run[state.started.run_id] = earlier if own <= earlier else earlier | own


def stand_in(name: str, traits: Traits) -> AnyTool:
    """For a tool of which only the name and some options are known."""
    options = dict(traits)
    if isinstance(once := traits.get("once"), str):
        options["once"] = lambda arguments: key_maker(name, once, {"properties": arguments})(arguments)
    return Tool.from_schema(name, "", {}, _never_called, **cast(Traits, options))


def _never_called(_: dict[str, Any]) -> None: ...


def _judgements(state: State) -> list[tuple[Judged, bool]]:
    """One for each call, and another after each edit. True for a call's last."""
    found: list[Judged] = []
    latest: dict[str, Judged] = {}
    for event in state.events:
        if not (isinstance(event, Judged) and event.effect):
            continue
        if (before := latest.get(event.call_id)) is None or before.arguments != event.arguments:
            latest[event.call_id] = event
            found.append(event)
    return [(event, latest[event.call_id] is event) for event in found]


def subject_of(state: State, event: Judged, tool: AnyTool) -> Subject:
    who, arguments, added = state.started, event.arguments, event.extras
    risk = tool.risk if tool.declares_risk else event.risk
    if tool.function is not _never_called:
        added, arguments, risk = extras(tool.parameters, arguments), _typed(tool, arguments), tool.risk
    facts = (event.outward, event.tainted_by, who.principal, who.roles, state.memory.prompts, added)
    context = Context(who.run_id, event.call_id, principal=who.principal, roles=who.roles)
    return Subject(tool.name, risk, arguments | event.resolved, *facts, context)


def _typed(tool: AnyTool, arguments: dict[str, object]) -> dict[str, object]:
    try:
        return tool.defaults | arguments | tool.validate(encode(arguments)).values
    except ToolError:  # The tool has changed since.
        return arguments


def _stopped_by(call: CallState, event: Judged) -> Treatment | None:
    """What a key or a limit made of the call when it was recorded."""
    if (result := call.result) and result.outcome == "duplicate":
        return Treatment("duplicate", result.rule)
    if result and result.outcome == "denied" and result.rule.startswith((*_OF_THE_TOOL, "limit(", "a limit")):
        return Treatment("deny", result.rule)
    if isinstance(event, Pending) and (event.over or event.holder):
        return Treatment("ask", event.rule)
    return None


def _attempt(state: State, call: CallState, event: Judged, tool: AnyTool, subject: Subject) -> Attempt:
    how = fate(call, state.calls)
    undoing = state.calls[call.undo].result if how == "undone" else None
    is_rehearsal = state.started.dry_run or call.terms.dry_run or how == "dry_run"
    at = (call.started or event).at
    return Attempt(
        at, event, tool, subject, how if call.started else None, is_rehearsal, undoing.at if undoing else None
    )
