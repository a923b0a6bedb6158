"""The command that writes a config file."""

from pathlib import Path
lazy from importlib.resources import files

import click

from tukang.errors import UsageError


@click.argument("file", default="tukang.toml", help="Where to write it. Default: tukang.toml.")
def init(file: str) -> None:
    """Write a commented config file to start from."""
    try:
        with Path(file).open("xb") as new:
            new.write(files("tukang.config").joinpath("template.toml").read_bytes())
    except OSError as error:
        raise UsageError(f"{file} was not written: {error.strerror}.") from None
    click.echo(f'Wrote {file}. Try: tukang run "What is 2^64?" --config {file}', err=True)
