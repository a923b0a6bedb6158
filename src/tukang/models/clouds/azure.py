"""OpenAI's protocols on Azure, with a key or with tokens from Entra."""

import inspect
import threading
from collections.abc import Awaitable
from typing import Any

from msgspec.structs import replace
lazy from azure.identity import DefaultAzureCredential, get_bearer_token_provider
lazy from azure.identity.aio import get_bearer_token_provider as get_async_token_provider

from tukang.errors import UsageError
from tukang.models.clouds.shared import require
from tukang.models.openai.chat import OpenAIChat
from tukang.models.openai.responses import OpenAIResponses
from tukang.models.presets import PRESETS
from tukang.models.transport.credentials import Credential, Grant, Outgoing, Token
from tukang.models.transport.http import HttpModel

_PRESET = PRESETS["azure"]
_SCOPE = "https://cognitiveservices.azure.com/.default"
_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


class _Entra(Credential):
    def __init__(self, source: Any) -> None:
        require("azure.identity", "A login through Entra", "azure")
        self._source = source
        self._token: Token | None = None
        self._lock = threading.Lock()

    def grant(self, outgoing: Outgoing) -> Awaitable[Grant]:
        with self._lock:  # Or each of many first requests would log in.
            if self._token is None or outgoing.refused:
                self._source = self._source or DefaultAzureCredential()
                is_async = inspect.iscoroutinefunction(self._source.get_token)
                caching = get_async_token_provider if is_async else get_bearer_token_provider
                self._token = Token(caching(self._source, _SCOPE))
            return self._token.grant(outgoing)


class _OnAzure(HttpModel):
    def __init__(self, name: str, *, entra: bool = False, **options: Any) -> None:
        self._entra = entra
        if entra:
            if options.get("api_key"):
                raise UsageError("Give api_key or entra, not both.")
            options["api_key"] = ""
        super().__init__(name, **options)

    def _credential(self, given: Any, keyless: bool, usual_address: bool) -> Credential | None:
        if given is not None:
            return _Entra(given) if hasattr(given, "get_token") else Token(given)
        on_azure = self.base_url.scheme == "https" and (self.base_url.host or "").endswith(_HOSTS)
        return _Entra(None) if self._entra or (keyless and on_azure) else None


class AzureChat(_OnAzure, OpenAIChat):
    """A deployment, through Chat Completions. `entra` uses this machine's login, whatever the address."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **{"preset": "azure", **options})


class AzureResponses(_OnAzure, OpenAIResponses):
    """A deployment, through the Responses API."""

    provider = replace(_PRESET.provider, name="azure-responses")

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        if not self.base_url.path.strip("/"):
            self._url = self.base_url.with_path(f"{_PRESET.path}/responses", keep_query=True)
