"""Tool calls as text: <tool_call> and JSON. Reads them, and keeps other text from passing for them."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable
from itertools import pairwise
from typing import Any

from tukang.messages import Assistant, Call, Definition, Reply, Request
from tukang.models.base import OnText

OPEN, CLOSE = "<tool_call>", "</tool_call>"

Escape = Callable[[str], str]

# This format's markers, then the turn markers of common templates, for a server whose own are unknown.
_MARKERS = (
    r"<\s*+/?\s*+tool(?:s|_call|_response)\b"
    r"|<[|\uff5c]|</?s>|<(?:start|end)_of_turn>|\[/?(?:INST|TOOL_CALLS|TOOL_RESULTS|SYSTEM_PROMPT)\]"
)
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(rf"{_STRING}?|[\[\]{{}},]|{CLOSE}", re.DOTALL)
_MEMBER = re.compile(r'\s*+"(name|arguments|parameters)"\s*+:(.*)', re.DOTALL)
_NAME = re.compile(r'"name"\s*+:\s*+"([^"\\]*+)"')


def escaper(special_tokens: Iterable[str] = ()) -> Escape:
    """A function that writes the first character of each marker or special token as a character reference."""
    starts = re.compile("(?=" + "|".join([f"(?i:{_MARKERS})", *map(re.escape, special_tokens)]) + ").", re.S)

    def escape(text: str) -> str:
        return starts.sub(lambda found: f"&#{ord(found[0])};", text.encode(errors="replace").decode())

    return escape


def describe(tool: Definition) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def callable_tools(request: Request) -> tuple[Definition, ...]:
    if request.tool_choice == "none":
        return ()
    return tuple(tool for tool in request.tools if request.only_tool in (None, tool.name))


async def reply_with_calls(
    write: Callable[[OnText | None], Awaitable[Reply]], on_text: OnText | None
) -> Reply:
    """Get text from a model, stream its prose, and read its calls."""
    stream = ProseStream(on_text) if on_text else None
    reply = await write(stream.feed if stream else None)
    if stream:
        stream.finish()
    return Reply(read_calls(reply.message), reply.usage)


def read_calls(written: Assistant) -> Assistant:
    """Split a reply into the text before its first call, and its calls with their arguments as written."""
    text = written.text
    prose, marker, _ = text.partition(OPEN)
    calls: list[Call] = []
    start, whole = len(prose) if marker else -1, True
    while start >= 0:
        end, whole = _read_block(text, start + len(OPEN), calls)
        start = text.find(OPEN, end)
    stop = written.stop if whole or written.stop != "end" else "cut"
    return Assistant(prose, tuple(calls), stop, tainted_by=written.tainted_by)


def _read_block(text: str, start: int, calls: list[Call]) -> tuple[int, bool]:
    """Add the calls of one block. Gives its end, and whether every bracket was closed."""
    lists = depth = 0
    cuts: list[int] = []
    end, count = len(text), len(calls)
    for token in _TOKEN.finditer(text, start):
        if token[0] == CLOSE:
            end = token.start()
            break
        step = (token[0] in "[{") - (token[0] in "]}")
        if depth == 0 and token[0] != "{":
            lists += step if token[0] in "[]" else 0
            continue
        depth += step
        if not cuts or depth == 0 or (depth == 1 and token[0] == ","):
            cuts.append(token.start())
        if depth == 0:
            calls.append(_call([text[a + 1 : b] for a, b in pairwise(cuts)]))
            cuts = []
    if cuts:
        calls.append(_unusable(text[cuts[0] : end]))
    elif len(calls) == count and text[start:end].strip("[] \t\r\n"):
        calls.append(_unusable(text[start:end]))
    return end, depth == 0 and lists <= 0


def _call(members: list[str]) -> Call:
    members = [member for member in members if member.strip()]
    found = {match[1]: match[2].strip() for member in members if (match := _MEMBER.fullmatch(member))}
    name = found.get("name", "")
    if len(found) == len(members) < 3 and re.fullmatch(_STRING, name):
        return Call("", name[1:-1], found.get("arguments", found.get("parameters", "{}")))
    return _unusable("{" + ",".join(members) + "}")


def _unusable(text: str) -> Call:
    """A call whose arguments can never parse, so that the model is told and nothing runs."""
    name = _NAME.search(text)
    return Call("", name[1] if name else "", f"{OPEN}{text}")


def write_calls(calls: Iterable[dict[str, Any]], escape: Escape = str) -> str:
    return "\n".join(f"{OPEN}\n{escape(json.dumps(call, ensure_ascii=False))}\n{CLOSE}" for call in calls)


def write_result(content: str) -> str:
    return f"<tool_response>\n{content}\n</tool_response>"


class ProseStream:
    """Passes on the text before the first call, holding back what may turn out to be a marker."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self._held: str | None = ""

    def feed(self, piece: str) -> None:
        if self._held is None:
            return
        text, marker, _ = (self._held + piece).partition(OPEN)
        self._held = None if marker else ""
        start = text.rfind("<")
        if not marker and start >= 0 and OPEN.startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        if text:
            self._on_text(text)

    def finish(self) -> None:
        if self._held:
            self._on_text(self._held)
