"""Makes calls fit to be recorded, and to be known again."""

import hashlib
import json
import re
from collections.abc import Container, Sequence
from decimal import Decimal

from tukang.core.limits import Limits
from tukang.messages import Call
from tukang.support.argument_text import escaped, fits_float, parse_json, well_formed

_USABLE_ID = re.compile(r"[\w.:|=+/-]{1,80}", re.ASCII)
_KEPT_OF_OVERSIZE = 2_000
_LONGEST_NAME = 256


def admitted(
    calls: Sequence[Call], limits: Limits, used_ids: Container[str] = (), salt: int = 0
) -> tuple[Call, ...]:
    """With well-formed text of a bounded size, and for each an id that no other call has."""
    found, taken = [], set()
    for position, call in enumerate(calls):
        call_id = call.id
        while call_id in used_ids or call_id in taken or not _USABLE_ID.fullmatch(call_id):
            seed = (position, call_id, salt if call_id in used_ids else 0)
            call_id = hashlib.sha256(repr(seed).encode()).hexdigest()[:9]
        taken.add(call_id)
        is_oversize = limits.is_oversize(call.arguments)
        arguments = escaped(call.arguments[:_KEPT_OF_OVERSIZE] if is_oversize else call.arguments)
        found.append(Call(call_id, well_formed(call.name[:_LONGEST_NAME]), arguments, is_oversize))
    return tuple(found)


def call_key(name: str, arguments: str) -> str:
    """The same whatever the order of the keys, and another if any digit differs."""
    try:
        return digest([name, parse_json(arguments, exact=True)])
    except ValueError, ArithmeticError:
        return digest([name, arguments])


def _number(number: Decimal) -> float | str:
    return float(number) if fits_float(number) else f"\ud800{number}"  # No valid text starts so.


_sorted_json = json.JSONEncoder(sort_keys=True, default=_number).encode


def digest(value: object) -> str:
    return hashlib.sha256(_sorted_json(value).encode()).hexdigest()[:24]
