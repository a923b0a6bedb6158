"""Finds the numbers, ids and addresses that a model has made up."""

import re
from collections.abc import Iterator
from decimal import Decimal

from tukang.messages import Request, Results, User
from tukang.support.argument_text import map_leaves

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ADDRESS = re.compile(r"""https?://[^\s)\]>*"']*[\w/]""")


def unfounded_addresses(text: str, request: Request) -> list[str]:
    return [each for each in _ADDRESS.findall(text) if not any(each in said for said in _said(request))]


def unfounded(data: object, request: Request) -> list[str]:
    """Its numbers that stand nowhere in what the user and the tools have said."""
    known = {value for text in _said(request) for each in _NUMBER.findall(text) for value in _readings(each)}
    written: list[str] = []
    map_leaves(data, lambda value: written.extend(_NUMBER.findall(str(value))))
    return [each for each in dict.fromkeys(written) if not _is_among(each, known)]


def _said(request: Request) -> Iterator[str]:
    yield request.instructions
    for message in request.messages:
        if isinstance(message, User):
            yield message.text
        elif isinstance(message, Results):
            yield from (result.content for result in message.results)


def _is_among(number: str, known: set[Decimal]) -> bool:
    """One digit is let through, since lists are numbered and counts are spelt out."""
    if not (values := set(_spellings(number))):  # Such as a list without spaces, or a version.
        return all(Decimal(part) in known or len(part) == 1 for part in re.split("[.,]", number))
    return len(number) == 1 or not known.isdisjoint(values)


def _readings(number: str) -> Iterator[Decimal]:
    """1,250 may be one number in two conventions, or two cells of a row."""
    for text in (number, *number.split(",")):
        yield from list(_spellings(text)) or map(Decimal, re.split("[.,]", text))


def _spellings(number: str) -> Iterator[Decimal]:
    for grouping, point in (",.", ".,"):
        if re.fullmatch(rf"\d+([{grouping}]\d{{3}})*([{point}]\d+)?", number):
            yield Decimal(number.replace(grouping, "").replace(point, "."))
