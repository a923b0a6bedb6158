"""The built-in tools. Each is imported when it is first named, so you load only those you use."""

from typing import TYPE_CHECKING

from tukang.lazy import exports

__all__ = ["Code", "Command", "Database", "Email", "Files", "Weather", "Web", "calculate", "summarize"]

_MODULES = {
    "Database": "database",
    "Email": "email",
    "Weather": "weather",
    "Web": "web",
    "Code": "code",
    "Command": "command",
    "Files": "files",
    "calculate": "calculator",
    "summarize": "summary",
}

if TYPE_CHECKING:
    from tukang.toolkit.calculator import calculate
    from tukang.toolkit.code import Code
    from tukang.toolkit.command import Command
    from tukang.toolkit.database import Database
    from tukang.toolkit.email import Email
    from tukang.toolkit.files import Files
    from tukang.toolkit.summary import summarize
    from tukang.toolkit.weather import Weather
    from tukang.toolkit.web import Web
else:
    __getattr__ = exports(__name__, _MODULES)
