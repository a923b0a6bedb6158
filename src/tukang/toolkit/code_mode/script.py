"""Runs one script on Monty, the same way each time, and makes the calls that it asks for.

After a wait or a kill the script starts again from its top, and its calls find their recorded results by
their order. So nothing that it sees may depend on timing: the clock and the seed are fixed, and the calls
that are awaited together are all answered at once, when the last has ended.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from itertools import batched
from typing import Any, NamedTuple

lazy import pydantic_monty as monty

from tukang.core.context import Host
from tukang.errors import DivergedError, ToolError, UnknownOutcomeError
from tukang.toolkit.code_mode.stubs import HEADER, Stubs
from tukang.toolkit.sandbox.code import rebinding
from tukang.toolkit.sandbox.jail import Printed

# Arguments leave as JSON text, so that the sandbox's own limits bound the work of writing them out.
_PRELUDE = """
import json as _json
from decimal import Decimal
ToolError = RuntimeError
def _plain(value, list=list, str=str, type=type):  # A script may use these names for its own.
    if isinstance(value, (set, frozenset)):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if type(value).__name__.endswith(("Decimal", "Path")):
        return str(value)
    raise TypeError(f"A tool takes plain data, not {type(value).__name__}. Was a call not awaited?")
"""
# A call to the host itself would reach it even if it were never awaited.
_FUNCTION = """
async def {0}(*positional, **named):
    return {1}_call(_json.dumps([{0!r}, positional, named], default=_plain, allow_nan=False))
"""
_AT_ONCE = 128


class Caps(NamedTuple):
    timeout: float
    memory_mb: int
    max_output: int
    max_calls: int


class Script:
    def __init__(self, host: Host, stubs: Stubs, caps: Caps) -> None:
        self._host, self._stubs, self._caps = host, stubs, caps
        self._calls = 0
        self.printed = Printed(caps.max_output)

    async def run(self, code: str, seed: str) -> None:
        """Raises ToolError if the script does not come to its end."""
        # Without asyncio there is one call at a time, which saves a trip to the sandbox for each.
        waiting = "await " * ("asyncio" in code)
        prelude = _PRELUDE + "".join(_FUNCTION.format(name, waiting) for name in self._stubs.functions)
        prelude += rebinding(code)
        async with AsyncExitStack() as stack:
            try:
                session = await self._start(stack, seed)
                await session.feed_run(prelude, skip_type_check=True)
            except (monty.MontyError, OSError, RuntimeError, TypeError, ValueError) as error:
                raise ToolError(f"The interpreter could not start: {error}", "Tell the user.") from None
            try:
                first = await session.feed_start(
                    code,
                    print_callback=lambda _, text: self.printed.add(text.encode()),
                    # It has passed before, and a tool may have changed since.
                    skip_type_check=bool(self._host.descendants),
                )
                await self._serve(first, bool(waiting))
            except monty.MontyTypingError as error:
                raise ToolError(f"The code failed the type check, so none of it ran.\n{error}") from None
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                lines = [f"line {each.line}" for each in error.traceback() if each.filename.endswith("-1>")]
                where = f" at {lines[-1]}" if lines else ""
                raise ToolError(f"The script failed{where}: {error.display('type-msg')}") from None
            except monty.MontyError as error:
                raise ToolError(f"The interpreter stopped: {error}") from None

    async def _start(self, stack: AsyncExitStack, seed: str) -> monty.AsyncMontySession:
        caps = self._caps
        # The limit on a request also covers the type check, which the interpreter's own clock does not.
        pool = monty.AsyncMonty(min_processes=0, max_processes=1, request_timeout=caps.timeout + 10)
        checkout = (await stack.enter_async_context(pool)).checkout(
            limits={
                "max_memory": int(caps.memory_mb * 2**20),
                "max_feed_duration_secs": caps.timeout,
                "max_suspensions": 2 * caps.max_calls + 1_000,
            },
            type_check=True,
            type_check_stubs=HEADER + self._stubs.text,
            type_check_format="concise",
            os_policy={
                "datetime": datetime.fromtimestamp(self._host.first_started, UTC),
                "sleep": "zero",
                "random_start": {"seed": seed},
            },
        )
        return await stack.enter_async_context(checkout)

    async def _serve(self, step: monty.AsyncSnapshot, is_concurrent: bool) -> None:
        asked: dict[int, Sequence[Any]] = {}
        while not isinstance(step, monty.MontyComplete):
            if isinstance(step, monty.AsyncFutureSnapshot):
                awaited = {each: asked.pop(each) for each in sorted(step.pending_call_ids)}
                answers = await self._together(list(awaited.values()))
                step = await step.resume(dict(zip(awaited, answers, strict=True)))
            elif not isinstance(step, monty.AsyncFunctionSnapshot) or step.function_name != "_call":
                step = await step.resume_auto()  # Nothing else is on offer, so this raises in the script.
            elif (calls := self._calls + 1) > self._caps.max_calls:
                raise ToolError(f"The script was stopped at its limit of {calls - 1:,} calls.")
            elif is_concurrent:
                self._calls, asked[step.call_id] = calls, step.args
                step = await step.resume({"future": ...})
            else:
                self._calls = calls
                step = await step.resume(await self._answer(step.args))

    async def _together(self, requests: list[Sequence[Any]]) -> list[monty.ExternalSettledResult]:
        if len(requests) == 1:
            return [await self._answer(requests[0])]
        answers = []
        for batch in batched(requests, _AT_ONCE, strict=False):
            for each in await asyncio.gather(*map(self._answer, batch), return_exceptions=True):
                if isinstance(each, BaseException):
                    raise each
                answers.append(each)
        return answers

    async def _answer(self, request: Sequence[Any]) -> monty.ExternalSettledResult:
        try:
            name, positional, named = json.loads(request[0])
            function = self._stubs.functions[name]
            arguments = function.arguments(positional, named)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            return {"exc_type": "TypeError", "message": str(error)}
        try:
            return {"return_value": await self._host.call(function.tool, arguments)}
        except UnknownOutcomeError as error:  # A script that caught it would go on as after a failure.
            message = f"The script was stopped at a call to {function.tool}: {error.message}"
            raise UnknownOutcomeError(message) from None
        except DivergedError:
            raise
        except ToolError as error:
            return {"exc_type": "RuntimeError", "message": f"{function.tool}: {error.message}"}
