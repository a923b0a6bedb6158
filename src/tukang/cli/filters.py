"""The options by which a command picks runs from a journal."""

import functools
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tukang.cli.options import Function, label_option, labels_of, option
from tukang.errors import UsageError
from tukang.support.ages import seconds_in
lazy from tukang.journal.queries import Filter

WHEN = "A date or time, or an age such as 12h or 7d."

by_run = option("--run", "RUN", "Only this run.")
by_principal = option("--principal", "NAME", "Only this principal's runs.")
by_label = label_option("Only runs with this label.")
by_conversation = option("--conversation", "NAME", "Only the turns of this conversation.")


def with_filter(command: Function) -> Function:
    """Adds the audit's filters, and passes them on as `wanted`."""

    @by_run
    @by_principal
    @by_label
    @by_conversation
    @option("--since", "WHEN", WHEN)
    @option("--until", "WHEN", WHEN)
    @option("--tool", "NAME", "Only what concerns this tool.")
    @functools.wraps(command)
    def gather(
        run: str | None,
        principal: str | None,
        label: Sequence[str],
        conversation: str | None,
        since: str | None,
        until: str | None,
        tool: str | None,
        **given: Any,
    ) -> None:
        times = moment(since), moment(until)
        wanted = Filter(run, principal, *times, tool, labels=labels_of(label), conversation=conversation)
        command(wanted=wanted, **given)

    return gather


def moment(text: str | None) -> float | None:
    if text is None:
        return None
    if (age := seconds_in(text)) is not None:
        return time.time() - age
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise UsageError(
            f"{text!r} is neither an age, such as 12h or 7d, nor a date, such as 2027-01-31."
        ) from None
