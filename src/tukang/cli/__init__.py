"""The `tukang` command. Its modules import the runtime inside commands, so that `--help` is quick."""

import logging
import sys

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
for _command in (
    *(running.run, running.chat, running.resume, serving.serve, serving.mcp, working.worker),
    *(configuring.init, describing.tools, describing.lint),
):
    app.command()(_command)
for _command in (
    *(deciding.pending, deciding.approve, deciding.deny, deciding.confirm),
    *(auditing.runs, auditing.show, auditing.audit, auditing.verify, auditing.replay, auditing.prune),
):
    app.command()(with_config(_command))


@app.callback()
def _options(
    verbose: bool = typer.Option(False, "--verbose", "-v", help="Show the tracebacks of tools that fail."),
) -> None:
    if not verbose:
        logging.getLogger("tukang").addHandler(logging.NullHandler())


def main() -> None:
    try:
        app(prog_name="tukang")
    except TukangError as error:
        print(inert("\n".join([f"tukang: {error}", *getattr(error, "__notes__", ())])), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
