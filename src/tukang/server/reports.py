"""The routes that read across runs: conversations, usage and the audit log."""

from collections.abc import Iterator
from itertools import batched
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct
from msgspec.structs import replace

from tukang.display import visible
from tukang.errors import JournalError
from tukang.events import Stored
from tukang.journal.call_rows import CallRow, as_csv
from tukang.journal.pages import ConversationSummary, Page
from tukang.journal.queries import Filter, Totals
from tukang.runtime.reading import Conversation
from tukang.server.auth import Anyone
from tukang.server.bodies import Json, described
from tukang.server.parameters import Auditor, Cursor, Labels, Limit, Moment, Served, Whose, unix

router = APIRouter(prefix="/api")
_BATCH = 200
"""Lines to a piece of an export, since each piece costs a trip to a thread."""


class Conversations(Struct):
    conversations: list[ConversationSummary]
    next: str | None


class Calls(Struct):
    calls: list[CallRow]
    next: str | None
    problem: str


class Altered(Struct):
    problem: str


@router.get("/conversations", **described(Conversations))
async def list_conversations(
    principal: Whose, service: Served, limit: Limit = 50, before: Cursor = None
) -> Response:
    """Those that went on last come first."""
    page = await service.read(service.journal.conversations, limit, principal, before)
    return Json(Conversations(page, page.next))


@router.get("/conversations/{id:path}", **described(Conversation))
async def show_conversation(id: str, caller: Anyone, service: Served) -> Response:
    return Json(await service.conversation(id, caller))


@router.get("/usage", **described(Totals))
async def total_usage(
    principal: Whose,
    service: Served,
    labels: Labels,
    conversation: str | None = None,
    since: Moment = None,
    until: Moment = None,
) -> Response:
    """How many runs were active in that time, and the tokens that they used in it."""
    wanted = Filter(None, principal, unix(since), unix(until), labels=labels, conversation=conversation)
    return Json(await service.read(service.journal.usage, wanted))


async def _audited(
    _: Auditor,
    labels: Labels,
    conversation: str | None = None,
    run: str | None = None,
    principal: str | None = None,
    tool: str | None = None,
    outcome: str | None = None,
    since: Moment = None,
    until: Moment = None,
) -> Filter:
    return Filter(run, principal, unix(since), unix(until), tool, (), outcome, labels, conversation)


Audited = Annotated[Filter, Depends(_audited)]


@router.get("/audit/calls", **described(Calls))
async def list_calls(wanted: Audited, service: Served, limit: Limit = 100, after: Cursor = None) -> Response:
    """One row for each call, oldest first. `problem` names the altered runs that this page left out."""
    page = await service.read(service.journal.call_page, wanted, limit, after)
    return Json(Calls(page, page.next, page.problem))


@router.get("/audit/calls.csv", **described(str, media="text/csv"))
async def export_calls(wanted: Audited, service: Served) -> Response:
    """All the rows that match. If any run was altered, the last row starts with INCOMPLETE."""
    lines = as_csv(service.journal.calls(wanted, None), [])
    return StreamingResponse(map("".join, batched(lines, _BATCH, strict=False)), media_type="text/csv")


@router.get("/audit/altered", **described(Altered))
async def find_altered(wanted: Audited, service: Served) -> Response:
    """Verifies every run that the filters take in. `problem` is empty if all are sound."""
    return Json(Altered(await service.read(service.journal.altered, wanted)))


@router.get("/audit", **described(Stored, media="application/x-ndjson"))
async def export_audit(
    wanted: Audited,
    service: Served,
    type: Annotated[list[str] | None, Query()] = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    after: Cursor = None,
) -> Response:
    """JSON Lines, run by run. If any run was altered, the last line is a `detail` that says so.

    If `limit` cuts the list, the header X-Tukang-Next has the cursor for `after`.
    """
    wanted = replace(wanted, types=type or ())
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


def _lines(events: Iterator[Stored]) -> Iterator[str]:
    batch: list[bytes] = []
    try:
        for event in events:
            batch.append(msgspec.json.encode(event))
            if len(batch) == _BATCH:
                yield _joined(batch)
                batch = []
    except JournalError as error:
        batch.append(msgspec.json.encode({"detail": str(error)}))
    yield _joined(batch)


def _joined(lines: list[bytes]) -> str:
    return "".join(f"{visible(line.decode())}\n" for line in lines)
