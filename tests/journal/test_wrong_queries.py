"""A wrong query is refused at once, before anything is read, sent or made."""

import pytest

from tukang import Agent
from tukang.errors import UsageError
from tukang.evals import evaluate_sync, export_run_sync
from tukang.journal import SQLiteJournal
from tukang.journal.queries import Filter
from tukang.suggesting import suggest
from tukang.testing import ScriptedModel


@pytest.mark.parametrize("listing", ["records", "calls"])
def test_a_wrong_filter_is_refused_before_an_export_begins(tmp_path, listing):
    with pytest.raises(UsageError, match="cannot be found by a label"):
        getattr(SQLiteJournal(tmp_path / "runs.db"), listing)(Filter(labels={"tukang.managed": "service"}))


@pytest.mark.parametrize(
    "read",
    [
        suggest,
        lambda path: evaluate_sync(Agent(ScriptedModel()), path),
        lambda path: export_run_sync(path, "r", path.with_suffix(".json")),
    ],
)
def test_a_mistyped_path_makes_no_journal(tmp_path, read):
    with pytest.raises(UsageError, match="no journal at"):
        read(tmp_path / "typo.db")
    assert not list(tmp_path.glob("typo*"))
