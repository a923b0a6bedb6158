"""Finds tools by the words of their definitions."""

import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from tukang.messages import Definition

_QUERY_CHARACTERS = 4000
_SATURATION, _LENGTH_PENALTY = 1.2, 0.75  # BM25's k1 and b.
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W_]+")


class Index:
    """Ranks with BM25. It never changes once built, so threads can share it."""

    def __init__(self, definitions: Sequence[Definition]) -> None:
        self._names = [each.name for each in definitions]
        texts = [" ".join([each.name, each.description, *_texts(each.parameters)]) for each in definitions]
        counts = [Counter(words(text)) for text in texts]
        average = sum(each.total() for each in counts) / max(len(counts), 1) or 1
        self._weights: dict[str, dict[int, float]] = {}
        for number, count in enumerate(counts):
            norm = 1 - _LENGTH_PENALTY + _LENGTH_PENALTY * count.total() / average
            for term, times in count.items():
                self._weights.setdefault(term, {})[number] = times / (times + _SATURATION * norm)

    def search(self, query: str, limit: int = 5, among: Container[str] | None = None) -> list[str]:
        """The names of the tools that fit best, best first. Only those in `among`, if it is given."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in dict.fromkeys(words(query[:_QUERY_CHARACTERS])):
            weights = self._weights.get(term, {})
            rarity = math.log((len(self._names) + 1) / (len(weights) + 0.5))
            for number, weight in weights.items():
                scores[number] += rarity * weight
        seen = (number for number in scores if among is None or self._names[number] in among)
        return [self._names[number] for number in heapq.nlargest(limit, seen, scores.__getitem__)]


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _HUMP.sub(" ", text)).casefold())


def _texts(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping):
        for name, body in schema.get("properties", {}).items():
            yield name
            yield from _texts(body)
        yield str(schema.get("description", ""))
