"""The policy of an agent that works for another: authority only narrows."""

from tukang.policy.policy import Policy, Ruling, Subject


class Narrowed(Policy):
    """The inner policy decides, but what the outer one denies, asks about by a rule, or limits, stays so."""

    def __init__(self, inner: Policy, outer: Policy) -> None:
        lifetimes = filter(None, (inner.approval_expires, outer.approval_expires))
        super().__init__(
            *outer.rules,  # For checks, and for an undo, which makes its own policy of them.
            *inner.rules,
            *dict.fromkeys((*outer.limits, *inner.limits)),
            dry_run=inner.dry_run or outer.dry_run,
            approval_expires=min(lifetimes, default=None),
            self_approval=inner.self_approval and outer.self_approval,
        )
        self._inner, self._outer = inner, outer

    def decide(self, call: Subject) -> Ruling:
        if (above := self._outer.decide(call)).effect == "deny":
            return above
        own = self._inner.decide(call)
        return above if own.effect != "deny" and above.effect == "ask" and not above.is_default else own

    def may_ever_call(self, tool: str, risk: str, principal: str | None, roles: frozenset[str]) -> bool:
        return all(each.may_ever_call(tool, risk, principal, roles) for each in (self._inner, self._outer))
