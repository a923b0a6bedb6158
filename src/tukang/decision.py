import getpass
import os
from typing import Any

import msgspec

from tukang.events import Verdict


class Decision(msgspec.Struct, frozen=True):
    """`reason` is passed on to the model. `edit` replaces all the arguments of an approved call."""

    verdict: Verdict
    reason: str = ""
    edit: dict[str, Any] | None = None
    by: str | None = None


def current_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container may run under an id that has no name.
        return f"uid {os.getuid()}"
