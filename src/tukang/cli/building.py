"""Makes the agent that the options describe."""

import copy
import importlib
import os
import sys
from pathlib import Path
from typing import Any, TypeVar

from tukang import toolkit
from tukang.agent import Agent
from tukang.cli.options import AgentOptions
from tukang.confidential import scrub_error
from tukang.errors import TukangError, UsageError
from tukang.tools.registry import ToolSource

T = TypeVar("T")


def load(reference: str, kind: type[T]) -> T:
    """The object that MODULE:NAME or FILE.py:NAME names."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise UsageError(f"{reference!r} should be MODULE:NAME, as in my_app:{kind.__name__.lower()}.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        found = getattr(importlib.import_module(module), name)
    except TukangError:
        raise
    except Exception as error:
        raise UsageError(
            scrub_error(f"{reference} cannot be loaded: {type(error).__name__}: {error}")
        ) from None
    if not isinstance(found, kind):
        raise UsageError(f"{reference} is of type {type(found).__name__}, not {kind.__name__}.")
    return found


def build(options: AgentOptions, **changes: Any) -> Agent:
    if options.agent:
        agent = load(options.agent, Agent)
    else:
        agent = Agent(options.model or os.environ.get("TUKANG_MODEL") or "local", [toolkit.calculate])
    for name in ("model", "instructions", "max_steps"):
        if (value := getattr(options, name)) is not None:
            changes[name] = value
    if options.dry_run:
        changes["policy"] = copy.copy(agent.setup.policy)
        changes["policy"].dry_run = True
    if agent.setup.approver:
        changes.pop("approver", None)
    return agent.replace(tools=[*agent.setup.tools.values(), *_toolsets(options)], **changes)


def _toolsets(options: AgentOptions) -> list[ToolSource]:
    if options.write and not options.files:
        raise UsageError("--write needs --files DIR.")
    return [toolkit.Files(options.files, write=options.write)] if options.files else []
