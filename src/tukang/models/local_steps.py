"""Chooses the next calls of a local model whose template has no tools: planned, or written outright."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from tukang.messages import Assistant, Reply, Request, Results, Usage
from tukang.models.local_grammar import CALL_START, list_grammars, plan_grammars
from tukang.models.prompted_direct import SURE, direct_request, reconciled
from tukang.models.prompted_plan import plan_prompt
from tukang.models.prompted_text import OPEN, callable_tools, read_calls

if TYPE_CHECKING:
    from tukang.models.local_engine import Engine
    from tukang.models.local_template import Template

Generate = Callable[[str, list[str], None, str], Awaitable[Reply]]
"""Takes a prompt, grammars, no listener, and how the reply starts."""


class Step:
    def __init__(self, request: Request, template: Template, engine: Engine, generate: Generate) -> None:
        self._request, self._template, self._engine, self._generate = request, template, engine, generate
        self.usage = Usage()

    async def planned(self) -> Assistant:
        """The plan as its text, and the calls that follow from it."""
        prompt = plan_prompt(self._request, self._template.escape)
        return await self._write(prompt, plan_grammars(self._request))

    async def outright_or_planned(self) -> Assistant:
        """A first step is written outright if the model has little doubt that a tool fits."""
        request = self._request
        if any(isinstance(message, Results) for message in request.messages[-2:]):
            return await self.planned()
        prompt = self._template.render(direct_request(request, self._template.escape))
        doubt, usage = await self._engine.lead(f"{prompt}{OPEN}[", "]")
        self.usage += usage
        if doubt >= SURE:
            return await self.planned()
        step = await self._write(prompt, list_grammars(request), f"{OPEN}[{CALL_START}")
        if len(callable_tools(request)) == 1:
            return step
        return reconciled(step, await self.planned())

    async def _write(self, prompt: str, grammars: list[str], start: str = "") -> Assistant:
        written = await self._generate(prompt, grammars, None, start)
        self.usage += written.usage
        return read_calls(written.message)
