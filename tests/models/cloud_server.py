"""A loopback server that stands in for a cloud and its token service, and keeps each request as it came."""

import base64
import json
import os
import struct
import zlib
from types import SimpleNamespace

import pytest
from aiohttp import web

from tukang.messages import Assistant, Reply, Usage
from tukang.testing import anthropic, gemini, openai_chat, openai_responses

REPLY = Reply(Assistant("Hello there"), Usage())
FRAMES = "application/vnd.amazon.eventstream"


def frame(payload, **headers):
    head = b""
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        head += struct.pack(">B", len(name)) + name + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def frames(reply=REPLY):
    chunks = (base64.b64encode(json.dumps(event).encode()).decode() for event in anthropic.events(reply))
    return [frame({"bytes": each, "p": "abc"}, message_type="event", event_type="chunk") for each in chunks]


def answer(path, body):
    if path.endswith("response-stream"):
        return web.Response(body=b"".join(frames()), content_type=FRAMES)
    known = {"chat/completions": openai_chat, "/responses": openai_responses, "enerateContent": gemini}
    protocol = next((each for part, each in known.items() if part in path), anthropic)
    if not protocol.wants_stream(path, body):
        return web.json_response(protocol.whole(REPLY))
    text = "".join(
        f"data: {event}\n\n"
        if isinstance(event, str)
        else f"event: {event.get('type', '')}\ndata: {json.dumps(event)}\n\n".removeprefix("event: \n")
        for event in protocol.events(REPLY)
    )
    return web.Response(text=text, content_type="text/event-stream")


@pytest.fixture
def no_logins(monkeypatch, tmp_path):
    """No library can find a real login, or ask a metadata service for one."""
    for name in list(os.environ):
        clouds = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUD", "ANTHROPIC_", "IDENTITY_", "MSI_", "OPENAI_")
        if name.startswith(clouds) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"):
        monkeypatch.setenv(name, "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))

    def forbidden(*args, **options):
        pytest.fail("A default credential search was started.")

    monkeypatch.setattr("tukang.models.clouds.azure.DefaultAzureCredential", forbidden)
    monkeypatch.setattr("tukang.models.clouds.vertex.default_credentials", forbidden)
    monkeypatch.setattr("botocore.credentials.CredentialResolver.load_credentials", forbidden)


@pytest.fixture
async def cloud(no_logins):
    """`first` holds responses to give before the usual ones."""
    state = SimpleNamespace(seen=[], logins=[], first=[])

    async def handle(request):
        data = await request.read()
        if request.path.endswith("/token"):
            state.logins.append(dict(await request.post()))
            token = f"made-up-token-{len(state.logins)}"
            return web.json_response({"access_token": token, "expires_in": 3600, "token_type": "Bearer"})
        body = json.loads(data)
        state.seen.append(
            SimpleNamespace(path=request.raw_path, headers=request.headers, body=body, data=data)
        )
        return state.first.pop(0) if state.first else answer(request.path, body)

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    state.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield state
    await runner.cleanup()
