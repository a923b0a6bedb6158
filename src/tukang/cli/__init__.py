"""The `tukang` command. Its modules import the runtime lazily, so that `--help` is quick."""

import atexit
import contextlib
import gc
import logging
import os
import sys
from typing import NoReturn
lazy import traceback

import click

from tukang.cli.commands import (
    accounting,
    auditing,
    configuring,
    conversing,
    deciding,
    describing,
    erasing,
    evaluating,
    running,
    serving,
    suggesting,
    undoing,
    working,
)
from tukang.cli.inputs import CheckedCommand
from tukang.display import inert
from tukang.errors import TukangError, UsageError
lazy from tukang.confidential import scrub_error

_COMMANDS = [
    *(running.run, running.chat, running.resume, undoing.undo, serving.serve, serving.mcp, working.worker),
    *(configuring.init, describing.tools, describing.lint),
    *(deciding.pending, deciding.approve, deciding.deny, deciding.confirm, deciding.answer),
    conversing.conversations,
    accounting.usage,
    evaluating.eval,
    suggesting.suggest,
    *(auditing.runs, auditing.show, auditing.audit, auditing.verify, auditing.replay, auditing.prune),
    erasing.erase,
]


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _Warnings(logging.Handler):
    """Errors are the tracebacks of failures that the run reports anyway."""

    def __init__(self, with_errors: bool) -> None:
        super().__init__(logging.WARNING)
        self.addFilter(lambda record: with_errors or record.levelno == logging.WARNING)

    def emit(self, record: logging.LogRecord) -> None:
        _complain(record.getMessage())


@click.group(
    cls=_InOrder,
    commands=[click.command(cls=CheckedCommand)(each) for each in _COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="tukang")
@click.option("--verbose", "-v", is_flag=True, help="Show the tracebacks of tools that fail.")
def app(verbose: bool) -> None:
    """Run a model with tools: each call is validated, authorised, run once and recorded."""
    if click.get_current_context().invoked_subcommand not in ("serve", "worker"):  # They keep a log.
        logging.getLogger("tukang").addHandler(_Warnings(verbose))


def main() -> None:
    gc.set_threshold(20_000)  # A short command is mostly imports, which make no garbage.
    atexit.register(gc.freeze)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        try:
            app(prog_name="tukang", standalone_mode=False)
        finally:
            sys.stdout.flush()  # At exit, a failure could no longer be reported.
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort, KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    if isinstance(error, TukangError):
        _complain("\n".join([str(error), *getattr(error, "__notes__", ())]))
    elif isinstance(error, OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # If it was the output that failed, it would again.
        if not isinstance(error, BrokenPipeError):
            _complain(scrub_error(f"{error.filename}: {error.strerror}." if error.filename else str(error)))
    else:
        last = traceback.extract_tb(error.__traceback__)[-1]
        _complain(scrub_error(f"Unexpected {type(error).__name__} at {last.filename}:{last.lineno}: {error}"))
    sys.exit(2 if isinstance(error, UsageError) else 1)


def _complain(text: str) -> None:
    with contextlib.suppress(OSError):
        print(inert(f"tukang: {text}"), file=sys.stderr)
