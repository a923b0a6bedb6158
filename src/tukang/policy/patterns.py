"""Patterns on text that a tool may read as a path, a URL or a list of addresses."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Callable
from unicodedata import normalize
from urllib.parse import unquote

Fits = Callable[[str], object]

_URL = re.compile(r"([A-Za-z*][\w+.*-]*://[^/?#]*)(.*)", re.DOTALL)
_DRESSED_HOST = re.compile(r"\A(\w+://)(?:[^/?#]*@)?([^/?#:@]*?)\.?(?::\d*)?(?:/|\Z)")
# What a tool might do to a path before it uses it. Which of these it does is not known here.
_RESPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda text: text.partition("#")[0].partition("?")[0],
    unquote,
    lambda text: re.sub(r"[\t\r\n]", "", text).strip(),
    lambda text: text.replace("\\", "/"),
)


def compile_pattern(pattern: str | re.Pattern[str], surely: bool) -> Callable[[str], bool]:
    reads_as = _surely if surely else _possibly
    if isinstance(pattern, re.Pattern):
        return lambda text: reads_as(text, pattern.fullmatch if surely else pattern.search)
    fits = _glob(pattern, surely)

    def matches(text: str) -> bool:
        if "@" not in pattern or "@" not in text:
            return reads_as(text, fits)
        addresses = [word for word in re.split(r"[\s,;<>]+", text) if "@" in word]
        if not surely:
            return any(map(fits, addresses)) or _possibly(text, fits)
        whole = len(addresses) == text.count("@") and all("@" in part for part in re.split("[,;]", text))
        return whole and bool(fits(text)) and all(_surely(address, fits) for address in addresses)

    return matches


def _glob(pattern: str, surely: bool) -> Fits:
    pattern = pattern if surely else normalize("NFKC", pattern)
    either = f"{fnmatch.translate(pattern)}|{re.escape(pattern)}\\Z"  # a[1].txt is a name, too.
    if not surely and not pattern.startswith(("/", "*")):  # An absolute path may name the same file.
        either += f"|{fnmatch.translate(f'/*/{pattern}')}"
    whole = re.compile(either, re.NOFLAG if surely else re.IGNORECASE).match
    if not (surely and (url := _URL.fullmatch(pattern))):
        return whole

    def fits(text: str) -> object:
        """A * in the host must not run on into a path, nor stand for a user name."""
        origin = given[1] if (given := _URL.fullmatch(text)) else ""
        return not re.search(r"[@\\]", origin) and fnmatch.fnmatchcase(origin, url[1]) and whole(text)

    return fits


def _surely(text: str, fits: Fits) -> bool:
    spellings = _spellings(text)
    if climbing := [each for each in spellings if ".." in each.split("/")]:
        return all(map(fits, [text, *map(_resolved, climbing)]))
    return bool(fits(text) or (len(spellings) == 1 and fits(_resolved(text))))


def _possibly(text: str, fits: Fits) -> bool:
    return any(map(fits, _readings(text)))


@functools.lru_cache(8)  # Every rule asks about the same few arguments.
def _readings(text: str) -> frozenset[str]:
    spellings = _spellings(text)
    spellings |= {_DRESSED_HOST.sub(r"\1\2/", each) for each in spellings}
    spellings |= {normalize("NFKC", each) for each in spellings}  # A Mac spells names another way.
    return spellings.union(map(_resolved, spellings))


@functools.lru_cache(8)
def _spellings(text: str) -> frozenset[str]:
    spellings = {text, text.strip()}
    if re.search(r"[/\\%]", text):
        for respell in _RESPELLINGS:
            spellings |= set(map(respell, spellings))
    return frozenset(spellings)


def _resolved(text: str) -> str:
    origin, path = url.groups() if (url := _URL.fullmatch(text)) else ("", text)
    return origin + (path and re.sub("^//", "/", posixpath.normpath(path)))
