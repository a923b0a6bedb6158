"""Gemini and Claude on Google Cloud's Vertex AI."""

import re
import threading
from functools import cached_property
from typing import Any, ClassVar

from msgspec.structs import replace
from yarl import URL
lazy from google.auth import default as default_credentials
lazy from google.auth.credentials import with_scopes_if_required
lazy from google.auth.transport.requests import Request as TokenRequest

from tukang.messages import Request
from tukang.models.anthropic.model import Anthropic
from tukang.models.base import OnText
from tukang.models.clouds.shared import claude_fields, foreign_address, from_environment, place, require
from tukang.models.gemini.model import Gemini
from tukang.models.transport.credentials import Credential, Grant, Outgoing, Token
from tukang.models.transport.http import HttpModel, Prepared, Provider
from tukang.models.transport.wire import encode

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class _GoogleLogin(Credential):
    def __init__(self, source: Any) -> None:
        for module in ("google.auth", "requests"):
            require(module, "A login to Google Cloud", "vertex")
        self._source = source
        self._lock = threading.Lock()

    def grant(self, outgoing: Outgoing) -> Grant:
        headers: dict[str, str] = {}
        with self._lock:  # One refresh serves all the requests that wait.
            source = self._source or default_credentials(_SCOPES)[0]
            self._source = source = with_scopes_if_required(source, _SCOPES)  # type: ignore[no-untyped-call]
            if not source.valid or (outgoing.refused and source.token in outgoing.refused.secrets):
                source.refresh(TokenRequest())
            source.apply(headers)
            return Grant(headers, (source.token,))


class _OnVertex(HttpModel):
    _publisher: ClassVar[str]
    _version: ClassVar[str]
    _base_url_variable: ClassVar[str]

    def __init__(
        self, name: str, *, project: str | None = None, location: str | None = None, **options: Any
    ) -> None:
        project = project or from_environment("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
        project = project or getattr(options.get("credential"), "project_id", None)
        location = location or from_environment("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
        self.project = place("project", project, "GOOGLE_CLOUD_PROJECT")
        self.location = place("location", location, "GOOGLE_CLOUD_LOCATION")
        self.provider = Provider(_address(self.location), self._base_url_variable, "", name="vertex")
        super().__init__(name, **options)

    def _credential(self, given: Any, keyless: bool, usual_address: bool) -> Credential | None:
        if given is not None:
            return _GoogleLogin(given) if hasattr(given, "before_request") else Token(given)
        if keyless and not usual_address:
            raise foreign_address(self._base_url_variable)
        return _GoogleLogin(None) if keyless else None

    def _method_url(self, method: str) -> URL:
        root = self.base_url.path.rstrip("/")
        version = "" if re.search(r"/v\d\w*$", root) else f"/{self._version}"
        model = self.name
        if not model.startswith("projects/"):  # Such as the endpoint of a tuned model.
            parent = f"projects/{self.project}/locations/{self.location}"
            model = f"{parent}/publishers/{self._publisher}/models/{model}"
        return self.base_url.with_path(f"{root}{version}/{model}:{method}", keep_query=True)


class VertexGemini(_OnVertex, Gemini):
    """`credential` may be one of google-auth's. Without one, it is this machine's login."""

    _publisher, _version, _base_url_variable = "google", "v1beta1", "GOOGLE_VERTEX_BASE_URL"

    @cached_property
    def _urls(self) -> tuple[URL, URL]:
        streamed = self._method_url("streamGenerateContent").update_query(alt="sse")
        return self._method_url("generateContent"), streamed


class VertexClaude(_OnVertex, Anthropic):
    """`credential` may be one of google-auth's. Without one, it is this machine's login."""

    _publisher, _version, _base_url_variable = "anthropic", "v1", "ANTHROPIC_VERTEX_BASE_URL"

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        usual = super().prepare(request, on_text)
        fields = claude_fields(usual.body, self._headers["anthropic-version"], "vertex-2023-10-16")
        url = self._method_url("streamRawPredict" if "stream" in fields else "rawPredict")
        return replace(usual, url=url, parts=[encode(fields)])


def _address(location: str) -> str:
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"
