"""A conversation at the terminal. Each turn is a run that continues the one before."""

import contextlib
import sys
from typing import Any

import click

from tukang.agent import Agent
from tukang.cli import terminal
from tukang.cli.journals import command_line
from tukang.display import inert
from tukang.errors import ModelError, RunError
from tukang.events import Replied, Text
from tukang.journal.base import checked_run_id
from tukang.messages import User
from tukang.run.run import Run
from tukang.threads import wait_for


def converse(agent: Agent, after: str | None) -> None:
    last = agent.load_sync(after) if after else None
    if terminal.has_terminal():
        _recall_prompts(last)
    while (prompt := _next_prompt()) is not None:
        run_id = checked_run_id(None)
        try:
            last = wait_for(_turn(agent, prompt, run_id, last))
            problem = last.error
        except (KeyboardInterrupt, ModelError) as error:
            problem = str(error) or "\nStopped."
            with contextlib.suppress(RunError):  # What it did before it stopped is part of the conversation.
                last = agent.load_sync(run_id)
        if problem:
            terminal.say(inert(problem), "red")
        if last and last.pending:
            terminal.show_pause(last.pending, last.id, agent.setup.journal)
            sys.exit(3)
    if last:
        again = command_line("chat", f"--after={last.id}", agent.setup.journal)
        terminal.say(f"To carry on, with the same options: {again}")


def _recall_prompts(last: Run[Any] | None) -> None:
    """Line editing, with earlier prompts under the up arrow."""
    with contextlib.suppress(ImportError):
        import readline

        for message in last.messages if last else ():
            if isinstance(message, User):
                readline.add_history(inert(message.text))


def _next_prompt() -> str | None:
    while True:
        try:
            line = input("> " if terminal.has_terminal() else "").strip()
        except KeyboardInterrupt:
            terminal.say("")
        except EOFError:
            return None
        else:
            if line:
                return None if line in ("/exit", "/quit") else line


async def _turn(agent: Agent, prompt: str, run_id: str, last: Run[Any] | None) -> Run[Any]:
    async with agent.stream(prompt, run_id=run_id, after=last) as stream:
        async for event in stream:
            if isinstance(event, Text):
                sys.stdout.write(inert(event.text))
                sys.stdout.flush()
            elif not isinstance(event, Replied):
                terminal.show_progress(event)
            elif event.message.text:
                click.echo()
    return stream.run
