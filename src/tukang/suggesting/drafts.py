"""A rule as plain data, from which come the rule itself, its Python and its TOML."""

import glob
import json
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from tukang.policy import allow, between, from_user
from tukang.policy.links import no_links
from tukang.policy.results import FromTool
from tukang.policy.rules import Rule

Scalar = str | int | float | bool


class Term(Struct, frozen=True):
    """One condition, in its three spellings."""

    python: str
    toml: str
    condition: Any


def _literal(value: Scalar) -> Term:
    """A model's `*` must not become a pattern, nor its quote end the string."""
    value = glob.escape(value) if isinstance(value, str) else value
    text = _quoted(value)
    return Term(repr(value) if isinstance(value, bool) else text, text, value)


def _quoted(value: Scalar) -> str:
    return json.dumps(value, ensure_ascii=False)


def one_of(values: list[Scalar]) -> Term:
    return _any([_literal(value) for value in values])


def matching(patterns: set[str]) -> Term:
    return _any([named(each) for each in sorted(patterns)])


def _any(terms: list[Term]) -> Term:
    if len(terms) == 1:
        return terms[0]
    python, toml, conditions = zip(*map(astuple, terms), strict=True)
    return Term(f"[{', '.join(python)}]", f"[{', '.join(toml)}]", conditions)


def within(low: float, high: float) -> Term:
    return Term(f"between({low}, {high})", f"{{ min = {low}, max = {high} }}", between(low, high))


def returned_by(source: FromTool) -> Term:
    python = toml = _quoted(source.tool)
    if source.field:
        python += f", field={_quoted(source.field)}"
        toml += f", field = {_quoted(source.field)}"
    return Term(f"from_tool({python})", f"{{ from_tool = {toml} }}", source)


ABSENT = Term("None", "{ absent = true }", None)
WRITTEN = Term("from_user", "{ from_user = true }", from_user)
FREE = Term('"*"', '"*"', "*")
NO_LINKS = Term("no_links", f'"{no_links.__module__}:no_links"', no_links)
UNTAINTED = Term("False", "false", False)


def named(name: str) -> Term:
    """As it stands: a principal, a role, or a pattern that is meant as one."""
    return Term(_quoted(name), _quoted(name), name)


class Draft(Struct, frozen=True):
    tool: str
    conditions: dict[str, Term]
    options: dict[str, Term]

    def rule(self) -> Rule:
        conditions = {name: _listed(term.condition) for name, term in self.conditions.items()}
        options = {name: term.condition for name, term in self.options.items()}
        return allow(glob.escape(self.tool), arguments=conditions, **options)

    def python(self) -> str:
        conditions = ", ".join(f"{_quoted(name)}: {term.python}" for name, term in self.conditions.items())
        options = "".join(f", {name}={term.python}" for name, term in self.options.items())
        return f"allow({_literal(self.tool).python}, arguments={{{conditions}}}{options})"

    def toml(self) -> str:
        lines = ["[[policy.rules]]", f"allow = {_literal(self.tool).toml}"]
        lines += [f"{name} = {term.toml}" for name, term in self.options.items()]
        for name, term in self.conditions.items():
            key = name if name.isascii() and name.isidentifier() else _quoted(name)
            lines.append(f"arguments.{key} = {term.toml}")
        return "\n".join(lines)


def _listed(condition: Any) -> Any:
    return list(condition) if isinstance(condition, tuple) else condition
