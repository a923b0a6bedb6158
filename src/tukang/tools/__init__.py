from tukang.tools.tool import Risk, Tool, ToolResult, Toolset, tool

__all__ = ["Risk", "Tool", "ToolResult", "Toolset", "tool"]
