"""What an eval finds: for one try, for one run, and in all."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from tukang.display import one_line, visible_json
from tukang.errors import MissingExtraError
from tukang.evals.recordings import Step
from tukang.runtime.cost import price

Verdict = Literal["same", "different", "flaky", "failed", "skipped"]
_EXAMPLES = 100


class Spend(Struct, frozen=True):
    """The requests of a run's own model."""

    tokens: int = 0
    cost: Decimal | None = Decimal(0)
    """In US dollars at today's list prices, or None if one is not known."""
    seconds: float = 0.0

    @classmethod
    def of(cls, steps: Iterable[Step]) -> Spend:
        return sum((cls(step.usage.total_tokens, _price(step), step.seconds) for step in steps), cls())

    def __add__(self, other: Spend) -> Spend:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Spend(self.tokens + other.tokens, cost, round(self.seconds + other.seconds, 6))

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost is None else f"${self.cost:,.4f}"
        return f"{self.tokens:,} tokens, {cost}, {self.seconds:,.1f} s"


def _price(step: Step) -> Decimal | None:
    try:
        return price(step.model, step.usage)
    except MissingExtraError:
        return None


class Action(Struct, frozen=True):
    tool: str
    arguments: dict[str, Any]
    review: str = ""
    """"denied" or "edited", if a person refused this call in the recorded run."""

    def __str__(self) -> str:
        review = f"  ({self.review} by a reviewer)" if self.review else ""
        return f"{one_line(self.tool)} {visible_json(self.arguments)}{review}"


class Difference(Struct, frozen=True):
    """None on a side that gave its answer, or made no further call."""

    was: Action | None
    now: Action | None


class Trial(Struct, frozen=True):
    """One try at one run. Both sides are counted as far as the first difference."""

    difference: Difference | None
    error: str
    was: Spend
    now: Spend
    refused: int
    """The calls that a person denied or edited, of those that the try reached."""
    repeated: int
    """How many of them the agent made again."""
    nested: int
    """The calls within sub-agents, which are not compared."""


class Comparison(Struct, frozen=True):
    """How the agent's trials compare with one recorded run."""

    run_id: str
    verdict: Verdict
    trials: tuple[Trial, ...] = ()
    reason: str = ""
    """Why it was skipped."""

    @classmethod
    def of(cls, run_id: str, trials: tuple[Trial, ...]) -> Comparison:
        """The verdict that these trials add up to."""
        differing = sum(trial.difference is not None for trial in trials)
        if any(trial.error for trial in trials):
            return cls(run_id, "failed", trials)
        verdict: Verdict = "different" if differing == len(trials) else "flaky" if differing else "same"
        return cls(run_id, verdict, trials)

    def __str__(self) -> str:
        title = f"{one_line(self.run_id, 200)}  {self.verdict}"
        if not self.trials:
            return f"{title}: {self.reason}"
        wrong = [trial for trial in self.trials if trial.difference or trial.error]
        trial = (wrong or self.trials)[0]
        share = f" ({len(wrong)} of {len(self.trials)} tries)" if wrong and len(self.trials) > 1 else ""
        lines = [title + share, *(f"error: {one_line(each.error, 500)}" for each in wrong if each.error)][:2]
        if found := trial.difference:
            lines += [f"was {found.was or 'no further call'}", f"now {found.now or 'no further call'}"]
        return "\n  ".join([*lines, f"was {trial.was}; now {trial.now}"])


class Report(Struct):
    """Its size does not grow with the number of runs."""

    same: int = 0
    different: int = 0
    flaky: int = 0
    failed: int = 0
    skipped: dict[str, int] = {}
    """By reason."""
    refused: int = 0
    repeated: int = 0
    nested: int = 0
    was: Spend = Spend()
    now: Spend = Spend()
    examples: list[Comparison] = []
    """The first hundred runs that are different, flaky or failed."""

    @property
    def compared(self) -> int:
        """How many runs were tried, which leaves out the skipped."""
        return self.same + self.different + self.flaky + self.failed

    @property
    def passed(self) -> bool:
        """To have compared nothing is no pass."""
        return 0 < self.same == self.compared

    def add(self, run: Comparison) -> None:
        """Counts one run's comparison."""
        if run.verdict == "skipped":
            self.skipped[run.reason] = self.skipped.get(run.reason, 0) + 1
            return
        setattr(self, run.verdict, getattr(self, run.verdict) + 1)
        if run.verdict != "same" and len(self.examples) < _EXAMPLES:
            self.examples.append(run)
        for trial in run.trials:
            for name in ("refused", "repeated", "nested", "was", "now"):
                setattr(self, name, getattr(self, name) + getattr(trial, name))

    def __str__(self) -> str:
        counts = (f"{getattr(self, name):,} {name}" for name in ("same", "different", "flaky", "failed"))
        lines = [
            f"Runs compared: {self.compared:,} ({', '.join(counts)}).",
            f"was {self.was}; now {self.now}",
        ]
        if self.refused:
            lines.append(f"Calls that a person refused: {self.repeated:,} of {self.refused:,} made again.")
        if self.nested:
            lines.append(f"Calls within sub-agents, not compared: {self.nested:,}.")
        return "\n".join([*lines, *(f"Skipped {n:,}: {reason}." for reason, n in self.skipped.items())])
