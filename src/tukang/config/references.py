"""Finds what MODULE:NAME or FILE.py:NAME names."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from tukang.confidential import scrub_error
from tukang.errors import TukangError, UsageError


def imported(reference: str, folder: Path, example: str) -> tuple[Any, ModuleType]:
    """The object and its module, which is looked for in `folder` first."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise UsageError(f"{reference!r} should be MODULE:NAME, as in my_app:{example}.")
    if source.endswith(".py"):
        folder, source = (folder / source).resolve().parent, Path(source).stem
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    try:
        module, meant = importlib.import_module(source), folder / f"{source}.py"
        if meant.is_file() and meant.resolve() != Path(getattr(module, "__file__", None) or "").resolve():
            raise UsageError(f"{reference} cannot be loaded: another module has that name. Rename yours.")
        return getattr(module, name), module
    except TukangError:
        raise
    except Exception as error:
        raise UsageError(
            scrub_error(f"{reference} cannot be loaded: {type(error).__name__}: {error}")
        ) from None
