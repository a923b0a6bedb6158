"""The `Code` toolset: run Python on Monty, or on CPython under bubblewrap."""

import ast
import asyncio
import builtins
import os
import re
import site
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy import pydantic_monty as monty

from tukang.errors import MissingExtraError, ToolError
from tukang.support.argument_text import is_plain_text
from tukang.support.options import check_switches
from tukang.support.threads import in_thread
from tukang.toolkit.sandbox.jail import MOUNT, SYSTEM, Printed, Sandbox
from tukang.tools import Preview, Tool, tool

_MAX_CODE = 100_000
_CORRECT = "Correct the code."
_ABOUT = (
    "Run Python and get what it prints. Use it to compute or to process data, not to look things up."
    " It has no network, and keeps no variables between calls."
)
SUBSET = (
    " Import only: base64 bisect collections copy csv dataclasses datetime decimal functools hashlib"
    " itertools json math pathlib random re statistics time. No yield, del, property, staticmethod,"
    " classmethod, Exception subclasses or endless generators."
)


class Code:
    """A tool that runs Python, with no network or environment.

    Args:
        folder: The one folder that the code sees, as its current folder.
        write: Let it change the folder.
        cpython: Run this interpreter and its packages under bubblewrap, in place of Monty's subset.
        timeout: Seconds for one call.
        memory_mb: The limit on memory, and on what is written to a file.
        max_output: Bytes of output to keep.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        write: bool = False,
        cpython: bool = False,
        *,
        timeout: float = 30,
        memory_mb: int = 512,
        max_output: int = 100_000,
    ) -> None:
        check_switches(cpython=cpython)
        if not cpython and not find_spec("pydantic_monty"):
            raise MissingExtraError("Code", "code")
        self._cpython = cpython
        self._sandbox = sandbox = Sandbox(folder, write, timeout, memory_mb, max_output)
        about = f"{_ABOUT} {sandbox.about_files()}{'' if cpython else SUBSET}"
        self.execute_code = tool(
            self._execute,
            name="execute_code",
            description=about,
            resolve=self._resolve,
            computed=True,
            preview=preview_code,
            **sandbox.tool_options(),
        )

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers `execute_code`."""
        return [self.execute_code]

    async def _execute(self, code: str) -> str:
        """Run Python.

        Args:
            code: A whole Python program that prints its result.
        """
        check_code(code)
        run = self._on_cpython if self._cpython else self._on_monty
        return await run(printing_last_value(code)) or "[The code ran and printed nothing. Use print().]"

    def _resolve(self, arguments: dict[str, Any]) -> dict[str, Any]:
        check_code(arguments["code"])
        if self._cpython:
            self._sandbox.confined()
        return {}

    async def _on_cpython(self, code: str) -> str:
        prefixes = sorted({sys.base_prefix, sys.prefix} - {"/usr", "/usr/local"})
        needs = [f"{prefix}/{part}" for prefix in prefixes for part in ("bin", "lib", "lib64", "pyvenv.cfg")]
        path_files = await in_thread(_path_files_within, [*SYSTEM, *needs])
        argv = [sys.executable, "-IBu", "-"]
        status, printed = await self._sandbox.run(argv, code.encode(), needs, path_files)
        if not status:
            return printed
        message = f"The code failed with exit status {status}."
        if _has_syntax_error(code):
            raise ToolError(f"{message}\n{printed}", _CORRECT)
        raise self._sandbox.failed(message, printed, _CORRECT)

    async def _on_monty(self, code: str) -> str:
        sandbox, printed = self._sandbox, Printed(self._sandbox.max_output)
        async with AsyncExitStack() as stack:
            try:
                session, mount = await self._start_monty(stack)
                await session.feed_run(rebinding(code), mount=mount)
            except (monty.MontyError, OSError, RuntimeError, TypeError, ValueError) as error:
                raise ToolError(f"Not run. The interpreter could not start: {error}") from None
            try:
                async with asyncio.timeout(sandbox.timeout):
                    await session.feed_run(
                        code, mount=mount, print_callback=lambda _, text: printed.add(text.encode())
                    )
            except TimeoutError:
                raise sandbox.timed_out(printed) from None
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                cause = f"{printed}{error.display()[: sandbox.max_output]}"
                if _has_syntax_error(code):
                    raise ToolError(f"The code failed.\n{cause}", _CORRECT) from None
                raise sandbox.failed("The code failed.", cause, _CORRECT) from None
            except monty.MontyError as error:
                raise sandbox.failed(f"The interpreter stopped: {error}.", printed, _CORRECT) from None
        return str(printed)

    async def _start_monty(
        self, stack: AsyncExitStack
    ) -> tuple[monty.AsyncMontySession, monty.MountDir | None]:
        sandbox, mount = self._sandbox, None
        if sandbox.root:
            await in_thread(sandbox.require_nothing_to_hide)
            mount = monty.MountDir(
                host_path=sandbox.root.path,
                virtual_path=MOUNT,
                mode="read-write" if sandbox.write else "read-only",
                write_bytes_limit=sandbox.memory,
            )
            stack.enter_context(mount)
        # A worker for each call: it costs milliseconds, and belongs to no event loop afterwards.
        pool = await stack.enter_async_context(monty.AsyncMonty(min_processes=0, max_processes=1))
        limits: monty.ResourceLimits = {
            "max_memory": sandbox.memory,
            "max_feed_duration_secs": sandbox.timeout + 1,  # holds even if this process is killed
            "max_suspensions": 1_000_000,  # each file operation is one
        }
        return await stack.enter_async_context(pool.checkout(limits=limits)), mount


def _path_files_within(mounts: Sequence[str]) -> dict[str, bytes]:
    """This Python's .pth files, without the folders that the sandbox lacks and that Python would warn of.

    Those are not mounted: an editable install can name a whole project, with its secrets.
    """

    def is_there(path: Path) -> bool:
        forms = (Path(os.path.normpath(path)), path.resolve())
        return path.exists() and all(any(map(form.is_relative_to, mounts)) for form in forms)

    files = {}
    for folder in map(Path, site.getsitepackages()):
        for file in filter(is_there, folder.glob("*.pth")):
            with suppress(OSError):  # Python skips a file that it cannot read
                lines = [line.strip() for line in file.read_text("utf-8-sig", "replace").splitlines()]
                paths = [line for line in lines if not re.match(r"#|import[ \t]|$", line)]
                if (kept := [path for path in paths if is_there(folder / path)]) != paths:
                    files[str(file.resolve())] = "\n".join(kept).encode()
    return files


def _has_syntax_error(code: str) -> bool:
    """If so, none of it ran."""
    try:
        with suppress(RecursionError, MemoryError):
            ast.parse(code)
    except SyntaxError:
        return True
    return False


def check_code(code: str) -> None:
    if len(code) > _MAX_CODE or not is_plain_text(code):
        raise ToolError(
            f"Code has at most {_MAX_CODE:,} characters, with no NUL or half of a surrogate pair."
        )


def preview_code(arguments: dict[str, Any]) -> Preview:
    return Preview(arguments["code"], "code", {"Language": "Python"})


def rebinding(code: str) -> str:
    """To run first: in `[id for id in ids]`, Monty 1.7 reads the built-in, unless a global has that name."""
    names = set(re.findall(r"\b[a-z]+\b", code)).intersection(dir(builtins)) - {"super"}
    return "".join(f"try:\n    {name} = {name}\nexcept NameError:\n    pass\n" for name in sorted(names))


def printing_last_value(code: str) -> str:
    """The code, printing a final expression as a notebook would. No value then leaves the sandbox."""
    with suppress(SyntaxError, RecursionError, MemoryError):  # The interpreter reports these.
        body = ast.parse(code).body
        if body and isinstance(last := body[-1], ast.Expr):
            source = code.encode()
            at = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
            return f"{source[:at].decode()}_ = {source[at:].decode()}\nif _ is not None: print(_)\n"
    return f"{code}\nNone\n"
