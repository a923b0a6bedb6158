"""What a run's model has been told and has said: the part of the fold that only the model loop reads."""

from collections.abc import Callable, Sequence

import msgspec

from tukang.core.calls import CallState
from tukang.events import CallEnded, Compacted, Notice
from tukang.messages import Assistant, Definition, Message, Results, User

ASKS_FOR_JSON = "\n\nGive your final answer as JSON alone, in this JSON Schema: "


class Dialogue(msgspec.Struct):
    request: User
    messages: list[Message]
    tool_choice: str = "auto"
    reply: Assistant | None = None
    """The latest reply, while it has no calls and the loop has yet to accept it or send it back."""
    step: Sequence[CallState] = ()
    """The calls of the latest reply, until the model has their results."""
    unanswered: int = 0
    limit: str = ""
    steps: int = 0
    repeats: int = 0
    retries: int = 0
    last_step: Sequence[tuple[str, str, str]] = ()
    output: Definition | None = None
    instructions: str = ""
    agent: tuple[str, ...] = ()
    """The hand-offs that lead to the agent that has it."""
    is_briefed: bool = False
    handing_to: str = ""
    """A hand-off that takes effect once the step has ended."""
    is_detached: bool = False
    """Other turns have come since the request, so the results of the step are told as news."""

    @classmethod
    def begin(cls, history: Sequence[Message], request: User, output: Definition | None) -> Dialogue:
        if output:
            schema = msgspec.json.encode(output.parameters).decode()
            request = msgspec.structs.replace(request, text=request.text + ASKS_FOR_JSON + schema)
        return cls(request, [*history, request], output=output)

    def history(self, stand_in: Callable[[CallState], CallEnded]) -> tuple[Message, ...]:
        """The messages, in which every call has a result, even one that is still open."""
        if not self.step or self.is_detached:
            return tuple(self.messages)
        results = ((call.result or stand_in(call)).for_model() for call in self.step)
        return (*self.messages, Results(tuple(results)))

    def has_request_from(self, position: int) -> bool:
        return any(message is self.request for message in self.messages[position:])

    def replied(self, message: Assistant, calls: Sequence[CallState]) -> None:
        self.steps += 1
        self.reply = None if calls else message
        if calls or (message.text.strip() and message.stop == "end"):
            self.messages.append(message)
        if calls:
            self.step, self.unanswered = calls, len(calls)
            self.retries = self.retries + 1 if self.limit else 0

    def answered(self) -> None:
        """One more call of the step has its result."""
        self.unanswered -= 1
        if self.unanswered:
            return
        ended, self.step = [(each.call, each.result) for each in self.step if each.result], ()
        self.handing_to = next((result.tool for _, result in ended if result.hands_over), "")
        if not self.is_detached:
            self.messages.append(Results(tuple([result.for_model() for _, result in ended])))
        # A shortened result names its own call, so only the whole text can show a repeat.
        step = [(call.name, call.arguments, result.digest or result.content) for call, result in ended]
        self.repeats = self.repeats + 1 if step == self.last_step else 1
        self.last_step = step
        if self.tool_choice not in ("auto", "none") and any(r.outcome != "invalid" for _, r in ended):
            self.tool_choice = "auto"  # It has been obeyed; kept up, it would forbid an answer.

    def noticed(self, event: Notice) -> None:
        self.messages.append(User(event.text, is_relayed=True))
        self.reply = None
        if event.limit:
            self.limit, self.tool_choice, self.retries = event.limit, "none", 0
        else:
            self.retries += 1

    def heard(self, text: str) -> None:
        self.messages += [User(text, is_relayed=True)] if text else []
        self.is_detached = False

    def compacted(self, event: Compacted) -> None:
        self.messages = event.applied_to(self.messages)
        if event.dropped and not self.has_request_from(0):  # The summary repeats only its text.
            self.messages[0] = User(event.summary, self.request.images, self.request.documents, True)

    def try_again(self) -> None:
        self.retries = 0
        if self.reply and self.reply.stop != "end":
            self.reply = None
