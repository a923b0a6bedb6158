"""Matches the calls of one try with those that were recorded."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tukang.confidential import REMOVED
from tukang.core.calls import fingerprint
from tukang.evals.recordings import RecordedCall, Recording, Step
from tukang.evals.results import Action, Difference, Spend, Trial
from tukang.messages import Call, Result
from tukang.tools.encoding import as_stored, encode
from tukang.tools.tool import AnyTool


class Playback:
    def __init__(self, recording: Recording, tools: Mapping[str, AnyTool], ignore: Collection[str]) -> None:
        self.tools, self._steps, self._ignore = tools, recording.steps, ignore
        self.replies: list[Step] = []
        self.unmatched: Sequence[Call] = ()
        """The calls of the latest reply, until the first of them asks for its result."""
        self._reached = 0
        """How many recorded steps have been begun."""
        self._due: list[RecordedCall] = []
        """What is left of the last of them."""
        self._results: dict[str, Result] = {}
        self._made: list[Call] = []
        self._difference: Difference | None = None

    def result_of(self, call_id: str) -> Result | None:
        """None if its reply departs from the recording, which ends the try."""
        if call_id not in self._results and not self._difference:
            calls = [each for each in self.unmatched if each.id == call_id or self._is_valid(each)]
            self.unmatched = [each for each in self.unmatched if each not in calls]
            self._made += calls
            self._match(calls)
        return None if self._difference else self._results[call_id]

    def _match(self, calls: list[Call]) -> None:
        """Calls of one reply have no order, on either side. So a reply may span steps, or part of one."""
        while calls and self._is_more_due():
            left, keys = [], [self._key(each.call) for each in self._due]
            for call in calls:
                if (key := self._key(call)) in keys:
                    self._results[call.id] = self._due.pop(place := keys.index(key)).result
                    del keys[place]
                else:
                    left.append(call)
            if (calls := left) and self._due:
                break
        if calls:
            pairs = ((was, now) for was in self._due for now in calls if was.call.name == now.name)
            self._differ(*next(pairs, (self._due[0] if self._due else None, calls[0])))

    def _is_more_due(self) -> bool:
        while not self._due and self._reached < len(self._steps):
            self._due, self._reached = list(self._steps[self._reached].calls), self._reached + 1
        return bool(self._due)

    def _differ(self, was: RecordedCall | None, now: Call | None) -> None:
        refused = (each for step in self._steps for each in step.calls if each.review)
        review = next((each.review for each in refused if now and self._repeats(now, each)), "")
        self._difference = Difference(
            Action(was.call.name, was.call.replayable_object(), was.review) if was else None,
            Action(now.name, now.replayable_object(), review) if now else None,
        )

    def trial(self, error: str) -> Trial:
        """Once the try has ended."""
        if not (self._difference or error) and self._is_more_due():
            self._differ(self._due[0], None)
        steps = self._steps[: self._reached]
        refused = [
            (any(self._repeats(call, each) for call in self._made), place < self._reached)
            for place, step in enumerate(self._steps)
            for each in step.calls
            if each.review
        ]
        counts = sum(map(any, refused)), sum(is_repeated for is_repeated, _ in refused)
        nested = sum(each.nested for step in steps for each in step.calls)
        return Trial(self._difference, error, Spend.of(steps), Spend.of(self.replies), *counts, nested)

    def _repeats(self, call: Call, refused: RecordedCall) -> bool:
        """If the reviewer changed only what is ignored, then that is what was refused."""
        was = refused.call
        exact = refused.edit is not None and self._key(Call("", was.name, encode(refused.edit))) == self._key(
            was
        )
        return self._key(call, exact) == self._key(was, exact)

    def _is_valid(self, call: Call) -> bool:
        """The driver answers the others itself, as it would in earnest."""
        return call.name in self.tools and (REMOVED in call.arguments or self._checked(call) is not None)

    def _checked(self, call: Call) -> dict[str, Any] | None:
        with suppress(Exception):
            return self.tools[call.name].validate(call.arguments).shown
        return None

    def _key(self, call: Call, exact: bool = False) -> str:
        """The same under a former name, and whether a default is written out or not."""
        name, arguments = call.name, self._checked(call) or call.replayable_object()
        if tool := self.tools.get(name):
            name, arguments = tool.name, as_stored(tool.defaults) | arguments
        ignore = () if exact else self._ignore
        kept = {
            key: value
            for key, value in arguments.items()
            if key not in ignore and f"{name}.{key}" not in ignore
        }
        return fingerprint(name, kept)
