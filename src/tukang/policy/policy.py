import fnmatch
import inspect
from collections.abc import Container, Mapping, Sequence
from typing import Any
lazy import difflib

from msgspec import Struct

from tukang.confidential import scrub_error
from tukang.core.context import Context
from tukang.errors import UsageError
from tukang.policy.rules import Effect, Limit, Rule
from tukang.support.options import checked
from tukang.support.schemas import Schema, alternatives
from tukang.support.threads import awaited


class Subject(Struct, frozen=True):
    """All that a policy knows about a call."""

    tool: str
    risk: str
    arguments: dict[str, Any]
    outward: bool = False
    """It could carry data to somewhere that the user did not name."""
    tainted_by: str = ""
    principal: str | None = None
    roles: frozenset[str] = frozenset()
    prompts: Sequence[str] = ()
    """What the user wrote in this conversation."""
    extras: Sequence[str] = ()
    """The optional arguments that are not at their defaults. Only taint makes them matter."""
    context: Context = Context()
    answers: dict[Rule, object] = {}
    """What each `when=` has said so far."""
    found: Container[str] = ()
    """The marks of the values that tools gave in this conversation."""


class Unanswered(Exception):
    """An async `when=` has to be waited for, and the policy then asked again."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule


class Ruling(Struct, frozen=True):
    effect: Effect
    rule: str
    is_default: bool = False
    """It asks because of the tool's risk or of taint, and not by a rule."""


BY_RISK = {
    "low": Ruling("allow", "default: low risk runs"),
    "medium": Ruling("allow", "default: medium risk runs"),
    "high": Ruling("ask", "default: high risk asks", True),
    "critical": Ruling("ask", "default: critical risk always asks", True),
}


class Policy:
    """Decides whether a call runs, waits for a person, or is refused. Deny beats ask, and ask beats allow."""

    def __init__(
        self,
        *rules: Rule | Limit,
        dry_run: bool = False,
        default_deny: bool = False,
        approval_expires: float | None = None,
        self_approval: bool = True,
    ) -> None:
        for rule in rules:
            if not isinstance(rule, (Rule, Limit)):
                raise UsageError(f"Policy takes rules made by allow, ask, deny and limit, not {rule!r}.")
        approval_expires = checked("approval_expires", approval_expires, float | None)
        if approval_expires is not None and not approval_expires > 0:
            raise UsageError(
                f"approval_expires must be a positive number of seconds, not {approval_expires!r}."
            )
        self.rules = tuple(rule for rule in rules if isinstance(rule, Rule))
        self.sources = frozenset(source for rule in self.rules for source in rule.sources)
        self.limits = tuple(rule for rule in rules if isinstance(rule, Limit))
        self.dry_run = checked("dry_run", dry_run, bool)
        self.default_deny = checked("default_deny", default_deny, bool)
        self.approval_expires = approval_expires
        self.self_approval = checked("self_approval", self_approval, bool)
        self._by_tool: dict[tuple[str, str], list[Rule]] = {}
        self._naming: dict[str, list[int]] = {}
        """Positions of rules by tool name, so that a rule for each tool is not tried on all the others."""
        self._patterned: set[int] = set()
        for position, rule in enumerate(self.rules):
            for name in rule.tools:
                self._naming.setdefault(name, []).append(position)
                if not set("*?[").isdisjoint(name):
                    self._patterned.add(position)

    def decide(self, call: Subject) -> Ruling:
        """Whether a call runs, waits or is refused, and by which rule. Deny beats ask beats allow."""
        asking, allowing = None, []
        for rule in self._covering(call.tool, call.risk):
            try:
                if not (
                    rule.binds(call.principal, call.roles)
                    and rule.matches(call.arguments, bool(call.tainted_by), call.prompts, call.found)
                    and (rule.when is None or _holds(rule, call))
                ):
                    continue
            except Unanswered:
                raise
            except Exception as error:
                return _broken(rule, error)
            if rule.effect == "deny":
                return Ruling("deny", rule.name)
            if rule.effect == "ask":
                asking = asking or rule
            else:
                allowing.append(rule)
        return Ruling("ask", asking.name) if asking else self._unopposed(call, allowing)

    async def rule_on(self, call: Subject, timeout: float) -> Ruling:
        """`decide`, for a policy whose rules may be async."""
        while True:
            try:
                return self.decide(call)
            except Unanswered as waiting:
                try:
                    call.answers[waiting.rule] = await awaited(call.answers[waiting.rule], timeout)
                except Exception as error:
                    return _broken(waiting.rule, error)

    def _unopposed(self, call: Subject, allowing: list[Rule]) -> Ruling:
        if self.default_deny and not allowing:
            return Ruling("deny", "default_deny: no rule allows it")
        if call.risk == "critical":
            return BY_RISK["critical"]
        if call.tainted_by and (call.risk != "low" or call.outward):
            lifting = [rule for rule in allowing if rule.lifts_taint]
            allowing = [rule for rule in lifting if not rule.overlooked(call.extras)]
            if not allowing:
                cause = f"taint: the model has read untrusted text from {call.tainted_by}"
                if lifting:
                    cause += (
                        f", and {lifting[0]} does not mention {lifting[0].overlooked(call.extras)[0]:.80}"
                    )
                return Ruling("ask", cause, True)
        return Ruling("allow", allowing[0].name) if allowing else BY_RISK[call.risk]

    def may_ever_call(self, tool: str, risk: str, principal: str | None, roles: frozenset[str]) -> bool:
        """False if this caller is refused the tool whatever the arguments."""
        rules = [rule for rule in self._covering(tool, risk) if rule.binds(principal, roles)]
        if any(rule.effect == "deny" and not rule.is_conditional for rule in rules):
            return False
        return not self.default_deny or any(rule.effect != "deny" for rule in rules)

    def limits_on(self, tool: str) -> list[Limit]:
        """The limits whose pattern matches a tool's name."""
        return [limit for limit in self.limits if fnmatch.fnmatchcase(tool, limit.tool)]

    def check(self, tools: Mapping[tuple[str, str], Schema]) -> None:
        """Refuses rules that could not mean what they seem to, given schemas by tool name and risk."""
        names = {name for name, _ in tools}
        named = {name for rule in self.rules for name in rule.tools} | {limit.tool for limit in self.limits}
        named |= {source.tool for source in self.sources}
        for name in named - names:
            if "*" not in name and (near := difflib.get_close_matches(name, names, 1, cutoff=0.85)):
                raise UsageError(f"A rule names {name!r}, which is no tool. Did you mean {near[0]!r}?")
        for limit in self.limits:
            capped = [schema for (name, _), schema in tools.items() if fnmatch.fnmatchcase(name, limit.tool)]
            for name in filter(None, (limit.sum, limit.per)):
                if capped and not any(_may_hold(schema, name) for schema in capped):
                    raise UsageError(f"{limit} names {name!r}, which its tools do not take.")
        covered: dict[Rule, list[Schema]] = {rule: [] for rule in self.rules}
        for tool, schema in tools.items():
            for rule in self._covering(*tool):
                covered[rule].append(schema)
        for rule, schemas in covered.items():
            known = {name for schema in schemas for name in schema.get("properties", ())}
            if clash := rule.options & known:
                raise UsageError(
                    f"In {rule}, {min(clash)}= could mean the rule's option or the tool's parameter. Put"
                    " conditions on parameters in arguments={…}; give arguments={} if you meant the option."
                )
            for name in rule.conditions:
                if schemas and name not in known and not any(_may_hold(schema, name) for schema in schemas):
                    raise UsageError(
                        f"{rule} names {name!r}, which its tools do not take. Their parameters:"
                        f" {', '.join(sorted(known)) or 'none'}."
                    )

    def _covering(self, tool: str, risk: str) -> list[Rule]:
        if (rules := self._by_tool.get((tool, risk))) is None:
            near = (self.rules[at] for at in sorted(self._patterned.union(self._naming.get(tool, ()))))
            rules = self._by_tool[tool, risk] = [rule for rule in near if rule.covers(tool, risk)]
        return rules


def _holds(rule: Rule, call: Subject) -> bool:
    assert rule.when
    if rule not in call.answers:
        call.answers[rule] = rule.when(call.arguments, call.context)
    if inspect.isawaitable(call.answers[rule]):
        raise Unanswered(rule)
    return bool(call.answers[rule])


def _broken(rule: Rule, error: Exception) -> Ruling:
    return Ruling("deny", scrub_error(f"{rule.name} raised {type(error).__name__}: {error}"))


def _may_hold(root: Schema, path: str) -> bool:
    places = [root]
    for name in path.split("."):
        places = alternatives(root, places)
        places += alternatives(root, [place.get("items") for place in places])
        objects = [place for place in places if place.get("type") == "object" or "properties" in place]
        if not objects or any(place.get("additionalProperties") is not False for place in objects):
            return bool(objects) or not any("type" in place for place in places)
        places = [place["properties"][name] for place in objects if name in place.get("properties", ())]
        if not places:
            return False
    return True
