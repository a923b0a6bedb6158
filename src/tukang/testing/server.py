"""A scripted model behind a real HTTP server on the loopback interface."""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from types import ModuleType
from typing import Any, Self, cast

from tukang import models
from tukang.errors import ModelError
from tukang.messages import Request
from tukang.testing import anthropic, gemini, openai_chat, openai_responses
from tukang.testing.script import Answer, Script, ScriptError, as_reply, check_history, rejection

_PROTOCOLS = {
    "openai-responses": openai_responses,
    "openai-chat": openai_chat,
    "anthropic": anthropic,
    "gemini": gemini,
}
_STATUS_OF_KIND = {"auth": 401, "quota": 429, "rate_limit": 429, "context_full": 400, "bad_request": 400}


@dataclass(frozen=True)
class Response:
    """A step that is sent as it is. The body is JSON data, text, bytes, or any iterable of bytes."""

    body: dict[str, Any] | str | bytes | Iterable[bytes] = b""
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    """Seconds before the response begins."""
    pause: float = 0
    """Seconds after each piece of the body."""
    hang_up: bool = False
    """Drop the connection before the body is complete, or with no body, before anything is sent."""

    @classmethod
    def events(cls, *events: dict[str, Any] | str, **options: Any) -> Self:
        """A stream with one server-sent event for each argument, and no others."""
        headers = {"Content-Type": "text/event-stream", **options.pop("headers", {})}
        return cls([_event(event).encode() for event in events], headers=headers, **options)


def _event(event: dict[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""  # Anthropic's SDK skips a nameless event.
    return f"{name}data: {json.dumps(event)}\n\n"


class ScriptedServer:
    """Takes the steps of a `ScriptedModel`, and `Response`s. Use it in a `with` block."""

    def __init__(
        self, *steps: Answer | Response | Callable[[Request], Answer | Response], repeat: bool = False
    ) -> None:
        self.requests: list[dict[str, Any]] = []
        self.headers: list[dict[str, str]] = []
        """The headers of each request, with names in lower case."""
        self._script = Script(steps, repeat)
        self._listener: _Listener | None = None

    def __enter__(self) -> Self:
        self._listener = _Listener(self._respond)
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._listener:
            self._listener.stop()

    @property
    def url(self) -> str:
        """The base URL, as OPENAI_BASE_URL takes it."""
        if self._listener is None:
            raise ScriptError("The server has not started. Use it in a `with` block.")
        return f"http://127.0.0.1:{self._listener.server_address[1]}/v1"

    def model(self, protocol: str = "openai-chat", **options: Any) -> models.Model:
        """A real client of this server. The options go to the model's class."""
        model_class = getattr(models, _PROTOCOLS[protocol].MODEL_CLASS)
        options = {"name": "scripted", "base_url": self.url, "api_key": "", "proxy": "", **options}
        return cast(models.Model, model_class(**options))

    def _respond(self, path: str, headers: dict[str, str], data: bytes) -> Response:
        protocol = next((each for each in _PROTOCOLS.values() if each.PATH in path), None)
        if protocol is None:
            return Response({"error": {"message": f"Nothing is served at {path}."}}, status=404)
        try:
            body, request = self._read(protocol, headers, data)
            answer = self._script.next(request)
            if isinstance(answer, Response):
                return answer
            reply = as_reply(answer, request)
        except ModelError as error:
            return Response(
                protocol.error(error), status=error.status or _STATUS_OF_KIND.get(error.kind, 503)
            )
        except Exception as error:
            problem = protocol.error(ModelError(f"{type(error).__name__}: {error}"))
            return Response(problem, status=500, headers={"x-should-retry": "false"})
        if protocol.wants_stream(path, body):
            return Response.events(*protocol.events(reply))
        return Response(protocol.whole(reply))

    def _read(self, protocol: ModuleType, headers: dict[str, str], data: bytes) -> tuple[Any, Request]:
        try:
            body = json.loads(data.decode())
            self.requests.append(body)
            self.headers.append(headers)
            request = protocol.read_request(body)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise rejection(f"it does not follow the protocol ({type(error).__name__}: {error})") from None
        check_history(request.messages)
        return body, request


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 2048

    def __init__(self, respond: Callable[[str, dict[str, str], bytes], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.connections: set[socket.socket] = set()
        self.stopped = threading.Event()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        self.stopped.set()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # A client may leave at any time.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(self.path, headers, data)
        self.server.stopped.wait(response.delay)
        self.close_connection |= response.hang_up
        if response.body or not response.hang_up:
            self._send(response)

    def _send(self, response: Response) -> None:
        self.send_response_only(response.status)
        headers = {"Content-Type": "application/json", "Transfer-Encoding": "chunked"}
        for name, value in (
            headers | {name.title(): value for name, value in response.headers.items()}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        body = json.dumps(response.body) if isinstance(response.body, dict) else response.body
        body = body.encode() if isinstance(body, str) else body
        for piece in filter(None, [body] if isinstance(body, bytes) else body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.server.stopped.wait(response.pause)
        if not response.hang_up:
            self.wfile.write(b"0\r\n\r\n")
