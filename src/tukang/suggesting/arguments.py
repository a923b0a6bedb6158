"""What a rule could say of each argument of a call. One of unknown meaning counts as a destination."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from tukang.confidential import REMOVED, scrub_error
from tukang.display import visible
from tukang.suggesting.drafts import Scalar

# Other prefixes change the meaning, as in `reply_to_message`, `parent_title` and `sql_text`.
_PROSE = re.compile(
    r"(?i)((new|e?mail|letter|message|post|comment|event|html|plain)[_.])?"
    r"(body|text|message|content|description|notes?|comment|summary|reason|memo|(?P<heading>subject|title))"
)
_MAKES = re.compile(r"(?i)(^|[_.-])(send|create|add|post|schedule|draft|new)")
_DELETES = re.compile(r"(?i)delete|remove|drop|cancel|erase|purge|revoke")
_PLACE = re.compile(r"\s*([/~#@]|[A-Za-z]:\\)|[^@]{0,60}<\S+@\S+>\s*\Z|(\s*[^\s@]+@[^\s@]+)+\s*\Z")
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


def deletes(tool: str) -> bool:
    return bool(_DELETES.search(tool))


def moment_patterns(values: Sequence[str]) -> set[str]:
    """For dates written as these are. Empty unless all are dates."""
    return {re.sub(r"\d", "[0-9]", each) for each in values} if all(map(_MOMENT.fullmatch, values)) else set()


def picks_a_target(tool: str, name: str, values: Sequence[str]) -> bool:
    """A title names what a tool makes, but chooses what it changes. Any text or date may choose what goes."""
    prose = _PROSE.fullmatch(name)
    is_heading = prose and prose["heading"] and not _MAKES.search(tool)
    return bool(is_heading) or deletes(tool) or any(map(_PLACE.match, values))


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
