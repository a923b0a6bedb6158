"""What a run's requests cost, by the list prices in genai-prices."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from tukang.errors import MissingExtraError
from tukang.events import Consulted, Replied, Stored
from tukang.messages import Usage

_PROVIDERS = {"openai-chat": "openai", "gemini": "google"}
_FREE = ("local", "ollama", "vllm", "llamacpp")


def price(spec: str, usage: Usage, at: float | None = None) -> Decimal | None:
    """In US dollars, or None if the model's price is not known."""
    provider, _, name = spec.partition(":")
    if provider in _FREE:
        return Decimal(0)
    try:
        import genai_prices
    except ImportError:
        raise MissingExtraError("Working out costs", "prices") from None
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return genai_prices.calc_price(
            counted,
            name,
            provider_id=_PROVIDERS.get(provider, provider),
            genai_request_timestamp=datetime.fromtimestamp(at, UTC) if at else None,
        ).total_price
    except LookupError, ValueError:
        return None


class Meter:
    """Prices each request of a growing run once."""

    def __init__(self) -> None:
        self._seen = 0
        self._total: Decimal | None = Decimal(0)

    def total(self, events: Sequence[Stored]) -> Decimal | None:
        for event in events[self._seen :]:
            if isinstance(event, (Replied, Consulted)) and self._total is not None:
                cost = price(event.model, event.usage, event.at)
                self._total = None if cost is None else self._total + cost
        self._seen = len(events)
        return self._total
