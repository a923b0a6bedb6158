"""The `tukang` command. Its modules import the runtime inside commands, so that `--help` is quick."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable

import typer

from tukang.cli import auditing, configuring, deciding, describing, running, serving, working
from tukang.cli.options import with_config
from tukang.display import inert
from tukang.errors import TukangError, UsageError

app = typer.Typer(
    help="Run a model with tools: each call is validated, authorised, run once and recorded.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_ON_A_JOURNAL: list[Callable[..., None]] = [
    *(deciding.pending, deciding.approve, deciding.deny, deciding.confirm),
    *(auditing.runs, auditing.show, auditing.audit, auditing.verify, auditing.replay, auditing.prune),
]
_COMMANDS: list[Callable[..., None]] = [
    *(running.run, running.chat, running.resume, serving.serve, serving.mcp, working.worker),
    *(configuring.init, describing.tools, describing.lint),
    *map(with_config, _ON_A_JOURNAL),
]


@app.callback()
def _options(
    verbose: bool = typer.Option(False, "--verbose", "-v", help="Show the tracebacks of tools that fail."),
) -> None:
    if not verbose:
        logging.getLogger("tukang").addHandler(logging.NullHandler())


def main() -> None:
    # A short command is mostly imports, which make no garbage, and the building of options that it lacks.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for command in [each for each in _COMMANDS if [each.__name__] == sys.argv[1:2]] or _COMMANDS:
        app.command()(command)
    try:
        app(prog_name="tukang")
    except TukangError as error:
        print(inert("\n".join([f"tukang: {error}", *getattr(error, "__notes__", ())])), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
