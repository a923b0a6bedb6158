"""A model that runs on this machine."""

import os
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_cache_path
lazy from jinja2 import TemplateError

from tukang.errors import MissingExtraError, ModelError, UsageError
from tukang.messages import Assistant, Reply, Request, Usage
from tukang.models.base import Model, OnText
from tukang.models.prompted_text import OPEN
from tukang.models.transport.wire import readable
from tukang.support.options import checked_count
from tukang.support.threads import in_thread
lazy from tukang.models.local.engine import Engine, shared_engine
lazy from tukang.models.local.steps import Step
lazy from tukang.models.local.template import Template

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
CONTEXT_TOKENS = 8192
"""Whatever a model could hold, a CPU takes minutes to read more."""
_LIBRARIES = ("mistralrs", "huggingface_hub", "filelock", "jinja2", "psutil")


class Local(Model):
    """A Hugging Face repository or a folder of safetensors, loaded on first use.

    Args:
        source: The repository's name, or the folder.
        quantisation: One of the engine's types, such as "Q4K", "Q6K" or "Q8_0".
        max_tokens: The longest reply.
        cache: The folder for quantised models, in place of the user's cache folder.
    """

    takes_images = False

    def __init__(
        self,
        source: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        quantisation: str = "Q4K",
        max_tokens: int = 1024,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        if not all(find_spec(library) for library in _LIBRARIES):
            raise MissingExtraError("The local model", "local")
        self.name = f"local:{os.fspath(source)}"
        self.context_tokens: int | None = CONTEXT_TOKENS if source == DEFAULT_MODEL else None
        """The most that a prompt and its reply can hold. Another model's is known once it has loaded."""
        self._source = _locate(source)
        self._quantisation = quantisation
        self._max_tokens = checked_count("max_tokens", max_tokens)
        self._cache = Path(cache).absolute() if cache else user_cache_path("tukang") / "models"
        self._template: Template | None = None

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        request = replace(request, messages=[readable(each, self) for each in request.messages])
        facts = await self._engine().facts(request.on_progress)
        self.context_tokens = min(facts["context_tokens"], CONTEXT_TOKENS)
        template = self._template = self._template or await in_thread(_read_template, facts["folder"])
        return await Step(request, template, self._generate, on_text).reply()

    async def close(self) -> None:
        """Give the model's memory back. The next request loads it again."""
        await self._engine().close()

    async def _generate(self, prompt: str, grammars: list[str], on_text: OnText | None) -> Reply:
        job = {"prompt": prompt, "grammars": grammars, "max_tokens": self._max_tokens}
        text = ""

        def collect(piece: str) -> None:
            nonlocal text
            # The engine drops a marker that is one token. No grammar lets other text start with a brace.
            if grammars and piece.lstrip().startswith("{") and not text.strip():
                piece = OPEN + piece
            text += piece
            if is_looping(text):
                raise ModelError("The local model kept repeating itself. Reword the request.", "bad_request")
            if on_text:
                on_text(piece)

        ending = await self._engine().generate(job, collect)
        return Reply(Assistant(text, stop="end" if ending["finished"] else "cut"), Usage(*ending["usage"]))

    def _engine(self) -> Engine:
        return shared_engine(self._source, self._quantisation, self._cache)


def is_looping(text: str) -> bool:
    """Whether the text ends in one passage over and over: at least four times, and 400 characters."""
    return any(
        text.endswith(text[-length:] * max(4, -(-400 // length))) for length in range(1, min(len(text), 400))
    )


def _locate(source: str | os.PathLike[str]) -> str:
    """A folder's absolute path, or else a repository's name."""
    path = Path(os.path.expanduser(source))
    if source and path.is_dir():
        return str(path.resolve())
    if not isinstance(source, str) or source.startswith((".", "~")) or path.is_absolute():
        raise UsageError(f"The model folder {os.fspath(source)} does not exist, or is not a folder.")
    return source


def _read_template(folder: str) -> Template:
    try:
        return Template(Path(folder))
    except (OSError, ValueError, TemplateError) as error:
        raise ModelError(f"The model's chat template cannot be read: {error}", "bad_request") from None
