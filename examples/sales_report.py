"""Queries a database, works out the totals, and emails a report. Start it with `make sales-report`.

The `tukang` command adds the journal, which gives the audit trail and resuming, and `--dry-run`.
"""

import os

from tukang import Agent, Policy, ask, limit
from tukang.toolkit import Database, Email, calculate

agent = Agent(
    os.environ.get("TUKANG_MODEL") or "local",
    tools=[
        Database(os.environ["DATABASE_URL"]),
        calculate,
        Email(os.environ["SMTP_URL"], sender="reports@acme.test", allowed_recipients=["@acme.test"]),
    ],
    instructions=(
        "The database has the table sales(month, region, product, revenue). "
        "Report only figures that a tool returned. "
        "If a step fails, correct it, or say plainly what was done and what was not."
    ),
    policy=Policy(ask("send_email"), limit("send_email", "3/hour")),
    max_steps=8,
)
