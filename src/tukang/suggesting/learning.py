"""From the judged calls of one tool to rules: group the approvals by shape, narrow, and test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tukang.core.limits import Limits
from tukang.policy import Policy, Subject
from tukang.policy.matching import value_at
from tukang.policy.policy import Unanswered
from tukang.policy.results import leaves
from tukang.policy.rules import Rule
from tukang.suggesting import drafts
from tukang.suggesting.arguments import quantities
from tukang.suggesting.cases import Approval
from tukang.suggesting.drafts import FREE, Draft, Term
from tukang.support.threads import wait_for

_SHAPES_TRIED = 20
"""For each tool. Each is held against every refusal, so without a bound the time would be quadratic."""


class Suggestion(Struct, frozen=True):
    rule: Rule
    python: str
    toml: str
    spared: list[tuple[str, str]]
    """The run and the id of each waiting call that it would have spared."""
    free: list[str]
    """The arguments that it leaves to the model."""


def learn(
    approvals: Sequence[Approval], refusals: Sequence[Subject], policy: Policy, at_least: int
) -> Iterator[Suggestion]:
    shapes = defaultdict[object, list[Approval]](list)
    for each in approvals:
        shapes[frozenset(each.bound.items()), frozenset(each.amounts)].append(each)
    spared: set[tuple[str, str]] = set()
    for shape in sorted(shapes.values(), key=_runs, reverse=True)[:_SHAPES_TRIED]:
        if _runs(shape) < at_least or not (draft := _unrefused(shape, refusals)):
            continue
        rule = draft.rule()
        widened = Policy(*policy.rules, rule, default_deny=policy.default_deny)
        gained = [each for each in approvals if each.id not in spared and allows(widened, each.subject)]
        if _runs(gained) >= at_least:
            spared.update(ids := [each.id for each in gained])
            free = [name for name, term in draft.conditions.items() if term is FREE]
            yield Suggestion(rule, draft.python(), draft.toml(), ids, free)


def allows(policy: Policy, call: Subject) -> bool:
    call = replace(call, answers={})
    try:
        return policy.decide(call).effect == "allow"
    except Unanswered:  # Only an async rule is worth the trip to the loop's thread.
        return wait_for(policy.rule_on(call, Limits().timeout)).effect == "allow"


def _runs(approvals: Sequence[Approval]) -> int:
    """One run that makes a call ten times is one judgement, not ten."""
    return len({each.id[0] for each in approvals})


def _unrefused(shape: list[Approval], refusals: Sequence[Subject]) -> Draft | None:
    """The shape's rule if it matches no refusal; else that of its amounts below those refused."""
    if not (draft := _draft(shape)) or not (matched := _matched(draft, refusals)):
        return draft
    for name in shape[0].amounts:
        refused = [[value for _, value in leaves(value_at(each.arguments, name))] for each in matched]
        ceiling = min(max(quantities(name, values), default=0) for values in refused)
        lower = [each for each in shape if max(each.amounts[name]) < ceiling]
        if lower and (draft := _draft(lower)) and not _matched(draft, refusals):
            return draft
    return None


def _matched(draft: Draft, refusals: Sequence[Subject]) -> list[Subject]:
    """By its conditions on arguments alone, whoever made the call and whatever its taint."""
    options = {name: term for name, term in draft.options.items() if name == "when"}
    policy = Policy(replace(draft, options=options).rule())
    return [each for each in refusals if policy.decide(replace(each, answers={})).effect != "ask"]


def _draft(shape: list[Approval]) -> Draft | None:
    first = shape[0]
    conditions = dict(first.bound)
    for name in first.amounts:
        seen = [amount for each in shape for amount in each.amounts[name]]
        conditions[name] = drafts.within(min(seen), max(seen))
    for name in dict.fromkeys(name for each in shape for name in each.content):
        if not (term := _on_content(name, shape)):
            return None
        conditions[name] = term
    # Something must tie the call to a place. A sum or a switch does not.
    is_tied = first.is_tied or any(conditions[name] is drafts.WRITTEN for name in first.content)
    is_loose = FREE in conditions.values() or any(
        each.dates and conditions[name] != each.term for name, each in first.content.items()
    )
    if not is_tied and (is_loose or any(each.subject.tainted_by for each in shape)):
        return None
    if any(each.subject.risk == "high" for each in shape):  # Only taint guards what a rule does not name.
        for name, term in first.unused.items():
            if not any(f"{each}.".startswith(f"{name}.") for each in conditions):
                conditions[name] = term
    options = {"when": drafts.NO_LINKS} if FREE in conditions.values() else {}
    return Draft(first.subject.tool, conditions, options | _scope(shape))


def _on_content(name: str, shape: list[Approval]) -> Term | None:
    found = [each.content.get(name) for each in shape]
    terms = {each.term if each else None for each in found}
    if len(terms) == 1 and (term := terms.pop()):
        return term
    if all(each and each.dates for each in found):
        return drafts.matching({pattern for each in found if each for pattern in each.dates})
    return FREE if any(each and each.may_be_free for each in found) else None


def _scope(shape: list[Approval]) -> dict[str, Term]:
    """What held for all of the calls, besides their arguments."""
    calls = [each.subject for each in shape]
    options = {} if any(each.tainted_by for each in calls) else {"tainted": drafts.UNTAINTED}
    if len({each.principal for each in calls}) == 1 and calls[0].principal:
        options["principal"] = drafts.named(calls[0].principal)
    elif shared := frozenset.intersection(*(each.roles for each in calls)):
        options["roles"] = drafts.named(min(shared))
    return options
