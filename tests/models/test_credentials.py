"""A credential that is fetched for each request, and replies that take long."""

import asyncio
import itertools
import threading

import pytest
from support import eventually

from tukang import Agent
from tukang.errors import ModelError, UsageError
from tukang.journal import SQLiteJournal
from tukang.messages import Request, User
from tukang.models import OpenAIChat
from tukang.testing import Response, ScriptedServer, call

HI = Request([User("Hi")])


def tokens():
    numbers = itertools.count(1)
    return lambda: f"made-up-{next(numbers):04}"


def refusal(words="No."):
    return Response({"error": {"message": words}}, status=401)


@pytest.mark.parametrize("is_async", [False, True])
async def test_each_request_has_a_new_token_and_a_refusal_costs_no_retry(is_async):
    fetch = tokens()

    async def fetch_async():
        return fetch()

    with ScriptedServer("a", refusal(), "b") as server:
        model = server.model(credential=fetch_async if is_async else fetch, retries=0)
        assert [(await model.reply(HI)).message.text for _ in "ab"] == ["a", "b"]
    assert [each["authorization"] for each in server.headers] == [f"Bearer made-up-000{n}" for n in (1, 2, 3)]


async def test_a_second_refusal_is_final_and_quotes_no_token():
    with (
        ScriptedServer(refusal("made-up-0001 and made-up-0002 are bad"), repeat=True) as server,
        pytest.raises(ModelError, match="are bad") as caught,
    ):
        await server.model(credential=tokens()).reply(HI)
    assert (len(server.requests), caught.value.kind, "made-up" in str(caught.value)) == (2, "auth", False)


async def test_a_function_that_blocks_leaves_the_loop_free():
    released = threading.Event()
    with ScriptedServer("ok") as server:
        model = server.model(credential=lambda: released.wait(20) and "made-up-1")
        asyncio.get_running_loop().call_later(0.05, released.set)
        assert (await model.reply(HI)).message.text == "ok"


@pytest.mark.parametrize(
    "fetch", [lambda: None, lambda: " ", lambda: "a\r\nb: c", lambda: 1 / 0, lambda: asyncio.sleep(60)]
)
async def test_a_credential_that_fails_sends_nothing(fetch):
    with ScriptedServer("ok") as server, pytest.raises(ModelError, match="The credential failed") as caught:
        await server.model(credential=fetch, timeout=0.2).reply(HI)
    assert (caught.value.kind, server.requests) == ("auth", [])


async def test_no_token_reaches_the_journal_and_the_model_forgets_old_ones(tmp_path):
    def peek() -> str:
        """Read a log."""
        return f"It says {server.headers[0]['authorization'].split()[1]}."

    with ScriptedServer(call("peek"), *["ok"] * 41) as server:
        model = server.model(credential=tokens())
        await Agent(model, tools=[peek], journal=SQLiteJournal(tmp_path / "runs.db")).run("Hi")
        for _ in range(40):
            await model.reply(HI)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("runs.db*"))
    assert b"It says [secret removed]" in stored
    assert b"made-up" not in stored
    assert model.secrets.spellings == {f"made-up-{n:04}" for n in range(27, 43)}


@pytest.mark.parametrize(
    "options", [{"credential": "text"}, {"credential": str, "api_key": "k"}, {"api_key": str}]
)
def test_mistakes(options):
    with pytest.raises(UsageError, match="credential"):
        OpenAIChat("m", **options)


@pytest.mark.parametrize(
    ("response", "options"),
    [
        (Response("{}", delay=60), {"timeout": 0.3}),
        (Response("{}", delay=60), {"total_timeout": 0.3}),
        (Response.events({"choices": []}, {"choices": []}, pause=60), {"timeout": 0.3}),
        (Response("{}", status=504, delay=0.2), {}),
    ],
)
async def test_a_request_that_timed_out_is_not_paid_for_again(response, options, monkeypatch):
    monkeypatch.setattr("tukang.models.transport.http._LONG_WAIT", 0.1)
    with ScriptedServer(response, "ok") as server:
        with pytest.raises(ModelError, match="not sent again"):
            await server.model(**options).reply(HI)
        eventually(lambda: server.requests)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("most", "streamed"), [(21_333, False), (21_334, True)])
async def test_a_long_reply_from_claude_is_streamed_underneath(most, streamed):
    with ScriptedServer("ok") as server:
        reply = await server.model("anthropic", settings={"max_tokens": most}).reply(HI)
    assert (reply.message.text, server.requests[0].get("stream", False)) == ("ok", streamed)
