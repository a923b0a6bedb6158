"""A model's chat template. It is rendered here, since the engine would parse the calls and rewrite them."""

import json
import re
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from msgspec.structs import replace

from tukang.errors import ModelError
from tukang.messages import Assistant, Definition, Message, Request, User
from tukang.models.prompted import as_plain_text
from tukang.models.prompted_text import (
    CLOSE,
    OPEN,
    callable_tools,
    describe,
    escaper,
    write_calls,
    write_result,
)
from tukang.support.argument_text import map_texts
from tukang.support.schemas import Schema, rewrite

_NO_THOUGHT = re.compile(r"<think>\s*</think>\s*\Z")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **options})


class Template:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        file = folder / "chat_template.jinja"
        source = file.read_text("utf-8") if file.exists() else config.get("chat_template")
        if isinstance(source, list):
            named = {entry["name"]: entry["template"] for entry in source}
            source = named.get("default")
        if not source:
            raise ModelError("This model has no chat template. Use an instruction-tuned one.", "bad_request")
        added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
        reserved = {t["content"]: t["id"] for t in added if t["special"] or t["content"][0] in "<["}
        self.escape = escaper(reserved)
        opener, closer = (
            f"<[{reserved[each]}]>" if each in reserved else f'"{each}"' for each in (OPEN, CLOSE)
        )
        self.markers = opener, closer
        """As a grammar names them."""
        self.has_tools = OPEN in source and '"arguments"' in source.replace("\\", "")
        """Whether the template lists tools and has them called as JSON between the usual markers."""
        self._shows_calls, self._marks_results = "tool_calls" in source, "<tool_response>" in source

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(raise_exception=_refuse, strftime_now=lambda f: datetime.now().strftime(f))
        for name in ("bos_token", "eos_token"):
            token = config.get(name) or ""
            environment.globals[name] = token["content"] if isinstance(token, dict) else token
        # These tags only mark text for training.
        source = source.replace("{% generation %}", "").replace("{% endgeneration %}", "")
        self._template = environment.from_string(source)

    def render(self, request: Request) -> str:
        if self.has_tools:
            listed = [describe(_brief(tool)) for tool in callable_tools(request)]
            messages, tools = map_texts([_chat(request), listed or None], self.escape)
        else:
            messages, tools = _chat(as_plain_text(request, self.escape)), None
        for message in messages:
            if not self._shows_calls:
                message["content"] += write_calls(
                    [call["function"] for call in message.get("tool_calls", ())]
                )
            if message["role"] == "tool" and not self._marks_results:
                message["content"] = write_result(message["content"])
        try:
            return self._template.render(
                messages=messages, tools=tools, add_generation_prompt=True, enable_thinking=False
            )
        except (TemplateError, TypeError) as error:
            raise ModelError(
                f"The model's chat template refused the request: {error}", "bad_request"
            ) from None

    def thinking(self, prompt: str) -> str:
        """The prompt, up to where the model's notes to itself begin."""
        return f"{_NO_THOUGHT.sub('', prompt)}<think>\n"

    def with_thought(self, prompt: str, thought: str) -> str:
        return f"{self.thinking(prompt)}{thought}\n</think>\n"


def _brief(tool: Definition) -> Definition:
    """Each token takes time to read, and the grammar closes objects anyway."""
    return replace(tool, parameters=rewrite(tool.parameters, _open))


def _open(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if (key, value) != ("additionalProperties", False)}


def _chat(request: Request) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.instructions}] if request.instructions else []
    return system + [entry for pair in pairwise([None, *request.messages]) for entry in _entries(*pair)]


def _entries(before: Message | None, message: Message | None) -> list[dict[str, Any]]:
    if isinstance(message, User):
        return [{"role": "user", "content": message.text}]
    if isinstance(message, Assistant):
        functions = [{"name": c.name, "arguments": c.replayable_object()} for c in message.calls]
        calls = [{"type": "function", "function": function} for function in functions]
        return [{"role": "assistant", "content": message.text, **({"tool_calls": calls} if calls else {})}]
    assert message and isinstance(before, Assistant)
    # Templates show no ids, and a small model mixes up results that it must tell apart by their order.
    labels = {call.id: f"{call.name} {call.replayable_arguments()[:120]} gave:\n" for call in before.calls}
    return [
        {
            "role": "tool",
            "name": each.name,
            "content": labels[each.call_id] * (len(labels) > 1) + each.content,
        }
        for each in message.results
    ]
