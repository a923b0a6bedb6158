"""Every exception that tukang raises on purpose."""

import functools
import sys
from typing import Any, Literal
lazy import shlex
lazy from importlib import metadata


class TukangError(Exception):
    """The base of tukang's errors. The text names the cause, and the remedy where there is one."""

    run: Any = None
    """The `Run` that this error stopped, if it stopped one. It can be resumed."""


class UsageError(TukangError, ValueError):
    """A mistake in a definition, an option or a setting."""


class MissingExtraError(UsageError, ImportError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra. Install it with: {_install_command(extra)}')


@functools.cache
def _install_command(extra: str) -> str:
    """It names the extra's own packages, since no index has tukang and its clone may be gone."""
    try:
        installed = metadata.distribution("tukang")
    except metadata.PackageNotFoundError:
        return f'pip install ".[{extra}]"'
    wanted = [each.partition(";")[0] for each in installed.requires or () if each.endswith(f"== '{extra}'")]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # Its environments have no pip.
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])


class ToolError(TukangError):
    """Raised by a tool to tell the model what went wrong and, in `hint`, what to try instead."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UnknownOutcomeError(ToolError):
    """Raised by a tool that cannot tell whether its effect happened. The call is not repeated unasked."""


class DivergedError(ToolError):
    """A tool that started again asked for another call than the one on record."""


ModelFault = Literal["auth", "quota", "rate_limit", "context_full", "bad_request", "unavailable", "bad_reply"]


class ModelError(TukangError):
    """The model could not be reached, or gave no usable reply."""

    def __init__(self, message: str, kind: ModelFault = "unavailable", status: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status


class RunError(TukangError):
    """A run is not in the state that the request needs."""


class Paused(TukangError):
    """Calls of a Toolbox's message wait for a person. `Toolbox.finish` takes the `ticket`."""

    def __init__(self, ticket: str, run_id: str, pending: list[Any]) -> None:
        super().__init__(ticket, run_id, pending)
        self.ticket, self.run_id, self.pending = ticket, run_id, pending

    def __str__(self) -> str:
        return f"Waiting for a person: {', '.join(f'{each.tool} (id {each.id})' for each in self.pending)}."


class RunBusyError(RunError):
    """Another task or process owns the run."""


class AlreadyDecidedError(RunError):
    """Somebody else decided first. `decision` is the event that says who, how and when."""

    def __init__(self, message: str, decision: Any) -> None:
        super().__init__(message)
        self.decision = decision


class ForbiddenError(RunError):
    """This person may not make that decision."""


class JournalError(TukangError):
    """The journal cannot be read or written, or does not hold what was written to it."""
