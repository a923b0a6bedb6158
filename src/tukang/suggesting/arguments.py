"""What a rule could say of each argument of a call. One of unknown meaning counts as a destination."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from tukang.confidential import REMOVED, scrub_error
from tukang.display import visible
from tukang.suggesting.drafts import Scalar

_PROSE = re.compile(
    r"(?i)(.*[_.])?(body|subject|text|message|content|description|title|notes?|comment|summary|reason|memo)"
)
_QUANTITY = re.compile(r"(?i)(.*[_.])?(amount|price|total|cost|quantity|count|cents|percent|duration)")
_CREDENTIAL = re.compile(r"(?i)passw|passphrase|secret|token|credential|api_?key|(\b|_)(pin|pwd|otp|cvv)$")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?")
_NUMBER = re.compile(r"-?[0-9]{1,12}(\.[0-9]{1,6})?")
_LONGEST_VALUE = 200


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


def is_content(name: str, values: Sequence[Any]) -> bool:
    """It says what or when, and not to whom or on what."""
    if not all(isinstance(value, str) for value in values):
        return False
    return bool(_PROSE.fullmatch(name)) or all(map(_MOMENT.fullmatch, values))


def reads_as_content(value: str) -> bool:
    """A `message` or a `subject` that is always one word may be an id."""
    return " " in value or bool(_MOMENT.fullmatch(value))


def quantities(name: str, values: Sequence[Any]) -> list[float]:
    """Empty for other numbers: between two ids lie other people's."""
    if not (_QUANTITY.fullmatch(name) and all(_NUMBER.fullmatch(str(value)) for value in values)):
        return []
    return [int(each) if each == int(each) else float(each) for each in map(Decimal, map(str, values))]


def is_printable(value: Any, secrets: Sequence[str]) -> bool:
    """It is no secret, and means the same in Python, in TOML and on a screen."""
    text = str(value)
    return (
        isinstance(value, Scalar)
        and len(text) <= (_LONGEST_VALUE if isinstance(value, str) else 18)
        and text.isprintable()
        and not any(part in text for part in (*secrets, REMOVED, "${"))
        and text == visible(text) == scrub_error(text)
    )
