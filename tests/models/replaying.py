"""Replays recorded traffic of any protocol, and checks requests against an SDK's types."""

import collections.abc
import json
import random
import types
import typing
from functools import cache

import msgspec
import typing_extensions

from tukang.errors import ModelError
from tukang.messages import Assistant, Request, Result, Results, User
from tukang.models.transport.sse import EventParser
from tukang.models.transport.wire import ReportedError
from tukang.testing import Response, ScriptedServer


def exchanges(path):
    """Each has `request`, `status`, `content_type` and `response`."""
    return json.loads(path.read_text())["exchanges"]


def is_stream(exchange):
    return "event-stream" in exchange["content_type"]


def body_of(exchange):
    body = exchange["response"]
    return (body if isinstance(body, str) else json.dumps(body)).encode()


def payloads(exchange):
    """The response as a list of JSON values, read without any of the code under test."""
    if not is_stream(exchange):
        return [json.loads(body_of(exchange))]
    lines = [line[5:].strip() for line in body_of(exchange).splitlines() if line.startswith(b"data:")]
    return [json.loads(line) for line in lines if line != b"[DONE]"]


async def replay(protocol, exchange, **options):
    """Serves the response over a socket. Gives the reply and the body of the request that answers it
    (after a round trip through JSON, as in a journal), or else the `ModelError` and None."""
    headers = {"Content-Type": exchange["content_type"]}
    with ScriptedServer(
        Response(body_of(exchange), status=exchange["status"], headers=headers), "ok"
    ) as server:
        model, texts = server.model(protocol, retries=0, **options), []
        request, thoughts, written = Request([User("Hi")]), [], collections.defaultdict(str)
        request.on_thinking = thoughts.append
        request.on_arguments = lambda index, name, piece: written.update(
            {(index, name): written[index, name] + piece}
        )
        try:
            reply = await model.reply(request, texts.append)
        except ModelError as error:
            return error, None
        assert "".join(texts) == reply.message.text
        calls = enumerate(reply.message.calls)
        assert written == {(index, call.name): call.arguments for index, call in calls if call.arguments}
        if is_stream(exchange):
            assert "".join(thoughts) == "".join(map(thinking_in, payloads(exchange)))
        if is_stream(exchange):
            check_any_split(model, body_of(exchange))
        await model.reply(Request([User("Hi"), *answered(reply.message)]))
    return reply, server.requests[1]


def thinking_in(event):
    """The thinking in one event of any protocol."""
    match event:
        case {"delta": {"thinking": text}}:
            return text
        case {"type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta"}:
            return event["delta"]
        case {"candidates": [{"content": {"parts": parts}}]}:
            return "".join(part["text"] for part in parts if part.get("thought"))
        case {"choices": [{"delta": {"content": [{"thinking": parts}, *_]}}]}:
            return "".join(part["text"] for part in parts)
        case {"choices": [{"delta": delta}]}:
            details = "".join(each.get("text") or "" for each in delta.get("reasoning_details") or ())
            return delta.get("reasoning") or delta.get("reasoning_content") or details
    return ""


def answered(message):
    """The message as the loop would store it, with ids for its calls, and what would follow it."""
    calls = [msgspec.structs.replace(c, id=c.id or f"call_{n}") for n, c in enumerate(message.calls)]
    stored = msgspec.json.decode(
        msgspec.json.encode(msgspec.structs.replace(message, calls=calls)), type=Assistant
    )
    if not calls:
        return [stored, User("Go on")] if message.text else []
    return [stored, Results(tuple(Result(each.id, each.name, "done") for each in calls))]


def check_any_split(model, body):
    def read(cuts):
        parser, reader = EventParser(), model.prepare(Request([User("Hi")]), None).new_reader()
        try:
            for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True):
                if not reader.closed and (events := parser.feed(body[start:end])):
                    reader.read_events(events)
            if not reader.closed:
                reader.read_events(parser.finish())
        except ReportedError as error:
            return error.args
        return reader.reply()

    whole, seeded = read([]), random.Random(0)
    assert read(range(1, len(body))) == whole
    for _ in range(5):
        assert read(sorted(seeded.sample(range(len(body)), 20))) == whole


def check_type(value, annotation):
    """Fails unless JSON data fits an SDK's TypedDict, with no key that it does not know."""
    problem = _misfit(value, annotation, "body")
    assert not problem, problem


@cache
def _fields(typed_dict):
    return typing_extensions.get_type_hints(typed_dict, include_extras=True)


def _misfit(value, annotation, path):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return _misfit(value, arguments[0], path)
    if hasattr(annotation, "__value__"):
        return _misfit(value, annotation.__value__, path)
    if origin in (typing.Union, types.UnionType):
        problems = [_misfit(value, each, path) for each in arguments]
        return all(problems) and max(problems, key=lambda problem: len(problem.split()[0]))
    if typing_extensions.is_typeddict(annotation) and isinstance(value, dict):
        return _dict_misfit(value, annotation, path)
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return _first(_misfit(item, arguments[1], f"{path}.{key}") for key, item in value.items())
    if origin and origin not in (dict, typing.Literal) and isinstance(value, list):
        return _first(_misfit(item, arguments[0], f"{path}[{n}]") for n, item in enumerate(value))
    return "" if _is_a(value, annotation) else f"{path} is {value!r:.80}, not {annotation!r:.80}"


def _is_a(value, annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return value in typing.get_args(annotation)
    return annotation in (object, typing.Any, type(value)) or (annotation is float and type(value) is int)


def _dict_misfit(value, annotation, path):
    fields = _fields(annotation)
    extra = getattr(annotation, "__extra_items__", typing_extensions.NoExtraItems)
    required = {name for name, kind in fields.items() if typing.get_origin(kind) is typing.Required}
    unknown = value.keys() - fields.keys() if extra is typing_extensions.NoExtraItems else set()
    if wrong := unknown | (required - value.keys()):
        return f"{path} has unknown or missing keys for {annotation.__name__}: {sorted(wrong)}"
    return _first(_misfit(item, fields.get(key, extra), f"{path}.{key}") for key, item in value.items())


def _first(problems):
    return next(filter(None, problems), "")
