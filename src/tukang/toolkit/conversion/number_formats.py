"""A cell's number with what its format adds to its meaning. It is never rounded to the format."""

import operator
import re
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"?|\[[^]]*]?|[\\_*!].|general|g/\w+|e[+-]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TESTS |= {"=": operator.eq, "<>": operator.ne}
_CURRENCY = re.compile(r"[A-Z]{0,3}[$£¥\u20a0-\u20cf\uffe5]|[A-Z]{3}|Rp\.?")


class Section(NamedTuple):
    """One of a format's parts between semicolons."""

    code: str
    """What is not literal text, in lower case."""
    before: str
    digits: list[str]
    """From the first place for a digit to the last. Literal text in it starts with a quote."""
    after: str
    condition: tuple[str, float] | None


def shown(value: float, style: str, epoch: datetime) -> str:
    sections = _sections(style)
    section = _chosen(sections, value)
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # a spreadsheet's own precision
    if not number.is_finite():
        return str(value)
    if re.search(r"[ymdhs]", section.code) and not re.search(r"[#?]|(?<![.0])0", section.code):
        return _moment(value, section.code, epoch) or f"{number:f}"
    label = (section.before + section.after).strip()
    if not section.digits or (number == 0 and "?" in section.code and "0" not in section.code):
        return f"{number:f} [shown as {label}]" if re.search(r"\w", label) else f"{number:f}"
    if re.search(r"e[+-]|[0#?]/[\d#?]*[1-9#?]", section.code):  # an exponent or a fraction would round it
        return f"{number:f} {label}".strip()
    return _labelled(number, section, sections[0])


def _labelled(number: Decimal, section: Section, first: Section) -> str:
    thousands = len("".join(re.findall(r"(?<=[0#?]),++(?![0#?])", section.code)))
    percent = section.code.count("%")
    digits = _filled(abs(number).scaleb(2 * percent - 3 * thousands), section.digits, bool(thousands))
    digits += "%" * percent
    before, after = section.before, section.after
    label = (before + after).strip()
    # A later section stands for the minus sign: with one of its own, brackets, a colour or a word.
    own_sign = number < 0 and section is not first
    sign = "-" * (number < 0 and not own_sign)
    as_in_sheet = f"{sign}{before}{digits}{after}".strip()
    if own_sign:
        misleads = _unsigned(label) not in ("", _unsigned(first.before + first.after))
    else:
        misleads = bool(re.fullmatch(r"\W*[-\u2212(]\W*", before)) and (")" in after or "(" not in before)
    if thousands or misleads or re.search(r"\d\.?$", before) or re.match(r"[.,]?\d", after):
        return f"{number:f} [shown as {as_in_sheet}]"
    if own_sign:
        return f"-{digits} {_unsigned(label)}".strip()
    return f"{sign}{digits} {label}".strip() if _CURRENCY.fullmatch(label) or not before else as_in_sheet


def _unsigned(label: str) -> str:
    return label.strip("-+\u2212() ")


@lru_cache(maxsize=1024)
def _sections(style: str) -> list[Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(style):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [_section(part) for part in parts[:3] if "@" not in part] or [_section(["#"])]


def _section(tokens: list[str]) -> Section:
    code, parts, condition = "", [], None
    for token in tokens:
        if found := _CONDITION.fullmatch(token):
            condition = found[1], float(found[2])
        elif token.lower().startswith(("general", "g/")):
            code += "#"
            parts.append("#")
        elif token[0] in '"\\!' or token.startswith("[$"):
            literal = token[2:-1].partition("-")[0] if token[0] == "[" else token[1:].removesuffix('"')
            parts.append('"' + literal)
        elif token[0] not in "[_*" or re.fullmatch(r"(?i)\[(h+|m+|s+)]", token):
            code += token.lower()
            if token not in ",%":
                parts.append(token if token in "0#?." else '"' + token)
    places = [at for at, part in enumerate(parts) if part[0] != '"']
    first, end = (places[0], places[-1] + 1) if places else (0, 0)
    before, after = ("".join(part[1:] for part in side) for side in (parts[:first], parts[end:]))
    if re.search(r"/[1-9]", code):  # a fixed denominator
        after = after.lstrip("/0123456789")
    return Section(code, before, parts[first:end], after, condition)


def _chosen(sections: list[Section], value: float) -> Section:
    usual = [(">" if len(sections) > 2 else ">=", 0.0), ("<", 0.0)]
    for section, default in zip(sections[:-1], usual, strict=False):
        test, bound = section.condition or default
        if _TESTS[test](value, bound):
            return section
    return sections[-1]


def _filled(number: Decimal, places: list[str], scaled: bool) -> str:
    whole, _, fraction = f"{number:f}".partition(".")
    point = places.index(".") if "." in places else len(places)
    fraction = (fraction.rstrip("0") if scaled else fraction).ljust(places[point:].count("0"), "0")
    whole = whole.zfill(places[:point].count("0"))
    if not fraction:  # text between the digits, as in a telephone number
        rest, whole = whole, ""
        for place in reversed(places[:point]):
            if rest and place[0] == '"':
                whole = place[1:] + whole
            elif rest:
                rest, whole = rest[:-1], rest[-1] + whole
        whole = rest + whole
    return f"{whole}.{fraction}" if fraction else whole


def _moment(days: float, code: str, epoch: datetime) -> str | None:
    """None if no calendar has that day."""
    whole_days, milliseconds = divmod(round(abs(days) * 86_400_000), 86_400_000)
    is_date = "[" not in code and (re.search("[yd]", code) or not re.search("[hs]", code))
    if not is_date and ("[" in code or days < 367):
        return "-" * (days < 0) + _clock(whole_days * 86_400_000 + milliseconds, 1 if "[" in code else 2)
    if epoch.year == 1899:  # This system starts at 1, and counts a 29 February 1900.
        if whole_days in (0, 60):
            return None
        whole_days += whole_days < 60
    if days < 0 or whole_days > (datetime.max - epoch).days:
        return None
    date = (epoch + timedelta(whole_days)).date()
    return f"{date} {_clock(milliseconds, 2)}" if milliseconds else str(date)


def _clock(milliseconds: int, hour_digits: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f"{rest / 1000:06.3f}".rstrip("0").rstrip(".")
    return f"{minutes // 60:0{hour_digits}}:{minutes % 60:02}:{seconds}"
