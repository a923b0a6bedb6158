import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from support import Deaf, eventually, outcomes, tukang

from tukang import Agent, JournalError, RunBusyError, UsageError, tool
from tukang.events import Notice, Started
from tukang.journal import PostgresJournal
from tukang.journal.base import Entry
from tukang.journal.sql import audit
from tukang.testing import ScriptedModel, call


@pytest.fixture
def url(postgres):
    return postgres.url(postgres.create_database())


@pytest.fixture(params=["postgres", "pgbouncer"])
def any_url(request):
    server = request.getfixturevalue(request.param)
    return server.url(server.create_database())


async def test_a_live_owner_keeps_its_run_and_one_that_was_replaced_is_fenced_off(any_url):
    first, second = PostgresJournal(any_url, lease=1), PostgresJournal(any_url)
    old = await first.open("r", Deaf())
    old.append(Entry(Started("go")))
    await old.commit()
    await asyncio.sleep(1.3)
    eventually(lambda: second.owned(["r"]))  # A renewal may be late.
    with pytest.raises(RunBusyError):
        await second.open("r", Deaf())
    token = first._tokens.pop("r")  # As if it were frozen: its lease is not renewed.
    eventually(lambda: audit.unfinished(second) == ["r"])
    new = await second.open("r", Deaf())
    first._tokens["r"] = token
    old.append(Entry(Notice("old")))
    with pytest.raises(RunBusyError, match="taken over"):
        await old.commit(durable=True)
    new.append(Entry(Notice("new")))
    await new.close()
    assert (await second.read("r"))[1:] == [Notice("new")]


@pytest.mark.parametrize("has_unsent", [True, False])
async def test_a_run_that_has_been_closed_has_no_owner_even_if_the_server_is_slow(url, has_unsent):
    journal = PostgresJournal(url)
    log = await journal.open("r", Deaf())
    log.append(Entry(Started("go")))
    if not has_unsent:
        await log.commit()
    change = journal._server.change
    journal._server.change = lambda *given, **options: time.sleep(0.2) or change(*given, **options)
    await log.close()
    assert journal.unfinished() == ["r"]


def test_no_side_effect_starts_while_the_server_is_down_and_the_run_goes_on_after(url, postgres):
    sent = []
    model = ScriptedModel(lambda _: postgres.stop() or call("send"), call("send"), "end")
    agent = Agent(model, [tool(lambda: sent.append(1), name="send")], journal=url)
    try:
        with pytest.raises(JournalError, match="cannot be used"):
            agent.run_sync("go", run_id="r")
    finally:
        postgres.start()
    assert sent == [] and agent.resume_sync("r").output == "end" and sent == [1]
    assert "done" in tukang("runs", "--journal", url).stdout


def test_a_limit_holds_across_journals_that_set_the_tables_up_together(any_url):
    def work(_):
        send = tool(lambda: 1, name="send", rate_limit="10/hour")
        model = ScriptedModel([call("send") for _ in range(6)], "end")
        return outcomes(Agent(model, [send], journal=any_url).run_sync("go"))

    with ThreadPoolExecutor(4) as pool:
        assert [each for run in pool.map(work, range(4)) for each in run].count("ok") == 10


def left_on_the_pool(pooler, database):
    """What another program finds on each of the pool's connections to the server."""
    query = """SELECT (SELECT array_agg(name) FROM pg_settings
            WHERE source = 'session' AND name != 'client_encoding'),
        (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM orders),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""
    with ExitStack() as held:  # Each stays in its transaction, and so has a connection to itself.
        neighbours = [held.enter_context(psycopg.connect(pooler.url(database))) for _ in range(pooler.size)]
        return [each.execute(query).fetchone() for each in neighbours]


async def test_runs_and_approvals_share_a_pooler_and_leave_nothing_on_it(pgbouncer):
    database, sent = pgbouncer.create_database(), []
    pgbouncer.execute("CREATE TABLE orders (id int)", database)

    @tool(risk="high")
    def send(to: str):
        sent.append(to)

    def step(request):
        return call("send", to=request.messages[0].text) if len(request.messages) == 1 else "end"

    asker, approver = (
        Agent(ScriptedModel(step, repeat=True), [send], journal=pgbouncer.url(database)) for _ in range(2)
    )
    names = [f"{number:02}" for number in range(24)]
    paused = await asyncio.gather(*map(asker.run, names))
    assert len(audit.pending(approver.setup.journal)) == len(names) and sent == []
    ended = await asyncio.gather(*(approver.resume(run.id, approve=[run.pending[0].id]) for run in paused))
    assert {run.output for run in ended} == {"end"} and sorted(sent) == names
    assert audit.verify(asker.setup.journal)[::2] == (len(names), [])
    assert left_on_the_pool(pgbouncer, database) == [(None, 0, 0, 0)] * pgbouncer.size


def test_a_newer_format_and_a_bad_login_are_named_without_the_password(url, postgres):
    PostgresJournal(url)
    postgres.execute("UPDATE tukang.journal SET format = 3", url.rpartition("/")[2])
    with pytest.raises(JournalError, match="Upgrade tukang"):
        PostgresJournal(url)
    with pytest.raises(JournalError, match='"nobody" does not exist') as raised:
        PostgresJournal(url.replace("postgres@", "nobody:hunter2@"))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["hunter@second", "hunter/second"])
def test_a_password_that_is_not_encoded_is_refused_and_not_shown(password):
    with pytest.raises(UsageError, match="Percent-encode") as raised:
        PostgresJournal(f"postgresql://user:{password}@127.0.0.1:1/runs")
    assert "hunter" not in str(raised.value) and "second" not in str(raised.value)
