"""Email addresses as a model writes them. The grammar is far narrower than the standard's, on purpose.

Lenient parsers disagree about text such as `a@one.test)<b@two.test>`. Here it has no reading at all.
"""

import re
from collections.abc import Sequence

from tukang.errors import ToolError, UsageError

_MAX_TEXT = 10_000
_DOMAIN = r"[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){0,9}"
# No %, ! or quotes, by which a server may relay to another domain, and no ?, which starts encoded text.
_ADDRESS = rf"[A-Za-z0-9_+'=&#-]{{1,64}}(?:\.[A-Za-z0-9_+'=&#-]{{1,64}}){{0,9}}@{_DOMAIN}"
_NAME = r"""(?:"[^"\\@\0-\x1f]*+" *+|[^"\\@<>,;:()\0-\x1f]*+)"""
_MAILBOX = re.compile(
    rf" *+(?:(?P<bare>{_ADDRESS})|(?P<name>{_NAME})<(?P<named>{_ADDRESS})>) *+(?:[,;] *+|\Z)"
)


def mailboxes(text: str) -> list[tuple[str, str]]:
    """Each name and address in the text, with domains in lower case. Raises ToolError unless all is read."""
    if len(text) > _MAX_TEXT:
        raise ToolError(f"The addresses are over {_MAX_TEXT} characters.")
    found, position, text = [], 0, text.strip(" ")
    while position < len(text):
        if not (match := _MAILBOX.match(text, position)):
            raise ToolError(
                f"{text[position : position + 80]!r} is not a plain email address.",
                "Write addresses like name@example.com, with commas between them.",
            )
        local, _, domain = (match["bare"] or match["named"]).partition("@")
        found.append(((match["name"] or "").strip(' "'), f"{local}@{domain.lower()}"))
        position = match.end()
    return found


def addresses(text: str) -> list[str]:
    return list(dict.fromkeys(address for _, address in mailboxes(text)))


class AllowList:
    """Exact addresses, `@domain` entries, and `*` for everybody. An empty list allows nobody."""

    def __init__(self, entries: Sequence[str]) -> None:
        if not isinstance(entries, list | tuple | set | frozenset):
            raise UsageError('allowed_recipients must be a list, such as ["@example.com"].')
        for entry in entries:
            if not isinstance(entry, str) or not re.fullmatch(rf"\*|@{_DOMAIN}|{_ADDRESS}", entry):
                raise UsageError(
                    f'{entry!r} in allowed_recipients is not an address, an "@domain", or "*" for everybody.'
                )
        self._entries = frozenset(entry.lower() for entry in entries)

    def __contains__(self, address: str) -> bool:
        address = address.lower()
        return not self._entries.isdisjoint(("*", address, address[address.index("@") :]))
