"""A model as a source of calls: ask it, hand its calls to the driver, and go on to an answer."""

from msgspec.structs import replace

from tukang.core.steps import next_step
from tukang.errors import RunError
from tukang.events import Finished
from tukang.runtime.conversations import hear
from tukang.runtime.driver import Driver
from tukang.runtime.speaking import Speaker
from tukang.tools.answers import AnswerType
lazy from tukang.runtime.early import EarlyCalls


class Loop:
    """For the run's own dialogue or, with a `thread`, that of the sub-agent under that call."""

    def __init__(self, first: Driver, thread: str, answer: AnswerType | None) -> None:
        self._first, self._session, self._thread = first, first.session, thread
        self._dialogue = first.session.state.dialogues.get(thread, first.session.state.dialogue)
        self._check = answer.objection if answer else None
        self._speaker = Speaker(first, thread, ())
        self._has_heard = bool(thread)

    async def advance(self) -> Finished | None:
        """None if calls wait, or the run is being stopped."""
        session, dialogue = self._session, self._dialogue
        while not (session.is_stopping or session.state.undoing):
            if dialogue.step:
                if (agent := dialogue.step[0].terms.agent) != self._speaker.agent:
                    self._speaker = Speaker(
                        await self._first.handed_to(agent, self._thread), self._thread, agent
                    )
                await self._speaker.driver.settle(dialogue.step)
                if dialogue.step:
                    return None
                continue
            if not self._has_heard or dialogue.is_detached:
                self._has_heard = True
                await hear(session)
            if dialogue.handing_to or dialogue.agent != self._speaker.agent or self._lacks_briefing():
                await self._brief()
            setup = self._speaker.driver.setup
            step = next_step(dialogue, setup.limits, setup.max_steps, self._check, self._speaker.used_up())
            if isinstance(step, Finished):
                return step
            if step is not None:
                session.record(replace(step, parent=self._thread))
            elif not (session.streams and setup.early_calls):
                await self._speaker.speak()
            elif not await self._step_with_early_calls():
                return None
        return None

    async def _step_with_early_calls(self) -> bool:
        """A reply and its calls. False if some of them stay open."""
        session, dialogue, driver = self._session, self._dialogue, self._speaker.driver
        try:
            async with EarlyCalls(driver, dialogue, self._thread) as driver.early:
                await self._speaker.speak()
                driver.early.close()
                if dialogue.step and not (session.is_stopping or session.state.undoing):
                    await driver.settle(dialogue.step)
        finally:
            driver.early = None
        return not dialogue.step

    def _lacks_briefing(self) -> bool:
        """The start of the run has all that an agent with fixed instructions and tools needs."""
        setup, dialogue = self._speaker.driver.setup, self._dialogue
        is_plain = not (self._thread or dialogue.agent or setup.choosers or callable(setup.instructions))
        return not (dialogue.is_briefed or is_plain)

    async def _brief(self) -> None:
        """Follows the hand-offs as far as they still lead. One back to an earlier agent shortens the way."""
        dialogue, drivers, path = self._dialogue, [self._first], list[str]()
        for name in (*dialogue.agent, *filter(None, [dialogue.handing_to])):
            try:
                driver = await drivers[-1].handed_to([name], self._thread)
            except RunError:
                break
            known = [each.setup.origin for each in drivers]
            drivers, path = [*drivers, driver], [*path, name]
            if driver.setup.origin in known:
                del drivers[(kept := known.index(driver.setup.origin)) + 1 :], path[kept:]
        self._speaker = Speaker(drivers[-1], self._thread, tuple(path))
        if dialogue.handing_to or tuple(path) != dialogue.agent or not dialogue.is_briefed:
            self._session.record(await self._speaker.briefing())
