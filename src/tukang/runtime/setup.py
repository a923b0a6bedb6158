import copy
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tukang.confidential import Secrets, add_environment_secrets
from tukang.core.context import Context
from tukang.core.decision import Decision
from tukang.core.limits import Limits
from tukang.errors import UsageError
from tukang.events import Pending
from tukang.journal import JournalSource, open_journal
from tukang.messages import Call
from tukang.models.base import Model
from tukang.policy import Policy
from tukang.runtime.audience import Subscriber
from tukang.runtime.callers import caller
from tukang.runtime.catalogue import Catalogue
from tukang.support.threads import awaited
from tukang.tools.registry import (
    ServedTool,
    ToolOptions,
    ToolSource,
    by_any_name,
    listed,
    nested,
    register,
    tightened,
    with_options,
    with_undoing,
)
from tukang.tools.tool import AnyTool, Tool
lazy from tukang.policy.narrowing import Narrowed

Answer = bool | dict[str, Any] | Decision | None
Approver = Callable[[Pending], Answer | Awaitable[Answer]]
Subscribers = Subscriber | Sequence[Subscriber] | None
_MOST_DERIVED = 64
_Table = tuple[dict[str, AnyTool], Catalogue, dict[str, AnyTool]]


class Chosen(NamedTuple):
    """Tools that a function of the context gives for each run."""

    function: Callable[[Context], Any]


class Setup:
    """What all the runs of one Agent or Toolbox share."""

    instructions: str | Callable[[Context], Any] = ""
    max_steps = 0
    early_calls = False
    make_deps: Callable[[Context], Any] | None = None
    imposed: tuple[ToolOptions, ...] = ()
    """The `tool_options` of the agents that this one works for."""
    outside: Collection[str] = ()
    """In a script: the names of the tools that its agent has in this run."""

    def __init__(
        self,
        tools: Iterable[ToolSource | Chosen],
        policy: Policy | None,
        journal: JournalSource,
        approver: Approver | None,
        limits: Limits | None,
        on_event: Subscribers,
        tool_options: ToolOptions | None = None,
        model: Model | None = None,
    ) -> None:
        if not isinstance(policy, Policy | None):
            raise UsageError(f"policy must be a Policy, as in Policy(allow(…)), not {policy!r}.")
        if not isinstance(limits, Limits | None):
            raise UsageError(f"limits must be a Limits, as in Limits(calls=10), not {limits!r}.")
        self.subscribers = (
            tuple(on_event) if isinstance(on_event, Sequence) else (on_event,) if on_event else ()
        )
        if not all(each is None or callable(each) for each in (approver, *self.subscribers)):
            raise UsageError(f"approver and on_event must be functions, not {approver!r} and {on_event!r}.")
        if any(map(inspect.iscoroutinefunction, self.subscribers)):
            raise UsageError("on_event must be a plain function. For async work, read agent.stream(…).")
        add_environment_secrets()
        self.journal = open_journal(journal)  # First, so that toolsets know to keep away from it.
        sources = listed(tools)
        self.choosers = tuple(each for each in sources if isinstance(each, Chosen))
        found = register([each for each in sources if not isinstance(each, Chosen)])
        self.secrets = Secrets(model, self.journal, *self.subscribers, *found.values())
        self.policy = policy or Policy()
        self.tool_options = {} if tool_options is None else tool_options
        self.approver, self.model = approver, model
        self.limits = limits or Limits()
        self.origin = self
        """The agent's own, of which this may be a narrowed copy."""
        self._is_whole = not self.choosers
        self._take(found)
        self._updating = threading.Lock()

    @property
    def tools(self) -> dict[str, AnyTool]:
        return self._current()[0]

    @property
    def catalogue(self) -> Catalogue:
        return self._current()[1]

    def tool(self, name: str) -> AnyTool | None:
        """By its name, or a former one."""
        return self._current()[2].get(name)

    @property
    def sources(self) -> list[ToolSource | Chosen]:
        return [*self.given.values(), *self.choosers]

    @property
    def only_rehearses(self) -> bool:
        """By its policy, or because it is used inside a tool of a dry run."""
        return self.policy.dry_run or bool((outer := caller.get()) and outer.dry_run)

    def _take(self, given: dict[str, AnyTool]) -> None:
        self.given = given
        """The tools without their `tool_options`."""
        self._table = self._table_of(given)
        self._revisions = {tool.server: -1 for tool in given.values() if isinstance(tool, ServedTool)}
        self._derived: dict[Hashable, tuple[object, Setup]] = {}

    def _table_of(self, given: dict[str, AnyTool]) -> _Table:
        tools = with_options(given, self.tool_options, self._is_whole)
        for options in self.imposed:
            tools = tightened(tools, options)
        self._check(tools)
        return tools, Catalogue(tools, self.policy, self.limits), by_any_name(tools)

    def narrowed(self, tools: dict[str, AnyTool], policy: Policy, **changes: Any) -> Setup:
        """For calls to other tools within the same run."""
        other = copy.copy(self)
        vars(other).update(changes, policy=policy, _is_whole=False)
        other._take(tools)
        return other

    def _remembered(self, sources: Sequence[object], make: Callable[[], Setup]) -> Setup:
        """One for the same objects, so that their schemas are made and encoded once."""
        key = tuple(
            (id(getattr(each, "__func__", each)), id(getattr(each, "__self__", None))) for each in sources
        )
        if (found := self._derived.get(key)) is None:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            found = self._derived[key] = sources, make()
        found[1].secrets.lend()
        return found[1]

    async def for_run(self, context: Context) -> Setup:
        """With the tools that the agent chooses for this run, if it chooses."""
        if not self.choosers:
            return self
        chosen = [await awaited(each.function(context), self.limits.timeout) for each in self.choosers]
        if not all(isinstance(each, Sequence) and not isinstance(each, str) for each in chosen):
            raise UsageError("A function that is given as tools= returns a list of them.")

        def make() -> Setup:
            found = register([*self.given.values(), *chosen])
            return self.narrowed(found, self.policy, secrets=Secrets(self, *found.values()))

        return self._remembered([source for each in chosen for source in each], make)

    def under(self, tool: AnyTool) -> Setup:
        """For the calls that a call to this tool makes. Only the run's own approver is ever asked."""
        if isinstance(tool, AgentTool):
            inner = tool.setup
            changes = {"approver": self.approver, "imposed": (self.tool_options, *self.imposed)}
            return self._remembered(
                [tool], lambda: inner.narrowed(inner.given, self._policy_over(inner), **changes)
            )
        if tool.children:
            return self._remembered(
                [tool], lambda: self.narrowed(tool.children, self.policy, choosers=(), outside=self._held())
            )
        return self

    def _held(self) -> set[str]:
        return {*self.outside, *_own(self.tools)}

    def _policy_over(self, inner: Setup) -> Policy:
        rated = [name for name, traits in self.tool_options.items() if "risk" in traits]
        return Narrowed(inner.policy, self.policy, {*rated, *self._held()})

    def _current(self) -> _Table:
        for server, seen in self._revisions.items():
            if server.revision != seen:
                self._update()
                break
        return self._table

    def _update(self) -> None:
        """Takes in changed definitions. Names stay as they are, so no rule comes to cover another tool."""
        with self._updating:
            revisions = {server: server.revision for server in self._revisions}
            for name, tool in self.given.items():
                try:
                    if isinstance(tool, ServedTool) and (latest := tool.server.latest(tool)) is not tool:
                        self._table = self._table_of(changed := self.given | {name: latest})
                        self.given = changed
                except UsageError as error:  # The old one stays, and refuses every call.
                    logging.getLogger("tukang").warning("%s has changed, and cannot be used: %s", name, error)
            self._revisions = revisions

    def _check(self, tools: dict[str, AnyTool]) -> None:
        patterns = [pattern for rule in self.policy.rules for pattern in rule.tools]
        patterns += [limit.tool for limit in self.policy.limits]
        for name, tool in ((each.name, each) for each in nested(tools)):
            for pattern in patterns if tool.former_names else ():
                if not fnmatchcase(name, pattern) and any(
                    fnmatchcase(old, pattern) for old in tool.former_names
                ):
                    raise UsageError(f"A rule names {pattern!r}, but that tool is now {name}. Use that name.")
            if isinstance(tool, ServedTool) and name != tool.plain_name:
                for pattern in patterns:
                    if fnmatchcase(tool.plain_name, pattern) and not fnmatchcase(name, pattern):
                        raise UsageError(
                            f"A rule names {pattern!r}, but several tools are called {tool.plain_name}, so an"
                            f" MCP server's is now {name}. Use that name, or give the server a prefix=."
                        )
        policy, schemas = self.policy, _schemas(tools)
        if not self._is_whole:  # Any other rule may be about a tool that is not among these.
            names = {name for name, _ in schemas}
            rules = [rule for rule in policy.rules if names.issuperset(rule.tools)]
            policy = Policy(*rules, *(each for each in policy.limits if each.tool in names))
        policy.check(schemas)

    def secrets_in(self, calls: Sequence[Call]) -> tuple[str, ...]:
        return tuple(
            secret
            for call in calls
            if (tool := self.tool(call.name))
            for secret in tool.secrets_in(call.arguments)
        )


def _own(tools: dict[str, AnyTool]) -> Iterator[str]:
    """The names of an agent's tools, and of those in its scripts."""
    for name, tool in tools.items():
        yield name
        yield from () if isinstance(tool, AgentTool) else _own(tool.children)


def _schemas(tools: dict[str, AnyTool]) -> dict[tuple[str, str], dict[str, Any]]:
    named = [each for tool in nested(tools) for each in with_undoing({tool.name: tool}).items()]
    return {(name, tool.risk): tool.parameters for name, tool in named}


class AgentTool(Tool[..., Any]):
    def __init__(self, tool: AnyTool, setup: Setup) -> None:
        vars(self).update(vars(tool))
        self.setup, self.children, self.secrets = setup, setup.tools, setup.secrets
