"""Finds what makes a tool hard for a model to choose or to call."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from tukang.messages import Definition
from tukang.support.schemas import alternatives, nodes
from tukang.tools.search import words
from tukang.tools.tool import AnyTool

_EMPTY_WORDS = frozenset(
    words(
        """argument call data description fixme function get given handle helper input method misc parameter
        perform process return run stuff tbd thing todo tool use utility value various xxx"""
    )
)
_ALIKE = 0.75  # The share of their words that two tools have in common.

Obstacles = Mapping[str, Callable[[Definition], str]]
"""By format: why a tool cannot be strict there, or ""."""


class Finding(Struct, frozen=True):
    tool: str
    check: Literal["description", "parameter", "confusable", "risk", "strict"]
    message: str


def lint(tools: Sequence[AnyTool], obstacles: Obstacles) -> list[Finding]:
    found = [each for tool in tools for each in (*_own_faults(tool), *_not_strict(tool, obstacles))]
    return sorted([*found, *_confusable(tools)], key=lambda finding: finding.tool)


def _own_faults(tool: AnyTool) -> Iterator[Finding]:
    if fault := _fault(tool.name, tool.description):
        yield Finding(tool.name, "description", f"It {fault}. Say what it does and when to use it.")
    for node in nodes(tool.parameters):
        for name, body in node.get("properties", {}).items():
            parts = alternatives(tool.parameters, [body])
            if any("enum" in part or "const" in part for part in parts):
                continue  # Its values speak for it.
            if fault := _fault(name, " ".join(str(part.get("description", "")) for part in parts)):
                yield Finding(tool.name, "parameter", f"{name} {fault}. Give its meaning, form or unit.")
    if not tool.declares_risk:
        yield Finding(tool.name, "risk", "It declares no risk, so it counts as medium. Set risk=.")


def _fault(name: str, description: str) -> str:
    if not description.strip():
        return "has no description"
    if set(words(description)) <= _EMPTY_WORDS.union(words(name)):
        return "has a description that says no more than its name"
    return ""


def _not_strict(tool: AnyTool, obstacles: Obstacles) -> Iterator[Finding]:
    formats: dict[str, list[str]] = {}
    for format, obstacle in obstacles.items():
        if why := obstacle(tool.definition):
            formats.setdefault(why, []).append(format)
    for why, names in formats.items():
        yield Finding(tool.name, "strict", f"Not strict for {', '.join(names)}: {why.rstrip('.')}.")


def _confusable(tools: Sequence[AnyTool]) -> Iterator[Finding]:
    """At most one finding for a tool, which names an earlier one."""
    wording = {tool.name: frozenset(words(f"{tool.name} {tool.description}")) for tool in tools}
    spread = Counter(word for each in wording.values() for word in each)
    first_with: dict[tuple[str, ...], str] = {}
    having: dict[str, list[str]] = {}
    for tool in tools:
        own, name, said = wording[tool.name], words(tool.name), words(tool.description)
        # Two tools that are alike share one of their rarest words, so no other pairs need comparing.
        rarest = sorted(own, key=lambda word: (spread[word], word))[: int(len(own) * (1 - _ALIKE)) + 1]
        others = (other for word in rarest for other in having.get(word, ()))
        twins = (
            ("name", name and first_with.setdefault(("name", *name), tool.name)),
            ("description", said and first_with.setdefault(("description", *said), tool.name)),
            ("wording", next((other for other in others if _alike(own, wording[other])), None)),
        )
        for what, twin in twins:
            if twin and twin != tool.name:
                message = f"It has nearly the same {what} as {twin}. Make the difference plain."
                yield Finding(tool.name, "confusable", message)
                break
        for word in rarest:
            having.setdefault(word, []).append(tool.name)


def _alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) >= _ALIKE * len(one | other)
