"""The routes for runs, waiting calls and the audit log."""

import contextlib
import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, cast

import msgspec
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response, Security
from fastapi.responses import StreamingResponse
from msgspec import Struct

from tukang.core.decision import Decision
from tukang.core.effects import Effect
from tukang.core.state import State
from tukang.core.status import Status
from tukang.display import visible
from tukang.errors import JournalError, RunError
from tukang.events import Finished, Pending, Started, Steered, Stored
from tukang.journal.queries import Filter, Page, Summary
from tukang.messages import Usage
from tukang.runners.advancing import is_own
from tukang.runtime.decisions import decide, request_undo
from tukang.runtime.run import Run, as_it_stands
from tukang.runtime.undoing import UndoStep, plan_of
from tukang.server import previews
from tukang.server.auth import Anyone, Needs
from tukang.server.bodies import Json, described, read_body
from tukang.server.feed import is_end
from tukang.server.service import Service
from tukang.server.tokens import Caller
from tukang.support.threads import in_thread

router = APIRouter(prefix="/api")


async def _service(request: Request) -> Any:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
Starter = Annotated[Caller, Security(Needs("start"))]
Steerer = Annotated[Caller, Security(Needs("start", "review"))]
Reviewer = Annotated[Caller, Security(Needs("review"))]
Watcher = Annotated[Caller, Security(Needs("review", "read"))]
Auditor = Annotated[Caller, Security(Needs("read"))]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Moment = Annotated[datetime | None, Query(description="Unix time or ISO 8601, in UTC unless it says.")]


class NewRun(Struct, forbid_unknown_fields=True):
    prompt: Annotated[str, msgspec.Meta(min_length=1)]
    after: Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")] | None = None
    untrusted: Annotated[bool, msgspec.Meta(description="The prompt holds a stranger's text.")] = False


class NewDecision(Struct, forbid_unknown_fields=True):
    id: str
    verdict: Literal["approve", "deny", "confirm"]
    reason: str | None = None
    edit: dict[str, Any] | None = None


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


class Runs(Struct):
    runs: list[Summary]
    next: str | None


class Waiting(Pending, frozen=True, kw_only=True, tag="pending"):
    principal: str | None
    prompt: str


class Inbox(Struct):
    pending: list[Waiting]
    next: str | None


class Frame(Struct):
    """`data` is the JSON of one of the run's events, or of a piece, which has no id."""

    data: str = ""
    id: str = ""


def _shown(run: Run[Any], code: int = 200) -> Response:
    started = cast(Started, run.events[0])
    ending = next((event for event in reversed(run.events) if isinstance(event, Finished)), None)
    output = ending.output if ending and run.status == "done" else None
    facts = (run.usage, run.pending, run.effects, list(run.events))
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
    run_id = idempotency_key and hashlib.sha256(f"{caller.name}\n{idempotency_key}".encode()).hexdigest()[:24]
    async with service.starting:
        if new.after:
            await service.state(new.after, caller)
        is_repeat = run_id and await service.journal.read(run_id)
        async with contextlib.nullcontext() if is_repeat else service.room():
            run = await service.agent.submit(
                new.prompt,
                run_id=run_id,
                after=new.after,
                principal=caller.name,
                roles=caller.policy_roles,
                untrusted=new.untrusted,
            )
            started = cast(Started, run.events[0])
            if (started.after, bool(started.tainted_by)) != (new.after, new.untrusted):
                raise RunError("This Idempotency-Key was used for a run with another `after` or `untrusted`.")
            if run.status in ("running", "interrupted") and is_own(service.agent, started):
                await service.runner.wake(run.id)
    return _shown(run, 201)


@router.get("/runs", **described(Runs))
async def list_runs(
    caller: Anyone,
    service: Served,
    status: Status | None = None,
    principal: str | None = None,
    limit: Limit = 50,
    before: Annotated[str | None, Query(pattern=r"^[^\x00]+$")] = None,
) -> Response:
    """The newest first, or those older than the run `before`, which takes a page's `next`."""
    if not caller.has("review", "read"):
        if principal not in (None, caller.name):
            raise HTTPException(403, "Seeing the runs of others needs the role review or read.")
        principal = caller.name
    page = await service.read(service.journal.runs, limit, status, principal, before)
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
async def decide_call(id: str, request: Request, caller: Reviewer, service: Served) -> Response:
    """`edit` replaces all the arguments. If it is refused, the call still waits. A repeat changes nothing."""
    new = await read_body(request, NewDecision)
    state = await service.state(id, caller)
    if (is_ours := is_own(service.agent, state.started)) and new.verdict == "approve":
        await service.check_approvable(state, new.id)
    decisions = {new.id: Decision(new.verdict, new.reason or "", new.edit)}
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


@router.get("/pending", **described(Inbox))
async def list_pending(_: Watcher, service: Served, limit: Limit = 100, after: Cursor = None) -> Response:
    """The calls that wait for a person, oldest run first."""
    page = await service.read(service.journal.inbox, limit, after)
    waiting = [
        Waiting(**msgspec.structs.asdict(question), principal=principal, prompt=prompt)
        for question, principal, prompt in page
    ]
    return Json(Inbox(waiting, page.next))


@router.get("/pending/{id}/preview", **described(dict[str, Any] | None))
async def preview_call(id: str, caller: Watcher, service: Served) -> Response:
    """What the call would do, or null if that cannot be shown."""
    try:
        question = await service.read(service.journal.question, id)
    except RunError as error:
        raise HTTPException(404, str(error)) from None
    state = await service.state(question.run_id, caller)
    # Another program's tool of the same name may work on other files.
    can_show = is_own(service.agent, state.started)
    return Json(await in_thread(previews.preview, service.agent, state, id) if can_show else None)


@router.get("/audit", **described(Stored, media="application/x-ndjson"))
async def export_audit(
    _: Auditor,
    service: Served,
    run: str | None = None,
    principal: str | None = None,
    tool: str | None = None,
    type: Annotated[list[str] | None, Query()] = None,
    outcome: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    after: Cursor = None,
) -> Response:
    """JSON Lines, run by run. If any run was altered, the last line is a `detail` that says so.

    If `limit` cuts the list, the header X-Tukang-Next has the cursor for `after`.
    """
    wanted = Filter(run, principal, _unix(since), _unix(until), tool, type or (), outcome)
    headers = {}
    if limit:
        page = await service.read(service.journal.record_page, wanted, limit, after)
        events, headers = _then_its_problem(page), {"X-Tukang-Next": page.next} if page.next else {}
    else:
        events = service.journal.records(wanted, after)
    return StreamingResponse(_lines(events), headers=headers, media_type="application/x-ndjson")


def _then_its_problem(page: Page[Stored]) -> Iterator[Stored]:
    yield from page
    if page.problem:
        raise JournalError(page.problem)


def _unix(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def _lines(events: Iterator[Stored]) -> Iterator[str]:
    """In batches, since each piece costs a trip to a thread."""
    batch: list[bytes] = []
    try:
        for event in events:
            batch.append(msgspec.json.encode(event))
            if len(batch) == 200:
                yield _joined(batch)
                batch = []
    except JournalError as error:
        batch.append(msgspec.json.encode({"detail": str(error)}))
    yield _joined(batch)


def _joined(lines: list[bytes]) -> str:
    return "".join(f"{visible(line.decode())}\n" for line in lines)
