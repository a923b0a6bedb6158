"""Finds the tools and rules under which a call is made, from the top of its run."""

from collections.abc import Mapping
from typing import Any, Self

from tukang.core.calls import CallState
from tukang.core.context import Context
from tukang.core.decision import Decision
from tukang.core.state import State
from tukang.errors import UsageError
from tukang.runtime.driver import Driver
from tukang.runtime.session import Session
from tukang.runtime.setup import Setup
from tukang.support.threads import awaited, in_thread
from tukang.tools.tool import AnyTool


class Drivers:
    def __init__(self, setup: Setup, session: Session, deps: Any = None) -> None:
        self.setup, self.session, self._deps = setup, session, deps
        self._top: Driver | None = None

    @classmethod
    def reading(cls, setup: Setup, state: State, deps: Any = None) -> Self:
        """For checks and previews, which own no run and record nothing."""
        session = Session(setup.journal, state.started.run_id)
        session.state = state
        return cls(setup, session, deps)

    def check_deps(self) -> None:
        if self.session.state.started.has_deps and self._deps is None and not self.setup.make_deps:
            raise UsageError("The run began with deps, which are not stored. Pass them again, as deps=….")

    async def top(self) -> Driver:
        """Makes the run's deps, if none were given and the agent can."""
        if self._top is None:
            setup, state, deps = self.setup, self.session.state, self._deps
            if deps is None and setup.make_deps:
                deps = await awaited(
                    in_thread(setup.make_deps, Context.of(state.started)), setup.limits.timeout
                )
            self._top = Driver(await setup.for_run(Context.of(state.started, deps)), self.session, deps)
        return self._top

    async def of(self, call: CallState) -> Driver:
        if parent := self.session.state.calls.get(call.terms.parent):
            driver = await (await self.of(parent)).under(parent)
        else:
            driver = await self.top()
        return await driver.handed_to(call.terms.agent, call.terms.parent)

    async def without_tool(self, coming: Mapping[str, Decision] = frozendict()) -> list[CallState]:
        """The calls that wait, or are approved or answered, for a tool that a deploy has taken away."""
        state, found = self.session.state, []
        for call in [] if state.undoing else list(state.open.values()):
            if call.question and not (await self.of(call)).setup.tool(call.call.name):
                decision = call.decision or coming.get(call.question.id)
                found += [call] if not decision or decision.verdict in ("approve", "answer") else []
        return found


def tool_of(setup: Setup, state: State, call: CallState) -> AnyTool | None:
    """As far as it can be told without the tools that an inner agent chooses for each run."""
    tool = None
    for name in state.path_to(call):
        setup = setup.under(tool) if tool else setup
        if (tool := setup.tool(name)) is None:
            return None
    return tool
