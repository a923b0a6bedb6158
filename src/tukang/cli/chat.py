"""A conversation at the terminal. Each turn is a run that continues the one before."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import click
lazy from prompt_toolkit.history import InMemoryHistory

from tukang.agent import Agent
from tukang.cli import terminal
from tukang.cli.inputs import checked_text, piped_lines
from tukang.cli.journals import command_line
from tukang.cli.progress import Watcher, follow
from tukang.display import inert
from tukang.errors import ModelError, RunError, UsageError
from tukang.events import Event, Replied, Text
from tukang.journal.base import checked_run_id
from tukang.messages import User
from tukang.runtime.run import Run
from tukang.support.threads import wait_for
lazy from tukang.cli.keyboard import read_prompt


def converse(agent: Agent, after: str | None, untrusted: bool) -> None:
    last = agent.load_sync(after) if after else None
    lines = _typed_prompts(last) if sys.stdin.isatty() else piped_lines()
    for prompt in filter(None, map(str.strip, lines)):
        if prompt in ("/exit", "/quit"):
            break
        run_id = checked_run_id(None)
        try:
            last = wait_for(_turn(agent, prompt, run_id, last, untrusted))
            problem = last.error
        except (KeyboardInterrupt, ModelError) as error:
            problem = str(error) or "\nStopped."
            with contextlib.suppress(RunError):  # What it did before it stopped is part of the conversation.
                last = agent.load_sync(run_id)
        if problem:
            terminal.say(inert(problem), "red")
        if last and last.id == run_id:
            terminal.show_receipt(last)
        if last and last.pending:
            terminal.show_pause(last.pending, last.id, agent.setup.journal)
            sys.exit(3)
    if last:
        again = command_line("chat", f"--after={last.id}", agent.setup.journal)
        terminal.say(f"To carry on, with the same options: {again}")


def _typed_prompts(last: Run[Any] | None) -> Iterator[str]:
    earlier = [inert(each.text) for each in (last.messages if last else ()) if isinstance(each, User)]
    history = InMemoryHistory(earlier)
    while True:
        try:
            yield checked_text(read_prompt(history), "The prompt")
        except UsageError as error:
            terminal.say(str(error), "red")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


async def _turn(agent: Agent, prompt: str, run_id: str, last: Run[Any] | None, untrusted: bool) -> Run[Any]:
    stream = agent.stream(prompt, run_id=run_id, after=last, untrusted=untrusted)

    def show(event: Event) -> None:
        watcher.show(event)
        if isinstance(event, Text):
            click.echo(inert(event.text), nl=False)
        elif isinstance(event, Replied) and event.message.text:
            click.echo()

    async with Watcher(shows_text=True) as watcher:
        await follow(stream, show)
    return stream.run
