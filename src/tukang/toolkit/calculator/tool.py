"""The `calculate` tool: reads an expression, and writes its value."""

import re
from decimal import Context, Decimal, Inexact
from fractions import Fraction

from tukang.errors import ToolError
from tukang.toolkit.calculator.arithmetic import (
    CONSTANTS,
    FUNCTIONS,
    LIST_FUNCTIONS,
    MAX_DIGITS,
    Arithmetic,
    too_large,
)
from tukang.tools import tool

_MAX_LENGTH = 10_000
_MAX_DEPTH = 100
_SHOWN_DIGITS = 15
_PRECISION = 400  # bits

_SYMBOLS = str.maketrans({"\u00d7": "*", "÷": "/", "\u2212": "-", "π": "pi"})
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e([+-]?[0-9]+))?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|[a-z][a-z0-9_]*|//|\S")
# 1,000 and 1.234,5 and 15.000 mean different numbers in different countries.
_AMBIGUOUS = re.compile(
    r"(?<![\d.])(?:\d{1,3}(?:,\d\d)*,\d{3}(?!\d)|[1-9]\d{0,2}\.(?:\d{3}[.,]\d+|\d00(?![\de])))"
    r"|(?<=round\()-?\d+,\d+"
)
_TIGHT_COMMA = re.compile(r"\d,\d")
_PERCENT = re.compile(r"\d%\s|%(?!\s*[\w(.])|%\s*of")
_NUMBER_HINT = "Write numbers like 15000 or 12.5, with no thousands separator. Put a space after each comma."


@tool(risk="low", computed=True)
def calculate(expression: str) -> str:
    """Do arithmetic exactly. Use it for any calculation with numbers. It cannot read files or text.

    Args:
        expression: Numbers with + - * / ^ ( ) and functions such as sqrt, round, min, max.
    """
    tokens = _tokens(expression)
    arithmetic = Arithmetic(_PRECISION)
    value = _Parser(tokens, arithmetic).evaluate()
    if arithmetic.exact:
        return _written(value, exact=True)
    # Digits that change with the precision are noise: sin(pi) shrinks to nothing, tan(pi/2) never settles.
    finer = _Parser(tokens, Arithmetic(2 * _PRECISION)).evaluate()
    if abs(finer - value) * 10**50 <= abs(finer):
        return _written(finer, exact=False)
    if abs(finer) * 10**50 <= abs(value) < 1 or (not value and abs(finer) * 2**_PRECISION < 1):
        return _written(Fraction(0), exact=False)
    raise ToolError("The result is undefined, or too sensitive to rounding to be trusted.")


def _tokens(expression: str) -> list[str]:
    if len(expression) > _MAX_LENGTH:
        raise ToolError(f"The expression is over {_MAX_LENGTH} characters.", "Calculate it in smaller parts.")
    text = expression.lower().translate(_SYMBOLS).replace("**", "^").rstrip("= \n")
    text = re.sub(r"\bmath\.(?=[a-z])", "", text)
    if found := _AMBIGUOUS.search(text):
        raise ToolError(f"{found[0]} can be read in more than one way.", _NUMBER_HINT)
    if _TIGHT_COMMA.search(text) and ", " in text:
        raise ToolError("A comma between digits can be read in more than one way.", _NUMBER_HINT)
    if _PERCENT.search(text):
        raise ToolError("% means remainder here, as in 7 % 2.", "For 15% of 80, write 15 / 100 * 80.")
    return [found[0] for found in _TOKEN.finditer(text)]


def _written(value: Fraction, *, exact: bool) -> str:
    top, bottom = Decimal(value.numerator), Decimal(value.denominator)
    if exact and bottom == 1:
        return str(top)
    context = Context(prec=100)
    number = context.divide(top, bottom)
    mark = ""
    if not exact or context.flags[Inexact]:
        whole_digits = number.adjusted() + 1
        digits = max(_SHOWN_DIGITS, whole_digits + 4) if whole_digits <= 30 else _SHOWN_DIGITS
        number, mark = number.normalize(Context(prec=digits)), " (rounded)"
    return format(number, "f" if -20 <= number.adjusted() < 30 else "e") + mark


class _Parser:
    """Recursive descent that calculates as it reads. The methods go from loosest binding to tightest."""

    def __init__(self, tokens: list[str], arithmetic: Arithmetic) -> None:
        self._left = ["", *reversed(tokens)]
        self._arithmetic = arithmetic
        self._depth = 0

    def evaluate(self) -> Fraction:
        value = self._sum()
        if self._left[-1]:
            raise self._unexpected()
        return value

    def _sum(self) -> Fraction:
        value = self._product()
        while symbol := self._take("+", "-"):
            value = self._arithmetic.apply(symbol, value, self._product())
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while symbol := self._take("*", "/", "//", "%"):
            value = self._arithmetic.apply(symbol, value, self._signed())
        return value

    def _signed(self) -> Fraction:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ToolError(f"The expression is nested more than {_MAX_DEPTH} deep.")
        sign = self._take("+", "-")
        value = self._signed() if sign else self._power()
        self._depth -= 1
        return -value if sign == "-" else value

    def _power(self) -> Fraction:
        value = self._operand()
        if self._take("!"):
            value = self._arithmetic.apply("factorial", value)
        return self._arithmetic.apply("pow", value, self._signed()) if self._take("^") else value

    def _operand(self) -> Fraction:
        if number := _NUMBER.fullmatch(self._left[-1]):
            if len(number[0]) > MAX_DIGITS or abs(int(number[1] or 0)) > MAX_DIGITS:
                raise too_large()
            return self._arithmetic.bounded(Fraction(self._left.pop()))
        if name := self._take(*CONSTANTS):
            return self._arithmetic.apply(name)
        if name := self._take(*FUNCTIONS):
            return self._arithmetic.apply(name, *self._arguments(name))
        self._expect("(")
        value = self._sum()
        self._expect(")")
        return value

    def _arguments(self, name: str) -> list[Fraction]:
        self._expect("(")
        bracketed = name in LIST_FUNCTIONS and self._take("[")
        values = [self._sum()]
        while self._take(","):
            values.append(self._sum())
        if bracketed:
            self._expect("]")
        self._expect(")")
        return values

    def _take(self, *wanted: str) -> str:
        return self._left.pop() if self._left[-1] in wanted else ""

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise self._unexpected()

    def _unexpected(self) -> ToolError:
        token = self._left[-1][:40]
        if not token:
            return ToolError("The expression is incomplete.", "Give a whole one, such as (2 + 3) * 4.")
        if token == ",":
            return ToolError("A comma only separates a function's arguments.", _NUMBER_HINT)
        if token[0].isalpha() and token not in (*FUNCTIONS, *CONSTANTS):
            known = ", ".join((*CONSTANTS, *FUNCTIONS))
            return ToolError(
                f"Unknown name {token!r}.",
                "Use plain numbers, without units. If they are in a file or a table, read it first."
                f" Known: {known}.",
            )
        return ToolError(f"Unexpected {token!r}.", "Use plain numbers, with one of + - * / ^ between them.")
