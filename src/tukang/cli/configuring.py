"""The command that writes a config file."""

from pathlib import Path
from typing import Annotated

import typer

from tukang.errors import UsageError


def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write it.")] = "tukang.toml",
) -> None:
    """Write a commented config file to start from."""
    from importlib.resources import files

    try:
        with Path(file).open("xb") as new:
            new.write(files("tukang.config").joinpath("template.toml").read_bytes())
    except OSError as error:
        raise UsageError(f"{file} was not written: {error.strerror}.") from None
    typer.echo(f'Wrote {file}. Try: tukang run "What is 2^64?" --config {file}', err=True)
