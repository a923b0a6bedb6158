from tukang.tools.tool import Risk, Tool, Toolset, tool

__all__ = ["Risk", "Tool", "Toolset", "tool"]
