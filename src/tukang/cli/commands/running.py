"""Commands that run an agent."""

import contextlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import click
lazy import msgspec

from tukang.cli.inputs import piped_lines
from tukang.cli.journals import command_line, events_of
from tukang.cli.options import (
    AgentOptions,
    flag,
    journal_option,
    json_option,
    label_option,
    labels_of,
    option,
    run_argument,
    with_agent_options,
)
from tukang.errors import RunError, TukangError, UsageError
lazy from tukang.agent import Agent
lazy from tukang.cli import building, terminal
lazy from tukang.cli.asking import ask_at_terminal
lazy from tukang.cli.chat import Chat
lazy from tukang.cli.commands import working
lazy from tukang.cli.progress import Watcher, follow_and_ask
lazy from tukang.core.state import State
lazy from tukang.display import inert, visible_json
lazy from tukang.events import Started
lazy from tukang.journal import Journal
lazy from tukang.journal.base import checked_run_id
lazy from tukang.runtime.run import Run
lazy from tukang.runtime.setup import Approver
lazy from tukang.runtime.stream import RunStream
lazy from tukang.support.threads import wait_for

_EXIT_STATUS = {"done": 0, "undone": 0, "failed": 1, "paused": 3, "cancelled": 130}
_trusted = flag("--trusted", "Piped input is your own words. Without this, it counts as a stranger's.")
_untrusted = flag("--untrusted", "The prompt holds a stranger's text, so the run starts tainted.")


@click.argument("prompt", help="What to do, or - to read it from standard input.")
@with_agent_options
@journal_option
@option("--run-id", "ID", "Your own id. Starting twice with it gives one run.")
@option("--conversation", "NAME", "The conversation of which this is the next turn.")
@label_option("A label for the run, such as a tenant.")
@option("--principal", "NAME", "Whom the run acts for.")
@option("--role", "NAME", "A role of the principal. Can be repeated.", multiple=True)
@option("--image", "FILE", "An image to go with the prompt.", multiple=True)
@_trusted
@_untrusted
@json_option
def run(
    prompt: str,
    options: AgentOptions,
    journal: str | None,
    run_id: str | None,
    conversation: str | None,
    label: Sequence[str],
    principal: str | None,
    role: Sequence[str],
    image: Sequence[str],
    trusted: bool,
    untrusted: bool,
    json: bool,
) -> None:
    """Answer a prompt, with tools.

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 paused, 130 cancelled.
    """
    untrusted = _is_untrusted(prompt == "-", trusted, untrusted)
    prompt = "".join(piped_lines()) if prompt == "-" else prompt
    agent, run_id = _agent(options, journal), checked_run_id(run_id)
    stream = agent.stream(
        prompt,
        run_id=run_id,
        conversation=conversation,
        labels=labels_of(label),
        principal=principal,
        roles=role,
        images=image,
        untrusted=untrusted,
    )
    follow_to_end(agent, run_id, stream, json)


@with_agent_options
@journal_option
@option("--conversation", "NAME", "The conversation to start or carry on. Default: a new one.")
@option("--after", "RUN", "Go on from this run instead.")
@_trusted
@_untrusted
def chat(
    options: AgentOptions,
    journal: str | None,
    conversation: str | None,
    after: str | None,
    trusted: bool,
    untrusted: bool,
) -> None:
    """Talk with an agent. Ctrl-C stops an answer, and Ctrl-D leaves."""
    untrusted = _is_untrusted(True, trusted, untrusted)
    Chat(_agent(options, journal), conversation, after, untrusted).converse()


@run_argument
@with_agent_options
@journal_option
@json_option
def resume(run_id: str, options: AgentOptions, journal: str | None, json: bool) -> None:
    """Go on with a run that paused, failed or was killed.

    It gets the options that it was started with, and any given here.
    """
    kept_in = building.journal_of(options, journal)
    started, *later = events_of(kept_in, run_id)
    assert isinstance(started, Started)
    if fleet := working.fleet_of(started, kept_in):
        if options != AgentOptions(agent=options.agent, config=options.config):
            raise UsageError("The fleet resumes this run with its workers' options. Give none here.")
        end(wait_for(working.hand_over(fleet, kept_in, run_id, 1 + len(later))), kept_in, json)
    if started.source == "client" and not State([started, *later]).undoing:
        raise UsageError("This run belongs to a Toolbox or an MCP client, which goes on by calling again.")
    building.restore(options, started)
    agent = _agent(options, kept_in)
    follow_to_end(agent, run_id, agent.resume_stream(run_id), json)


def _is_untrusted(reads_input: bool, trusted: bool, untrusted: bool) -> bool:
    if trusted and untrusted:
        raise UsageError("Give --trusted or --untrusted, not both.")
    return untrusted or (reads_input and not trusted and not sys.stdin.isatty())


def _agent(options: AgentOptions, journal: str | Journal | None) -> Agent:
    return building.build(options, journal, approver())


def approver() -> Approver | None:
    return ask_at_terminal if terminal.has_terminal() else None


def follow_to_end(agent: Agent, run_id: str, stream: RunStream, json: bool) -> None:
    how_to_resume = command_line("resume", run_id, agent.setup.journal)

    async def watch() -> Run:
        async with Watcher() as watcher:
            return await follow_and_ask(agent, stream, watcher.show)

    try:
        ended = wait_for(watch())
    except KeyboardInterrupt:
        with contextlib.suppress(TukangError):  # It may not have begun.
            terminal.show_receipt(agent.load_sync(run_id))
        terminal.say(f"\nCancelled. To go on: {how_to_resume}")
        sys.exit(_EXIT_STATUS["cancelled"])
    except TukangError as error:
        if error.run and json:
            _report(error.run, json)
        elif error.run and error.run.effects:
            terminal.show_receipt(error.run)
        if error.run and not isinstance(error, RunError | UsageError):
            error.add_note(f"To go on: {how_to_resume}")
        raise
    end(ended, agent.setup.journal, json)


def end(run: Run, journal: Journal, json: bool) -> NoReturn:
    _report(run, json)
    if run.status == "paused":
        terminal.show_pause(run.pending, run.id, journal)
    sys.exit(_EXIT_STATUS.get(run.status, 1))


def _report(run: Run, json: bool) -> None:
    if json:
        fields = {"id": run.id, "status": run.status, "output": run.output if run.status == "done" else None}
        fields |= {name: getattr(run, name) for name in ("error", "limit", "pending", "effects")}
        terminal.show_json(fields | {"usage": msgspec.structs.asdict(run.usage)})
        return
    if run.status == "done":
        click.echo(inert(run.output if isinstance(run.output, str) else visible_json(run.output)))
    elif run.status == "failed":
        terminal.say(f"tukang: {inert(run.error or '')}", "red")
    terminal.show_receipt(run)
