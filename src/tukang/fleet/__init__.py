"""Runs on many machines. Temporal hands them out, and the journal holds their state."""

from tukang.errors import MissingExtraError

try:
    from tukang.fleet.runner import FleetError, TemporalRunner
except ModuleNotFoundError:
    raise MissingExtraError("A fleet", "fleet") from None

__all__ = ["FleetError", "TemporalRunner"]
