"""The routes for runs and their waiting calls."""

import contextlib
import hashlib
from typing import Annotated, Any, cast

import msgspec
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct

from tukang.core.decision import Decision
from tukang.core.effects import Effect
from tukang.core.state import State
from tukang.core.status import Status
from tukang.errors import RunError
from tukang.events import Finished, Pending, Started, Steered, Stored, Verdict
from tukang.journal.queries import Search, Summary
from tukang.messages import Usage
from tukang.runners.advancing import is_own
from tukang.runtime.decisions import decide, request_undo
from tukang.runtime.run import Run, as_it_stands
from tukang.runtime.undoing import UndoStep, plan_of
from tukang.server.auth import Anyone
from tukang.server.bodies import Json, described, read_body
from tukang.server.feed import is_end
from tukang.server.parameters import (
    Labels,
    Limit,
    Moment,
    Reviewer,
    Served,
    Starter,
    Steerer,
    Whose,
    unix,
)
from tukang.server.service import Service
from tukang.server.tokens import Caller
from tukang.support.options import own_labels

router = APIRouter(prefix="/api")


class NewRun(Struct, forbid_unknown_fields=True):
    prompt: Annotated[str, msgspec.Meta(min_length=1)]
    after: Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")] | None = None
    untrusted: Annotated[bool, msgspec.Meta(description="The prompt holds a stranger's text.")] = False
    conversation: str | None = None
    labels: Annotated[dict[str, str], msgspec.Meta(max_length=20)] = {}


class NewDecision(Struct, forbid_unknown_fields=True):
    id: str
    verdict: Verdict
    reason: str | None = None
    edit: dict[str, Any] | None = None
    value: Any = msgspec.UNSET

    def __post_init__(self) -> None:
        if (self.verdict == "answer") == (self.value is msgspec.UNSET):
            raise ValueError("`value` goes with the verdict answer, which needs one.")


class NewUndo(Struct, forbid_unknown_fields=True):
    skip: Annotated[list[str], msgspec.Meta(description="The ids of calls to leave as they are.")] = []


class UndoPlan(Struct):
    steps: list[UndoStep]


class RunView(Struct):
    id: str
    status: Status
    prompt: str
    principal: str | None
    output: str | None
    error: str | None
    usage: Usage
    pending: list[Pending]
    effects: list[Effect]
    events: list[Stored]
    conversation: str | None
    labels: dict[str, str]


class Runs(Struct):
    runs: list[Summary]
    next: str | None


class Frame(Struct):
    """`data` is the JSON of one of the run's events, or of a piece, which has no id."""

    data: str = ""
    id: str = ""


def _shown(run: Run[Any], code: int = 200) -> Response:
    started = cast(Started, run.events[0])
    ending = next((event for event in reversed(run.events) if isinstance(event, Finished)), None)
    output = ending.output if ending and run.status == "done" else None
    labels = own_labels(started.labels)
    facts = (run.usage, run.pending, run.effects, list(run.events), started.conversation or None, labels)
    return Json(
        RunView(run.id, run.status, started.prompt, started.principal, output, run.error, *facts), code
    )


async def _as_it_stands(service: Service, run_id: str, caller: Caller) -> Response:
    return _shown(await as_it_stands(service.journal, await service.state(run_id, caller)))


@router.post("/runs", **described(RunView, body=NewRun, status=201))
async def start_run(
    request: Request,
    caller: Starter,
    service: Served,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Response:
    """Answers once the run is on disk. The same key from the same caller gives the same run."""
    new = await read_body(request, NewRun)
    labels = request.app.state.tokens.labels_for(caller, new.labels)
    run_id = idempotency_key and hashlib.sha256(f"{caller.name}\n{idempotency_key}".encode()).hexdigest()[:24]
    async with service.starting:
        if new.after:
            await service.state(new.after, caller)
        is_repeat = run_id and await service.journal.read(run_id)
        async with contextlib.nullcontext() if is_repeat else service.room(is_turn=bool(new.conversation)):
            run = await service.agent.submit(
                new.prompt,
                run_id=run_id,
                after=new.after,
                principal=caller.name,
                roles=caller.policy_roles,
                untrusted=new.untrusted,
                conversation=new.conversation,
                labels=labels,
            )
            started = cast(Started, run.events[0])
            is_same = (started.after, bool(started.tainted_by)) == (new.after, new.untrusted)
            if not (is_same and labels.items() <= started.labels.items()):
                raise RunError("This Idempotency-Key was used with another `after`, `untrusted` or `labels`.")
            if run.status in ("running", "interrupted") and is_own(service.agent, started):
                await service.runner.wake(run.id)
    return _shown(run, 201)


@router.get("/runs", **described(Runs))
async def list_runs(
    principal: Whose,
    service: Served,
    labels: Labels,
    status: Status | None = None,
    conversation: str | None = None,
    q: Annotated[str | None, Query(description="Text in a prompt or arguments, or how an id begins.")] = None,
    tool: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = 50,
    before: Annotated[str | None, Query(pattern=r"^[^\x00]+$")] = None,
) -> Response:
    """The newest first, or those older than the run `before`, which takes a page's `next`."""
    narrowed = labels, conversation, Search(q, tool, unix(since), unix(until))
    page = await service.read(service.journal.runs, limit, status, principal, before, *narrowed)
    return Json(Runs(page, page.next))


@router.get("/runs/{id}", **described(RunView))
async def show_run(id: str, caller: Anyone, service: Served) -> Response:
    return await _as_it_stands(service, id, caller)


async def _steerable(service: Service, run_id: str, caller: Caller) -> State:
    state = await service.state(run_id, caller)
    if state.started.principal != caller.name and not caller.has("review"):
        raise HTTPException(403, "Changing the run of another needs the role review.")
    if not is_own(service.agent, state.started):
        raise RunError("This run belongs to another program, so only that can cancel, resume or undo it.")
    return state


@router.post("/runs/{id}/cancel", **described(RunView))
async def cancel_run(id: str, caller: Steerer, service: Served) -> Response:
    await _steerable(service, id, caller)
    await service.runner.cancel(id, caller.name)
    return await _as_it_stands(service, id, caller)


@router.post("/runs/{id}/resume", **described(RunView))
async def resume_run(id: str, caller: Steerer, service: Served) -> Response:
    """Takes up a run that failed or was cancelled. The answer shows it as it stood before."""
    before = await as_it_stands(service.journal, await _steerable(service, id, caller))
    async with service.room():
        await service.runner.wake(id, revive=True, by=caller.name)
    return _shown(before)


@router.get("/runs/{id}/undo", **described(UndoPlan))
async def plan_undo(id: str, caller: Reviewer, service: Served) -> Response:
    """What an undo would and would not undo, newest first."""
    shown = Run[Any](await _steerable(service, id, caller)).events
    return Json(UndoPlan(await plan_of(service.agent.setup, State(shown))))


@router.post("/runs/{id}/undo", **described(RunView, body=NewUndo))
async def undo_run(id: str, request: Request, caller: Reviewer, service: Served) -> Response:
    """Answers once the request is recorded. If there is nothing to undo, the run stays as it is."""
    skip = tuple(sorted(set((await read_body(request, NewUndo)).skip)))
    await _steerable(service, id, caller)
    async with service.room():
        if await request_undo(service.agent.setup, id, Steered("undo", caller.name, skip)):
            await service.runner.wake(id)
    return await _as_it_stands(service, id, caller)


@router.post("/runs/{id}/decisions", **described(RunView, body=NewDecision))
async def decide_call(id: str, request: Request, caller: Steerer, service: Served) -> Response:
    """`edit` replaces all the arguments. If it, or a `value`, is refused, the call still waits.

    Without the role review, a caller can only answer or deny a request for input in a run of their own.
    """
    new = await read_body(request, NewDecision)
    state = await service.state(id, caller)
    asked = state.questions.get(new.id)
    is_for_caller = asked and asked.reason == "input" and state.started.principal == caller.name
    if not (is_for_caller or caller.has("review")):
        raise HTTPException(403, "This needs the role review.")
    if (is_ours := is_own(service.agent, state.started)) and new.verdict == "approve":
        await service.check_approvable(state, new.id)
    value = new.value if new.verdict == "answer" else None
    decisions = {new.id: Decision(new.verdict, new.reason or "", new.edit, value=value)}
    run = await decide(service.journal, id, decisions, caller.name, service.agent.setup if is_ours else None)
    if is_ours:
        await service.runner.wake(id)
    return _shown(run)


@router.get("/runs/{id}/events", **described(Frame, media="text/event-stream"))
async def follow_run(
    id: str, caller: Anyone, service: Served, last_event_id: Annotated[int, Header(ge=-1)] = -1
) -> Response:
    """Ends with the run. After the last event of a run that has ended, the answer is 204."""
    events = (await service.state(id, caller)).events
    if last_event_id >= len(events):
        raise HTTPException(422, f"Last-Event-ID is past this run's last event, {len(events) - 1}.")
    if last_event_id == len(events) - 1 and is_end(events[-1]):
        return Response(status_code=204)
    frames = service.feed.follow(id, last_event_id)
    return StreamingResponse(frames, headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream")
