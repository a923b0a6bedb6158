"""The routes for the calls that wait for a person."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Struct

from tukang.core.state import State
from tukang.errors import RunError
from tukang.runners.advancing import is_own
from tukang.server import previews
from tukang.server.bodies import Json, described, read_body
from tukang.server.fates import Attempt, Fate, Waiting, as_waiting, attempt_in_doubt, fate_of
from tukang.server.origins import Origins, origins, with_earlier_runs
from tukang.server.parameters import Cursor, Limit, Reviewer, Served, Watcher
from tukang.server.service import Service
from tukang.server.tokens import Caller
from tukang.support.threads import in_thread

router = APIRouter(prefix="/api/pending")


class Inbox(Struct):
    pending: list[Waiting]
    next: str | None


class NewEdit(Struct, forbid_unknown_fields=True):
    edit: dict[str, Any]


@router.get("", **described(Inbox))
async def list_pending(_: Watcher, service: Served, limit: Limit = 100, after: Cursor = None) -> Response:
    """The calls that wait for a person, oldest run first."""
    page = await service.read(service.journal.inbox, limit, after)
    return Json(Inbox([as_waiting(*asked) for asked in page], page.next))


@router.get("/{id}", **described(Fate))
async def follow_call(id: str, caller: Watcher, service: Served) -> Response:
    """A question, whether or not it still waits, and what became of it."""
    state = await _run_of(service, id, caller)
    fate = fate_of(state, id, caller)
    if fate.stage == "waiting":
        fate.attempt = await _attempt(service, state, id)
    if "approve" in fate.verdicts and is_own(service.agent, state.started):
        try:
            await service.check_approvable(state, id)
        except Exception as error:  # An approval would meet the same, as when the run's deps cannot be made.
            fate.verdicts = [each for each in fate.verdicts if each != "approve"]
            fate.barred = str(error) if isinstance(error, RunError) else "The run's tools cannot be made."
    return Json(fate)


@router.get("/{id}/origins", **described(Origins))
async def trace_call(id: str, caller: Watcher, service: Served) -> Response:
    """Where each of the call's values first appeared, in its run and those that it continues."""
    state = await _run_of(service, id, caller)
    runs = await with_earlier_runs(service.journal, state.events)
    return Json(await service.read(origins, state.questions[id], runs))


@router.get("/{id}/preview", **described(dict[str, Any] | None))
async def preview_call(id: str, caller: Watcher, service: Served) -> Response:
    """What the call would do, or null if that cannot be shown."""
    return await _previewed(service, id, caller, None)


@router.post("/{id}/preview", **described(dict[str, Any] | None, body=NewEdit))
async def preview_edit(id: str, request: Request, caller: Reviewer, service: Served) -> Response:
    """What the call would do with these arguments, or why they would be refused. Nothing is recorded."""
    return await _previewed(service, id, caller, (await read_body(request, NewEdit)).edit)


async def _previewed(service: Service, id: str, caller: Caller, edit: dict[str, Any] | None) -> Response:
    state = await _run_of(service, id, caller)
    if not is_own(service.agent, state.started):
        return Json(None)  # Another program's tool of that name may work on other files.
    attempt = await _attempt(service, state, id)
    wanted = previews.Request(id, caller.name, edit, attempt.key if attempt else "")
    return Json(await in_thread(previews.preview, service.agent, state, wanted))


async def _run_of(service: Service, question_id: str, caller: Caller) -> State:
    try:
        question = await service.read(service.journal.question, question_id)
    except RunError as error:
        raise HTTPException(404, str(error)) from None
    return await service.state(question.run_id, caller)


async def _attempt(service: Service, state: State, question_id: str) -> Attempt | None:
    if (question := state.questions[question_id]).reason != "unknown_outcome":
        return None
    runs = await with_earlier_runs(service.journal, state.events)
    events = [event for run in runs.values() for event in run]
    if question.holder:  # Its business key is held by an attempt in any run, which it names last.
        with suppress(RunError):
            events += await service.journal.read(question.holder.split(" ", 2)[-1])
    return attempt_in_doubt(question, state, events)
