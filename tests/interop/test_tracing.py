import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tukang import Agent, tool
from tukang.interop import Tracing
from tukang.testing import ScriptedServer, call


@pytest.mark.parametrize("content", [False, True])
def test_spans_follow_the_run_and_hold_content_only_if_asked(content):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")

    def look(word: str):
        with tracer.start_as_current_span("inner"):
            return "private result"

    tools = [look, tool(lambda: 1 / 0, name="send", risk="high")]
    with ScriptedServer(call("look", word="private word"), call("send"), "private answer") as server:
        agent = Agent(server.model(), tools, on_event=Tracing(provider, content=content))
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
