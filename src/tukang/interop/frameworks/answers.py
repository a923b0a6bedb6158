"""What a yes or no that was given in another framework counts for."""

from typing import Any

from msgspec import Struct

from tukang.core.decision import Decision, current_user
from tukang.core.state import State
from tukang.errors import AlreadyDecidedError, RunError, UsageError
from tukang.events import Pending
from tukang.runtime.decisions import decide, steer
from tukang.runtime.setup import Setup


class Said(Struct, frozen=True):
    decision: Decision
    question: str | None = None
    """The id of the question that it is for, if the framework has carried that."""


def questions_in(state: State) -> list[Pending]:
    """The guard's own, without the pauses of the tool."""
    return [each for each in state.questions.values() if each.reason != "input"]


async def record(setup: Setup, state: State, said: Said | None) -> str:
    """Records what was said, if it counts. Returns why it does not, if the call still waits."""
    question, run_id = next(iter(state.pending), None), state.started.run_id
    if not (question or said):
        return ""
    by = state.started.principal or current_user()  # So a policy that wants a second person gets one.
    is_no = said is not None and said.decision.verdict == "deny"
    if question is None:
        if is_no and state.open:  # It was approved elsewhere, but must not run on a later yes.
            await steer(setup.journal, run_id, "cancel", by)
        return ""
    if question.reason == "input" and not is_no:
        decision = Decision("answer", value=True)
    elif said is None:
        return ""
    elif not is_no and (problem := _objection(state, question, said)):
        return problem
    else:
        decision = said.decision
    try:
        await decide(setup.journal, run_id, {question.id: decision}, by, setup)
    except AlreadyDecidedError:
        if is_no:
            await steer(setup.journal, run_id, "cancel", by)
    except (RunError, UsageError) as error:
        return str(error)
    return ""


def _objection(state: State, question: Pending, said: Said) -> str:
    if question.reason == "unknown_outcome":
        return (
            "It may have taken effect, so a yes is not enough. Decide it with tukang's commands or console."
        )
    if question.id != (said.question or questions_in(state)[0].id):
        return "The yes may have been for an earlier question. Give this one's id with it."
    return ""


def shown(question: Pending) -> dict[str, Any]:
    names = ("id", "run_id", "reason", "rule", "arguments", "problem")
    return {name: getattr(question, name) for name in names}
