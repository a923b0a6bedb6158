"""Commands that run an agent."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tukang.cli.options import AgentOptions, JsonOption, with_agent_options
from tukang.errors import TukangError

if TYPE_CHECKING:
    from tukang.agent import Agent
    from tukang.run.run import Run
    from tukang.run.stream import RunStream

_EXIT_STATUS = {"done": 0, "failed": 1, "paused": 3, "cancelled": 130}


@with_agent_options
def run(
    prompt: Annotated[
        str, typer.Argument(metavar="PROMPT", help="What to do, or - to read it from standard input.")
    ],
    options: AgentOptions,
    json: JsonOption = False,
) -> None:
    """Answer a prompt, with tools. Exit status: 0 done, 1 failed, 2 wrong usage, 3 paused."""
    _follow(_agent(options).stream(sys.stdin.read() if prompt == "-" else prompt), json)


def _agent(options: AgentOptions) -> "Agent":
    from tukang.cli import building, terminal

    return building.build(options, approver=terminal.ask_at_terminal if terminal.has_terminal() else None)


def _follow(stream: "RunStream", json: bool) -> None:
    from tukang.cli import terminal
    from tukang.threads import wait_for

    async def watch() -> "Run":
        async with stream:
            async for event in stream:
                terminal.show_progress(event)
        return stream.run

    try:
        ended = wait_for(watch())
    except KeyboardInterrupt:
        terminal.say("\nCancelled.")
        raise typer.Exit(_EXIT_STATUS["cancelled"]) from None
    except TukangError as error:
        if error.run and json:
            _report(error.run, json)
        raise
    _report(ended, json)
    raise typer.Exit(_EXIT_STATUS[ended.status])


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
        typer.echo(visible_json(fields | {"pending": msgspec.to_builtins(run.pending), "usage": usage}))
    elif run.status == "done":
        terminal.show_answer(run.output)
    if run.status == "failed" and not json:
        terminal.say(f"tukang: {inert(run.error or '')}", "red")
    for question in run.pending:
        terminal.say(terminal.question_text(question), "yellow")
