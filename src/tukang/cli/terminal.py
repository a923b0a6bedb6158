"""What a person sees of a run, and how they answer. Progress goes to standard error."""

import asyncio
import os
import sys

import click
import msgspec

from tukang.argument_text import parse_arguments
from tukang.cli.journals import command_line
from tukang.decision import Decision, current_user
from tukang.display import inert, one_line, visible, visible_json
from tukang.errors import ToolError
from tukang.events import (
    CallEnded,
    CallStarted,
    Compacted,
    Decided,
    Event,
    Finished,
    Notice,
    Pending,
    Replied,
    Started,
    Stored,
)

_COLOURS = {"ok": "green", "confirmed": "green", "dry_run": "cyan", "unknown": "yellow"}


def say(text: str, colour: str | None = None) -> None:
    click.secho(text, fg=None if os.environ.get("NO_COLOR") else colour, err=True)


def describe(event: Event) -> tuple[str, str | None] | None:
    """One line, and its colour, for an event that a person would want to follow."""
    match event:
        case Replied() if event.message.calls and event.message.text.strip():
            return one_line(event.message.text), None
        case CallStarted():
            return f"→ {event.tool} {one_line(visible_json(event.arguments))}", "cyan"
        case CallEnded():
            outcome = "" if event.outcome == "ok" else f" ({event.outcome.replace('_', ' ')})"
            arguments = f" {one_line(visible_json(event.arguments))}" if event.arguments else ""
            line = f"← {one_line(event.tool)}{arguments}{outcome}: {one_line(event.content)}"
            return line, _COLOURS.get(event.outcome, "red")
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
            return one_line(f"started{how}, on {event.model or 'a Toolbox'}: {event.prompt}", 400)
        case Replied():
            tokens = f"{event.usage.input_tokens} in, {event.usage.output_tokens} out, {event.seconds:.2f} s"
            calls = ", ".join(call.name for call in event.message.calls)
            return one_line(f"model ({tokens}): {event.message.text} {calls and f'calls {calls}'}", 400)
        case Pending():
            arguments = one_line(visible_json(event.arguments), 400)
            return (
                f"? {event.tool} {arguments} waits for {event.reason} as {event.id} [{visible(event.rule)}]"
            )
        case Finished():
            return one_line(f"{event.status} {event.error}", 400)
    line = (describe(event) or (event.type,))[0]
    if isinstance(event, CallEnded) and event.seconds:
        line += f" ({event.seconds:.3f} s)"
    return f"{line} [{one_line(rule)}]" if (rule := getattr(event, "rule", "")) else line


def show_json(value: object) -> None:
    click.echo(visible(msgspec.json.encode(value).decode()))


def show_progress(event: Event) -> None:
    if line := describe(event):
        say(*line)


def show_answer(text: str) -> None:
    click.echo(inert(text))


def question_text(question: Pending) -> str:
    """All of the arguments, never shortened: they are what the reviewer signs."""
    need = "needs approval" if question.reason == "approval" else "may or may not have taken effect"
    lines = [
        f"{question.id}  {question.tool} ({question.risk} risk) {need}",
        f"  why: {visible(question.rule)}",
    ]
    lines += [f"  {line}" for line in visible_json(question.arguments, indent=2).split("\n")]
    for name, value in question.resolved.items():
        if value not in (question.arguments.get(name), [question.arguments.get(name)]):
            lines.append(f"  {visible(name)} resolves to {visible_json(value)}")
    return "\n".join(lines)


def show_pause(questions: list[Pending], run_id: str, journal: object) -> None:
    for question in questions:
        say(question_text(question), "yellow")
        say(_how_to_decide(question, journal))
    say(f"Paused. Then: {command_line('resume', run_id, journal)}")


def _how_to_decide(question: Pending, journal: object) -> str:
    verbs = {"approve": "To run it", "deny": "To refuse"}
    if question.reason == "unknown_outcome":
        verbs = {"confirm": "It happened", "approve": "To run it again", "deny": "To go on without"}
    return "\n".join(f"  {text}: {command_line(verb, question.id, journal)}" for verb, text in verbs.items())


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


async def ask_at_terminal(question: Pending) -> Decision | None:
    say(f"\n{question_text(question)}", "yellow")
    if question.reason == "approval":
        menu = "[a]pprove, [d]eny, [e]dit, or decide [l]ater? "
    else:
        menu = "[c]onfirm that it happened, run it [a]gain, [d]o not run it again, or decide [l]ater? "
    # Whole words only: by its first letter, "abort" would approve.
    words = ("approve", "yes", "edit") if question.reason == "approval" else ("again", "confirm")
    letters = {spelling: word[0] for word in (*words, "deny", "no", "later") for spelling in (word, word[0])}
    try:
        while (letter := letters.get((await _read(menu)).lower())) != "l":
            if letter in ("a", "y", "c"):
                return Decision("confirm" if letter == "c" else "approve", by=current_user())
            if letter in ("d", "n"):
                return Decision("deny", await _read("A reason for the model, if any: "), by=current_user())
            if letter == "e" and (edit := await _read_edit()) is not None:
                return Decision("approve", edit=question.arguments | edit, by=current_user())
    except EOFError:
        say("")
    return None


async def _read_edit() -> dict[str, object] | None:
    try:
        return (
            parse_arguments(await _read('The arguments to change, as JSON, such as {"name": "value"}: '))
            or None
        )
    except ToolError as error:
        say(visible(error.message), "red")
        return None


async def _read(prompt: str) -> str:
    click.echo(prompt, nl=False, err=True)
    # Not input(): after Ctrl-C, a thread left waiting in it would take the next line.
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = os.read(sys.stdin.fileno(), 65_536)
    if not line:
        raise EOFError
    return line.decode(errors="replace").strip()
