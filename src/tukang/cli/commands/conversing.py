"""The command that lists and reads conversations."""

import click

from tukang.cli.journals import existing_journal, place_of
from tukang.cli.options import json_option, limit_option, option, with_journal
from tukang.display import inert, one_line, visible
from tukang.errors import UsageError
lazy from tukang.cli import terminal
lazy from tukang.messages import Assistant, Message, User
lazy from tukang.runtime.reading import Conversation, read_conversation
lazy from tukang.support.threads import wait_for


@click.argument("name", required=False, help="The conversation to read.")
@option("--principal", "NAME", "List only this principal's.")
@limit_option(20)
@option("--before", "CURSOR", "Go on where the page before ended.")
@with_journal
@json_option
def conversations(
    name: str | None, principal: str | None, limit: int, before: str | None, journal: str | None, json: bool
) -> None:
    """List conversations, latest first, or read one."""
    opened = existing_journal(journal)
    if name and (principal or before):
        raise UsageError("--principal and --before are for the list, so they go with no NAME.")
    if name:
        (terminal.show_json if json else _show)(wait_for(read_conversation(opened, name)))
        return
    found = opened.conversations(limit, principal, before)
    if json:
        terminal.show_json(found)
    elif not found:
        terminal.say(f"There are no such conversations in {place_of(opened)}.")
    for each in [] if json else found:
        who = f"  [{one_line(each.principal)}]" if each.principal else ""
        waiting = f"  {each.waiting} waiting" if each.waiting else ""
        click.echo(f"{visible(each.id):17}  {terminal.clock(each.updated)}{who}{waiting}")
    terminal.show_next("before", found.next)


def _show(conversation: Conversation) -> None:
    for message in conversation.messages:
        for line in _lines(message):
            click.echo(line.replace("\n", "\n    "))  # So that no text passes for another speaker's.
    for question in conversation.pending:
        click.echo(f"\n{terminal.question_text(question)}\n  in run {visible(question.run_id)}")


def _lines(message: Message) -> list[str]:
    if isinstance(message, User):
        return [f"user: {inert(message.text)}"]
    if isinstance(message, Assistant):
        calls = [f"  → {one_line(call.name)} {one_line(call.arguments)}" for call in message.calls]
        return [f"model: {inert(message.text)}", *calls] if message.text else calls
    return [f"  ← {one_line(result.name)}: {one_line(result.content)}" for result in message.results]
