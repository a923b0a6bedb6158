import dataclasses
import datetime
import json
import sqlite3
import types
from collections import namedtuple
from contextlib import closing

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from tukang.tools.encoding import encode

Point = namedtuple("Point", "x y")
SALES = pd.DataFrame({"city": ["Solo", "Bogor", "Solo"], "n": [1, 2, 3]})


class Account:
    def __init__(self):
        self.name, self._balance, self._key = "a", 5, "hidden"

    @property
    def balance(self):
        return self._balance


class Slotted:
    __slots__ = ("at",)

    def __init__(self):
        self.at = Point(1, 2)


class Discreet(Account):
    def __str__(self):
        return "Account a"


@dataclasses.dataclass
class Pin:
    at: Point


class Tagged(msgspec.Struct, frozen=True, rename="camel", tag=True):
    top_left: Point


def joined_row():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("select 1 as id, 2 as id").fetchone()


def table(columns, *rows, **more):
    return more | {"columns": columns, "rows": list(rows)}


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Account(), {"name": "a", "balance": 5}),
        (Discreet(), "Account a"),
        (types.SimpleNamespace(a=1), {"a": 1}),
        ([Slotted(), Pin(Point(1, 2))], [{"at": {"x": 1, "y": 2}}] * 2),
        (Tagged(Point(1, 2)), {"type": "Tagged", "topLeft": {"x": 1, "y": 2}}),
        (joined_row(), [["id", 1], ["id", 2]]),
        ({1: "a", "1": "b"}, [[1, "a"], ["1", "b"]]),
        ({chr(0xDCE9): 1, chr(0xDCE8): 2}, [["\ufffd", 1], ["\ufffd", 2]]),
        ({datetime.date(2027, 1, 2): float("-inf"), None: 1}, {"2027-01-02": "-Infinity", "null": 1}),
        (SALES[["n"]].dtypes, table(["index", "value"], ["n", "int64"])),
        (SALES[:1], table(["city", "n"], ["Solo", 1])),
        (SALES[:0], table(["city", "n"])),
        (SALES[SALES.n > 2], table(["index", "city", "n"], [2, "Solo", 3])),
        (SALES.groupby("city").n.sum(), table(["city", "n"], ["Bogor", 2], ["Solo", 4])),
        (SALES[:1].groupby("city").agg({"n": ["max"]}), table(["city", ["n", "max"]], ["Solo", 1])),
        (
            SALES[:1].pivot(columns="city", values="n"),
            table(["index", "Solo"], [0, 1], column_levels=["city"]),
        ),
        (
            pd.DataFrame({"id": [2**53 + 1], "x": [0.5], "a": [pd.NA], "t": [pd.NaT]}),
            table(["id", "x", "a", "t"], [2**53 + 1, 0.5, None, None]),
        ),
        (pd.Timestamp("2027-01-02 03:04:05.000000006"), "2027-01-02T03:04:05.000000006"),
        (pl.DataFrame({"n": [1, None]}), table(["n"], [1], [None])),
        (pl.Series("n", [1]), table(["n"], [1])),
        ([np.int64(1), np.array([[0.5, np.inf]]), np.bool_(True)], [1, [[0.5, "Infinity"]], True]),
        (np.array(["2027-01-02"], "datetime64[ns]"), ["2027-01-02T00:00:00.000000000"]),
        (np.array([(1, 0.5)], [("id", int), ("x", float)]), [{"id": 1, "x": 0.5}]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_result_keeps_its_labels(value, data):
    assert json.loads(encode(value)) == data


@pytest.mark.parametrize("value", [object(), lambda: 1, SALES.groupby("city"), pl.LazyFrame({"n": [1]})])
def test_what_would_say_nothing_is_an_error(value):
    with pytest.raises(TypeError, match=type(value).__name__):
        encode([value])
