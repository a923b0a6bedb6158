"""Whether a value stands whole in a text."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

# Only punctuation that is itself beside a space ends a word: the dot in "acme.test.evil" does not.
_WORD_START = re.compile(r"""(?:\A|\s|\]\()[(\[<"'`“\u2018«$€£¥\uffe5]*\Z""")
_WORD_END = re.compile(r"""(?:["`]*['\u2019]s)?[)\]>"'`”\u2019».,;:!?]{0,8}(?:\s|\Z)""")
_NUMBER = re.compile(r"-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ \u00a0\u2009\u202f](?=[0-9]{3}(?![0-9]))")
_COMMA_MAY_BE_POINT = re.compile(r"(?<![$£¥\uffe5])-?[0-9]+,(?!000)[0-9]{3}")

# The rest are compiled on first use, since most values are found without them.
_EMPHASIS = (
    r"(?<![A-Za-z0-9])(\*{1,3}|_{1,3}|~~)(?=[^\s*_]|[*_]{1,3}\w)"
    r"((?:(?!\s\1).){1,300}?)(?<=\S)\1(?![A-Za-z0-9@])"
)
_ADDRESS = r"[\w.+'-]++@[\w-]++(?:\.[\w-]++)*+"
_ADDRESSES = rf"(?<![\w.+'-]){_ADDRESS}(?:[,;]{_ADDRESS})+"
_WIDE_PUNCTUATION = (
    r"[\u3001\u3008-\u3011\uff01\uff08\uff09\uff1b\uff1f]"
    r"|(?<!\d)[\uff0c\uff1a]|[\uff0c\uff1a](?!\d)"  # Between digits, these are part of a number.
    r"|(?<![A-Za-z0-9])\u3002|\u3002(?![A-Za-z0-9])"  # Within a host's name, this is a dot.
)
_CJK = r"[\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]"
_JOINS = r"[@./\\_+=%&#-]"
_FREE_CJK = rf"(?<!{_CJK})(?<![A-Za-z0-9]{_JOINS})(?<![@/\\]){_CJK}++(?![@/\\]|{_JOINS}\w)"
_SCALES = "十百千万萬亿億兆点십백천만억"
_CJK_NUMERAL = rf"[零一二两三四五六七八九{_SCALES}]{{2,}}|(?<=\d)[{_SCALES}]|[负負{_SCALES}](?=\d)"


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
        return next((span for number, span in _numbers(text) if number == wanted), None)
    start = text.find(value) if any(map(str.isalnum, value)) else -1
    while start >= 0:
        span = start, start + len(value)
        if _is_whole(text, *span) or _is_set_apart(text, *span):
            return span
        start = text.find(value, start + 1)
    return None


def _is_set_apart(text: str, start: int, end: int) -> bool:
    """Any place within CJK text may begin or end a word, though one character alone is seldom one."""
    spaced = _spaced_out(text)
    begins, ends = (text[place].isalpha() and spaced[place] == " " for place in (start, end - 1))
    if begins and end - start == 1:
        return False
    return bool((begins or _starts_word(spaced, start)) and (ends or _WORD_END.match(spaced, end)))


def words_in(text: str) -> Iterator[str | Decimal]:
    """The single words and numbers that stand whole in the text."""
    spaced = _spaced_out(text)
    for found in re.finditer(r"\w(?:\S*\w)?", spaced):
        if _is_whole(spaced, *found.span()) and not _NUMBER.fullmatch(found[0]):
            yield text[found.start() : found.end()]
    for number, (start, end) in _numbers(text):
        yield from (text[start:end], number)


@lru_cache(maxsize=1)  # A list of numbers would otherwise read the prompts once for each.
def _numbers_in(prompts: tuple[str, ...]) -> set[Decimal]:
    return {number for number, _ in _numbers("\n".join(prompts))}


def _numbers(text: str) -> Iterator[tuple[Decimal, tuple[int, int]]]:
    text = _spaced_out(_SPACED_THOUSANDS.sub("x", text))  # 2 500 is neither 2 nor 500.
    for found in _NUMBER.finditer(text):
        if _is_whole(text, *found.span()) and not _COMMA_MAY_BE_POINT.fullmatch(text, *found.span()):
            yield Decimal(found[0].replace(",", "")), found.span()


@lru_cache(maxsize=1)
def _spaced_out(text: str) -> str:
    """Of the same length, with a space or a quote for whatever else sets words apart."""
    for _ in range(2):  # Emphasis may be nested.
        text = re.sub(_EMPHASIS, lambda found: found[2].join(['"' * len(found[1])] * 2), text)
    if not text.isascii():
        text = re.sub(_WIDE_PUNCTUATION, " ", text)
        numerals = {place for found in re.finditer(_CJK_NUMERAL, text) for place in range(*found.span())}
        text = re.sub(
            _FREE_CJK,
            lambda run: "".join("x" if place in numerals else " " for place in range(*run.span())),
            text,
        )
    return re.sub(_ADDRESSES, _apart, text)


def _apart(addresses: re.Match[str]) -> str:
    """A comma within a URL separates nothing."""
    is_list = _is_whole(addresses.string, *addresses.span())
    return re.sub("[,;]", " ", addresses[0]) if is_list else addresses[0]


def _is_whole(prompt: str, start: int, end: int) -> bool:
    return bool(_starts_word(prompt, start) and _WORD_END.match(prompt, end))


def _starts_word(text: str, start: int) -> re.Match[str] | None:
    return _WORD_START.search(text, max(0, start - 8), start)
