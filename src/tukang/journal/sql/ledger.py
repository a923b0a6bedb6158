"""Business keys and limits, which hold across runs. Writers take turns, so each change here is atomic."""

import time
from decimal import Context, Decimal

from msgspec.structs import astuple

from tukang.core.claims import Claim, Obstacles, Quota, Reservation, Settlement, digest_of
from tukang.journal.sql.database import Connection

_EXACT = Context(prec=200)
_CLAIM = (
    "SELECT key, run_id, call_id, attempt, state, arguments, principal, idempotency_key, worker,"
    " lasts, expires FROM claims WHERE key = ?"
)


def obstacles(connection: Connection, wanted: Reservation) -> Obstacles:
    """Reads only."""
    now = time.time()
    claim = _claim(connection, wanted.claim.key, now) if wanted.claim else None
    full = []
    for quota in wanted.quotas:
        if quota.amount is None:
            if quota.rate.count < 1:
                full.append((quota, None))
                continue
            query = "SELECT expires FROM starts WHERE bucket = ? AND expires > ?"
            query += " ORDER BY expires DESC LIMIT 1 OFFSET ?"
            if oldest := connection.execute(query, (quota.bucket, now, int(quota.rate.count) - 1)).fetchone():
                full.append((quota, oldest[0] - now))
        elif _EXACT.add(_used(connection, quota, wanted, now), quota.amount) > quota.rate.count:
            full.append((quota, None))
    return Obstacles(claim, tuple(full))


def _claim(connection: Connection, key: str, now: float) -> Claim | None:
    row = connection.execute(_CLAIM, (key,)).fetchone()
    return Claim(*row) if row and (row[-1] is None or row[-1] > now) else None


def _used(connection: Connection, quota: Quota, wanted: Reservation, now: float) -> Decimal:
    """The running total, less what has left the window since it was written."""
    total = connection.execute("SELECT amount FROM totals WHERE bucket = ?", (quota.bucket,)).fetchone()
    query = "SELECT amount FROM amounts WHERE bucket = ? AND expires <= ?"
    spare = list(connection.execute(query, (quota.bucket, now)))
    if wanted.is_same_effect:
        query = "SELECT amount FROM amounts WHERE holder = ? AND bucket = ? AND expires > ?"
        spare += connection.execute(query, (wanted.idempotency_key, quota.bucket, now))
    used = Decimal(total[0] if total else 0)
    for (amount,) in spare:
        used = _EXACT.subtract(used, Decimal(amount))
    return used


def is_clear(connection: Connection, wanted: Reservation) -> bool:
    found = obstacles(connection, wanted)
    return found.claim == wanted.replaces and all(quota.rule in wanted.waived for quota, _ in found.full)


def reserve(connection: Connection, wanted: Reservation) -> None:
    now = time.time()
    if claim := wanted.claim:
        connection.execute(
            "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET"
            " run_id = excluded.run_id, call_id = excluded.call_id, attempt = excluded.attempt,"
            " state = excluded.state, arguments = excluded.arguments, principal = excluded.principal,"
            " idempotency_key = excluded.idempotency_key, worker = excluded.worker, lasts = excluded.lasts,"
            " expires = NULL, holder = excluded.holder",
            (*astuple(claim), claim.holder),
        )
    if wanted.is_same_effect:
        _give_back(connection, "holder = ?", wanted.idempotency_key)
    for quota in {quota.bucket: quota for quota in wanted.quotas}.values():
        expires = now + quota.rate.seconds
        if quota.amount is None:
            connection.execute("DELETE FROM starts WHERE bucket = ? AND expires <= ?", (quota.bucket, now))
            connection.execute("INSERT INTO starts VALUES (?, ?)", (quota.bucket, expires))
        else:
            _give_back(connection, "bucket = ? AND expires <= ?", quota.bucket, now)
            row = (quota.bucket, expires, str(quota.amount), wanted.idempotency_key)
            connection.execute("INSERT INTO amounts VALUES (?, ?, ?, ?)", row)
            _add(connection, quota.bucket, quota.amount)


def settle(connection: Connection, change: Settlement) -> None:
    if change.state is None:
        # If another attempt has the key by now, the amounts under it are that one's.
        if (not change.key or _free(connection, change)) and change.frees:
            _give_back(connection, "holder = ?", change.frees)
    elif change.state == "done":
        attempt, call_id, run_id = change.holder.split(" ", 2)
        # A call that only confirms another's attempt has nothing to undo, so that one can still free it.
        holder = change.holder if int(attempt) else None
        connection.execute(
            "UPDATE claims SET state = 'done', worker = '', expires = lasts + ?, run_id = ?, call_id = ?,"
            " attempt = ?, holder = coalesce(?, holder) WHERE key = ? AND state NOT IN ('done', 'free')",
            (time.time(), run_id, call_id, int(attempt), holder, change.key),
        )
    elif change.key:
        query = "UPDATE claims SET state = ?, worker = coalesce(?, worker) WHERE key = ? AND holder = ?"
        connection.execute(
            f"{query} AND state != 'done'", (change.state, change.worker, change.key, change.holder)
        )


def _free(connection: Connection, change: Settlement) -> bool:
    """The row stays only where the next call could not work out its idempotency key."""
    held, values = "key = ? AND holder = ?", (change.key, change.holder)
    if change.frees:  # A finding can arrive after the effect is confirmed. Only an undo frees that.
        held += " AND state != 'done'"
    query = f"DELETE FROM claims WHERE {held} AND (lasts IS NOT NULL OR idempotency_key = ?)"
    if connection.execute(query, (*values, "" if change.next_key else change.key)).rowcount:
        return True
    query = "UPDATE claims SET state = 'free', holder = '', idempotency_key = coalesce(?, idempotency_key)"
    return bool(connection.execute(f"{query} WHERE {held}", (change.next_key, *values)).rowcount)


def forget(connection: Connection, run_ids: set[str], principal: str | None) -> None:
    """Digests can be guessed at. A key in doubt keeps that of its arguments, by which it is settled."""
    person = principal and digest_of(principal)
    rows = connection.execute("SELECT key, run_id, principal FROM claims")
    for key in [key for key, run_id, owner in rows if run_id in run_ids or owner == person]:
        connection.execute(
            "UPDATE claims SET principal = '',"
            " arguments = CASE WHEN state IN ('done', 'free') THEN '' ELSE arguments END WHERE key = ?",
            (key,),
        )
    sweep(connection)


def sweep(connection: Connection) -> None:
    """Removes what has left its window."""
    now = time.time()
    connection.execute("DELETE FROM starts WHERE expires <= ?", (now,))
    connection.execute("DELETE FROM claims WHERE expires <= ?", (now,))
    _give_back(connection, "expires <= ?", now)


def _give_back(connection: Connection, condition: str, *values: object) -> None:
    freed: dict[str, Decimal] = {}
    query = f"DELETE FROM amounts WHERE {condition} RETURNING bucket, amount"
    for bucket, amount in list(connection.execute(query, values)):
        freed[bucket] = _EXACT.subtract(freed.get(bucket, Decimal(0)), Decimal(amount))
    for bucket, amount in freed.items():
        _add(connection, bucket, amount)


def _add(connection: Connection, bucket: str, amount: Decimal) -> None:
    """In Python, since SQLite has no exact decimals."""
    found = connection.execute("DELETE FROM totals WHERE bucket = ? RETURNING amount", (bucket,))
    if total := _EXACT.add(Decimal(next(iter(list(found)), (0,))[0]), amount):
        connection.execute("INSERT INTO totals VALUES (?, ?)", (bucket, str(total)))
