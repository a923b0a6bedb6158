"""The `Command` toolset: run programs from an allow-list, under bubblewrap."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tukang.errors import ToolError, UsageError
from tukang.support.argument_text import is_plain_text
from tukang.toolkit.sandbox.jail import PATH, Sandbox
from tukang.tools import Tool, ToolResult, tool

_MAX_ARGUMENTS = 1000
_MAX_BYTES = 100_000


class Command:
    """A tool that runs one of `programs`, with no shell, network or environment.

    Args:
        programs: Names of system programs, or absolute paths. The model calls each by its last part.
        folder: The one folder that the program sees, as its current folder.
        write: Let it change the folder.
        unconfined: Where bubblewrap cannot start, run without it, with all the rights of this process.
        timeout: Seconds for one call.
        memory_mb: The limit on each process's memory, and on each file that it writes.
        max_output: Bytes of output to keep.
    """

    def __init__(
        self,
        programs: Sequence[str],
        folder: str | os.PathLike[str] | None = None,
        write: bool = False,
        unconfined: bool = False,
        *,
        timeout: float = 30,
        memory_mb: int = 1024,
        max_output: int = 100_000,
    ) -> None:
        if isinstance(programs, str) or not programs:
            raise UsageError('programs is a list of at least one program, such as ["wc", "sort"].')
        self._sandbox = sandbox = Sandbox(folder, write, timeout, memory_mb, max_output, unconfined)
        self._programs = {Path(program).name: self._locate(program) for program in programs}
        if len(self._programs) < len(set(programs)):
            raise UsageError("Two of the programs have the same name.")
        about = (
            f"Run one of these programs and get its output: {', '.join(self._programs)}. Use it for nothing"
            f" else. There is no shell, so | > * and $ are plain text. {sandbox.about_files()}"
        )
        self.run_command = tool(
            self._run,
            name="run_command",
            description=about,
            resolve=self._resolve,
            computed=True,
            **sandbox.tool_options(),
        )

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers `run_command`."""
        return [self.run_command]

    async def _run(self, argv: list[str]) -> str | ToolResult:
        """Run a program.

        Args:
            argv: The program's name, then each argument as an item of its own.
        """
        self._check(argv)
        program = self._programs[argv[0]]
        status, printed = await self._sandbox.run([program, *argv[1:]], needs=self._needs(program))
        if status:
            return ToolResult(f"[Exit status {status}]\n{printed}", incomplete=True)
        return printed or "[Exit status 0, and no output.]"

    def _resolve(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self._check(arguments["argv"])
        self._sandbox.confined()
        return {}

    def _check(self, argv: list[str]) -> None:
        if not argv or argv[0] not in self._programs:
            raise ToolError(
                f"The first item of argv must be exactly one of: {', '.join(self._programs)}.",
                "Give each argument as an item of its own.",
            )
        if not is_plain_text(whole := " ".join(argv)):
            raise ToolError("An argument holds a NUL or half of a surrogate pair.")
        if len(argv) > _MAX_ARGUMENTS or len(whole.encode()) > _MAX_BYTES:
            raise ToolError(f"A command has at most {_MAX_ARGUMENTS:,} items and {_MAX_BYTES:,} bytes.")

    @staticmethod
    def _needs(program: str) -> list[str]:
        return [] if os.path.dirname(program) in PATH.split(":") else [program]

    def _locate(self, program: str) -> str:
        found = shutil.which(program, path=PATH)
        if not found or not os.path.isabs(found):
            raise UsageError(
                f"{program!r} is not a program in {PATH}. Install it, or give its absolute path."
            )
        root = self._sandbox.root
        steps = (Path(found), *Path(found).parents)
        if root and any(step.resolve().is_relative_to(root.path) for step in steps):
            raise UsageError(f"{program!r} is inside the folder, where it could be replaced.")
        return found
