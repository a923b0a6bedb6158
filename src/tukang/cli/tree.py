"""Shows under which call an event happened."""

from collections import Counter

from tukang.display import one_line
from tukang.events import CallStarted, Event, Pending


class Tree:
    """Sub-agents work side by side, so a line names its own, with a number from the second call on."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[int, str]] = {}
        self._names: dict[str, str] = {}
        self._seen = Counter[str]()

    def margin(self, event: Event) -> str:
        """To be given each event, in order."""
        depth, tool = self._calls.get(event.parent, (0, "call")) if event.parent else (-1, "")
        if isinstance(event, CallStarted | Pending):
            self._calls[event.call_id] = depth + 1, one_line(event.tool)
        if not event.parent:
            return ""
        if event.parent not in self._names:
            self._seen[tool] += 1
            self._names[event.parent] = tool + f" {self._seen[tool]}" * (self._seen[tool] > 1)
        return f"{'│ ' * (depth + 1)}{self._names[event.parent]}: "
