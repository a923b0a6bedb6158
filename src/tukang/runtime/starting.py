"""A run's options, checked and made into its first event."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from msgspec.structs import replace

from tukang.confidential import scrub_keys
from tukang.core.masking import masked
from tukang.core.state import Legacy
from tukang.errors import RunError, UsageError
from tukang.events import Memory, Started
from tukang.journal import Journal
from tukang.journal.base import checked_name, checked_run_id, no_such_run
from tukang.messages import Document, FileSource, Image, admitted_images
from tukang.runtime.callers import caller
from tukang.runtime.conversations import check_owner
from tukang.runtime.folding import handed_on, read_state
from tukang.runtime.run import Run
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed
from tukang.support.options import INTERNAL_LABEL, checked, refuse_unknown, role_set
lazy from tukang.runtime.history import with_history


class RunOptions[Deps = Any](TypedDict, total=False):
    """What `run`, `stream` and `submit` take besides the prompt."""

    run_id: str | None
    """Starting twice with one id gives one run."""
    after: Run[Any] | str | None
    """An earlier run, or its id, whose conversation this one continues."""
    conversation: str | None
    """The name of a conversation, of which this run is the next turn."""
    labels: Mapping[str, str]
    """Names and values, such as a tenant, by which the run is found and counted."""
    deps: Deps
    principal: str | None
    roles: Iterable[str]
    tool_choice: str
    """"auto", "none", "required", or a tool's name."""
    images: Iterable[Image | FileSource]
    documents: Iterable[Document | FileSource]
    """PDFs. Anyone may have written them, so the run starts tainted."""
    history: Iterable[object] | None
    """The messages before the prompt, in any provider's format or tukang's own."""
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
    if choice not in ("auto", "none") and not setup.choosers:
        names = setup.catalogue.visible(principal, roles)
        if not names or choice not in ("required", *names):
            raise UsageError(f"tool_choice={choice!r} fits no tool. The tools: {', '.join(names) or 'none'}.")
    started: Started = replace(
        base,
        prompt=scrub_keys(well_formed(str.__str__(prompt))),
        principal=principal and str.__str__(principal),
        roles=roles,
        tool_choice=choice,
        images=admitted_images(_listed("images", options.get("images"))),
        documents=tuple(map(Document.load, _listed("documents", options.get("documents")))),
        has_deps=options.get("deps") is not None,
    )
    if (labels := options.get("labels")) is not None:
        started = replace(started, labels=_labelled(started.labels, labels))
    outer = caller.get()
    if taint := (outer and outer.tainted_by) or ("the caller" if options.get("untrusted") else ""):
        started = replace(started, tainted_by=taint)
    if outer:
        memory = Memory(prompts=outer.prompts) if outer.prompts else None
        dry_run = started.dry_run or outer.dry_run
        started = replace(started, by_tool=True, within=outer.run_id, dry_run=dry_run, memory=memory)
    return await _placed(setup, started, options)


def _listed[T](name: str, given: Iterable[T] | None) -> Iterable[T]:
    if given and (isinstance(given, (str, bytes)) or not isinstance(given, Iterable)):
        raise UsageError(f"{name} takes a list, as in {name}=[path].")
    return given or ()


async def _placed(setup: Setup, started: Started, options: RunOptions) -> tuple[Started, Legacy | None]:
    """With what comes before the prompt."""
    after, history, conversation = options.get("after"), options.get("history"), options.get("conversation")
    if after and not (history is None and conversation is None):
        raise UsageError(f"Give {'conversation' if history is None else 'history'}= or after=, not both.")
    if history is not None:
        started = with_history(setup, started, history)
    if conversation is not None:
        started = replace(started, conversation=checked_name("A conversation's name", conversation))
        run_id = started.history and options.get("run_id")  # The first turn may be started twice.
        is_again = run_id and (await read_state(setup.journal, checked_run_id(run_id))).events
        await check_owner(setup.journal, replace(started, history=()) if is_again else started)
    return await _continuing(setup.journal, after, started) if after else (started, None)


def _labelled(own: dict[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """A run's labels may come from a caller, so they replace none of the agent's."""
    labels = checked("labels", given, dict[str, str])
    for name, value in labels.items():
        checked_name("A label's name", name), checked_name(f"The label {name}", value)
        if name.startswith(INTERNAL_LABEL) or own.get(name, value) != value:
            raise UsageError(f"The label {name!r} is not a run's to set.")
    return labels | own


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
    fields = handed_on(journal, after.id, len(after.events), after._legacy, await _holds(journal, after))
    return replace(started, secrets=after._secrets, **fields), after._legacy


async def _holds(journal: Journal, run: Run[Any]) -> bool:
    """It may be from another journal, or have been pruned."""
    try:
        stored = () if journal.forgets else await journal.read(run.id, len(run.events) - 1)
    except RunError:
        return False
    return bool(stored) and masked(stored[0]) == run.events[-1]


def check_same(first: Started, again: Started) -> None:
    if any(getattr(first, name) != getattr(again, name) for name in ("prompt", "principal", "conversation")):
        raise RunError(
            f"Run {first.run_id!r} exists, with another prompt, principal or conversation. Use a new id."
        )
    if first.documents != again.documents or (not first.after and first.history != again.history):
        raise RunError(f"Run {first.run_id!r} exists, with another history or documents. Use a new id.")
    if again.tainted_by and not first.tainted_by:
        raise RunError(f"Run {first.run_id!r} exists, and its prompt was trusted. Use a new id.")
