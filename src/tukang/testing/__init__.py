"""Stand-ins for a model, for tests of your own agents and tools."""

from tukang.testing.script import ScriptedModel, ScriptError, call

__all__ = ["ScriptError", "ScriptedModel", "call"]
