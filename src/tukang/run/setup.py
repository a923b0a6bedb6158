import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from tukang.confidential import add_environment_secrets
from tukang.context import Context
from tukang.decision import Decision
from tukang.errors import ToolError, UsageError
from tukang.events import Event, Pending
from tukang.journal import JournalSource, Quota, open_journal
from tukang.limits import Limits
from tukang.messages import Definition
from tukang.policy import Policy
from tukang.tools.registry import ToolSource, register
from tukang.tools.shortening import PAGER, page
from tukang.tools.tool import AnyTool, Tool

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
        self.offered = functools.lru_cache(256)(self._offered)
        self._shared = functools.lru_cache(64)(self._definitions)

    def _offered(self, principal: str | None, roles: frozenset[str], paging: bool) -> tuple[Definition, ...]:
        may_call = self.policy.may_ever_call
        names = tuple(
            name for name, tool in self.tools.items() if may_call(name, tool.risk, principal, roles)
        )
        return self._shared(names, paging)

    def _definitions(self, names: tuple[str, ...], paging: bool) -> tuple[Definition, ...]:
        """One tuple for all principals who see the same tools, so that a model encodes it once."""
        return (
            *(self.tools[name].definition for name in names),
            *([self.pager.definition] if paging else []),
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

    @functools.cached_property
    def pager(self) -> AnyTool:
        """Offered only once a result has been shortened, so that it costs nothing until then."""

        async def read(arguments: dict[str, Any], context: Context) -> str:
            assert context.host is not None
            text = await context.host.earlier_result(arguments["id"])
            if arguments["offset"] >= len(text):
                raise ToolError(f"That result has only {len(text)} characters.", "You have read to its end.")
            return page(text, arguments["offset"], self.limits.result_chars, arguments["id"])

        properties = {"id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}}
        description = "Read more of a result that was shortened. Use the id and offset that it gave."
        schema = {"properties": properties, "required": ["id", "offset"]}
        return Tool.from_schema(PAGER, description, schema, read, risk="low")
