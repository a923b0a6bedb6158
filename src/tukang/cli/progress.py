"""Shows a run as it goes, on standard error, so that a slow model never looks like a hung one."""

import asyncio
import sys
import time
from collections.abc import Callable
from typing import Self

import click

from tukang.agent import Agent
from tukang.cli import terminal
from tukang.cli.tree import Tree
from tukang.display import inert, one_line
from tukang.events import (
    Arguments,
    Briefed,
    CallEnded,
    Delegated,
    Event,
    Heard,
    Joined,
    Notice,
    Progress,
    Replied,
    Resumed,
    Started,
    Text,
    Thinking,
)
from tukang.runtime.run import Run
from tukang.runtime.stream import RunStream
lazy from tukang.cli.asking import ask_for_input

_WAITING = "Waiting for the model."
_BeforeRequest = Started | Resumed | Joined | Heard | Delegated | Briefed | CallEnded | Notice


async def follow_and_ask(agent: Agent, stream: RunStream, show: Callable[[Event], None]) -> Run:
    """At a terminal, input that the run stops for is asked for, and the run goes on."""
    left = set[str]()
    while True:
        await _follow(stream, show)
        run, is_answered = stream.run, False
        for question in run.pending if run.status == "paused" and terminal.has_terminal() else ():
            if question.reason == "input" and question.id not in left:
                left.add(question.id)
                is_answered |= await ask_for_input(question, agent.setup.journal)
        if not is_answered:
            return run
        stream = agent.resume_stream(run.id)


async def _follow(stream: RunStream, show: Callable[[Event], None]) -> None:
    """Ctrl-C is meant, so unlike a reader that goes away it stops even a change."""

    async def read() -> None:
        async with stream:
            async for event in stream:
                show(event)

    reading = asyncio.create_task(read())
    try:
        await asyncio.shield(reading)
    except asyncio.CancelledError:
        stream.cancel()
        await asyncio.gather(reading, return_exceptions=True)
        raise


class Watcher:
    """At a terminal, the last line counts the seconds of a wait."""

    def __init__(self, shows_text: bool = False) -> None:
        """With `shows_text`, the caller prints the model's text as it comes."""
        self._shows_text, self._tree = shows_text, Tree()
        self._waits_for, self._since = "", 0.0
        self._is_counting = self._is_thinking = False

    async def __aenter__(self) -> Self:
        self._clock = asyncio.create_task(self._count())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._clock.cancel()
        self._clear(ends_thought=True)

    def show(self, event: Event) -> None:
        is_answer, margin = self._shows_text and not event.parent, self._tree.margin(event)
        if isinstance(event, Arguments) or (isinstance(event, Text) and not is_answer):
            return
        self._clear(ends_thought=not isinstance(event, Thinking))
        self._waits_for = _WAITING if isinstance(event, _BeforeRequest) else ""
        self._since = time.monotonic()
        if isinstance(event, Thinking):
            click.secho("… " * (not self._is_thinking) + inert(event.text), nl=False, err=True, dim=True)
            self._is_thinking = True
        elif isinstance(event, Progress):
            count = (
                ""
                if event.done is None
                else f" {event.done:g}" + f" of {event.total or 0:g}" * bool(event.total)
            )
            terminal.say(one_line(event.text + count))
            self._waits_for = "Still at it."
        elif not (is_answer and isinstance(event, Replied)):
            terminal.show_progress(event, margin)

    def _clear(self, ends_thought: bool) -> None:
        if self._is_counting:
            click.echo("\r\x1b[K", nl=False, err=True)
        if self._is_thinking and ends_thought:
            click.echo(err=True)
            self._is_thinking = False
        self._is_counting = False

    async def _count(self) -> None:
        while sys.stderr.isatty():
            await asyncio.sleep(0.5)
            if terminal.editors:
                self._since = time.monotonic()
            seconds = time.monotonic() - self._since
            if seconds >= 2 and self._is_thinking:
                self._waits_for = _WAITING
            if seconds >= 1 and self._waits_for:
                self._clear(ends_thought=True)
                click.secho(f"{self._waits_for} {seconds:.0f} s", nl=False, err=True, dim=True)
                self._is_counting = True
