"""One reply of a small model, which left alone runs ahead on invented values, or stops before it is done.

Its thinking is begun for it with what is known for certain, and it chooses its next step under a grammar.
Reading a token costs a tenth of writing one, so the model itself writes only two sentences.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from tukang.messages import Assistant, Call, Definition, Message, Reply, Request, Results, Usage, User
from tukang.models.base import OnText
from tukang.models.local.grammar import ONLY_PROSE, WANTS_TO_CALL, call_grammars
from tukang.models.local.grounding import unfounded, unfounded_addresses
from tukang.models.local.template import Template
from tukang.models.prompted_text import callable_tools, reply_with_calls

Generate = Callable[[str, list[str], OnText | None], Awaitable[Reply]]
"""Takes a prompt, grammars and a listener."""

_LOOK_FIRST = (
    "I must not guess an id, an amount, a time or what a file says. If the request needs one that the user"
    " did not give, I first call {} to get it, and act only after I have seen the result."
    " A question of general knowledge I answer without a tool."
)
_INVENTED = "Nobody has told me {}, and I must not make it up. I have to look it up or calculate it first."
_RESULTS = "The results show"
_NEXT = " So my next step is to"
_IN_FULL = " I write the real names and numbers from the results into the call, with no placeholder."
_ALL_DONE = "Have I now done everything that the user asked for?"
_TO_ANSWER = ("answer the user", "inform the user", "tell the user", "provide the answer")
_TWO_SENTENCES = r"""start: TEXT
TEXT: SENTENCE (" " SENTENCE | "\n")
SENTENCE: /([^\n<.]|\.[^\s<]){1,160}\./"""
_CALL_AS_TEXT = re.compile(r'\s*\{\s*"name":\s*"([^"]*)",\s*"arguments"')
_RECALLED_CALLS = 6


class Step:
    def __init__(
        self, request: Request, template: Template, generate: Generate, on_text: OnText | None
    ) -> None:
        self._request, self._template, self._generate = request, template, generate
        shown = replace(request, messages=_without_false_starts(request))
        self._prompt = template.render(shown)
        self._question, self._made, self._failed = _turn(shown)
        self._tools, self._is_free = callable_tools(request), request.tool_choice == "auto"
        self._readers = [tool for tool in self._tools if tool.name not in request.changing]
        self._usage = Usage()
        # With a lookup to send them back to, words are only a draft until they have been checked.
        self._on_text = None if self._readers else on_text
        self._on_checked = on_text if self._readers else None

    async def reply(self) -> Reply:
        if self._made:
            message = await self._go_on()
        elif 0 < len(self._readers) < len(self._tools):
            message = await self._call(_LOOK_FIRST.format(_listed(self._readers)), self._tools, self._is_free)
        elif self._request.instructions and self._readers:
            step, chosen = await self._next_step(self._facts(), self._tools)
            thought = self._facts() + step
            message = await (self._call(thought, self._tools, False) if chosen else self._answer(thought))
        else:
            message = await self._call("", self._tools, self._is_free)
        if self._on_checked and message.text:
            self._on_checked(message.text)
        return Reply(message, self._usage)

    async def _go_on(self) -> Assistant:
        thought, tools = self._facts(), list(self._tools)
        if not tools:
            return await self._answer(thought)
        if self._is_free and self._has_changed(self._made[-1]):
            if await self._choice(thought + _ALL_DONE, ("Yes", "No")) == "Yes":
                return await self._answer(f"{thought}That is all that the user asked for.")
            thought += "That is not yet all that the user asked for. "
        thought += _RESULTS
        thought += f" {await self._think(thought, _TWO_SENTENCES, self._aloud(_RESULTS))}"
        earlier = set(map(_identity, self._made))
        for _ in range(2):
            step, chosen = await self._next_step(thought, tools)
            thought += step
            if not chosen:
                break
            draft = await self._call(
                thought + _IN_FULL * (chosen[0].name in self._request.changing), chosen, False
            )
            fresh = tuple(call for call in draft.calls if _identity(call) not in earlier)
            if fresh or not (draft.calls and self._is_free):
                return replace(draft, calls=fresh or draft.calls)
            thought += " But I have made that very call already."
            if chosen[0].name in self._request.changing:
                break
            tools.remove(chosen[0])
        return await self._founded_answer(thought)

    async def _founded_answer(self, thought: str) -> Assistant:
        """An answer with a number or an address that stands nowhere is sent back to the unused lookups."""
        draft = await self._answer(thought)
        invented = unfounded_addresses(draft.text, self._request) or unfounded(draft.text, self._request)
        used = {call.name for call in self._made}
        if not (invented and (unused := [tool for tool in self._readers if tool.name not in used])):
            return draft
        thought = f"{self._facts()}{_INVENTED.format(invented[0])}"
        step, chosen = await self._next_step(thought, unused)
        return await self._call(thought + step, chosen, False) if chosen else draft

    async def _next_step(self, thought: str, tools: Sequence[Definition]) -> tuple[str, list[Definition]]:
        """In words, and as the tool to call, if any."""
        options = {f"call {tool.name}.": [tool] for tool in tools}
        options |= {f"{words}.": [] for words in _TO_ANSWER if self._is_free}
        choice = await self._choice(thought + _NEXT, options)
        return f"{_NEXT} {choice}", options.get(choice, [])

    def _has_left_all_alone(self) -> bool:
        changing = self._request.changing
        return len(self._readers) < len(self._tools) and changing.isdisjoint(call.name for call in self._made)

    def _facts(self) -> str:
        lines = [f"The user wrote: {self._question[:400]}"]
        if self._request.instructions:
            lines.insert(0, f"My instructions: {self._request.instructions[:400]}")
        for call in self._made[-_RECALLED_CALLS:]:
            outcome = "gave an error" if call.id in self._failed else "worked"
            lines.append(f"I have called {call.name} {call.replayable_arguments()[:120]}, and it {outcome}.")
        called = {call.name for call in self._made}
        if unused := [tool for tool in self._tools if tool.name not in called]:
            lines.append(f"I have not called {_listed(unused)}.")
        return self._template.escape("\n".join(lines)) + "\n"

    def _has_changed(self, call: Call) -> bool:
        return call.name in self._request.changing and call.id not in self._failed

    async def _call(self, thought: str, tools: Sequence[Definition], or_prose: bool) -> Assistant:
        """A change with a number that stands nowhere, or words with such an address, is sent back, once."""
        draft = self._in_order(await self._write(thought, tools, or_prose))
        changes = [call.replayable_object() for call in draft.calls if call.name in self._request.changing]
        invented = unfounded(changes, self._request)
        if self._readers and not draft.calls:
            invented = unfounded_addresses(draft.text, self._request)
        if not invented:
            return draft
        others = self._readers if self._readers and not self._made else self._tools
        thought = f"{thought}\n{_INVENTED.format(invented[0])}".lstrip()
        return self._in_order(await self._write(thought, others, self._is_free and not self._readers))

    def _in_order(self, draft: Assistant) -> Assistant:
        """A change waits for the lookups beside it, whose results it may need."""
        calls = tuple(dict.fromkeys(draft.calls))
        lookups = tuple(call for call in calls if call.name not in self._request.changing)
        return Assistant(draft.text, lookups or calls, draft.stop)

    async def _answer(self, thought: str) -> Assistant:
        if self._has_left_all_alone():
            thought += "\nI have changed nothing and sent nothing, so I must not say that I did."
        brevity = "" if self._request.instructions else "briefly, "
        manner = "as JSON alone" if self._request.output else f"{brevity}in the user's language"
        thought += f"\nI will answer now, {manner}"
        if instructions := self._request.instructions[-200:]:
            thought += f", and keep to this: {self._template.escape(instructions)}"
        draft = await self._write(thought, (), True)
        written = _CALL_AS_TEXT.match(draft.text)
        is_call = written and any(tool.name == written[1] for tool in self._tools)
        if not is_call or self._on_text or self._request.output:
            return draft
        reply = await self._generate(self._template.with_thought(self._prompt, thought), [ONLY_PROSE], None)
        self._usage += reply.usage
        return reply.message

    async def _choice(self, thought: str, options: Iterable[str]) -> str:
        return await self._think(thought, "start: " + " | ".join(json.dumps(f" {each}") for each in options))

    def _aloud(self, lead: str) -> OnText | None:
        """Shows the words that a thought is begun with, once the model goes on from them."""
        show, unshown = self._request.on_thinking, iter([f"{lead} "])
        return show and (lambda piece: show(next(unshown, "") + piece))

    async def _think(self, thought: str, grammar: str, listener: OnText | None = None) -> str:
        written = await self._generate(self._template.thinking(self._prompt) + thought, [grammar], listener)
        self._usage += written.usage
        return written.message.text.strip()

    async def _write(self, thought: str, tools: Sequence[Definition], or_prose: bool) -> Assistant:
        prompt = self._template.with_thought(self._prompt, thought) if thought else self._prompt
        if not tools:
            reply = await self._generate(prompt, [], self._on_text)
        else:
            grammars = call_grammars(tools, self._request.changing, self._template.markers, or_prose)
            reply = await reply_with_calls(lambda feed: self._generate(prompt, grammars, feed), self._on_text)
        self._usage += reply.usage
        said = reply.message.text
        if tools and or_prose and said.endswith(WANTS_TO_CALL):
            thought = f"{thought}\n{said.removesuffix(WANTS_TO_CALL)}".strip()
            return replace(await self._write(thought, tools, False), text=said)
        return reply.message


def _turn(request: Request) -> tuple[str, list[Call], set[str]]:
    """What the user has said since the last answer, the calls made since, and the ids of the failed."""
    said: list[str] = []
    calls: list[Call] = []
    failed: set[str] = set()
    for message in reversed(request.messages):
        if isinstance(message, User):
            said.insert(0, message.text)
        elif isinstance(message, Results):
            failed.update(result.call_id for result in message.results if result.is_error)
        elif message.calls:
            calls[:0] = message.calls
        else:
            break
    return " ".join(said), calls, failed


def _without_false_starts(request: Request) -> list[Message]:
    """A small model copies its earlier calls, so a failed lookup goes once another call works."""
    kept: list[Message] = []
    has_recovered = False
    for message in (newest_first := reversed(request.messages)):
        if isinstance(message, Results):
            has_recovered |= not all(result.is_error for result in message.results)
            false = {r.call_id for r in message.results if r.is_error and r.name not in request.changing}
            if has_recovered and false:
                asking = cast(Assistant, next(newest_first))
                if calls := tuple(call for call in asking.calls if call.id not in false):
                    results = tuple(result for result in message.results if result.call_id not in false)
                    kept += [Results(results), replace(asking, calls=calls)]
                continue
        kept.append(message)
    return kept[::-1]


def _identity(call: Call) -> tuple[str, str]:
    return call.name, call.replayable_arguments()


def _listed(tools: Sequence[Definition]) -> str:
    return " or ".join(tool.name for tool in tools) if len(tools) <= 8 else "another tool"
