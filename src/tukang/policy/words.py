"""Whether a value stands whole in a text."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

# Only punctuation that is itself beside a space ends a word: the dot in "acme.test.evil" does not.
_WORD_START = re.compile(r"""(?:\A|\s|\]\()[(\[<"'`“\u2018«$€£¥]*\Z""")
_WORD_END = re.compile(r"""(?:['\u2019]s)?[)\]>"'`”\u2019».,;:!?]{0,8}(?:\s|\Z)""")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ \u00a0\u2009\u202f](?=[0-9]{3}(?![0-9]))")


def user_wrote(value: Any, prompts: Sequence[str]) -> bool:
    """Whether the value stands in a prompt as whole words. A number may be spelled otherwise, as 10.50."""
    if value is None or isinstance(value, bool):
        return False
    if isinstance(value, (int, float, Decimal)):
        return Decimal(str(value)) in _numbers_in(tuple(prompts))
    return any(place_of(str(value), prompt) for prompt in prompts)


def place_of(value: str | float | Decimal, text: str) -> tuple[int, int] | None:
    """The start and end of the first place where the value stands in the text, as `user_wrote` sees it."""
    if not isinstance(value, str):
        wanted = Decimal(str(value))
        return next((found.span() for found in _numbers(text) if Decimal(found[0]) == wanted), None)
    start = text.find(value) if any(map(str.isalnum, value)) else -1
    while start >= 0 and not _is_whole(text, start, start + len(value)):
        start = text.find(value, start + 1)
    return (start, start + len(value)) if start >= 0 else None


@lru_cache(maxsize=1)  # A list of numbers would otherwise read the prompts once for each.
def _numbers_in(prompts: tuple[str, ...]) -> set[Decimal]:
    return {Decimal(found[0]) for found in _numbers("\n".join(prompts))}


def _numbers(text: str) -> Iterator[re.Match[str]]:
    text = _SPACED_THOUSANDS.sub(",", text)  # 2 500 is neither 2 nor 500.
    return (found for found in _NUMBER.finditer(text) if _is_whole(text, *found.span()))


def _is_whole(prompt: str, start: int, end: int) -> bool:
    return bool(_WORD_START.search(prompt, max(0, start - 8), start) and _WORD_END.match(prompt, end))


def words_in(text: str) -> Iterator[str]:
    for found in re.finditer(r"\w(?:\S*\w)?", text):
        if _is_whole(text, *found.span()):
            yield found[0]
