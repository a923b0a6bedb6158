"""What a model is told, and what it says."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from tukang.events.base import BaseEvent
from tukang.events.memory import Memory
from tukang.messages import Assistant, Definition, Message, Result, Results, Usage, User


class Delegated(BaseEvent, frozen=True, tag="delegated"):
    """The call `parent` gives a task to another agent, whose events have that parent too."""

    type: ClassVar[Literal["delegated"]] = "delegated"
    prompt: str
    output: Definition | None = None


class Briefed(BaseEvent, frozen=True, tag="briefed"):
    """Which agent goes on from here, and what it is given, where the start of the run could not say."""

    type: ClassVar[Literal["briefed"]] = "briefed"
    agent: tuple[str, ...] = ()
    """The hand-offs that lead to it."""
    model: str = ""
    instructions: str = ""
    tools: tuple[str, ...] = ()
    """Those that it chose for this run, if it chooses."""


class Replied(BaseEvent, frozen=True, tag="reply"):
    type: ClassVar[Literal["reply"]] = "reply"
    message: Assistant
    usage: Usage = Usage()
    seconds: float = 0.0
    model: str = ""


class Consulted(BaseEvent, frozen=True, tag="consulted"):
    """A request to the model apart from the conversation, such as a tool's for a summary."""

    type: ClassVar[Literal["consulted"]] = "consulted"
    usage: Usage
    seconds: float = 0.0
    model: str = ""


class Compacted(BaseEvent, frozen=True, tag="compacted"):
    """From here on, the model is sent less of what came before."""

    type: ClassVar[Literal["compacted"]] = "compacted"
    shortened: dict[str, str] = {}
    """The new text of results, by call id."""
    dropped: int = 0
    """How many of the first messages the summary stands for."""
    summary: str = ""

    def applied_to(self, messages: Sequence[Message]) -> list[Message]:
        kept = [
            Results(tuple(map(self._shorter, each.results))) if isinstance(each, Results) else each
            for each in messages[self.dropped :]
        ]
        return [User(self.summary, is_relayed=True), *kept] if self.dropped else kept

    def _shorter(self, result: Result) -> Result:
        content = self.shortened.get(result.call_id)
        return result if content is None else Result(result.call_id, result.name, content, result.is_error)


class Notice(BaseEvent, frozen=True, tag="notice"):
    """Something that the loop tells the model. With `limit`, tools are off from here on."""

    type: ClassVar[Literal["notice"]] = "notice"
    text: str
    limit: str = ""


class Heard(BaseEvent, frozen=True, tag="heard"):
    """The model is told what became of the calls that had outlived their turns."""

    type: ClassVar[Literal["heard"]] = "heard"
    text: str
    ended: tuple[str, ...] = ()
    memory: Memory | None = None
