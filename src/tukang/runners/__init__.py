"""How a service moves runs along, on this machine or on a fleet."""

from typing import Protocol

MANAGED = "tukang.managed"
"""The label of a run that a service or a fleet takes further, so that nobody need resume it by hand."""


class Runner(Protocol):
    async def start(self) -> None: ...

    async def wake(self, run_id: str, revive: bool = False, by: str | None = None) -> None:
        """Returns at once; the run then goes as far as it can.

        `revive` retries one that ended badly, and records that `by` asked for it.
        """

    async def cancel(self, run_id: str, by: str | None = None) -> None:
        """Records who asked, and returns once the run is cancelled."""

    async def stop(self) -> None: ...
