"""A model that says what it was told to say, and is as strict about history as a provider."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tukang.errors import ModelError, TukangError
from tukang.messages import Assistant, Call, Message, Reply, Request, Results, Usage, User
from tukang.models.base import Model, OnText

Answer = str | Call | Sequence[Call] | Assistant | BaseException
Step = Answer | Callable[[Request], Answer]

_numbers = itertools.count(1)


class ScriptError(TukangError, AssertionError):
    """The test's script does not fit what happened."""


def call(
    name: str, arguments: dict[str, Any] | str | None = None, /, *, id: str | None = None, **named: Any
) -> Call:
    """A tool call for a script. Arguments given as text are sent as they are, valid or not."""
    if isinstance(arguments, str) and named:
        raise ScriptError("Give a call's arguments either as text or by name, not both.")
    text = arguments if isinstance(arguments, str) else json.dumps({**(arguments or {}), **named})
    return Call(f"call_{next(_numbers)}" if id is None else id, name, text)


class Script:
    """Hands out steps in order, to any number of threads."""

    def __init__(self, steps: Sequence[Any], repeat: bool) -> None:
        self._steps = steps
        self._repeat = repeat
        self._positions = itertools.count()

    def next(self, request: Request) -> Any:
        position, count = next(self._positions), len(self._steps)
        if position >= count and not (self._repeat and count):
            raise ScriptError(
                f"The script has {count} steps, but the model got request {position + 1},"
                f" which ends with: {request.messages[-1]!r:.500}"
            )
        step = self._steps[min(position, count - 1)]
        return step(request) if callable(step) else step


class ScriptedModel(Model):
    """Answers each request with the next step.

    A step is a text, a call, a list of calls, an `Assistant`, an exception to raise, or a function of
    the request that returns one of those. With `repeat`, the last step is used for ever.
    """

    name = "scripted"
    takes_documents = True

    def __init__(self, *steps: Step, repeat: bool = False, record: bool = True) -> None:
        self.requests: list[Request] = []
        self._script = Script(steps, repeat)
        self._record = record

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Checks the history as a provider would, and takes the script's next step."""
        if self._record:
            self.requests.append(replace(request, messages=list(request.messages), memo={}))
        check_history(request.messages)
        reply = as_reply(self._script.next(request), request)
        if on_text:
            for piece in pieces(reply.message.text):
                on_text(piece)
        if request.on_arguments:
            for index, each in enumerate(reply.message.calls):
                for piece in pieces(each.arguments):
                    request.on_arguments(index, each.name, piece)
        return reply


def as_reply(answer: Answer, request: Request) -> Reply:
    match answer:
        case BaseException():
            raise answer
        case Assistant():
            message = answer
        case str():
            message = Assistant(answer)
        case Call():
            message = Assistant(calls=(answer,))
        case [*calls] if all(isinstance(each, Call) for each in calls):
            message = Assistant(calls=tuple(calls))
        case _:
            raise ScriptError(f"{answer!r} is not a step. Use a text, call(...), or a list of calls.")
    sent = len(request.instructions) + sum(map(_characters, request.messages))
    return Reply(message, Usage(sent // 4 + 1, _characters(message) // 4 + 1))


def pieces(text: str) -> list[str]:
    """The text word by word, as a stream would bring it."""
    return re.findall(r"\s*\S+|\s+", text)


def check_history(messages: Sequence[Message]) -> None:
    """Raise the error that a provider would, unless every call has exactly one result."""
    if not messages:
        raise rejection("there are no messages")
    seen: set[str] = set()
    waiting: list[str] = []
    for message in messages:
        answered = [result.call_id for result in message.results] if isinstance(message, Results) else []
        if sorted(answered) != sorted(waiting):
            raise rejection(f"the calls {waiting} are followed by results for {answered}")
        waiting = [each.id for each in message.calls] if isinstance(message, Assistant) else []
        if not (waiting or answered or isinstance(message, User) or _characters(message)):
            raise rejection("a turn is empty")
        for call_id in waiting:
            if not call_id or call_id in seen:
                raise rejection(f"the call id {call_id!r} is empty or repeated")
            seen.add(call_id)
    if waiting:
        raise rejection(f"the calls {waiting} have no results")


def rejection(problem: str) -> ModelError:
    return ModelError(f"Invalid request: {problem}.", "bad_request", 400)


def _characters(message: Message) -> int:
    if isinstance(message, Results):
        return sum(len(result.content) for result in message.results)
    calls = message.calls if isinstance(message, Assistant) else ()
    return len(message.text) + sum(len(each.name) + len(each.arguments) for each in calls)
