"""Prompts for a small model that completes text: it says what to do next in a sentence, and then does it.

Asked for a call outright, such a model cannot tell which of several steps comes first, or when it is done.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from tukang.messages import Assistant, Call, Definition, Message, Request, Results, User
from tukang.models.prompted_text import Escape, callable_tools, write_calls

ANSWER = "Answer"
"""How a plan starts when it needs no tool."""
PLANNED = "plan"
"""The `origin` of a message whose `native` is its plan."""

# The tools here are made up. A grammar admits only the real ones.
_EXAMPLES = """Say what to do next for each request.

Request: Who painted the Mona Lisa?
Next: Answer from general knowledge.

Request: Berapa 5821 dikurangi 377, dan berapa 15% dari 940?
Next: Calculate 5821 - 377 and calculate 940 * 15 / 100.
<tool_call>[{"name": "calc", "arguments": {"formula": "5821 - 377"}}, \
{"name": "calc", "arguments": {"formula": "940 * 15 / 100"}}]</tool_call>
Result: 5444
Result: 141
Next: Answer from the results.

Request: What is the score of Lima in a.csv and in b.csv?
Next: Read the file a.csv and read the file b.csv.
<tool_call>[{"name": "read", "arguments": {"file": "a.csv"}}, \
{"name": "read", "arguments": {"file": "b.csv"}}]</tool_call>
Result: city,score
  Oslo,20
  Lima,75
Result: Lima,31
Next: Answer from the results.

Request: Apa warna langit?
Next: Answer from general knowledge.

Request: Lihat sewa.txt, lalu hitung total biayanya.
Next: Read the file sewa.txt.
<tool_call>[{"name": "read", "arguments": {"file": "sewa.txt"}}]</tool_call>
Result: Sewa per bulan: 850
  Lama: 14 bulan
Next: Calculate 850 * 14.
<tool_call>[{"name": "calc", "arguments": {"formula": "850 * 14"}}]</tool_call>
Result: 11900
Next: Answer from the result.

Request: Find out when to prune roses.
Next: Search for when to prune roses.
<tool_call>[{"name": "search", "arguments": {"query": "when to prune roses"}}]</tool_call>
Result: [{"url":"https://a.test/roses","snippet":"Rose care"},\
{"url":"https://b.test/cut","snippet":"Pruning"}]
Next: Fetch each page that was found.
<tool_call>[{"name": "fetch", "arguments": {"url": "https://a.test/roses"}}, \
{"name": "fetch", "arguments": {"url": "https://b.test/cut"}}]</tool_call>
Result: Prune in late winter.
Result: Cut just above a bud.
Next: Answer from the results.

Request: Translate "thank you" into French.
Next: Answer from general knowledge.

Request: Tambahkan 46 dan 19, kalikan hasilnya dengan 7, lalu bagi 5.
Next: Calculate (46 + 19) * 7 / 5.
<tool_call>[{"name": "calc", "arguments": {"formula": "(46 + 19) * 7 / 5"}}]</tool_call>
Result: 91
Next: Answer from the result.

Request: Add up the hours of each team, and mail them to leads@a.test.
Next: Query the sum of hours by team. The email comes after that.
<tool_call>[{"name": "query", "arguments": \
{"sql": "SELECT team, SUM(hours) FROM shifts GROUP BY team"}}]</tool_call>
Result: {"columns":["team","SUM(hours)"],"rows":[["Billing",120],["Login",56]]}
Next: Email the results to leads@a.test.
<tool_call>[{"name": "mail", "arguments": {"to": "leads@a.test", "subject": "Hours by team", \
"body": "Here are the hours by team. Billing: 120. Login: 56."}}]</tool_call>
Result: Sent.
Next: Answer from the results.

Request: What is 6104 divided by 56?
Next: Calculate 6104 / 56.
<tool_call>[{"name": "calc", "arguments": {"formula": "6104 / 56"}}]</tool_call>
Result: 109
Next: Answer from the result.

These tools can be used:
"""
# With the question last, the model is apt to echo it, or to explain how it could be done.
_OUTCOME = "Request: {question}\n\nSteps taken:\n{facts}\n\nBriefly tell me the outcome, using these results."


def plan_prompt(request: Request, escape: Escape) -> str:
    """Text that the model continues with its plan, a line break and its calls."""
    lines = [line for tool in callable_tools(request) for line in _tool_lines(tool)]
    if request.instructions:
        lines.append(_entry("Instructions", request.instructions))
    history = "\n".join(line for message in request.messages for line in _history_lines(message, escape))
    return _EXAMPLES + escape("\n".join(lines)) + f"\n{history}\nNext:"


def answer_request(request: Request, escape: Escape) -> Request:
    """The conversation without its calls: each question, with the results that were fetched for it."""
    messages: list[Message] = []
    facts: list[str] = []
    questions: list[str] = []
    calls: dict[str, str] = {}
    for message in (*request.messages, Assistant()):
        if isinstance(message, User):
            questions.append(message.text)
        elif isinstance(message, Results):
            for result in message.results:
                label = f"{calls.get(result.call_id, result.name)} {'FAILED' if result.is_error else 'gave'}"
                facts.append(_entry(label, result.content))
        elif message.calls:
            calls = {call.id: f"{call.name}({call.replayable_arguments()})" for call in message.calls}
        else:
            question = "\n\n".join(questions)
            if facts:
                question = _OUTCOME.format(question=question, facts="\n".join(facts))
            messages += [User(escape(question)), Assistant(escape(message.text))]
            facts, questions = [], []
    return Request(messages[:-1], escape(request.instructions))


def _entry(label: str, text: str) -> str:
    """Later lines are indented, so that no text can start an entry of its own."""
    return "\n  ".join(f"{label}: {text.strip()}".splitlines())


def _history_lines(message: Message, escape: Escape) -> Iterator[str]:
    if isinstance(message, User):
        yield "\n" + escape(_entry("Request", message.text))
    elif isinstance(message, Results):
        yield from (escape(_entry("Result", result.content)) for result in message.results)
    elif message.calls:
        plan = message.native if message.origin == PLANNED else ""
        yield escape(_entry("Next", plan or _plan_of(message.calls)))
        yield write_calls(message.calls, escape)
    else:
        yield escape(_entry("Next", f"{ANSWER}: {message.text}"))


def _plan_of(calls: Iterable[Call]) -> str:
    """Words for calls that had no plan. The model copies the style of earlier plans, vague ones too."""
    steps = ([call.name.replace("_", " "), *map(str, call.replayable_object().values())] for call in calls)
    plan = " and ".join(" ".join(words)[:80] for words in steps)
    return f"{plan[:1].upper()}{plan[1:]}."


def _tool_lines(tool: Definition) -> Iterator[str]:
    properties = tool.parameters.get("properties", {})
    required = tool.parameters.get("required", ())
    names = ", ".join(name if name in required else f"{name}?" for name in properties)
    yield _entry(f"- {tool.name}({names})", tool.description)
    for name, schema in {**properties, **tool.parameters.get("$defs", {})}.items():
        if details := _details(schema):
            yield _entry(f"  {name}", details)


def _details(schema: Any) -> str:
    """A description, and the shape of a value that is more than a string or a number."""
    if not isinstance(schema, dict):
        return ""
    shape = {key: value for key, value in schema.items() if key not in ("description", "title", "default")}
    plain = all(set(option) <= {"type"} for option in shape.get("anyOf", [shape]) if isinstance(option, dict))
    return f"{schema.get('description', '')} {'' if plain else json.dumps(shape, ensure_ascii=False)}".strip()
