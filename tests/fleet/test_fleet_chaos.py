import json
import subprocess
import sys
from pathlib import Path

import pytest
from servers import find_program


@pytest.mark.timeout(200)
def test_runs_survive_killed_and_frozen_workers_and_a_database_restart():
    find_program("temporal"), find_program("postgres")
    script = Path(__file__).parents[2] / "benchmarks" / "fleet_chaos.py"
    options = ["--runs", "24", "--seconds", "6", "--takeover", "60"]  # A loaded machine proves no timing.
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert found["kills"] and found["restarts"] and found["done"]
    assert found["effects"] > found["done"]
