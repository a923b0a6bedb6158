"""A run's options, checked and made into its first event."""

import os
from collections.abc import Iterable
from typing import Any, TypedDict

from msgspec.structs import replace

from tukang.confidential import scrub_keys
from tukang.core.masking import masked
from tukang.core.state import Legacy
from tukang.errors import RunError, UsageError
from tukang.events import Memory, Started
from tukang.journal import Journal
from tukang.journal.base import checked_run_id, no_such_run
from tukang.messages import Image
from tukang.runtime.callers import caller
from tukang.runtime.folding import keep_legacy, read_state
from tukang.runtime.run import Run
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed
from tukang.support.options import checked, refuse_unknown, role_set

_RUNS_READ_BACK = 50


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


async def first_event(
    setup: Setup, base: Started, prompt: str, options: RunOptions
) -> tuple[Started, Legacy | None]:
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
    if isinstance(images, (str, bytes)) or not isinstance(images, Iterable):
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
    outer = caller.get()
    if taint := (outer and outer.tainted_by) or ("the caller" if options.get("untrusted") else ""):
        started = replace(started, tainted_by=taint)
    if outer:
        memory = Memory(prompts=outer.prompts) if outer.prompts else None
        started = replace(started, by_tool=True, dry_run=started.dry_run or outer.dry_run, memory=memory)
    return (
        await _continuing(setup.journal, after, started)
        if (after := options.get("after"))
        else (started, None)
    )


async def _continuing(journal: Journal, after: Run[Any] | str, started: Started) -> tuple[Started, Legacy]:
    if not isinstance(after, Run):
        if not (state := await read_state(journal, checked_run_id(after))).events:
            raise no_such_run(after)
        if state.started.principal != started.principal:
            raise RunError(f"Run {after!r} belongs to another principal.")
        after = Run(state)
    if after.events[-1].type == "erased":
        raise RunError(f"The content of run {after.id!r} has been erased, so it cannot be continued.")
    if after._has_open_calls:  # They could yet be approved there, and be asked for again here.
        raise RunError(f"Run {after.id!r} has calls that are still open. Resume or cancel it first.")
    legacy, length = after._legacy, len(after.events)
    started = replace(started, after=after.id, secrets=after._secrets)
    # Once it is compacted, a conversation is shorter than the runs that made it, and is stored afresh.
    if legacy.depth <= max(_RUNS_READ_BACK, len(legacy.history)) and await _holds(journal, after):
        keep_legacy(journal, after.id, length, legacy)
        return replace(started, rests_on=length, memory=None), legacy
    return replace(started, history=legacy.history, memory=legacy.memory), legacy


async def _holds(journal: Journal, run: Run[Any]) -> bool:
    """It may be from another journal, or have been pruned."""
    try:
        stored = () if journal.forgets else await journal.read(run.id, len(run.events) - 1)
    except RunError:
        return False
    return bool(stored) and masked(stored[0]) == run.events[-1]


def check_same(first: Started, again: Started) -> None:
    if (first.prompt, first.principal) != (again.prompt, again.principal):
        raise RunError(f"Run {first.run_id!r} exists, with another prompt or principal. Use a new id.")
    if again.tainted_by and not first.tainted_by:
        raise RunError(f"Run {first.run_id!r} exists, and its prompt was trusted. Use a new id.")
