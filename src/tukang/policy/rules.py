import fnmatch
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from tukang.core.context import taking_context
from tukang.core.limits import RISKS, Rate
from tukang.errors import UsageError
from tukang.support.options import checked, names
lazy from tukang.policy.matching import (
    compile_condition,
    constrains,
    is_absent,
    is_origin,
    options_of,
    value_at,
)
lazy from tukang.policy.results import FromTool

Effect = Literal["allow", "ask", "deny"]
Names = str | Iterable[str]


def _names(option: str, given: Names | None) -> frozenset[str] | None:
    return None if given is None else names(f"A rule's {option}", given)


def _show(value: Any) -> str:
    """The same text in every process, since it names the rule in the journal."""
    if isinstance(value, (set, frozenset)):
        return f"{{{', '.join(sorted(map(_show, value)))}}}"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_show(item)}' for key, item in value.items())}}}"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else repr(value)


class Rule:
    """Applies to a call that meets all of its conditions. docs/policy.md describes each one."""

    effect: Effect

    def __init__(
        self,
        tool: Names = "*",
        /,
        *,
        risk: Names | None = None,
        principal: Names | None = None,
        roles: Names | None = None,
        when: Callable[..., object] | None = None,
        tainted: bool | None = None,
        label: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        **conditions: Any,
    ) -> None:
        options = {"risk": risk, "principal": principal, "roles": roles, "when": when, "tainted": tainted}
        options = {name: value for name, value in options.items() if value is not None}
        if callable(tool) or not (tools := _names("tool", tool)):
            raise UsageError(f"{self.effect}() takes a tool's name or a pattern first, not {tool!r}.")
        self.tools, self.risks = tools, _names("risk", risk)
        self.principals, self.roles = _names("principal", principal), _names("roles", roles)
        if not (when is None or callable(when)) or not isinstance(arguments, Mapping | None):
            raise UsageError("A rule's when= is a function, and its arguments= a dict of conditions.")
        if self.risks and not self.risks <= set(RISKS):
            raise UsageError(f"A rule's risk must be among {', '.join(RISKS)}, not {risk!r}.")
        # With `arguments=` given, there is no doubt that these are options and not a tool's parameters.
        self.options = {*options, *(["label"] if label else [])} if arguments is None else set()
        self.conditions = {**(arguments or {}), **conditions}
        names("A rule's arguments", self.conditions.keys())
        self.tainted = checked("A rule's tainted", tainted, bool | None)
        self.when = when and taking_context(when)
        self._tests = [(n, compile_condition(c, self.effect == "allow")) for n, c in self.conditions.items()]
        origins = [(n, o) for n, each in self.conditions.items() for o in options_of(each) if is_origin(o)]
        if origins and self.effect != "allow":
            raise UsageError(f"{origins[0][1]} is a condition for allow, not for {self.effect}.")
        self._traced = {name for name, _ in origins}
        self.sources = {origin for _, origin in origins if isinstance(origin, FromTool)}
        self.is_conditional = bool(self.conditions or when or tainted is not None)
        self.lifts_taint = (
            tainted is True or when is not None or any(map(constrains, self.conditions.values()))
        )
        parts = [
            _show(tool),
            *(f"{key}={_show(value)}" for key, value in (options | self.conditions).items()),
        ]
        self.name = checked("A rule's label", label, str | None) or f"{self.effect}({', '.join(parts)})"

    def covers(self, tool: str, risk: str) -> bool:
        """Whether the rule applies to a tool of this name and risk."""
        return (self.risks is None or risk in self.risks) and any(
            fnmatch.fnmatchcase(tool, p) for p in self.tools
        )

    def binds(self, principal: str | None, roles: frozenset[str]) -> bool:
        """Whether the rule applies to this caller."""
        return (self.principals is None or principal in self.principals) and (
            self.roles is None or not self.roles.isdisjoint(roles)
        )

    def matches(
        self, arguments: dict[str, Any], tainted: bool, prompts: Sequence[str], found: Container[str] = ()
    ) -> bool:
        """Apart from `when`."""
        # On an allow rule, tainted=True widens it to tainted runs; on the others it narrows it to them.
        if self.tainted is not None and self.tainted != tainted and (tainted or self.effect != "allow"):
            return False
        left_out = 0
        for name, test in self._tests:
            value = value_at(arguments, name)
            if test(value, prompts, found):
                continue
            if not (name in self._traced and is_absent(value)):
                return False
            left_out += 1
        return not (left_out and left_out == len(self._traced))  # Else nothing in it was vouched for.

    def overlooked(self, extras: Sequence[str]) -> list[str]:
        """Those of a call's optional arguments that a rule on its other arguments says nothing about."""
        if not (self.conditions or self.when):
            return []
        named = [f"{name}." for name in self.conditions]
        return [
            extra
            for extra in extras
            if not any(f"{extra}.".startswith(name) or name.startswith(f"{extra}.") for name in named)
        ]

    def __repr__(self) -> str:
        return self.name


class allow(Rule):
    """Lets matching calls run without asking, unless they are critical or another rule objects."""

    effect = "allow"


class ask(Rule):
    """Makes matching calls wait for a person."""

    effect = "ask"


class deny(Rule):
    """Refuses matching calls, whatever other rules say."""

    effect = "deny"


class Limit(Struct, frozen=True):
    tool: str
    rate: Rate
    per_principal: bool
    sum: str | None = None
    per: str | None = None
    over: str = "deny"

    def __repr__(self) -> str:
        options = {"sum": self.sum, "per": self.per, "per_principal": self.per_principal}
        given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        return f"limit({self.tool!r}, {self.rate.text!r}{given})"


def limit(
    tool: str,
    rate: str,
    *,
    sum: str | None = None,
    per: str | None = None,
    per_principal: bool = False,
    over: Literal["deny", "ask"] = "deny",
) -> Limit:
    """Caps the calls of all tools that match the pattern, counted together, or the sum of one argument.

    `per` names an argument, each of whose values has a cap of its own.
    """
    if over not in ("deny", "ask") or "" in (sum, per):
        raise UsageError('A limit\'s over= is "deny" or "ask", and its sum= and per= name arguments.')
    sum, per = checked("A limit's sum", sum, str | None), checked("A limit's per", per, str | None)
    per_principal = checked("per_principal", per_principal, bool)
    return Limit(
        checked("A limit's tool", tool, str), Rate.parse(rate, bool(sum)), per_principal, sum, per, over
    )
