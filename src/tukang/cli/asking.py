"""Asks the person at the terminal: for a decision, as an approver, or for input."""

from functools import partial

from tukang.cli import keyboard
from tukang.cli.inputs import checked_text, parse_edit
from tukang.cli.terminal import question_text, say
from tukang.core.decision import Decision, current_user
from tukang.display import visible
from tukang.errors import RunError, UsageError
from tukang.events import Pending
from tukang.journal import Journal
from tukang.runtime.decisions import decide
from tukang.runtime.written_input import value_of

_MENUS = {
    "approval": "[a]pprove, [d]eny, [e]dit, or decide [l]ater? ",
    "unknown_outcome": (
        "[c]onfirm that it happened, run it [a]gain, [d]o not run it again, or decide [l]ater? "
    ),
}
_WORDS = {"approval": ("approve", "yes", "edit"), "unknown_outcome": ("again", "confirm")}


async def ask_at_terminal(question: Pending) -> Decision | None:
    # Whole words only: by its first letter, "abort" would approve.
    words = (*_WORDS[question.reason], "deny", "no", "later")
    letters = {spelling: word[0] for word in words for spelling in (word, word[0])}
    heading = partial(say, f"\n{question_text(question)}", "yellow")
    while True:
        try:
            answer = await keyboard.read_choice(heading, _MENUS[question.reason])
            if letter := letters.get(answer.lower()):
                return await _decision(question, letter)
            heading = partial(say, "Type one of the letters. Nothing pasted or typed ahead counts.")
        except UsageError as error:
            heading = partial(say, visible(str(error)), "red")
        except EOFError:
            return None


async def ask_for_input(question: Pending, journal: Journal) -> bool:
    """Records the answer. False if it is left for later."""
    heading = partial(say, f"\n{question_text(question)}", "yellow")
    while True:
        try:
            text = await keyboard.read_answer(heading, "Your answer, or Enter to leave it for later: ")
            if not (text := checked_text(text.strip(), "The answer")):
                return False
            answer = Decision("answer", value=value_of(text, question))
            await decide(journal, question.run_id, {question.id: answer}, current_user())
        except UsageError as error:
            heading = partial(say, visible(str(error)), "red")
            continue
        except RunError as error:  # Somebody else was first, or the deadline was.
            say(visible(str(error)), "red")
        except EOFError:
            return False
        return True


async def agrees(question: str) -> bool:
    try:
        return (await keyboard.read_choice(lambda: None, question)).lower() in ("y", "yes")
    except EOFError:
        return False


async def _decision(question: Pending, letter: str) -> Decision | None:
    match letter:
        case "a" | "y":
            return Decision("approve", by=current_user())
        case "c":
            return Decision("confirm", by=current_user())
        case "d" | "n":
            reason = await keyboard.read_text("A reason for the model, if any: ")
            return Decision("deny", checked_text(reason.strip(), "The reason"), by=current_user())
        case "e":
            text = await keyboard.read_text('The arguments to change, as JSON, such as {"name": "value"}: ')
            return Decision("approve", edit=question.arguments | parse_edit(text), by=current_user())
    return None
