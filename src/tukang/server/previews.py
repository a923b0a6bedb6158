"""What a waiting call would do, in a form that a person can judge."""

from typing import Any

from tukang.agent import Agent
from tukang.argument_text import well_formed
from tukang.confidential import log_failure, scrub_error
from tukang.context import Context
from tukang.errors import ToolError
from tukang.events import Pending
from tukang.policy.matching import truth
from tukang.run.host import RunHost
from tukang.run.session import Session
from tukang.run.state import State
from tukang.threads import wait_for
from tukang.tools.encoding import as_stored, encode
from tukang.tools.tool import AnyTool, Preview

_MAX_CHARACTERS = 50_000
_MAX_LINES = 1_000
_MAX_FIELDS = 20


def preview(agent: Agent, pending: Pending) -> dict[str, Any] | None:
    """`kind`, `fields`, `text` and `cut`, or a `problem`; None if the tool has no preview. It blocks."""
    tool = agent.setup.tools.get(pending.tool)
    if tool is None or tool.preview is None:
        return None
    context = _context(agent, pending)
    try:
        return _bounded(tool.preview(_checked(agent, tool, pending, context), context))
    except ToolError as error:
        problem = error.message
    except Exception as error:
        log_failure(f"The preview of {tool.name} raised.", error)
        problem = f"The preview raised {type(error).__name__}: {error}"
    return {"problem": well_formed(scrub_error(problem))[:_MAX_CHARACTERS]}


def _context(agent: Agent, pending: Pending) -> Context:
    """The run's own principal and policy, so that a preview reaches no further than the call could."""
    session = Session(agent.setup.journal, pending.run_id)  # Never entered: a preview does not own the run.
    session.state = State(wait_for(agent.setup.journal.read(pending.run_id)))
    who, host = session.state.started, RunHost(agent.setup, session, None)
    return Context(pending.run_id, pending.call_id, principal=who.principal, roles=who.roles, host=host)


def _checked(agent: Agent, tool: AnyTool, pending: Pending, context: Context) -> dict[str, Any]:
    """The arguments, once they have passed the tool's guards again."""
    if pending.definition != tool.digest:
        raise ToolError("The tool has changed since this was asked. If approved, it is asked about again.")
    arguments = tool.validate(encode(pending.arguments), agent.setup.limits.argument_depth)
    resolved = tool.resolve(arguments.values) if tool.resolve else {}
    if as_stored(resolved) != pending.resolved:
        raise ToolError("What this call refers to has changed. If approved, it is asked about again.")
    values = tool.defaults | arguments.shown | arguments.values
    if tool.allowed and not truth(tool.allowed(values | resolved, context)):
        raise ToolError(f"allowed= of {tool.name} now refuses this call.")
    return values


def _bounded(whole: Preview) -> dict[str, Any]:
    text = "\n".join(whole.text[:_MAX_CHARACTERS].split("\n")[:_MAX_LINES])
    room = _MAX_CHARACTERS // _MAX_FIELDS
    fields = {name[:room]: value[:room] for name, value in list(whole.fields.items())[:_MAX_FIELDS]}
    return {
        "kind": whole.kind,
        "fields": {well_formed(name): well_formed(value) for name, value in fields.items()},
        "text": well_formed(text),
        "cut": (text, fields) != (whole.text, whole.fields),
    }
