import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from tukang.confidential import add_environment_secrets
from tukang.decision import Decision
from tukang.errors import UsageError
from tukang.events import Event, Pending
from tukang.journal import JournalSource, Quota, open_journal
from tukang.limits import Limits
from tukang.policy import Policy
from tukang.run.catalogue import Catalogue
from tukang.tools.registry import ToolSource, register
from tukang.tools.tool import AnyTool

Answer = bool | dict[str, Any] | Decision | None
Approver = Callable[[Pending], Answer | Awaitable[Answer]]
Subscriber = Callable[[Event], object]


class Setup:
    """What all the runs of one Agent or Toolbox share."""

    def __init__(
        self,
        tools: Iterable[ToolSource],
        policy: Policy | None,
        journal: JournalSource,
        approver: Approver | None,
        limits: Limits | None,
        on_event: Subscriber | None,
    ) -> None:
        if not isinstance(policy, Policy | None):
            raise UsageError(f"policy must be a Policy, as in Policy(allow(…)), not {policy!r}.")
        if inspect.iscoroutinefunction(on_event):
            raise UsageError("on_event must be a plain function. For async work, read agent.stream(…).")
        add_environment_secrets()
        self.journal = open_journal(journal)  # First, so that toolsets know to keep away from it.
        self.tools = register(tools)
        self.policy = policy or Policy()
        self.policy.check({(tool.name, tool.risk): tool.parameters for tool in self.tools.values()})
        self.approver = approver
        self.limits = limits or Limits()
        self.on_event = on_event
        self.catalogue = Catalogue(self.tools, self.policy, self.limits)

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
