from tukang.tools.tool import Preview, Risk, Tool, ToolResult, Toolset, tool

__all__ = ["Preview", "Risk", "Tool", "ToolResult", "Toolset", "tool"]
