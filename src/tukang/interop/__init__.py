"""Other systems' tools and telemetry. Each is imported when it is first named."""

from typing import TYPE_CHECKING

from tukang.lazy import exports

__all__ = ["MCP", "OpenAPI", "Tracing"]

_MODULES = {"MCP": "mcp", "OpenAPI": "openapi", "Tracing": "tracing"}

if TYPE_CHECKING:
    from tukang.interop.mcp import MCP
    from tukang.interop.openapi import OpenAPI
    from tukang.interop.tracing import Tracing
else:
    __getattr__ = exports(__name__, _MODULES)
