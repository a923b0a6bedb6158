"""A model's chat template. It is rendered here, since the engine would parse the calls and rewrite them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tukang.errors import ModelError
from tukang.messages import Assistant, Message, Request, User
from tukang.models.prompted_text import CLOSE, OPEN, Escape, callable_tools, describe, escaper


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
        self.marker_tokens = {marker: reserved[marker] for marker in (OPEN, CLOSE) if marker in reserved}
        self.has_tools = OPEN in source and '"arguments"' in source.replace("\\", "")
        """Whether the template lists tools and has them called as JSON between the usual markers."""
        self._shows_calls = "tool_calls" in source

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
        """The prompt. Without `has_tools`, the request must be plain text that is already escaped."""
        messages, tools = _chat(request), None
        if self.has_tools:
            listed = [describe(tool) for tool in callable_tools(request)]
            messages, tools = _escaped([messages, listed or None], self.escape)
        for message in () if self._shows_calls else messages:
            calls = [_to_json(call["function"]) for call in message.get("tool_calls", ())]
            message["content"] += "\n".join(f"{OPEN}\n{call}\n{CLOSE}" for call in calls)
        try:
            return self._template.render(
                messages=messages, tools=tools, add_generation_prompt=True, enable_thinking=False
            )
        except (TemplateError, TypeError) as error:
            raise ModelError(
                f"The model's chat template refused the request: {error}", "bad_request"
            ) from None


def _chat(request: Request) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.instructions}] if request.instructions else []
    return system + [entry for message in request.messages for entry in _entries(message)]


def _entries(message: Message) -> list[dict[str, Any]]:
    if isinstance(message, User):
        return [{"role": "user", "content": message.text}]
    if isinstance(message, Assistant):
        functions = [{"name": c.name, "arguments": c.replayable_object()} for c in message.calls]
        calls = [{"type": "function", "function": function} for function in functions]
        return [{"role": "assistant", "content": message.text, **({"tool_calls": calls} if calls else {})}]
    return [{"role": "tool", "name": result.name, "content": result.content} for result in message.results]


def _escaped(value: Any, escape: Escape) -> Any:
    if isinstance(value, dict):
        return {escape(key): _escaped(item, escape) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item, escape) for item in value]
    return escape(value) if isinstance(value, str) else value
