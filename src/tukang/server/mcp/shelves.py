"""Finds the server behind the gateway that has a resource or a prompt."""

import logging
from collections.abc import Sequence
from typing import Any

import mcp_types as types
from mcp import MCPError

from tukang.confidential import scrub
from tukang.errors import ToolError
from tukang.interop.mcp.library import Library, Shelf
from tukang.server.mcp.calls import Gateway


class Shelves:
    def __init__(self, gateway: Gateway, libraries: Sequence[Library]) -> None:
        self._gateway, self._libraries = gateway, libraries
        self.tools = {tool.name for each in libraries for tool in each.tools.values()}

    def holding(self, shelf: Shelf) -> list[Library]:
        """Those that the policy does not close to this principal."""
        gateway = self._gateway
        visible = gateway.setup.catalogue.visible(gateway.principal, gateway.roles)
        return [each for each in self._libraries if shelf in each.tools and each.tools[shelf].name in visible]

    async def listed(self, shelf: Shelf) -> list[Any]:
        found = []
        for library in self.holding(shelf):
            for key, each in (await _listed(library, shelf)).items():
                each = type(each).model_validate_json(scrub(each.model_dump_json(by_alias=True)))
                each.name = self._prefix(library) + key if shelf == "prompts" else each.name
                found.append(each)
        return found

    async def reader_of(self, uri: str) -> str:
        """The name of the tool. An address goes only to a server that can be expected to have it."""
        for library in self.holding("resources"):
            if await _has(library, "resources", uri):
                return library.tools["resources"].name
        libraries = self.holding("resource_templates")
        fitting = [
            each
            for each in libraries
            for template in await _listed(each, "resource_templates")
            if uri.startswith(template.partition("{")[0])
        ]
        if len(candidates := set(fitting or libraries)) != 1:
            raise MCPError(types.INVALID_PARAMS, "No one server is known to have this resource.")
        return candidates.pop().tools["resource_templates"].name

    async def prompt_named(self, name: str) -> tuple[str, str]:
        """The name of the tool, and the server's own for the prompt."""
        for library in self.holding("prompts"):
            key = name.removeprefix(prefix := self._prefix(library))
            if name.startswith(prefix) and await _has(library, "prompts", key):
                return library.tools["prompts"].name, key
        raise MCPError(types.INVALID_PARAMS, "There is no prompt of this name.")

    def _prefix(self, library: Library) -> str:
        is_alone = sum("prompts" in each.tools for each in self._libraries) == 1
        return library.prefix or ("" if is_alone else f"{library.name}_")


async def _listed(library: Library, shelf: Shelf) -> dict[str, Any]:
    """One server that is down must not hide what the others have."""
    try:
        return await library.listed(shelf)
    except ToolError as error:
        logging.getLogger("tukang").warning("%s", error.message)
        return {}


async def _has(library: Library, shelf: Shelf, key: str) -> bool:
    return library.had(shelf, key) or key in await _listed(library, shelf)
