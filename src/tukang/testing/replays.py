"""A recorded run as a test."""

from typing import Unpack

from tukang.support.options import refuse_unknown
from tukang.support.threads import wait_for
lazy from tukang.agent import Agent
lazy from tukang.evals.evaluating import Comparer, TrialOptions
lazy from tukang.evals.recordings import File, read_recording
lazy from tukang.evals.results import Comparison


def assert_replays(agent: Agent, path: File, **options: Unpack[TrialOptions]) -> Comparison:
    """Fails unless the agent makes the calls of the exported run. No tool runs."""
    __tracebackhide__ = True
    refuse_unknown(options, TrialOptions)
    found = wait_for(Comparer(agent, options).compare(read_recording(path)))
    if found.verdict != "same":
        raise AssertionError(str(found))
    return found
