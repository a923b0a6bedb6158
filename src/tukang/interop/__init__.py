"""Other systems' tools and telemetry. Each is imported when it is first named."""

lazy from tukang.interop.mcp.client import MCP
lazy from tukang.interop.openapi.toolset import OpenAPI
lazy from tukang.interop.tracing import Tracing

__all__ = ["MCP", "OpenAPI", "Tracing"]
