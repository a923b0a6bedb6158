"""Summarises a text of any length with the run's model."""

import asyncio

from tukang.core.context import Reads
from tukang.errors import ModelError, ToolError

_PIECE_CHARS = 100_000
_SMALLEST_PIECE = 1_000
_AT_ONCE = 4


async def summarise(host: Reads, text: str, instructions: str) -> str:
    return await _Summariser(host, instructions).summarise(text)


class _Summariser:
    """Summarises pieces that fit the model, then their summaries, until one piece is left."""

    def __init__(self, host: Reads, instructions: str) -> None:
        self._host, self._instructions = host, instructions
        self._piece = min(_PIECE_CHARS, 2 * (host.context_tokens or _PIECE_CHARS))
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def summarise(self, text: str) -> str:
        async with self._turns:
            if len(text) <= self._piece:
                try:
                    return await self._host.ask_model(text, self._instructions)
                except ModelError as error:
                    if error.kind != "context_full" or len(text) < 2 * _SMALLEST_PIECE:
                        raise
                    self._piece = min(self._piece, len(text) // 2)
        tasks = [asyncio.ensure_future(self.summarise(piece)) for piece in _pieces(text, self._piece)]
        try:
            joined = "\n\n".join(await asyncio.gather(*tasks))
        finally:
            for task in tasks:
                task.cancel()
        if len(joined) > len(text) * 0.75:
            raise ToolError("The model's summaries are not much shorter than the text.", "Go on without one.")
        return await self.summarise(joined)


def _pieces(text: str, size: int) -> list[str]:
    """Cut at a line end or a space, where the second half of a piece has one."""
    pieces, start = [], 0
    while start < len(text):
        end = start + size
        if end < len(text):
            end = next((at + 1 for gap in "\n " if (at := text.rfind(gap, start + size // 2, end)) > 0), end)
        pieces.append(text[start:end])
        start = end
    return [piece for piece in pieces if piece.strip()]
