"""An agent's model and instructions, over tools that only hand back what was recorded."""

import itertools
import re
from collections.abc import Collection, Iterable
from typing import Any, cast

import msgspec

from tukang.agent import Agent
from tukang.confidential import scrub_error
from tukang.core.context import Context
from tukang.errors import ToolError, UsageError
from tukang.evals.matching import Playback
from tukang.evals.recordings import Recording, Step
from tukang.evals.results import Trial
from tukang.events import Event, Replied
from tukang.journal import MemoryJournal
from tukang.policy import Policy, Ruling, Subject
from tukang.runtime.setup import Chosen
from tukang.support.options import names, own_labels
from tukang.support.threads import awaited
from tukang.tools.registry import by_any_name, register, with_options
from tukang.tools.tool import AnyTool, Tool, ToolResult, Traits

_CHANGES_NOTHING = re.compile(r"(?i)search|fetch|url_?context|code_?(execution|interpreter)")


class _Departed(BaseException):
    """Not an Exception, which the driver would hand to the model as the tool's failure."""


class _Open(Policy):
    """It hides the tools that the real one hides, and stops no call: a refusal is a recorded result."""

    def __init__(self, real: Policy) -> None:
        super().__init__()
        self._real = real
        self.risks: dict[str, str] = {}
        """The true risk of each tool whose stand-in has another."""

    def decide(self, call: Subject) -> Ruling:
        return Ruling("allow", "an eval")

    def may_ever_call(self, tool: str, risk: str, principal: str | None, roles: frozenset[str]) -> bool:
        return self._real.may_ever_call(tool, self.risks.get(tool, risk), principal, roles)


class Understudy:
    def __init__(self, agent: Agent, ignore: Iterable[str], deps: Any) -> None:
        real = self._real = agent.setup
        _check_provider_tools(agent.model)
        self._ignore, self._deps, self._policy = names("ignore", ignore), deps, _Open(real.policy)
        self._playing: dict[str, Playback] = {}
        self._numbers = itertools.count()
        self._tools = by_any_name(real.tools)
        if not real.choosers:
            _check_ignored(self._ignore, real.tools.values())
        reads_deps = bool(real.choosers) or callable(real.instructions)
        self.lacks_deps = reads_deps and deps is None and not real.make_deps
        # Listed by what it is given, so that an option which is added later stays with the real agent.
        self._agent: Agent = Agent(
            agent.model,
            cast(Any, [*map(self._stand_in, real.tools.values()), *map(self._chooser, real.choosers)]),
            instructions=agent.instructions,
            policy=self._policy,
            journal=MemoryJournal(keep=0),
            max_steps=agent.max_steps,
            limits=real.limits,
            on_event=self._heard,
            make_deps=real.make_deps if reads_deps else None,
        )
        self._labels = agent.labels

    async def play(self, recording: Recording) -> Trial:
        run_id, started = f"eval-{next(self._numbers)}", recording.started
        playback = self._playing[run_id] = Playback(recording, self._tools, self._ignore)
        try:
            run = await self._agent.run(
                started.prompt,
                output=cast(Any, started.output),
                run_id=run_id,
                history=started.history or None,
                labels=own_labels(started.labels | self._labels),
                deps=self._deps,
                principal=started.principal,
                roles=started.roles,
                tool_choice=started.tool_choice,
                images=started.images,
                documents=started.documents,
                untrusted=bool(started.tainted_by),
            )
            error = "" if run.status == "done" else run.error or f"The run is {run.status}."
        except _Departed:
            error = ""
        except Exception as problem:
            error = scrub_error(f"{type(problem).__name__}: {problem}")
        finally:
            del self._playing[run_id]
        return playback.trial(error)

    def _heard(self, event: Event) -> None:
        """A subscriber is given events with their secrets masked."""
        if isinstance(event, Replied):
            playback = self._playing[event.run_id]
            playback.replies.append(Step(event.model, event.usage, event.seconds, ()))
            playback.unmatched = event.message.calls

    def _chooser(self, real: Chosen) -> Chosen:
        async def choose(context: Context) -> list[AnyTool]:
            chosen = register(await awaited(real.function(context), self._real.limits.timeout))
            tools = with_options(chosen, self._real.tool_options, is_all=False)
            playback = self._playing[context.run_id]
            playback.tools = {**playback.tools, **by_any_name(tools)}
            return list(map(self._stand_in, tools.values()))

        return Chosen(choose)

    def _stand_in(self, real: AnyTool) -> AnyTool:
        """It has the tool's definition and validation, and none of its functions."""
        traits = Traits(risk=real.risk, former_names=tuple(real.former_names))
        if real.takes_secrets:  # Only a low-risk tool may be given the mask that stands for one.
            traits["risk"], self._policy.risks[real.name] = "low", real.risk
        made: AnyTool = Tool(
            real.definition, self._serve, cast(Any, real), lambda serve, _, context: serve(context), traits
        )
        made.secrets = real.secrets
        return made

    async def _serve(self, context: Context) -> ToolResult:
        if (result := self._playing[context.run_id].result_of(context.call_id)) is None:
            raise _Departed
        if result.is_error:
            raise _failure(result.content)
        return ToolResult(result.content, images=result.images, documents=result.documents)


def _failure(content: str) -> ToolError:
    """The error that the driver words as it was recorded."""
    try:
        told = msgspec.json.decode(content, type=dict[str, str])
        return ToolError(told["message"], told.get("hint", ""))
    except ValueError, KeyError:
        return ToolError(content)


def _check_provider_tools(model: object) -> None:
    """The provider runs these within a reply, so nothing can stand in for them."""
    for tool in getattr(model, "provider_tools", ()):
        for kind in [str(tool["type"])] if "type" in tool else tool:
            if not _CHANGES_NOTHING.search(kind):
                raise UsageError(
                    f"The provider would really run its tool {kind!r}. Evaluate a model without it."
                )
    for inner in getattr(model, "models", ()):
        if inner is not model:
            _check_provider_tools(inner)


def _check_ignored(ignore: Collection[str], tools: Iterable[AnyTool]) -> None:
    known = {
        spelling
        for tool in tools
        for name in tool.parameters.get("properties", ())
        for spelling in (name, f"{tool.name}.{name}")
    }
    if unknown := set(ignore) - known:
        raise UsageError(f"No tool has an argument {min(unknown)!r} to ignore. Give NAME or TOOL.NAME.")
