import sys
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from replaying import check_type
from support import call_once, results

from tukang import Agent, Document, ModelError, ToolResult, UsageError, tool
from tukang.interop import MCP
from tukang.models import Prompted
from tukang.testing import ScriptedModel, ScriptedServer, call

DATA = b"%PDF-1.4 invoice"
PDF = Document.load(DATA, "invoice.pdf")
fetch = tool(lambda: PDF, name="fetch", risk="low")

SERVER = """
from mcp.server.mcpserver import MCPServer
from mcp.types import BlobResourceContents, EmbeddedResource
server = MCPServer("files")
@server.tool()
def fetch() -> EmbeddedResource:
    blob = BlobResourceContents(uri="file:///a/invoice.pdf", mime_type="application/pdf", blob="%s")
    return EmbeddedResource(resource=blob)
server.run()
"""


@dataclass
class Letter:
    file: bytes


class Form(BaseModel):
    file: bytes


def check_against_sdk(protocol, body):
    from anthropic.types import MessageParam
    from google.genai.types import Content
    from openai.types.chat import ChatCompletionMessageParam
    from openai.types.responses import ResponseInputItemParam

    kinds = {"anthropic": MessageParam, "openai-chat": ChatCompletionMessageParam}
    for each in body.get("messages") or body.get("input") or body["contents"]:
        if protocol == "gemini":
            Content.model_validate(each)
        else:
            check_type(each, kinds.get(protocol, ResponseInputItemParam))


@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_each_protocol_gets_them_in_its_own_form(protocol, tmp_path):
    (path := tmp_path / "terms.pdf").write_bytes(b"%PDF-1.7 terms")

    def answer(request):
        holders = [each for message in request.messages for each in getattr(message, "results", [message])]
        return " | ".join(d.data.decode() for each in holders for d in getattr(each, "documents", ()))

    with ScriptedServer(call("fetch"), answer) as server:
        model = server.model(protocol, **({"preset": "openai"} if protocol == "openai-chat" else {}))
        agent = Agent(model, [fetch], journal=tmp_path / "runs.db")
        run = agent.run_sync("Compare.", documents=[path])
    assert run.output == "%PDF-1.7 terms | %PDF-1.4 invoice"
    check_against_sdk(protocol, server.requests[1])
    stored = agent.load_sync(run.id)
    assert stored.events[0].documents[0].name == "terms.pdf" and results(stored)[0].documents == (PDF,)
    assert results(stored)[0].content == "[The document invoice.pdf is attached.]"


@pytest.mark.parametrize(
    "value",
    [
        DATA,
        bytearray(DATA),
        {"files": [DATA]},
        [PDF],
        Letter(DATA),
        Form(file=DATA),
        ToolResult(1, documents=[PDF]),
    ],
)
def test_a_pdf_anywhere_in_a_result_is_attached_and_is_not_text(value):
    result = call_once(tool(lambda: value, name="fetch", risk="low"))
    assert [each.data for each in result.documents] == [DATA]
    assert PDF.base64 not in result.content and "%PDF" not in result.content


def test_a_blob_from_an_mcp_server():
    with MCP("files", command=sys.executable, args=["-c", SERVER % PDF.base64]) as server:
        run = Agent(ScriptedModel(call("fetch"), "end"), [server], approver=lambda _: True).run_sync("go")
    assert results(run)[0].documents == (PDF,) and PDF.base64 not in results(run)[0].content


@pytest.mark.parametrize("wrap", [lambda model: model, Prompted])
def test_a_model_that_takes_none_gets_a_note_or_raises(wrap):
    first = (
        call("fetch") if wrap is not Prompted else '<tool_call>{"name": "fetch", "arguments": {}}</tool_call>'
    )
    with ScriptedServer(first, "end") as server:
        agent = Agent(wrap(server.model("openai-chat")), [fetch])
        agent.run_sync("go")
        with pytest.raises(ModelError, match="cannot see documents"):
            agent.run_sync("go", documents=[PDF])
    sent = str(server.requests[1])
    assert "invoice.pdf was left out" in sent and PDF.base64 not in sent and len(server.requests) == 2


def test_a_document_in_the_prompt_taints_the_run():
    run = Agent(ScriptedModel(call("fetch"), "end"), [fetch]).run_sync("go", documents=[PDF])
    assert {event.tainted_by for event in run.events if event.type == "call"} == {"a document"}


def test_what_is_not_a_pdf_or_is_too_big_is_refused(tmp_path):
    big = DATA + bytes(20_000_000)
    for bad in ([b"hello"], [big], [tmp_path / "none.pdf"], [7], "a.pdf", PDF):
        with pytest.raises(UsageError, match="document"):
            Agent(ScriptedModel("end")).run_sync("go", documents=bad)
    assert "at most 20 MB" in call_once(tool(lambda: big, name="fetch", risk="low")).content
