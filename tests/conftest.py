import gc
import os
import time

import pytest
from hypothesis import HealthCheck, settings
from node import node_folder  # noqa: F401
from servers import mariadb, pgbouncer, postgres  # noqa: F401

from tukang.journal import MemoryJournal, PostgresJournal, SQLiteJournal

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or each full collection walks every imported library, and stalls a test for longer than its timeout."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or journal, so none can reach a real provider."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith("TUKANG_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def skip_time(monkeypatch):
    """Puts the wall clock forward, so that a window can be too long to pass by itself on a busy machine."""

    def skip(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return skip


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def journal(request, tmp_path):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        return PostgresJournal(server.url(server.create_database()))
    return MemoryJournal() if request.param == "memory" else SQLiteJournal(tmp_path / "runs.db")
