"""Reads from the terminal, and tells what a person types from what was pasted or typed ahead."""

import asyncio
import contextlib
import os
import select
import signal
import sys
import termios
import time
from collections.abc import Callable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from tukang.cli import terminal

_PASTE_GAP = 0.15
"""Seconds. What follows Enter sooner than this is more of the same paste."""
_PAUSE = 0.7
"""Seconds without a key before a question shows, so that neither a sentence nor a repeat runs into it."""


class _Interrupted(Exception):
    """Ctrl-C, which is only a key while a line is being edited."""


def read_prompt(history: History) -> str:
    with _editor(takes_paste=True, history=history) as editor:
        return editor.prompt(_plain("> "))


async def read_text(prompt: str) -> str:
    """Text that may be pasted, and so have many lines."""
    with _editor(takes_paste=True) as editor:
        return await _line(editor, prompt)


async def read_answer(show_question: Callable[[], None], prompt: str) -> str:
    """As `read_text`, less what was typed ahead, which was not meant for this question."""
    with _editor(takes_paste=True) as editor, editor.input.raw_mode():
        await _pose(editor, show_question)
        return await _line(editor, prompt)


async def read_choice(show_question: Callable[[], None], menu: str) -> str:
    """A line that was typed after the question showed. It is empty if anything else came."""
    with _editor(takes_paste=False) as editor, editor.input.raw_mode():  # Raw, to see half a line too.
        is_mid_line = await _pose(editor, show_question) not in (b"", b"\r", b"\n")
        shown = time.monotonic()
        line = await _line(editor, menu)
    ends_that_line = is_mid_line and time.monotonic() - shown < _PAUSE  # As the "y" of "today" would.
    return "" if ends_that_line or "\n" in line else line.strip()


async def _pose(editor: PromptSession[str], show_question: Callable[[], None]) -> bytes:
    clear_typeahead(editor.input)
    last = await _discard_until_pause()
    show_question()
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # A long question takes time to show.
    return last


async def _discard_until_pause() -> bytes:
    """Gives the last byte that it threw away."""
    last, quiet_since = b"", time.monotonic()
    while time.monotonic() - quiet_since < _PAUSE:
        await asyncio.sleep(0.02)
        while _has_input(0):
            if not (typed := os.read(sys.stdin.fileno(), 65_536)):
                raise EOFError
            last, quiet_since = typed[-1:], time.monotonic()
    return last


async def _line(editor: PromptSession[str], prompt: str) -> str:
    editor.interrupt_exception = _Interrupted
    try:
        return await editor.prompt_async(_plain(prompt), handle_sigint=False, set_exception_handler=False)
    except _Interrupted:
        os.kill(os.getpid(), signal.SIGINT)  # The main thread then cancels the run, and this wait with it.
        return await asyncio.Future[str]()


def _plain(prompt: str) -> StyleAndTextTuples:
    return [("ansidefault", prompt)]  # With no colour named, its last space would not be written.


@contextlib.contextmanager
def _editor(takes_paste: bool, history: History | None = None) -> Iterator[PromptSession[str]]:
    keys = KeyBindings()
    keys.add(Keys.ControlM)(_enter)
    keys.add(Keys.ControlJ)(_enter)
    keys.add(Keys.Tab)(lambda event: event.current_buffer.insert_text("\t"))
    if not takes_paste:
        keys.add(Keys.BracketedPaste)(lambda event: event.app.exit(result=""))
    screen = create_output(sys.stdout if sys.stdout.isatty() and not sys.stderr.isatty() else sys.stderr)
    screen.enable_cpr = False  # type: ignore[attr-defined]  # The terminal's reply would look like typing.
    with create_app_session(create_input(), screen):
        editor = PromptSession[str](key_bindings=keys, history=history, enable_suspend=True)
        terminal.editors.append(editor)
        try:
            yield editor
        finally:
            terminal.editors.remove(editor)


def _enter(event: KeyPressEvent) -> None:
    """Ends the input, unless more follows at once: not every terminal marks a paste."""
    following = event.app.key_processor.input_queue
    if not following:
        if not _has_input(_PASTE_GAP):
            event.current_buffer.validate_and_handle()
            return
        following.extend(event.app.input.read_keys())
    if not (event.data == "\r" and following and following[0].data == "\n"):
        event.current_buffer.insert_text("\n")


def _has_input(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])
