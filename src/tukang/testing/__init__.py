"""Stand-ins for a model, for tests of your own agents and tools."""

from tukang.testing.replays import assert_replays
from tukang.testing.script import ScriptedModel, ScriptError, call
from tukang.testing.server import Response, ScriptedServer

__all__ = ["Response", "ScriptError", "ScriptedModel", "ScriptedServer", "assert_replays", "call"]
