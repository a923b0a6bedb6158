"""The built-in tools. Each is imported when it is first named, so you load only those you use."""

lazy from tukang.toolkit.asking import ask_user
lazy from tukang.toolkit.calculator.tool import calculate
lazy from tukang.toolkit.code_mode.toolset import CodeMode
lazy from tukang.toolkit.database import Database
lazy from tukang.toolkit.email.toolset import Email
lazy from tukang.toolkit.files.toolset import Files
lazy from tukang.toolkit.sandbox.code import Code
lazy from tukang.toolkit.sandbox.command import Command
lazy from tukang.toolkit.summary import summarize
lazy from tukang.toolkit.web.toolset import Web
lazy from tukang.toolkit.web.weather import Weather

__all__ = [
    "Code",
    "CodeMode",
    "Command",
    "Database",
    "Email",
    "Files",
    "Weather",
    "Web",
    "ask_user",
    "calculate",
    "summarize",
]
