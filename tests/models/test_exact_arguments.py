"""Every reader hands on arguments as they were written, also from a reply that it has to repair."""

import json

import pytest

from tukang import ToolError
from tukang.models.anthropic.format import MessagesReader
from tukang.models.gemini.reader import GeminiReader
from tukang.models.openai.chat_format import ChatReader
from tukang.models.openai.responses_format import ResponsesReader
from tukang.support.argument_text import parse_arguments

REPLIES = [
    (
        lambda *rest: MessagesReader((), *rest),
        b'{"content":[{"type":"text","text":"%b"},{"type":"tool_use","id":"c","name":"f","input":%b}]}',
    ),
    (
        GeminiReader,
        b'{"candidates":[{"content":{"parts":[{"text":"%b"},{"functionCall":{"name":"f","args":%b}}]}}]}',
    ),
    (
        ChatReader,
        b'{"choices":[{"message":{"content":"%b","tool_calls":[{"function":{"name":"f","arguments":%b}}]}}]}',
    ),
    (ResponsesReader, b'{"id":"%b","output":[{"type":"function_call","name":"f","arguments":%b}]}'),
]
pytestmark = [
    pytest.mark.parametrize(("reader", "reply"), REPLIES, ids=["anthropic", "gemini", "chat", "responses"]),
    pytest.mark.parametrize("text", [b"fine", b"\\ud800", b"\xe9"]),
]


def arguments_in(reader, body):
    reading = reader({}, "", None)
    reading.read_body(body)
    return reading.reply().message.calls[0].arguments


@pytest.mark.parametrize("written", ['{"a": 12345678901234567.89, "a": 1e2}', '{"arguments": {"n": 1.10}}'])
def test_digits_and_keys_stay(reader, reply, text, written):
    for form in (written, json.dumps(written)):
        assert arguments_in(reader, reply % (text, form.encode())) == written


@pytest.mark.parametrize("written", [b'{"a":"Jos\xe9"}', b'{"arguments":"\\ud800"}', b'{"a":NaN}'])
def test_faults_stay_to_be_refused(reader, reply, text, written):
    with pytest.raises(ToolError, match=r"surrogate|NaN"):
        parse_arguments(arguments_in(reader, reply % (text, written)))
