"""What must not reach a model or a log: credentials in text, and tukang's own files."""

import json
import logging
import os
import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from tukang.confidential.keys import labelled_keys, shaped_keys
from tukang.confidential.passwords import url_passwords
from tukang.confidential.private_keys import private_key_lines

REMOVED = "[secret removed]"
JOURNAL_ID = int.from_bytes(b"tkng")
"""The `application_id` by which a SQLite file is known to be a journal."""

# Too broad for results, where it would garble source code, but right for the text of an exception.
_IN_ERRORS = re.compile(
    r"""(?ix)
    ( (?:password|passwd|pwd|secret|token|api[_-]?key) ['"]?\s?[=:]\s? ) (?: '[^']*' | "[^"]*" | [^\s&;,]+ )
    | ( ://[^\s:/@]{0,256}+: ) (?!\d+/) \S{1,256} (?=@)
    | ( \bbearer\s | \bauthorization['"]?:\s['"]?basic\s ) [\w.~+/=-]{8,}
    """
)
_SECRET_VARIABLE = re.compile(r"((API|SECRET|ACCESS|PRIVATE|AUDIT)_?KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")

_secrets: tuple[str, ...] = ()
_protected: frozenset[Path] = frozenset()


def add_secret(value: str | None) -> None:
    """Remove this value from every result and error from now on.

    A short value, a plain word or a number is left alone: removing it would garble ordinary results.
    """
    global _secrets
    if not value or len(value) < 8 or re.fullmatch(r"-?\d+(\.\d+)?", value):
        return
    if value.isalpha() and len(value) < 16:
        return
    if value not in _secrets:
        in_json = (json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
        spellings = {value, quote(value, safe=""), *in_json}
        _secrets = tuple(sorted({*_secrets, *spellings}, key=len, reverse=True))


def add_environment_secrets() -> None:
    for name in os.environ:
        if _SECRET_VARIABLE.search(name):
            add_secret(os.environ[name])


def scrub(text: str) -> str:
    """The text without known secrets, passwords in URLs, and keys of well-known shapes."""
    for secret in _secrets:
        text = text.replace(secret, REMOVED)
    return scrub_keys(_without(text, url_passwords(text)))


def scrub_keys(text: str) -> str:
    """The text without private keys, and keys of well-known shapes. It keeps its number of lines."""
    text = scrub_private_keys(text)
    return _without(text, [*labelled_keys(text), *shaped_keys(text)])


def scrub_private_keys(text: str) -> str:
    return _without(text, private_key_lines(text))


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept, reached = [], 0
    for start, end in sorted(spans):
        if start >= reached:
            kept.append(text[reached:start])
        reached = max(reached, end)
    return REMOVED.join([*kept, text[reached:]])


def scrub_error(text: str) -> str:
    """As `scrub`, and also without anything labelled as a password, token or key."""
    return scrub(_IN_ERRORS.sub(lambda found: (found[1] or found[2] or found[3]) + REMOVED, text))


def log_failure(what: str, error: BaseException, hide: Callable[[str], str] = str) -> None:
    """As text, since a handler given the exception itself would print its secrets."""
    trace = scrub_error(hide("".join(traceback.format_exception(error))))
    logging.getLogger("tukang").error(
        "%s\n%s", what, trace.rstrip().encode(errors="backslashreplace").decode()
    )


def protect(path: str | os.PathLike[str]) -> None:
    """Put a file, and its companions such as `NAME-wal`, out of reach of the built-in tools."""
    global _protected
    _protected |= {Path(path).resolve()}


def is_protected(resolved: Path) -> bool:
    name = resolved.name.casefold()
    return any(
        resolved.parent == path.parent and f"{name}-".startswith(f"{path.name.casefold()}-")
        for path in _protected
    )


def holds_protected(folder: Path) -> bool:
    return any(path.is_relative_to(folder) for path in _protected)
