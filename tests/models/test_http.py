import asyncio
import gzip
import itertools
import socket
import subprocess
import sys
import time
import traceback
from email.utils import formatdate

import pytest

from tukang.confidential import scrub
from tukang.errors import ModelError, UsageError
from tukang.messages import Request, User
from tukang.models import OpenAIChat, resolve, wire_format
from tukang.models.transport.failures import Failure, classify, error_object
from tukang.testing import Response, ScriptedModel, ScriptedServer

NOW = {"retry-after-ms": "0"}
SSE = {"Content-Type": "text/event-stream"}


@pytest.fixture(autouse=True)
def no_provider_variables(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("tukang.models.transport.failures.random.uniform", lambda low, high: 0)


async def ask(model, on_text=None, prompt="Hi"):
    return (await model.reply(Request([User(prompt)]), on_text)).message.text


async def failure_of(model, on_text=None):
    with pytest.raises(ModelError) as raised:
        await ask(model, on_text)
    return raised.value


def delta(text):
    return {"choices": [{"delta": {"content": text}}]}


def test_a_text_names_a_model():
    assert resolve("openai-chat:qwen3:8b").name == "qwen3:8b"
    assert resolve(model := ScriptedModel()) is model


@pytest.mark.parametrize("spec", ["gpt-4o", "openai-chat:", "local:", "prompted:", "nobody:x", "", None, 3])
def test_any_other_text_is_refused(spec):
    with pytest.raises(UsageError, match="model"):
        resolve(spec)


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match="openai-chat"):
        wire_format("soap")


def test_formats_need_no_http_library():
    code = "import sys, tukang.models as m; m.wire_format('openai-chat'); assert 'aiohttp' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "localhost:11434"},
        {"api_key": "two\nlines"},
        {"settings": {"messages": []}},
        {"settings": {"seed": object()}},
        {"timeout": 0},
        {"retries": -1},
        {"proxy": "socks5://127.0.0.1:1"},
    ],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(UsageError):
        OpenAIChat("m", **options)


async def test_a_missing_key_names_its_variable():
    # The proxy is ours, so that nothing could leave the machine even if the request were sent.
    with ScriptedServer() as proxy:
        error = await failure_of(OpenAIChat("m", proxy=proxy.url))
    assert (error.kind, "OPENAI_API_KEY" in str(error)) == ("auth", True)


async def test_the_environments_key_goes_only_to_the_environments_address(monkeypatch):
    with ScriptedServer("a") as usual, ScriptedServer("b") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", usual.url + "/")
        monkeypatch.setenv("OPENAI_API_KEY", "key-from-env-1\n")
        await ask(OpenAIChat("m"))
        await ask(OpenAIChat("m", base_url=other.url, headers={"X-Team": "blue"}))
    assert usual.headers[0]["authorization"] == "Bearer key-from-env-1"
    assert "authorization" not in other.headers[0]
    assert other.headers[0]["x-team"] == "blue"


async def test_no_credential_shows_in_an_error_or_a_repr():
    secrets = ["plainwordkey", "header-key-22", "url-pass-33"]
    with ScriptedServer(Response({"error": f"Wrong: {' or '.join(secrets)}"}, status=401)) as server:
        url = server.url.replace("://", f"://ana:{secrets[2]}@")
        model = server.model(api_key=secrets[0], headers={"api-key": secrets[1]}, base_url=url)
        error = await failure_of(model)
    shown = repr(model) + "".join(traceback.format_exception(error))
    assert not [secret for secret in secrets if secret in shown]
    assert (error.kind, error.__context__) == ("auth", None)
    assert secrets[1] not in scrub(f"a result that holds {secrets[1]}")


async def test_a_redirect_is_not_followed():
    with ScriptedServer("b") as other:
        moved = Response(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with ScriptedServer(moved) as server:
            error = await failure_of(server.model(api_key="key-to-keep-1"))
    assert other.url in str(error)
    assert other.requests == []


async def test_proxy_variables_are_honoured(monkeypatch):
    with ScriptedServer("proxied") as proxy, ScriptedServer("direct") as server:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        assert await ask(OpenAIChat("m", base_url=server.url)) == "proxied"
        monkeypatch.setenv("NO_PROXY", "example.test,127.0.0.1")
        assert await ask(OpenAIChat("m", base_url=server.url)) == "direct"


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, 529])
async def test_a_passing_failure_is_retried(status):
    with ScriptedServer(Response("<h1>Busy</h1>", status=status, headers=NOW), "ok") as server:
        assert await ask(server.model()) == "ok"
    assert server.requests[0] == server.requests[1]


async def test_retries_are_bounded():
    with ScriptedServer(Response({"error": "slow down"}, status=429, headers=NOW), repeat=True) as server:
        error = await failure_of(server.model(retries=3))
    assert (error.kind, error.status, len(server.requests)) == ("rate_limit", 429, 4)


async def test_retry_after_is_waited_for():
    with ScriptedServer(Response(status=429, headers={"Retry-After": "0.2"}), "ok") as server:
        started = time.monotonic()
        await ask(server.model())
    assert time.monotonic() - started >= 0.19


def test_how_long_to_wait():
    def wait(headers, attempt=0, kind="unavailable"):
        return Failure("", kind, headers=headers).wait(attempt)

    assert wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert 20 < wait({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert wait({"retry-after": "121"}) is None
    assert all(0.375 <= wait({"retry-after": text}) <= 0.5 for text in ("soon", "nan", "-1", ""))
    assert 1.5 <= wait({}, 2) <= 2
    assert 6 <= wait({}, 5000) <= 8
    assert wait({"x-should-retry": "false"}) is None
    assert wait({"x-should-retry": "true"}, kind="bad_request")


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, b'{"error":{"code":"insufficient_quota"}}', "quota"),
        (429, b'{"error":{"code":"project_spend_limit_exceeded"}}', "quota"),
        (402, b'{"error":"Pay first"}', "quota"),
        (400, b'{"error":{"code":"context_length_exceeded","message":"Too long"}}', "context_full"),
        (400, b'{"object":"error","message":"The maximum context length is 8"}', "context_full"),
        (413, b'{"detail":"Please reduce the length of the messages"}', "context_full"),
        (500, b'{"error":{"type":"exceed_context_size_error"}}', "context_full"),
        (400, b'[{"error":{"message":"Please pass a valid API key"}}]', "auth"),
        (403, b"\xff Forbidden", "auth"),
        (422, b'{"detail":[{"msg":"extra field"}]}', "bad_request"),
        (404, b"", "bad_request"),
        (200, b'{"error":{"code":400,"message":"No"}}', "bad_request"),
    ],
)
async def test_a_lasting_failure_is_named_and_not_retried(status, body, kind):
    with ScriptedServer(Response(body, status=status)) as server:
        assert (await failure_of(server.model())).kind == kind
    assert len(server.requests) == 1


def test_an_upstream_error_is_shown():
    body = b'{"error":{"message":"Provider returned error","metadata":{"raw":"bad schema"}}}'
    assert "bad schema" in str(classify(error_object(body), 400, {}))


@pytest.mark.parametrize(
    "broken",
    [
        Response({"error": {"message": "Overloaded"}}),
        Response.events({"error": {"code": 502, "message": "Overloaded"}}),
        Response.events({"choices": [{"delta": {}, "finish_reason": "error"}]}),
        Response.events(delta("lost")),
        Response.events(delta("lost"), hang_up=True),
        Response('{"choices": [', hang_up=True),
    ],
)
async def test_a_broken_reply_is_retried_if_no_text_was_passed_on(broken, no_backoff):
    with ScriptedServer(broken, "ok") as server:
        assert await ask(server.model()) == "ok"


@pytest.mark.parametrize("ending", [[], [{"error": {"code": 502}}]])
async def test_text_is_never_passed_on_twice(ending):
    texts = []
    with ScriptedServer(Response.events(delta("Half"), *ending), "ok") as server:
        await failure_of(server.model(), texts.append)
    assert (texts, len(server.requests)) == (["Half"], 1)


async def test_an_error_in_the_callback_is_not_taken_for_the_servers():
    def on_text(text):
        raise TimeoutError("mine")

    with ScriptedServer("ok") as server, pytest.raises(TimeoutError, match="mine"):
        await ask(server.model(), on_text)


@pytest.mark.parametrize(
    "body", ["<html>Sign in</html>", "", "[]", "{}", '{"choices":[]}', '{"x":' * 100_000]
)
async def test_a_reply_that_is_no_completion_is_an_error(body):
    with ScriptedServer(Response(body)) as server:
        assert (await failure_of(server.model())).kind == "bad_reply"


async def test_a_server_that_is_down_is_named():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}/v1"
        error = await failure_of(OpenAIChat("m", base_url=url, retries=0))
    assert url in str(error)
    assert "server is running" in str(error)


async def test_a_silent_server_times_out():
    with ScriptedServer(Response("{}", delay=60)) as server:
        error = await failure_of(server.model(timeout=0.1, total_timeout=60, retries=0))
    assert "timed out" in str(error).lower()


async def test_a_reply_that_trickles_for_ever_times_out():
    with ScriptedServer(Response(itertools.repeat(b": wait\n\n"), headers=SSE, pause=0.01)) as server:
        assert "total_timeout" in str(await failure_of(server.model(total_timeout=0.2, retries=0)))


async def test_a_stream_is_over_at_done_even_if_the_connection_stays_open():
    stream = b'data: {"choices":[{"delta":{"content":"ok"}}]}\n\ndata: [DONE]\n\n'
    with ScriptedServer(Response(stream, headers=SSE, pause=3600)) as server:
        assert await asyncio.wait_for(ask(server.model()), 20) == "ok"


@pytest.mark.parametrize(
    "endless",
    [
        Response(itertools.repeat(b" " * 2**16)),
        Response(itertools.repeat(b"x" * 2**16), headers=SSE),
        Response(gzip.compress(b" " * 2**20) * 33, headers={"Content-Encoding": "gzip"}),
    ],
)
async def test_a_reply_is_bounded_in_size(endless):
    with ScriptedServer(endless) as server:
        assert "limit of 33,554,432 bytes" in str(await failure_of(server.model()))


@pytest.mark.filterwarnings("error")
async def test_a_large_request_is_sent_whole():
    with ScriptedServer(lambda request: str(len(request.messages[0].text))) as server:
        assert await ask(server.model(), prompt="x" * 3_000_000) == "3000000"


async def test_a_stale_connection_costs_no_retry():
    with ScriptedServer("one", Response(hang_up=True), "two") as server:
        model = server.model(retries=0)
        assert [await ask(model), await ask(model)] == ["one", "two"]


async def test_no_cap_holds_requests_back():
    count = 150  # More than aiohttp's default pool.

    def once_all_are_here(request):
        deadline = time.monotonic() + 20
        while len(server.requests) < count and time.monotonic() < deadline:
            time.sleep(0.05)
        return str(len(server.requests))

    with ScriptedServer(once_all_are_here, repeat=True) as server:
        model = server.model()
        assert set(await asyncio.gather(*(ask(model) for _ in range(count)))) == {str(count)}


def test_one_model_serves_many_loops_and_leaves_no_warning():
    code = """if True:
        import asyncio, gc
        from tukang.messages import Request, User
        from tukang.testing import ScriptedServer
        from tukang.support.threads import wait_for
        with ScriptedServer("ok", repeat=True) as server:
            model = server.model(retries=0)
            for run in (asyncio.run, wait_for, asyncio.run, wait_for):
                print(run(model.reply(Request([User("Hi")]))).message.text)
                gc.collect()
    """
    done = subprocess.run([sys.executable, "-Wdefault", "-c", code], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["ok"] * 4, "")
