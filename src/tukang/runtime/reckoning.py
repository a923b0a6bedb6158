"""Sets one call against what other runs hold: its business key, and its limits."""

import asyncio
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tukang.core.calls import CallState, fingerprint
from tukang.core.claims import Claim, Obstacles, Quota, Reservation, digest_of
from tukang.events import CallEnded
from tukang.policy import Policy
from tukang.runtime import workers
from tukang.runtime.checks import Cleared
from tukang.runtime.reconciling import Doubt
from tukang.runtime.reservations import over_limit, quotas_of, repeated
from tukang.runtime.session import Session


class Reckoning(Struct):
    doubt: Doubt
    """The attempt that is in doubt, if any is."""
    over_limit: CallEnded | None = None
    """The call's result, if it were to start now."""


def want(call: CallState, cleared: Cleared, policy: Policy) -> None:
    """Sets what the call must reserve. Raises a ToolError if a limit cannot be kept for its arguments."""
    tool, intent, context, claim = cleared.tool, cleared.facts.intent, cleared.context, None
    worker = workers.this_worker(cleared.timeout) if tool.once or tool.reconcile else ""
    has_its_answer = call.is_midway and not call.suspended
    if call.started and (call.waits_on == "children" or has_its_answer):  # It goes on with what it holds.
        cleared.facts.intent = replace(intent, worker=worker, reserved=call.started.reserved)
        return
    quotas = tuple(quotas_of(tool, policy, cleared.subject, context.principal))
    if tool.once:
        attempt = (context.run_id, call.call.id, call.attempts + 1)
        digests = fingerprint(tool.name, intent.arguments), digest_of(context.principal)
        claim = Claim(intent.once, *attempt, "running", *digests, intent.key, worker, tool.once_for)
    if claim or quotas:
        cleared.wanted = Reservation(intent.key, quotas, (), claim, None, intent.in_doubt and tool.repeatable)
    cleared.facts.intent = replace(intent, worker=worker, reserved=bool(cleared.wanted))


async def reckon(
    session: Session, call: CallState, cleared: Cleared, must_look: bool
) -> Reckoning | CallEnded | None:
    """Adds what others hold to the call's facts. None if it has waited, so that they may have changed."""
    facts, wanted = cleared.facts, cleared.wanted
    own = call.started.worker if call.started and call.may_have_happened else workers.STOPPED
    doubt = Doubt(session.run_id, session.state.memory.workers.get(facts.intent.key, own))
    if not wanted or not (must_look or call.attempts or facts.is_dry_run or facts.need_a_person(call)):
        return Reckoning(doubt)  # Most calls find the way clear, so they try it without looking.
    found = await _obstacles(session, wanted)
    if (first := found.claim) and first.state == "free":
        _go_under(cleared, wanted, first)
    elif first and wanted.claim:
        is_own = (first.run_id, first.call_id) == (session.run_id, call.call.id)
        if not is_own and await _has_changed(session, first, cleared):
            return None
        if first.arguments in (
            fingerprint(name, facts.intent.arguments) for name in cleared.tool.former_names
        ):
            wanted = replace(wanted, claim=replace(wanted.claim, arguments=first.arguments))
        assert wanted.claim
        is_settled = first.state == "done" or (first.state == "waiting" and not is_own)
        if is_settled or first.arguments != wanted.claim.arguments:
            return await repeated(session, call, facts.intent, wanted.claim, first)
        is_foreign = first.principal != wanted.claim.principal
        facts.is_repeatable &= not is_foreign  # A repeat under their key would be given their result.
        is_live = first.state == "running" and not is_own and await _is_live(session, first)
        worker = workers.without_deadline(first.worker) if is_live else first.worker
        doubt = Doubt(first.run_id, worker, first.holder, is_foreign)
        # The first attempt's outcome is unknown, so this call's is too.
        facts.intent, facts.holder = replace(facts.intent, in_doubt=True), first.holder
        _go_under(cleared, replace(wanted, is_same_effect=cleared.tool.repeatable), first)
    facts.over = tuple(quota.rule for quota, _ in found.full if quota.asks)
    refusals = (over_limit(call, facts.intent, quota, wait) for quota, wait in found.full if not quota.asks)
    return Reckoning(doubt, next(refusals, None))


def _go_under(cleared: Cleared, wanted: Reservation, first: Claim) -> None:
    """The call is to replace that claim, and has its idempotency key."""
    key = first.idempotency_key
    cleared.facts.intent = replace(cleared.facts.intent, key=key)
    cleared.context = replace(cleared.context, idempotency_key=key)
    claim = wanted.claim and replace(wanted.claim, idempotency_key=key)
    cleared.wanted = replace(wanted, idempotency_key=key, claim=claim, replaces=first)


async def _obstacles(session: Session, wanted: Reservation) -> Obstacles:
    """A dry run reserves nothing, so what it has rehearsed is counted here."""
    await session.log.commit()
    quotas = tuple(_less(wanted.quotas, [quota for each in session.rehearsed for quota in each.quotas]))
    found = await session.journal.obstacles(replace(wanted, quotas=quotas))
    for each in session.rehearsed:
        if each.claim and wanted.claim and each.claim.key == wanted.claim.key:
            return replace(found, claim=replace(each.claim, state="done"))
    return found


def _less(quotas: Sequence[Quota], taken: Sequence[Quota]) -> Iterator[Quota]:
    for quota in quotas:
        used = sum(1 if each.amount is None else each.amount for each in taken if each.bucket == quota.bucket)
        yield replace(quota, rate=replace(quota.rate, count=quota.rate.count - used)) if used else quota


async def _is_live(session: Session, first: Claim) -> bool:
    return not workers.has_died(first.worker) and await session.journal.has_owner(first.run_id)


async def _has_changed(session: Session, first: Claim, cleared: Cleared) -> bool:
    """Waits while the first call runs. If its claim has not changed by then, its outcome is unknown."""
    journal, pause = session.journal, 0.005
    # After a timeout, its own run waits for it to stop, and then reconciles.
    reconciling = 2 * cleared.timeout + cleared.tool.reconcile_after if cleared.tool.reconcile else 0
    while first.state == "running":
        is_late = time.time() > workers.deadline(first.worker) + reconciling + workers.GRACE_SECONDS
        is_lost = is_late or not await _is_live(session, first)
        if (await journal.obstacles(Reservation("", claim=first))).claim != first:
            return True
        if is_lost:
            break
        await asyncio.sleep(pause := min(pause * 1.5, 0.2))
    return False
