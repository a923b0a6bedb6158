"""Tools served to MCP clients."""
