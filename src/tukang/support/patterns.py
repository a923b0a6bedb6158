"""JSON Schema's patterns are JavaScript's, which takes as plain text much that the validator would not."""

import re

from tukang.support.schemas import Schema

_PIECE = re.compile(
    r"\[(?:\\.|[^\]\\])*+\]|\\[pPu]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|[{}]",
    re.DOTALL,
)
_MEMBER = re.compile(r"\\[pPu]\{[^}]*\}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\c[a-zA-Z]|\\.|.", re.DOTALL)
_CLASS = re.compile(r"\\[dDsSwWpP]")
# \A, \Z and \z are left alone: servers in other languages write them, and mean an anchor.
_NEEDLESS_ESCAPE = re.compile(r"\\[aeg-jlmoqyCE-OQRT-VXY<>]")


def with_portable_patterns(node: Schema) -> Schema:
    """For `rewrite`."""
    if isinstance(node.get("pattern"), str):
        node["pattern"] = _PIECE.sub(_piece, node["pattern"])
    if isinstance(named := node.get("patternProperties"), dict):
        node["patternProperties"] = {_PIECE.sub(_piece, key): body for key, body in named.items()}
    return node


def _piece(found: re.Match[str]) -> str:
    text = found[0]
    if text.startswith("[") and not text.startswith("[[:"):
        opening = "[^" if text.startswith("[^") else "["
        return f"{opening}{_members(_MEMBER.findall(text[len(opening) : -1]))}]"
    return _literal(text)


def _members(members: list[str]) -> str:
    """A dash makes a range only between two single characters."""
    written, at = "", 0
    while at < len(members):
        first, *rest = members[at : at + 3]
        if len(rest) == 2 and rest[0] == "-":
            dash = r"\-" if _CLASS.match(first) or _CLASS.match(rest[1]) else "-"
            written, at = written + _literal(first) + dash + _literal(rest[1]), at + 3
        else:
            written, at = written + _literal(first), at + 1
    return written


def _literal(text: str) -> str:
    if _NEEDLESS_ESCAPE.fullmatch(text):
        return text[1]
    return f"\\{text}" if text in ("{", "}", "[", "-", "&", "~") else text
