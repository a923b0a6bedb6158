"""Models by name. A model's module, and the libraries it needs, are imported on first use."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from tukang.errors import UsageError
from tukang.messages import Assistant, Call, Definition, Result
from tukang.models.base import Model, Replier
lazy from tukang.models.anthropic.model import Anthropic
lazy from tukang.models.clouds.azure import AzureChat, AzureResponses
lazy from tukang.models.clouds.bedrock import Bedrock
lazy from tukang.models.clouds.vertex import VertexClaude, VertexGemini
lazy from tukang.models.gemini.model import Gemini
lazy from tukang.models.local.model import Local
lazy from tukang.models.openai.chat import OpenAIChat
lazy from tukang.models.openai.responses import OpenAIResponses
lazy from tukang.models.presets import PRESETS
lazy from tukang.models.prompted import Prompted

__all__ = [
    "Anthropic",
    "AzureChat",
    "AzureResponses",
    "Bedrock",
    "Gemini",
    "Local",
    "Model",
    "OpenAIChat",
    "OpenAIResponses",
    "Prompted",
    "Replier",
    "VertexClaude",
    "VertexGemini",
    "WireFormat",
    "resolve",
    "wire_format",
]

_PROVIDERS: dict[str, Callable[[], Callable[..., Model]]] = {  # Naming a class would import it.
    "openai": lambda: OpenAIResponses,
    "gemini": lambda: Gemini,
    "openai-chat": lambda: OpenAIChat,
    "anthropic": lambda: Anthropic,
    "azure": lambda: AzureChat,
    "azure-responses": lambda: AzureResponses,
    "bedrock": lambda: Bedrock,
    "vertex": lambda: VertexGemini,
    "local": lambda: Local,
}
_FORMATS = {
    "openai-responses": "openai.responses_format",
    "gemini": "gemini.format",
    "openai-chat": "openai.chat_format",
    "anthropic": "anthropic.format",
}


class WireFormat(Protocol):
    """A protocol's JSON, for a loop that does its own HTTP."""

    def definitions(self, tools: tuple[Definition, ...]) -> list[dict[str, Any]]:
        """The tools, as a request lists them."""
        ...

    def read_reply(self, message: Any, tools: tuple[Definition, ...]) -> Assistant:
        """The provider's message, as tukang's own."""
        ...

    def result_messages(self, calls: Sequence[Call], results: Sequence[Result]) -> list[dict[str, Any]]:
        """The messages that give the model these results."""
        ...

    def strict_obstacle(self, definition: Definition) -> str:
        """Why a tool cannot be sent in strict mode, or "" if it can."""
        ...


def resolve(spec: str | Replier) -> Replier:
    """The model that a text such as "openai-chat:gpt-4o-mini" names. A model is returned as it is."""
    if not isinstance(spec, str):
        if isinstance(spec, Replier) and not isinstance(spec, type):
            return spec
        raise UsageError(
            f"A model is a text or an object with `name` and `reply`, not {type(spec).__name__}."
        )
    if spec.startswith("prompted:"):
        return Prompted(resolve(spec.removeprefix("prompted:")))
    kind, arguments = recipe(spec)
    return kind(**arguments)


def recipe(spec: str) -> tuple[Callable[..., Model], dict[str, str]]:
    """The class that a text names, and the arguments that it stands for."""
    provider, _, name = spec.partition(":")
    if spec == "local" or (name and provider == "local"):
        return Local, {"source": name} if name else {}
    if provider == "vertex" and name.startswith("claude"):
        return VertexClaude, {"name": name}
    if name and provider in _PROVIDERS:
        return _PROVIDERS[provider](), {"name": name}
    if name and provider in PRESETS:
        return OpenAIChat, {"name": name, "preset": provider}
    forms = ", ".join(f"{provider}:NAME" for provider in dict.fromkeys([*_PROVIDERS, *PRESETS]))
    raise UsageError(f"Unknown model {spec!r}. Write one of: local, {forms}, prompted:MODEL.")


def wire_format(name: str) -> WireFormat:
    """A protocol by its name: "openai-responses", "openai-chat", "anthropic" or "gemini"."""
    if name not in _FORMATS:
        raise UsageError(f"Unknown format {name!r}. The formats are: {', '.join(_FORMATS)}.")
    return cast(WireFormat, import_module(f"{__name__}.{_FORMATS[name]}"))
