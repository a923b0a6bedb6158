import re
import sys
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import force_setattr

from tukang.errors import UsageError

RISKS = ("low", "medium", "high", "critical")
CHARS_PER_TOKEN = 4
"""For estimates, where no provider has counted."""
_OPTIONAL = ("context_tokens", "calls", "tokens", "seconds", "cost")


class Limits(Struct, frozen=True, kw_only=True):
    """Bounds on one call, one reply and one run. A spent budget ends the run in an answer."""

    timeout: float = 60.0
    """Seconds per call, for tools that set none."""
    result_chars: int = 16_000
    """Of one result, shown to the model at a time."""
    kept_chars: int = 16_000_000
    """Of one result, kept for paging."""
    calls_per_reply: int = 128
    argument_bytes: int = 1_000_000
    argument_depth: int = 64
    repeats: int = 4
    """Steps in a row with the same calls and the same results."""
    answer_retries: int = 2
    """Times in a row that an answer is sent back for being empty, or not of the type asked for."""
    tools: int = 128
    """Offered at once. With more, the model searches for them."""
    depth: int = 5
    """Of calls under calls, such as those of a sub-agent's sub-agent."""
    context_tokens: int | None = None
    """In place of the size that the model states, if it states one."""
    calls: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    """Working time per run. Waiting for a person does not count."""
    cost: float | None = None
    """US dollars per run."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            if isinstance(value, bool) or not (isinstance(value, (int, float)) and value > 0):
                raise UsageError(f"The limit {name} must be a positive number, not {value!r}.")
            value = min(value, sys.maxsize)
            if name not in ("timeout", "seconds", "cost"):
                if value % 1:
                    raise UsageError(f"The limit {name} must be a whole number, not {value!r}.")
                value = int(value)
            force_setattr(self, name, value)
        if self.result_chars < 500:
            raise UsageError("The limit result_chars must be at least 500, to fit the note on paging.")

    @property
    def has_budget(self) -> bool:
        """Whether calls, tokens, seconds or cost are capped."""
        return bool(self.calls or self.tokens or self.seconds or self.cost)

    def is_oversize(self, arguments: str) -> bool:
        """Whether the text of a call's arguments is longer than `argument_bytes`."""
        limit = self.argument_bytes
        return len(arguments) * 4 > limit and len(arguments.encode(errors="replace")) > limit


_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}


class Rate(Struct, frozen=True):
    """At most `count` in any span of `seconds`."""

    count: Decimal
    seconds: float
    text: str

    @classmethod
    def parse(cls, text: str, is_sum: bool = False) -> Rate:
        found = re.fullmatch(
            rf"\s*(\d{{1,18}}(?:\.\d{{1,18}})?)\s*/\s*([1-9]\d{{,8}})?\s*({'|'.join(_SECONDS)})s?\s*",
            str(text),
        )
        if not found or not Decimal(found[1]) or ("." in found[1] and not is_sum):
            raise UsageError(
                f'{text!r} is not a rate. Write one like "10/hour" or "3/15 minutes",'
                f" in units of {', '.join(_SECONDS)}."
            )
        return cls(Decimal(found[1]), int(found[2] or 1) * _SECONDS[found[3]], text)
