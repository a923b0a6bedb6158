"""Moves what a docstring says of each parameter to that parameter. All other text stays as it is."""

import re
from collections.abc import Set
from typing import NamedTuple

_HEADING = re.compile(r"(?i)((keyword|other) )?(arg(ument)?s|param(eter)?s|attributes):?")
_UNDERLINE = re.compile(r"-{3,}")
_NAMES = r"(?P<names>\w++(?:, *\w++)*+)"
_GOOGLE = re.compile(rf"(?:[-*] +)?`?{_NAMES}`? *+(?:\((?P<type>.*?)\))? *:(?P<text>.*)")
_NUMPY = re.compile(rf"{_NAMES}(?: *:(?P<type>.*))?")
_SPHINX = re.compile(
    r"[:@](?:param(?:eter)?|arg(?:ument)?|key(?:word)?|kwarg) +"
    r"(?:(?P<type>[^:]*) )?(?P<names>\w+) *:(?P<text>.*)"
)
_SPHINX_TYPE = re.compile(r"[:@]type +(?P<names>\w+) *:(?P<type>.*)")
# The schema says this already. Anything else in a type's place, such as a unit, is for the model.
_PLAIN_TYPE = re.compile(r"(?:[\w.]++(?:\[.*\])?(?: *\| *| o[rf] )?)?(?:[\w.]++(?:\[.*\])?)?(?:, optional)?")


class _Section(NamedTuple):
    indent: int
    entry: re.Pattern[str]
    heading: list[str]
    """Emptied once it is written out, which it is only above an entry that stays."""


def split_docstring(text: str, names: Set[str]) -> tuple[str, dict[str, str]]:
    """The docstring without its entries for `names`, and those entries. In Google, NumPy or Sphinx style."""
    lines, kept, described = [*text.splitlines(), ""], list[str](), dict[str, str]()
    section, at = None, 0
    while at < len(lines) - 1:
        line, end = lines[at].strip(), at + 1
        underlined = bool(line and _UNDERLINE.fullmatch(lines[end].strip()))
        if _HEADING.fullmatch(line) and (underlined or line.endswith(":")):
            end += underlined
            section = _Section(_indent(lines[at]), _NUMPY if underlined else _GOOGLE, lines[at:end])
            at = end
            continue
        section = None if underlined else section
        entry = _SPHINX.fullmatch(line) or _SPHINX_TYPE.fullmatch(line)
        entry = entry or (section.entry.fullmatch(line) if section else None)
        about = entry["names"].replace(",", " ").split() if entry else []
        if entry and names >= set(about):
            end = _end_of_block(lines, at)
            for name in about:
                described[name] = f"{described.get(name, '')} {_said(entry, lines[at + 1 : end])}".strip()
        elif line and section and (_indent(lines[at]) > section.indent or (entry and entry.re is _NUMPY)):
            end = _end_of_block(lines, at)
            kept += [*section.heading, *lines[at:end]]
            section.heading.clear()
        elif line or (kept and kept[-1].strip()):
            section = None if line else section
            kept.append(lines[at])
        at = end
    return "\n".join(kept).strip(), described


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_block(lines: list[str], start: int) -> int:
    """After the last line that is indented under the one at `start`."""
    end = start + 1
    for at in range(end, len(lines)):
        if lines[at].strip():
            if _indent(lines[at]) <= _indent(lines[start]):
                break
            end = at + 1
    return end


def _said(entry: re.Match[str], following: list[str]) -> str:
    kind = (entry["type"] or "").strip()
    note = "" if _PLAIN_TYPE.fullmatch(kind) else f"({kind})"
    return " ".join(" ".join([entry.groupdict().get("text", ""), *following, note]).split())
