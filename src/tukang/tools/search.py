"""Finds tools by the words of their definitions."""

import functools
import heapq
import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from tukang.messages import Definition
from tukang.support.schemas import nodes

_QUERY_CHARACTERS = 4000
# Each field's weight and BM25's b for it. Having many parameters or values does not count against a tool.
_FIELDS = (
    (5.0, 0.75),  # The name.
    (1.0, 0.9),  # The description.
    (1.0, 0.75),  # The parameters' names,
    (0.5, 0.0),  # their descriptions,
    (1.0, 0.0),  # and their listed values.
)
_SATURATION = 1.2  # BM25's k1.
_MINOR_WEIGHT = 0.25  # Of a pair of words, and of a number, which is more often an argument than a topic.
_DAY = re.compile(  # A request that names a day is for a tool that takes a date.
    r"\b(?:\d{4}[-./]\d\d?[-./]\d\d?|\d\d?(?:st|nd|rd|th)|tomorrow|[a-z]{2,6}day|january|february|march"
    r"|april|june|july|august|september|october|november|december)\b",
    re.IGNORECASE,
)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese: a character is a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+|\d+")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about also am an and any are as at be been but by can could d did do does for from had has have
        he her his how i if in into is it its like ll m may me my need of on or our please re s she should so
        some t than that the their them then there these they this those to us ve want was we were what when
        where which who will with would you your""",
    )
)


class Index:
    """Ranks with BM25F. It never changes once built, so threads can share it."""

    def __init__(self, definitions: Sequence[Definition]) -> None:
        self._names = [each.name for each in definitions]
        self._counts: dict[str, dict[int, float]] = {}
        """For each term, how often each tool has it, weighted by the field and its length."""
        texts = [_fields(each) for each in definitions]
        for field, (weight, penalty) in enumerate(_FIELDS):
            documents = [_terms(each[field]) for each in texts]
            average = sum(map(len, documents)) / max(len(documents), 1) or 1
            for number, terms in enumerate(documents):
                share = weight / (1 - penalty + penalty * len(terms) / average)
                for term, times in Counter(terms).items():
                    counts = self._counts.setdefault(term, {})
                    counts[number] = counts.get(number, 0) + times * share

    def search(self, query: str, limit: int = 5, among: Container[str] | None = None) -> list[str]:
        """The names of the tools that fit best, best first. Only those in `among`, if it is given."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in dict.fromkeys(_terms(query[:_QUERY_CHARACTERS])):
            counts = self._counts.get(term, {})
            rarity = math.log((len(self._names) + 1) / (len(counts) + 0.5))
            rarity *= _MINOR_WEIGHT if " " in term or term.isdigit() else 1
            for number, count in counts.items():
                scores[number] += rarity * count / (count + _SATURATION)
        if (name := query.strip()) in self._names:
            scores[self._names.index(name)] = math.inf
        seen = (number for number in scores if among is None or self._names[number] in among)
        return [self._names[number] for number in heapq.nlargest(limit, seen, scores.__getitem__)]


def words(text: str) -> list[str]:
    """The words that carry meaning, without their English endings. Names are split into theirs."""
    found = _WORD.findall(unicodedata.normalize("NFKC", _HUMP.sub(" ", text)).casefold())
    return [_stem(word) for word in found if word not in _FILLER]


@functools.lru_cache(8192)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _terms(text: str) -> list[str]:
    """Each word; its start, by which "calculate" finds "calculation"; and each pair of neighbours."""
    found = words(_DAY.sub(r"\g<0> date", text))
    spelled = [word for word in found if not word.isdigit()]
    return [*found, *(f"{word[:5]}*" for word in spelled), *map(" ".join, itertools.pairwise(spelled))]


def _fields(definition: Definition) -> tuple[str, ...]:
    parts = nodes(definition.parameters)
    return (
        definition.name,
        definition.description,
        " ".join(name for part in parts for name in part.get("properties", ())),
        " ".join(str(part.get("description", "")) for part in parts),
        " ".join(str(value) for part in parts for value in part.get("enum", ())),
    )
