"""The policy of an agent that works for another: authority only narrows."""

from collections.abc import Container

from tukang.policy.policy import BY_RISK, Policy, Ruling, Subject

_ABOVE = ", by the policy of an agent above"


class Narrowed(Policy):
    """The stricter of the two decides. Only the risk of a tool that is its own is the inner one's to lift."""

    def __init__(self, inner: Policy, outer: Policy, shared: Container[str]) -> None:
        """`shared` names the tools that the outer agent has too, or whose risk it sets."""
        lifetimes = filter(None, (inner.approval_expires, outer.approval_expires))
        super().__init__(
            *outer.rules,  # For checks, and so that results are read for the sources of both.
            *inner.rules,
            *dict.fromkeys((*outer.limits, *inner.limits)),
            dry_run=inner.dry_run or outer.dry_run,
            approval_expires=min(lifetimes, default=None),
            self_approval=inner.self_approval and outer.self_approval,
        )
        self._inner, self._outer, self._shared = inner, outer, shared
        self._nearest: Policy = outer._inner if isinstance(outer, Narrowed) else outer

    def decide(self, call: Subject) -> Ruling:
        if (above := self._outer.decide(call)).effect == "deny":
            return above
        own = self._inner.decide(call)
        if own.effect == "deny" or above.effect == "allow":
            return own
        if not above.is_default:
            return above
        if above == BY_RISK["high"] and not self._has_a_say(call):
            return own
        if own.effect == "allow" or own == BY_RISK["high"]:  # Nor can an agent further down lift it.
            return Ruling("ask", above.rule.removesuffix(_ABOVE) + _ABOVE, True)
        return own

    def _has_a_say(self, call: Subject) -> bool:
        """To allow some calls to a tool is to want to be asked about the rest."""
        rules = self._nearest._covering(call.tool, call.risk)
        return call.tool in self._shared or any(rule.effect == "allow" for rule in rules)

    def may_ever_call(self, tool: str, risk: str, principal: str | None, roles: frozenset[str]) -> bool:
        return all(each.may_ever_call(tool, risk, principal, roles) for each in (self._inner, self._outer))
