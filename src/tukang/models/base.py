from collections.abc import Callable
from typing import Protocol, runtime_checkable

from tukang.messages import Reply, Request

OnText = Callable[[str], None]


@runtime_checkable
class Model(Protocol):
    """Anything that can answer a request. One object serves many runs, threads and event loops."""

    name: str

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Answer, or raise ModelError. Given `on_text`, pass it all of the text, piece by piece."""
        ...


def spec_of(model: Model) -> str:
    """With its provider where it has one, as in "openai:gpt-4o-mini"."""
    return str(getattr(model, "spec", model.name))
