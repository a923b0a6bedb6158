"""The [tool_options] table: the options of `@tool`, for any tool by name."""

from typing import Any, cast, get_type_hints

from tukang.config.tables import Table
from tukang.tools.tool import Traits

_FUNCTIONS = ("allowed", "resolve", "reconcile", "undo", "preview", "state")
_KINDS = get_type_hints(Traits) | {"resource": str, "former_names": list[str], "once": str}


def read_tool_options(table: Table) -> dict[str, Traits]:
    tools = {name: table.table(name).only(_KINDS) for name in table}
    return {name: cast(Traits, {key: _option(each, key) for key in each}) for name, each in tools.items()}


def _option(table: Table, key: str) -> Any:
    if key == "harmless":
        given = table.get(key, str | list[str])
        return tuple(table.code(key, each) for each in ([given] if isinstance(given, str) else given))
    if key in _FUNCTIONS or (key == "once" and "{" not in table.get(key, str)):
        return table.code(key, table.get(key, str))
    return table.get(key, _KINDS[key])
