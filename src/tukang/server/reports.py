"""The routes that read across runs: conversations, usage and the audit log."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct

from tukang.display import visible
from tukang.errors import JournalError
from tukang.events import Stored
from tukang.journal.pages import ConversationSummary, Page
from tukang.journal.queries import Filter, Totals
from tukang.runtime.reading import Conversation
from tukang.server.auth import Anyone
from tukang.server.bodies import Json, described
from tukang.server.parameters import Auditor, Cursor, Labels, Limit, Moment, Served, Whose

router = APIRouter(prefix="/api")


class Conversations(Struct):
    conversations: list[ConversationSummary]
    next: str | None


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
    wanted = Filter(None, principal, _unix(since), _unix(until), labels=labels, conversation=conversation)
    return Json(await service.read(service.journal.usage, wanted))


@router.get("/audit", **described(Stored, media="application/x-ndjson"))
async def export_audit(
    _: Auditor,
    service: Served,
    labels: Labels,
    conversation: str | None = None,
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
    wanted = Filter(
        run, principal, _unix(since), _unix(until), tool, type or (), outcome, labels, conversation
    )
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
