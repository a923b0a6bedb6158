import json
from decimal import Decimal

import pytest
from support import tukang

from tukang import Agent, ToolError, UsageError, tool
from tukang.events import CallEnded, Decided, Finished, Pending, Replied, Started
from tukang.journal.queries import Filter
from tukang.messages import Assistant, Call, Usage
from tukang.runtime.usage import usage_by
from tukang.testing import ScriptedModel, call

NOON, DAY = 1_800_014_400, 86_400


def asked(call_id, at, **more):
    return Pending(id=f"q{call_id}", call_id=call_id, tool="pay", reason="approval", at=at, **more)


def reply(model, at, *ids):
    calls = tuple(Call(each, "pay", "{}") for each in ids)
    return Replied(Assistant("", calls), Usage(1_000_000, 100_000), model=model, at=at)


HISTORY = [
    Started("Pay.", principal="ana", at=NOON),
    reply("openai:gpt-4o-mini", NOON, "1", "2", "3"),
    *(asked("1", NOON), asked("2", NOON, expires=NOON + 60), asked("3", NOON)),
    Decided("q1", "1", "pay", "approve", "bo", at=NOON + 600),
    CallEnded(call_id="1", tool="pay", outcome="unknown", content="", at=NOON + 700),
    CallEnded(call_id="2", tool="pay", outcome="denied", content="", at=NOON + 700),
    Finished("cancelled", at=NOON + 1_000),
    reply("nobody:nothing", NOON + DAY),
]


def test_cost_and_waiting_fall_on_their_day_and_model():
    first, second = usage_by("day", [HISTORY], Filter()).values()
    assert (first.cost, first.unpriced, second.cost, second.unpriced) == (Decimal("0.21"), 0, 0, 1)
    assert (first.calls, first.errors, first.waiting_calls, first.waited) == (2, 1, 3, 600 + 60 + 1_000)
    assert usage_by("model", [HISTORY], Filter()) == {"nobody:nothing": second, "openai:gpt-4o-mini": first}
    assert usage_by("principal", [HISTORY], Filter(since=NOON + DAY)) == {"ana": second}
    by_tool = usage_by("tool", [HISTORY], Filter())
    assert (by_tool[""].input_tokens, by_tool["pay"].input_tokens, by_tool["pay"].calls) == (2_000_000, 0, 2)
    with pytest.raises(UsageError, match="label:NAME"):
        usage_by("label", [], Filter())


def test_the_command_groups_by_label(tmp_path):
    @tool(risk="low")
    def look():
        raise ToolError("No.")

    for labels in ({"tenant": "acme"}, {"tenant": "acme"}, {}):
        agent = Agent(ScriptedModel(call("look"), "Done."), [look], journal=tmp_path / "runs.db")
        agent.run_sync("Look.", labels=labels)
    options = "usage", "--journal", tmp_path / "runs.db", "--by", "label:tenant"
    totals = json.loads(tukang(*options, "--json").stdout)
    assert [(used["runs"], used["calls"], used["errors"]) for used in totals.values()] == [
        (1, 1, 1),
        (2, 2, 2),
    ]
    rows = [line.split()[:2] for line in tukang(*options).stdout.splitlines()]
    assert rows == [["label:tenant", "runs"], ["(none)", "1"], ["acme", "2"]]
