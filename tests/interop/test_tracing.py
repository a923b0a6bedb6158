import json
import subprocess
import sys
from contextlib import suppress

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tukang import Agent, Context, Toolbox, tool
from tukang.errors import ModelError
from tukang.interop import Tracing
from tukang.testing import ScriptedModel, ScriptedServer, call
from tukang.tools.deferred import Deferred


class Spans(SpanProcessor):
    def __init__(self):
        self.provider, self.begun = TracerProvider(), []
        self.provider.add_span_processor(self)

    def on_start(self, span, parent_context=None):
        self.begun.append(span)

    def taken(self):
        """Each span since the last time: its name, its parent's, and its outcome. None may be open."""
        spans, self.begun = [each for each in self.begun if not each.name.startswith("chat")], []
        assert all(span.end_time for span in spans)
        names = {span.context.span_id: span.name.split()[-1] for span in spans}
        return [
            (
                names[s.context.span_id],
                s.parent and names[s.parent.span_id],
                s.attributes.get("tukang.outcome"),
            )
            for s in spans
        ]


def test_a_toolbox_leaves_no_span_open(tmp_path):
    spans = Spans()

    @tool(risk="low")
    async def look():
        spans.provider.get_tracer("test").start_span("inner").end()

    box = Toolbox([look], journal=tmp_path / "runs.db", on_event=Tracing(spans.provider))
    for number in range(2):
        message = {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": {"name": "look"}}]}
        box.execute_sync(message, "openai-chat", run_id="r")
        assert spans.taken() == [
            ("invoke_agent", None, None),
            ("look", "invoke_agent", "ok"),
            ("inner", "look", None),
        ]


def test_calls_that_wait_leave_no_span_open(tmp_path):
    @tool(risk="low")
    def quote():
        return Deferred(int, "The price")

    @tool(risk="low")
    async def buy(context: Context):
        return await context.host.call("quote", {})

    spans, root = Spans(), ("invoke_agent", None, None)
    model, journal = ScriptedModel(call("buy"), "Done."), tmp_path / "runs.db"
    agent = Agent(model, [quote, buy], journal=journal, on_event=Tracing(spans.provider))
    run = agent.run_sync("Go")
    assert spans.taken() == [root, ("buy", "invoke_agent", "suspended"), ("quote", "buy", "suspended")]
    agent.resume_sync(run.id, answer={run.pending[0].id: 120})
    assert spans.taken() == [root, ("buy", "invoke_agent", "ok"), ("quote", "buy", "ok")]


@pytest.mark.parametrize(("content", "on_disk"), [(False, False), (True, True)])
def test_spans_follow_the_run_and_hold_content_only_if_asked(content, on_disk, tmp_path):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")

    def look(word: str):
        with tracer.start_as_current_span("inner"):
            return "private result"

    journal = tmp_path / "runs.db" if on_disk else None
    tools = [look, tool(lambda: 1 / 0, name="send", risk="high")]
    with ScriptedServer(call("look", word="private word"), call("send"), "private answer") as server:
        agent = Agent(server.model(), tools, journal=journal, on_event=Tracing(provider, content=content))
        with tracer.start_as_current_span("request"):
            run = agent.run_sync("private prompt")
        run = agent.resume_sync(run.id, approve=[run.pending[0].id])
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in spans] == [
        ("chat scripted", "invoke_agent"),
        ("inner", "execute_tool look"),
        ("execute_tool look", "invoke_agent"),
        ("chat scripted", "invoke_agent"),
        ("invoke_agent", "request"),
        ("request", None),
        ("execute_tool send", "invoke_agent"),
        ("chat scripted", "invoke_agent"),
        ("invoke_agent", None),
    ]
    assert (
        sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans) == run.usage.input_tokens
    )
    assert spans[0].attributes["gen_ai.provider.name"] == "openai" and spans[0].kind == trace.SpanKind.CLIENT
    assert [span.name for span in spans if not span.status.is_ok] == ["execute_tool send"]
    exported = "".join(span.to_json() for span in spans)
    assert all((f"private {what}" in exported) == content for what in ("prompt", "word", "result", "answer"))


def test_nothing_is_imported_when_it_is_off():
    program = "import sys, tukang, tukang.testing as t\n"
    program += "tukang.Agent(t.ScriptedModel('end')).run_sync('go')\nprint('opentelemetry' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_a_sub_agents_requests_and_calls_nest_under_its_call_before_and_after_a_wait():
    spans = Spans()
    clerk = Agent(ScriptedModel(call("pay"), "Paid."), [tool(lambda: 1, name="pay", risk="high")])
    model, tools = ScriptedModel(call("clerk", task="Pay"), "Done."), [clerk.as_tool("clerk", "")]
    agent = Agent(model, tools, on_event=Tracing(spans.provider))
    run = agent.run_sync("go")
    agent.resume_sync(run.id, approve=[run.pending[0].id])
    names = {span.context.span_id: span.name.split()[-1] for span in spans.begun}
    requests = [names[span.parent.span_id] for span in spans.begun if span.name.startswith("chat")]
    assert requests == ["invoke_agent", "clerk", "clerk", "invoke_agent"]
    assert ("pay", "clerk", "ok") in spans.taken()


def test_a_failed_request_has_a_span_without_the_errors_text():
    class Failing(ScriptedModel):
        async def reply(self, request, on_text=None):
            if len(request.messages) > 1:
                raise ModelError("private words", "unavailable", 503)
            return await super().reply(request, on_text)

    spans = Spans()
    model, tools = Failing(call("look", word="a")), [tool(lambda: 1, name="look")]
    with suppress(ModelError):
        Agent(model, tools, on_event=Tracing(spans.provider, content=True)).run_sync("go", conversation="c")
    run, answered, _, failed = spans.begun
    assert failed.name == answered.name and failed.parent.span_id == run.context.span_id
    assert not failed.status.is_ok and run.start_time <= failed.end_time <= run.end_time
    assert failed.attributes["error.type"] == "unavailable" and "private" not in failed.to_json()
    assert failed.attributes["gen_ai.conversation.id"] == "c"
    assert "gen_ai.provider.name" in failed.attributes and "gen_ai.provider.name" not in run.attributes
    assert "gen_ai.usage.cache_write.input_tokens" in answered.attributes
    [message] = json.loads(answered.attributes["gen_ai.output.messages"])
    assert message.keys() == {"role", "parts"} and message["parts"][0]["arguments"] == {"word": "a"}
