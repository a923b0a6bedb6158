"""What a person sees of a run. Progress goes to standard error."""

import os
import sys
import time
from typing import Any

import click
import msgspec

from tukang.cli.journals import command_line, next_page
from tukang.display import one_line, visible, visible_json
from tukang.events import (
    Briefed,
    CallEnded,
    CallStarted,
    Compacted,
    Decided,
    Delegated,
    Erased,
    Event,
    Finished,
    Heard,
    Joined,
    Kept,
    Notice,
    Pending,
    Recalled,
    Replied,
    Requested,
    Resumed,
    Started,
    Steered,
    Stored,
    Suspended,
)
from tukang.runtime.run import Run
lazy from tukang.runtime.written_input import wanted

_COLOURS = {
    **dict.fromkeys(("ok", "confirmed"), "green"),
    **dict.fromkeys(("duplicate", "dry_run"), "cyan"),
    **dict.fromkeys(("unknown", "waiting"), "yellow"),
}
_NEEDS = {
    "approval": "needs approval",
    "unknown_outcome": "may or may not have taken effect",
    "input": "needs an answer",
}
_VERBS = {
    "approval": {"approve": "To run it", "deny": "To refuse"},
    "unknown_outcome": {"confirm": "It happened", "approve": "To run it again", "deny": "To go on without"},
    "input": {"answer": "To answer", "deny": "To go on without"},
}
_RECEIPT = {
    "done": ("Done", "green"),
    "incomplete": ("Ran, but fell short", "yellow"),
    "failed": ("Failed", "red"),
    "refused": ("Refused", "red"),
    "unknown": ("May have happened", "yellow"),
    "waiting": ("Waiting", "yellow"),
    "dry_run": ("Only rehearsed", "cyan"),
    "duplicate": ("Done before, so not again", "cyan"),
    "undone": ("Undone", "cyan"),
}


def say(text: str, colour: str | None = None) -> None:
    click.secho(text, fg=None if os.environ.get("NO_COLOR") else colour, err=True)


def clock(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def describe(event: Event) -> tuple[str, str | None] | None:
    """One line, and its colour, for an event that a person would want to follow."""
    match event:
        case Replied() if event.message.calls and event.message.text.strip():
            return one_line(event.message.text), None
        case CallStarted():
            return f"→ {event.tool} {one_line(visible_json(event.arguments))}", "cyan"
        case CallEnded(outcome="waiting"):
            return f"← {one_line(event.tool)}: the same call of an earlier turn still waits", "yellow"
        case CallEnded():
            outcome = "" if event.outcome == "ok" else f" ({event.outcome.replace('_', ' ')})"
            arguments = f" {one_line(visible_json(event.arguments))}" if event.arguments else ""
            line = f"← {one_line(event.tool)}{arguments}{outcome}: {one_line(event.content)}"
            return line, _COLOURS.get(event.outcome, "red")
        case Decided() if event.finding:
            found = "happened" if event.verdict == "confirm" else "did not happen"
            return one_line(f"{event.tool}: {event.by} found that it {found}. {event.reason}", 400), None
        case Decided(verdict="answer"):
            return one_line(f"{event.tool}: answered by {event.by}: {event.written}", 400), None
        case Briefed() if event.agent:
            return one_line(f"! {event.agent[-1]} has the conversation."), None
        case Decided():
            edit = "" if event.edit is None else f", edited to {visible_json(event.edit)}"
            return one_line(f"{event.tool}: {event.verdict} by {event.by}{edit} {event.reason}", 400), None
        case Compacted():
            return "! Older parts of the conversation were shortened, to fit the context.", "yellow"
        case Notice():
            return f"! {f'Tools are off: {event.limit}' if event.limit else event.text}", "yellow"
    return None


def recount(event: Stored) -> str:
    """An event as a line of a timeline, with the detail that an audit needs."""
    match event:
        case Started():
            how = (f" for {event.principal}" if event.principal else "") + " as a dry run" * event.dry_run
            how += " with an untrusted prompt" * bool(event.tainted_by)
            if event.source == "client":
                return one_line(f"started{how}, by a Toolbox or an MCP client", 400)
            how += f" in conversation {event.conversation}" * bool(event.conversation)
            return one_line(f"started{how}, on {event.model}: {event.prompt}", 400)
        case Replied():
            tokens = f"{event.usage.input_tokens} in, {event.usage.output_tokens} out, {event.seconds:.2f} s"
            calls = ", ".join(call.name for call in event.message.calls)
            return one_line(f"model ({tokens}): {event.message.text} {calls and f'calls {calls}'}", 400)
        case Pending(reason="input"):
            return one_line(f"? {event.tool} waits for input as {event.id}: {event.text}", 400)
        case Pending():
            arguments = one_line(visible_json(event.arguments), 400)
            return (
                f"? {event.tool} {arguments} waits for {event.reason} as {event.id} [{visible(event.rule)}]"
            )
        case Requested():
            return one_line(f"{event.origin}: calls {', '.join(call.name for call in event.calls)}", 400)
    line = _turn(event) or _dialogue(event) or (describe(event) or (event.type,))[0]
    if isinstance(event, CallEnded) and event.seconds:
        line += f" ({event.seconds:.3f} s)"
    return f"{line} [{one_line(rule)}]" if (rule := getattr(event, "rule", "")) else line


def _turn(event: Stored) -> str | None:
    """What happened to the run, apart from its calls and replies."""
    match event:
        case Resumed():
            how = f" by {event.by}" * bool(event.by) + f", on {event.model}" * bool(event.model)
            asked = ", ".join(f"{name}: {value}" for name, value in event.asked.items())
            return one_line(f"resumed{how}" + f" ({asked})" * bool(asked), 400)
        case Steered():
            return one_line(
                f"{event.by} asks to {event.action}"
                + f", but not {', '.join(event.skip)}" * bool(event.skip),
                400,
            )
        case Kept():
            return f"{event.tool} kept {len(event.text):,} characters, to reconcile or undo by"
        case Recalled():
            return "recalled what the conversation knows of taint, denials and unknown outcomes"
        case Suspended():
            return one_line(f"{event.tool} waits on {event.on} {event.problem}", 400)
        case Erased():
            return one_line(f"erased by {event.by}")
        case Finished():
            return one_line(event.status + f" by {event.by}" * bool(event.by) + f" {event.error}", 400)
    return None


def _dialogue(event: Stored) -> str | None:
    """What a model was given to go on from."""
    match event:
        case Joined():
            return one_line(f"its turn came, after run {event.after}" if event.after else "its turn came")
        case Heard():
            return one_line(f"the model is told of earlier calls: {event.text or 'nothing new'}", 400)
        case Delegated():
            return one_line(f"given the task: {event.prompt}", 400)
        case Briefed():
            who = f"handed over by {' > '.join(event.agent)}" if event.agent else "briefed"
            tools = f", with {', '.join(event.tools)}" * bool(event.tools)
            return one_line(f"{who}, on {event.model}{tools}: {event.instructions or 'no instructions'}", 400)
    return None


def show_json(value: object) -> None:
    click.echo(visible(msgspec.json.encode(value).decode()))


def show_next(cursor_option: str, cursor: str | None, **settled: object) -> None:
    if cursor:
        say(visible(f"There are more: {next_page(cursor_option, cursor, **settled)}"))


def show_progress(event: Event, margin: str) -> None:
    if line := describe(event):
        say(margin + line[0], line[1])


def show_receipt(run: Run[Any]) -> None:
    """From the journal, since an answer may claim what was never done."""
    for effect in (effects := run.effects):
        words, colour = _RECEIPT[effect.status]
        again = f" (started {effect.attempts} times)" * (effect.attempts > 1)
        say(f"{words}: {one_line(effect.tool)} {one_line(visible_json(effect.arguments))}{again}", colour)
    could_have = isinstance(first := run.events[0], Started) and first.can_change
    if (could_have or effects) and not any(
        effect.status in ("done", "incomplete", "unknown") for effect in effects
    ):
        say("Nothing was changed.", "yellow")


def question_text(question: Pending) -> str:
    """All of the arguments, never shortened: they are what the reviewer signs."""
    path, need = visible(" > ".join((*question.path, question.tool))), _NEEDS[question.reason]
    if question.reason == "input":
        return "\n".join([f"{question.id}  {path} {need}", *_input_lines(question)])
    lines = [f"{question.id}  {path} ({question.risk} risk) {need}", f"  why: {visible(question.rule)}"]
    lines += [f"  {line}" for line in visible_json(question.arguments, indent=2).split("\n")]
    for name, value in question.resolved.items():
        if value not in (question.arguments.get(name), [question.arguments.get(name)]):
            lines.append(f"  {visible(name)} resolves to {visible_json(value)}")
    if question.problem:
        lines.append(f"  The edit was refused: {visible(question.problem)}")
    return "\n".join(lines)


def _input_lines(question: Pending) -> list[str]:
    """The text may be a model's, so it is quoted, and cannot pass for a line of ours."""
    lines = [f"  asks: {visible_json(question.text)}"] * bool(question.text)
    if question.arguments and question.text not in question.arguments.values():
        lines.append(f"  for: {visible_json(question.arguments)}")
    lines.append(f"  wants: {wanted(question)}")
    if question.tainted_by:
        lines.append(f"  The model had read untrusted text from {visible(question.tainted_by)}.")
    return [*lines, f"  until: {clock(question.expires)}"] if question.expires else lines


def show_pause(questions: list[Pending], run_id: str, journal: object, then: str | None = None) -> None:
    for question in questions:
        say(question_text(question), "yellow")
        say(_how_to_decide(question, journal))
    say(then or f"Paused. Then: {command_line('resume', run_id, journal)}")


def _how_to_decide(question: Pending, journal: object) -> str:
    return "\n".join(
        f"  {text}: {command_line(verb, question.id, journal)}{' VALUE' * (verb == 'answer')}"
        for verb, text in _VERBS[question.reason].items()
    )


editors: list[object] = []
"""Those that are open. The last line is theirs, so nothing may draw over it."""


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
