import getpass
import os
from typing import Any

import msgspec

from tukang.errors import UsageError
from tukang.events import Verdict


class Decision(msgspec.Struct, frozen=True):
    """`reason` is passed on to the model. `edit` replaces all the arguments of an approved call."""

    verdict: Verdict
    reason: str = ""
    edit: dict[str, Any] | None = None
    by: str | None = None
    value: Any = None
    """With "answer": what a call that waits for input gets."""

    def __post_init__(self) -> None:
        if self.verdict not in ("approve", "deny", "confirm", "answer"):
            raise UsageError(f"A verdict is approve, deny, confirm or answer, not {self.verdict!r}.")
        if not (isinstance(self.reason, str) and isinstance(self.by, str | None)):
            raise UsageError(f"A decision's reason and by are text, not {self.reason!r} and {self.by!r}.")
        if self.edit is not None and (self.verdict != "approve" or not isinstance(self.edit, dict)):
            raise UsageError("An edit is a dict of all the arguments, and goes with an approval.")


def current_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container may run under an id that has no name.
        return f"uid {os.getuid()}"
