"""The built-in tools. Each is imported when it is first named, so you load only those you use."""

lazy from tukang.toolkit.calculator import calculate
lazy from tukang.toolkit.code import Code
lazy from tukang.toolkit.command import Command
lazy from tukang.toolkit.database import Database
lazy from tukang.toolkit.email import Email
lazy from tukang.toolkit.files import Files
lazy from tukang.toolkit.summary import summarize
lazy from tukang.toolkit.weather import Weather
lazy from tukang.toolkit.web import Web

__all__ = ["Code", "Command", "Database", "Email", "Files", "Weather", "Web", "calculate", "summarize"]
