"""Reads the Berkeley Function Calling Leaderboard (Apache-2.0) from its package, bfcl-eval."""

import json
import sys
from dataclasses import dataclass

import environment

from tukang import Tool
from tukang.support.schemas import rewrite

VERSION = "2026.3.23"
PYTHON_CATEGORIES = (
    *("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance"),
    *("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple"),
    *("live_irrelevance", "live_relevance"),
)
_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


@dataclass(frozen=True)
class Case:
    id: str
    category: str
    messages: list[dict]
    functions: list[dict]
    """Each has a name, a description and parameters, with types as JSON Schema spells them."""
    originals: list[dict]
    """The same, as BFCL spells them."""
    answers: list[dict]
    """The expected calls, each as {tool: {argument: [accepted values]}}. Empty where BFCL gives none."""

    @property
    def question(self):
        return "\n".join(each["content"] for each in self.messages if each["role"] == "user")


def package_folder():
    """Installs the package on first use, apart from everything else and without its dependencies."""
    target = environment.folder(f"bfcl-{VERSION}")
    if not target.exists():
        environment.install(
            "--python", sys.executable, "--no-deps", "--target", target, f"bfcl-eval=={VERSION}"
        )
    return target


def load(*categories):
    folder, cases = package_folder() / "bfcl_eval" / "data", []
    for category in categories:
        name = f"BFCL_v4_{category}.json"
        key = folder / "possible_answer" / name
        answers = {row["id"]: row["ground_truth"] for row in _rows(key)} if key.exists() else {}
        for row in _rows(folder / name):
            functions = [
                each | {"parameters": rewrite(each["parameters"], _standard)} for each in row["function"]
            ]
            expected = answers.get(row["id"], [])
            cases.append(Case(row["id"], category, row["question"][0], functions, row["function"], expected))
    return cases


def as_tool(function):
    """A tool that returns its arguments."""
    name, description, parameters = function["name"], function["description"], function["parameters"]
    return Tool.from_schema(name, description, parameters, lambda given: given, risk="low")


def _rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _standard(schema):
    kind = schema.pop("type", "any")
    return schema if kind == "any" else {"type": _TYPES.get(kind, kind), **schema}
