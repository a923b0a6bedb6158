"""The memory journal's bound in bytes."""

import gc
import tracemalloc

import pytest

from tukang import Agent, UsageError, tool
from tukang.journal import MemoryJournal
from tukang.testing import ScriptedModel, call


def agent_with(journal, risk, size, effects=None):
    def work() -> str:
        """Gives a long text."""
        if effects is not None:
            effects.append(1)
        return "word " * (size // 5)

    def reply(request):
        return call("work") if len(request.messages) == 1 else "end"

    return Agent(ScriptedModel(reply, repeat=True, record=False), [tool(work, risk=risk)], journal=journal)


@pytest.mark.parametrize("risk", ["low", "medium"])
async def test_long_results_do_not_pile_up(risk):
    agent = agent_with(MemoryJournal(max_bytes=1_000_000), risk, 400_000)
    await agent.run("go")
    tracemalloc.start()
    try:
        for _ in range(25):
            await agent.run("go")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 400_000 < held < 4_000_000


async def test_open_runs_and_changes_outlast_the_bound():
    journal, effects = MemoryJournal(max_bytes=0), []
    reader, changer = agent_with(journal, "low", 100), agent_with(journal, "medium", 100, effects)
    paused = await agent_with(journal, "high", 100).run("go")
    submitted = await reader.submit("go")
    await changer.run("go", run_id="change")
    old, latest = await reader.run("go"), await reader.run("go")
    kept = [bool(await journal.read(run.id)) for run in (paused, submitted, old, latest)]
    assert kept == [True, True, False, True]
    await changer.run("go", run_id="change")
    assert effects == [1]


@pytest.mark.parametrize("bound", [-1, "1 MB", None, float("nan")])
def test_a_bound_that_is_no_size_is_refused(bound):
    with pytest.raises(UsageError, match="max_bytes"):
        MemoryJournal(max_bytes=bound)
