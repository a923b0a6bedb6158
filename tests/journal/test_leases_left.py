import signal
import subprocess
import sys
import time

import pytest
from support import Deaf

from tukang import Agent
from tukang.journal import PostgresJournal
from tukang.journal.sql import removing
from tukang.testing import ScriptedModel

DIES = """
import os, signal, sys
from tukang import Agent
from tukang.journal import PostgresJournal
from tukang.testing import ScriptedModel

class Dying(PostgresJournal):
    def release(self, run_id):
        os.kill(os.getpid(), signal.SIGKILL)

Agent(ScriptedModel("Hello."), journal=Dying(sys.argv[1])).run_sync("Hi", run_id="r", conversation="ana")
"""


@pytest.mark.parametrize("how", ["erase", "prune"])
async def test_a_dead_owners_leases_go_with_its_run_and_a_live_ones_stay(postgres, how):
    journal = PostgresJournal(url := postgres.url(database := postgres.create_database()))

    def leases():
        return {name for (name,) in postgres.execute("SELECT id FROM tukang.owners", database)}

    assert subprocess.run([sys.executable, "-c", DIES, url], timeout=60).returncode == -signal.SIGKILL
    assert leases() == {"r", "\tconversation ana"}
    seen = []

    def remove(_):
        if how == "erase":
            Agent(ScriptedModel(), journal=journal).erase_sync(conversation="ana")
        else:
            removing.prune(journal, time.time())
        seen.append(leases())
        return "Done."

    new = await journal.open("new", Deaf())
    await Agent(ScriptedModel(remove), journal=journal).run("Hi", run_id="live", conversation="budi")
    await new.close()
    assert seen == [{"new", "live", "\tconversation budi"}]
