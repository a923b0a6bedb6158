"""What people and the policy made of a run's calls, in a form that does not keep the run in memory."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tukang.core.state import State
from tukang.events import CallEnded, CallStarted, Pending
from tukang.policy import Policy, Subject, from_user
from tukang.policy.provenance import Found, extras, sources_of
from tukang.policy.results import FromTool, leaves
from tukang.runtime.replay import Judged, stand_in, subject_of
from tukang.suggesting import drafts
from tukang.suggesting.arguments import (
    deletes,
    is_content,
    is_credential,
    is_printable,
    moment_patterns,
    picks_a_target,
    quantities,
)
from tukang.suggesting.drafts import Term
from tukang.tools.tool import AnyTool

_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")
_PROGRAM = re.compile(r"(?i)(.*_)?(code|script|command|sql|expression)")
_SHORTEST_ID = 3
"""Shorter words stand in a prompt by chance."""


class Content(Struct, frozen=True):
    term: Term | None
    """What it could be held to, if the other calls agree."""
    may_be_free: bool
    """A `message` that is always one word may be an id."""
    dates: set[str]


class Approval(Struct):
    """A call that a person approved as it stood, with each argument under one of the four headings."""

    id: tuple[str, str]
    subject: Subject
    bound: dict[str, Term] = {}
    amounts: dict[str, list[float]] = {}
    content: dict[str, Content] = {}
    unused: dict[str, Term] = {}
    is_tied: bool = False
    """Among those that are bound is a name or an id."""


class _Anything:
    def __contains__(self, _: object) -> bool:
        return True


class Reader:
    def __init__(self, policy: Policy, tools: Mapping[str, AnyTool]) -> None:
        self._policy, self._tools = policy, dict(tools)

    def refusals(self, state: State) -> Iterator[Subject]:
        """Made untainted and high-risk, so that only a rule that matches would allow them."""
        for event in state.events:
            decision = state.decisions.get(event.id) if isinstance(event, Pending) else None
            is_refused = decision and (decision.verdict == "deny" or decision.edit is not None)
            if isinstance(event, (Pending, CallEnded)) and (is_refused or event.effect == "deny"):
                subject = replace(self._subject(state, event), risk="high", tainted_by="")
                # A tool may have given the value in an earlier turn, whose results are not read here.
                is_later = state.inherited.history or state.started.history or state.started.conversation
                yield replace(subject, found=_Anything()) if is_later else subject

    def approval(self, state: State, question: Pending) -> Approval | None:
        """None unless it was approved, and a safe rule could stand for the person."""
        decision, call = state.decisions.get(question.id), state.calls[question.call_id]
        if not decision or decision.verdict != "approve" or call.edit or call.terms.undoes:
            return None
        if question.secrets or not question.rule.startswith(("default: high", "taint:")):
            return None
        found = Approval((question.run_id, question.id), self._subject(state, question))
        if not all(is_printable(each, ()) for each in (found.subject.principal or "", *found.subject.roles)):
            return None
        added = extras(question.parameters, question.arguments)
        for name, values in _by_name(question).items():
            is_unused = name in question.parameters.get("properties", ()) and not (
                name in added or name in question.parameters.get("required", ())
            )
            if not (_NAME.fullmatch(name) and self._place(found, name, values, is_unused, state, question)):
                return None
        return found

    def _place(
        self, found: Approval, name: str, values: list[Any], is_unused: bool, state: State, question: Pending
    ) -> bool:
        literal = _exactly(values, state)
        if is_unused:
            found.unused |= {name: literal} if literal else {}
            return bool(literal)
        if is_credential(name):
            return False
        if amounts := quantities(name, values):
            found.amounts[name] = amounts
            return True
        origin = _origin(values, state, question)
        is_named = name == self._tools[question.tool].destination
        if is_content(name, values) and not (is_named or picks_a_target(question.tool, name, values)):
            dates = moment_patterns(values)
            is_prose = not dates and any(" " in value for value in values)
            found.content[name] = Content(origin or literal, is_prose, dates)
            return True
        if not (term := origin or literal):
            return False
        found.bound[name] = term
        found.is_tied |= any(value not in (None, "") and not isinstance(value, bool) for value in values)
        return True

    def _subject(self, state: State, event: Judged) -> Subject:
        tool = self._tools.get(event.tool) or self._tools.setdefault(event.tool, stand_in(event.tool, {}))
        values = [value for each in _by_name(event).values() for value in each]
        known = Found(state, self._policy.sources, event)
        marks = {source.mark(value) for value in values for source in self._policy.sources}
        marks = {mark for mark in marks if mark in known}
        for value in values:
            marks |= {
                each.mark(value) for each in sources_of(value, state, event) if isinstance(each, FromTool)
            }
        return replace(subject_of(state, event, tool), found=marks or ())


def _by_name(event: Judged) -> dict[str, list[Any]]:
    """With dots for fields. Each item of a list has the list's name."""
    found: dict[str, list[Any]] = {}
    for path, leaf in leaves(
        {name: _filled(each) for name, each in (event.arguments | event.resolved).items()}
    ):
        found.setdefault(path, []).append(leaf)
    return found


def _filled(value: Any) -> Any:
    """With None for each empty list or object, which would otherwise go unnamed, and so be free."""
    if isinstance(value, dict):
        return {name: _filled(item) for name, item in value.items()} or None
    return (list(map(_filled, value)) or None) if isinstance(value, list) else value


def _exactly(values: list[Any], state: State) -> Term | None:
    if values == [None]:
        return drafts.ABSENT
    if not all(is_printable(value, state.secrets) for value in values):
        return None
    return drafts.one_of(sorted({repr(value): value for value in values}.values(), key=repr))


def _origin(values: list[Any], state: State, question: Pending) -> Term | None:
    """Never a tool that strangers write to, nor for what deletes: to be named is not to be meant."""
    if deletes(question.tool) or any(len(str(value)) < _SHORTEST_ID for value in values):
        return None
    shared = set.intersection(*(set(sources_of(value, state, question)) for value in values))
    if from_user in shared:
        return drafts.WRITTEN
    untrusted = {each.tool for each in state.events if isinstance(each, CallEnded) and each.untrusted}
    untrusted |= {  # What the model's own program prints is the model's word.
        each.tool
        for each in state.events
        if isinstance(each, CallStarted) and any(map(_PROGRAM.fullmatch, each.arguments))
    }
    tools = [
        each
        for each in shared
        if isinstance(each, FromTool)
        and each.tool not in untrusted
        and (not each.field or _NAME.fullmatch(each.field))
    ]
    source = min(tools, key=lambda each: (not each.field, repr(each)), default=None)
    return drafts.returned_by(source) if source else None
