"""What must not reach a model or a log: credentials in text, and tukang's own files."""

import logging
import os
import re
import traceback
from collections.abc import Callable, Iterable
from contextvars import Context
from pathlib import Path

from tukang.confidential.keys import labelled_keys, shaped_keys
from tukang.confidential.known import Secrets as Secrets
from tukang.confidential.known import add_environment_secrets as add_environment_secrets
from tukang.confidential.known import add_secret as add_secret
from tukang.confidential.known import holds_secrets as holds_secrets
from tukang.confidential.known import keep_secret as keep_secret
from tukang.confidential.known import secrets_in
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

_protected: frozenset[Path] = frozenset()


def scrub(text: str) -> str:
    """The text without known secrets, passwords in URLs, and keys of well-known shapes."""
    for secret in secrets_in(text):
        text = text.replace(secret, REMOVED)
    return scrub_keys(_without(text, url_passwords(text)))


def scrub_keys(text: str) -> str:
    """The text without private keys, and keys of well-known shapes. It keeps its number of lines."""
    text = scrub_private_keys(text)
    return _without(text, [*labelled_keys(text), *shaped_keys(text)])


def scrub_private_keys(text: str) -> str:
    return _without(text, private_key_lines(text))


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    if not (ordered := sorted(spans)):
        return text
    kept, reached = [], 0
    for start, end in ordered:
        if start >= reached:
            kept.append(text[reached:start])
        reached = max(reached, end)
    return REMOVED.join([*kept, text[reached:]])


def scrub_error(text: str) -> str:
    """As `scrub`, and also without anything labelled as a password, token or key."""
    return scrub(_IN_ERRORS.sub(lambda found: (found[1] or found[2] or found[3]) + REMOVED, text))


def log_failure(what: str, error: BaseException, hide: Callable[[str], str] = str) -> None:
    """As text, since a handler given the exception itself would print its secrets."""
    # In no run's context: all agents share the log, and one's commit can show another's events.
    trace = Context().run(scrub_error, hide("".join(traceback.format_exception(error))))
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
