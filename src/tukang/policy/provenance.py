"""Which of a call's values the user wrote, and which the model added of its own accord."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tukang.support.schemas import Schema, alternatives

# Only punctuation that is itself beside a space ends a word: the dot in "acme.test.evil" does not.
_WORD_START = re.compile(r"""(?:\A|\s|\]\()[(\[<"'`“\u2018«$€£¥]*\Z""")
_WORD_END = re.compile(r"""(?:['\u2019]s)?[)\]>"'`”\u2019».,;:!?]{0,8}(?:\s|\Z)""")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ \u00a0\u2009\u202f](?=[0-9]{3}(?![0-9]))")


class FromUser:
    def __repr__(self) -> str:
        return "from_user"


from_user = FromUser()
"""A condition for allow rules: the user wrote this value in this conversation."""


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


def extras(schema: Schema, arguments: dict[str, Any]) -> tuple[str, ...]:
    """The optional arguments, and with dots the optional fields, that are not at their defaults."""
    return tuple(dict.fromkeys(_extras(schema, [schema], arguments, "")))


def _extras(root: Schema, schemas: list[Any], value: Any, prefix: str) -> Iterator[str]:
    if not isinstance(value, (list, dict)):
        return
    places = alternatives(root, schemas)
    if isinstance(value, list):
        for item in value:
            yield from _extras(root, [place.get("items") for place in places], item, prefix)
        return
    for name, item in value.items():
        owners = [place for place in places if name in place.get("properties", ())]
        bodies = [owner["properties"][name] for owner in owners]
        if not (owners and all(name in owner.get("required", ()) for owner in owners)):
            # Which branch of a union applies is not known here, so the value must be the default in each.
            if bodies and all(_is_default(item, body) for body in bodies):
                continue
            yield prefix + name
        yield from _extras(root, bodies, item, f"{prefix}{name}.")


def _is_default(value: Any, schema: Any) -> bool:
    """Where no default is stated, even null or an empty list may mean "clear" or "all"."""
    if not isinstance(schema, dict) or "default" not in schema:
        return False
    return bool(value == schema["default"] or (schema["default"] is None and value == []))
