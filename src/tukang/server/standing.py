"""How a run stands for one caller: what is new in it, and what they can do with it now."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from msgspec import Struct

from tukang.agent import Agent
from tukang.core.state import State
from tukang.core.status import Status
from tukang.events import Stored
from tukang.runners.advancing import is_own
from tukang.runtime.run import as_it_stands
from tukang.runtime.undoing import plan
from tukang.server.auth import Anyone
from tukang.server.bodies import Json, described
from tukang.server.parameters import Served
from tukang.server.tokens import Caller

Action = Literal["answer", "cancel", "resume", "undo", "reply"]

router = APIRouter(prefix="/api")


class RunStanding(Struct):
    status: Status
    actions: list[Action]
    events: list[Stored]


def _actions(agent: Agent, state: State, status: Status, caller: Caller) -> list[Action]:
    started = state.started
    is_theirs = caller.has("start") and started.principal == caller.name
    if state.is_erased or not (is_theirs or caller.has("review")):
        return []
    if not is_own(agent, started):
        return ["answer"]
    has_stopped = status not in ("running", "interrupted", "ready")
    can_go_on = bool(started.conversation) or (has_stopped and not state.open)
    fits: dict[Action, bool] = {
        "answer": True,
        "cancel": status not in ("done", "undone", "cancelled") and not state.is_being_cancelled,
        "resume": status in ("failed", "cancelled"),
        "undo": has_stopped and caller.has("review") and _can_undo(agent, state),
        "reply": is_theirs and started.source == "agent" and can_go_on,
    }
    return [action for action, does_fit in fits.items() if does_fit]


def _can_undo(agent: Agent, state: State) -> bool:
    """Tools that are chosen for each run are not chosen anew for every look. The plan then has the word."""
    hopeful = ("can", "cannot") if agent.setup.choosers else ("can",)
    return not agent.setup.policy.dry_run and any(step.status in hopeful for step in plan(state, agent.setup))


@router.get("/runs/{id}/standing", **described(RunStanding))
async def show_standing(
    id: str, caller: Anyone, service: Served, seen: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """The status, what the caller can do now, and the events after the first `seen`."""
    state = await service.state(id, caller)
    run = await as_it_stands(service.journal, state)
    actions = _actions(service.agent, state, run.status, caller)
    return Json(RunStanding(run.status, actions, list(run.events[seen:])))
