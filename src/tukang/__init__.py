"""A runtime for LLM tool calling: each call is validated, authorised, run once and recorded."""

lazy from tukang.agent import Agent
lazy from tukang.config import Config
lazy from tukang.core.context import Context
lazy from tukang.core.decision import Decision
lazy from tukang.core.effects import Effect
lazy from tukang.core.limits import Limits
lazy from tukang.errors import (
    JournalError,
    ModelError,
    Paused,
    RunBusyError,
    RunError,
    ToolError,
    TukangError,
    UnknownOutcomeError,
    UsageError,
)
lazy from tukang.events import Event, Pending
lazy from tukang.messages import Document, Image
lazy from tukang.policy import Policy, allow, ask, between, deny, from_tool, from_user, limit
lazy from tukang.runtime.run import Run
lazy from tukang.runtime.undoing import UndoStep
lazy from tukang.toolbox import Toolbox
lazy from tukang.tools import Preview, Tool, ToolResult, Toolset, tool
lazy from tukang.tools.deferred import Deferred

__all__ = [
    "Agent", "Config", "Context", "Decision", "Deferred",
    "Document", "Effect", "Event", "Image",
    "JournalError", "Limits", "ModelError", "Paused", "Pending", "Policy", "Preview",
    "Run", "RunBusyError", "RunError", "Tool", "ToolError", "ToolResult", "Toolbox", "Toolset",
    "TukangError", "UndoStep", "UnknownOutcomeError", "UsageError",
    "allow", "ask", "between", "deny", "from_tool", "from_user", "limit", "tool",
]  # fmt: skip
