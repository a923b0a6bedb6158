"""OpenTelemetry spans in the GenAI conventions, derived from a run's events."""

import json
from contextlib import suppress
from typing import Any

from tukang.errors import MissingExtraError
from tukang.events import (
    Briefed,
    CallEnded,
    CallStarted,
    Consulted,
    Decided,
    Event,
    Finished,
    Pending,
    Replied,
    RequestFailed,
    Resumed,
    Started,
    Suspended,
)
from tukang.messages import Assistant, Call
from tukang.support.options import check_switches
from tukang.tools.encoding import encode

try:
    from opentelemetry import context, trace
except ImportError:
    raise MissingExtraError("Tracing", "otel") from None

_PROVIDERS = {
    "openai-chat": "openai",
    "gemini": "gcp.gemini",
    "azure": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "xai": "x_ai",
    "mistral": "mistral_ai",
}
_FINISH_REASONS = {"end": "stop", "cut": "length", "refused": "content_filter"}


class Tracing:
    """Give it as `on_event`. With `content`, spans hold prompts, answers, arguments and results too."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None, *, content: bool = False) -> None:
        check_switches(content=content)
        self._tracer = trace.get_tracer("tukang", tracer_provider=tracer_provider)
        self._content = content
        self._runs: dict[str, trace.Span] = {}
        self._calls: dict[str, dict[str, trace.Span]] = {}
        """The attempts in flight, by run and call."""
        self._conversations: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started | Resumed):
            self._begin(event)
        elif (run := self._runs.get(event.run_id)) is None:
            return
        elif isinstance(event, Replied | Consulted | RequestFailed) and event.model:
            self._request(run, event)
        elif isinstance(event, CallStarted):
            self._calls[event.run_id][event.call_id] = self._call(run, event)
        elif isinstance(event, CallEnded):
            self._end_call(run, event)
        elif isinstance(event, Suspended):
            self._suspend(event, "error" if event.problem else "")
        elif isinstance(event, Briefed) and event.agent:
            self._above(run, event).add_event("tukang.handoff", {"gen_ai.tool.name": event.agent[-1]})
        elif isinstance(event, Decided) and event.finding:
            found = "happened" if event.verdict == "confirm" else "did_not_happen"
            run.add_event("tukang.finding", {"gen_ai.tool.name": event.tool, "tukang.kind": found})
        elif isinstance(event, Pending | Decided):
            if isinstance(event, Pending):
                self._suspend(event)
            what = event.reason if isinstance(event, Pending) else event.verdict
            run.add_event(f"tukang.{event.type}", {"gen_ai.tool.name": event.tool, "tukang.kind": what})
        elif isinstance(event, Finished):
            self._finish(event.run_id, event.at, event.status)

    def enter_call(self, run_id: str, call_id: str) -> None:
        """Makes the call's span current, so that the tool's own spans nest under it."""
        if span := self._calls.get(run_id, {}).get(call_id):
            context.attach(trace.set_span_in_context(span))

    def _above(self, run: trace.Span, event: Event) -> trace.Span:
        return self._calls[event.run_id].get(event.parent, run)

    def _begin(self, event: Started | Resumed) -> None:
        if event.run_id in self._runs:  # It stopped without a last event, as when its journal failed.
            self._finish(event.run_id, event.at, "interrupted")
        self._calls[event.run_id] = {}
        attributes = {"gen_ai.operation.name": "invoke_agent", "tukang.run.id": event.run_id}
        if isinstance(event, Started) and event.model:
            attributes["gen_ai.request.model"] = _model(event.model)["gen_ai.request.model"]
            if event.conversation:
                attributes["gen_ai.conversation.id"] = self._conversations[event.run_id] = event.conversation
            if self._content:
                attributes["gen_ai.input.messages"] = encode([{"role": "user", "parts": _text(event.prompt)}])
                attributes["gen_ai.system_instructions"] = encode(_text(event.instructions))
        self._runs[event.run_id] = self._tracer.start_span(
            "invoke_agent", attributes=attributes, start_time=_ns(event.at)
        )

    def _request(self, run: trace.Span, event: Replied | Consulted | RequestFailed) -> None:
        attributes: dict[str, Any] = {"gen_ai.operation.name": "chat", **_model(event.model)}
        if conversation := self._conversations.get(event.run_id):
            attributes["gen_ai.conversation.id"] = conversation
        if isinstance(event, RequestFailed):
            attributes["gen_ai.response.finish_reasons"] = ["error"]
        else:
            attributes |= {
                "gen_ai.usage.input_tokens": event.usage.input_tokens,
                "gen_ai.usage.output_tokens": event.usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": event.usage.cached_tokens,
                "gen_ai.usage.cache_write.input_tokens": event.usage.cache_write_tokens,
            }
        if isinstance(event, Replied):
            message = event.message
            reason = "tool_call" if message.calls and message.stop == "end" else _FINISH_REASONS[message.stop]
            attributes["gen_ai.response.finish_reasons"] = [reason]
            if self._content:
                attributes["gen_ai.output.messages"] = _output(message)
        name = f"chat {attributes['gen_ai.request.model']}"
        parent = trace.set_span_in_context(self._above(run, event))
        began = _ns(event.at - event.seconds)
        span = self._tracer.start_span(name, parent, trace.SpanKind.CLIENT, attributes, start_time=began)
        _end(span, event.at, event.kind if isinstance(event, RequestFailed) else "")

    def _call(self, run: trace.Span, event: CallStarted | CallEnded) -> trace.Span:
        name = event.tool[:128]
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": event.call_id,
            "gen_ai.tool.type": "function",
            "tukang.risk": event.risk,
        }
        if self._content:
            attributes |= {"gen_ai.tool.call.arguments": encode(event.arguments), "tukang.rule": event.rule}
        parent = trace.set_span_in_context(self._above(run, event))
        return self._tracer.start_span(
            f"execute_tool {name}", parent, attributes=attributes, start_time=_ns(event.at)
        )

    def _end_call(self, run: trace.Span, event: CallEnded) -> None:
        span = self._calls[event.run_id].pop(event.call_id, None) or self._call(run, event)
        span.set_attribute("tukang.outcome", event.outcome)
        is_error = event.for_model().is_error
        if self._content:  # The conventions keep their attribute for a success.
            span.set_attribute("tukang.error" if is_error else "gen_ai.tool.call.result", event.content)
        _end(span, event.at, event.outcome if is_error else "")

    def _suspend(self, event: Suspended | Pending, error: str = "") -> None:
        """A wait may last days and end in another process, so each attempt has a span of its own."""
        if span := self._calls[event.run_id].pop(event.call_id, None):
            span.set_attribute("tukang.outcome", "suspended")
            _end(span, event.at, error)

    def _finish(self, run_id: str, at: float, status: str) -> None:
        for call in self._calls.pop(run_id).values():
            _end(call, at, "unknown")
        span = self._runs.pop(run_id)
        self._conversations.pop(run_id, None)
        span.set_attribute("tukang.status", status)
        _end(span, at, "failed" if status == "failed" else "")


def _end(span: trace.Span, at: float, error: str) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(trace.StatusCode.ERROR)
    span.end(_ns(at))


def _model(spec: str) -> dict[str, str]:
    provider, _, name = spec.partition(":")
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name or spec}


def _output(message: Assistant) -> str:
    return encode([{"role": "assistant", "parts": [*_text(message.text), *map(_call_part, message.calls)]}])


def _call_part(call: Call) -> dict[str, Any]:
    arguments: Any = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments)
    return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}


def _text(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}] if text else []


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
