"""What guards remember of a conversation. Events hold it, so a field may be added but never changed."""

from msgspec import Struct

_LONG_RESULTS_KEPT = 200
_PROMPT_CHARACTERS_KEPT = 100_000
MARKS_KEPT = 10_000


class OpenCall(Struct, frozen=True):
    """A call of an earlier turn, as the model last saw it."""

    run_id: str
    fingerprints: tuple[str, ...]


class Memory(Struct, omit_defaults=True):
    """What guards must remember for a whole conversation, however its messages are shortened."""

    tainted_by: str = ""
    """The first tool that gave an untrusted result."""
    uncertain: dict[str, str] = {}
    """The idempotency keys of calls that may have happened, by fingerprint."""
    vouched: set[str] = set()
    """Destinations that a tool vouched for."""
    long_results: dict[str, str] = {}
    """The run that holds each shortened result, by call id."""
    loaded: list[str] = []
    """The tools that searches have found, oldest first."""
    prompts: tuple[str, ...] = ()
    """The latest that the user wrote. A summary is a model's work, so it cannot stand for them."""
    denied: set[str] = set()
    """The fingerprints of calls that a person denied."""
    workers: dict[str, str] = {}
    """Where attempts in doubt may still be running, by idempotency key."""
    open_calls: dict[str, OpenCall] = {}
    """By id."""
    agent: tuple[str, ...] = ()
    """The hand-offs that lead to the agent that has the conversation."""
    found: tuple[str, ...] = ()
    """The marks of the latest values that tools gave, for the tools that `from_tool` names."""

    def note_found(self, marks: tuple[str, ...]) -> None:
        if marks:
            new = set(marks)
            self.found = (*(mark for mark in self.found if mark not in new), *marks)[-MARKS_KEPT:]

    def note_prompt(self, prompt: str) -> None:
        self.prompts += (prompt,)
        excess = sum(map(len, self.prompts)) - _PROMPT_CHARACTERS_KEPT
        while excess > 0 and len(self.prompts) > 1:
            excess, self.prompts = excess - len(self.prompts[0]), self.prompts[1:]

    def note_long_result(self, call_id: str, run_id: str, replacing: bool = False) -> None:
        if replacing or call_id not in self.long_results:
            self.long_results[call_id] = run_id
        if len(self.long_results) > _LONG_RESULTS_KEPT:
            del self.long_results[next(iter(self.long_results))]

    def absorb(self, other: Memory) -> None:
        """Adds what the other runs of a conversation know."""
        self.tainted_by = self.tainted_by or other.tainted_by
        self.uncertain |= other.uncertain
        self.long_results |= other.long_results
        self.denied |= other.denied
        self.workers |= other.workers

    def settle(self, key: str) -> None:
        """The attempts under that idempotency key are no longer in doubt."""
        self.uncertain = {mark: each for mark, each in self.uncertain.items() if each != key}
        self.workers.pop(key, None)

    def copy(self) -> Memory:
        parts = dict(self.uncertain), set(self.vouched), dict(self.long_results), list(self.loaded)
        more = set(self.denied), dict(self.workers), dict(self.open_calls), self.agent, self.found
        fields = self.tainted_by, *parts, self.prompts, *more
        return Memory(*fields)
