"""The `tukang` command. Its modules import the runtime inside commands, so that `--help` is quick."""

import atexit
import gc
import logging
import sys

import click

from tukang.cli import auditing, configuring, deciding, describing, running, serving, working
from tukang.display import inert
from tukang.errors import TukangError, UsageError

_COMMANDS = [
    *(running.run, running.chat, running.resume, serving.serve, serving.mcp, working.worker),
    *(configuring.init, describing.tools, describing.lint),
    *(deciding.pending, deciding.approve, deciding.deny, deciding.confirm),
    *(auditing.runs, auditing.show, auditing.audit, auditing.verify, auditing.replay, auditing.prune),
]


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[click.command(each) for each in _COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="tukang")
@click.option("--verbose", "-v", is_flag=True, help="Show the tracebacks of tools that fail.")
def app(verbose: bool) -> None:
    """Run a model with tools: each call is validated, authorised, run once and recorded."""
    if not verbose:
        logging.getLogger("tukang").addHandler(logging.NullHandler())


def main() -> None:
    gc.set_threshold(20_000)  # A short command is mostly imports, which make no garbage.
    atexit.register(gc.freeze)
    try:
        app(prog_name="tukang", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except TukangError as error:
        print(inert("\n".join([f"tukang: {error}", *getattr(error, "__notes__", ())])), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
