"""What a waiting call would do, in a form that a person can judge."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tukang.agent import Agent
from tukang.confidential import REMOVED, log_failure, scrub_error
from tukang.core.context import Context
from tukang.core.decision import Decision
from tukang.core.masking import masker
from tukang.core.state import State
from tukang.errors import ToolError
from tukang.events import Pending
from tukang.runtime.answers import decided, edit_problem
from tukang.runtime.scopes import Drivers
from tukang.support.argument_text import well_formed
from tukang.support.threads import awaited, wait_for
from tukang.tools.encoding import as_stored, encode
from tukang.tools.tool import AnyTool

_MAX_CHARACTERS = 50_000
_MAX_LINES = 1_000
_MAX_FIELDS = 20
_ASKED_AGAIN = "Approving will not run it: it is then asked about again, with a new preview."


class _StaleError(ToolError):
    """The question no longer describes the call."""


class Request(Struct):
    """`key` is that of the attempt that may have happened, by which a preview can say what to look for."""

    question_id: str
    by: str = ""
    edit: dict[str, Any] | None = None
    key: str = ""


def preview(agent: Agent, state: State, wanted: Request) -> dict[str, Any] | None:
    """`kind`, `fields`, `text` and `cut`, or a `problem`; None if there is nothing to show. It blocks."""
    with agent.setup.secrets.in_force():
        return _preview(agent, state, wanted)


def _preview(agent: Agent, state: State, wanted: Request) -> dict[str, Any] | None:
    pending = next((each for each in state.pending if each.id == wanted.question_id), None)
    if pending is None or pending.reason == "input":
        return None
    try:  # The run's own principal and policy, so that a preview reaches no further than the call could.
        driver = wait_for(Drivers.reading(agent.setup, state).of(call := state.calls[pending.call_id]))
    except Exception as error:
        log_failure(f"The deps or tools of run {pending.run_id!r} could not be made.", error)
        return {"problem": f"Making the run's deps and tools raised {type(error).__name__}."}
    approval = Decision("approve", edit=wanted.edit)
    decision = None if wanted.edit is None else decided(state.started, pending, approval, wanted.by)
    # An edit meets the policy first, or its preview could show a file that the run may not touch.
    if decision and (refusal := wait_for(edit_problem(call, decision, driver))):
        return {"problem": refusal, "refused": True}
    if (tool := driver.setup.tool(pending.tool)) is None or not (tool.preview or tool.state):
        return None
    secrets = pending.secrets + (decision.secrets if decision else ())
    hide = hiding(secrets)
    context = replace(driver.context(call), approved_state=pending.state, idempotency_key=wanted.key)
    try:
        if decision:
            arguments = tool.validate(decision.written, agent.setup.limits.argument_depth)
            return _drawn(tool, tool.defaults | arguments.shown | arguments.values, context, hide)
        values = _checked(agent, tool, pending, context)
        _check_state(tool, pending, values)
        try:
            return _drawn(tool, values, context, hide)
        finally:  # A change that came meanwhile may be in the preview, or be why it failed.
            _check_state(tool, pending, values)
    except _StaleError as error:
        return {"problem": f"{error.message} {_ASKED_AGAIN}", "stale": True}
    except ToolError as error:
        problem = error.message
    except Exception as error:
        if not secrets:
            log_failure(f"The preview of {tool.name} raised.", error)
        problem = f"The preview raised {type(error).__name__}: {error}"
    return {"problem": hide(scrub_error(problem))[:_MAX_CHARACTERS]}


def _checked(agent: Agent, tool: AnyTool, pending: Pending, context: Context) -> dict[str, Any]:
    """The arguments, once they have passed the tool's guards again."""
    if not tool.is_defined_as(pending.definition):
        raise _StaleError("The tool has changed since this was asked.")
    arguments = tool.validate(encode(pending.arguments), agent.setup.limits.argument_depth)
    resolved = _said(tool.resolve(arguments.values, context), agent) if tool.resolve else {}
    if as_stored(resolved) != pending.resolved:
        raise _StaleError("What this call refers to has changed since it was asked.")
    values = tool.defaults | arguments.shown | arguments.values
    if tool.allowed and not _said(tool.allowed(values | resolved, context), agent):
        raise ToolError(f"allowed= of {tool.name} now refuses this call.")
    return values


def _said(answer: Any, agent: Agent) -> Any:
    return wait_for(awaited(answer, agent.setup.limits.timeout))


def _check_state(tool: AnyTool, pending: Pending, values: dict[str, Any]) -> None:
    if tool.state and encode(tool.state(values)) != pending.state:
        raise _StaleError("What this call would change has changed since it was asked.")


def hiding(secrets: Sequence[str]) -> Callable[[str], str]:
    """A preview is free text: it may break a secret into its lines, and need not quote a short one."""
    parts = {*secrets, *(line.strip() for secret in secrets for line in secret.splitlines())} - {""}
    hide = masker(list(parts))
    short = "|".join(rf"(?<!\w){re.escape(part)}(?!\w)" for part in parts if len(part) < 4)
    return lambda text: well_formed(hide(re.sub(short, REMOVED, text) if short else text))


def _drawn(
    tool: AnyTool, values: dict[str, Any], context: Context, hide: Callable[[str], str]
) -> dict[str, Any] | None:
    """Masks first, since a cut could leave the start of a secret."""
    if not tool.preview:
        return None
    given = tool.preview(values, context)
    whole, labels = hide(given.text), {hide(name): hide(value) for name, value in given.fields.items()}
    text = "\n".join(whole[:_MAX_CHARACTERS].split("\n")[:_MAX_LINES])
    room = _MAX_CHARACTERS // _MAX_FIELDS
    fields = {name[:room]: value[:room] for name, value in list(labels.items())[:_MAX_FIELDS]}
    return {"kind": given.kind, "fields": fields, "text": text, "cut": (text, fields) != (whole, labels)}
