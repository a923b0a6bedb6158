"""The command that undoes a run's effects."""

import sys
from collections.abc import Collection, Sequence

from tukang.cli.journals import events_of
from tukang.cli.options import (
    AgentOptions,
    flag,
    journal_option,
    json_option,
    option,
    run_argument,
    with_agent_options,
)
from tukang.errors import RunError, UsageError
lazy from tukang.agent import Agent
lazy from tukang.cli import asking, building, terminal
lazy from tukang.cli.commands import running, working
lazy from tukang.core.decision import current_user
lazy from tukang.core.state import State
lazy from tukang.display import one_line, visible, visible_json
lazy from tukang.events import Steered
lazy from tukang.runners.advancing import subscribed
lazy from tukang.runtime.decisions import request_undo
lazy from tukang.runtime.scopes import Drivers
lazy from tukang.runtime.stream import RunStream
lazy from tukang.runtime.undoing import UndoStep, has_undoing_to_do
lazy from tukang.support.threads import wait_for

_PLAN = {
    "can": ("Will be undone", None),
    "cannot": ("Cannot be undone", "red"),
    "unknown": ("May have happened, so the undo stops here unless you --skip it", "yellow"),
    "undone": ("Already undone", "green"),
    "skipped": ("Skipped", "yellow"),
}


@run_argument
@flag("--yes", "Do not ask first.")
@option("--skip", "CALL", "The id of a call to leave as it is. Can be repeated.", multiple=True)
@option("--by", "NAME", "Who asks. Default: your user name.")
@with_agent_options
@journal_option
@json_option
def undo(
    run_id: str,
    yes: bool,
    skip: Sequence[str],
    by: str | None,
    options: AgentOptions,
    journal: str | None,
    json: bool,
) -> None:
    """Undo what a run changed, newest first.

    It first shows what can and cannot be undone. With --dry-run it does no more.
    """
    only_shows, options.dry_run = options.dry_run, False
    kept_in = building.journal_of(options, journal)
    state = State(events_of(kept_in, run_id))
    if state.undoing and state.standing in ("running", "ready", "paused"):  # That undo goes on as it began.
        skip = [*skip, *state.undoing.skip]
    request = Steered("undo", by or current_user(), tuple(sorted(set(skip))))
    building.restore(options, state.started)
    agent = building.build_unasked(options, kept_in, running.approver())
    has_work = wait_for(has_undoing_to_do(Drivers.reading(agent.setup, state), request))
    _show(steps := agent.undo_plan_sync(run_id), skip)
    if only_shows or not has_work:
        _leave(steps, skip, has_work, only_shows, json)
    _confirm(agent, run_id, steps, yes)
    if fleet := working.fleet_of(state.started, kept_in):
        wait_for(request_undo(agent.setup, run_id, request))
        running.end(wait_for(working.hand_over(fleet, kept_in, run_id, len(state.events))), kept_in, json)
    stream: RunStream = RunStream(lambda show: subscribed(agent, show).undo(run_id, by=request.by, skip=skip))
    running.follow_to_end(agent, run_id, stream, json)


def _show(steps: Sequence[UndoStep], skip: Collection[str]) -> None:
    for step in steps:
        words, colour = _PLAN["skipped" if step.call_id in skip and step.status != "undone" else step.status]
        arguments = one_line(visible_json(step.arguments))
        terminal.say(f"{words}: {step.tool} {arguments} ({visible(step.call_id)})", colour)


def _leave(
    steps: Sequence[UndoStep], skip: Collection[str], has_work: bool, only_shows: bool, json: bool
) -> None:
    if json:
        terminal.show_json({"steps": steps})
    terminal.say("Nothing was changed." if has_work else "There is nothing that can be undone.")
    sys.exit(not only_shows and {step.status for step in steps if step.call_id not in skip} == {"cannot"})


def _confirm(agent: Agent, run_id: str, steps: list[UndoStep], yes: bool) -> None:
    if agent.load_sync(run_id).status == "running":
        raise RunError("This run is still going on. Cancel it first, or wait until it stops.")
    if yes:
        return
    if not terminal.has_terminal():
        raise UsageError("There is no terminal to ask at. Give --yes to undo this.")
    if not wait_for(asking.agrees("Undo this? [y]es or [n]o? ")):
        raise RunError("Nothing was undone.")
    if agent.undo_plan_sync(run_id) != steps:
        raise RunError("The run has changed since that was shown, so nothing was undone. Try again.")
