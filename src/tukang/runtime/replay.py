"""Which recorded calls another policy would decide differently. No model or tool runs."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from tukang.core.context import Context
from tukang.core.limits import Limits
from tukang.core.state import State
from tukang.errors import ToolError
from tukang.events import CallEnded, CallStarted, Pending
from tukang.policy import Policy, Ruling, Subject
from tukang.policy.provenance import extras
from tukang.support.threads import wait_for
from tukang.tools.encoding import encode
from tukang.tools.tool import AnyTool


class Rejudged(Struct, frozen=True):
    call: Pending | CallStarted | CallEnded
    now: Ruling

    @property
    def differs(self) -> bool:
        return self.now.effect != self.call.effect


def replay(state: State, policy: Policy, tools: Mapping[str, AnyTool]) -> Iterator[Rejudged]:
    """Rules see the recorded JSON, or typed values for a tool that is among `tools`."""
    who, prompts = state.started, state.memory.prompts
    latest: dict[str, dict[str, object]] = {}
    for event in state.events:
        if not (isinstance(event, (Pending, CallStarted, CallEnded)) and event.effect):
            continue
        if latest.get(event.call_id) != event.arguments:  # Once for each call, and again after an edit.
            arguments = latest[event.call_id] = event.arguments
            risk, added = event.risk, event.extras
            if tool := tools.get(event.tool):
                added = extras(tool.parameters, arguments)
                arguments, risk = _typed(tool, arguments), tool.risk
            facts = (event.outward, event.tainted_by, who.principal, who.roles, prompts, added)
            context = Context(who.run_id, event.call_id, principal=who.principal, roles=who.roles)
            subject = Subject(event.tool, risk, arguments | event.resolved, *facts, context)
            yield Rejudged(event, wait_for(policy.rule_on(subject, Limits().timeout)))


def _typed(tool: AnyTool, arguments: dict[str, object]) -> dict[str, object]:
    try:
        return tool.defaults | arguments | tool.validate(encode(arguments)).values
    except ToolError:  # The tool has changed since.
        return arguments
