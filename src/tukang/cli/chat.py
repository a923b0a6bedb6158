"""A conversation at the terminal. Each turn is a run."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
lazy from prompt_toolkit.history import InMemoryHistory

from tukang.agent import Agent
from tukang.cli import terminal
from tukang.cli.inputs import checked_text, piped_lines
from tukang.cli.journals import command_line
from tukang.cli.progress import Watcher, follow_and_ask
from tukang.core.notes import HEAD
from tukang.display import inert
from tukang.errors import ModelError, RunError, UsageError
from tukang.events import Event, Replied, Text
from tukang.journal.base import checked_name, checked_run_id
from tukang.messages import User
from tukang.runtime.folding import read_state
from tukang.runtime.run import Run
from tukang.runtime.stream import RunStream
from tukang.support.threads import wait_for
lazy from tukang.cli.keyboard import read_prompt

_HELP = """\
/resume  Go on with the turns whose calls wait, and be asked about them again
/help    Show this
/exit    Leave, as Ctrl-D does
Ctrl-C stops an answer. Earlier prompts are under the up arrow."""


class Chat:
    """With `after` there is no conversation: each turn continues the run before, so no call can stay open."""

    def __init__(self, agent: Agent, conversation: str | None, after: str | None, untrusted: bool) -> None:
        if conversation and after:
            raise UsageError("Give --conversation or --after, not both.")
        self._agent, self._untrusted = agent, untrusted
        self._name = None if after else conversation or f"chat-{os.urandom(6).hex()}"
        self._waiting: list[str] = []
        """The turns that have open calls."""
        latest = wait_for(self._reopen(conversation)) if conversation else after
        self._last: Run[Any] | None = agent.load_sync(latest) if latest else None

    async def _reopen(self, name: str) -> str | None:
        journal = self._agent.setup.journal
        for note in await journal.recall(checked_name("A conversation's name", name), [HEAD]):
            latest = await read_state(journal, note.value or "")
            if latest.events and latest.started.principal:
                raise RunError(f"The conversation {name!r} belongs to another principal.")
            calls = memory.open_calls if (memory := latest.legacy().memory) else {}
            self._waiting = list(dict.fromkeys(call.run_id for call in calls.values()))
            return note.value
        return None

    def converse(self) -> None:
        lines = _typed_prompts(self._last) if sys.stdin.isatty() else piped_lines()
        for prompt in filter(None, map(str.strip, lines)):
            if prompt in ("/exit", "/quit"):
                break
            if prompt == "/help":
                terminal.say(_HELP)
            elif prompt != "/resume":
                self._say(prompt)
            elif not self._resume("paused", "ready", "failed", "interrupted"):
                terminal.say("Nothing is waiting.")
        if self._last:
            how = f"--conversation={self._name}" if self._name else f"--after={self._last.id}"
            again = command_line("chat", how, self._agent.setup.journal)
            terminal.say(inert(f"To carry on, with the same options: {again}"))
        if any(self._agent.load_sync(each).pending for each in self._waiting):
            sys.exit(3)

    def _say(self, prompt: str) -> None:
        self._resume("ready")  # Decided elsewhere. The model should know the outcome before it answers.
        run_id, after = checked_run_id(None), None if self._name else self._last
        start = partial(self._agent.stream, run_id=run_id, after=after, conversation=self._name)
        self._turn(run_id, lambda: start(prompt, untrusted=self._untrusted))

    def _resume(self, *statuses: str) -> bool:
        due = [each for each in self._waiting if self._agent.load_sync(each).status in statuses]
        for run_id in due:
            self._turn(run_id, partial(self._agent.resume_stream, run_id))
        return bool(due)

    def _turn(self, run_id: str, start: Callable[[], RunStream]) -> None:
        run = None
        try:
            run = wait_for(_watched(self._agent, start()))
            problem = run.error
        except (KeyboardInterrupt, ModelError) as error:
            problem = str(error) or "\nStopped."
            with contextlib.suppress(RunError):  # What it did before it stopped is part of the conversation.
                run = self._agent.load_sync(run_id)
        if problem:
            terminal.say(inert(problem), "red")
        if run:
            self._last = run
            terminal.show_receipt(run)
        if run and run.pending:
            then = "It waits. You can go on talking; /resume comes back to it." if self._name else None
            terminal.show_pause(run.pending, run_id, self._agent.setup.journal, then)
            if not self._name:
                sys.exit(3)
            self._waiting += [run_id] * (run_id not in self._waiting)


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


async def _watched(agent: Agent, stream: RunStream) -> Run[Any]:
    def show(event: Event) -> None:
        watcher.show(event)
        if isinstance(event, Text) and not event.parent:
            click.echo(inert(event.text), nl=False)
        elif isinstance(event, Replied) and event.message.text and not event.parent:
            click.echo()

    async with Watcher(shows_text=True) as watcher:
        return await follow_and_ask(agent, stream, show)
