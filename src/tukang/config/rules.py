"""The [policy] table."""

import difflib
import fnmatch
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from tukang import policy
from tukang.config.tables import Table
from tukang.errors import UsageError
from tukang.policy import Policy, allow, ask, between, deny, limit
from tukang.policy.matching import options_of
from tukang.policy.rules import Limit, Rule
from tukang.tools.registry import with_undoing
from tukang.tools.tool import AnyTool

_EFFECTS = {"allow": allow, "ask": ask, "deny": deny}
_Names = str | list[str]


def read_policy(table: Table) -> Policy:
    return table.make(partial(Policy, *(rule for rule, _ in _rules(table))), ("rules", "limits"))


def check_coverage(table: Table, tools: Mapping[str, AnyTool]) -> None:
    """A rule that matches no tool is a mistake, and one that leaves a tool unguarded."""
    named = with_undoing(tools)
    for rule, place in _rules(table):
        for pattern in rule.tools if isinstance(rule, Rule) else [rule.tool]:
            matched = fnmatch.filter(named if isinstance(rule, Rule) else tools, pattern)
            if not any(isinstance(rule, Limit) or rule.covers(name, named[name].risk) for name in matched):
                near = difflib.get_close_matches(pattern, tools, 1)
                advice = f"Did you mean {near[0]!r}?" if near else f"The tools: {', '.join([*tools][:30])}"
                raise place.error(
                    "", f"{pattern!r} matches no tool{' of that risk' if matched else f'. {advice}'}"
                )


def _rules(table: Table) -> list[tuple[Rule | Limit, Table]]:
    rules: list[tuple[Rule | Limit, Table]] = [(_rule(each), each) for each in table.tables("rules")]
    return rules + [(each.make(limit), each) for each in table.tables("limits")]


def _rule(table: Table) -> Rule:
    def make(
        risk: _Names | None = None,
        principal: _Names | None = None,
        roles: _Names | None = None,
        tainted: bool | None = None,
        label: str | None = None,
    ) -> Rule:
        if len(effects) != 1:
            raise UsageError("needs exactly one of allow, ask and deny")
        options: dict[str, Any] = {"risk": risk, "principal": principal, "roles": roles, "tainted": tainted}
        return _EFFECTS[effects[0]](tools, label=label, when=test, arguments=conditions, **options)

    effects = [key for key in table if key in _EFFECTS]
    tools = effects and table.get(effects[0], _Names)
    conditions = _conditions(table.table("arguments"))
    test = table.code("when", table.get("when", str)) if "when" in table else None
    return table.make(make, (*_EFFECTS, "arguments", "when"))


def _origins(
    from_user: Literal[True] | None = None,
    from_tool: str | list[str | dict[str, str]] | None = None,
    field: str | None = None,
    also: Any = (),
) -> object:
    if from_tool == [] or (field is not None and from_tool is None):
        raise UsageError("needs a tool's name in from_tool")
    options: list[Any] = [policy.from_user] if from_user else []
    for each in () if from_tool is None else options_of(from_tool):
        source = {"tool": each} if isinstance(each, str) else each
        if not {"tool"} <= source.keys() <= {"tool", "field"}:
            raise UsageError("each table in from_tool has a tool, and may have a field")
        options.append(policy.from_tool(source["tool"], source.get("field", field)))
    options += options_of(also)
    return options if len(options) > 1 else options[0]


def _conditions(table: Table, prefix: str = "") -> dict[str, Any]:
    """A table is a range, or names origins, or else holds conditions on the fields of an argument."""

    def within(min: float | None = None, max: float | None = None) -> object:
        return between(min, max)

    def nothing(absent: Literal[True]) -> None:
        """TOML has no None."""

    found: dict[str, Any] = {}
    for key in table:
        if not table.is_table(key):
            found[prefix + key] = table.get(key, literal=True)
        elif {*table.table(key)} & {"from_user", "from_tool"}:
            found[prefix + key] = table.table(key).make(_origins)
        elif [*table.table(key)] == ["absent"]:
            found[prefix + key] = table.table(key).make(nothing)
        elif {*table.table(key)} & {"min", "max"} or not [*table.table(key)]:
            found[prefix + key] = table.table(key).make(within)
        else:
            found |= _conditions(table.table(key), f"{prefix}{key}.")
    return found
