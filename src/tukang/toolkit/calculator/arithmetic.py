"""Operations on fractions: exact where they can be, and bounded in size and in work."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial, reduce
from typing import Any

lazy import mpmath  # type: ignore[import-untyped]

from tukang.errors import ToolError

MAX_DIGITS = 4000
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_MAX_WORK = 10 * _MAX_BITS**2  # an approximation costs about the square of its precision

CONSTANTS = ("pi", "e")
_IRRATIONAL = "exp sin cos tan asin acos atan sinh cosh tanh degrees radians".split()  # noqa: SIM905
# These jump at a point, so the noise in an approximate value's last digits must not decide the side.
_STEPPED = ("floor", "ceil", "round")


def too_large() -> ToolError:
    return ToolError(f"A number is too large or too small: the limit is {MAX_DIGITS} digits.")


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _whole(value: Fraction, limit: float = math.inf) -> int:
    if value.denominator != 1:
        raise ValueError
    if abs(value) > limit:
        raise too_large()
    return value.numerator


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on an invoice or in a spreadsheet."""
    scale = Fraction(10) ** _whole(places, MAX_DIGITS)
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_EXACT: dict[str, Callable[..., Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "factorial": lambda n: math.factorial(_whole(n, 1500)),
    "comb": lambda n, k: math.comb(_whole(n, 10**9), _whole(k, 5000)),
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": lambda a, b: math.lcm(_whole(a), _whole(b)),
}
FUNCTIONS = (
    *filter(str.isalpha, _EXACT),
    *("sum", "mean", "pow", "sqrt", "cbrt", "ln", "log", "log10", "log2"),
    *_IRRATIONAL,
)
LIST_FUNCTIONS = ("min", "max", "sum", "mean", "gcd")


class Arithmetic:
    """One calculation. What no fraction can hold is approximated to `precision` bits, and clears `exact`."""

    def __init__(self, precision: int) -> None:
        self.exact = True
        self._precision = precision
        self._work = 0

    def apply(self, name: str, *values: Fraction) -> Fraction:
        """The result of an operator, a function or a constant."""
        if name in _STEPPED and not self.exact:
            values = tuple(round(value, self._precision // 5) for value in values)
        try:
            return self.bounded(self._compute(name, *values))
        except ZeroDivisionError:
            raise ToolError("Division by zero.") from None
        except TypeError:
            raise ToolError(f"{name} does not take {len(values)} numbers.") from None
        except ValueError:
            raise ToolError(f"{name} has no real result for these numbers.") from None

    def bounded(self, value: Fraction) -> Fraction:
        if abs(value.numerator.bit_length() - value.denominator.bit_length()) > _MAX_BITS:
            raise too_large()
        return value if _bits(value) <= 3 * _MAX_BITS else self._approximate("mpf", value)

    def _compute(self, name: str, *values: Fraction) -> Fraction:
        match name, values:
            case "sum" | "mean", _:
                return reduce(partial(self.apply, "+"), values) / (len(values) if name == "mean" else 1)
            case "//", (dividend, divisor):
                return self.apply("floor", dividend / divisor)
            case "%", (dividend, divisor):
                return dividend - divisor * self.apply("//", dividend, divisor)
            case "pow", (base, exponent):
                return self._power(base, exponent)
            case "sqrt" | "cbrt", (value,):
                return self._power(value, Fraction(1, 2 if name == "sqrt" else 3))
            case "log", (_,):
                raise ToolError("log needs a base.", "Use ln(x), log10(x) or log(x, base).")
            case "log", (value, base):
                return self._log(value, base)
            case "log10" | "log2", (value,):
                return self._log(value, Fraction(name[3:]))
            case _ if name in _EXACT:
                return Fraction(_EXACT[name](*values))
            case _ if name != "pow" and len(values) == (0 if name in CONSTANTS else 1):
                return self._approximate(name, *values)
        raise TypeError

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        top, degree = exponent.numerator, exponent.denominator
        if base < 0:
            if degree % 2 == 0 or (degree > 1000 and not self.exact):
                raise ToolError("An even root of a negative number is not a real number.")
            return self._power(-base, exponent) * (-1 if top % 2 else 1)
        if base in (0, 1):
            return base ** ((top > 0) - (top < 0))
        if abs(top) * _bits(base) > 2 * _MAX_BITS * degree:
            return self._approximate("power", base, exponent)
        if degree == 1:
            return base**top
        if degree <= _bits(base):
            root = Fraction(
                *(round(self._estimate("root", part, degree)) for part in base.as_integer_ratio())
            )
            if root**degree == base:
                return root**top
        return self._approximate("power", base, exponent)

    def _log(self, value: Fraction, base: Fraction) -> Fraction:
        if value <= 0 or base <= 0 or base == 1:
            raise ValueError
        estimate = self._estimate("log", value, base)
        whole = round(estimate)
        if abs(whole) * _bits(base) <= 2 * _MAX_BITS and base**whole == value:
            return Fraction(whole)
        self.exact = False
        return estimate

    def _approximate(self, name: str, *values: Fraction) -> Fraction:
        self.exact = False
        return self._estimate(name, *values)

    def _estimate(self, name: str, *values: Fraction | int) -> Fraction:
        # Long arguments get more bits, or ln(1 + 1e-500) would be ln(1).
        longest = max((_bits(Fraction(value)) for value in values), default=0)
        context = self._context
        context.prec = self._precision + min(longest, _MAX_BITS)
        self._work += context.prec**2
        if self._work > _MAX_WORK:
            raise ToolError("The expression takes too much work.", "Calculate it in smaller parts.")
        arguments = [context.mpf(value.numerator) / value.denominator for value in values]
        if name == "power":  # by logarithm, since squaring takes a step for each bit of the exponent
            name, arguments = "exp", [context.ln(arguments[0]) * arguments[1]]
        if name in ("exp", "sinh", "cosh") and abs(arguments[0]) > _MAX_BITS:
            raise too_large()
        result = +getattr(context, name)(*arguments)
        if not isinstance(result, context.mpf) or not context.isfinite(result):
            raise ValueError
        mantissa, exponent = abs(result).man_exp
        return int(mantissa) * Fraction(2) ** int(exponent) * (-1 if result < 0 else 1)

    @cached_property
    def _context(self) -> Any:
        return mpmath.MPContext()  # the shared context's precision is not safe across threads
