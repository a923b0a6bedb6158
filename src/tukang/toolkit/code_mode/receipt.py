"""Tells the model what a script's calls did, where the script's own output may not."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tukang.core.calls import CallState
from tukang.core.effects import effects
from tukang.support.argument_text import excerpt
from tukang.tools.encoding import encode

_ROOM = 1_500
_FATES = {"duplicate": "done earlier, and not repeated", "waiting": "not run"}


class _Change(NamedTuple):
    tool: str
    arguments: str
    fate: str

    def __str__(self) -> str:
        return f"{self.tool}({excerpt(self.arguments, 120)}): {self.fate}"


def changes(calls: Sequence[CallState]) -> str:
    """For a script that did not come to its end, so that the next one does not repeat them."""
    made = [each for each in _changes(calls) if each.fate != "refused"]
    return f"Its changes: {_listed(made)}." if made else "It changed nothing."


def surprises(calls: Sequence[CallState]) -> str:
    """The changes that did not go as the script asked, even if it carried on."""
    odd = [each for each in _changes(calls) if each.fate != "done"]
    return f"[Not as asked: {_listed(odd)}.]\n" if odd else ""


def _changes(calls: Sequence[CallState]) -> list[_Change]:
    by_id, found = {call.call.id: call for call in calls}, []
    for effect in effects(by_id):
        call, fate = by_id[effect.call_id], _FATES.get(effect.status, effect.status)
        if call.result and call.result.outcome == "confirmed":
            fate = "done, but the script got a notice in place of its value"
        is_own = call.terms.origin == "script"  # A sub-agent's arguments may hold a secret.
        arguments = encode(effect.arguments) if is_own else "…"
        found.append(
            _Change(effect.tool, arguments, f"{fate}, as a reviewer edited it" if call.edit else fate)
        )
    return found


def _listed(found: Sequence[_Change]) -> str:
    if len(text := "; ".join(map(str, found))) <= _ROOM:
        return text
    counts = Counter(f"{each.tool}: {each.fate}" for each in found)
    totals = "; ".join(f"{count} of {what}" for what, count in counts.items())
    return f"{excerpt(totals, _ROOM)}. The first was {found[0]}. The last was {found[-1]}"
