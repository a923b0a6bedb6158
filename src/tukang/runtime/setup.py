import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tukang.confidential import Secrets, add_environment_secrets
from tukang.core.decision import Decision
from tukang.core.limits import Limits
from tukang.errors import UsageError
from tukang.events import Pending
from tukang.journal import JournalSource, Quota, open_journal
from tukang.messages import Call
from tukang.models.base import Model
from tukang.policy import Policy
from tukang.runtime.audience import Subscriber
from tukang.runtime.catalogue import Catalogue
from tukang.tools.registry import ServedTool, ToolSource, register
from tukang.tools.tool import AnyTool

Answer = bool | dict[str, Any] | Decision | None
Approver = Callable[[Pending], Answer | Awaitable[Answer]]
Subscribers = Subscriber | Sequence[Subscriber] | None


class Setup:
    """What all the runs of one Agent or Toolbox share."""

    def __init__(
        self,
        tools: Iterable[ToolSource],
        policy: Policy | None,
        journal: JournalSource,
        approver: Approver | None,
        limits: Limits | None,
        on_event: Subscribers,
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
        found = register(tools)
        self.secrets = Secrets(model, self.journal, *self.subscribers, *found.values())
        self.policy = policy or Policy()
        self._check(found)
        self.approver = approver
        self.limits = limits or Limits()
        self._table = found, Catalogue(found, self.policy, self.limits)
        self._revisions = {tool.server: -1 for tool in found.values() if isinstance(tool, ServedTool)}
        self._updating = threading.Lock()

    @property
    def tools(self) -> dict[str, AnyTool]:
        return self._current()[0]

    @property
    def catalogue(self) -> Catalogue:
        return self._current()[1]

    def _current(self) -> tuple[dict[str, AnyTool], Catalogue]:
        for server, seen in self._revisions.items():
            if server.revision != seen:
                self._update()
                break
        return self._table

    def _update(self) -> None:
        """Takes in changed definitions. Names stay as they are, so no rule comes to cover another tool."""
        with self._updating:
            revisions = {server: server.revision for server in self._revisions}
            tools = self._table[0]
            for name, tool in tools.items():
                try:
                    if isinstance(tool, ServedTool) and (latest := tool.server.latest(tool)) is not tool:
                        self._check(changed := tools | {name: latest})
                        tools = changed
                except UsageError as error:  # The old one stays, and refuses every call.
                    logging.getLogger("tukang").warning("%s has changed, and cannot be used: %s", name, error)
            if tools is not self._table[0]:
                self._table = tools, Catalogue(tools, self.policy, self.limits)
            self._revisions = revisions

    def _check(self, tools: dict[str, AnyTool]) -> None:
        patterns = [pattern for rule in self.policy.rules for pattern in rule.tools]
        patterns += [limit.tool for limit in self.policy.limits]
        for name, tool in tools.items():
            if isinstance(tool, ServedTool) and name != tool.plain_name:
                for pattern in patterns:
                    if fnmatchcase(tool.plain_name, pattern) and not fnmatchcase(name, pattern):
                        raise UsageError(
                            f"A rule names {pattern!r}, but several tools are called {tool.plain_name}, so an"
                            f" MCP server's is now {name}. Use that name, or give the server a prefix=."
                        )
        self.policy.check({(tool.name, tool.risk): tool.parameters for tool in tools.values()})

    def secrets_in(self, calls: Sequence[Call]) -> tuple[str, ...]:
        tools = self.tools
        return tuple(
            secret
            for call in calls
            if call.name in tools
            for secret in tools[call.name].secrets_in(call.arguments)
        )

    def quotas(self, tool: AnyTool, principal: str | None) -> list[Quota]:
        quotas = []
        if tool.rate:
            quotas.append(
                Quota(f"{tool.name} {tool.rate.seconds}", tool.rate, f"rate_limit={tool.rate.text!r}")
            )
        for limit in self.policy.limits and self.policy.limits_on(tool.name):
            scope = f" {principal!r}" if limit.per_principal else ""
            quotas.append(Quota(f"{limit.tool} {limit.rate.seconds}{scope}", limit.rate, repr(limit)))
        return quotas
