"""Makes the messages given as `history=` into a history that every provider accepts."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from tukang.confidential import scrub, scrub_keys
from tukang.core.dialogue import ASKS_FOR_JSON
from tukang.core.refusals import failure
from tukang.errors import UsageError
from tukang.events import Memory, Started
from tukang.messages import Assistant, Call, Document, Message, Result, Results, User, admitted_images
from tukang.models.history import Item, ServerTool, System, read_message
from tukang.runtime.admitting import admitted
from tukang.runtime.setup import Setup
from tukang.support.argument_text import well_formed

_OPENING = User("(The conversation begins.)")
_NO_RESULT = failure(
    "The history has no result for this call, so whether it took effect is not known.",
    "Do not send it again unless the user asks.",
)


class _Step:
    """What the model said in a row, and the results by the place of their call."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.calls: list[Call] = []
        self.results: dict[int, Result] = {}

    def takes(self, result: Result) -> bool:
        """Without an id, a result belongs to the first open call of its tool."""
        for place, call in enumerate(self.calls):
            by_id = (result.call_id and call.id) or not result.name
            is_same = result.call_id == call.id if by_id else result.name == call.name
            if is_same and place not in self.results:
                self.results[place] = result
                return True
        return False


class _History:
    def __init__(self, instructions: str) -> None:
        self.instructions = instructions
        self.turns: list[User | _Step] = []
        self.is_untrusted = False

    def add(self, item: Item) -> None:
        match item:
            case System() if scrub_keys(item.text).strip() not in ("", self.instructions.strip()):
                raise UsageError("This is a system message. Give its text to the Agent as instructions=")
            case User() if item.text.strip() or item.attachments:
                self.turns.append(_with_files(replace(item, text=scrub_keys(well_formed(item.text)))))
                self.is_untrusted |= item.is_relayed or bool(item.documents)
            case Assistant() if item.text.strip() or item.calls:
                if not (self.turns and isinstance(step := self.turns[-1], _Step) and not step.results):
                    self.turns.append(step := _Step())
                step.texts += [scrub_keys(well_formed(item.text))] if item.text.strip() else []
                step.calls += [replace(call, arguments=scrub_keys(call.arguments)) for call in item.calls]
            case Result():
                result = _with_files(replace(item, content=scrub(well_formed(item.content))))
                if not any(isinstance(turn, _Step) and turn.takes(result) for turn in reversed(self.turns)):
                    name = item.call_id or item.name
                    raise UsageError(f"This result, for {name!r:.80}, follows no call that still needs one")
                self.is_untrusted = True
            case ServerTool():
                self.is_untrusted = True

    def messages(self, setup: Setup) -> tuple[Message, ...]:
        found: list[Message] = [_OPENING] if self.turns and isinstance(self.turns[0], _Step) else []
        used: set[str] = set()
        for turn in self.turns:
            if isinstance(turn, User):
                found.append(turn)
                continue
            calls = admitted(turn.calls, setup.limits, used, len(found))
            used.update(call.id for call in calls)
            results = tuple(
                replace(
                    turn.results.get(place, Result("", "", _NO_RESULT, True)), call_id=call.id, name=call.name
                )
                for place, call in enumerate(calls)
            )
            found += [Assistant("\n".join(turn.texts), calls), *([Results(results)] if calls else [])]
        return tuple(found)


def _with_files[M: (User, Result)](message: M) -> M:
    images, documents = admitted_images(message.images), tuple(map(Document.load, message.documents))
    return replace(message, images=images, documents=documents)


def with_history(setup: Setup, started: Started, given: Any) -> Started:
    """Calls in it are only a record: the loop runs those of a reply, and none of these is one."""
    if (
        isinstance(given, (str, bytes, Mapping))
        or hasattr(given, "model_dump")
        or not isinstance(given, Iterable)
    ):
        raise UsageError(f"history takes a list of messages, not {type(given).__name__}.")
    history = _History(started.instructions)
    for place, message in enumerate(given):
        try:
            for item in read_message(message):
                history.add(item)
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"history[{place}]: {str(error).removesuffix('.')}.") from None
    if not history.turns:
        return started
    memory = started.memory or Memory()
    memory.tainted_by = started.tainted_by or ("the history" if history.is_untrusted else "")
    for turn in () if started.tainted_by or started.by_tool else history.turns:
        if isinstance(turn, User) and not turn.is_relayed and turn != _OPENING:
            memory.note_prompt(turn.text.partition(ASKS_FOR_JSON)[0])
    messages = history.messages(setup)
    calls = [call for message in messages if isinstance(message, Assistant) for call in message.calls]
    return replace(started, history=messages, memory=memory, secrets=setup.secrets_in(calls))
