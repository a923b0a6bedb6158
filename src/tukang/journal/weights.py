"""Roughly how many bytes an event holds, from the lengths of its large parts. Nothing is encoded."""

from tukang.events import CallEnded, Started, Stored
from tukang.messages import Assistant, Call, Message, Result, Results, User

_EVENT = 500


def weight(event: Stored) -> int:
    """Text that several runs share counts in each, since any one of them keeps it alive."""
    match event.type:
        case "result":
            return _EVENT + _of_result(event)
        case "reply":
            return _EVENT + _of_message(event.message)
        case "requested":
            return _EVENT + len(event.text) + _of_calls(event.calls)
        case "started":
            return _EVENT + len(event.prompt) + _attached(event) + sum(map(_of_message, event.history))
        case "joined":
            return _EVENT + sum(map(_of_message, event.history))
        case "kept" | "heard":
            return _EVENT + len(event.text)
        case "delegated":
            return _EVENT + len(event.prompt)
    return _EVENT


def _of_message(message: Message) -> int:
    if isinstance(message, Assistant):
        return len(message.text) + _of_calls(message.calls)
    if isinstance(message, Results):
        return sum(map(_of_result, message.results))
    return len(message.text) + _attached(message)


def _of_calls(calls: tuple[Call, ...]) -> int:
    return 2 * sum([len(call.arguments) for call in calls])  # As text, and parsed.


def _of_result(result: Result | CallEnded) -> int:
    return len(result.content) + _attached(result)


def _attached(to: Started | User | Result | CallEnded) -> int:
    if not (to.images or to.documents):
        return 0
    return sum(len(each.data) for each in (*to.images, *to.documents))
