"""Servers that speak Chat Completions: where they are, and how they differ."""

from msgspec import Struct

from tukang.models.transport.http import Provider


class Quirks(Struct, frozen=True, kw_only=True):
    """The defaults are the cautious ones, for a server that is not known."""

    strict: bool = False
    """Enforces strict schemas."""
    native_output: bool = False
    """Takes `response_format`, and still calls tools."""
    stream_options: bool = True
    """Takes `stream_options`, which asks a stream for its usage."""
    forced_choice: bool = True
    """Takes a `tool_choice` that forces a call."""
    named_choice: bool = True
    """Takes a `tool_choice` that names a tool."""
    images: bool = True
    """Takes images. If not, the model is told that a result's image was left out."""
    documents: bool = False
    """Takes PDFs, as `file` parts. If not, the model is told that a result's document was left out."""
    user_after_tool: bool = True
    """Takes a user message straight after a tool's."""
    nine_character_ids: bool = False
    """Takes only call ids of nine letters and digits."""
    needs_reasoning_content: bool = False
    """Needs `reasoning_content`, if only an empty one, on each turn that calls a tool."""
    max_tokens_only: bool = False
    """Knows `max_completion_tokens` only as `max_tokens`."""


class Preset(Struct, frozen=True):
    provider: Provider
    quirks: Quirks
    hosts: tuple[str, ...] = ()
    """Domains that have these quirks, however the model was made."""
    path: str = "/v1"
    """For a base URL that has none."""


def _at(name: str, base_url: str) -> Provider:
    return Provider(base_url, f"{name.upper()}_BASE_URL", f"{name.upper()}_API_KEY", name=name)


_OPENAI = Quirks(strict=True, native_output=True, documents=True)

PRESETS = {
    "openai": Preset(_at("openai", "https://api.openai.com/v1"), _OPENAI, ("api.openai.com",)),
    "azure": Preset(
        Provider("", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "api-key", "", name="azure"),
        _OPENAI,
        ("openai.azure.com",),
        path="/openai/v1",
    ),
    "deepseek": Preset(
        _at("deepseek", "https://api.deepseek.com/v1"),
        Quirks(forced_choice=False, images=False, needs_reasoning_content=True, max_tokens_only=True),
        ("api.deepseek.com",),
    ),
    "groq": Preset(
        _at("groq", "https://api.groq.com/openai/v1"),
        Quirks(stream_options=False),
        ("api.groq.com",),
        path="/openai/v1",
    ),
    "llamacpp": Preset(_at("llamacpp", "http://localhost:8080/v1"), Quirks(named_choice=False)),
    "mistral": Preset(
        _at("mistral", "https://api.mistral.ai/v1"),
        Quirks(stream_options=False, user_after_tool=False, nine_character_ids=True, max_tokens_only=True),
        ("api.mistral.ai",),
    ),
    "ollama": Preset(
        _at("ollama", "http://localhost:11434/v1"), Quirks(max_tokens_only=True), ("ollama.com",)
    ),
    "openrouter": Preset(
        _at("openrouter", "https://openrouter.ai/api/v1"),
        Quirks(documents=True, max_tokens_only=True),
        ("openrouter.ai",),
        path="/api/v1",
    ),
    "vllm": Preset(_at("vllm", "http://localhost:8000/v1"), Quirks()),
}


def quirks_at(host: str) -> Quirks:
    for preset in PRESETS.values():
        if any(f".{host}".endswith(f".{known}") for known in preset.hosts):
            return preset.quirks
    return Quirks()
