"""A run's options, checked and made into its first event."""

import os
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, TypedDict

from msgspec.structs import replace

from tukang.confidential import scrub_keys
from tukang.core.state import State
from tukang.errors import RunError, UsageError
from tukang.events import Started
from tukang.journal.base import checked_run_id, no_such_run
from tukang.messages import Image
from tukang.runtime.run import Run
from tukang.runtime.session import role_set
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed
from tukang.support.options import checked, refuse_unknown

callers_taint = ContextVar("callers_taint", default="")
"""Set while a tool runs: if it starts an agent, a tainted model may have written the prompt."""


class RunOptions(TypedDict, total=False):
    run_id: str | None
    """Starting twice with one id gives one run."""
    after: Run[Any] | str | None
    """An earlier run, or its id, whose conversation this one continues."""
    deps: Any
    principal: str | None
    roles: Iterable[str]
    tool_choice: str
    """"auto", "none", "required", or a tool's name."""
    images: Iterable[Image | bytes | str | os.PathLike[str]]
    untrusted: bool
    """The prompt holds a stranger's text, so the run starts tainted."""


async def first_event(setup: Setup, base: Started, prompt: str, options: RunOptions) -> Started:
    """`base` holds what the agent gives to every run."""
    refuse_unknown(options, RunOptions)
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError(f"The prompt must be text that is not empty, not {prompt!r:.80}.")
    principal = options.get("principal")
    roles = role_set(principal, options.get("roles", ()))
    choice = checked("tool_choice", options.get("tool_choice") or "auto", str)
    if choice not in ("auto", "none"):
        names = setup.catalogue.visible(principal, roles)
        if not names or choice not in ("required", *names):
            raise UsageError(f"tool_choice={choice!r} fits no tool. The tools: {', '.join(names) or 'none'}.")
    images = options.get("images") or ()
    if isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise UsageError("images takes a list, as in images=[path].")
    started: Started = replace(
        base,
        prompt=scrub_keys(well_formed(str.__str__(prompt))),
        principal=principal and str.__str__(principal),
        roles=roles,
        tool_choice=choice,
        images=tuple(map(Image.load, images)),
        has_deps=options.get("deps") is not None,
    )
    if taint := callers_taint.get() or ("the caller" if options.get("untrusted") else ""):
        started = replace(started, tainted_by=taint)
    return await _continuing(setup, after, started) if (after := options.get("after")) else started


async def _continuing(setup: Setup, after: Run[Any] | str, started: Started) -> Started:
    state = after._state if isinstance(after, Run) else State(await setup.journal.read(checked_run_id(after)))
    if not state.events:
        raise no_such_run(str(after))
    run_id = state.started.run_id
    if isinstance(after, str) and state.started.principal != started.principal:
        raise RunError(f"Run {run_id!r} belongs to another principal.")
    if state.open:  # They could yet be approved there, and be asked for again here.
        raise RunError(f"Run {run_id!r} has calls that are still open. Resume or cancel it first.")
    memory = state.memory.copy()
    return replace(started, after=run_id, history=tuple(state.messages), memory=memory, secrets=state.secrets)


def check_same(first: Started, again: Started) -> None:
    if (first.prompt, first.principal) != (again.prompt, again.principal):
        raise RunError(f"Run {first.run_id!r} exists, with another prompt or principal. Use a new id.")
    if again.tainted_by and not first.tainted_by:
        raise RunError(f"Run {first.run_id!r} exists, and its prompt was trusted. Use a new id.")
