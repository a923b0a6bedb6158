"""Other systems' tools and telemetry. Each is imported when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["MCP", "OpenAPI", "Tracing"]

_MODULES = {"MCP": "mcp", "OpenAPI": "openapi", "Tracing": "tracing"}

if TYPE_CHECKING:
    from tukang.interop.mcp import MCP
    from tukang.interop.openapi import OpenAPI
    from tukang.interop.tracing import Tracing
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
