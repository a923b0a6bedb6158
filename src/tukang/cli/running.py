"""Commands that run an agent."""

import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from tukang.cli.journals import command_line, events_of, existing_journal
from tukang.cli.options import (
    AgentOptions,
    JournalOption,
    JsonOption,
    RunArgument,
    configured_journal,
    text_option,
    with_agent_options,
)
from tukang.errors import RunError, TukangError, UsageError

if TYPE_CHECKING:
    from tukang.agent import Agent
    from tukang.journal import Journal
    from tukang.run.run import Run
    from tukang.run.stream import RunStream

_EXIT_STATUS = {"done": 0, "failed": 1, "paused": 3, "cancelled": 130}


@with_agent_options
def run(
    prompt: Annotated[
        str, typer.Argument(metavar="PROMPT", help="What to do, or - to read it from standard input.")
    ],
    options: AgentOptions,
    journal: JournalOption = None,
    run_id: Annotated[
        str | None, text_option("ID", "Your own id. Starting twice with it gives one run.")
    ] = None,
    principal: Annotated[str | None, text_option("NAME", "Whom the run acts for.")] = None,
    role: Annotated[
        list[str] | None, text_option("NAME", "A role of the principal. Can be repeated.")
    ] = None,
    image: Annotated[list[str] | None, text_option("FILE", "An image to go with the prompt.")] = None,
    json: JsonOption = False,
) -> None:
    """Answer a prompt, with tools.

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 paused.
    """
    from tukang.journal.base import checked_run_id

    agent, run_id = _agent(options, journal), checked_run_id(run_id)
    prompt = sys.stdin.read() if prompt == "-" else prompt
    _follow(
        agent,
        run_id,
        agent.stream(prompt, run_id=run_id, principal=principal, roles=role or (), images=image or ()),
        json,
    )


@with_agent_options
def chat(
    options: AgentOptions,
    journal: JournalOption = None,
    after: Annotated[str | None, text_option("RUN", "Carry on the conversation of this run.")] = None,
) -> None:
    """Talk with an agent. Ctrl-C stops an answer, and Ctrl-D leaves."""
    from tukang.cli.chat import converse

    converse(_agent(options, journal), after)


@with_agent_options
def resume(
    run_id: RunArgument, options: AgentOptions, journal: JournalOption = None, json: JsonOption = False
) -> None:
    """Go on with a run that paused, failed or was killed.

    It gets the options that it was started with, and any given here.
    """
    from tukang.agent import Agent
    from tukang.cli import building, working
    from tukang.events import Started
    from tukang.threads import wait_for

    own = building.load(options.agent, Agent).setup.journal if options.agent else None
    kept_in = existing_journal(journal or configured_journal(options.config), own)
    started, *later = events_of(kept_in, run_id)
    assert isinstance(started, Started)
    if fleet := working.fleet_of(started, kept_in):
        if options != AgentOptions(agent=options.agent, config=options.config):
            raise UsageError("The fleet resumes this run with its workers' options. Give none here.")
        _end(wait_for(working.hand_over(fleet, kept_in, run_id, 1 + len(later))), kept_in, json)
    building.restore(options, started)
    agent = _agent(options, kept_in)
    _follow(agent, run_id, agent.resume_stream(run_id), json)


def _agent(options: AgentOptions, journal: "str | Journal | None") -> "Agent":
    from tukang.cli import building, terminal

    return building.build(options, journal, terminal.ask_at_terminal if terminal.has_terminal() else None)


def _follow(agent: "Agent", run_id: str, stream: "RunStream", json: bool) -> None:
    from tukang.cli import terminal
    from tukang.threads import wait_for

    how_to_resume = command_line("resume", run_id, agent.setup.journal)

    async def watch() -> "Run":
        async with stream:
            async for event in stream:
                terminal.show_progress(event)
        return stream.run

    try:
        ended = wait_for(watch())
    except KeyboardInterrupt:
        terminal.say(f"\nCancelled. To go on: {how_to_resume}")
        raise typer.Exit(_EXIT_STATUS["cancelled"]) from None
    except TukangError as error:
        if error.run and json:
            _report(error.run, json)
        if error.run and not isinstance(error, RunError | UsageError):
            error.add_note(f"To go on: {how_to_resume}")
        raise
    _end(ended, agent.setup.journal, json)


def _end(run: "Run", journal: "Journal", json: bool) -> NoReturn:
    from tukang.cli import terminal

    _report(run, json)
    if run.status == "paused":
        terminal.show_pause(run.pending, run.id, journal)
    raise typer.Exit(_EXIT_STATUS[run.status])


def _report(run: "Run", json: bool) -> None:
    import msgspec

    from tukang.cli import terminal
    from tukang.display import inert, visible_json

    if json:
        output = run.output if run.status == "done" else None
        fields = {
            "id": run.id,
            "status": run.status,
            "output": output,
            "error": run.error,
            "limit": run.limit,
        }
        usage = msgspec.structs.asdict(run.usage)
        terminal.show_json(fields | {"pending": run.pending, "usage": usage})
    elif run.status == "done":
        terminal.show_answer(run.output if isinstance(run.output, str) else visible_json(run.output))
    if run.status == "failed" and not json:
        terminal.say(f"tukang: {inert(run.error or '')}", "red")
