import math
import operator
import subprocess
import sys
import time
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tukang.errors import ToolError
from tukang.toolkit import calculate
from tukang.toolkit.calculator.arithmetic import FUNCTIONS


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("2 / 3", "0.666666666666667 (rounded)"),
        ("10^20 / 3", "33333333333333333333.3333 (rounded)"),
        ("2^100", str(2**100)),
        ("2 * 3^2", "18"),
        ("2^3**2", "512"),
        ("-2^2", "-4"),
        ("2^-2", "0.25"),
        ("1e-7", "0.0000001"),
        ("1e-30", "1e-30"),
        ("007 + .5 =", "7.5"),
        ("6 \u00d7 7 ÷ 2 \u2212 1", "20"),
        ("7 % 2 + 7//2", "4"),
        ("5! + comb(5, 2) + gcd(12, 18) + lcm(4, 6)", "148"),
        ("sum([1, 2, 3]) + mean(1, 2) + MAX(100, 200) + min(3) + abs(-1)", "211.5"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("round(1250, -2)", "1300"),
        ("math.sqrt(2.25)", "1.5"),
        ("cbrt(-27) + 8^(2/3)", "1"),
        ("log10(1000) + log(0.25, 2)", "1"),
        ("pi", "3.14159265358979 (rounded)"),
        ("sin(pi)", "0 (rounded)"),
        ("cos(radians(120))", "-0.5 (rounded)"),
        ("floor(sqrt(2)^2) + ceil(sqrt(3)^2)", "5 (rounded)"),
        ("exp(-1000)", "5.07595889754946e-435 (rounded)"),
        ("ln(1 + 1e-500)", "1e-500 (rounded)"),
        ("sqrt(10^400 + 1) - 10^200", "5e-201 (rounded)"),
        ("(1 + 1e-100)^1e100", "2.71828182845905 (rounded)"),
        ("(-1)^(10^100 + 1)", "-1"),
        ("+".join(["1"] * 4000), "4000"),
    ],
    ids=lambda text: text[:30],
)
def test_result(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    ("cause", "expressions"),
    [
        ("more than one way", ["1,000", "1.234,5", "max(1,000, 2)", "sum(1,250,300)", "1.000.000", "15.000"]),
        ("more than one way", ["max(1.234,5)", "sum(1,5, 2,5)", "round(2,5)", "max(1,00,000)"]),
        ("comma", ["1,5 + 2", "(1,5)"]),
        ("remainder", ["200 * 15% + 3", "15% of 80", "10%"]),
        ("Unexpected", ["1 000", "2(3)", "5 # 3", "$5", "'a' * 3", "1_000", "2²", "1 < 2", "().__class__"]),
        ("Unknown name", ["x + 1", "5 kg", "open(1)", "nan", "0x10"]),
        ("incomplete", ["", "1 +", "(1"]),
        ("Division by zero", ["1/0", "1 % 0", "0^-1"]),
        ("real", ["sqrt(-1)", "ln(0)", "asin(2)", "log(2, 1)", "factorial(-1)", "1.5!"]),
        ("undefined", ["tan(pi/2)", "1/sin(pi)"]),
        ("needs a base", ["log(100)"]),
        ("does not take", ["sqrt(1, 2)", "pow(2)", "round(1, 2, 3)"]),
        ("limit", ["9^9^9", "1e999999999", "factorial(10^9)", "exp(1e3000)", "round(1, 10^9)", "9" * 5000]),
        ("nested", ["(" * 2000 + "1" + ")" * 2000, "-" * 5000 + "1", "1^" * 2000 + "1", "abs(" * 2000]),
        ("characters", ["1+" * 1_000_000]),
    ],
)
def test_refusal_names_the_cause(cause, expressions):
    for expression in expressions:
        with pytest.raises(ToolError, match=cause):
            calculate(expression)


@pytest.mark.parametrize(
    "term",
    ["1/{}^900", "sin({}e3900)", "(1+1/{})^1e4", "ln(1+{}e-3900)", "1e3999^(1/{})", "{}!", "comb(1e4, {})"],
)
def test_long_costly_expressions_end_quickly(term):
    start = time.thread_time()
    with suppress(ToolError):
        calculate(f"sum({', '.join(term.format(n) for n in range(1001, 1500))})")
    assert time.thread_time() - start < 5


OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
OPERATORS |= {"//": operator.floordiv, "%": operator.mod}


def joined(parts):
    (left, a), symbol, (right, b) = parts
    undefined = a is None or b is None or (b == 0 and symbol in ("/", "//", "%"))
    return f"({left}) {symbol} ({right})", None if undefined else Fraction(OPERATORS[symbol](a, b))


numbers = st.decimals(-(10**9), 10**9, places=4).map(lambda n: (str(n), Fraction(n)))
powers = st.tuples(numbers.filter(lambda n: n[1]), st.integers(-5, 5)).map(
    lambda p: (f"({p[0][0]})^{p[1]}", p[0][1] ** p[1])
)
trees = st.recursive(
    numbers | powers, lambda t: st.tuples(t, st.sampled_from(list(OPERATORS)), t).map(joined), max_leaves=8
)


@given(trees)
def test_agrees_with_fraction(tree):
    expression, value = tree
    if value is None:
        with pytest.raises(ToolError, match="zero"):
            calculate(expression)
        return
    number, _, rounded = calculate(expression).partition(" ")
    if rounded:
        assert 0 < abs(Fraction(number) - value) <= abs(value) / 10**14
    else:
        assert Fraction(number) == value


@given(st.lists(st.tuples(st.sampled_from(["+", "-", "*", "//", "%", "* -"]), st.integers(1, 99))))
def test_precedence_is_pythons(steps):
    expression = "7" + "".join(f" {symbol} {number}" for symbol, number in steps)
    assert calculate(expression) == str(eval(expression))


@given(st.sampled_from(["sqrt", "exp", "sin", "cos", "atan", "tanh", "log2"]), st.integers(1, 5000))
def test_functions_agree_with_math(name, sixteenths):
    result = calculate(f"{name}({sixteenths}/16)").removesuffix(" (rounded)")
    assert float(result) == pytest.approx(getattr(math, name)(sixteenths / 16), rel=1e-13)


atoms = st.sampled_from(["0", "1", "-1", "2", "0.5", "1e3999", "1e-3999", "-1e99", "pi", "1499", "1/3"])
calls = st.recursive(
    atoms,
    lambda inner: st.builds(
        lambda name, values: f"{name}({', '.join(values)})",
        st.sampled_from(FUNCTIONS),
        st.lists(inner, min_size=1, max_size=2),
    ),
    max_leaves=5,
)


@settings(max_examples=300, deadline=None)
@given(calls | st.text() | st.text("0123456789.e+-*/^%!(), "))
def test_any_input_gives_a_number_or_a_tool_error(expression):
    with suppress(ToolError):
        assert Decimal(calculate(expression).removesuffix(" (rounded)")).is_finite()


def test_importing_one_tool_loads_no_other():
    code = "import sys; from tukang.toolkit import calculate; calculate('1/3'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tukang.toolkit.calculator.tool" in loaded
    assert not {"tukang.toolkit.files.toolset", "mpmath"} & set(loaded)


@pytest.mark.parametrize("n", [2, 3, 7, 11])
def test_noise_does_not_decide_a_remainder(n):
    assert calculate(f"({n} * pi) // pi") == f"{n} (rounded)"
    assert calculate(f"sqrt({2 * n * n}) % sqrt(2)") == "0 (rounded)"
