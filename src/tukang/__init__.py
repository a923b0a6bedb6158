"""A runtime for LLM tool calling: each call is validated, authorised, run once and recorded."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tukang.agent import Agent
    from tukang.config import Config
    from tukang.context import Context
    from tukang.decision import Decision
    from tukang.errors import (
        JournalError,
        ModelError,
        RunBusyError,
        RunError,
        ToolError,
        TukangError,
        UnknownOutcomeError,
        UsageError,
    )
    from tukang.events import Event, Pending
    from tukang.limits import Limits
    from tukang.messages import Image
    from tukang.policy import Policy, allow, ask, between, deny, from_user, limit
    from tukang.run.run import Run
    from tukang.toolbox import Toolbox
    from tukang.tools import Preview, Tool, ToolResult, Toolset, tool

__all__ = [
    "Agent", "Config", "Context", "Decision",
    "Event", "Image",
    "JournalError", "Limits", "ModelError", "Pending", "Policy", "Preview",
    "Run", "RunBusyError", "RunError", "Tool", "ToolError", "ToolResult", "Toolbox", "Toolset",
    "TukangError", "UnknownOutcomeError", "UsageError",
    "allow", "ask", "between", "deny", "from_user", "limit", "tool",
]  # fmt: skip

# Lightest first. Names are loaded on use, so that the command line starts quickly.
_MODULES = (
    "errors",
    "limits",
    "messages",
    "context",
    "events",
    "decision",
    "policy",
    "tools",
    "agent",
    "toolbox",
    "config",
)

if not TYPE_CHECKING:

    def __getattr__(name):
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"tukang.{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module 'tukang' has no attribute {name!r}")

    def __dir__():
        return __all__
