"""Ages as people write them, such as 12h or 90d."""

import re

from tukang.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def seconds_in(text: str) -> int | None:
    age = re.fullmatch(r"(\d{1,9})([smhdw])", text)
    return int(age[1]) * _UNITS[age[2]] if age else None


def checked_age(text: object) -> int:
    if not (seconds := isinstance(text, str) and seconds_in(text)):
        raise UsageError(f"{text!r:.80} is not an age above zero, such as 12h or 90d.")
    return seconds
