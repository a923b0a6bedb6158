"""Gives a benchmark a virtual environment of its own, so that it is one command from a bare `python`.

Put this at the top of the benchmark's `__main__.py`, before it imports anything that must be installed:

    sys.path.append(str(Path(__file__).resolve().parents[1]))
    import environment

    environment.enter("example", "some-package==1.2.3", extras="local")

The environments are `benchmarks/.venv-NAME`. Delete one to have it made again.
"""

import compileall
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def folder(name: str) -> Path:
    return ROOT / "benchmarks" / f".venv-{name}"


def install(*arguments: str | Path) -> None:
    """Runs `uv pip install` in the checkout. The first use installs uv."""
    tools = folder("uv") / "bin"
    if not (tools / "uv").exists():
        venv.create(folder("uv"), with_pip=True)
        subprocess.run([tools / "pip", "--quiet", "--disable-pip-version-check", "install", "uv"], check=True)
    command = [tools / "uv", "pip", "install", "--quiet", "--compile-bytecode", *arguments]
    subprocess.run(command, check=True, cwd=ROOT)


def prepare(name: str, *arguments: str) -> Path:
    """The Python of the environment `name`, once `uv pip install ARGUMENTS` has been run in it."""
    python, record = folder(name) / "bin/python", folder(name) / "installed.txt"
    wanted = "\n".join([*arguments, (ROOT / "pyproject.toml").read_text()])
    if not record.exists():
        print(f"Installing into {folder(name)}", file=sys.stderr)
        venv.create(folder(name), clear=True, symlinks=True)
    if not record.exists() or record.read_text() != wanted:
        install("--python", python, "--exact", *arguments)
        record.write_text(wanted)
    return python


def enter(name: str, *packages: str, extras: str = "") -> None:
    """Starts this command again in an environment with this checkout and `packages`, and returns only there.

    `extras` are tukang's, such as "mcp,server". Set a peer's variables in `os.environ` before or after.
    """
    if Path(sys.prefix) != folder(name):
        python = prepare(name, "--editable", f".[{extras}]" if extras else ".", *packages)
        compileall.compile_dir(ROOT / "src", quiet=1)  # As an ordinary install would, for start-up times.
        os.execv(python, [python, *sys.orig_argv[1:]])
