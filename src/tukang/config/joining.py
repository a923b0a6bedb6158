"""What a config file adds to an agent that code has made. Neither side loosens what the other has set."""

from collections.abc import Callable
from typing import Any, cast

from msgspec.structs import asdict, replace

from tukang.config.tables import Table
from tukang.core.context import Context
from tukang.core.limits import RISKS, Limits
from tukang.policy.policy import Policy, Ruling, Subject
from tukang.runtime.setup import Setup
from tukang.support.threads import awaited
from tukang.tools.registry import ToolOptions, nested

_STRICTNESS = ("allow", "ask", "deny")


class Both(Policy):
    """Either may deny, or ask by a rule. Where both have `allow` rules for a tool, a call must meet both."""

    def __init__(self, *parts: Policy) -> None:
        super().__init__(
            *(rule for part in parts for rule in part.rules),
            *dict.fromkeys(limit for part in parts for limit in part.limits),
            dry_run=any(part.dry_run for part in parts),
            default_deny=any(part.default_deny for part in parts),
            approval_expires=min(filter(None, (part.approval_expires for part in parts)), default=None),
            self_approval=all(part.self_approval for part in parts),
        )
        self._parts = parts

    def decide(self, call: Subject) -> Ruling:
        rulings = [part.decide(call) for part in self._parts]
        meant = [
            ruling
            for part, ruling in zip(self._parts, rulings, strict=True)
            if not ruling.is_default
            or any(rule.effect == "allow" and rule.covers(call.tool, call.risk) for rule in part.rules)
        ]
        return max(meant or rulings, key=lambda each: (_STRICTNESS.index(each.effect), not each.is_default))

    def may_ever_call(self, tool: str, risk: str, principal: str | None, roles: frozenset[str]) -> bool:
        return all(part.may_ever_call(tool, risk, principal, roles) for part in self._parts)


def lower_limits(own: Limits, table: Table) -> Limits:
    given, had = asdict(table.make(Limits)), asdict(own)
    return replace(own, **{name: min(given[name], had[name] or given[name]) for name in table})


def more_options(setup: Setup, added: ToolOptions, table: Table) -> ToolOptions:
    """The file may raise a risk, and set what the agent leaves open."""
    joined: dict[str, Any] = dict(setup.tool_options)
    declared = {tool.name: tool.traits for tool in nested(setup.given)}
    for name, traits in added.items():
        own = {**declared.get(name, {}), **joined.get(name, {})}
        for key, value in traits.items():
            is_stricter = key == "risk" and own.get(key) in RISKS[: RISKS.index(cast(str, value))]
            is_added = key in ("allowed", "resolve") and key not in joined.get(name, {})
            if own.get(key) not in (None, value) and not (is_stricter or is_added):
                raise table.table(name).error(key, "is set by the agent, so the file cannot replace it")
        joined[name] = {**joined.get(name, {}), **traits}
    return joined


def check_options(setup: Setup, table: Table) -> None:
    """What a tool that is chosen for each run declares is not known yet, so it could be loosened."""
    if setup.choosers and (unknown := set(table) - {tool.name for tool in nested(setup.given)}):
        raise table.error(min(unknown), "is no fixed tool. Give a chosen tool its options in the agent")


def more_instructions(setup: Setup, text: str | None) -> str | Callable[[Context], Any]:
    own = setup.instructions
    if not (text and own):
        return text or own
    if isinstance(own, str):
        return f"{own}\n\n{text}"

    async def joined(context: Context) -> object:
        first = await awaited(own(context), setup.limits.timeout)
        return f"{first}\n\n{text}" if isinstance(first, str) else first

    return joined
