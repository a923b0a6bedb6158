"""Makes the agent that the options describe."""

import copy
import dataclasses
import json
import os
from pathlib import Path

from tukang import toolkit
from tukang.agent import Agent
from tukang.cli.inputs import checked_text
from tukang.cli.journals import default_journal, existing_journal
from tukang.cli.options import AgentOptions, configured_journal
from tukang.cli.toolsets import toolsets
from tukang.confidential import scrub_error
from tukang.config import Config
from tukang.config.references import imported
from tukang.errors import UsageError
from tukang.events import Started
from tukang.journal import Journal, MemoryJournal
from tukang.runtime.setup import Approver
lazy from tukang.journal.sql.journal import SQLJournal

_OPTIONS, _FOLDER = "tukang.options", "tukang.folder"  # Journals hold these labels.


def load[T](reference: str, *kinds: type[T]) -> T:
    """The object that MODULE:NAME or FILE.py:NAME names."""
    found, _ = imported(reference, Path.cwd(), kinds[0].__name__.lower())
    if not isinstance(found, kinds):
        raise UsageError(f"{reference} is of type {type(found).__name__}, not {kinds[0].__name__}.")
    return found


def build(options: AgentOptions, journal: str | Journal | None, approver: Approver | None = None) -> Agent:
    added = list(toolsets(options))
    if options.agent and options.config:
        own = load(options.agent, Agent)
        agent, added = Config(options.config).added_to(own, added, model=options.model, journal=journal), []
    elif options.config:  # Made with the other tools, since its rules may name them.
        config = Config(options.config)
        agent, added = config.agent(added, model=options.model, journal=journal or config.journal), []
    elif options.agent:
        agent = load(options.agent, Agent)
    else:
        options.model = options.model or os.environ.get("TUKANG_MODEL") or "local"
        agent = Agent(options.model, [toolkit.calculate])
    changes = {
        name: value
        for name in ("model", "instructions", "max_steps")
        if (value := getattr(options, name)) is not None
    }
    if journal or isinstance(agent.setup.journal, MemoryJournal):
        changes["journal"] = journal or default_journal()
    if options.dry_run:
        changes["policy"] = copy.copy(agent.setup.policy)
        changes["policy"].dry_run = True
    return agent.replace(
        tools=[*agent.setup.sources, *added],
        approver=agent.setup.approver or approver,
        labels=agent.labels | _labels(options),
        **changes,
    )


def build_unasked(
    options: AgentOptions, journal: str | Journal | None, approver: Approver | None = None
) -> Agent:
    """For its tools and policy. The model is never asked, so one with a price and no extra stands in."""
    return build(dataclasses.replace(options, model="openai-chat:gpt-4o-mini"), journal, approver)


def journal_of(options: AgentOptions, named: str | None) -> SQLJournal:
    """Where to look for a run that exists."""
    own = load(options.agent, Agent).setup.journal if options.agent else None
    return existing_journal(named or configured_journal(options.config), own)


def _labels(options: AgentOptions) -> dict[str, str]:
    """What `resume` needs in order to make the same agent. A value that holds a password is left out."""
    given = {name: value for name, value in dataclasses.asdict(options).items() if value}
    kept = {name: value if scrub_error(text := str(value)) == text else None for name, value in given.items()}
    kept.pop("instructions", None)  # The run has them.
    return {_OPTIONS: json.dumps(kept), _FOLDER: checked_text(os.getcwd(), "This folder's path")}


def restore(options: AgentOptions, started: Started) -> None:
    """Fills in the options that a run was started with, and returns to the folder where that was."""
    if options.instructions or (options.dry_run and not started.dry_run):
        raise UsageError("A run keeps the instructions that it began with, and cannot become a dry run.")
    for name in ("files", "config", "mcp"):
        setattr(options, name, (path := getattr(options, name)) and os.path.abspath(path))
    if options.agent and ".py:" in options.agent:
        options.agent = os.path.abspath(options.agent)
    if not (kept := started.labels.get(_OPTIONS)):
        if not (options.agent or options.config):
            raise UsageError("This run was started by a program. Name its agent with --agent or --config.")
        return
    for name, value in json.loads(kept).items():
        if not getattr(options, name, True):
            if value is None:
                raise UsageError(
                    f"Give --{name.replace('_', '-')} again to resume. It holds a secret, so was not stored."
                )
            setattr(options, name, value)
    try:
        os.chdir(started.labels[_FOLDER])
    except OSError as error:
        raise UsageError(f"The run was started in {error.filename}, which cannot be entered now.") from None
